"""Takes in new log entries without ever showing part of a commit.

A Reading starts from a State, which holds each commit whole, and follows logs forward. An entry that names siblings
makes it finish that commit and follow those logs too, so it ends with each commit whole again. Taking the later of two
such States, log by log, gives a third. So Readings need no lock, and can be published in any order.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pivot.datastores.delta.catalog_log import CATALOG, CatalogEntry, CatalogLog, same_catalog, tables_of
from pivot.datastores.delta.intents import Intents
from pivot.datastores.delta.log import HEAD_TRUSTED_FOR, DamagedError, Entry, for_each
from pivot.datastores.delta.retention import SHORTEST_LOG_RETENTION
from pivot.datastores.delta.state import DeltaState, Pin
from pivot.datastores.delta.table import DeltaTableReader
from pivot.datastores.delta.table_log import TableLogEntry
from pivot.model.catalog import TableEntry
from pivot.model.clock import Clock
from pivot.model.errors import PivotError
from pivot.storage import Location, Storage

_NEVER = float("-inf")


class Logs:
    """A datastore's logs, and the newest State that this process has read from them."""

    def __init__(self, storage: Storage, root: Location, clock: Clock) -> None:
        self.storage = storage
        self.root = root
        self.clock = clock
        self.shared = not root.is_local
        self.catalog_log = CatalogLog(storage, root)
        self.intents = Intents(storage, root, self.catalog_log, clock)
        self._publishing = threading.Lock()
        if not self.shared:
            for intent in self.intents.pending():  # their owner is dead, since this process has the lock
                if not self.intents.settle(intent):
                    self.intents.delete(intent)
        self.catalog_seen_at = clock.now()
        entry = self.catalog_log.newest_or_first(self.catalog_seen_at)
        tables = list(tables_of(entry.catalog).values())
        pins = for_each(root, self.pin_newest if self.shared else self.pin_lazily, tables)
        self.state = DeltaState(entry, {pin.reader.table_id: pin for pin in pins}, self.pin_lazily)
        if self.shared:
            self.refresh()

    def reader(self, table: TableEntry) -> DeltaTableReader:
        return DeltaTableReader(self.storage, self.root / table.folder, table.id)

    def pin_lazily(self, table: TableEntry) -> Pin:
        return Pin(self.reader(table), None, self.clock.now())

    def pin_newest(self, table: TableEntry) -> Pin:
        reader, now = self.reader(table), self.clock.now()
        return Pin(reader, reader.latest_version(), now)

    def refresh(self) -> None:
        reading = Reading(self)
        reading.follow_all()
        self.publish(reading)

    def catch_up(self, log_ids: Iterable[str]) -> DeltaState:
        reading = Reading(self)
        reading.follow(log_ids)
        return self.publish(reading)

    def publish(self, reading: Reading) -> DeltaState:
        with self._publishing:
            current = self.state
            entry, pins = current.entry, dict(current.pins)
            if reading.entry.version > entry.version:
                entry = reading.entry
                if same_catalog(entry.catalog, current.catalog):
                    entry = replace(entry, catalog=current.catalog)
                pins = {table_id: pins.get(table_id) or reading.pin(table_id) for table_id in tables_of(entry.catalog)}
            changed = entry is not current.entry
            for table_id, pin in reading.moved.items():
                if table_id in pins and _is_later(pin, pins[table_id]):
                    pins[table_id], changed = pin, True
            if changed:
                self.state = DeltaState(entry, pins, self.pin_lazily)
            self.catalog_seen_at = max(self.catalog_seen_at, reading.catalog_seen_at)
            return self.state


