"""What one rule has done: the files that it has taken, its batches under way, and its latest events.

A file is known only by keyed digests, so no name is stored. A batch claims its files in the entry that begins it, and
from then on only the holder of its lease can change it. Leases spare work; no guarantee rests on their timing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

from pivot.ingest.files import File
from pivot.ingest.journal import Journal, Maps
from pivot.ingest.rules import MAX_ACTIVE_RUNS, MAX_STARTS_PER_HOUR, Ceilings
from pivot.storage import Location, Storage

HOUR = 3600.0
EVENTS_KEPT = 1000
MOVED_KEPT = 24 * HOUR  # so that an uploader that tries again is recognised
MISSING_KEPT = 7 * 24 * HOUR  # a disk that is not mounted looks like an empty folder


class Taken(NamedTuple):
    """What is remembered of one path."""

    batch: int
    version: str | None  # None once whatever lies there counts as new
    content: str | None = None  # of what was last loaded from it
    forget_at: float | None = None


@dataclass(frozen=True)
class Verdict:
    """What one attempt to promote made of each file. It is recorded before its commit, and true only if that lands."""

    datastore: str
    table_id: str
    attempt: int
    rows: int = 0
    loaded: Mapping[str, str] = field(default_factory=dict)  # each file's content
    repeated: Sequence[str] = ()
    vanished: Sequence[str] = ()
    bad: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # each file's note
    warning: str | None = None


@dataclass(frozen=True)
class Batch:
    number: int
    slot: int  # no two batches under way share one
    digest: str
    files: Mapping[str, str]  # each file's version
    bytes: int
    started_at: float
    done: Sequence[str] = ()  # the steps, each an action's kind and perhaps a colon and more
    verdict: Verdict | None = None
    failures: int = 0
    detail: str | None = None  # of the last failure
    retry_at: float = 0.0
    failed_revision: int = 0

    @property
    def promoted(self) -> Verdict | None:
        return self.verdict if "promote" in self.done else None

    def event(self, outcome: str, finished_at: float | None = None) -> Event:
        event = Event(self.number, self.digest, outcome, self.started_at, finished_at, len(self.files), self.bytes)
        details = [self.detail]
        if verdict := self.promoted:
            counts = len(verdict.bad), len(verdict.repeated), len(verdict.vanished)
            event = Event(*event[:7], verdict.rows, *counts)
            causes = Counter(note["condition"] for note in verdict.bad.values())
            details += [f"{files} unreadable ({cause})" for cause, files in causes.most_common()]
            details.append(verdict.warning)
        kinds = [step.partition(":")[0] for step in self.done]
        return event._replace(
            actions_done=kinds, failures=self.failures, detail="; ".join(filter(None, details)) or None
        )


class Event(NamedTuple):
    batch: int
    digest: str
    outcome: str
    started_at: float
    finished_at: float | None
    files: int
    bytes: int
    rows: int | None = None
    bad_files: int | None = None
    repeated_files: int | None = None
    vanished_files: int | None = None
    actions_done: Sequence[str] = ()
    failures: int = 0
    detail: str | None = None


class Lease(NamedTuple):
    holder: str
    until: float


class BatchLostError(Exception):
    """Another run has taken the batch over."""


class Book:
    """The ledger at one moment."""

    def __init__(self, maps: Maps) -> None:
        self._maps = maps
        self.batches = {int(number): _decoded(batch) for number, batch in maps["batches"].items()}
        self.busy = {key for batch in self.batches.values() for key in batch.files}
        self.totals: Mapping[str, int] = Counter(maps["totals"])

    def taken(self, key: str) -> Taken | None:
        return Taken(*self._maps["files"][key]) if key in self._maps["files"] else None

    def last_batch_of(self, key: str) -> int | None:
        return taken.batch if (taken := self.taken(key)) else None

    def lease(self, number: int) -> Lease | None:
        return Lease(*lease) if (lease := self._maps["leases"].get(str(number))) else None

    def starts_in_last_hour(self, now: float) -> int:
        return sum(at > now - HOUR for at in self._maps["starts"].values())

    def ceiling_reached(self, ceilings: Ceilings, now: float) -> str | None:
        if len(self.batches) >= (ceilings.active_runs or MAX_ACTIVE_RUNS):
            return "activeRuns"
        if self.starts_in_last_hour(now) >= (ceilings.starts_per_hour or MAX_STARTS_PER_HOUR):
            return "startsPerHour"
        return None

    def events(self) -> list[Event]:
        under_way = [batch.event("retrying" if batch.failures else "running") for batch in self.batches.values()]
        return sorted([*(Event(*event) for event in self._maps["events"].values()), *under_way])


class Ledger:
    def __init__(self, storage: Storage, folder: Location) -> None:
        self._journal = Journal(storage, folder, ("files", "batches", "leases", "starts", "events", "totals"))

    def read(self) -> Book:
        return Book(self._journal.read())

    def begin(
        self, files: Mapping[File, int | None], digest: str, ceilings: Ceilings, lease: Lease, now: float
    ) -> Batch | None:
        """Each file comes with the batch that had last taken its path when the file was found to be new.

        None if a ceiling is reached, or if another server has taken one of the files since.
        """

        def decide(maps: Maps) -> Maps | None:
            book = Book(maps)
            if book.ceiling_reached(ceilings, now):
                return None
            if any(file.key in book.busy or book.last_batch_of(file.key) != last for file, last in files.items()):
                return None
            number, used = book.totals["batches"] + 1, {batch.slot for batch in book.batches.values()}
            slot = next(slot for slot in count() if slot not in used)
            versions = {file.key: file.version for file in files}
            batch = Batch(number, slot, digest, versions, sum(file.size for file in files), now)
            before = {key: book.taken(key) or Taken(number, None) for key in versions}
            return {
                "files": {key: Taken(number, version, before[key].content) for key, version in versions.items()},
                "batches": {str(number): _encoded(batch)},
                "leases": {str(number): lease},
                "starts": {key: None for key, at in maps["starts"].items() if at <= now - HOUR} | {str(number): now},
                "totals": {"batches": number},
            }

        return _held_by(lease.holder, self._journal.change(decide))

    def take_over(self, number: int, expired: Lease | None, lease: Lease) -> Batch | None:
        def decide(maps: Maps) -> Maps | None:
            book = Book(maps)
            return (
                {"leases": {str(number): lease}} if number in book.batches and book.lease(number) == expired else None
            )

        return _held_by(lease.holder, self._journal.change(decide))

    def renew(self, number: int, lease: Lease) -> None:
        self._as_holder(number, lease.holder, lambda _: {"leases": {str(number): lease}})

    def save(self, batch: Batch, holder: str, *, release: bool = False) -> None:
        key = str(batch.number)
        patch: Maps = {"batches": {key: _encoded(batch)}, "leases": {key: None} if release else {}}
        self._as_holder(batch.number, holder, lambda _: patch)

    def finish(self, batch: Batch, holder: str, outcome: str, now: float) -> None:
        def decide(maps: Maps) -> Maps:
            book, key, event = Book(maps), str(batch.number), batch.event(outcome, now)
            added = {"files": event.files, "bytes": event.bytes, "rows": event.rows, "bad_files": event.bad_files}
            too_old = [number for number in maps["events"] if int(number) <= batch.number - EVENTS_KEPT]
            return {
                "files": {file: _after(batch, file, book.taken(file), now) for file in batch.files},
                "batches": {key: None},
                "leases": {key: None},
                "events": dict.fromkeys(too_old) | {key: event},
                "totals": {name: book.totals[name] + (more or 0) for name, more in added.items()},
            }

        self._as_holder(batch.number, holder, decide)

    def forget_absent(self, present: Collection[str], listed: Book, now: float) -> None:
        """`present` is a whole listing, made after `listed` was read."""

        def decide(maps: Maps) -> Maps:
            patch: dict[str, Taken | None] = {}
            busy, newest = Book(maps).busy, listed.totals["batches"]
            for key, entry in maps["files"].items():
                taken = Taken(*entry)
                if key in busy or key in listed.busy or taken.batch > newest:
                    continue
                if key in present:
                    if taken.forget_at is not None:
                        patch[key] = taken._replace(forget_at=None)
                elif taken.forget_at is None:
                    patch[key] = taken._replace(forget_at=now + MISSING_KEPT)
                elif taken.forget_at <= now:
                    patch[key] = None
            return {"files": patch}

        self._journal.change(decide)

    def _as_holder(self, number: int, holder: str, decide: Callable[[Maps], Maps]) -> None:
        def checked(maps: Maps) -> Maps:
            lease = maps["leases"].get(str(number))
            if lease is None or Lease(*lease).holder != holder:
                raise BatchLostError
            return decide(maps)

        self._journal.change(checked)


def _after(batch: Batch, key: str, taken: Taken | None, now: float) -> Taken:
    assert taken is not None, "a batch's files are not forgotten while it is under way"
    verdict = batch.promoted
    if verdict and key in verdict.vanished:
        return taken._replace(version=None)
    if verdict and key in verdict.loaded:
        taken = taken._replace(content=verdict.loaded[key])
    if ("quarantine" if verdict and key in verdict.bad else "move") in batch.done:
        return taken._replace(version=None, forget_at=now + MOVED_KEPT)
    return taken


def _held_by(holder: str, maps: Maps) -> Batch | None:
    numbers = [number for number, lease in maps["leases"].items() if Lease(*lease).holder == holder]
    return _decoded(maps["batches"][numbers[0]]) if numbers else None


def _encoded(batch: Batch) -> dict[str, Any]:
    return vars(batch) | {"verdict": batch.verdict and vars(batch.verdict)}


def _decoded(stored: dict[str, Any]) -> Batch:
    return replace(Batch(**stored), verdict=Verdict(**stored["verdict"]) if stored["verdict"] else None)
