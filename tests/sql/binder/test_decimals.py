"""Numeric arithmetic on seeded random operands, beside PostgreSQL's."""

import random
from decimal import Decimal

import pytest

from tests.support.server import fails_with, rows


def operand(generator, precision, scale):
    return Decimal(
        generator.choice((-1, 1)) * generator.randrange(1, 10 ** generator.randint(1, min(precision, 26)))
    ).scaleb(-scale)


@pytest.mark.parametrize("operator", "+*/%")
@pytest.mark.parametrize(
    "types",
    [((15, 2), (15, 2)), ((24, 0), (24, 0)), ((30, 10), (20, 8)), ((38, 18), (38, 18)), ((5, 5), (38, 24))],
    ids=str,
)
def test_results_agree_to_18_decimals_or_16_digits(db, oracle, operator, types):
    generator = random.Random(1)
    pairs = [[operand(generator, *type_) for type_ in types] for _ in range(80)]
    listed = ", ".join(
        f"({n}, '{x:f}', '{y:f}')" for n, (x, y) in enumerate(pairs) if max(abs(x * y), abs(x / y)) < 1e13
    )
    sql = f"SELECT x::numeric{types[0]} {operator} y::numeric{types[1]} FROM (VALUES {listed}) v (n, x, y) ORDER BY n"
    for (found,), (expected,) in zip(rows(db, sql), rows(oracle, sql), strict=True):
        slack = abs(expected) * Decimal("1e-16") if operator == "/" else 0
        assert abs(found - expected) <= max(slack, Decimal("0.51e-18"))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 1/3.0",
        "SELECT 1/3.0 UNION SELECT 1/3.0",
        "WITH w AS (SELECT 1/3.0 AS x) SELECT x + 0 FROM (TABLE w) q",
        "SELECT abs(-(SELECT 1/3.0))",
        "SELECT CASE WHEN true THEN coalesce(1/3.0, 0) END",
        "SELECT * FROM (VALUES (1/3.0), (1)) v ORDER BY 1 LIMIT 1",
    ],
)
def test_a_bare_numeric_column_rounds_a_quotient_however_it_arrives(db, query):
    db.execute(f"CREATE TABLE t (x numeric); INSERT INTO t {query}")
    assert rows(db, "TABLE t") == [(Decimal("0.333333333333333333"),)]


@pytest.mark.parametrize("given", ["0.1234567890123456789", "coalesce(0.1234567890123456789, 1/3.0)", "1e-5::float8/3"])
def test_a_bare_numeric_column_refuses_other_digits_and_names_the_cure(db, given):
    db.execute("CREATE TABLE t (x numeric)")
    with fails_with("22003", r"round\(value::numeric, 18\)"):
        db.execute(f"INSERT INTO t SELECT {given}")
    assert db.execute(f"INSERT INTO t SELECT round(({given})::numeric, 18)").rowcount == 1
