"""A few maps of JSON values, kept in storage, that several servers can change without a lock.

A change is the next numbered entry, written with put-if-absent, so the loser of a race decides again. Every
WHOLE_EVERY-th entry holds everything, and those before it are deleted. A slow writer can therefore fill a number that
was deleted; such an entry always lies below the newest whole one, so readers and writers list again to rule it out.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pivot.datastores.delta.log import DamagedError, entries_among, for_each, parsing
from pivot.model.errors import PivotError, SqlState
from pivot.storage import TEMPORARY_PREFIX, AlreadyExistsError, Location, NotFoundError, Storage, StorageError

FORMAT = 1
WHOLE_EVERY = 32
_ABANDONED_AFTER = 3600.0  # for a temporary file, by the store's own clock

# By section and key. In a patch, None removes a key. What has been handed out is never altered.
Maps = Mapping[str, Mapping[str, Any]]


class Journal:
    """Safe to use from any thread."""

    def __init__(self, storage: Storage, folder: Location, sections: tuple[str, ...]) -> None:
        self._storage = storage
        self._folder = folder
        self._empty: Maps = {section: {} for section in sections}
        self._lock = threading.Lock()
        self._version = -1
        self._maps: Maps = self._empty

    def read(self) -> Maps:
        with self._lock:
            self._catch_up()
            return self._maps

    def change(self, decide: Callable[[Maps], Maps | None]) -> Maps:
        """`decide` gives a patch for the newest maps, or None. It may be asked again even after its patch landed."""
        with self._lock:
            while True:
                self._catch_up()
                patch = decide(self._maps)
                if not patch or not any(patch.values()) or self._append(patch):
                    return self._maps

    def _append(self, patch: Maps) -> bool:
        version, maps = self._version + 1, _patched(self._maps, patch)
        is_whole = version % WHOLE_EVERY == 0
        entry = json.dumps({"format": FORMAT, "maps": maps if is_whole else patch}, separators=(",", ":"))
        try:
            self._storage.put_if_absent(self._location(version), entry.encode())
        except AlreadyExistsError:
            return False
        if _last_whole(self._head()) > version:
            return False
        self._version, self._maps = version, maps
        if is_whole:
            with suppress(StorageError):  # the next whole entry tries again
                self._delete_before(version)
        return True

    def _catch_up(self) -> None:
        head = self._head()
        while head != self._version:
            whole = _last_whole(head)
            first, maps = (self._version + 1, self._maps) if whole <= self._version < head else (whole, self._empty)
            patches = for_each(self._folder, self._read_entry, range(first, head + 1) if head >= 0 else ())
            listed, head = head, self._head()
            if _last_whole(head) != whole:
                continue
            for version, patch in enumerate(patches, first):
                if patch is None:
                    raise DamagedError(self._folder, f"entry {version} is missing")
                maps = _patched(maps, patch)
            self._version, self._maps = listed, maps
            return

    def _read_entry(self, version: int) -> Maps | None:
        location = self._location(version)
        try:
            data = self._storage.read(location)
        except NotFoundError:
            return None
        with parsing(location):
            entry = json.loads(data)
            if entry["format"] > FORMAT:
                raise PivotError(
                    SqlState.FEATURE_NOT_SUPPORTED,
                    f"the storage rules are kept in format {entry['format']}, and this Pivot knows only {FORMAT}",
                    hint="Upgrade Pivot.",
                )
            return {section: dict(values) for section, values in entry["maps"].items()}

    def _head(self) -> int:
        return max(entries_among(self._storage.list(self._folder, recursive=False)), default=-1)

    def _delete_before(self, version: int) -> None:
        objects = self._storage.list(self._folder, recursive=False)
        dead = [info for number, info in entries_among(objects).items() if number < version]
        long_ago = max(info.modified for info in objects) - _ABANDONED_AFTER
        dead += [one for one in objects if one.location.name.startswith(TEMPORARY_PREFIX) and one.modified < long_ago]
        for_each(self._folder, self._storage.delete, [info.location for info in dead])

    def _location(self, version: int) -> Location:
        return self._folder / f"{version:020}.json"


def _last_whole(version: int) -> int:
    return version - version % WHOLE_EVERY


def _patched(maps: Maps, patch: Maps) -> Maps:
    changed = {section: {**maps.get(section, {}), **values} for section, values in patch.items()}
    for section, values in patch.items():
        for key in [key for key, value in values.items() if value is None]:
            del changed[section][key]
    return {**maps, **changed}
