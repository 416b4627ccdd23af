"""Bring pages, metrics and the manifest up to date. What fails is reported, and the rest goes on."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

from pivot.model.errors import PivotError
from pivot.notes import metrics
from pivot.notes.connections import Connection
from pivot.notes.home import Home, file_name, file_stem
from pivot.notes.links import Link, OpenEngine, reach
from pivot.notes.manifest import Entry, publish, read_manifest
from pivot.notes.pages import read_notes, write_page
from pivot.notes.tables import Table, datastores, read_tables
from pivot.notes.templates import render
from pivot.notes.text import encode, markdown, one_line, table_head, table_row

_LOG_BYTES = 1024 * 1024


class Display(Protocol):
    def say(self, line: str) -> None: ...

    def count(self, subject: str, done: int, total: int) -> None: ...


class Pull:
    def __init__(self, home: Home, open_engine: OpenEngine, display: Display) -> None:
        self._home = home
        self._open_engine = open_engine
        self._display = display
        self._log = home.logs / "pull.log"
        self.failures = 0

    def run(self, wanted: Sequence[Connection], known: Sequence[Connection]) -> None:
        """Tables of a connection that is no longer `known` leave the search."""
        self._home.create()
        with self._home.locked("log"):
            if self._log.exists() and self._log.stat().st_size > _LOG_BYTES:
                self._log.replace(self._log.with_suffix(".log.1"))
        # Settled now, so that a connection that is added and pulled meanwhile does not count as removed.
        removed = {entry.page.partition("/")[0] for entry in read_manifest(self._home)} - {one.name for one in known}
        for connection in wanted:
            with self._reporting(connection.name):
                self._pull_connection(connection, removed)

    def _pull_connection(self, connection: Connection, removed: set[str]) -> None:
        """Pulls of one connection take turns, so that an older listing never replaces a newer one."""
        name = connection.name
        entries: list[Entry] = []
        with self._home.locked(f"pull-{name}", lambda: self._tell(f"{name}: waiting for another pull")):
            with reach(connection, self._open_engine) as link_to:
                with closing(link_to(None)) as link:
                    unread = {datastore: f"{name}/{file_name(datastore)}." for datastore in datastores(link)}
                for datastore in list(unread):
                    with self._reporting(f"{name}/{datastore}"), closing(link_to(datastore)) as link:
                        entries += self._pull_datastore(name, datastore, link)
                        del unread[datastore]
            stale, kept = tuple(f"{folder}/" for folder in (name, *removed)), tuple(unread.values())
            publish(self._home, entries, lambda old: old.page.startswith(kept) or not old.page.startswith(stale))

    def _pull_datastore(self, connection: str, datastore: str, link: Link) -> list[Entry]:
        subject, metadata = f"{connection}/{datastore}", self._home.metadata
        self._display.count(one_line(subject), 0, 0)
        tables = read_tables(link, datastore)
        (metadata / connection).mkdir(exist_ok=True)
        entries = []
        for table in tables:
            entry = _entry(connection, table)
            with self._reporting(entry.name):
                path = metadata / entry.page
                write_page(path, _head(table, list(self._metric_rows(connection, table, path, link))))
            entries.append(entry.refreshed(str(metadata)))
            self._display.count(one_line(subject), len(entries), len(tables))
        self._tell(f"{subject}: {len(tables)} table{'s' * (len(tables) != 1)}")
        return entries

    def _metric_rows(self, connection: str, table: Table, page: Path, link: Link) -> Iterator[str]:
        for name, metric in metrics.find_metrics(read_notes(page)).items():
            history = self._home.metrics / connection / file_stem(table.name) / f"{file_name(name)}.md"
            problems: list[str] = []
            with self._reporting(f"{connection}/{table.name}: metric {name}", problems.append):
                if isinstance(metric, PivotError):
                    raise metric
                sql = render(self._home, connection, metric.sql, "sql")
                metrics.record(history, name, metrics.measure(link, sql, metric.timeout))
            readings = metrics.latest_readings(history)
            time, value = readings[-1] if readings else ("", "")
            value = " ".join([value, *(f"(failed: {markdown(problem)})" for problem in problems)]).strip()
            yield table_row(markdown(name), value, metrics.sparkline([one.value for one in readings]), time)

    @contextmanager
    def _reporting(self, subject: str, note: Callable[[str], None] = lambda _: None) -> Iterator[None]:
        try:
            yield
        except (PivotError, OSError) as error:
            self.failures += 1
            note(str(error))
            self._tell(f"{subject}: failed: {error}")

    def _tell(self, text: str) -> None:
        line = one_line(text)
        with self._log.open("ab") as log:
            log.write(encode(f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}Z [{os.getpid()}] {line}\n"))
        self._display.say(line)


def _entry(connection: str, table: Table) -> Entry:
    return Entry(
        f"{connection}/{file_stem(table.name)}.md",
        one_line(f"{connection}/{table.name}"),
        one_line(" ".join(column.name for column in table.columns)),
        one_line(" ".join([table.comment, *(column.comment for column in table.columns)])),
    )


def _head(table: Table, metric_rows: list[str]) -> list[str]:
    """No line starts with the database's text, so that text cannot be a divider or a fence."""
    lines = [f"# {markdown(str(table.name))}", ""]
    if table.comment:
        lines += [f"> {markdown(table.comment)}", ""]
    lines += [f"- {label}: {markdown(value)}" for label, value in ({"Kind": table.kind} | table.facts).items()]
    lines += ["", *table_head("Column", "Type", "Comment")]
    lines += [table_row(*map(markdown, column)) for column in table.columns]
    if metric_rows:
        lines += ["", *table_head("Metric", "Latest", "Trend", "Measured"), *metric_rows]
    return lines
