"""A sorted table of many files, and point lookups in it."""

import random
from collections.abc import Callable

from scripts.benchmarks.bench import Connection
from scripts.benchmarks.measure import Rows, answering

LOOKUP = "SELECT id, amount, label FROM keyed WHERE id = {}"


def create_keyed(
    connection: Connection, files: int, rows_per_file: int, options: str = "WITH (sort_by = 'id')"
) -> None:
    connection.execute(f"CREATE TABLE keyed (id bigint, amount bigint, label text) {options}")
    insert = "INSERT INTO keyed SELECT n, n * 7, 'row ' || n FROM generate_series(%s::bigint, %s::bigint) AS g (n)"
    for file in range(files):
        connection.execute(insert, [file * rows_per_file, (file + 1) * rows_per_file - 1])


def looking_up(ask: Callable[[int], Rows], rows: int, runs: int, seed: int = 0) -> Callable[[int], float]:
    """A contestant that asks for a new key in each run. Equal arguments give equal keys."""
    keys = random.Random(seed).sample(range(rows), runs + 1)
    return answering(lambda run: ask(keys[run]), lambda run: [(keys[run], keys[run] * 7, f"row {keys[run]}")], "lookup")


def asking_pivot(connection: Connection) -> Callable[[int], Rows]:
    return lambda key: connection.execute(LOOKUP.format("%s::bigint"), [key]).fetchall()
