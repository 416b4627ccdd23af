"""Functions on dates and times."""

from __future__ import annotations

from pivot.model.errors import unsupported
from pivot.model.types import numeric
from pivot.sql.typed.expr import Expr
from pivot.sql.typed.marks import NOW
from pivot.sql.typed.registry import define


def _extract(field: Expr, moment: Expr) -> Expr:
    name = str(field.value).lower()
    if name not in ("year", "quarter", "month", "day"):
        raise unsupported(f"extracting {name}")
    # Narrow, because grouping by a 128-bit decimal is slower.
    return Expr(f"CAST({name}({moment.sql}) AS DECIMAL(18,0))", numeric(None, 0))


define("now current_timestamp transaction_timestamp() -> timestamptz", NOW)
define("current_date() -> date", NOW)
define("extract(text, date|timestamp|timestamptz) -> numeric", _extract)
