"""The TPC-H queries, run by several engines in turn."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from scripts.benchmarks.bench import Bench
from scripts.benchmarks.measure import Rows, Timing, alternate, require_same, stopwatch

# Given a query's name, its text and its right answer, an engine runs it and returns the seconds.
Engine = Callable[[str, str, Rows], float]


def right_answers(bench: Bench, duck: Any) -> dict[str, Rows]:
    return {name: duck.execute(query).fetchall() for name, query in bench.queries.items()}


def connected(connection: Any) -> Engine:
    """For psycopg and DuckDB alike. The clock runs until the rows are Python objects."""

    def run(name: str, query: str, expected: Rows) -> float:
        with stopwatch() as seconds:
            rows = connection.execute(query).fetchall()
        require_same(rows, expected, name)
        return seconds()

    return run


def race(bench: Bench, answers: Mapping[str, Rows], engines: Mapping[str, Engine]) -> dict[str, dict[str, Timing]]:
    """Timings by engine and query."""
    timings: dict[str, dict[str, Timing]] = {label: {} for label in engines}

    def run(engine: Engine, name: str, _: int) -> float:
        return engine(name, bench.queries[name], answers[name])

    for name in bench.queries:
        contestants = {label: partial(run, engine, name) for label, engine in engines.items()}
        for label, timing in alternate(bench.sizes.runs, contestants).items():
            timings[label][name] = timing
        print(f"  {name} " + ", ".join(f"{label} {each[name].warm * 1e3:.0f} ms" for label, each in timings.items()))
    return timings
