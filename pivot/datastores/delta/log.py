"""A folder of numbered JSON entries, each written once: a table's log, or the catalog's."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from pivot.model.errors import PivotError, SqlState
from pivot.storage import AlreadyExistsError, Location, NotFoundError, ObjectInfo, PendingSync, Storage

Json: TypeAlias = dict[str, Any]

HOUR = 3600.0
# Entries are kept for two hours at least. So while the head was seen within one, a missing successor was never
# written; after that it may have been cleaned away, and only a listing can tell.
HEAD_TRUSTED_FOR = HOUR

_ENTRY_NAME = re.compile(r"(\d{20})\.json")
_REQUESTS_AT_ONCE = 32


@dataclass(frozen=True, slots=True)
class Entry:
    version: int
    transaction: str | None
    siblings: tuple[str, ...]  # the ids of all the logs that its commit spans, if that is several
    committed_at: float | None


E = TypeVar("E", bound=Entry)
T = TypeVar("T")
R = TypeVar("R")


class Log(ABC, Generic[E]):
    def __init__(self, storage: Storage, folder: Location) -> None:
        self.storage = storage
        self.folder = folder

    @abstractmethod
    def parse(self, version: int, data: bytes) -> E: ...

    def location(self, version: int) -> Location:
        return self.folder / f"{version:020}.json"

    def read(self, version: int) -> E | None:
        location = self.location(version)
        try:
            data = self.storage.read(location)
        except NotFoundError:
            return None
        with parsing(location):
            return self.parse(version, data)

    def after(self, version: int) -> Iterator[E]:
        while entry := self.read(version := version + 1):
            yield entry

    def write(self, version: int, data: bytes, after: Sequence[PendingSync] = ()) -> bool:
        """False if another writer has this version."""
        try:
            self.storage.put_if_absent(self.location(version), data, after)
        except AlreadyExistsError:
            return False
        return True

    def versions(self) -> list[int]:
        return list(entries_among(self.storage.list(self.folder, recursive=False)))

    def latest_version(self) -> int:
        """By listing. -1 for an empty log."""
        return max(self.versions(), default=-1)


def entries_among(objects: Iterable[ObjectInfo]) -> dict[int, ObjectInfo]:
    return {int(found[1]): info for info in objects if (found := _ENTRY_NAME.fullmatch(info.location.name))}


class DamagedError(PivotError):
    def __init__(self, location: Location, cause: str) -> None:
        super().__init__(SqlState.DATA_CORRUPTED, f'"{location}" is damaged: {cause}', hint="Restore it from a backup.")


@contextmanager
def parsing(location: Location) -> Iterator[None]:
    """Report whatever a file of the wrong shape makes go wrong as damage to that file."""
    try:
        yield
    except KeyError as error:
        raise DamagedError(location, f"{error} is missing") from error
    except (ValueError, TypeError, AttributeError, IndexError, ArithmeticError, RecursionError) as error:
        raise DamagedError(location, str(error)) from error


def for_each(place: Location, request: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """The results in order. Requests to a bucket overlap, since each mostly waits."""
    if place.is_local or len(items) < 2:
        return [request(item) for item in items]
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE, "pivot-requests")
    try:
        return list(pool.map(request, items))
    finally:
        pool.shutdown(cancel_futures=True)
