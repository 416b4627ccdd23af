"""A typed expression, and the ways to make a bigger one from it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from pivot.model.errors import RAISED_IN_SQL, PivotError, SqlState
from pivot.model.names import quote_text
from pivot.model.predicate import ANYTHING, Constant, Predicate
from pivot.model.types import BARE_NUMERIC_SCALE, MAX_PRECISION, TEXT, UNKNOWN, SqlType, Value, array_of, numeric
from pivot.sql.typed import marks
from pivot.values import duckdb_literal

_PLACEHOLDER = re.compile(r"\{(\d+)\}")
_CHEAP_TO_REPEAT = 40  # characters


@dataclass(slots=True)
class Parameter:
    number: int  # from 1
    type: SqlType | None  # None until its first use in a place that needs some type


@dataclass(slots=True)
class Expr:
    """`sql` can stand as an operand with no more parentheses, and has the DuckDB type `type.duckdb`.

    The exception is a numeric, which has the right scale but may be narrower. Never changed once made.
    """

    sql: str
    type: SqlType
    constant: Constant | None = None
    parameter: Parameter | None = None
    widens: Parameter | None = None  # it is this integer parameter, cast to a larger integer
    items: tuple[Expr, ...] | None = None  # the fields of a row constructor or the elements of ARRAY[…]
    is_record: bool = False  # it has items but is a table's whole row, so its NULLs compare as values
    # What columns, named by their marks, must satisfy for a boolean to be true, and to be false.
    if_true: Predicate = ANYTHING
    if_false: Predicate = ANYTHING
    position: int | None = None
    name: str | None = None  # of a scalar subquery's column
    is_rounded: bool = False  # its last decimals are those of a quotient of constants, so a column may round it further

    @property
    def value(self) -> Value:
        """A constant's value; None for NULL and for anything that is not a constant."""
        return self.constant.value if self.constant else None

    @property
    def is_null(self) -> bool:
        return self.constant is not None and self.constant.value is None

    def retyped(self, type_: SqlType) -> Expr:
        """The same value under another type that DuckDB holds alike."""
        return Expr(self.sql, type_, self.constant and Constant(self.constant.value, type_), self.parameter)


def constant(value: Value, type_: SqlType = TEXT) -> Expr:
    match value:
        case str() if "\0" in value:
            raise PivotError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, 'invalid byte sequence for encoding "UTF8": 0x00')
        case None if type_ == UNKNOWN:
            sql = "NULL"
        case str() if type_.duckdb == "VARCHAR":
            sql = quote_text(value)
        case bool():
            sql = str(value)
        case int() if type_.name == "int4" and value >= 0:
            sql = str(value)
        case Decimal() if type_.precision is None and type_.scale is not None:
            width = max(value.adjusted() + 1, 1) + type_.scale
            sql = duckdb_literal(numeric(min(width, MAX_PRECISION), type_.scale), value)
        case _:
            sql = duckdb_literal(type_, value)
    return Expr(sql, type_, Constant(value, type_))


def scale_of(type_: SqlType) -> int:
    """The scale at which DuckDB holds a numeric."""
    return BARE_NUMERIC_SCALE if type_.scale is None else type_.scale


def any_rounded(values: Iterable[Expr]) -> bool:
    """`is_rounded` for a choice among values that have been unified."""
    return any(value.is_rounded for value in values)


def typed(sql: str, type_: SqlType) -> Expr:
    """Any DuckDB expression, made to have a type by DuckDB's own cast."""
    return Expr(f"CAST({sql} AS {type_.duckdb})", type_)


def fill(template: str, *arguments: Expr | str) -> str:
    """Put arguments in place of `{0}`, `{1}`, …. One that is named twice is still written and evaluated once."""
    texts = [argument if isinstance(argument, str) else argument.sql for argument in arguments]
    repeated, in_lambda = _needs_care(template)
    if any(len(texts[index]) > _CHEAP_TO_REPEAT or marks.VOLATILE in texts[index] for index in repeated) or (
        in_lambda and any(marks.SUBQUERY in text or marks.VOLATILE in text or text.isidentifier() for text in texts)
    ):
        passed = {
            f"v{index}": text
            for index, (text, argument) in enumerate(zip(texts, arguments, strict=True))
            if isinstance(argument, str) or argument.constant is None
        }
        if passed and "SELECT" not in template:
            inside = [f"v{index}" if f"v{index}" in passed else text for index, text in enumerate(texts)]
            return f"invoke(lambda {', '.join(passed)}: {_substitute(template, inside)}, {', '.join(passed.values())})"
    return f"({_substitute(template, texts)})"


@lru_cache(maxsize=4096)
def _needs_care(template: str) -> tuple[frozenset[int], bool]:
    uses = list(map(int, _PLACEHOLDER.findall(template)))
    return frozenset(index for index in uses if uses.count(index) > 1), "lambda" in template


def _substitute(template: str, texts: list[str]) -> str:
    return _PLACEHOLDER.sub(lambda found: texts[int(found[1])], template)


def failure(sqlstate: SqlState, message: str, *more: str) -> str:
    """SQL that raises an error when it is evaluated. `more` are SQL strings that continue the message."""
    return f"pivot_fail(concat({', '.join([quote_text(f'{RAISED_IN_SQL}{sqlstate.value}:{message}'), *more])}))"


def field_of(struct: Expr, index: int) -> Expr:
    if struct.items is not None:
        return struct.items[index]
    name, type_ = struct.type.fields[index]
    return Expr(f"struct_extract({struct.sql}, {quote_text(name)})", type_)


def rectangular(array: Expr) -> Expr:
    """An array that was put together from arrays, which in PostgreSQL must all have one length."""
    if array.type.element.name != "array":
        return array
    ragged = failure(SqlState.ARRAY_SUBSCRIPT_ERROR, "the arrays inside an array must have matching dimensions")
    lengths = "list_distinct(list_transform({0}, lambda part: coalesce(len(part), 0)))"
    template = f"CASE WHEN len({lengths}) > 1 THEN {ragged} WHEN {lengths} = [0] THEN [] ELSE {{0}} END"
    return Expr(fill(template, array), array.type)


def each(array: Expr, convert: Callable[[Expr], Expr]) -> Expr:
    """An array with every element converted."""
    element = convert(Expr("element", array.type.element))
    if element.sql == "element" and element.type.duckdb == array.type.element.duckdb:
        return Expr(array.sql, array_of(element.type))
    converted = typed(element.sql, element.type).sql
    if marks.SUBQUERY not in converted:
        return Expr(f"list_transform({array.sql}, lambda element: {converted})", array_of(element.type))
    # A lambda cannot hold a subquery.
    rows = f"(SELECT unnest({array.sql}) AS element, generate_subscripts({array.sql}, 1) AS place)"
    sql = f"(CASE WHEN {array.sql} IS NOT NULL THEN ARRAY(SELECT {converted} FROM {rows} ORDER BY place) END)"
    return Expr(sql, array_of(element.type))
