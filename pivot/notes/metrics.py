"""Fenced `metrics` blocks: reading them, running them, and each one's history."""

import math
import re
from collections import deque
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from pivot.config.document import parse_document
from pivot.config.units import parse_duration
from pivot.model.errors import PivotError, SqlState
from pivot.notes.links import Link, read_only, restrict
from pivot.notes.text import encode, lines_of, markdown, table_head, table_row

DEFAULT_TIMEOUT = "60s"
MAX_VALUE_LENGTH = 200

_FENCE = re.compile(r"(\s*)(`{3,}|~{3,})([^`]*)")
_READING = re.compile(r"\|\s*(\d{4}-[^|]*?)\s*\|(.*)\|\s*")
_BARS = "▁▂▃▄▅▆▇█"
_TREND_LENGTH = 20
_QUERY_WORDS = ("SELECT", "WITH", "VALUES", "TABLE", "FROM", "(")


class Metric(NamedTuple):
    sql: str
    timeout: float


class Reading(NamedTuple):
    time: str
    value: str  # as Markdown


def find_metrics(notes: str) -> dict[str, Metric | PivotError]:
    """By name. What is written wrong comes as its error, so that the others still run."""
    found: dict[str, Metric | PivotError] = {}
    for number, block in enumerate(_blocks(notes), 1):
        try:
            values = parse_document("line", encode(block)).values
        except PivotError as error:
            found[f"block {number}"] = error
            continue
        for name, value in values.items():
            try:
                found[name] = _invalid("two metrics have this name") if name in found else _metric(value)
            except PivotError as error:
                found[name] = error
    return found


def _blocks(notes: str) -> Iterator[str]:
    """One that is quoted inside another fence does not count."""
    lines = iter(lines_of(notes))
    for line in lines:
        if opening := _FENCE.fullmatch(line):
            indent, fence, language = opening.groups()
            body = []
            for inner in lines:
                if inner.strip().startswith(fence) and not inner.strip().strip(fence[0]):
                    break
                body.append(inner.removeprefix(indent))
            if language.strip().lower() == "metrics":
                yield "\n".join(body)


def _metric(value: object) -> Metric:
    keys = value if isinstance(value, dict) else {"sql": value}
    sql, timeout = keys.get("sql"), keys.get("timeout", DEFAULT_TIMEOUT)
    if not isinstance(sql, str) or not isinstance(timeout, str) or keys.keys() - {"sql", "timeout", "description"}:
        raise _invalid("expected `sql:` with a query, and optionally `timeout:` and `description:`")
    return Metric(sql, parse_duration(timeout))


def measure(link: Link, sql: str, timeout: float) -> str:
    *settings, query = _statements(sql)
    with read_only(link, timeout):
        for setting in settings:
            link.rows(setting)
        if settings:
            restrict(link, timeout)
        # As a subquery it can be nothing but a query, and a mistake does not fetch a whole table.
        rows = link.rows(f"SELECT * FROM ({query}\n) AS metric LIMIT 2")
    if len(rows) != 1 or len(rows[0]) != 1:
        gave = "no row" if not rows else "several rows" if rows[1:] else f"{len(rows[0])} columns"
        raise _invalid(f"a metric gives one value, and this gave {gave}")
    value: str = "NULL" if rows[0][0] is None else rows[0][0]
    if len(value) > MAX_VALUE_LENGTH:
        raise _invalid(f"the value is longer than {MAX_VALUE_LENGTH} characters")
    return value


def _statements(sql: str) -> list[str]:
    from sqlglot import TokenType, tokenize
    from sqlglot.errors import TokenError

    try:
        tokens = tokenize(sql, "postgres")
    except TokenError:
        raise _invalid("a quote or a comment is not closed") from None
    runs = groupby(tokens, lambda token: token.token_type == TokenType.SEMICOLON)
    statements = [list(run) for is_separator, run in runs if not is_separator]
    words = [statement[0].text.upper() for statement in statements]
    if not words or words[-1] not in _QUERY_WORDS or set(words[:-1]) - {"SET"}:
        raise _invalid("a metric is one query, with nothing before it but SET statements")
    return [sql[statement[0].start : statement[-1].end + 1] for statement in statements]


def record(path: Path, name: str, value: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = [table_row(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}Z", markdown(value))]
    with path.open("a+b") as file:
        if file.tell() == 0:
            lines = [f"# {markdown(name)}", "", *table_head("Time", "Value"), *lines]
        else:
            file.seek(-1, 2)
            lines = lines if file.read() == b"\n" else ["", *lines]
        file.write(encode("\n".join(lines) + "\n"))


def latest_readings(path: Path) -> list[Reading]:
    if not path.exists():
        return []
    with path.open(encoding="utf-8", errors="replace") as file:
        rows = deque(filter(None, map(_READING.fullmatch, file)), _TREND_LENGTH)
    return [Reading(row[1], row[2].strip()) for row in rows]


def sparkline(values: list[str]) -> str:
    """What is not a number is a dot."""
    numbers = list(map(_number, values))
    known = [number for number in numbers if number is not None]
    if not known:
        return ""
    low, span = min(known) / 2, max(known) / 2 - min(known) / 2  # halved, so that no difference overflows
    return "".join(
        "·" if number is None else _BARS[round((number / 2 - low) / span * 7) if span else 3] for number in numbers
    )


def _number(text: str) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except ValueError:
        return None


def _invalid(message: str) -> PivotError:
    return PivotError(SqlState.INVALID_PARAMETER_VALUE, message)
