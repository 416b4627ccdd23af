"""Exact arithmetic on numerics, in DuckDB's decimals of 38 digits."""

from __future__ import annotations

from dataclasses import replace
from decimal import Decimal
from functools import cache

from pivot.model.errors import PivotError, SqlState
from pivot.model.types import BARE_NUMERIC_SCALE, MAX_PRECISION, NUMERIC, SqlType, numeric
from pivot.sql.typed import marks
from pivot.sql.typed.expr import Expr, fill, scale_of, typed
from pivot.sql.typed.helpers import python_function
from pivot.sql.typed.kinds import common_type, unconstrained
from pivot.sql.typed.reading import EXACT, numeric_constant

# A product keeps all its decimals for as long as that leaves it 14 digits before the point.
_MOST_PRODUCT_DECIMALS = 24
_DECIMALS_OF_USUAL_DIVISOR = 6


def _widenable(value: Expr) -> str:
    """DuckDB keeps arithmetic on narrow decimals within 18 digits, which is fast but can overflow."""
    return value.sql + marks.mark(marks.WIDEN, scale_of(value.type))


def _wide(value: Expr) -> str:
    return f"CAST({value.sql} AS DECIMAL({MAX_PRECISION},{scale_of(value.type)}))"


def _sum_type(left: Expr, right: Expr) -> SqlType:
    return unconstrained(common_type((left.type, right.type), "arithmetic"))


def _from(left: Expr, right: Expr, result: Expr) -> Expr:
    """What is computed from a rounded quotient has no more decimals than any numeric column can store."""
    if not (left.is_rounded or right.is_rounded) or scale_of(result.type) <= BARE_NUMERIC_SCALE:
        return result
    if any(one.is_rounded and one.constant and not other.constant for one, other in ((left, right), (right, left))):
        return typed(result.sql, NUMERIC)
    return replace(result, is_rounded=True)


def add(op: str, left: Expr, right: Expr) -> Expr:
    """`+` or `-`, whose result has the larger of the two scales."""
    if isinstance(left.value, Decimal) and isinstance(right.value, Decimal):
        operation = EXACT.add if op == "+" else EXACT.subtract
        return _from(left, right, numeric_constant(operation(left.value, right.value)))
    return _from(left, right, Expr(f"({_widenable(left)} {op} {right.sql})", _sum_type(left, right)))


def remainder(left: Expr, right: Expr) -> Expr:
    """Both get one type first, or DuckDB would turn to floats where their digits add up to more than 38."""
    type_ = _sum_type(left, right)
    return Expr(f"({typed(left.sql, type_).sql} % {typed(right.sql, type_).sql})", type_)


def multiply(left: Expr, right: Expr) -> Expr:
    return _from(left, right, _product(left, right))


def _product(left: Expr, right: Expr) -> Expr:
    first, second = scale_of(left.type), scale_of(right.type)
    bare = left.type.scale is None or right.type.scale is None
    if first + second <= (BARE_NUMERIC_SCALE if bare else _MOST_PRODUCT_DECIMALS) or 0 in (first, second):
        type_ = NUMERIC if bare and first + second == BARE_NUMERIC_SCALE else numeric(None, first + second)
        return Expr(f"({_widenable(left)} * {right.sql})", type_)
    # Wholes and fractions are multiplied apart, so that no step needs more digits than the result.
    type_ = NUMERIC if max(first, second) <= BARE_NUMERIC_SCALE else numeric(None, max(first, second))
    if first + second > MAX_PRECISION:
        return typed(f"pivot_multiply({left.sql}, {right.sql})", type_)
    parts = ("trunc({0}) * {1}", "({0} - trunc({0})) * trunc({1})", "({0} - trunc({0})) * ({1} - trunc({1}))")
    return Expr(fill(" + ".join(f"CAST({part} AS {type_.duckdb})" for part in parts), _wide(left), _wide(right)), type_)


