"""Immutable native copies of some columns of some files. Files never change, so a copy is never out of date."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from queue import SimpleQueue

import duckdb

from pivot.execution.scan import Scanner
from pivot.model.snapshot import Column, DataFile, Snapshot

# So many can be named one by one, which keeps DuckDB's filter in the scan, as a long IN list does not.
FEW_FILES = 32
_SMALLEST_COPY = 256 << 10  # DuckDB's block


def identity(column: Column) -> Hashable:
    """The same for as long as a file gives the same values for the column, whatever it is called."""
    return column.stored or column.name, column.type


def file_identity(file: DataFile) -> Hashable:
    """Another engine may write other rows under a name that it has used before."""
    return file, file.size, file.written_at


@dataclass(frozen=True, eq=False)
class Copy:
    database: str
    columns: Mapping[Hashable, int]  # by identity()
    files: Mapping[Hashable, int]  # by file_identity(): the number in each row's `file`
    rows: int
    bytes: int

    def has(self, columns: Sequence[Column]) -> bool:
        return all(identity(column) in self.columns for column in columns)

    def without(self, files: Collection[int], columns: Sequence[Column], *extras: str) -> str:
        if len(files) > FEW_FILES:
            return self._select(columns, extras, f"file NOT IN ({', '.join(map(str, files))})")
        return self._select(columns, extras, " AND ".join(f"file <> {number}" for number in files) or "true")

    def only(self, files: Collection[int], columns: Sequence[Column]) -> str:
        """A file's rows lie together, so DuckDB skips the rest by their bounds."""
        return self._select(columns, (), " OR ".join(f"file = {number}" for number in files))

    def _select(self, columns: Sequence[Column], extras: Sequence[str], where: str) -> str:
        outputs = [f"c{self.columns[identity(column)]} AS c{n}" for n, column in enumerate(columns)]
        return f"SELECT {', '.join([*outputs, *extras])} FROM {self.database}.rows WHERE {where}"


class Copier:
    """Makes copies, one at a time, and frees each once nothing refers to it."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._numbers = itertools.count()
        self._unused: SimpleQueue[str] = SimpleQueue()

    def copy(
        self,
        cursor: duckdb.DuckDBPyConnection,
        snapshot: Snapshot,
        indexes: Sequence[int],
        columns: Sequence[Column],
        extending: Copy | None = None,
    ) -> Copy:
        """Files that `extending` has are taken from it, and the rest from Parquet."""
        kept = {} if extending is None else extending.files
        wanted = {index: file_identity(snapshot.files[index]) for index in indexes}
        files = {file: kept[file] for file in wanted.values() if file in kept}
        first_new = max(kept.values(), default=-1) + 1
        new = [index for index, file in wanted.items() if file not in files]
        source = self._scanner.scan(snapshot, new, [column.name for column in columns], row_identity=True)
        aliases = ", ".join(f"c{n}" for n in range(len(columns)))
        sql = f"SELECT {aliases}, file + {first_new} AS file FROM {source.sql} AS t({aliases}, file)"
        if extending:
            sql = f"{extending.without(set(kept.values()) - set(files.values()), columns, 'file')} UNION ALL {sql}"
        files |= {wanted[index]: first_new + index for index in new}

        self.free_unused(cursor)
        database, used_before = f"hot_{next(self._numbers)}", _table_bytes(cursor)
        cursor.execute(f"ATTACH ':memory:' AS {database} (COMPRESS)")
        try:
            for name, table in source.tables.items():
                cursor.register(name, table)
            rows = cursor.execute(f"CREATE TABLE {database}.rows AS {sql}").fetchall()[0][0]
            cursor.execute(f"CHECKPOINT {database}")  # which compresses it
            size = max(_table_bytes(cursor) - used_before, _SMALLEST_COPY)
        except BaseException:
            self._unused.put(database)
            raise
        copy = Copy(database, {identity(column): n for n, column in enumerate(columns)}, files, rows, size)
        weakref.finalize(copy, self._unused.put, database)
        return copy

    def free_unused(self, cursor: duckdb.DuckDBPyConnection) -> None:
        while not self._unused.empty():
            cursor.execute(f"DETACH {self._unused.get()}")


def _table_bytes(cursor: duckdb.DuckDBPyConnection) -> int:
    """DuckDB gives no size for one table in memory, only for all."""
    query = (
        "SELECT sum(memory_usage_bytes + temporary_storage_bytes) FROM duckdb_memory() WHERE tag = 'IN_MEMORY_TABLE'"
    )
    return int(cursor.execute(query).fetchall()[0][0])
