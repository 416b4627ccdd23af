"""Local files that go on being written after they were loaded, by a writer whose pause could not be seen.

The ledger holds only a digest of what was loaded. How much that was is kept here, in memory. Without it a file that has
grown is loaded whole, so forgetting can repeat rows but never leaves one out.
"""

import threading
from typing import NamedTuple

from cachetools import LRUCache

MAX_FILES = 10_000  # of one rule


class Extent(NamedTuple):
    """How far a file has been read."""

    rows: int = 0
    end: int = 0  # in bytes, unpacked


class Loaded(NamedTuple):
    inode: int
    size: int
    extent: Extent


class LoadedFiles:
    """By the digest of their content. Safe to use from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._files: LRUCache[str, Loaded] = LRUCache(MAX_FILES)

    def get(self, content: str) -> Loaded | None:
        with self._lock:
            return self._files.get(content)

    def remember(self, content: str, loaded: Loaded) -> None:
        with self._lock:
            self._files[content] = loaded

    def forget(self, content: str) -> None:
        with self._lock:
            self._files.pop(content, None)
