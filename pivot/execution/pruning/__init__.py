"""Which of a Snapshot's files a predicate can match, from metadata alone; and which of a few rows do."""

from pivot.execution.pruning.evaluator import Evaluator
from pivot.execution.pruning.matching import files_fully_matching, prune
from pivot.execution.pruning.rows import RowTest, row_test

__all__ = ["Evaluator", "RowTest", "files_fully_matching", "prune", "row_test"]
