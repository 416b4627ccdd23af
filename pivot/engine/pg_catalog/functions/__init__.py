"""The functions that read the catalogs or the session, as DuckDB expressions over small relations."""

from pivot.engine.pg_catalog.functions import definitions, names, privileges, session  # noqa: F401 - they register
from pivot.engine.pg_catalog.functions.registry import lookups

__all__ = ["lookups"]