class Reading:
    """Used by one thread. After an error it may hold part of a commit, and must not be published."""

    def __init__(self, logs: Logs) -> None:
        self._logs = logs
        self.catalog_seen_at = logs.catalog_seen_at  # read before the State, so that it is true of that State
        self._start = logs.state
        self.entry = self._start.entry
        self.moved: dict[str, Pin] = {}
        self.whole: set[str] = set()  # transactions whose parts are known to be written
        self._to_follow: set[str] = set()
        self._skipped_entries = False  # so their siblings are unknown

    def has(self, table_id: str) -> bool:
        return table_id in self.moved or table_id in self._start.pins

    def pin(self, table_id: str) -> Pin:
        return self.moved.get(table_id) or self._start.pins[table_id]

    def is_stale(self, table_id: str) -> bool:
        pin = self.pin(table_id)
        retention = pin.loaded.format.definition.log_retention if pin.loaded else None
        cleaned_sooner = retention is not None and retention < SHORTEST_LOG_RETENTION  # by the engine that set that
        return cleaned_sooner or self._is_stale(pin.seen_at)

    def follow(self, log_ids: Iterable[str]) -> None:
        """Read these logs to their ends, and any others that it takes to keep commits whole."""
        self._to_follow.update(log_ids)
        self._drain()
        if self._skipped_entries:
            self.follow_all()

    def follow_all(self) -> None:
        """A commit seen in part before this starts is finished, or has its intent, by the time intents are listed."""
        while True:
            self._skipped_entries = False
            for intent in self._logs.intents.pending():
                self._logs.intents.settle(intent)
            self._to_follow.update(i for i in tables_of(self.entry.catalog) if self.pin(i).number is not None)
            self._to_follow.add(CATALOG)
            self._drain()
            if not self._skipped_entries:
                return

    def append(self, table_id: str, entry: TableLogEntry, written_at: float) -> None:
        """Take in an entry that this process has just written."""
        self._move(table_id, [entry], written_at)

    def _drain(self) -> None:
        while self._to_follow:
            log_ids, self._to_follow = self._to_follow, set()
            if CATALOG in log_ids or not all(map(self.has, log_ids)):
                self._follow_catalog()
            table_ids = sorted(filter(self.has, log_ids))
            for entries in for_each(self._logs.root, self._follow_table, table_ids):
                self._note_siblings(entries)

    def _note_siblings(self, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if entry.siblings and entry.transaction and entry.transaction not in self.whole:
                self._logs.intents.complete(entry.transaction)
                self.whole.add(entry.transaction)
                self._to_follow.update(entry.siblings)

    def _is_stale(self, seen_at: float) -> bool:
        return abs(self._logs.clock.now() - seen_at) >= HEAD_TRUSTED_FOR

    def _follow_catalog(self) -> None:
        log, now, before = self._logs.catalog_log, self._logs.clock.now(), self.entry
        newest = log.newest() if self._is_stale(self.catalog_seen_at) else None
        was_cleaned = newest and newest.version > before.version and log.read(before.version) is None
        for entry in () if was_cleaned else log.after(before.version):
            self._note_siblings([entry])
            self.entry = entry
        if newest and newest.version > self.entry.version:
            self.entry, self._skipped_entries = newest, True
        if self.entry is not before:
            self._pin_new_tables(before, was_stale=newest is not None)
        self.catalog_seen_at = now

    def _pin_new_tables(self, before: CatalogEntry, was_stale: bool) -> None:
        undropped = {gone.table.id for gone in before.catalog.dropped}
        for table in tables_of(self.entry.catalog).values():
            if self.has(table.id):
                continue
            if was_stale or table.id in undropped:
                self.moved[table.id], self._skipped_entries = self._logs.pin_newest(table), True
            else:  # made within the hour, so its whole log is there
                self.moved[table.id] = Pin(self._logs.reader(table), -1, self.catalog_seen_at)
                self._to_follow.add(table.id)

    def _follow_table(self, table_id: str) -> Sequence[TableLogEntry]:
        pin, now = self.pin(table_id), self._logs.clock.now()
        number = pin.resolved_number()
        newest = pin.reader.latest_version() if self.is_stale(table_id) else number
        pin.log_is_gone = newest < number
        if pin.log_is_gone:  # as a dropped table's is in the end
            self._to_follow.add(CATALOG)
            return []
        log = pin.reader.log
        was_cleaned = newest > number >= 0 and not log.storage.exists(log.location(number))
        entries: list[TableLogEntry] = []
        try:
            for entry in () if was_cleaned else log.after(number):
                entries.append(entry)
        except DamagedError:  # the table fails when it is read, and alone
            self.moved[table_id] = Pin(pin.reader, max(newest, number + len(entries) + 1), _NEVER)
            return entries
        if number + len(entries) < newest:
            self.moved[table_id], self._skipped_entries = Pin(pin.reader, newest, now), True
        elif entries:
            self._move(table_id, entries, now)
        else:
            pin.seen_at = now
        return entries

    def _move(self, table_id: str, entries: Sequence[TableLogEntry], seen_at: float) -> None:
        pin = self.pin(table_id)
        try:
            loaded = pin.reader.apply(pin.loaded, entries) if pin.loaded or entries[0].version == 0 else None
        except PivotError:  # as above
            loaded = None
        self.moved[table_id] = Pin(pin.reader, entries[-1].version, seen_at, loaded)


def _is_later(pin: Pin, than: Pin) -> bool:
    return pin.number is not None and (than.number is None or pin.number > than.number)
