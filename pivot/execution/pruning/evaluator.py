"""The values of a predicate's operands in the statement that is running."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import assert_never

import duckdb

from pivot.execution.pruning.operands import Span, span_of
from pivot.execution.pruning.points import MOMENTS, ORDERED
from pivot.model.errors import PivotError, SqlState
from pivot.model.predicate import Compare, Computed, Constant, OneOf, Operand, Parameter
from pivot.model.types import TEXT, SqlType, Value, array_of


class _UnknownError(Exception):
    """An operand's value cannot be had."""


@dataclass(frozen=True, slots=True)
class Evaluator:
    parameters: Sequence[Value] = ()
    time_zone: str = "UTC"
    # The value of a DuckDB expression, with the statement's parameters bound. A round trip, so used sparingly.
    compute: Callable[[str], Value] | None = None

    def spans(self, predicate: Compare | OneOf, column: SqlType) -> list[Span] | None:
        """One for each operand that is not NULL; None if one of them is in doubt."""
        if column.name not in ORDERED:
            return None
        spans = []
        try:
            for operand in operands_of(predicate):
                if isinstance(predicate, Compare) and operand.type.name == "array":
                    return None
                for value in _elements(self._value(operand)):
                    if not (span := span_of(value, operand.type.innermost, column, self.time_zone)):
                        return None
                    spans.append(span)
        except _UnknownError:
            return None
        return spans

    def _value(self, operand: Operand) -> Value:
        match operand:
            case Constant():
                value = operand.value
            case Parameter():
                value = self.parameters[operand.index]
            case Computed():
                value = self._computed(operand)
            case _:
                assert_never(operand)
        if value is not None and (operand.type.name == "array") != isinstance(value, list):
            raise _UnknownError  # an array that travels as text
        return value

    def _computed(self, operand: Computed) -> Value:
        if self.compute is None or operand.type.innermost.name not in ORDERED:
            raise _UnknownError
        try:
            return self.compute(f"CAST({operand.sql} AS {_travelling_type(operand.type).duckdb})")
        except duckdb.InterruptException:
            raise
        except (duckdb.Error, PivotError) as error:
            if isinstance(error, PivotError) and error.sqlstate in (SqlState.QUERY_CANCELED, SqlState.ADMIN_SHUTDOWN):
                raise
            raise _UnknownError from error  # the statement itself fails, if a row leads it to the expression


def operands_of(predicate: Compare | OneOf) -> tuple[Operand, ...]:
    return (predicate.operand,) if isinstance(predicate, Compare) else predicate.operands


def _travelling_type(type_: SqlType) -> SqlType:
    if type_.name == "array":
        return array_of(_travelling_type(type_.element))
    return TEXT if type_.name in MOMENTS or type_.name == "uuid" else type_


def _elements(value: Value) -> Iterator[Value]:
    if isinstance(value, list):
        for element in value:
            yield from _elements(element)
    elif value is not None:
        yield value
