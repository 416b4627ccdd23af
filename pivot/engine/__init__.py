"""Sessions, transactions and one handler for each kind of statement."""

from pivot.engine.engine import Engine
from pivot.engine.session import Session

__all__ = ["Engine", "Session"]
