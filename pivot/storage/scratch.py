"""A private local folder, locked while its process lives, so that the next process can clear it after a crash."""

import shutil
import tempfile
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = "pivot-scratch-"
_OWNER_LOCK = "owner.lock"
_CLAIMED = "claimed"  # made once the lock is held, so that a folder is not cleared between the two


class ScratchDirectory:
    def __init__(self, parent: Path) -> None:
        """Raises OSError."""
        parent.mkdir(parents=True, exist_ok=True)
        _clear_abandoned(parent)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
        self._owner = FileLock(self.path / _OWNER_LOCK, thread_local=False)
        self._owner.acquire()
        (self.path / _CLAIMED).touch()

    def close(self) -> None:
        self._owner.release()
        shutil.rmtree(self.path, ignore_errors=True)


def _clear_abandoned(parent: Path) -> None:
    for mark in parent.glob(f"{_PREFIX}*/{_CLAIMED}"):
        try:
            with FileLock(mark.parent / _OWNER_LOCK, timeout=0):
                shutil.rmtree(mark.parent, ignore_errors=True)
        except (Timeout, OSError):
            continue
