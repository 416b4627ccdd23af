"""Commits: one entry where one log changes, and an intent where several do.

Within a process, a commit holds the lock of each log that it writes. Between processes, put-if-absent decides, and
the loser reads the winner's entry and tries again if its change still holds.
"""

from __future__ import annotations

import random
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

from pivot.datastores.delta import changes, retention
from pivot.datastores.delta.catalog_log import CATALOG, CatalogEntry, encode_catalog, same_catalog, tables_of
from pivot.datastores.delta.files import Custody, record_of
from pivot.datastores.delta.intents import Intent, Part
from pivot.datastores.delta.log import HEAD_TRUSTED_FOR, DamagedError, Json, Log
from pivot.datastores.delta.paths import owner_mark
from pivot.datastores.delta.reading import Logs, Reading
from pivot.datastores.delta.state import Pin
from pivot.datastores.delta.table_log import commit_info, encode_actions, entry_of
from pivot.datastores.delta.undoing import undoing_compactions
from pivot.model.catalog import Catalog, Commit, DroppedTable, TableChange, TableEntry
from pivot.model.errors import ConflictError, OutcomeUnknownError, PivotError, SqlState
from pivot.storage import StorageError, UncertainWriteError

_MOST_LOST_RACES = 200
_MOST_UNDOINGS = 10
_LONGEST_PAUSE = 0.25  # seconds
# In a bucket, another process's vacuum may run on a clock that is ahead, or start while the commit is under way.
_RESTORE_MARGIN = 300.0
# Times in a log never go back, unless the last writer's clock was plainly wrong.
_CLOCK_SKEW = 300.0


class Committer:
    def __init__(self, logs: Logs) -> None:
        self.logs = logs
        # Vacuum holds it while it deletes data files, and RESTORE while it brings some back.
        self.reclaiming = threading.Lock()
        self.interrupted: dict[str, Intent] = {}  # this process's intents that an error left behind
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._making_locks = threading.Lock()

    def check(self, commit: Commit) -> None:
        if not self.logs.shared:
            return
        parts = [f'changes rows or columns of "{c.table.name}"' for c in commit.tables if changes.can_conflict(c)]
        if commit.edit_catalog:
            parts.append("creates, renames or drops something")
        if len(parts) > 1:
            raise PivotError(
                SqlState.FEATURE_NOT_SUPPORTED,
                f"a transaction on a datastore in a bucket cannot commit atomically if it {parts[0]} and {parts[1]}",
                detail="Another server could get in between the two, and only one of them could still be undone.",
                hint="Use a transaction for each. Either may also INSERT into any number of tables.",
            )

    def commit(self, commit: Commit, forget: Iterable[DroppedTable] = ()) -> None:
        """`forget` holds dropped tables that can no longer be brought back."""
        self.check(commit)
        for undone in count():
            try:
                self._race(commit, set(forget))
                return
            except ConflictError:
                if undone == _MOST_UNDOINGS or not self._undo_compactions(commit):
                    raise

    def _undo_compactions(self, commit: Commit) -> bool:
        for change in commit.tables:
            pin = self.logs.state.pins.get(change.table.id)
            with suppress(PivotError):  # however it ends, no row changes, and the conflict stands
                if pin and (undoing := undoing_compactions(change, pin)):
                    self._race(Commit(commit.user, (undoing,)), set())
                    return True
        return False

    def _race(self, commit: Commit, forget: set[DroppedTable]) -> None:
        with ExitStack() as held:
            if any(map(changes.restored_files, commit.tables)):
                held.enter_context(self.reclaiming)
            held.enter_context(self.locking([CATALOG] if commit.edit_catalog else []))
            for lost in count():
                if _Attempt(self, commit, forget, after_loss=lost > 0).run():
                    return
                if lost == _MOST_LOST_RACES:
                    raise ConflictError(f"Other processes committed first {lost} times in a row.")
                if lost > 1:  # a writer that has just won needs no read, so it would go on winning
                    time.sleep(random.uniform(0, min(_LONGEST_PAUSE, 0.002 * lost)))

    @contextmanager
    def locking(self, log_ids: Iterable[str]) -> Iterator[None]:
        with self._making_locks:
            locks = [self._locks.setdefault(log_id, threading.Lock()) for log_id in sorted(log_ids)]
        with ExitStack() as held:
            for lock in locks:
                held.enter_context(lock)
            yield

    def settle_interrupted(self, log_ids: set[str]) -> bool:
        """A decided commit's parts must be written before anything else is checked against their logs."""
        touched = [
            intent
            for intent in list(self.interrupted.values())
            if any(part.log_id in log_ids for part in (intent.deciding, *intent.later))
        ]
        for intent in touched:
            self.logs.intents.settle(intent, rule_out=True)
            self.interrupted.pop(intent.transaction, None)
        return bool(touched)


