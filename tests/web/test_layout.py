import pytest

from pivot.maintenance.compaction_policy import CompactionSettings
from pivot.model.snapshot import Bounds, Column, DataFile, Snapshot, TableDefinition
from pivot.model.types import INT4
from pivot.web.layout import MAX_RANGES, layout_of


def layout(*partitions):
    """Each partition is a list of its files' key ranges."""
    definition = TableDefinition((Column("p", INT4), Column("k", INT4)), partition_by=("p",), sort_by=("p", "k"))
    files = [
        DataFile(f"/{p}/{n}", 300, 1, {"p": p}, {"k": Bounds(*ends)})
        for p, ranges in enumerate(partitions)
        for n, ends in enumerate(ranges)
    ]
    snapshot = Snapshot("id", 0, "/", definition, tuple(files))
    return layout_of(snapshot, CompactionSettings(1024, 1024, 100), can_compact=False)


@pytest.mark.parametrize(
    ("ranges", "depth", "overlapping"),
    [
        ([(1, 2), (2, 3), (4, 5)], 1, [False, False, False]),
        ([(1, 9), (2, 3), (4, 5), (10, 11)], 2, [True, True, True, False]),
        ([(1, 9), (2, 8), (5, 5)], 3, [True, True, True]),
        ([(7, 7), (None, None)], 1, [False]),
    ],
)
def test_overlap(ranges, depth, overlapping):
    overlap = layout(ranges).overlap
    assert (overlap.column, overlap.depth, [one.overlaps for one in overlap.ranges]) == ("k", depth, overlapping)


def test_partitions_do_not_overlap_each_other_and_the_worst_is_shown():
    overlap = layout([(1, 5), (6, 9), (10, 11)], [(1, 5), (2, 9)]).overlap
    assert (overlap.depth, overlap.partition) == (2, {"p": "1"})


def test_many_files_are_all_counted_and_some_drawn():
    found = layout([(n, n + 1) for n in range(5000)])
    assert ([(band.from_bytes, band.files) for band in found.sizes], found.small_files) == ([(256, 5000)], 5000)
    ranges = found.overlap.ranges
    assert (len(ranges), ranges[0].start, ranges[-1].end) == (MAX_RANGES, 0, 1)


def test_an_empty_table():
    assert (layout().files, layout().overlap) == (0, None)
