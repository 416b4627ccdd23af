import asyncio
import io
from contextlib import closing
from datetime import date
from decimal import Decimal

import asyncpg
import pg8000.native
import psycopg
import psycopg2.extras
import pytest

from tests.support.server import fails_with, rows, value

ALL = "SELECT * FROM trips ORDER BY id"
TRIPS = [
    (1, "Oslo", Decimal("12.5"), date(2026, 3, 1), True),
    (2, "Łódź", Decimal("3.0"), date(2026, 3, 2), False),
    (3, None, None, None, None),
]
NEW = (4, "it's", Decimal("0.1"), date(1999, 12, 31), True)


def test_a_wrong_password_is_refused(login):
    login.password = "another"
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        login.connect()


@pytest.mark.parametrize("binary", [False, True])
def test_psycopg(login, binary):
    with login.connect() as db:
        with db.transaction():
            db.execute("INSERT INTO trips VALUES (%s, %s, %s, %s, %s)", NEW)
            with fails_with("23502"), db.transaction():
                db.execute("INSERT INTO trips (id) VALUES (NULL)")
        with db.transaction(), db.cursor("held", binary=binary) as cursor:
            cursor.execute(ALL)
            assert (cursor.fetchmany(3), cursor.fetchall()) == (TRIPS, [NEW])


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_a_two_dimensional_array_parameter(login, placeholder):
    with login.connect() as db:
        db.execute("CREATE TABLE grids (cells int[][])")
        db.execute(f"INSERT INTO grids VALUES ({placeholder})", [[[1, 2], [3, None]]])
        assert value(db, "TABLE grids") == [[1, 2], [3, None]]


def test_psycopg2(login):
    with closing(psycopg2.connect(dbname="pivot", **login.keywords)) as db, db, db.cursor() as cursor:
        psycopg2.extras.execute_values(cursor, "INSERT INTO trips VALUES %s", [NEW])
        cursor.copy_from(io.StringIO("5\tLima\n"), "trips", columns=("id", "city"))
    with login.connect() as db:
        assert rows(db, ALL) == [*TRIPS, NEW, (5, "Lima", None, None, None)]


def test_asyncpg(login):
    async def work():
        async with asyncpg.create_pool(database="pivot", min_size=1, max_size=1, **login.keywords) as pool:
            await pool.copy_records_to_table("trips", records=[NEW])
            return await pool.fetch("SELECT * FROM trips WHERE id = ANY($1) ORDER BY id", [2, 3, 4])

    assert list(map(tuple, asyncio.run(work()))) == [*TRIPS[1:], NEW]


def test_pg8000(login):
    with pg8000.native.Connection(database="pivot", **login.keywords) as db:
        db.run("INSERT INTO trips VALUES (:a, :b, :c, :d, :e)", **dict(zip("abcde", NEW, strict=True)))
        assert list(map(tuple, db.prepare(ALL).run())) == [*TRIPS, NEW]
