"""The way from a cast to the engine's catalog, which regclass and its kin need wherever they are converted."""

from collections.abc import Callable
from contextvars import ContextVar

from pivot.sql.typed.expr import Expr

# Set while a query is planned: calls one of the Resolver's lookups.
LOOKUP: ContextVar[Callable[[str, Expr], Expr]] = ContextVar("lookup")


def look_up(function: str, argument: Expr) -> Expr:
    return LOOKUP.get()(function, argument)
