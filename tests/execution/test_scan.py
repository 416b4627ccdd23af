import itertools
import math
import uuid
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pivot.execution.scan import Scanner, scanner
from pivot.model import types as t
from pivot.model.deletes import EqualityDeletes, EqualityKey, PositionDeletes
from pivot.model.errors import PivotError
from pivot.model.snapshot import Bounds, Column, DataFile, Snapshot, StoredField, TableDefinition
from pivot.model.types import Field, SqlType
from pivot.storage import Storage


class Bench:
    def __init__(self, folder):
        self.folder = folder
        self.numbers = itertools.count()
        self.duck = duckdb.connect(config={"threads": 1})
        self.scanner = Scanner(Storage())

    def file(self, data, name=None, options=None, **attributes):
        table = pa.table(data)
        path = self.folder / (name or f"{next(self.numbers)}.parquet")
        path.parent.mkdir(exist_ok=True)
        pq.write_table(table, path, **options or {})
        return DataFile(str(path), path.stat().st_size, table.num_rows, **attributes)

    def source(self, snapshot, columns=None, indexes=None, identity=False, zone="UTC"):
        names = [column.name for column in snapshot.definition.columns] if columns is None else columns
        indexes = range(len(snapshot.files)) if indexes is None else indexes
        source = self.scanner.scan(snapshot, indexes, names, identity, zone)
        self.duck.execute(f"SET TimeZone = '{zone}'")
        for name, table in source.tables.items():
            self.duck.register(name, table)
        wanted = [snapshot.definition.column(name).type for name in names] + [t.INT8] * 2 * identity
        if wanted:
            assert self.duck.sql(source.sql).types == [self.duck.sqltype(type_.duckdb) for type_ in wanted]
        return source.sql

    def rows(self, snapshot, select="*", where="true", **options):
        sql = self.source(snapshot, **options)
        return self.duck.execute(f"SELECT {select} FROM {sql} WHERE {where} ORDER BY ALL").fetchall()


@pytest.fixture(params=["few files", "many files"])
def bench(request, tmp_path, monkeypatch):
    """Every case runs both with and without the optional look at footers."""
    if request.param == "many files":
        monkeypatch.setattr(scanner, "_FEW_FILES", 0)
    return Bench(tmp_path)


def table(columns, *files, match_by="name", partition_by=()):
    columns = [Column(*column) if isinstance(column, tuple) else column for column in columns]
    return Snapshot("id", 0, "/", TableDefinition(tuple(columns), partition_by), files, match_by)


def with_id(name, type_, id_, nullable=True):
    return pa.field(name, type_, nullable, {"PARQUET:field_id": str(id_)})


def positions(*rows):
    return PositionDeletes(rows, len(rows), lambda: np.array(rows, np.uint64))


def test_no_files_still_have_types(bench):
    empty = table([("a", t.UUID), ("b", t.array_of(t.INT4))])
    assert bench.rows(empty, identity=True) == []
    assert bench.rows(empty, "count(*)", columns=[]) == [(0,)]


def test_files_that_hold_just_the_table_are_read_bare(tmp_path):
    bench = Bench(tmp_path)
    file = bench.file({"a": [1], "b": ["x"]})
    assert bench.source(table([("b", t.TEXT), ("a", t.INT8)], file)) == (
        f"""(SELECT "b" AS c0, "a" AS c1 FROM read_parquet(['{file.path}'], hive_partitioning = false))"""
    )


def test_filters_and_known_ranges_reach_the_reader(bench):
    files = [bench.file({"a": np.arange(n, n + 60_000)}, bounds={"a": Bounds(n, n + 59_999, 0)}) for n in (0, 60_000)]
    sql = bench.source(table([("a", t.INT8)], *files))
    (statistics,) = bench.duck.execute(f"SELECT stats(c0) FROM {sql} LIMIT 1").fetchone()
    assert (statistics["min"], statistics["max"], statistics["has_null"]) == (0, 119_999, False)
    assert "Filters:" in bench.duck.execute(f"EXPLAIN SELECT * FROM {sql} WHERE c0 = 5").fetchone()[1]


def test_declared_types_come_back_from_stored_text(bench):
    ids = [uuid.UUID(int=1), uuid.UUID(int=2**127)]
    file = bench.file({"u": list(map(str, ids)), "t": ["09:00:00", "10:00:00.5"], "i": ["10 days", "9 days"]})
    snapshot = table([("u", t.UUID), ("t", t.TIME), ("i", t.INTERVAL)], file)
    assert bench.rows(snapshot, "c0, c1", "c2 < INTERVAL 10 DAY") == [(ids[1], time(10, 0, 0, 500_000))]
    assert bench.rows(snapshot, "c0", f"c0 > '{ids[0]}'") == [(ids[1],)]


