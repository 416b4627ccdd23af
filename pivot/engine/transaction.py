"""A transaction: what it sees of each datastore, what it has staged, and its commit."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pyarrow as pa

from pivot.engine.settings import SettingValues
from pivot.engine.staged_files import StagedFiles
from pivot.engine.staging import CatalogEdit, StagedTable, StagedWork
from pivot.model.catalog import Catalog, Datastore, State, TableEntry, WritableDatastore, is_writable
from pivot.model.errors import ConflictError, OutcomeUnknownError, PivotError, SqlState
from pivot.model.snapshot import DataFile, Snapshot, TableDefinition

if TYPE_CHECKING:
    from pivot.engine.session import Session

BUFFERED_BYTES = 32 << 20  # of one table's new rows, before they are written out
_NOTHING = StagedWork()


@dataclass(frozen=True, slots=True)
class Savepoint:
    name: str
    work: Mapping[Datastore, StagedWork]
    settings: SettingValues


class Transaction:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.started_at = session.engine.clock.now()
        self.initial_settings = session.settings.values
        self.explicit = False  # BEGIN was said
        self.failed = False
        self.statements_run = 0
        self.savepoints: list[Savepoint] = []
        self.shapes_relied_on: set[str] = set()  # ids of new views, and of tables whose views must still work
        self.files = StagedFiles(session.control, session.engine.scanner)
        self._work: Mapping[Datastore, StagedWork] = {}
        self._pinned: dict[Datastore, State] = {}
        self._only_compacted: dict[str, int] = {}  # by table id: the version up to which its rows are known unchanged
        self._catalogs: dict[Datastore, tuple[Catalog, tuple[CatalogEdit, ...], Catalog]] = {}

    # What it sees

    @property
    def repeatable(self) -> bool:
        return self._session.settings.current["transaction_isolation"] == "repeatable read"

    @property
    def has_read(self) -> bool:
        return bool(self._pinned)

    @property
    def in_block(self) -> bool:
        """Whether the running statement is not the whole transaction."""
        return self.explicit or self.statements_run > 1

    def look_again(self, *, regardless: bool = False) -> None:
        """Under READ COMMITTED, see what has been committed by now."""
        if regardless or not (self.repeatable and self._pinned):
            self._pinned = {datastore: datastore.state() for datastore in self._session.engine.datastores.values()}

    def catalog(self, datastore: Datastore) -> Catalog:
        committed = self._state(datastore).catalog
        work = self._work.get(datastore, _NOTHING)
        if not work.edits:
            return committed
        known = self._catalogs.get(datastore)
        if known is None or known[0] is not committed or known[1] is not work.edits:
            known = self._catalogs[datastore] = committed, work.edits, work.edit(committed)
        return known[2]

    def definition(self, datastore: Datastore, table: TableEntry) -> TableDefinition:
        if staged := self._staged(datastore, table):
            return staged.defined.definition
        return self._state(datastore).definition(table)

    def snapshot(self, datastore: Datastore, table: TableEntry) -> Snapshot:
        """The table with the transaction's own changes."""
        if not self.has_changed(datastore, table):
            return self._committed(datastore, table)
        assert is_writable(datastore)
        self._flush(datastore, self.staged(datastore, table))
        return self.staged(datastore, table).snapshot()

    def has_changed(self, datastore: Datastore, table: TableEntry) -> bool:
        return table.id in self._work.get(datastore, _NOTHING).tables

    def sees_committed(self, datastore: Datastore, table: TableEntry) -> bool:
        """Whether what it sees of the table is a version that others can see too."""
        return not self._session.temporary.is_(datastore) and not self.has_changed(datastore, table)

    def staged(self, datastore: Datastore, table: TableEntry) -> StagedTable:
        """What has been staged for the table, perhaps nothing, on top of what the statement sees of it."""
        return self._staged(datastore, table) or StagedTable(table, self._committed(datastore, table))

    def _state(self, datastore: Datastore) -> State:
        if datastore not in self._pinned:  # the temporary one, which nobody else changes
            return datastore.state()
        return self._pinned[datastore]

    def _committed(self, datastore: Datastore, table: TableEntry) -> Snapshot:
        return self._state(datastore).snapshot(table)

    def _staged(self, datastore: Datastore, table: TableEntry) -> StagedTable | None:
        staged = self._work.get(datastore, _NOTHING).tables.get(table.id)
        if staged is None or staged.is_new or not staged.operations:
            return staged
        newest = self._committed(datastore, staged.entry)
        if newest.version in (staged.base.version, self._only_compacted.get(table.id)):
            return staged
        try:
            staged = staged.rebased(newest)
        except ConflictError:
            if not _only_compactions(datastore, table, staged.base.version, newest.version):
                raise
            self._only_compacted[table.id] = newest.version  # the commit will undo them
        self._put(datastore, staged)
        return staged

    # What it changes

    def take_turn(self, datastore: Datastore, table: TableEntry, *, hold_off_appends: bool = False) -> None:
        """Wait for others who are changing the table's rows, and then see what they did."""
        session = self._session
        session.engine.turns.take(table.id, session.writer, hold_off_appends=hold_off_appends)
        self.look_again()

    def edit_catalog(self, datastore: WritableDatastore, edit: CatalogEdit) -> None:
        edited = edit(self.catalog(datastore))
        work = self._work.get(datastore, _NOTHING)
        live = {relation.id for relation in edited.relations.values()}
        work = StagedWork((*work.edits, edit), {id_: table for id_, table in work.tables.items() if id_ in live})
        self._adopt(datastore, work)
        self._catalogs[datastore] = self._state(datastore).catalog, work.edits, edited

    def stage(self, datastore: WritableDatastore, table: StagedTable) -> None:
        work = self._work.get(datastore, _NOTHING)
        self._adopt(datastore, replace(work, tables={**work.tables, table.entry.id: table}))

    def replace_files(
        self,
        datastore: WritableDatastore,
        table: TableEntry,
        operation: str,
        removed: Sequence[DataFile] = (),
        added: Sequence[DataFile] = (),
        *,
        depends_on_all_rows: bool = False,
    ) -> None:
        staged = self.staged(datastore, table).replacing(removed, added).noting(operation)
        self.stage(datastore, replace(staged, depends_on_all_rows=staged.depends_on_all_rows or depends_on_all_rows))

    def buffer_rows(self, datastore: WritableDatastore, table: TableEntry, operation: str, rows: pa.Table) -> None:
        """`rows` has the columns c0, c1, …, each of its table column's `arrow_type`."""
        staged = self.staged(datastore, table).buffering(rows).noting(operation)
        self.stage(datastore, staged)
        if staged.buffered_bytes > BUFFERED_BYTES:
            self._flush(datastore, staged)

    def _adopt(self, datastore: WritableDatastore, work: StagedWork) -> None:
        temporary = self._session.temporary.is_
        for other in self._work:
            if other is not datastore and not temporary(other) and not temporary(datastore):
                raise PivotError(
                    SqlState.FEATURE_NOT_SUPPORTED,
                    f'a transaction cannot write to both datastore "{other.name}" and datastore "{datastore.name}"',
                    hint="Commit the changes to one before changing the other.",
                )
        if len(work.tables) + bool(work.edits) > 1:
            datastore.check(work.commit(self._session.user))
        self._work = {**self._work, datastore: work}

    def _put(self, datastore: Datastore, table: StagedTable) -> None:
        work = self._work[datastore]
        self._work = {**self._work, datastore: replace(work, tables={**work.tables, table.entry.id: table})}

    def _flush(self, datastore: WritableDatastore, staged: StagedTable) -> StagedTable:
        if staged.buffered:
            files = self.files.write_rows(datastore, staged.defined, staged.buffered)
            staged = replace(staged.replacing((), files), buffered=(), buffered_bytes=0)
            self._put(datastore, staged)
        return staged

    # How it ends

    def save(self, name: str) -> None:
        self.savepoints.append(Savepoint(name, self._work, self._session.settings.values))

    def return_to(self, savepoint: Savepoint) -> None:
        self._work = savepoint.work
        self._session.settings.restore(savepoint.settings)
        self.failed = False

    def start_over(self) -> None:
        """Forget the one statement that has run, so that it can run again on what others have committed."""
        self._work = {}
        self._pinned.clear()
        self._only_compacted.clear()
        self.files.discard()

    def commit(self) -> None:
        if not self._work:
            return
        outcomes = self._session.engine.commits
        try:
            self._commit_each_datastore()
        except BaseException as error:
            outcomes["conflict" if isinstance(error, ConflictError) else "failed"] += 1
            raise
        outcomes["committed"] += 1

    def _commit_each_datastore(self) -> None:
        """The temporary one comes last, since nothing can conflict there."""
        session = self._session
        for datastore in sorted(self._work, key=session.temporary.is_):
            assert is_writable(datastore)
            work = self._work[datastore]
            tables = list(work.tables.values())
            for table in tables:
                if table.entry.id not in session.writer.tables:
                    session.engine.turns.wait_to_append(table.entry.id, session.writer)
            if len(tables) == 1 and tables[0].only_buffers and not work.edits:
                session.control.check()
                session.engine.group_commit.append(datastore, tables[0], session.user)
            else:
                self._commit_files(datastore, tables)

    def _commit_files(self, datastore: WritableDatastore, tables: Sequence[StagedTable]) -> None:
        for table in tables:
            table = self._flush(datastore, table)
            if len(table.added) > 1:
                own_files = replace(table.defined, files=table.added)
                self._put(datastore, table.replacing(*self.files.merge_small(datastore, own_files)))
        commit = self._work[datastore].commit(self._session.user)
        added = [file for change in commit.tables for file in change.added]
        try:
            if commit.tables or commit.edit_catalog:
                datastore.commit(commit)
        except BaseException as error:
            if isinstance(error, OutcomeUnknownError) or not isinstance(error, PivotError):
                self.files.keep(datastore, added)
            raise
        self.files.keep(datastore, added)


def _only_compactions(datastore: Datastore, table: TableEntry, after: int, up_to: int) -> bool:
    since = [entry for entry in datastore.history(table) if after < entry.version <= up_to]
    return len(since) == up_to - after and not any(entry.data_change for entry in since)
