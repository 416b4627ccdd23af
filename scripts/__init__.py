"""Tools for developing Pivot. They start the same servers as the tests, from tests/support."""
