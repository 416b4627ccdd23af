"""Walks a predicate over the bounds. Each answer errs on one side only: "may match" or "must match"."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from pivot.execution.pruning.column_index import Mask, column_index
from pivot.execution.pruning.evaluator import Evaluator, operands_of
from pivot.model.predicate import AllOf, AnyOf, Anything, Compare, Computed, IsNull, OneOf, Predicate
from pivot.model.snapshot import Snapshot

# Computing an operand costs about as much as opening two files. DuckDB skips the row groups of one file itself.
_FILES_WORTH_COMPUTING = 4
_OPPOSITE = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


def prune(snapshot: Snapshot, predicate: Predicate, evaluator: Evaluator) -> Sequence[int]:
    """The indexes, in order, of the files in which some row may satisfy the predicate."""
    everything = range(len(snapshot.files))
    if isinstance(predicate, Anything) or not everything:
        return everything
    if len(everything) < _FILES_WORTH_COMPUTING:
        evaluator = replace(evaluator, compute=None)
    kept = _Matcher(snapshot, evaluator).may_match(predicate).nonzero()[0]
    return everything if len(kept) == len(everything) else tuple(kept.tolist())


def files_fully_matching(snapshot: Snapshot, predicate: Predicate, evaluator: Evaluator) -> Sequence[int]:
    """The indexes, in order, of the files in which every row is certain to satisfy the predicate."""
    return tuple(_Matcher(snapshot, evaluator).must_match(predicate).nonzero()[0].tolist())


class _Matcher:
    def __init__(self, snapshot: Snapshot, evaluator: Evaluator) -> None:
        self._snapshot = snapshot
        self._evaluator = evaluator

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
        if (spans := self._evaluator.spans(predicate, index.type)) is None:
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
        if not (spans := self._evaluator.spans(predicate, index.type)):
            return self._all(False)
        if isinstance(predicate, OneOf):
            return index.no_nulls & index.is_one_of(spans)
        return index.no_nulls & ~index.may_satisfy(_OPPOSITE[predicate.op], spans[0])

    def _all(self, answer: bool) -> Mask:
        return np.full(len(self._snapshot.files), answer)


def _is_computed(predicate: Predicate) -> bool:
    return isinstance(predicate, Compare | OneOf) and any(isinstance(each, Computed) for each in operands_of(predicate))
