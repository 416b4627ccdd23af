import math
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pytest

from pivot.execution.pruning import Evaluator, files_fully_matching, prune
from pivot.execution.scan import literal
from pivot.model import types as t
from pivot.model.predicate import ANYTHING, AllOf, AnyOf, Compare, Computed, Constant, IsNull, OneOf, Parameter
from pivot.model.snapshot import Bounds, Column, DataFile, Snapshot, TableDefinition
from pivot.model.types import SqlType

BPCHAR = SqlType("bpchar", 5)
OPS = ("=", "<>", "<", "<=", ">", ">=")


def snapshot_of(type_, *bounds):
    files = tuple(DataFile(f"/{i}", 1, 3, bounds={"x": each} if each else {}) for i, each in enumerate(bounds))
    return Snapshot("id", 0, "/", TableDefinition((Column("x", type_),)), files)


def x(op, value, type_=t.INT4):
    return Compare("x", op, Constant(value, type_))


def kept(snapshot, predicate, **evaluator):
    return list(prune(snapshot, predicate, Evaluator(**evaluator)))


INTS = snapshot_of(t.INT4, Bounds(1, 2, 0), Bounds(3, 3, 0), Bounds(3, 9, 1), Bounds(null_count=3), None)


@pytest.mark.parametrize(
    ("predicate", "may", "must"),
    [
        (ANYTHING, [0, 1, 2, 3, 4], []),
        (x("=", 3), [1, 2, 4], [1]),
        (x("<>", 3), [0, 2, 4], [0]),
        (x("<", 3), [0, 4], [0]),
        (x(">=", 3), [1, 2, 4], [1]),
        (x(">", Decimal("2.5"), t.NUMERIC), [1, 2, 4], [1]),
        (x("=", 2.5, t.FLOAT8), [4], []),
        (x("<", 10**30, t.NUMERIC), [0, 1, 2, 4], [0, 1]),
        (x("=", None), [], []),
        (x("<", math.nan, t.FLOAT8), [0, 1, 2, 4], []),
        (x("=", "3", t.TEXT), [0, 1, 2, 4], []),
        (IsNull("x"), [2, 3, 4], [3]),
        (IsNull("x", negated=True), [0, 1, 2, 4], [0, 1]),
        (OneOf("x", (Constant([0, None, 3], t.array_of(t.INT4)), Constant(10, t.INT8))), [1, 2, 4], [1]),
        (OneOf("x", (Constant([], t.array_of(t.INT4)),)), [], []),
        (OneOf("x", (Constant("{1}", t.array_of(t.INT4)),)), [0, 1, 2, 4], []),
        (AllOf((x(">", 1), x("<", 3), ANYTHING)), [0, 4], []),
        (AnyOf((x("<", 3), IsNull("x"))), [0, 2, 3, 4], [0, 3]),
        (AnyOf((x("<", 3), ANYTHING)), [0, 1, 2, 3, 4], [0]),
    ],
)
def test_what_may_match_and_what_must(predicate, may, must):
    assert kept(INTS, predicate) == may
    assert list(files_fully_matching(INTS, predicate, Evaluator())) == must


def test_parameters_need_no_round_trip():
    assert kept(INTS, Compare("x", "=", Parameter(1, t.INT8)), parameters=[3, 1], compute=pytest.fail) == [0, 4]


def test_an_expression_is_computed_only_where_that_can_pay():
    asked = []

    def compute(sql):
        asked.append(sql)
        return duckdb.connect().execute(f"SELECT {sql}").fetchone()[0]

    costly = Compare("x", "=", Computed("4 + 4", t.INT4))
    assert kept(snapshot_of(t.INT4, Bounds(1, 2, 0)), costly, compute=compute) == [0]
    assert kept(INTS, AllOf((costly, x(">", 100))), compute=compute) == [4]
    assert asked == []
    assert kept(INTS, costly, compute=compute) == [2, 4]
    assert kept(INTS, Compare("x", "=", Computed("error('no')", t.INT4)), compute=compute) == [0, 1, 2, 4]
    days = snapshot_of(t.DATE, *(Bounds(date(2020, 1, day), date(2020, 1, day), 0) for day in range(1, 6)))
    assert kept(
        days, Compare("x", ">", Computed("DATE '2020-01-03' + INTERVAL 1 DAY", t.TIMESTAMP)), compute=compute
    ) == [4]


def test_a_local_time_prunes_instants_by_the_session_zone():
    hours = [datetime(2020, 1, 1, hour, tzinfo=UTC) for hour in (0, 5, 12)]
    snapshot = snapshot_of(t.TIMESTAMPTZ, *(Bounds(hour, hour, 0) for hour in hours))
    midnight = x("=", "2020-01-01", t.DATE)
    assert kept(snapshot, midnight) == [0]
    assert kept(snapshot, midnight, time_zone="America/New_York") == [1]
    assert kept(snapshot, midnight, time_zone="<+05>-05") == [0, 1, 2]


