"""Deletes what the vacuum policy finds dead, for one datastore.

A folder is always listed before its log is read, so a file that is committed in between is seen to be live. And before
a file that no log names is deleted, the log's next version is taken with an empty entry. A commit that was paused for
hours just before its put then loses the race, and finds on its next try that its files are too old.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from pivot.datastores.delta import DeltaDatastore, DeltaTableReader, retention
from pivot.datastores.delta.catalog_log import CATALOG, OWN_FOLDER, tables_of
from pivot.datastores.delta.checkpoints import Checkpoint, checkpoints_among, hinted_version, make_durable
from pivot.datastores.delta.intents import Part
from pivot.datastores.delta.log import HOUR, DamagedError, Log, entries_among, for_each
from pivot.datastores.delta.paths import is_table_folder, resolve
from pivot.datastores.delta.protocol import LOWEST
from pivot.datastores.delta.table_format import TableFormat
from pivot.datastores.delta.table_log import TableLogEntry
from pivot.datastores.delta.version import TableVersion, removal_time
from pivot.maintenance import vacuum_policy as policy
from pivot.maintenance.tasks import TaskLog, reported
from pivot.maintenance.vacuum_policy import Deletion, Kind
from pivot.model.catalog import DroppedTable, TableEntry
from pivot.model.errors import PivotError
from pivot.storage import Location, ObjectInfo, StorageError

_INTENT_PATIENCE = HOUR  # after which an undecided commit is taken for dead, and ruled out
_BATCH = 200  # data files deleted on the strength of one reading of the log


class Vacuum:
    """One run. `deleted` holds what it deleted, or with `dry_run` what it would."""

    def __init__(
        self, datastore: DeltaDatastore, tasks: TaskLog, dry_run: bool, check_cancelled: Callable[[], None]
    ) -> None:
        self.deleted: list[Deletion] = []
        self._datastore = datastore
        self._logs = datastore.logs
        self._storage = datastore.storage
        self._tasks = tasks
        self._dry_run = dry_run
        self._check_cancelled = check_cancelled
        self._now = self._logs.clock.now()

    def tables(self, tables: Sequence[TableEntry]) -> None:
        self._settle_intents()
        for table in tables:
            with self._recording(table):
                self._table(table)

    def everything(self, warn: Callable[[str], None] | None = None) -> None:
        name = self._datastore.name
        with self._recording(None):
            self._settle_intents()
            for table in tables_of(self._logs.catch_up([CATALOG]).catalog).values():
                with self._alone(f"{name}.{table.schema}.{table.name}", warn, table):
                    self._table(table)
            for folder in self._abandoned_folders():
                with self._alone(f'"{folder}"', warn):
                    self._abandoned(folder)
            self._catalog_log()

    @contextmanager
    def _recording(self, table: TableEntry | None) -> Iterator[None]:
        start = len(self.deleted)
        with self._tasks.recording("vacuum", self._datastore.name, table) as task:
            yield
            deleted, verb = self.deleted[start:], "would delete" if self._dry_run else "deleted"
            task.detail = f"{verb} {len(deleted)} files of {sum(file.size for file in deleted)} bytes"

    @contextmanager
    def _alone(self, what: str, warn: Callable[[str], None] | None, table: TableEntry | None = None) -> Iterator[None]:
        """Only a failure gets a record of its own."""
        self._check_cancelled()
        with reported(f"vacuum of {what}", warn):
            try:
                yield
            except Exception:
                with self._recording(table):
                    raise

    def _settle_intents(self) -> None:
        for intent in self._logs.intents.pending():
            is_dead = self._now - intent.created_at >= _INTENT_PATIENCE
            self._logs.intents.settle(intent, rule_out=is_dead and not self._dry_run)

    def _table(self, table: TableEntry) -> None:
        start = len(self.deleted)
        self._table_folder(table)
        self.deleted[start:] = [file._replace(schema=table.schema, table=table.name) for file in self.deleted[start:]]

    def _table_folder(self, table: TableEntry) -> None:
        reader = self._logs.reader(table)
        objects = self._storage.list(reader.location)
        version = self._newest(table)
        version.format.require_writable()  # an unknown feature may keep files alive in ways that Pivot cannot see
        mark = self._datastore.owner_mark(reader.location)
        older = self._older_tombstones(reader, version, objects, mark)
        dead = policy.dead_data(version, objects, mark, self._now, older)
        if any(file.kind is Kind.UNREFERENCED for file in dead):
            self._fence(Part(table.id, table.folder, version.number))
        by_path = {str(info.location): info for info in objects}
        for start in range(0, len(dead), _BATCH):
            with self._datastore.committer.reclaiming:
                batch = [by_path[file.path] for file in dead[start : start + _BATCH]]
                self._delete(policy.dead_data(self._newest(table), batch, mark, self._now, older))
        self._delete(policy.dead_temporaries(objects, self._now))
        self._table_log(reader, version, [info for info in objects if info.location.parent == reader.log.folder])
        if not self._dry_run and any(Location.parse(file.path).parent != reader.location for file in dead):
            self._storage.remove_empty_folders(reader.location)

    def _newest(self, table: TableEntry) -> TableVersion:
        return self._logs.catch_up([table.id]).pin(table).version()

    def _older_tombstones(
        self, reader: DeltaTableReader, version: TableVersion, objects: Sequence[ObjectInfo], mark: str
    ) -> dict[str, float]:
        """A checkpoint leaves out expired tombstones. For a file that another engine named, they are the only proof."""
        if not any(
            info.location.name.endswith(".parquet")
            and str(info.location) not in version.tombstones
            and not policy.is_own(info, reader.location, mark)
            for info in policy.unreferenced(version, objects)
        ):
            return {}
        removals = {}
        for number in reader.log.versions():
            self._check_cancelled()
            if entry := reader.log.read(number):
                for remove in entry.all("remove"):
                    removals[str(resolve(reader.location, remove["path"]))] = removal_time(remove, entry)
        return removals

    def _table_log(self, reader: DeltaTableReader, version: TableVersion, objects: Sequence[ObjectInfo]) -> None:
        expired = self._newest_older_than(retention.log_retention(version.format.definition), reader.log, objects)
        checkpoints = [point for point in checkpoints_among(objects) if point.version <= expired]
        if checkpoints and (hint := hinted_version(reader.log)) is not None:  # other readers start there
            checkpoints = [point for point in checkpoints if point.version <= hint]
        if not checkpoints:
            return
        if dead := policy.log_files_before(checkpoints[0].version, objects, Kind.REDUNDANT_LOG):
            self._verify(reader, checkpoints[0], checkpoints[1] if len(checkpoints) > 1 else None)
            self._delete_in_order(dead)

    def _verify(self, reader: DeltaTableReader, checkpoint: Checkpoint, previous: Checkpoint | None) -> None:
        """It is about to become the only record of the table up to its version."""
        held = reader.load_from(checkpoint, checkpoint.version)
        replayed = held
        with suppress(DamagedError):  # an earlier vacuum verified it, and was stopped part of the way through
            replayed = reader.load_from(previous, checkpoint.version)
        if (held.files.keys(), held.format.definition) != (replayed.files.keys(), replayed.format.definition):
            raise DamagedError(checkpoint.parts[0], "it disagrees with the log before it")
        for part in () if self._dry_run else checkpoint.parts:
            make_durable(self._storage, part)

    def _catalog_log(self) -> None:
        own = self._datastore.root / OWN_FOLDER
        log = self._logs.catalog_log
        objects = self._storage.list(log.folder)
        expired = self._newest_older_than(retention.DEFAULT_LOG_RETENTION, log, objects)
        self._delete_in_order(policy.log_files_before(expired, objects, Kind.SUPERSEDED_CATALOG))
        others = [*self._storage.list(self._logs.intents.folder), *self._storage.list(own, recursive=False)]
        self._delete(policy.dead_temporaries([*objects, *others], self._now))

    def _newest_older_than(self, seconds: float, log: Log[Any], objects: Sequence[ObjectInfo]) -> int:
        """By both its writer's clock and the store's. -1 if no entry is that old."""
        entries = {v: info for v, info in entries_among(objects).items() if self._now - info.modified >= seconds}
        versions = list(entries)

        def written_at(version: int) -> float:
            entry = log.read(version)
            return (entry and entry.committed_at) or entries[version].modified

        count = bisect_right(versions, self._now - seconds, key=written_at)
        return versions[count - 1] if count else -1

    def _abandoned_folders(self) -> list[Location]:
        """Those of tables that were dropped for good, or that no catalog entry ever came to name."""
        root = self._datastore.root
        folders = []
        for schema in self._storage.list_folders(root):
            with suppress(StorageError):  # someone else's, such as lost+found
                folders += [f for f in self._storage.list_folders(schema) if is_table_folder(f.relative_to(root))]
        expired = {gone for gone in self._logs.catch_up([CATALOG]).catalog.dropped if self._has_expired(gone)}
        if expired and not self._dry_run:
            self._datastore.forget_dropped(expired)
        catalog = self._datastore.state().catalog
        dropped = [gone.table for gone in catalog.dropped if not (self._dry_run and gone in expired)]
        named = {root / table.folder for table in [*tables_of(catalog).values(), *dropped]}
        return [folder for folder in folders if folder not in named and folder.resolved() == folder]

    def _has_expired(self, gone: DroppedTable) -> bool:
        try:
            definition = self._logs.reader(gone.table).load().format.definition
        except StorageError:
            return False
        except PivotError:
            return self._now - gone.dropped_at >= retention.DEFAULT_DATA_RETENTION
        return self._now - gone.dropped_at >= retention.data_retention(definition)

    def _abandoned(self, folder: Location) -> None:
        reader, mark = DeltaTableReader(self._storage, folder), self._datastore.owner_mark(folder)
        objects = self._storage.list(folder)
        log_objects = [info for info in objects if info.location.parent == reader.log.folder]
        versions = list(entries_among(log_objects))
        last_word = self._last_redefinition(reader, versions)
        if versions and not (last_word and (last_word.info.get("pivot") or {}).get("owner") == mark):
            return
        table_format = TableFormat(LOWEST, last_word.all("metaData")[-1]) if last_word else None
        if last_word and table_format and table_format.dropped_at is not None:
            self._dropped(reader, objects, mark, table_format, last_word.version)
        elif versions in ([], [0]):
            self._never_named(folder, objects, mark, last_word)
        if not self._dry_run and any(file.path.startswith(f"{folder}/") for file in self.deleted[-1:]):
            self._storage.remove_empty_folders(folder)

    def _last_redefinition(self, reader: DeltaTableReader, versions: Sequence[int]) -> TableLogEntry | None:
        entries = map(reader.log.read, reversed(versions))
        return next((entry for entry in entries if entry and entry.all("metaData")), None)

    def _dropped(
        self, reader: DeltaTableReader, objects: Sequence[ObjectInfo], mark: str, closed: TableFormat, closed_in: int
    ) -> None:
        """The closed log stays for its own retention, to turn away writers that have not heard of the DROP."""
        age = self._now - (closed.dropped_at or self._now)
        if age < retention.data_retention(closed.definition):
            return
        data = [info for info in objects if not reader.log.folder.contains(info.location)]
        logged: set[str] = set()
        if not all(policy.is_own(info, reader.location, mark) for info in data):
            with suppress(DamagedError):  # its log is half deleted, so this was done before
                version = reader.load()
                older = self._older_tombstones(reader, version, objects, mark)
                logged = {*(path for path, _ in version.files), *version.tombstones, *older}
        dead = [info for info in data if str(info.location) in logged or policy.is_own(info, reader.location, mark)]
        self._delete([Deletion.of(info, Kind.DROPPED) for info in dead])
        self._delete(policy.dead_temporaries(objects, self._now))
        if age >= retention.log_retention(closed.definition):
            proof = reader.log.location(closed_in)
            log = [info for info in objects if reader.log.folder.contains(info.location)]
            log.sort(key=lambda info: info.location == proof)
            self._delete_in_order([Deletion.of(info, Kind.DROPPED) for info in log])

    def _never_named(
        self, folder: Location, objects: Sequence[ObjectInfo], mark: str, first: TableLogEntry | None
    ) -> None:
        own = [info for info in objects if policy.is_own(info, folder, mark)]
        entries = list(entries_among(objects).values()) if first else []
        times = [*(policy.made_at(info, mark) for info in own + entries), (first and first.committed_at) or 0.0]
        if self._now - max(times) < retention.DEFAULT_DATA_RETENTION:
            return
        if own or entries:
            self._fence(Part(CATALOG, "", self._datastore.state().entry.version))
            catalog = self._logs.catch_up([CATALOG]).catalog
            named = [*tables_of(catalog).values(), *(gone.table for gone in catalog.dropped)]
            if any(self._datastore.root / table.folder == folder for table in named):
                return
        self._delete_in_order([Deletion.of(info, Kind.UNREFERENCED) for info in own + entries])
        self._delete(policy.dead_temporaries(objects, self._now))

    def _fence(self, log: Part) -> None:
        if not self._dry_run:
            self._logs.intents.take_next_version(log, "VACUUM")

    def _delete(self, files: Sequence[Deletion]) -> None:
        for_each(self._datastore.root, self._delete_one, files)

    def _delete_in_order(self, files: Sequence[Deletion]) -> None:
        for file in files:
            self._delete_one(file)

    def _delete_one(self, file: Deletion) -> None:
        self._check_cancelled()
        if not self._dry_run:
            self._storage.delete(Location.parse(file.path))
        self.deleted.append(file)
