import subprocess
import sys

import pexpect
import pytest

from pivot.notes.manifest import Entry, publish
from pivot.notes.pages import write_page
from tests.support.notes import append, found

TABLES = {
    "order_items": ("sku quantity", ""),
    "orders": ("id customer_id", ""),
    "old_orders": ("id", ""),
    "payments": ("orders total", ""),
    "visits": ("url", "Pages seen before orders"),
}


@pytest.fixture(autouse=True)
def catalog(home):
    (home.metadata / "c").mkdir(parents=True)
    for name in TABLES:
        write_page(home.metadata / "c" / f"{name}.md", [f"# About {name}"])
    publish(home, [Entry(f"c/{name}.md", f"c/x.y.{name}", *rest) for name, rest in TABLES.items()], lambda _: False)


@pytest.mark.parametrize(
    ("query", "tables"),
    [
        ("ORDERS", "orders old_orders payments visits order_items"),
        ("orditm", "order_items"),
        ("cstmr", "orders"),
        ("orders url", "visits"),
        ("divider", ""),
        (".* [^ \\ ]", ""),
        ("o" * 5000, ""),
    ],
    ids=lambda text: text[:12],
)
def test_best_matches_come_first(query, tables):
    assert found(query) == [f"c/x.y.{name}" for name in tables.split()]


def test_it_imports_no_engine_and_no_driver():
    command = [sys.executable, "-X", "importtime", "-m", "pivot", "notes", "search", "visits"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pivot.notes.search" in imported
    assert not imported & {"pivot.engine", "duckdb", "pyarrow", "psycopg", "sqlglot", "prompt_toolkit"}


def test_the_picker_previews_and_opens_the_editor(home, monkeypatch):
    append(home.metadata / "c" / "old_orders.md", "Retired\x1b]0;title\x07")
    monkeypatch.setenv("EDITOR", "echo editing")
    monkeypatch.setenv("TERM", "xterm")
    with pexpect.spawn(sys.executable, ["-m", "pivot", "notes", "search", "ord"], encoding="utf-8") as picker:
        picker.expect_exact("5/5")
        picker.send("ers\x1b[B")
        picker.expect_exact(r"Retired\x1b]0;title\x07")
        picker.send("\r")
        picker.expect_exact(f"editing {home.metadata}/c/old_orders.md")
