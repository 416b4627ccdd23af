"""Storage rules: files that arrive in a volume become rows, once. Importing this registers their SQL."""

from pivot.ingest import statements, status  # noqa: F401
from pivot.ingest.service import Ingest

__all__ = ["Ingest"]
