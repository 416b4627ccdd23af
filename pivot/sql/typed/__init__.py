"""Typed fragments of DuckDB SQL, and PostgreSQL's rules for converting, comparing and calling with them."""
