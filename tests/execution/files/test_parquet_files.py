from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pivot.model.errors import PivotError


@pytest.fixture
def read(read_files, tmp_path):
    def read(*tables, **options):
        for number, columns in enumerate(tables):
            pq.write_table(pa.table(columns), tmp_path / f"{number}.parquet")
        return read_files("read_parquet", tmp_path / "*.parquet", **options)

    return read


@pytest.mark.parametrize(
    ("array", "type_", "printed"),
    [
        (pa.array([255], pa.uint8()), "smallint", "255"),
        (pa.array([-128], pa.int8()), "smallint", "-128"),
        (pa.array([65535], pa.uint16()), "integer", "65535"),
        (pa.array([2**32 - 1], pa.uint32()), "bigint", "4294967295"),
        (pa.array([2**64 - 1], pa.uint64()), "numeric(20,0)", "18446744073709551615"),
        (pa.array([[2**32 - 1, 1]], pa.list_(pa.uint32(), 2)), "bigint[]", "{4294967295,1}"),
        (pa.array([{"n": 255}], pa.struct([("n", pa.uint8())])), "struct(n smallint)", "(255)"),
        (pa.array([1.5], pa.float16()), "real", "1.5"),
        (pa.array([1000], pa.timestamp("ns")), "timestamp without time zone", "1970-01-01 00:00:00.000001"),
        (pa.array([1000], pa.timestamp("ns", "UTC")), "timestamp with time zone", "1970-01-01 00:00:00.000001+00"),
        (pa.array([1000], pa.time64("ns")), "time without time zone", "00:00:00.000001"),
        (pa.array(["a"]).dictionary_encode(), "text", "a"),
        (pa.nulls(1), "text", None),
    ],
    ids=lambda value: str(value.type) if isinstance(value, pa.Array) else "",
)
def test_odd_types_keep_their_values(read, array, type_, printed):
    result = read({"v": array})
    assert (result.types, result.rows) == ({"v": type_}, [(printed,)])


@pytest.mark.parametrize("type_", [pa.timestamp("ns"), pa.timestamp("ns", "UTC"), pa.time64("ns")], ids=str)
def test_nanoseconds_are_dropped_only_on_request(read, type_):
    table = {"id": [1], "v": pa.array([1001], type_), "nested": pa.array([[1001]], pa.list_(type_))}
    result = read(table)
    assert result.column("id") == ["1"]
    for name in ("v", "nested"):
        with pytest.raises(PivotError, match=f'"{name}" has times finer than a microsecond'):
            result.column(name)
    assert read(table, nanoseconds="round").column("v")[0].removesuffix("+00").endswith("00:00:00.000001")
    assert "00:00:00.000001001" in read(table, nanoseconds="text").column("v")[0]


def test_a_decimal_too_wide_to_hold_fails_alone(read):
    result = read({"id": [1], "v": pa.array([Decimal("1" * 45)], pa.decimal256(50, 2))})
    assert result.column("id") == ["1"]
    with pytest.raises(PivotError, match="more than 38 digits"):
        result.column("v")


def test_nan_is_found_although_bounds_leave_it_out(read):
    assert read({"v": [4.0, float("nan"), 4.0]}).select("v", where="c0 > 9") == [("NaN",)]


def test_a_later_file_is_not_rounded_to_the_first_one_s_type(read):
    assert read({"a": [1], "b": ["x"]}, {"b": ["y"], "a": [1.5]}).rows == [("1", "x"), ("1.5", "y")]


def test_a_column_that_only_some_files_have_needs_union_by_name(read):
    tables = {"a": [1]}, {"a": [2], "b": ["x"]}
    with pytest.raises(PivotError, match=r'1\.parquet" has a column "b", and .*0\.parquet" has none'):
        read(*tables)
    assert read(*tables, union_by_name=True).rows == [("1", None), ("2", "x")]


def test_folder_names_are_columns_only_on_request(read_files, tmp_path):
    path = tmp_path / "k=007" / "a=9" / "it's [1].parquet"
    path.parent.mkdir(parents=True)
    pq.write_table(pa.table({"a": [1]}), path)
    assert read_files("read_parquet", path).rows == [("1",)]
    assert read_files("read_parquet", path, hive_partitioning=True).column("k") == ["007"]
    assert read_files("read_parquet", path, filename=True, file_row_number=True).select("filename") == [(str(path),)]


def test_a_file_that_is_not_parquet_is_named(read_files, tmp_path):
    (tmp_path / "a.parquet").write_text("a,b\n1,2\n3,4\n5,6\n")
    with pytest.raises(PivotError, match=r"a\.parquet"):
        read_files("read_parquet", tmp_path / "a.parquet")
