"""Syncs that run beside the caller's other work. A disk serves several at once nearly as fast as one."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pivot.storage.errors import StorageError

_helpers = ThreadPoolExecutor(4, "pivot-sync")


class PendingSync:
    """Done once, by a helper thread or by whoever needs it first, so that it never queues behind others."""

    def __init__(self, sync: Callable[[], None]) -> None:
        self._sync: Callable[[], None] | None = sync
        self._lock = threading.Lock()
        self._failure: StorageError | None = None
        with suppress(RuntimeError):  # no thread can be started
            _helpers.submit(self._run)

    def finish(self) -> None:
        """A failure is raised every time: the system reports one only once, and then forgets the data."""
        self._run()
        if self._failure:
            raise self._failure

    def _run(self) -> None:
        with self._lock:
            if self._sync:
                try:
                    self._sync()
                except StorageError as error:
                    self._failure = error
                self._sync = None
