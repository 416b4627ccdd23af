"""PostgreSQL's wire protocol."""

from pivot.wire.server import WireServer

__all__ = ["WireServer"]
