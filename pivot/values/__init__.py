"""PostgreSQL's text and binary forms of values."""
