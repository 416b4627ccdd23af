"""A Snapshot's files as a DuckDB subquery."""

from pivot.execution.scan.literals import literal
from pivot.execution.scan.scanner import Scanner, Source

__all__ = ["Scanner", "Source", "literal"]
