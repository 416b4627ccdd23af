"""A statement's parameters as DuckDB takes them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from pivot.model.errors import PivotError, SqlState
from pivot.model.types import Value

if TYPE_CHECKING:
    from pivot.engine.session import Session

_QUOTED_OR_PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|\$(p\d+|now)\b""")


def names_in(sql: str) -> set[str]:
    return {name for name in _QUOTED_OR_PARAMETER.findall(sql) if name}


def bound(session: Session, names: Iterable[str], values: Sequence[Value]) -> dict[str, Value]:
    found: dict[str, Value] = {}
    for name in names:
        if name == "now":
            found[name] = datetime.fromtimestamp(session.transaction.started_at, UTC).isoformat(" ")
        elif (number := int(name[1:])) <= len(values):
            found[name] = values[number - 1]
        else:
            raise PivotError(SqlState.UNDEFINED_PARAMETER, f"there is no parameter ${number}")
    return found


def compute(session: Session, expression: str, values: Sequence[Value]) -> Value:
    """The value of one DuckDB expression."""
    parameters = bound(session, names_in(expression), values)
    with session.control.cursor(session.time_zone) as cursor:
        value: Value = cursor.execute(f"SELECT {expression}", parameters or None).fetchall()[0][0]
    return value
