"""The nested SELECTs that compute a level's lifted columns. DuckDB's optimiser merges them again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from pivot.sql.binder.state import Slot
from pivot.sql.typed import marks
from pivot.sql.typed.comparison import equality_key
from pivot.sql.typed.expr import Expr


def extended(rest: str, computed: Mapping[str, Slot]) -> str:
    """A FROM clause with the rows of `rest`, and more columns."""
    if not computed:
        return rest
    items = ", ".join(f"{sql} AS {slot.name}" for sql, slot in computed.items())
    return f"FROM (SELECT {'*, ' if rest.startswith('FROM') else ''}{items} {rest})"


def distinct_rows(query: str, columns: Sequence[Expr]) -> str:
    """A FROM item with one of each set of equal rows of a query, whose outputs are named as the slots in `columns`."""
    return f"(SELECT DISTINCT ON ({', '.join(equality_key(column).sql for column in columns)}) * FROM {query})"


def unnested(rest: str, sets: Mapping[str, Slot]) -> str:
    """A row for each element of the lists, which advance together, those nested in others first."""
    pending = dict(sets)
    while pending:
        waiting = {slot.number for slot in pending.values()}
        ready = [sql for sql in pending if waiting.isdisjoint(marks.columns_in(sql))]
        rest = extended(rest, {f"unnest({sql})": pending.pop(sql) for sql in ready})
    return rest