class _Attempt:
    """One try at a commit, under a transaction id of its own."""

    def __init__(self, committer: Committer, commit: Commit, forget: set[DroppedTable], after_loss: bool) -> None:
        self._committer = committer
        self._logs = committer.logs
        self._commit = commit
        self._forget = forget
        self._after_loss = after_loss
        self._id = str(uuid.uuid4())
        self._changes = {change.table.id: change for change in commit.tables if not changes.is_empty(change)}
        self._catalog: Catalog | None = None  # the new one, if it changes
        self._dropping: dict[str, TableEntry] = {}
        self._undropping: dict[str, TableEntry] = {}
        self._creating: list[TableChange] = []
        self._may_have_landed = False
        self._now = self._started_at = self._logs.clock.now()
        self._reading = Reading(self._logs)

    def run(self) -> bool:
        """False if another process took the deciding version."""
        if self._commit.edit_catalog:
            self._committer.settle_interrupted({CATALOG})
            self._follow([CATALOG])
            self._edit_catalog(self._commit.edit_catalog)
        existing = {i: change.table for i, change in self._changes.items() if not changes.is_new(change)}
        tables = existing | self._dropping | self._undropping
        with self._committer.locking(tables):
            self._bring_up_to_date(tables)
            if self._catalog and self._reading.entry.version != self._catalog_base.version:
                return False
            parts = self._parts(tables)
            if not parts:
                return True
            try:
                self._create_tables()
                landed = self._write_alone(parts[0]) if self._needs_no_intent(parts) else self._write_with_intent(parts)
            finally:
                if not self._may_have_landed:
                    self._remove_created_tables()
            if landed:
                self._logs.publish(self._reading)
            return landed

    def _follow(self, log_ids: Iterable[str]) -> None:
        self._logs.catch_up(log_ids)
        self._reading = Reading(self._logs)

    def _edit_catalog(self, edit: Callable[[Catalog], Catalog]) -> None:
        self._catalog_base = base = self._reading.entry
        old, new = base.catalog, edit(base.catalog)
        before, after = tables_of(old), tables_of(new)
        was_dropped = {gone.table.id for gone in old.dropped}
        self._dropping = {i: table for i, table in before.items() if i not in after}
        for table_id in after.keys() - before.keys():
            if table_id in was_dropped:
                self._undropping[table_id] = after[table_id]
            elif table_id in self._changes and changes.is_new(self._changes[table_id]):
                self._creating.append(self._changes[table_id])
            else:
                raise ConflictError(f'Table "{after[table_id].name}" was dropped, and is past its retention.')
        dropped = [gone for gone in old.dropped if gone.table.id not in after and gone not in self._forget]
        dropped += [DroppedTable(table, self._now) for table in self._dropping.values()]
        new = Catalog(dict(new.schemas), dict(new.relations), tuple(dropped))
        self._catalog = None if same_catalog(old, new) else new

    def _bring_up_to_date(self, tables: dict[str, TableEntry]) -> None:
        """A lone append goes straight to its put: if the log has moved on, the put says so."""
        settled = self._committer.settle_interrupted(set(tables))
        self._reading = reading = Reading(self._logs)
        doubtful = settled or self._after_loss or len(tables) > 1 or self._catalog is not None
        if tables and (doubtful or any(not reading.has(i) or reading.is_stale(i) for i in tables)):
            self._follow(tables)
        for table in self._undropping.values():
            self._reading.moved[table.id] = self._logs.pin_newest(table)
        self._now = self._logs.clock.now()

    def _parts(self, tables: dict[str, TableEntry]) -> list[Part]:
        """The deciding one first."""
        for change in self._creating:
            changes.require_fresh_files(change, None, self._now)
        log_ids = sorted(tables, key=lambda i: i not in self._changes or not changes.can_conflict(self._changes[i]))
        parts = [Part(CATALOG, "", self._catalog_base.version)] if self._catalog else []
        self._siblings = tuple([CATALOG] * len(parts) + log_ids) if len(parts) + len(log_ids) > 1 else ()
        parts += [self._table_part(tables[table_id]) for table_id in log_ids]
        return parts

    def _table_part(self, table: TableEntry) -> Part:
        self._validate(table)
        change, pin = self._changes.get(table.id), self._reading.pin(table.id)
        dropping, undropping = table.id in self._dropping, table.id in self._undropping
        try:
            current = pin.version()
        except PivotError as error:
            if change or undropping or isinstance(error, StorageError):
                raise
            # A table that Pivot cannot read can still be dropped, and no Pivot can be writing to it.
            return Part(table.id, table.folder, pin.number if pin.number is not None else -1)
        now = current.committed_at if 0 < current.committed_at - self._now < _CLOCK_SKEW else self._now
        actions = changes.actions_of(change, current.format, self._id, now) if change else []
        if dropping or undropping:
            actions = changes.with_dropped_at(actions, current.format, now if dropping else None)
        operation = "DROP TABLE" if dropping else "UNDROP TABLE" if change is None else change.operation
        info = self._info(table, operation, change, now, self._siblings)
        return Part(table.id, table.folder, current.number, [info, *actions], dropping or undropping)

    def _validate(self, table: TableEntry) -> None:
        change, undropping, now = self._changes.get(table.id), table.id in self._undropping, self._logs.clock.now()
        if not change and not undropping:
            return
        current = self._reading.pin(table.id).version() if self._reading.has(table.id) else None
        if current is None or (current.format.dropped_at is not None and not undropping):
            raise ConflictError(f'Table "{table.name}" was dropped.')
        if self._reading.pin(table.id).log_is_gone:
            raise DamagedError(current.location, f"its log no longer reaches version {current.number}")
        kept_for = retention.data_retention(current.format.definition)
        if undropping and now - (current.format.dropped_at or now) >= kept_for:
            raise PivotError(
                SqlState.SNAPSHOT_TOO_OLD,
                f'table "{table.name}" is past its retention',
                detail=f"A dropped table is kept for its data_retention, which was {retention.describe(kept_for)}.",
            )
        if change:
            changes.require_no_conflict(change, current)
            changes.require_fresh_files(change, current, now)
            if restored := [file for file in change.added if record_of(file).custody is Custody.LOGGED]:
                reader = self._reading.pin(table.id).reader
                margin = min(_RESTORE_MARGIN, kept_for / 10) if self._logs.shared else 0
                reader.require_retained(current, restored, "the version to restore", now + margin)
                reader.require_present(restored, "the version to restore")

    def _info(
        self, table: TableEntry, operation: str, change: TableChange | None, now: float, siblings: Sequence[str] = ()
    ) -> Json:
        own: Json = {"owner": owner_mark(self._reading.entry.datastore_id, table.folder)}
        if siblings:
            own["siblings"] = list(siblings)
        if change and change.removed:
            own["rowsRemoved"] = changes.rows_removed(change)
        return {"commitInfo": commit_info(operation, self._commit.user, self._id, now, **own)}

    def _create_tables(self) -> None:
        """Their first entries need no intent: nobody looks at them until the catalog names them."""
        for change in self._creating:
            reader = self._logs.reader(change.table)
            actions = [self._info(change.table, change.operation, change, self._now)]
            actions += changes.actions_of(change, None, self._id, self._now)
            self._logs.storage.put(reader.log.location(0), encode_actions(actions))
            self._reading.moved[change.table.id] = Pin(reader, 0, self._now, reader.apply(None, [entry_of(0, actions)]))

    def _remove_created_tables(self) -> None:
        for change in self._creating:
            with suppress(StorageError):  # vacuum takes what stays
                self._logs.storage.delete(self._logs.reader(change.table).log.location(0))

    def _needs_no_intent(self, parts: Sequence[Part]) -> bool:
        return len(parts) == 1 and not (self._logs.shared and self._reshapes(parts[0]))

    def _reshapes(self, part: Part) -> bool:
        return part.log_id in self._changes and changes.reshapes(self._changes[part.log_id])

    def _write_alone(self, part: Part) -> bool:
        if not self._decide(part):
            return False
        if part.log_id == CATALOG:
            self._reading.entry = self._catalog_entry()
        else:
            self._reading.append(part.log_id, entry_of(part.base + 1, part.actions), self._now)
        return True

    def _write_with_intent(self, parts: Sequence[Part]) -> bool:
        intents, deciding = self._logs.intents, parts[0]
        later = [part for part in parts[1:] if part.actions]
        intent = Intent(self._id, self._now, replace(deciding, actions=()), later, self._reshapes(deciding))
        try:
            intents.write(intent)
            if self._logs.shared:
                self._rule_out_clashes(intent)
            self._validate_later_parts(intent)
            with intents.owning(intent):
                if not self._decide(deciding):
                    return False
                intents.finish(intent)
            if deciding.log_id == CATALOG:
                self._reading.entry = self._catalog_entry()
            self._reading.whole.add(self._id)
            self._reading.follow(part.log_id for part in parts if part.actions)
            return True
        except BaseException as error:
            if self._may_have_landed:
                self._committer.interrupted[self._id] = intent
                if isinstance(error, PivotError) and not isinstance(error, OutcomeUnknownError):
                    detail = f"The commit was decided, and will show once storage answers: {error.message}"
                    raise OutcomeUnknownError(detail) from error
            raise
        finally:
            if not self._may_have_landed:
                intents.delete(intent)

    def _rule_out_clashes(self, intent: Intent) -> None:
        """Of two intents that clash, each is written before its owner looks for others, so one owner sees both."""
        for other in self._logs.intents.pending():
            if other.transaction != self._id and intent.clashes_with(other):
                self._logs.intents.settle(other, rule_out=True)

    def _validate_later_parts(self, intent: Intent) -> None:
        """Again, now that vacuum and other writers can see the intent. These parts land whatever comes next."""
        tables = [self._changes[part.log_id].table for part in intent.later if part.log_id in self._changes]
        if self._logs.shared:
            self._reading.follow(table.id for table in tables)
        try:
            for table in tables:
                self._validate(table)
        except ConflictError:
            self._logs.catch_up(table.id for table in tables)
            raise

    def _catalog_entry(self) -> CatalogEntry:
        assert self._catalog is not None
        base = self._catalog_base
        return CatalogEntry(base.version + 1, self._id, self._siblings, self._now, base.datastore_id, self._catalog)

    def _decide(self, part: Part) -> bool:
        """From here until storage says that the entry was not written, the commit's files must be kept."""
        log: Log[Any]
        if part.log_id == CATALOG:
            log, data = self._logs.catalog_log, encode_catalog(self._catalog_entry())
        else:
            log, data = self._reading.pin(part.log_id).reader.log, encode_actions(part.actions)
        syncs = [sync for change in self._changes.values() for file in change.added for sync in record_of(file).syncs]
        self._set_may_have_landed(True)
        try:
            landed = log.write(part.base + 1, data, syncs)
        except UncertainWriteError as error:
            raise OutcomeUnknownError(error.message) from error
        except StorageError:
            self._set_may_have_landed(False)
            raise
        self._set_may_have_landed(landed)
        if landed and self._logs.clock.now() - self._started_at >= HEAD_TRUSTED_FOR:
            _require_no_gap(log, part.base)
        return landed

    def _set_may_have_landed(self, may: bool) -> None:
        self._may_have_landed = may
        unnamed = {i for i, change in self._changes.items() if changes.is_new(change)} - {
            c.table.id for c in self._creating
        }
        for table_id, change in self._changes.items():
            for record in map(record_of, () if table_id in unnamed else change.added):
                if record.custody in (Custody.STAGED, Custody.OFFERED):
                    record.custody = Custody.OFFERED if may else Custody.STAGED


def _require_no_gap(log: Log[Any], base: int) -> None:
    """A process that was suspended for hours may have refilled a version that vacuum had deleted."""
    with suppress(StorageError):
        if log.storage.exists(log.location(base)):
            return
    raise OutcomeUnknownError("The commit took so long that its place in the log may have been cleaned away.")
