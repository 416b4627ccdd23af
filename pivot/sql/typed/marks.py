"""Marks inside generated SQL, which are settled once the whole statement is known.

A mark is a letter and a number between two NULs. No name or literal can hold a NUL, so a search for marks
finds exactly what a fragment depends on, however it was put together.
"""

import re

COLUMN = "c"  # a column, by its number in the statement
OPTIONAL = "o"  # an output that only passes a column on, and is dropped if nothing reads it
SCAN = "s"  # a table's rows
PARAMETER = "p"
RAW_PARAMETER = "r"  # as text, before the cast to its type
WIDEN = "w"  # follows a decimal of this scale that needs 128 bits if the arithmetic on it overflows 64

PATTERN = re.compile(r"\x00([a-z])(\d+)\x00")
_COLUMNS = re.compile(r"\x00c(\d+)\x00")


def mark(kind: str, number: int = 0) -> str:
    return f"\0{kind}{number}\0"


NOW = mark("n")  # the transaction's time, a timestamptz
STABLE = mark("t")  # what follows may differ from one statement to the next
VOLATILE = mark("v")  # what follows may differ from one call to the next
EFFECT = mark("e")  # what follows must be evaluated even if its value is not needed
SUBQUERY = mark("q")


def columns_in(sql: str) -> list[int]:
    return list(map(int, _COLUMNS.findall(sql)))


def as_column(sql: str) -> int | None:
    """The column's number, if the fragment is one column and nothing else."""
    found = _COLUMNS.fullmatch(sql)
    return int(found[1]) if found else None


def has(sql: str, *kinds: str) -> bool:
    return any(found[1] in kinds for found in PATTERN.finditer(sql))


def is_fixed(sql: str) -> bool:
    """Whether the fragment has one value for the whole statement, and can be evaluated on its own."""
    return VOLATILE not in sql and SUBQUERY not in sql and not has(sql, COLUMN, SCAN)
