"""Sizes and durations as people write them."""

import re
from dataclasses import dataclass
from decimal import Decimal

from pivot.model.errors import PivotError, SqlState

_QUANTITY = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) ?([a-z%]*)")
# Every unit is a power of 1024, as in PostgreSQL's settings.
_BYTES = {"": 1, "b": 1} | {
    letter + ending: 1024**power for power, letter in enumerate("kmgt", 1) for ending in ("", "b", "ib")
}
_SECONDS = {
    spelling: Decimal(seconds)
    for seconds, spellings in {
        "0.001": "ms millisecond milliseconds",
        "1": "s sec second seconds",
        "60": "m min minute minutes",
        "3600": "h hour hours",
        "86400": "d day days",
        "604800": "w week weeks",
    }.items()
    for spelling in spellings.split()
}


@dataclass(frozen=True, slots=True)
class Share:
    """A size, or a percentage of some whole."""

    amount: float
    is_percent: bool

    def of(self, whole: int) -> int:
        return int(whole * self.amount / 100 if self.is_percent else self.amount)


def parse_size(text: str) -> int:
    """Bytes."""
    number, unit = _split(text)
    if unit not in _BYTES or (_BYTES[unit] == 1 and number != int(number)):
        raise _expected("a size, such as 64m, 1g or 5GiB")
    return int(number * _BYTES[unit])


def parse_duration(text: str) -> float:
    """Seconds."""
    number, unit = _split(text)
    if unit not in _SECONDS and (number or unit):  # only zero needs no unit
        raise _expected("a duration with its unit, such as 500ms, 30s or 4h")
    return float(number * _SECONDS.get(unit, 0))


def parse_share(text: str) -> Share:
    number, unit = _split(text)
    if unit == "%" and number <= 100:
        return Share(float(number), is_percent=True)
    if unit not in _BYTES:
        raise _expected("a size such as 512m or 4g, or a percentage up to 100%")
    return Share(parse_size(text), is_percent=False)


def _split(text: str) -> tuple[Decimal, str]:
    found = _QUANTITY.fullmatch(text.strip().lower())
    return (Decimal(found[1]), found[2]) if found else (Decimal(0), "?")


def _expected(what: str) -> PivotError:
    return PivotError(SqlState.INVALID_PARAMETER_VALUE, f"expected {what}")
