"""How a table lies in its files: their sizes, and how far their sort keys overlap. A pure function of a Snapshot."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from pivot.maintenance.compaction_policy import CompactionSettings, plan_merges
from pivot.model.snapshot import Bounds, DataFile, Snapshot

MAX_RANGES = 120
_VALUE_SHOWN = 60


class SizeBand(BaseModel):
    from_bytes: int = Field(description="A power of two. The band ends at twice this.")
    files: int


class KeyRange(BaseModel):
    lower: str
    upper: str
    start: float = Field(description="From 0 to 1, by rank among all the files' bounds.")
    end: float
    bytes: int
    overlaps: bool


class Overlap(BaseModel):
    column: str
    partition: dict[str, str | None] = Field(description="The partition where the overlap is deepest.")
    depth: int = Field(description="The most files that hold one key within their range.")
    files: int = Field(description="That partition's files with known bounds.")
    ranges: list[KeyRange] = Field(description=f"Up to {MAX_RANGES} of them, evenly chosen.")


class Layout(BaseModel):
    files: int
    partitions: int
    target_bytes: int
    small_files: int = Field(description="Those under half the target.")
    due_files: int | None = Field(description="What COMPACT would merge now; null in a read-only datastore.")
    untidy_files: int | None = Field(description="What COMPACT … FINAL would merge.")
    sizes: list[SizeBand]
    overlap: Overlap | None = Field(description="Of the first sort key, if there is one.")


class _Span(NamedTuple):
    lower: Any
    upper: Any
    file: DataFile


def layout_of(snapshot: Snapshot, settings: CompactionSettings, *, can_compact: bool) -> Layout:
    partitions: dict[str, list[DataFile]] = defaultdict(list)
    for file in snapshot.files:
        partitions[repr(list(file.partition.values()))].append(file)
    bands = Counter(1 << max(file.size.bit_length() - 1, 0) for file in snapshot.files)

    def merged(*, final: bool) -> int | None:
        return sum(map(len, plan_merges(snapshot, settings, final))) if can_compact else None

    return Layout(
        files=len(snapshot.files),
        partitions=len(partitions),
        target_bytes=settings.target_bytes,
        small_files=sum(map(settings.is_small, snapshot.files)),
        due_files=merged(final=False),
        untidy_files=merged(final=True),
        sizes=[SizeBand(from_bytes=size, files=count) for size, count in sorted(bands.items())],
        overlap=_overlap(snapshot, list(partitions.values())),
    )


def _overlap(snapshot: Snapshot, partitions: Sequence[Sequence[DataFile]]) -> Overlap | None:
    definition = snapshot.definition
    names = (name for name in definition.sort_by if name not in definition.partition_by)
    if (column := definition.column(next(names, ""))) is None:
        return None
    each = (_spans(files, column.key) for files in partitions)
    if not (spans := max(each, key=lambda spans: (_depth(spans), len(spans)), default=[])):
        return None
    values = sorted({value for span in spans for value in span[:2]})
    places = {value: rank / max(len(values) - 1, 1) for rank, value in enumerate(values)}
    reaches = list(accumulate((span.upper for span in spans), max))

    def drawn(index: int) -> KeyRange:
        lower, upper, file = spans[index]
        meets_earlier = index > 0 and lower < reaches[index - 1]
        meets_later = index + 1 < len(spans) and spans[index + 1].lower < upper
        return KeyRange(
            lower=str(lower)[:_VALUE_SHOWN],
            upper=str(upper)[:_VALUE_SHOWN],
            start=places[lower],
            end=places[upper],
            bytes=file.size,
            overlaps=meets_earlier or meets_later,
        )

    shown = min(len(spans), MAX_RANGES)
    partition = {one.name: spans[0].file.partition.get(one.key) for one in definition.columns}
    return Overlap(
        column=column.name,
        partition={
            name: None if (value := partition[name]) is None else str(value) for name in definition.partition_by
        },
        depth=_depth(spans),
        files=len(spans),
        ranges=[drawn(step * (len(spans) - 1) // max(shown - 1, 1)) for step in range(shown)],
    )


def _spans(files: Sequence[DataFile], key: str) -> list[_Span]:
    spans = (_Span(*file.bounds.get(key, Bounds())[:2], file) for file in files)
    return sorted((span for span in spans if None not in span[:2]), key=lambda span: span[:2])


def _depth(spans: Sequence[_Span]) -> int:
    """As for compaction, ranges that only touch do not overlap. `spans` are in order."""
    open_until: list[Any] = []
    depth = 0
    for span in spans:
        while open_until and open_until[0] <= span.lower:
            heapq.heappop(open_until)
        heapq.heappush(open_until, span.upper)
        depth = max(depth, len(open_until))
    return depth
