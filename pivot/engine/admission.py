"""Heavy queries take turns, so that many at once cannot run the server out of memory. Cheap ones never wait."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

HEAVY_SCAN_BYTES = 16 << 20
_POLL = 0.05


class Admission:
    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._changed = threading.Condition()
        self._line: deque[object] = deque()  # the first `slots` are running

    @property
    def running(self) -> int:
        return min(len(self._line), self._slots)

    @contextmanager
    def slot(self, while_waiting: Callable[[], None]) -> Iterator[None]:
        """First come, first served. `while_waiting` can give up by raising."""
        ticket = object()
        try:
            with self._changed:
                self._line.append(ticket)
                while self._line.index(ticket) >= self._slots:
                    while_waiting()
                    self._changed.wait(_POLL)
            yield
        finally:
            with self._changed:
                self._line.remove(ticket)
                self._changed.notify_all()
