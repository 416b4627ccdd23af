"""Row counts and sizes from metadata alone. None means that metadata does not say."""

from collections.abc import Iterable, Sequence

from pivot.model.snapshot import Column, DataFile, Snapshot

_GUESSED_WIDTH = 24  # of text and other values whose size varies


def live_rows(file: DataFile) -> int | None:
    if not file.deletes or file.rows is None:
        return file.rows
    deleted = file.deletes[0].count
    # Two sets of deletes may name the same row.
    return None if deleted is None or len(file.deletes) > 1 else file.rows - deleted


def total_rows(files: Iterable[DataFile]) -> int | None:
    counts = [live_rows(file) for file in files]
    return None if None in counts else sum(filter(None, counts))


def stored_rows(files: Sequence[DataFile]) -> int | None:
    """Deleted ones included."""
    counts = [file.rows for file in files if file.rows is not None]
    return sum(counts) if len(counts) == len(files) else None


def estimated_bytes(snapshot: Snapshot, indexes: Iterable[int], columns: Iterable[Column]) -> int:
    """Some columns' share of some files, going by their types."""

    def width(some: Iterable[Column]) -> int:
        return sum(column.type.size if column.type.size > 0 else _GUESSED_WIDTH for column in some)

    size = sum(snapshot.files[index].size for index in indexes)
    return size * width(columns) // max(width(snapshot.definition.columns), 1)
