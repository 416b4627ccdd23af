"""Walks a predicate over the bounds. Each answer errs on one side only: "may match" or "must match"."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import assert_never

import duckdb
import numpy as np

from pivot.execution.pruning.column_index import ColumnIndex, Mask, column_index
from pivot.execution.pruning.operands import Evaluator, Span, span_of
from pivot.execution.pruning.points import MOMENTS, ORDERED
from pivot.model.errors import PivotError, SqlState
from pivot.model.predicate import (
    AllOf,
    AnyOf,
    Anything,
    Compare,
    Computed,
    Constant,
    IsNull,
    OneOf,
    Operand,
    Parameter,
    Predicate,
)
from pivot.model.snapshot import Snapshot
from pivot.model.types import TEXT, SqlType, Value, array_of

# Computing an operand costs about as much as opening two files. DuckDB skips the row groups of one file itself.
_FILES_WORTH_COMPUTING = 4
_OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def prune(snapshot: Snapshot, predicate: Predicate, evaluator: Evaluator) -> Sequence[int]:
    """The indexes, in order, of the files in which some row may satisfy the predicate."""
    everything = range(len(snapshot.files))
    if isinstance(predicate, Anything) or not everything:
        return everything
    matcher = _Matcher(snapshot, evaluator, computes=len(everything) >= _FILES_WORTH_COMPUTING)
    kept = matcher.may_match(predicate).nonzero()[0]
    return everything if len(kept) == len(everything) else tuple(kept.tolist())


def files_fully_matching(snapshot: Snapshot, predicate: Predicate, evaluator: Evaluator) -> Sequence[int]:
    """The indexes, in order, of the files in which every row is certain to satisfy the predicate."""
    return tuple(_Matcher(snapshot, evaluator, computes=True).must_match(predicate).nonzero()[0].tolist())


class _Unknown(Exception):
    """An operand's value cannot be had."""


class _Matcher:
    def __init__(self, snapshot: Snapshot, evaluator: Evaluator, computes: bool) -> None:
        self._snapshot = snapshot
        self._evaluator = evaluator
        self._compute = evaluator.compute if computes else None

    def may_match(self, predicate: Predicate) -> Mask:
        match predicate:
            case Anything():
                return self._all(True)
            case AllOf(parts):
                possible = self._all(True)
                # Once the free operands have left next to nothing, a round trip cannot pay.
                for part in sorted(parts, key=_is_computed):
                    if not _is_computed(part) or np.count_nonzero(possible) > 1:
                        possible &= self.may_match(part)
                return possible
            case AnyOf(parts):
                return reduce(np.logical_or, map(self.may_match, parts), self._all(False))
        if (index := column_index(self._snapshot, predicate.column)) is None:
            return self._all(True)
        if isinstance(predicate, IsNull):
            return index.has_values if predicate.negated else ~index.no_nulls
        if (spans := self._spans(predicate, index)) is None:
            return index.has_values
        if not spans:
            return self._all(False)
        return index.may_satisfy(predicate.op, spans[0]) if isinstance(predicate, Compare) else index.may_hold(spans)

    def must_match(self, predicate: Predicate) -> Mask:
        match predicate:
            case Anything():
                return self._all(False)
            case AllOf(parts):
                return reduce(np.logical_and, map(self.must_match, parts), self._all(True))
            case AnyOf(parts):
                return reduce(np.logical_or, map(self.must_match, parts), self._all(False))
        if (index := column_index(self._snapshot, predicate.column)) is None:
            return self._all(False)
        if isinstance(predicate, IsNull):
            return index.no_nulls if predicate.negated else ~index.has_values
        if not (spans := self._spans(predicate, index)):
            return self._all(False)
        if isinstance(predicate, OneOf):
            return index.no_nulls & index.is_one_of(spans)
        return index.no_nulls & ~index.may_satisfy(_OPPOSITE[predicate.op], spans[0])

    def _all(self, answer: bool) -> Mask:
        return np.full(len(self._snapshot.files), answer)

    def _spans(self, predicate: Compare | OneOf, index: ColumnIndex) -> list[Span] | None:
        """One for each operand that is not NULL; None if one of them is in doubt."""
        if index.type.name not in ORDERED:
            return None
        spans = []
        try:
            for operand in _operands(predicate):
                if isinstance(predicate, Compare) and operand.type.name == "array":
                    return None
                for value in _elements(self._value(operand)):
                    if not (span := span_of(value, operand.type.innermost, index.type, self._evaluator.time_zone)):
                        return None
                    spans.append(span)
        except _Unknown:
            return None
        return spans

    def _value(self, operand: Operand) -> Value:
        match operand:
            case Constant():
                value = operand.value
            case Parameter():
                value = self._evaluator.parameters[operand.index]
            case Computed():
                value = self._computed(operand)
            case _:
                assert_never(operand)
        if value is not None and (operand.type.name == "array") != isinstance(value, list):
            raise _Unknown  # an array that travels as text
        return value

    def _computed(self, operand: Computed) -> Value:
        if self._compute is None or operand.type.innermost.name not in ORDERED:
            raise _Unknown
        try:
            return self._compute(f"CAST({operand.sql} AS {_travelling_type(operand.type).duckdb})")
        except duckdb.InterruptException:
            raise
        except (duckdb.Error, PivotError) as error:
            if isinstance(error, PivotError) and error.sqlstate in (SqlState.QUERY_CANCELED, SqlState.ADMIN_SHUTDOWN):
                raise
            raise _Unknown from error  # the statement itself fails, if a row leads it to the expression


def _travelling_type(type_: SqlType) -> SqlType:
    if type_.name == "array":
        return array_of(_travelling_type(type_.element))
    return TEXT if type_.name in MOMENTS or type_.name == "uuid" else type_


def _operands(predicate: Compare | OneOf) -> tuple[Operand, ...]:
    return (predicate.operand,) if isinstance(predicate, Compare) else predicate.operands


def _is_computed(predicate: Predicate) -> bool:
    return isinstance(predicate, Compare | OneOf) and any(isinstance(each, Computed) for each in _operands(predicate))


def _elements(value: Value) -> Iterator[Value]:
    if isinstance(value, list):
        for element in value:
            yield from _elements(element)
    elif value is not None:
        yield value
