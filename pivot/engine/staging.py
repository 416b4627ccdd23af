"""What a transaction has done but not committed. All of it is immutable, so a savepoint is only a reference."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import pyarrow as pa

from pivot.model.catalog import Catalog, Commit, TableChange, TableEntry
from pivot.model.errors import ConflictError
from pivot.model.snapshot import DataFile, Snapshot

CatalogEdit = Callable[[Catalog], Catalog]

# Tiny batches are joined this many at a time, since each costs far more than its rows.
_BATCHES_JOINED = 64


@dataclass(frozen=True)
class StagedTable:
    entry: TableEntry
    base: Snapshot
    operations: tuple[str, ...] = ()
    redefined: Snapshot | None = None
    added: tuple[DataFile, ...] = ()
    removed: frozenset[DataFile] = frozenset()
    buffered: tuple[pa.Table, ...] = ()  # new rows that are in no file yet
    buffered_bytes: int = 0
    depends_on_all_rows: bool = False
    app_version: tuple[str, int] | None = None

    @staticmethod
    def of(change: TableChange) -> StagedTable:
        return StagedTable(
            change.table,
            change.base,
            (change.operation,),
            change.redefined,
            change.added,
            frozenset(change.removed),
            depends_on_all_rows=change.depends_on_all_rows,
        )

    @property
    def is_new(self) -> bool:
        return self.base.version < 0

    @property
    def defined(self) -> Snapshot:
        """A snapshot with the definition that the transaction sees, whatever its files."""
        return self.redefined or self.base

    @property
    def only_buffers(self) -> bool:
        changes = self.redefined or self.added or self.removed or self.depends_on_all_rows or self.app_version
        return bool(self.buffered) and not changes and not self.is_new

    def snapshot(self) -> Snapshot:
        """The table as the transaction sees it, but for buffered rows."""
        kept = self.base.files
        if self.removed:
            kept = tuple(file for file in kept if file not in self.removed)
        return replace(self.defined, files=kept + self.added)

    def noting(self, operation: str) -> StagedTable:
        return self if operation in self.operations else replace(self, operations=(*self.operations, operation))

    def buffering(self, rows: pa.Table) -> StagedTable:
        buffered = (*self.buffered, rows)
        last = buffered[-_BATCHES_JOINED:]
        if len(last) == _BATCHES_JOINED and all(table.num_rows < _BATCHES_JOINED for table in last):
            buffered = (*buffered[:-_BATCHES_JOINED], pa.concat_tables(last).combine_chunks())
        return replace(self, buffered=buffered, buffered_bytes=self.buffered_bytes + rows.nbytes)

    def replacing(self, removed: Sequence[DataFile], added: Sequence[DataFile]) -> StagedTable:
        gone = frozenset(removed)
        still_added = tuple(file for file in self.added if file not in gone)
        put_back = self.removed.intersection(added)
        return replace(
            self,
            added=still_added + tuple(file for file in added if file not in put_back),
            removed=(self.removed | gone.difference(self.added)) - put_back,
        )

    def rebased(self, newest: Snapshot) -> StagedTable:
        """The same changes on top of what others have committed since, if they still mean the same there."""
        name = self.entry.name
        if newest.definition != self.base.definition:
            raise ConflictError(f'Another transaction altered table "{name}".')
        if self.depends_on_all_rows and set(newest.files) != set(self.base.files):
            raise ConflictError(f'Another transaction changed table "{name}".')
        if self.removed and not self.removed.issubset(newest.files):
            raise ConflictError(f'Another transaction rewrote a file of table "{name}" that this one changed.')
        return replace(self, base=newest)

    def change(self) -> TableChange:
        return TableChange(
            self.entry,
            self.base,
            ", ".join(self.operations),
            self.added,
            tuple(self.removed),
            self.redefined,
            depends_on_all_rows=self.depends_on_all_rows,
            app_version=self.app_version,
        )


@dataclass(frozen=True)
class StagedWork:
    """A transaction's changes to one datastore."""

    edits: tuple[CatalogEdit, ...] = ()
    tables: Mapping[str, StagedTable] = field(default_factory=dict)  # by id

    def edit(self, catalog: Catalog) -> Catalog:
        for edit in self.edits:
            catalog = edit(catalog)
        return catalog

    def commit(self, user: str) -> Commit:
        changes = tuple(table.change() for table in self.tables.values() if table.operations)
        return Commit(user, changes, self.edit if self.edits else None)
