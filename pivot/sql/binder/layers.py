"""The nested SELECTs that compute a level's lifted columns. DuckDB's optimiser merges them again."""

from __future__ import annotations

from collections.abc import Mapping

from pivot.sql.binder.state import Slot
from pivot.sql.typed import marks


def extended(rest: str, computed: Mapping[str, Slot]) -> str:
    """A FROM clause with the rows of `rest`, and more columns."""
    if not computed:
        return rest
    items = ", ".join(f"{sql} AS {slot.name}" for sql, slot in computed.items())
    return f"FROM (SELECT {'*, ' if rest.startswith('FROM') else ''}{items} {rest})"


def unnested(rest: str, sets: Mapping[str, Slot]) -> str:
    """A row for each element of the lists, which advance together, those nested in others first."""
    pending = dict(sets)
    while pending:
        waiting = {slot.number for slot in pending.values()}
        ready = [sql for sql in pending if waiting.isdisjoint(marks.columns_in(sql))]
        rest = extended(rest, {f"unnest({sql})": pending.pop(sql) for sql in ready})
    return rest