def divide(left: Expr, right: Expr) -> Expr:
    """PostgreSQL's quotient, which has at least 16 significant digits, as far as 18 decimals hold it."""
    least = min(max(left.type.scale or 0, right.type.scale or 0), BARE_NUMERIC_SCALE)
    if isinstance(left.value, Decimal) and isinstance(right.value, Decimal) and right.value:
        return replace(numeric_constant(quotient(left.value, right.value, least, MAX_PRECISION)), is_rounded=True)
    divisor_scale = min(scale_of(right.type), _DECIMALS_OF_USUAL_DIVISOR)
    scale = BARE_NUMERIC_SCALE + divisor_scale
    in_python = f"CAST(pivot_divide({{0}}, {{1}}, {least}) AS {NUMERIC.duckdb})"
    if max(scale_of(left.type), scale_of(right.type)) > scale:
        return Expr(fill(in_python, left, right), NUMERIC)
    limit = 10 ** (MAX_PRECISION - scale - 2)
    too_long = [f"abs({{0}}) >= {limit}"]
    if not (isinstance(right.value, Decimal) and abs(right.value) < limit):
        too_long.append(f"abs({{1}}) >= {limit}")
    if divisor_scale < scale_of(right.type):
        too_long.append(f"{{1}} <> round({{1}}, {divisor_scale})")
    # The dividend is moved to the nearest multiple of the step. DuckDB's division, which would round a tie to even,
    # is then exact.
    divisor = f"CAST({{1}} AS DECIMAL(38,{divisor_scale}))"
    exactly = f"lambda a, b, step: decimal_division(a + a % step - (a + a) % step, b, {BARE_NUMERIC_SCALE})"
    native = f"invoke({exactly}, CAST({{0}} AS DECIMAL(38,{scale})), {divisor}, {divisor} * {_last_digit(least)})"
    return Expr(fill(f"CASE WHEN {' OR '.join(too_long)} THEN {in_python} ELSE {native} END", left, right), NUMERIC)


@cache
def _last_digit(least_scale: int) -> str:
    """SQL for the unit of a quotient's last digit. PostgreSQL drops four decimals for four more before the point."""
    scales = (max(places, least_scale) for places in (BARE_NUMERIC_SCALE, 16, 12, 8, 4, 0))
    *units, coarsest = (f"{Decimal(1).scaleb(-scale):.{BARE_NUMERIC_SCALE}f}" for scale in scales)
    steps = " ".join(f"WHEN size < 1e{4 * weight} THEN {unit}" for weight, unit in enumerate(units))
    return f"invoke(lambda size: CASE {steps} ELSE {coarsest} END, abs({{0}} / {{1}}))"


def _leading(number: Decimal) -> tuple[int, int]:
    """The weight and the value of the first base-10000 digit."""
    weight = number.adjusted() // 4 if number else 0
    return weight, int(number.copy_abs().scaleb(-4 * weight, EXACT))


def quotient(dividend: Decimal, divisor: Decimal, least_scale: int, most_scale: int) -> Decimal:
    if not divisor:
        raise PivotError(SqlState.DIVISION_BY_ZERO, "division by zero")
    (weight, first), (other_weight, other_first) = _leading(dividend), _leading(divisor)
    scale = min(max(16 - 4 * (weight - other_weight - (first <= other_first)), least_scale), most_scale)
    cut = EXACT.divide_int(dividend.scaleb(scale + 1, EXACT), divisor).scaleb(-scale - 1, EXACT)
    return EXACT.quantize(cut, Decimal(1).scaleb(-scale))


def _divide_text(dividend: str, divisor: str, least_scale: int) -> str:
    result = quotient(Decimal(dividend), Decimal(divisor), least_scale, BARE_NUMERIC_SCALE)
    if result.adjusted() >= MAX_PRECISION - BARE_NUMERIC_SCALE:
        raise PivotError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow: a quotient must be below 1e20")
    return format(result, "f")


def _multiply_text(left: str, right: str) -> str:
    return format(EXACT.multiply(Decimal(left), Decimal(right)), "f")


python_function("pivot_divide", ("VARCHAR", "VARCHAR", "INTEGER"), "VARCHAR", _divide_text)
python_function("pivot_multiply", ("VARCHAR", "VARCHAR"), "VARCHAR", _multiply_text)
