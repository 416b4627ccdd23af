"""Which of a Snapshot's files a table's copies hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from pivot.execution.hot.copies import Copy, file_identity
from pivot.model.snapshot import Snapshot

# What a file costs to open, as the number of rows that could be read in that time.
_ROWS_PER_FILE_OPENED = 5000


def cost(snapshot: Snapshot, indexes: Iterable[int]) -> int:
    """Of reading these files from Parquet, in rows."""
    files = snapshot.files
    return sum((files[index].rows or files[index].size // 32) + _ROWS_PER_FILE_OPENED for index in indexes)


@dataclass(frozen=True, slots=True)
class Coverage:
    """One copy beside one Snapshot."""

    numbers: Mapping[int, int]  # the copy's, for the Snapshot's files that it holds, by their indexes
    gone: tuple[int, ...]  # the copy's numbers for the files that the Snapshot lacks


@dataclass(frozen=True, eq=False)
class Copies:
    """A large copy, and perhaps a small one of the files that came after it. No file is in both."""

    parts: tuple[Copy, ...] = ()
    _coverages: WeakKeyDictionary[Snapshot, Sequence[Coverage]] = field(default_factory=WeakKeyDictionary)

    @property
    def bytes(self) -> int:
        return sum(copy.bytes for copy in self.parts)

    def beside(self, snapshot: Snapshot) -> Sequence[Coverage]:
        if (known := self._coverages.get(snapshot)) is None:
            known = self._coverages[snapshot] = [_coverage(copy, snapshot) for copy in self.parts]
        return known


def _coverage(copy: Copy, snapshot: Snapshot) -> Coverage:
    numbers = (copy.files.get(file_identity(file)) for file in snapshot.files)
    held = {index: number for index, number in enumerate(numbers) if number is not None}
    return Coverage(held, tuple(sorted(set(copy.files.values()).difference(held.values()))))
