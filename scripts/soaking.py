"""Writers, readers and maintenance against a real server that is killed again and again.

Each writer commits numbered batches, every other one in a transaction over two tables. A batch that was acknowledged
must be there whole and once. One that was cut off by a kill may be there whole, or not at all.
"""

import argparse
import itertools
import random
import shutil
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from scripts.benchmarks.bench import Connection
from scripts.benchmarks.measure import megabytes
from tests.support.server import ServerProcess, stopping

WRITERS, READERS = 3, 2
BATCH_ROWS = 5
RETENTION_SECONDS = 10
_PAUSE_SECONDS = 0.02
_MAINTENANCE_SECONDS = 0.5
_SHORTEST_LIFE_SECONDS = 2  # on average; any shorter, and no compaction would ever finish
_OPTIONS = f"WITH (sort_by = 'batch', data_retention = '{RETENTION_SECONDS}s')"
_BATCHES = "SELECT batch, count(*) AS n, count(DISTINCT part) AS parts FROM events GROUP BY batch"


class Sample(NamedTuple):
    live_files: int
    stored_files: int
    megabytes: float


class Soak:
    def __init__(self, server: Any) -> None:
        self.faults: list[str] = []
        self.acknowledged: set[int] = set()
        self.counts = {"reads": 0, "compactions": 0}
        self._server = server
        self._numbers = itertools.count()
        self._in_doubt: set[int] = set()
        self._lock = threading.Lock()
        self._life = 0  # odd while the server is down
        self._done = threading.Event()
        with server.connect() as connection:
            connection.execute(f"CREATE TABLE events (batch bigint, part integer, note text) {_OPTIONS}")
            connection.execute(f"CREATE TABLE receipts (batch bigint) {_OPTIONS}")
            located = connection.execute("SELECT location FROM system.tables WHERE name = 'events'").fetchall()
        self._events = Path(located[0][0])
        steps = [(self._write, _PAUSE_SECONDS)] * WRITERS + [(self._read, _PAUSE_SECONDS * 5)] * READERS
        steps.append((self._maintain, _MAINTENANCE_SECONDS))
        self._threads = [threading.Thread(target=partial(self._repeat, *step), daemon=True) for step in steps]
        for thread in self._threads:
            thread.start()

    def kill(self) -> None:
        self._life += 1
        self._server.kill_and_restart()
        self._life += 1

    def sample(self) -> Sample:
        with self._server.connect() as connection:
            ((live,),) = connection.execute("SELECT files FROM system.tables WHERE name = 'events'").fetchall()
        return Sample(live, len(list(self._events.glob("*.parquet"))), megabytes(self._server.process.pid))

    def finish(self) -> None:
        """Stop the load, kill the server once more, and check what it and deltalake then read."""
        self._done.set()
        for thread in self._threads:
            thread.join(60)
            if thread.is_alive():
                self.faults.append("a client hangs")
                return
        self.kill()
        with self._server.connect() as connection:
            self._read(connection)
            ours = connection.execute(_BATCHES).fetchall()
        table = pa.table(QueryBuilder().register("events", DeltaTable(self._events)).execute(_BATCHES).read_all())
        if sorted(ours) != sorted(tuple(row.values()) for row in table.to_pylist()):
            self.faults.append("deltalake reads other rows than Pivot")
        if strangers := {batch for batch, *_ in ours} - self.acknowledged - self._in_doubt:
            self.faults.append(f"batch {min(strangers)} is stored, but was never sent or was refused")
        if not (self.acknowledged and all(self.counts.values())):
            self.faults.append("some of the work never ran")

    def _repeat(self, step: Callable[[Connection], None], pause: float) -> None:
        while not self._done.wait(pause):
            if (life := self._life) % 2:
                continue
            try:
                with self._server.connect() as connection:
                    while not self._done.wait(pause):
                        step(connection)
            except Exception as error:
                lost_connection = isinstance(error, psycopg.OperationalError) and error.sqlstate is None
                if not lost_connection or life == self._life:
                    self.faults.append(f"{step.__name__.strip('_')} failed: {error!r}")

    def _write(self, connection: Connection) -> None:
        with self._lock:
            self._in_doubt.add(batch := next(self._numbers))
        insert = "INSERT INTO events SELECT %s, n, md5(n::text) FROM generate_series(1, %s) AS g (n)"
        if batch % 2:
            with connection.transaction():
                connection.execute(insert, [batch, BATCH_ROWS])
                connection.execute("INSERT INTO receipts VALUES (%s)", [batch])
        else:
            connection.execute(insert, [batch, BATCH_ROWS])
        with self._lock:
            self._in_doubt.remove(batch)
            self.acknowledged.add(batch)

    def _read(self, connection: Connection) -> None:
        with self._lock:
            promised = set(self.acknowledged)
        rows = connection.execute(
            f"""SELECT batch, n, parts, receipts FROM ({_BATCHES}) e
            FULL JOIN (SELECT batch, count(*) AS receipts FROM receipts GROUP BY batch) r USING (batch)"""
        ).fetchall()
        self.faults += problems_in(rows, promised)
        self.counts["reads"] += 1

    def _maintain(self, connection: Connection) -> None:
        for statement in ("COMPACT events FINAL", "COMPACT receipts FINAL", "VACUUM"):
            connection.execute(statement)
        self.counts["compactions"] += 1


