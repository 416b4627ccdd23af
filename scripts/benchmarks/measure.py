"""Timing, watching memory, and checking answers."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import psutil

Rows = Sequence[Sequence[Any]]


class WrongAnswerError(Exception):
    pass


@dataclass(frozen=True)
class Figure:
    """One row of the table. Its ratio is ours over theirs, or with `speedup` theirs over ours."""

    work: str
    ours: float
    beside: str
    theirs: float
    unit: Literal["s", "rows/s", "MB"] = "s"
    target: float | None = None
    speedup: bool = False
    cold: Sequence[float] | None = None  # our first run and theirs

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours if self.speedup else self.ours / self.theirs

    @property
    def more_is_better(self) -> bool:
        return self.speedup or self.unit == "rows/s"

    @property
    def met(self) -> bool | None:
        if self.target is None:
            return None
        return self.ratio >= self.target if self.more_is_better else self.ratio <= self.target


class Timing(NamedTuple):
    cold: float
    warm: float


@contextmanager
def stopwatch() -> Iterator[Callable[[], float]]:
    """Afterwards, what it gave returns the seconds spent inside."""
    start = end = time.perf_counter()
    yield lambda: end - start
    end = time.perf_counter()


def alternate(runs: int, contestants: Mapping[str, Callable[[int], float]]) -> dict[str, Timing]:
    """Each contestant does run 0, 1, … in turn and returns its seconds. Who goes first rotates.

    Run 0 is the cold one, and `warm` is the median of the `runs` after it.
    """
    names = list(contestants)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for run in range(runs + 1):
        first = run % len(names)
        for name in names[first:] + names[:first]:
            seconds[name].append(contestants[name](run))
    return {name: Timing(each[0], statistics.median(each[1:])) for name, each in seconds.items()}


def answering(ask: Callable[[int], Rows], expected: Callable[[int], Rows], what: str) -> Callable[[int], float]:
    """A contestant whose every answer is checked, off the clock."""

    def run(number: int) -> float:
        with stopwatch() as seconds:
            rows = ask(number)
        require_same(rows, expected(number), what)
        return seconds()

    return run


def geometric_mean(timings: Iterable[Timing]) -> Timing:
    return Timing(*map(statistics.geometric_mean, zip(*timings, strict=True)))


def versus(work: str, ours: Timing, beside: str, theirs: Timing, **more: Any) -> Figure:
    return Figure(work, ours.warm, beside, theirs.warm, cold=(ours.cold, theirs.cold), **more)


def rates(work: str, rows: int, ours: Timing, beside: str, theirs: Timing, target: float) -> Figure:
    as_rates = [Timing(rows / each.cold, rows / each.warm) for each in (ours, theirs)]
    return versus(work, as_rates[0], beside, as_rates[1], unit="rows/s", target=target)


def require_same(rows: Rows, expected: Rows, what: str, tolerance: float = 0) -> None:
    """In any order, since ties may come either way. Fractions agree to 12 digits, or within `tolerance`."""
    if len(rows) != len(expected):
        raise WrongAnswerError(f"{what}: {len(rows)} rows, not {len(expected)}")
    for row, wanted in zip(sorted(rows, key=_order), sorted(expected, key=_order), strict=True):
        if len(row) != len(wanted) or not all(_agree(a, b, tolerance) for a, b in zip(row, wanted, strict=True)):
            raise WrongAnswerError(f"{what}: {row}, not {wanted}")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal)


def _order(row: Sequence[Any]) -> list[tuple[float, str]]:
    return [(float(value), "") if _is_number(value) else (math.inf, str(value)) for value in row]


def _agree(value: Any, wanted: Any, tolerance: float) -> bool:
    if _is_number(value) and _is_number(wanted) and not (isinstance(value, int) and isinstance(wanted, int)):
        return math.isclose(value, wanted, rel_tol=1e-12, abs_tol=tolerance)
    return (value is None) == (wanted is None) and str(value) == str(wanted)


def megabytes(pid: int) -> float:
    return float(psutil.Process(pid).memory_info().rss / 1e6)


@contextmanager
def watching_memory(pid: int) -> Iterator[Callable[[], float]]:
    """What it gives returns the process's highest resident size so far, in MB."""
    samples, done = [megabytes(pid)], threading.Event()

    def sample() -> None:
        while not done.wait(0.01):
            samples.append(megabytes(pid))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield lambda: max(samples)
    finally:
        done.set()
        thread.join()
