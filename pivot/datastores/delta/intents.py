"""Commits that span several logs.

The intent is written first. It names the exact version that its deciding entry must win, and holds the other parts.
Once that entry is there the commit has happened, and anyone may write the parts; while it is not, anyone may rule
the commit out by taking the version. The intent is deleted only when every part is written or none ever will be.
"""

from __future__ import annotations

import json
import threading
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace

from pivot.datastores.delta.catalog_log import CATALOG, OWN_FOLDER, CatalogLog, encode_catalog
from pivot.datastores.delta.log import HEAD_TRUSTED_FOR, Json, parsing
from pivot.datastores.delta.table_format import DROPPED_AT, with_property
from pivot.datastores.delta.table_log import TableLog, commit_info, encode_actions
from pivot.model.clock import Clock
from pivot.storage import Location, NotFoundError, Storage, StorageError


@dataclass(frozen=True, slots=True)
class Part:
    """One log's share of a commit."""

    log_id: str
    folder: str
    base: int  # the log's newest version when the intent was written
    actions: Sequence[Json] = ()
    drops_or_undrops: bool = False


@dataclass(frozen=True, slots=True)
class Intent:
    transaction: str
    created_at: float
    deciding: Part  # its entry must be version `base + 1`, and only the commit's owner writes it
    later: Sequence[Part]
    reshapes: bool  # the deciding part redefines its table so that files written for the old definition do not fit

    def clashes_with(self, other: Intent) -> bool:
        """Whether one could add a file after the other has made such files wrong."""
        return any(
            one.reshapes and any(part.log_id == one.deciding.log_id for part in two.later)
            for one, two in ((self, other), (other, self))
        )


class Intents:
    def __init__(self, storage: Storage, root: Location, catalog_log: CatalogLog, clock: Clock) -> None:
        self.folder = root / OWN_FOLDER / "intents"
        self._storage = storage
        self._root = root
        self._catalog_log = catalog_log
        self._clock = clock
        self._owned: dict[str, threading.Event] = {}

    def write(self, intent: Intent) -> None:
        self._storage.put(self._location(intent.transaction), json.dumps(asdict(intent)).encode())

    def pending(self) -> list[Intent]:
        names = [info.location.name for info in self._storage.list(self.folder)]
        found = (self._read(name.removesuffix(".json")) for name in names if name.endswith(".json"))
        return [intent for intent in found if intent]

    @contextmanager
    def owning(self, intent: Intent) -> Iterator[None]:
        """While its owner decides and finishes it, other threads wait rather than help."""
        done = self._owned[intent.transaction] = threading.Event()
        try:
            yield
        finally:
            done.set()
            del self._owned[intent.transaction]

    def complete(self, transaction: str) -> None:
        """Given that one part of a commit has been seen, make sure that all are written."""
        self._wait_for_owner(transaction)
        if intent := self._read(transaction):
            self.finish(intent)

    def settle(self, intent: Intent, *, rule_out: bool = False) -> bool:
        """Finish or delete it. One that is not decided is left, and False returned, unless it is to be ruled out."""
        log = self._log(intent.deciding)
        version = intent.deciding.base + 1
        while (entry := log.read(version)) is None:
            if not rule_out:
                return False
            if log.latest_version() > version and log.read(version) is None:
                break  # cleaned away, which happens only after the intents of its time were settled
            self.take_next_version(intent.deciding, "ROLLBACK")
        if entry and entry.transaction == intent.transaction:
            self.complete(intent.transaction)
        else:
            self.delete(intent)
        return True

    def finish(self, intent: Intent) -> None:
        for part in intent.later:
            self._write_once(part, intent)
        self.delete(intent)

    def delete(self, intent: Intent) -> None:
        with suppress(StorageError):  # one that stays is settled again, to no effect
            self._storage.delete(self._location(intent.transaction))

    def _wait_for_owner(self, transaction: str) -> None:
        if done := self._owned.get(transaction):
            done.wait()

    def _write_once(self, part: Part, intent: Intent) -> None:
        log = TableLog(self._storage, self._root / part.folder)
        version, actions = part.base + 1, part.actions
        if self._clock.now() - intent.created_at > HEAD_TRUSTED_FOR:
            version = max(version, min(log.versions(), default=version))
        while True:
            entry = log.read(version)
            if entry is None:
                if log.write(version, encode_actions(actions)):
                    return
            elif entry.transaction == intent.transaction:
                return
            else:
                version += 1
                if part.drops_or_undrops and (metadata := entry.all("metaData")):
                    actions = [_on_top_of(metadata[-1], action) for action in actions]

    def take_next_version(self, deciding: Part, operation: str) -> None:
        """With an entry that changes nothing, unless another has it. Whoever was about to write it must try again."""
        transaction, now = str(uuid.uuid4()), self._clock.now()
        if deciding.log_id != CATALOG:
            data = encode_actions([{"commitInfo": commit_info(operation, None, transaction, now)}])
        elif (newest := self._catalog_log.newest()) and newest.version == deciding.base:
            data = encode_catalog(replace(newest, transaction=transaction, siblings=(), committed_at=now))
        else:
            return
        self._log(deciding).write(deciding.base + 1, data)

    def _log(self, part: Part) -> CatalogLog | TableLog:
        return self._catalog_log if part.log_id == CATALOG else TableLog(self._storage, self._root / part.folder)

    def _location(self, transaction: str) -> Location:
        return self.folder / f"{transaction}.json"

    def _read(self, transaction: str) -> Intent | None:
        location = self._location(transaction)
        try:
            data = self._storage.read(location)
        except NotFoundError:
            return None
        with parsing(location):
            stored = json.loads(data)
            parts = {"deciding": Part(**stored["deciding"]), "later": [Part(**part) for part in stored["later"]]}
            return Intent(**{**stored, **parts})


def _on_top_of(newer: Json, action: Json) -> Json:
    """A DROP or UNDROP must not undo a change of definition that got in ahead of it."""
    if "metaData" not in action:
        return action
    return {"metaData": with_property(newer, DROPPED_AT, action["metaData"]["configuration"].get(DROPPED_AT))}