def problems_in(rows: Sequence[tuple[Any, ...]], promised: set[int]) -> list[str]:
    """Each row is a batch, its number of rows and of distinct ones, and its number of receipts."""
    problems = [
        f"batch {batch} has {count} rows, {distinct} distinct, and {receipts or 0} receipts"
        for batch, count, distinct, receipts in rows
        if (count, distinct, receipts or 0) != (BATCH_ROWS, BATCH_ROWS, batch % 2)
    ]
    return problems + [f"batch {batch} was acknowledged and is lost" for batch in promised - {row[0] for row in rows}]


def growth_in(name: str, values: Sequence[float], factor: float, slack: float) -> list[str]:
    """Compares the last third with the middle one. The first is for settling in."""
    third = len(values) // 3
    before, after = statistics.median(values[third:-third]), statistics.median(values[-third:])
    print(f"{name}: {before:.0f} in the middle of the run, {after:.0f} at its end")
    return [f"{name} grew from {before:.0f} to {after:.0f}"] if after > before * factor + slack else []


def soak(folder: Path, kills: int, seconds: float, seed: int) -> list[str]:
    """Two thirds of the time go to the kills. The rest is one unbroken life, in which a leak would show."""
    chance, started = random.Random(seed), time.monotonic()
    local = {"kind": "pivot", "location": str(folder / "data"), "default": True, "compact_min_files": 20}
    # The caches are small, so that they fill early and do not pass for a leak.
    settings = {"datastores": {"local": local}, "spill_directory": str(folder / "spill"), "result_cache": "4m"}
    with stopping(ServerProcess(folder, **settings)) as server:
        run, samples = Soak(server), []
        for left in range(kills, 0, -1):
            share = (started + seconds * 2 / 3 - time.monotonic()) / left
            time.sleep(max(share - 1, _SHORTEST_LIFE_SECONDS) * chance.uniform(0.3, 1.5))
            samples.append(run.sample())
            run.kill()
            print(
                f"kill {kills - left + 1}: {len(run.acknowledged):,} batches, {samples[-1].live_files} files",
                flush=True,
            )
            if run.faults:
                return run.faults
        unbroken = []
        for _ in range(30):
            time.sleep(seconds / 3 / 30)
            unbroken.append(run.sample())
        run.finish()
    print(
        f"{len(run.acknowledged):,} batches, {run.counts['reads']:,} reads, {run.counts['compactions']:,} compactions"
    )
    if seconds / 9 < RETENTION_SECONDS * 2:
        print("The run was too short to judge whether files and memory stay level.")
        return run.faults
    return [
        *run.faults,
        *growth_in("files in the table", [each.live_files for each in samples + unbroken], 2, 50),
        *growth_in("files on disk", [each.stored_files for each in unbroken], 1.25, 50),
        *growth_in("memory in MB", [each.megabytes for each in unbroken], 1.1, 20),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=50, help="how often to kill -9 the server (%(default)s)")
    parser.add_argument("--seconds", type=float, default=360, help="about how long to run (%(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="for the moments of the kills (%(default)s)")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="pivot-soak-"))
    if faults := soak(folder, arguments.kills, arguments.seconds, arguments.seed):
        print(*list(dict.fromkeys(faults))[:20], f"FAILED. The data and the server's log are in {folder}", sep="\n")
        return 1
    shutil.rmtree(folder)
    print("Passed: no row was lost or doubled, and no read failed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
