"""`pivot notes`: a searchable Markdown catalog of tables."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pivot.cli.messages import log_briefly, say
from pivot.model.errors import PivotError, SqlState
from pivot.notes.home import Home

if TYPE_CHECKING:
    from rich.progress import Progress

    from pivot.engine import Engine

app = typer.Typer(help="Keep searchable notes on your tables in ~/.pivot.", rich_markup_mode=None)
connections = typer.Typer(rich_markup_mode=None)
app.add_typer(connections, name="connections")

Chosen = Annotated[str | None, typer.Option("--connection", "-w", metavar="NAME", help="The connection to use.")]


@app.command()
def init(
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="What to call it.")] = None,
    dsn: Annotated[str | None, typer.Option("--dsn", metavar="DSN", help="A Pivot or PostgreSQL server.")] = None,
    location: Annotated[str | None, typer.Option(metavar="FOLDER|URI", help="A datastore to open directly.")] = None,
) -> None:
    """Add a connection, asking for what the options leave out."""
    from pivot.notes.connections import Connection, add_connection, place_of

    try:
        name = name or typer.prompt("Name of the connection").strip()
        if dsn is None and location is None:
            if typer.confirm("Is it a server (Pivot or PostgreSQL), and not a folder or bucket?", default=True):
                dsn = typer.prompt("Connection string (hidden)", hide_input=sys.stdin.isatty()).strip()
            else:
                location = typer.prompt("Folder or bucket URI").strip()
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        raise PivotError(SqlState.INVALID_PARAMETER_VALUE, "give --name, and --dsn or --location") from None
    if location:
        parsed = place_of(location)
        if parsed.is_local and not parsed.path.is_dir():
            hint = "`pivot open FOLDER` makes a datastore. For a server, use --dsn."
            raise PivotError(SqlState.UNDEFINED_FILE, "the location is not a folder that exists", hint=hint)
        location = str(parsed)
    home = Home()
    add_connection(home, Connection(name, dsn, location))
    print(f'Added "{name}" to {home.connections}. `pivot notes pull` fetches its tables.')


@connections.callback(invoke_without_command=True)
def _list_connections(context: typer.Context) -> None:
    """List the connections, without their passwords."""
    if context.invoked_subcommand is None:
        from pivot.notes.connections import load_connections
        from pivot.notes.text import one_line

        known = load_connections(Home())
        for connection in known:
            print(f"{connection.name}\t{one_line(connection.target)}")
        if not known:
            say("There are no connections yet. `pivot notes init` adds one.")


@connections.command()
def edit() -> None:
    """Open connections.yaml in $EDITOR, then check it."""
    from pivot.notes.connections import load_connections

    home = Home()
    home.create()
    home.connections.touch(0o600)
    _edit(home.connections)
    for connection in load_connections(home):
        if connection.dsn:
            connection.options()


@app.command()
def pull(connection: Chosen = None) -> None:
    """Write a page for every table, and run the pages' metrics."""
    from pivot.notes.connections import find_connection, load_connections
    from pivot.notes.pull import Pull

    home = Home()
    known = load_connections(home)
    wanted = known if known and connection is None else [find_connection(known, connection)]
    with _display() as display:
        work = Pull(home, _open_engine, display)
        work.run(wanted, known)
    if work.failures:
        raise typer.Exit(1)


@app.command()
def search(words: Annotated[list[str] | None, typer.Argument(metavar="[WORDS]...")] = None) -> None:
    """Find tables by name, column, comment or note: in a picker on a terminal, and as lines in a pipe."""
    from pivot.notes.search import Index

    home, query = Home(), " ".join(words or ())
    if not home.manifest.exists():
        raise PivotError(SqlState.UNDEFINED_FILE, "there is nothing to search yet", hint="Run `pivot notes pull`.")
    index = Index(home)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from pivot.notes.picker import Picker

        if entry := Picker(home, index, query).pick():
            _edit(home.metadata / entry.page)
    elif found := index.search(query):
        folder = str(home.metadata)
        sys.stdout.writelines(f"{entry.name}\t{folder}/{entry.page}\n" for entry in found)
    else:
        raise typer.Exit(1)


@app.command()
def run(file: Annotated[Path, typer.Argument(metavar="FILE")], connection: Chosen = None) -> None:
    """Run a file of SQL, with the connection's template before it."""
    from pivot.cli.shell.formats import aligned
    from pivot.notes.connections import find_connection, load_connections
    from pivot.notes.links import run_script
    from pivot.notes.templates import render
    from pivot.notes.text import decode

    home = Home()
    chosen = find_connection(load_connections(home), connection)
    script = render(home, chosen.name, decode(file.read_bytes()), str(file))
    for answer in run_script(chosen, _open_engine, script):
        if answer.columns is not None:
            sys.stdout.writelines(aligned(answer.columns, answer.rows))
        elif answer.tag:
            print(answer.tag)


@app.command()
def schedule(
    times: Annotated[str, typer.Argument(metavar="CRON", help="Such as '0 */6 * * *' or @daily.")],
    only_print: Annotated[bool, typer.Option("--print", help="Print the line and install nothing.")] = False,
) -> None:
    """Pull on a schedule, with a line in your crontab."""
    from pivot.notes.schedule import cron_line, install

    home = Home()
    line = cron_line(home, times)
    home.create()
    if not only_print and shutil.which("crontab"):
        install(home, line)
        say("Your crontab now has this line:")
    elif not only_print:
        say("There is no crontab program here, so nothing was installed. This is the line:")
    print(line)


def _open_engine(location: str) -> AbstractContextManager[Engine]:
    from pivot.config import shell_config
    from pivot.server import open_engine

    log_briefly()
    return open_engine(shell_config(location), shell=True)


def _edit(path: Path) -> None:
    editor = os.environ.get("EDITOR") or os.environ.get("VISUAL") or "vi"
    if status := subprocess.run(f"{editor} {shlex.quote(str(path))}", shell=True).returncode:
        raise PivotError(SqlState.IO_ERROR, f"{editor} ended with status {status}", hint="EDITOR names the editor.")


class _Display:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._task = progress.add_task("connecting", total=None)

    def say(self, line: str) -> None:
        self._progress.console.out(line, highlight=False)

    def count(self, subject: str, done: int, total: int) -> None:
        self._progress.update(self._task, description=subject, completed=done, total=total)


@contextmanager
def _display() -> Iterator[_Display]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        yield _Display(progress)
