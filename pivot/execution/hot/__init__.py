"""Much-read tables, kept in DuckDB's own format."""

from pivot.execution.hot.cache import HotCache, HotScan

__all__ = ["HotCache", "HotScan"]
