"""Clients that run in a process of their own. Each adds a trip, and prints what it reads and what it can browse."""

import re
from pathlib import Path

import pytest

from tests.clients.conftest import PROGRAMS, client_program, installed
from tests.support.postgres import postgres_program
from tests.support.server import value
from tests.support.services import TOOLS, find_program, unavailable

TRIPS = ["2 Łódź 3.0 2026-03-02", "4 it's 0.1 1999-12-31"]


def test_jdbc(login):
    driver = installed(Path("/usr/share/java/postgresql.jar"))
    assert login.run(find_program("java"), "-cp", driver, PROGRAMS / "Trips.java") == [
        *TRIPS,
        "id:int4 city:text km:numeric day:date paid:bool",
        "42P01",
    ]


def test_node_postgres(login):
    modules = installed(TOOLS / "node" / "node_modules")
    printed = login.run(find_program("node"), PROGRAMS / "trips.cjs", NODE_PATH=str(modules))
    assert printed == [*TRIPS, "id:23 city:25 km:1700 day:1082", "42P01"]


def test_odbc(login):
    if "[PostgreSQL Unicode]" not in login.run(find_program("odbcinst"), "-q", "-d"):
        unavailable("psqlODBC is not installed")
    printed = login.run(client_program("python"), PROGRAMS / "trips_odbc.py")
    assert printed == [*TRIPS, "id:int4 city:text km:numeric day:date paid:bool"]


def test_adbc(login):
    printed = login.run(client_program("python"), PROGRAMS / "trips_adbc.py")
    assert printed == [*TRIPS, "id:int32 city:string day:date32[day] paid:bool"]


@pytest.fixture
def psql(login):
    def run(*commands, **options):
        arguments = [f"--command={command}" for command in commands]
        return login.run(postgres_program("psql"), "-XAtq", "-vON_ERROR_STOP=1", *arguments, **options)

    return run


def test_psql_describes(login, psql):
    assert psql(r"\dt") == ["main|trips|table|pivot"]
    assert psql(r"\d trips")[:3] == ["id|integer||not null|", "city|text|||", "km|numeric(6,1)|||"]
    assert "system|tables|view|pivot" in psql(r"\dv system.*")
    assert any(re.match(rf"{login.user}\|", line) for line in psql(r"\du"))


def test_psql_copies_both_ways(psql, tmp_path):
    file = tmp_path / "trips.csv"
    psql(rf"\copy trips TO '{file}' CSV HEADER", "CREATE TABLE again (LIKE trips)")
    psql(rf"\copy again FROM '{file}' CSV HEADER")
    assert psql("SELECT id, city FROM again ORDER BY id") == ["1|Oslo", "2|Łódź", "3|"]


def test_psql_changes_a_password(login):
    # With no terminal of its own, psql reads the password from its input.
    login.run(find_program("setsid"), "-w", postgres_program("psql"), "-X", r"-c\password", input="fresh\nfresh\n")
    login.password = "fresh"
    with login.connect() as db:
        assert value(db, "SELECT current_user") == login.user
