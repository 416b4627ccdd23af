import pytest

from pivot.config.units import parse_duration, parse_share, parse_size
from pivot.model.errors import PivotError


def test_sizes():
    sizes = {"0": 0, "100": 100, "64m": 64 << 20, "1g": 1 << 30, "5GiB": 5 << 30, " 512 MB ": 512 << 20, "1.5k": 1536}
    assert {text: parse_size(text) for text in sizes} == sizes


def test_durations():
    durations = {"0": 0, "500ms": 0.5, "30s": 30, "5m": 300, "4h": 14400, "1.5 days": 129600}
    assert {text: parse_duration(text) for text in durations} == durations


def test_shares():
    assert [parse_share(text).of(2000) for text in ("25%", "12.5 %", "1k", "0")] == [500, 250, 1024, 0]


@pytest.mark.parametrize("parse", [parse_size, parse_duration, parse_share])
@pytest.mark.parametrize("text", ["", "m", "-1m", "1,5m", "1e3m", "1.5", "5x", "101%", "٣m", "9" * 5000 + "m"])
def test_what_is_refused(parse, text):
    with pytest.raises(PivotError, match="expected a"):
        parse(text)