def test_older_files_lack_columns_and_have_narrower_types(bench):
    old = bench.file({"a": pa.array([1], pa.int32()), "f": pa.array([0.5], pa.float32())})
    new = bench.file({"a": [2**40], "f": [0.1], "b": ["x"], "d": [date(2020, 1, 1)]})
    defaulted = Column("d", t.DATE, stored=StoredField("d", missing_value=date(1999, 1, 1)))
    snapshot = table([("a", t.INT8), ("f", t.FLOAT8), ("b", t.TEXT), defaulted], old, new)
    expected = [(1, 0.5, None, date(1999, 1, 1)), (2**40, 0.1, "x", date(2020, 1, 1))]
    assert bench.rows(snapshot) == expected
    assert bench.rows(snapshot, indexes=[0]) == expected[:1]
    for condition in (f"c0 < {2**39}", "c1 > 0.49999999999::DOUBLE", "c2 IS NULL", "c3 = DATE '1999-01-01'"):
        assert bench.rows(snapshot, where=condition) == expected[:1]


@pytest.mark.parametrize("match_by", ["name", "id", "id_or_name"])
def test_renamed_and_dropped_fields_at_every_depth(bench, match_by):
    point = lambda first: pa.struct([with_id("x", pa.int32(), first), with_id("y", pa.int32(), first + 1)])  # noqa: E731
    schema = pa.schema(
        [
            with_id("s", point(10), 1),
            with_id("l", pa.list_(with_id("element", point(20), 4)), 2),
            with_id("m", pa.map_(with_id("key", pa.string(), 5, False), with_id("value", point(30), 6)), 3),
        ]
    )
    value = {"x": 7, "y": 8}
    file = bench.file(pa.table([[value, None], [[value, None], None], [[("k", value)], None]], schema=schema))
    # x is now called y, and the y of old was dropped before a new x came.
    now = t.struct_of(Field("y", t.INT8), Field("x", t.INT4))

    def stored(name, id_, first):
        return StoredField(name, id_, (StoredField("x", first), StoredField("x2", first + 5)))

    columns = [
        Column("s2", now, stored=stored("s", 1, 10)),
        Column("l2", t.array_of(now), stored=StoredField("l", 2, (stored("element", 4, 20),))),
        Column(
            "m2", t.map_of(t.TEXT, now), stored=StoredField("m", 3, (StoredField("key", 5), stored("value", 6, 30)))
        ),
    ]
    read = {"y": 7, "x": None}
    assert bench.rows(table(columns, file, match_by=match_by)) == [(read, [read, None], {"k": read}), (None,) * 3]


def test_ids_that_skip_the_element_of_a_list(bench):
    element = pa.struct([with_id("x", pa.int32(), 2)])
    file = bench.file(pa.table([[[{"x": 7}]]], schema=pa.schema([with_id("l", pa.list_(element), 1)])))
    stored = StoredField("col-1", 1, (StoredField("element", children=(StoredField("col-2", 2),)),))
    column = Column("a", t.array_of(t.struct_of(Field("b", t.INT4))), stored=stored)
    assert bench.rows(table([column], file, match_by="id")) == [([{"b": 7}],)]


def test_a_struct_with_none_of_its_old_fields(bench):
    file = bench.file({"s": [{"x": 1}, None]})
    assert bench.rows(table([("s", t.struct_of(Field("z", t.INT4)))], file)) == [({"z": None},), (None,)]


def test_files_without_ids_go_by_any_of_their_aliases(bench):
    files = [
        bench.file(pa.table([[1]], schema=pa.schema([with_id("other", pa.int64(), 1)]))),
        bench.file({"first": [2]}),
        bench.file({"second": [3], "a": [-1]}),
        bench.file({"a": [-1]}),
    ]
    column = Column("a", t.INT8, stored=StoredField("a", 1, aliases=("first", "second")))
    assert bench.rows(table([column], *files, match_by="id_or_name")) == [(1,), (2,), (3,), (None,)]


@pytest.mark.parametrize(
    ("type_", "values"),
    [
        (t.TEXT, ["", "it's", "a\0b", "\x1f", "NULL", "[,]", None]),
        (t.TEXT, [f"v'{n}" for n in range(20)]),
        (t.BYTEA, [b"", b"\\x00\xff'", None]),
        (t.BOOL, [True, False, None]),
        (t.FLOAT8, [0.1, math.inf, -1e300]),
        (t.numeric(38, 20), [Decimal("1e-20"), Decimal("123456789012345678.5")]),
        (t.DATE, [date(1, 1, 1), date(2020, 2, 29)]),
        (t.TIMESTAMP, [datetime(2020, 1, 1, 0, 0, 0, 1), None]),
        (t.INT4, [None, None]),
    ],
)
def test_partition_values_come_from_metadata(bench, type_, values):
    files = [bench.file({"n": [n], "p": [-1]}, f"p=9/{n}", partition={"p": value}) for n, value in enumerate(values)]
    snapshot = table([("n", t.INT8), ("p", type_)], *files, partition_by=("p",))
    assert bench.rows(snapshot) == list(enumerate(values))
    assert bench.rows(snapshot, "c0", columns=["p"], indexes=[1]) == [(values[1],)]
    assert bench.source(snapshot).count("read_parquet") == 1


