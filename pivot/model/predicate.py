"""What a query needs of a table's rows, in the few forms that bounds can rule out.

A predicate is a necessary condition: a row for which it is not true cannot affect the answer.
NOT has been pushed down to the leaves, and whatever has no form here has become ANYTHING.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from pivot.model.types import SqlType, Value


@dataclass(frozen=True, slots=True)
class Constant:
    value: Value
    type: SqlType


@dataclass(frozen=True, slots=True)
class Parameter:
    index: int  # from 0
    type: SqlType


@dataclass(frozen=True, slots=True)
class Computed:
    """A DuckDB expression with no column in it and one value for the whole statement. It may hold parameters."""

    sql: str
    type: SqlType


Operand: TypeAlias = Constant | Parameter | Computed


@dataclass(frozen=True, slots=True)
class Compare:
    """`column op operand`. The two types may differ, as in `int_column < 2.5` or `date_column < timestamp`."""

    column: str
    op: Literal["=", "<>", "<", "<=", ">", ">="]
    operand: Operand


@dataclass(frozen=True, slots=True)
class OneOf:
    """`column IN (…)`. An operand of an array type stands for its elements, as in `column = ANY($1)`."""

    column: str
    operands: tuple[Operand, ...]


@dataclass(frozen=True, slots=True)
class IsNull:
    column: str
    negated: bool = False


@dataclass(frozen=True, slots=True)
class Anything:
    """May be true or not, for any row."""


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple[Predicate, ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple[Predicate, ...]


Predicate: TypeAlias = Compare | OneOf | IsNull | Anything | AllOf | AnyOf

ANYTHING = Anything()
