"""Random work, clock jumps, restarts and crashes, against a model, with deltalake as a second reader.

A step that is chosen to crash is run again and again, dying one storage write later each time, until it gets through.
Dying before a read leaves what dying before the next write does, so that is a crash at every storage call.
"""

import random
from contextlib import suppress
from itertools import count

import pytest

from pivot.model.snapshot import AsOf
from tests.support.lake import HOUR, Crash, naming

NAMES = "abc"


class Machine:
    """Each step returns the tables as they should be after it, and a function that does it."""

    def __init__(self, lake, seed):
        self.lake = lake
        self.random = random.Random(seed)
        self.values = count()
        self.tables = {}
        self.dropped = {}  # rows, by table id

    def pick(self):
        return self.random.choice(sorted(self.tables))

    def create(self):
        name, value = self.random.choice(NAMES), next(self.values)
        if name in self.tables:
            return self.insert()
        return {**self.tables, name: [value]}, lambda: self.lake.create(name, rows=[value], sort_by=("x",))

    def insert(self):
        names, value = {self.pick(), self.pick()}, next(self.values)
        after = {name: [*rows, value] if name in names else rows for name, rows in self.tables.items()}
        return after, lambda: self.lake.commit(*(self.lake.inserting([value], name) for name in sorted(names)))

    def move(self):
        source, target, value = self.pick(), self.pick(), next(self.values)
        if source == target:
            return {**self.tables, source: [value]}, lambda: self.lake.commit(self.lake.replacing([value], source))
        rows = self.tables[source]
        after = {**self.tables, source: [value], target: sorted(self.tables[target] + rows)}
        return after, lambda: self.lake.commit(self.lake.inserting(rows, target), self.lake.replacing([value], source))

    def drop(self):
        name = self.pick()
        self.dropped[self.lake.table(name).id] = self.tables[name]
        return {other: rows for other, rows in self.tables.items() if other != name}, lambda: self.lake.drop(name)

    def undrop(self):
        for gone in self.lake.store.state().catalog.dropped:
            if gone.table.name not in self.tables and self.lake.clock.now() - gone.dropped_at < 3.9 * HOUR:
                after = {**self.tables, gone.table.name: self.dropped[gone.table.id]}
                return after, lambda table=gone.table: self.lake.commit(edit=naming(table))
        return self.create()

    def change_and_restore(self):
        name, lake = self.pick(), self.lake
        version, rows = lake.snapshot(name).version, self.tables[name]
        lake.commit(lake.replacing([-1], name))
        self.tables[name] = [-1]
        lake.clock.advance(3 * HOUR)
        lake.vacuum()

        def restore():
            past = lake.store.snapshot_as_of(lake.table(name), AsOf(version))
            lake.commit(lake.store.restore(lake.table(name), lake.snapshot(name), past))

        return {**self.tables, name: rows}, restore

    def compact(self):
        name = self.pick()
        return self.tables, lambda: self.lake.compact(name, final=True)

    def vacuum(self):
        self.lake.clock.advance(self.random.choice([0.5, 3, 5, 25]) * HOUR)
        return self.tables, self.lake.vacuum

    def checkpoint(self):
        name = self.pick()
        return self.tables, lambda: self.lake.checkpoint(name)

    def restart(self):
        return self.tables, self.lake.reopen

    def step(self):
        steps = [self.create, self.insert, self.vacuum] * 2
        steps += [
            self.move,
            self.drop,
            self.undrop,
            self.change_and_restore,
            self.compact,
            self.checkpoint,
            self.restart,
        ]
        after, act = self.random.choice(steps if self.tables else [self.undrop])()
        if self.random.random() < 0.5:
            self.run_through_crashes(act, after)
        else:
            act()
        self.tables = dict(after)
        assert self.found() == self.tables
        if self.tables:
            name = self.pick()
            assert sorted(row[0] for row in self.lake.deltalake_rows(name)) == self.tables[name]

    def run_through_crashes(self, act, after):
        for write in count():
            self.lake.storage.crash_at(write)
            with suppress(Crash):
                act()
                self.lake.storage.before = lambda call, location: None
                return
            self.lake.reopen()
            found = self.found()
            assert found in (self.tables, after)
            if found != self.tables:
                return

    def found(self):
        return {name: self.lake.values(name) for name in self.lake.names()}

    def run(self, steps):
        for _ in range(steps):
            self.step()
        self.lake.clock.advance(30 * HOUR)
        self.lake.vacuum()
        live = [file for name in self.tables for file in self.lake.snapshot(name).files]
        assert len(self.lake.data_files()) == len(live)
        assert {path.split("/")[1] for path in self.lake.objects()} == {
            self.lake.table(name).folder.split("/")[1] for name in self.tables
        }
        self.lake.reopen()
        assert self.found() == self.tables


@pytest.mark.parametrize("seed", range(2))
def test_on_local_disk(lake, seed):
    Machine(lake, seed).run(40)


def test_in_a_bucket(open_lake, bucket):
    Machine(open_lake(bucket.location, bucket.storage()), seed=2).run(15)
