"""Numeric arithmetic on seeded random operands, beside PostgreSQL's."""

import random
from decimal import Decimal

import pytest

from tests.support.server import rows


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
