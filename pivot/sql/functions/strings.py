"""Functions and operators on text."""

from __future__ import annotations

from pivot.model.errors import SqlState
from pivot.model.types import TEXT
from pivot.sql.typed.casts import coerce
from pivot.sql.typed.expr import Expr, failure, fill
from pivot.sql.typed.kinds import Context
from pivot.sql.typed.registry import define
from pivot.sql.typed.text_forms import text_of


def _joined(left: Expr, right: Expr) -> str:
    return " || ".join(coerce(value, TEXT, Context.EXPLICIT).sql for value in (left, right))


def _substring(text: Expr, start: Expr, count: Expr) -> str:
    if isinstance(start.value, int) and isinstance(count.value, int) and start.value > 0 and count.value >= 0:
        return f"substring({text.sql}, {start.sql}, {count.sql})"
    negative = failure(SqlState.SUBSTRING_ERROR, "negative substring length not allowed")
    return fill(
        f"""CASE WHEN {{2}} < 0 THEN {negative} WHEN {{1}} > 0 THEN substring({{0}}, {{1}}, {{2}})
            WHEN {{1}} <= 0 AND {{2}} >= 0 THEN left({{0}}, greatest(CAST({{1}} AS BIGINT) + {{2}} - 1, 0)) END""",
        text,
        start,
        count,
    )


define("||(text, text) -> text", _joined)
define("||(text, anynonarray) -> text", _joined)
define("||(anynonarray, text) -> text", _joined)
define("concat(any...) -> text", lambda *values: f"concat({', '.join(text_of(value).sql for value in values)})")
define("length char_length character_length(text) -> int4", "length({0})")
define("lower(text) -> text", "lower({0})")
define("upper(text) -> text", "upper({0})")
define("repeat(text, int4) -> text", "repeat({0}, {1})")
define("replace(text, text, text) -> text", "replace({0}, {1}, {2})")
define("substring substr(text, int4, int4) -> text", _substring)
define("substring substr(text, int4) -> text", "substring({0}, CASE WHEN {1} < 1 THEN 1 ELSE {1} END)")
