"""Arithmetic and bitwise operators on numbers."""

from __future__ import annotations

from functools import partial

from pivot.model.types import FLOAT8
from pivot.sql.typed import decimals
from pivot.sql.typed.casts import coerce
from pivot.sql.typed.expr import Expr, fill
from pivot.sql.typed.kinds import unconstrained
from pivot.sql.typed.overloads import call
from pivot.sql.typed.registry import define

_INTEGERS = "int2|int4|int8"
_BITS = {"int2": 16, "int4": 32, "int8": 64}


def _native(operator: str, left: Expr, right: Expr) -> Expr:
    return Expr(f"({left.sql} {operator} {right.sql})", left.type)


def _as_doubles(operator: str, left: Expr, right: Expr) -> Expr:
    return _native(operator, coerce(left, FLOAT8), coerce(right, FLOAT8))


for _operator in "+-*/":
    define(f"{_operator}({_INTEGERS}, {_INTEGERS}) -> same", partial(_native, _operator.replace("/", "//")))
    define(f"{_operator}(float4|float8, float4|float8) -> same", partial(_native, _operator))
    define(f"{_operator}(float4, float8) -> float8", partial(_as_doubles, _operator))
    define(f"{_operator}(float8, float4) -> float8", partial(_as_doubles, _operator))

# Without these, a smallint and an integer would lean to float8, the preferred type.
for _narrow, _wide in (("int2", "int4"), ("int2", "int8"), ("int4", "int8")):
    for _operator in "+-*/":
        _template = f"CAST({{0}} AS {{type}}) {_operator.replace('/', '//')} CAST({{1}} AS {{type}})"
        _template = _template.replace("{type}", "INTEGER" if _wide == "int4" else "BIGINT")
        define(f"{_operator}({_narrow}, {_wide}) -> {_wide}", _template)
        define(f"{_operator}({_wide}, {_narrow}) -> {_wide}", _template)


def _remainder(left: Expr, right: Expr) -> Expr:
    if isinstance(right.value, int) and right.value != -1:
        return _native("%", left, right)
    # DuckDB overflows on the smallest integer modulo -1.
    return Expr(fill("{0} % CASE WHEN {1} = -1 THEN -{1} ELSE {1} END", left, right), left.type)


define(f"%({_INTEGERS}, {_INTEGERS}) -> same", _remainder)
define("%(numeric, numeric) -> numeric", decimals.remainder)
for _operator in "+-":
    define(f"{_operator}(numeric, numeric) -> numeric", partial(decimals.add, _operator))
define("*(numeric, numeric) -> numeric", decimals.multiply)
define("/(numeric, numeric) -> numeric", decimals.divide)


def _signed(template: str, value: Expr) -> Expr:
    return Expr(template.format(value.sql), unconstrained(value.type), is_rounded=value.is_rounded)


_NUMBERS = f"{_INTEGERS}|numeric|float4|float8"
define(f"+({_NUMBERS}) -> same", lambda value: value.retyped(unconstrained(value.type)))
define(f"-({_NUMBERS}) -> same", partial(_signed, "(- {})"))
define(f"@({_NUMBERS}) -> same", partial(_signed, "abs({})"))
define("^(float8|numeric, float8|numeric) -> same", partial(call, "power"))
define("|/(float8) -> float8", partial(call, "sqrt"))
define("||/(float8) -> float8", partial(call, "cbrt"))

define(f"&({_INTEGERS}, {_INTEGERS}) -> same", "{0} & {1}")
define(f"|({_INTEGERS}, {_INTEGERS}) -> same", "{0} | {1}")
define(f"#({_INTEGERS}, {_INTEGERS}) -> same", "xor({0}, {1})")
define(f"~({_INTEGERS}) -> same", "~ {0}")

# A shift wraps round, and its distance counts modulo the width of the machine word.
for _type, _bits in _BITS.items():
    _distance = f"({{1}} & {max(_bits, 32) - 1})"
    _half = 1 << _bits - 1
    define(f">>({_type}, int4) -> {_type}", f"CAST({{0}} AS BIGINT) >> {_distance}")
    define(
        f"<<({_type}, int4) -> {_type}",
        f"((CAST({{0}} AS HUGEINT) * (CAST(1 AS HUGEINT) << {_distance}) + {_half}) & {2 * _half - 1}) - {_half}",
    )
