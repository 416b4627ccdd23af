"""Several processes on one bucket, switched at random between storage calls, with crashes, errors and long pauses.

The bucket is in memory and the files hold no rows, so that a schedule takes a moment. A file stands for a
token, which its bounds carry. Transfers move tokens between tables, so any State that shows part of a commit shows a
token twice or not at all.
"""

import random
import threading
import uuid
from collections import Counter
from itertools import count

from pivot.datastores.delta import DeltaDatastore, committing, log
from pivot.maintenance.tasks import TaskLog
from pivot.maintenance.vacuum import Vacuum
from pivot.model.catalog import Commit, TableChange, WrittenFile
from pivot.model.errors import ConflictError, OutcomeUnknownError, PivotError, SqlState
from pivot.model.snapshot import Bounds, TableDefinition
from pivot.storage import (
    AlreadyExistsError,
    Location,
    NotFoundError,
    ObjectInfo,
    Storage,
    StorageError,
    UncertainWriteError,
)
from tests.support.lake import HOUR, Crash, ManualClock, X, naming

ROOT = Location.parse("s3://memory/lake")
NAMES = "abc"


class World:
    """The bucket, the clock, and whose turn it is."""

    def __init__(self, seed):
        self.random, self.clock, self.objects = random.Random(seed), ManualClock(), {}
        self.turns = {}
        self.tokens = count()
        self.acknowledged, self.uncertain = set(), set()

    def switch(self, process):
        if process in self.turns and self.random.random() < 0.2:
            self.hand_over()
            self.turns[process].acquire()

    def hand_over(self):
        if self.turns:
            self.random.choice(list(self.turns.values())).release()


class MemoryBucket:
    def __init__(self, world, process):
        self.world, self.process, self.crashed = world, process, False

    def _call(self):
        self.world.switch(self.process)
        if self.process in self.world.turns:
            luck = self.world.random.random()
            self.crashed |= luck < 0.003
            if luck > 0.997:
                raise Crash if self.crashed else StorageError("slow down")
        if self.crashed:
            raise Crash

    def _stored(self, location):
        self._call()
        if location not in self.world.objects:
            raise NotFoundError(location)
        return self.world.objects[location]

    def read(self, location):
        return self._stored(location)[0]

    def head(self, location):
        return ObjectInfo(location, 1, self._stored(location)[1])

    def walk(self, folder, start_after):
        self._call()
        return [ObjectInfo(place, 1, at) for place, (_, at) in self.world.objects.items() if folder.contains(place)]

    def children(self, folder):
        found = self.walk(folder, None)
        deeper = [info.location.relative_to(folder) for info in found if info.location.parent != folder]
        folders = {folder / path.partition("/")[0] for path in deeper}
        return [info for info in found if info.location.parent == folder], list(folders)

    def put(self, location, data):
        self._call()
        self.world.objects[location] = (data, self.world.clock.now())

    def put_if_absent(self, location, data):
        self._call()
        if location in self.world.objects:
            raise AlreadyExistsError(location)
        luck = self.world.random.random() if self.process in self.world.turns else 1
        if luck > 0.02:
            self.world.objects[location] = (data, self.world.clock.now())
        if luck < 0.04:
            raise UncertainWriteError(location, "no answer")

    def put_file(self, location, source):
        self.put(location, b"")

    def delete(self, location):
        self._call()
        self.world.objects.pop(location, None)


class MemoryStorage(Storage):
    def __init__(self, bucket):
        super().__init__()
        self.bucket = bucket

    def _backend(self, location):
        return self.bucket


def token_of(file):
    return file.bounds["x"].lower


