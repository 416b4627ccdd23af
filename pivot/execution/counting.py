"""Row counts from metadata alone. None means that metadata does not say."""

from collections.abc import Iterable

from pivot.model.snapshot import DataFile


def live_rows(file: DataFile) -> int | None:
    if not file.deletes or file.rows is None:
        return file.rows
    deleted = file.deletes[0].count
    # Two sets of deletes may name the same row.
    return None if deleted is None or len(file.deletes) > 1 else file.rows - deleted


def total_rows(files: Iterable[DataFile]) -> int | None:
    counts = [live_rows(file) for file in files]
    return None if None in counts else sum(filter(None, counts))