def test_trailing_spaces():
    assert kept(snapshot_of(BPCHAR, Bounds("a", "a", 0), Bounds("b", "b", 0)), x("=", "a  ", BPCHAR)) == [0]
    assert kept(snapshot_of(t.VARCHAR, Bounds("a ", "a ", 0)), x("=", "a", BPCHAR)) == [0]


def test_types_whose_text_does_not_sort_prune_only_by_nulls():
    snapshot = snapshot_of(t.INTERVAL, Bounds("10 days", "9 days", 0), Bounds(null_count=3))
    assert kept(snapshot, x("=", "1 day", t.INTERVAL)) == [0]


MOMENTS = ["2021-03-14 02:30:00", "2021-03-14 07:30:00", "2021-11-07 01:30:00", "2021-11-07 06:30:00", "2021-03-14"]
FAMILIES = {
    "numbers": {
        t.INT4: [-1, 0, 2, 3, 2**24, 2**24 + 1],
        t.INT8: [0, 2**53, 2**53 + 1, 2**24 + 1],
        t.numeric(20, 3): [Decimal(text) for text in ("0.1", "2.5", "3", "16777217", "9007199254740993")],
        t.FLOAT4: [0.1, 2.5, -0.0, 2.0**24, math.inf, math.nan],
        t.FLOAT8: [0.1, 0.10000000149011612, 0.0, 3.0, 2.0**53, -math.inf, math.nan],
    },
    "moments": {
        t.DATE: ["2021-03-13", "2021-03-14", "2021-11-07", "infinity"],
        t.TIMESTAMP: [*MOMENTS, "2021-03-14 00:00:00.000001", "-infinity"],
        t.TIMESTAMPTZ: [*MOMENTS, "2021-03-14 00:00:00+00", "2021-03-14 00:00:00-05", "2021-11-07 05:30:00+00"],
    },
    "texts": {t.TEXT: ["", "a", "a ", "B", "é", "\uffff", "\U00010000"]},
    "uuids": {t.UUID: [f"{digit}0000000-0000-0000-0000-000000000000" for digit in "078aF"]},
    "bytes": {t.BYTEA: [b"", b"\0", b"\x7f", b"\x80"]},
    "booleans": {t.BOOL: [False, True]},
}


def bounds_by_duckdb(duck, type_, values):
    """As a writer would record them: NaN left out, and a side unknown if it is an infinite date."""
    numbers = f"SELECT unnest([{', '.join(literal(value, type_) for value in values)}]) AS v"
    shown = {"uuid": "{}::VARCHAR", "timestamptz": "{} AT TIME ZONE 'UTC'"}.get(type_.name, "{}")
    ends = ", ".join(shown.format(f"{end}(v) FILTER (v::VARCHAR <> 'nan')") for end in ("min", "max"))
    found = duck.execute(f"SELECT {ends} FROM ({numbers})").fetchone()
    found = [None if isinstance(end, date) and end.year in (1, 9999) else end for end in found]
    found = [end and end.replace(tzinfo=UTC) for end in found] if type_ == t.TIMESTAMPTZ else found
    return Bounds(*found, values.count(None), any(value != value for value in values))


@pytest.mark.parametrize(("family", "zone"), [*((name, "UTC") for name in FAMILIES), ("moments", "America/New_York")])
def test_no_pair_of_types_loses_a_row(family, zone):
    """DuckDB evaluates every comparison on every file, and bounds must never contradict it."""
    duck, chance = duckdb.connect(config={"threads": 1}), random.Random(0)
    duck.execute(f"SET TimeZone = '{zone}'")
    pruned = proven = 0
    for type_, values in FAMILIES[family].items():
        contents = [[value] * 3 for value in values] + [chance.choices([*values, None], k=3) for _ in range(6)]
        snapshot = snapshot_of(type_, *(bounds_by_duckdb(duck, type_, each) for each in contents))
        rows = ", ".join(f"({i}, {literal(value, type_)})" for i, each in enumerate(contents) for value in each)
        duck.execute(f"CREATE OR REPLACE TABLE t AS FROM (VALUES {rows}) AS t(file, x)")
        for other, operands in FAMILIES[family].items():
            for value in operands:
                tests = ", ".join(f"count(*) FILTER (x {op} {literal(value, other)})" for op in OPS)
                counts = duck.execute(f"SELECT {tests} FROM t GROUP BY file ORDER BY file").fetchall()
                for op, matches in zip(OPS, zip(*counts, strict=True), strict=True):
                    predicate, evaluator = x(op, value, other), Evaluator(time_zone=zone)
                    may, must = (
                        prune(snapshot, predicate, evaluator),
                        files_fully_matching(snapshot, predicate, evaluator),
                    )
                    assert {i for i, count in enumerate(matches) if count} <= set(may), (type_, predicate)
                    assert all(matches[i] == 3 for i in must), (type_, predicate)
                    pruned, proven = pruned + len(contents) - len(may), proven + len(must)
    assert pruned > 10
    assert proven > 10
