"""What a discovery has found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pivot.storage import Location


@dataclass(frozen=True, slots=True)
class FoundTable:
    source: str
    location: Location
    schema: str
    name: str
    labels: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Conflict:
    """Folders that would have the same name. None of them is published."""

    schema: str
    name: str
    tables: Sequence[FoundTable]


@dataclass(frozen=True, slots=True)
class SourceReport:
    name: str
    location: str
    status: Literal["running", "complete", "partial", "failed"] = "running"
    folders: int = 0  # looked into
    tables: int = 0  # found; for a source that failed, kept from before
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Discovery:
    started_at: float
    sources: Sequence[SourceReport]
    finished_at: float | None = None
    conflicts: Sequence[Conflict] = ()
