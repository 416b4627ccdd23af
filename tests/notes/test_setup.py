import os
import subprocess

import pytest

from pivot.model.errors import PivotError
from pivot.notes.connections import location_named
from pivot.notes.home import Home
from pivot.notes.templates import render
from tests.support.notes import notes


@pytest.fixture
def crontab(tmp_path, monkeypatch, home):
    """The file that a stand-in for the program keeps."""
    table, program = tmp_path / "table", tmp_path / "crontab"
    program.write_text(f'#!/bin/sh\nif [ "$1" = -l ]; then cat {table}; else cat > {table}; fi\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    return table


def test_init_keeps_what_is_there(home):
    home.create()
    home.connections.write_bytes(b"\xef\xbb\xbf# mine\r\nname: 007\r\nlocation: s3://bucket/lake")
    notes("init", "--name=no", "--dsn=host=127.0.0.1 password='a: #b'")
    assert notes("connections") == "007\ts3://bucket/lake\nno\thost=127.0.0.1\n"
    assert home.connections.read_text().startswith("# mine\n")
    assert home.connections.stat().st_mode & 0o777 == 0o600
    for name, message in (("NO", "exists"), ("../x", "needs a name")):
        with pytest.raises(PivotError, match=message):
            notes("init", "--name", name, "--dsn=port=1")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("name: b", ":4: .*either a dsn or a location"),
        ("name: b\nlocation: lake", ":4: .*starts with /"),
        ("name: b\nhost: x", ":5: expected"),
        ("name: A\ndsn: port=1", ":4: .*earlier connection"),
    ],
)
def test_edit_names_the_line_of_a_mistake(home, tmp_path, monkeypatch, second, message):
    (tmp_path / "typed").write_text(f"name: a\ndsn: port=1\n---\n{second}\n")
    monkeypatch.setenv("EDITOR", f"install -m 644 {tmp_path / 'typed'}")
    with pytest.raises(PivotError, match=message):
        notes("connections", "edit")
    assert home.connections.stat().st_mode & 0o777 == 0o600


def test_a_name_that_is_also_a_folder_is_ambiguous(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    notes("init", "--name=lake", "--location=s3://bucket/lake")
    assert [location_named(home, word) for word in ("lake", "./lake", "sea")] == ["s3://bucket/lake", "./lake", "sea"]
    (tmp_path / "lake").mkdir()
    with pytest.raises(PivotError, match="both a folder"):
        location_named(home, "lake")


def test_a_location_can_start_with_a_tilde(home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lake").mkdir()
    notes("init", "--name=typed", "--location=~/lake")
    assert location_named(home, "typed") == str(tmp_path / "lake")
    home.connections.write_text("name: lake\nlocation: ~/lake\n")
    assert location_named(home, "lake") == "~/lake"
    assert "lake/local: 0 tables" in notes("pull")


def test_a_template_error_names_its_own_file_and_line(home):
    home.create()
    (home.templates / "db.sql").write_text("{% macro broken() %}\n{{ 1 / 0 }}{% endmacro %}\n")
    for sql, message in (("\n{{ typo }}\n", "q.sql:2: 'typo'"), ("{% if", "q.sql:1"), ("{{ broken() }}", "db.sql:2")):
        with pytest.raises(PivotError, match=message):
            render(home, "db", sql, "q.sql")


def test_schedule_replaces_only_its_own_line_which_runs(crontab, tmp_path, monkeypatch):
    monkeypatch.setenv("PIVOT_HOME", str(tmp_path / "it's 100%"))
    notes("schedule", "@daily")
    crontab.write_text("MAILTO=\n" + crontab.read_text() + "1 2 * * * backup\n")
    notes("schedule", "0 */6 * jan-jun 1,5")
    notes("schedule", "@hourly", "--print")
    *others, line = crontab.read_text().splitlines()
    assert others == ["MAILTO=", "1 2 * * * backup"]
    assert "%" not in line.replace(r"\%", "")
    subprocess.run(line.removeprefix("0 */6 * jan-jun 1,5 ").replace(r"\%", "%"), shell=True, env={}, cwd=tmp_path)
    assert "no connections yet" in (Home().logs / "cron.log").read_text()


def test_a_crontab_that_cannot_be_read_is_left_alone(crontab):
    crontab.with_name("crontab").write_text(f'#!/bin/sh\n[ "$1" = -l ] && echo denied >&2 && exit 1\ncat > {crontab}\n')
    with pytest.raises(PivotError, match="denied"):
        notes("schedule", "@daily")
    assert not crontab.exists()


@pytest.mark.parametrize(
    "times", ["", "* * * *", "60 * * * *", "* * * * *\n* * * * * rm", "* * * * ;rm", "*/0 * * * *"]
)
def test_a_bad_schedule_is_refused(crontab, times):
    with pytest.raises(PivotError, match=r"five fields|does not fit"):
        notes("schedule", times)
    assert not crontab.exists()
