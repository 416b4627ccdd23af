"""Turns at changing a table's rows, so that writers in one process queue rather than conflict.

A turn is a courtesy: the commit is what keeps writes correct. So a writer whose wait would never end, or whose
table is held by an idle client, goes ahead without the turn and takes its chance at the commit.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

IDLE_HOLDER_PATIENCE = 2.0  # seconds
_POLL = 0.05


@dataclass(eq=False)
class Writer:
    """One session, or one compaction."""

    check_cancelled: Callable[[], None] = lambda: None
    idle_since: Callable[[], float | None] = lambda: None  # on the monotonic clock; None while it works
    waiting_for: str | None = None
    tables: set[str] = field(default_factory=set)


@dataclass(eq=False)
class _Line:
    writers: deque[Writer] = field(default_factory=deque)  # the first has the turn
    holds_off_appends: bool = False


class WriteTurns:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._lines: dict[str, _Line] = {}

    def take(self, table_id: str, writer: Writer, *, hold_off_appends: bool = False) -> None:
        """Join the table's line and wait to be first. The place in line is kept until release()."""
        with self._changed:
            line = self._lines.setdefault(table_id, _Line())
            if table_id not in writer.tables:
                writer.tables.add(table_id)
                line.writers.append(writer)
                self._wait(table_id, writer, lambda: line.writers[0] is not writer)
            if hold_off_appends and line.writers[0] is writer:
                line.holds_off_appends = True

    def wait_to_append(self, table_id: str, writer: Writer) -> None:
        """Let an upsert under way finish, since a new row would make it start again."""
        with self._changed:
            line = self._lines.get(table_id)
            if line and line.holds_off_appends and (holder := line.writers[0]) is not writer:
                self._wait(table_id, writer, lambda: line.holds_off_appends and line.writers[0] is holder)

    def release(self, writer: Writer) -> None:
        if not writer.tables:
            return
        with self._changed:
            for table_id in writer.tables:
                line = self._lines[table_id]
                if line.writers[0] is writer:
                    line.holds_off_appends = False
                line.writers.remove(writer)
                if not line.writers:
                    del self._lines[table_id]
            writer.tables.clear()
            self._changed.notify_all()

    @contextmanager
    def try_turn(self, table_id: str) -> Iterator[bool]:
        """Yield whether nobody is changing the table; if so, nobody starts to until the block ends."""
        writer = Writer()
        with self._changed:
            if free := table_id not in self._lines:
                self.take(table_id, writer)
        try:
            yield free
        finally:
            self.release(writer)

    def _wait(self, table_id: str, writer: Writer, blocked: Callable[[], bool]) -> None:
        writer.waiting_for = table_id
        try:
            while blocked() and self._worth_waiting(writer):
                writer.check_cancelled()
                self._changed.wait(_POLL)
        finally:
            writer.waiting_for = None

    def _worth_waiting(self, writer: Writer) -> bool:
        """Follow who waits for whom to one that is working."""
        seen = {writer}
        while writer.waiting_for in self._lines:
            holder = self._lines[writer.waiting_for].writers[0]
            if holder is writer:
                return True
            if holder in seen:
                return False
            seen.add(writer := holder)
        idle_since = writer.idle_since()
        return idle_since is None or time.monotonic() - idle_since < IDLE_HOLDER_PATIENCE