class Process:
    def __init__(self, world):
        self.world, self.random, self.store = world, world.random, None

    def open(self):
        self.close()
        self.store = DeltaDatastore("lake", ROOT, MemoryStorage(MemoryBucket(self.world, self)), self.world.clock)

    def close(self):
        if self.store:
            self.store.close()
        self.store = None

    def file(self, snapshot, token):
        path = self.store.staging_directory / "file"
        path.touch()
        return self.store.store_file(snapshot, WrittenFile(path, 1, {}, {"x": Bounds(token, token)}))

    def pick(self, how_many):
        state = self.store.state()
        tables = list(state.catalog.relations.values())
        return [(table, state.snapshot(table)) for table in self.random.sample(tables, how_many)]

    def commit(self, changes, edit=None, new_tokens=()):
        self.world.uncertain.update(new_tokens)
        try:
            self.store.commit(Commit("tester", tuple(changes), edit))
        except PivotError as error:
            if not isinstance(error, OutcomeUnknownError):
                self.world.uncertain.difference_update(new_tokens)
            raise
        finally:
            self.store.discard([file for change in changes for file in change.added])
        self.world.acknowledged.update(new_tokens)

    def create(self, name):
        table, snapshot = self.store.new_table("main", name, TableDefinition((X,)))
        self.commit([TableChange(table, snapshot, "CREATE TABLE")], naming(table))

    def insert(self):
        """Tokens come in pairs, 2n and 2n + 1, in one table or two."""
        pair = next(self.world.tokens) * 2
        tables = self.pick(self.random.choice([1, 2]))
        shares = [[pair], [pair + 1]] if len(tables) == 2 else [[pair, pair + 1]]
        changes = [
            TableChange(table, snapshot, "INSERT", tuple(self.file(snapshot, token) for token in share))
            for (table, snapshot), share in zip(tables, shares, strict=True)
        ]
        self.commit(changes, new_tokens=(pair, pair + 1))

    def transfer(self):
        (source, before), (target, after) = self.pick(2)
        moved = tuple(self.file(after, token_of(file)) for file in before.files[:2])
        self.commit(
            [TableChange(target, after, "INSERT", moved), TableChange(source, before, "DELETE", (), before.files[:2])]
        )

    def create_and_insert(self):
        name = f"extra{next(self.world.tokens)}"
        (source, before), *_ = self.pick(1)
        table, snapshot = self.store.new_table("main", name, TableDefinition((X,)))
        pair = next(self.world.tokens) * 2
        changes = [
            TableChange(table, snapshot, "CREATE TABLE", (self.file(snapshot, pair),)),
            TableChange(source, before, "INSERT", (self.file(before, pair + 1),)),
        ]
        self.commit(changes, naming(table), (pair, pair + 1))

    def compact(self):
        [(table, snapshot)] = self.pick(1)
        copies = tuple(self.file(snapshot, token_of(file)) for file in snapshot.files)
        self.commit([TableChange(table, snapshot, "COMPACT", copies, snapshot.files, data_change=False)])

    def vacuum(self):
        self.world.clock.advance(self.random.choice([0, 0.5, 1.5, 5]) * HOUR)
        Vacuum(self.store, TaskLog(self.world.clock), False, lambda: None).everything()

    def refresh(self):
        self.store.refresh()

    def reload(self):
        self.store.reload(self.pick(1)[0][0])

    def files(self):
        state = self.store.state()
        return [file for table in state.catalog.relations.values() for file in state.snapshot(table).files]

    def check(self):
        tokens = Counter(map(token_of, self.files()))
        assert all(times == 1 and token ^ 1 in tokens for token, times in tokens.items()), tokens
        return set(tokens)

    def step(self):
        steps = [self.insert, self.transfer, self.compact] * 3
        steps += [self.create_and_insert, self.vacuum, self.refresh, self.reload, self.open]
        try:
            (self.random.choice(steps) if self.store else self.open)()
            if self.random.random() < 0.5:
                self.check()
        except Crash:
            self.close()
        except (ConflictError, OutcomeUnknownError, StorageError):
            return
        except PivotError as error:
            assert error.sqlstate == SqlState.SNAPSHOT_TOO_OLD, error

    def run(self, failures):
        self.world.turns[self].acquire()
        try:
            for _ in range(12):
                self.step()
        except BaseException as error:
            failures.append(error)
        finally:
            self.close()
            del self.world.turns[self]
            self.world.hand_over()


def run_schedule(seed):
    world, failures = World(seed), []
    judge = Process(world)
    judge.open()
    for name in NAMES:
        judge.create(name)
    world.turns = {Process(world): threading.Semaphore(0) for _ in range(3)}
    threads = [threading.Thread(target=process.run, args=(failures,), daemon=True) for process in world.turns]
    for thread in threads:
        thread.start()
    world.hand_over()
    for thread in threads:
        thread.join()
    if failures:
        raise failures[0]
    judge.refresh()
    assert world.acknowledged <= judge.check() <= world.uncertain
    world.clock.advance(30 * HOUR)
    judge.vacuum()
    judge.open()
    assert world.acknowledged <= judge.check()
    assert {str(place) for place in world.objects if place.name.endswith(".parquet")} == {f.path for f in judge.files()}
    judge.close()
    return len(world.acknowledged)


def test_no_schedule_loses_doubles_or_splits_a_commit(monkeypatch):
    ids = random.Random(0)
    monkeypatch.setattr(uuid, "uuid4", lambda: uuid.UUID(int=ids.getrandbits(128), version=4))
    monkeypatch.setattr(log, "_REQUESTS_AT_ONCE", 1)
    monkeypatch.setattr(committing, "_LONGEST_PAUSE", 0)
    assert sum(map(run_schedule, range(15))) > 100
