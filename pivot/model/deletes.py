"""The two ways in which a table says that rows of a file no longer count: by position and by value."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from pivot.model.snapshot import Column, DataFile


@dataclass(frozen=True, slots=True)
class PositionDeletes:
    """A deletion vector, or the rows that a position-delete file names in one data file."""

    identity: Hashable  # equal only for the same rows: a vector's unique id, say
    count: int | None = field(compare=False)  # how many rows go, where metadata alone says so
    # The row numbers, from 0, in any order. Called from any thread, and only when a scan reads the file.
    load: Callable[[], NDArray[np.integer]] = field(compare=False, repr=False)


class EqualityKey(NamedTuple):
    column: Column  # the table may have dropped it since
    path: tuple[str, ...] = ()  # leads to a field inside a struct column


@dataclass(frozen=True, slots=True)
class EqualityDeletes:
    """Rows go whose keys match, NULL for NULL, a row of one of the Parquet files in `files`.

    A delete applies to the data that is older than it. So among a Snapshot's deletes with the same keys and
    partition, each `files` is the beginning of the longest one, and a scan needs one join for all of them.
    """

    keys: tuple[EqualityKey, ...]
    partition: Hashable | None  # None for deletes that reach every partition
    files: tuple[DataFile, ...] = field(hash=False)  # newest first

    @property
    def count(self) -> None:
        return None


Deletes = PositionDeletes | EqualityDeletes