def test_paths_are_not_globs(bench):
    files = [bench.file({"a": [n]}, name) for n, name in enumerate(["a[1]", "a1", "a*", "a?", "it's {a,b}", "a\\1"])]
    for n in range(len(files)):
        assert bench.rows(table([("a", t.INT8)], *files), indexes=[n]) == [(n,)]


def test_columns_named_as_virtual_ones_or_differing_in_case(bench):
    data = {"file_row_number": [7], "file_index": [8], "filename": [9], "a": [10], "A": [11], "A_1": [12], "c0": [13]}
    snapshot = table([(name, t.INT8) for name in data], bench.file(data), bench.file(data))
    assert bench.rows(snapshot, indexes=[1], identity=True) == [(7, 8, 9, 10, 11, 12, 13, 1, 0)]
    assert bench.rows(snapshot, columns=["A"], indexes=[0]) == [(11,)]
    assert bench.rows(snapshot, columns=[], identity=True) == [(0, 0), (1, 0)]
    assert bench.rows(table([("a", t.INT8), ("A", t.INT8)], bench.file({"a": [1]}))) == [(1, None)]
    assert bench.rows(table([("A", t.INT8)], bench.file({"a": [1]}))) == [(1,)]


def test_text_that_the_file_does_not_mark_as_text(bench):
    file = bench.file({"s": ["é\\".encode()], "b": [b"\xff\\"]})
    snapshot = table([("s", t.TEXT), ("b", t.BYTEA)], file)
    assert bench.rows(snapshot) == [("é\\", b"\xff\\")]
    assert bench.rows(snapshot, columns=["s"]) == [("é\\",)]


def test_nan_is_found_outside_the_bounds_of_other_writers(bench):
    snapshot = table([("x", t.FLOAT8)], bench.file({"x": [4, math.nan, 4]}))
    assert bench.rows(snapshot, "count(*)", "c0 <> 4") == bench.rows(snapshot, "count(*)", "c0 > 9") == [(1,)]


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
@pytest.mark.parametrize("type_", [t.TIMESTAMP, t.TIMESTAMPTZ])
def test_timestamps_do_not_move_with_the_session_zone(bench, zone, type_):
    moment = datetime(2020, 1, 1, tzinfo=UTC)
    stamp = pa.timestamp("us", "UTC")
    data = {
        "t": [moment],
        "s": [{"l": [moment]}],
        "m": pa.array([[("k", moment)]], pa.map_(pa.string(), stamp)),
    }
    files = bench.file(data), bench.file(data, options={"use_deprecated_int96_timestamps": True})
    columns = [("t", type_), ("s", t.struct_of(Field("l", t.array_of(type_)))), ("m", t.map_of(t.TEXT, type_))]
    found = bench.rows(table(columns, *files), "epoch(c0), epoch(c1.l[1]), epoch(c2['k'])", zone=zone)
    assert found == [(moment.timestamp(),) * 3] * 2


def test_position_deletes_and_row_identity(bench):
    data = {"a": [0, 1, 2, None]}
    files = [
        bench.file(data),
        bench.file(data, deletes=(positions(3, 0),)),
        bench.file(data),
        bench.file(data, options={"row_group_size": 1}, deletes=(positions(1, 2), positions(2, 3, 2**40))),
    ]
    snapshot = table([("a", t.INT8)], *files)
    assert bench.rows(snapshot, indexes=[1, 3], identity=True) == [(0, 3, 0), (1, 1, 1), (2, 1, 2)]
    assert bench.rows(snapshot, where="c0 IS NULL", identity=True) == [(None, 0, 3), (None, 2, 3)]
    assert bench.rows(snapshot, "count(*)", columns=[]) == [(11,)]
    assert bench.rows(snapshot, "count(*)", columns=[], indexes=[0, 1]) == [(6,)]


def test_equality_deletes_reach_only_older_files_of_their_partition(bench):
    key, value = Column("k", t.INT8), Column("v", t.TEXT)
    newer, older, elsewhere = (bench.file({"k": pa.array([k], pa.int64())}) for k in (None, 1, 2))

    def file(name, *deletes):
        return bench.file({"k": [1, 2, None], "v": [f"{name}1", f"{name}2", f"{name}-"]}, deletes=deletes)

    by_key = EqualityDeletes((EqualityKey(key),), "p", (newer, older))
    by_value = EqualityDeletes((EqualityKey(value),), None, (bench.file({"v": ["c1", "d1"]}),))
    snapshot = table(
        [value],  # k has been dropped
        file("a", by_key),
        file("b", replace(by_key, files=(newer,)), positions(1)),
        file("c", replace(by_key, partition="q", files=(elsewhere,)), by_value),
        file("d"),
    )
    assert [v for (v,) in bench.rows(snapshot)] == ["a2", "b1", "c-", "d-", "d1", "d2"]


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "bad").write_bytes(b"not parquet")
    with pytest.raises(PivotError, match=r"bad.* is not a readable Parquet file"):
        Bench(tmp_path).rows(table([("a", SqlType("int4"))], DataFile(str(tmp_path / "bad"), 11, 1)))
