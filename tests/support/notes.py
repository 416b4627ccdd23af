"""`pivot notes` in a home folder of the test's own."""

import subprocess
import sys
import uuid
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO

import psycopg
import pytest

from pivot.cli.commands import app
from pivot.notes.home import Home


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PIVOT_HOME", str(tmp_path / "home"))
    return Home()


@pytest.fixture
def postgres_database(postgres):
    """The connection string of an empty database."""
    name = f"d{uuid.uuid4().hex[:12]}"
    execute(postgres, f"CREATE DATABASE {name}")
    return f"{postgres} dbname={name}"


def execute(dsn, sql):
    with psycopg.connect(dsn, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.fetchall() if cursor.description else None


def notes(*arguments, status=0):
    """Runs in this process, so a PivotError is raised. Gives all that was printed."""
    with redirect_stdout(StringIO()) as printed, redirect_stderr(printed):
        ended = app(["notes", *map(str, arguments)], standalone_mode=False)
    assert (ended or 0) == status, printed.getvalue()
    return printed.getvalue()


def found(*words):
    with redirect_stdout(StringIO()) as printed:
        app(["notes", "search", *words], standalone_mode=False)
    return [line.split("\t")[0] for line in printed.getvalue().splitlines()]


def start_pivot(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "pivot", *arguments], text=True, **pipes)


def append(path, text):
    with path.open("a") as file:
        file.write(text)
