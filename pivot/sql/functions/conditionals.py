"""COALESCE and its kin, and functions about values of any type."""

from __future__ import annotations

from functools import partial

from pivot.model.types import SqlType
from pivot.sql.typed.casts import coerce, known, unify
from pivot.sql.typed.comparison import comparable, compare, require_order
from pivot.sql.typed.expr import Expr, constant, fill
from pivot.sql.typed.kinds import NUMBERS
from pivot.sql.typed.registry import define


def _first_or_extreme(function: str, *arguments: Expr) -> Expr:
    values = unify(arguments, function.upper())
    if function != "coalesce":
        require_order(values[0].type)
    return Expr(
        f"{function}({', '.join(value.sql for value in values)})", values[0].type, is_rounded=values[0].is_rounded
    )


for _function in ("coalesce", "greatest", "least"):
    define(f"{_function}(uncoerced...) -> any", partial(_first_or_extreme, _function))


def _nullif(value: Expr, other: Expr) -> Expr:
    left, right = comparable("=", value, other)
    if value.type.name == "unknown":
        value = left
    if value.type.name in NUMBERS and right.type.name in NUMBERS[3:] and value.type.name != "float4":
        value = coerce(value, SqlType(max(value.type.name, right.type.name.replace("4", "8"), key=NUMBERS.index)))
    test = compare("=", Expr("{0}", value.type), Expr("{1}", right.type))
    return Expr(fill(f"CASE WHEN {test.sql} THEN NULL ELSE {{0}} END", value, right), known(value).type)


def _count(test: str, *values: Expr) -> str:
    return " + ".join(f"CAST({value.sql} {test} AS INTEGER)" for value in values)


define("nullif(uncoerced, uncoerced) -> any", _nullif)
define("num_nulls(any...) -> int4", partial(_count, "IS NULL"))
define("num_nonnulls(any...) -> int4", partial(_count, "IS NOT NULL"))
define("pg_typeof(uncoerced) -> regtype", lambda value: constant(value.type.oid, SqlType("regtype")))
