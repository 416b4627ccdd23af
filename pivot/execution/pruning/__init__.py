"""Which of a Snapshot's files a predicate can match, from metadata alone."""

from pivot.execution.pruning.matching import files_fully_matching, prune
from pivot.execution.pruning.operands import Evaluator

__all__ = ["Evaluator", "files_fully_matching", "prune"]
