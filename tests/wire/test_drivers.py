"""Real drivers exchange every column type with a real socket."""

import asyncio
import datetime as dt
import io
import uuid
from contextlib import closing
from decimal import Decimal

import asyncpg
import pg8000.native
import psycopg2
import pytest

from tests.support.server import rows

VALUES = {
    "boolean": True,
    "smallint": -2,
    "integer": 2**31 - 1,
    "bigint": -(2**63),
    "real": 1.5,
    "double precision": 0.1,
    "numeric(12,3)": Decimal("-1234.500"),
    "numeric": Decimal("0.000001"),
    "text": "é'\\\n",
    "varchar(5)": "",
    "char(3)": "a  ",
    "bytea": b"\0\xff\\",
    "date": dt.date(1, 1, 1),
    "time": dt.time(23, 59, 59, 999999),
    "timestamp": dt.datetime(1969, 12, 31, 23, 59, 59, 500000),
    "timestamptz": dt.datetime(2024, 2, 29, 12, tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=30))),
    "interval": dt.timedelta(days=3, microseconds=7),
    "uuid": uuid.UUID(int=7),
    "integer[]": [1, None],
    "text[]": ['a "b"', "NULL", ""],
}
ROW, NULLS = tuple(VALUES.values()), (None,) * len(VALUES)
SELECT = "select * from t order by c0"


def insert(placeholder):
    return f"insert into t values ({', '.join(placeholder.format(n) for n in range(1, len(VALUES) + 1))})"


@pytest.fixture(autouse=True)
def table(db):
    db.execute(f"create table t ({', '.join(f'c{n} {name}' for n, name in enumerate(VALUES))})")


@pytest.mark.parametrize("binary", [False, True], ids=["text", "binary"])
def test_psycopg(db, binary):
    cursor = db.cursor(binary=binary)
    cursor.executemany(insert("%b" if binary else "%t"), [ROW, NULLS])
    assert rows(cursor, SELECT) == [ROW, NULLS]
    assert rows(cursor, "select t.* from t, generate_series(1, 500) order by c0") == [ROW] * 500 + [NULLS] * 500


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_an_array_parameter_is_as_deep_as_its_value(db, placeholder):
    for array in ([[1, 2], [3, None]], [1], [[[1]]]):
        assert rows(db, f"select {placeholder}", [array]) == [(array,)]


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_a_numeric_parameter_keeps_its_scale(db, oracle, placeholder):
    sql = f"select {placeholder} * 2, {placeholder} + 0.001, {placeholder}::text"
    for number in map(Decimal, ("1.25", "-7", "0.500", "1e25")):
        assert repr(rows(db, sql, [number] * 3)) == repr(rows(oracle, sql, [number] * 3))


def test_psycopg2(server, schema):
    with closing(psycopg2.connect(server.dsn, options=f"-c search_path={schema}")) as connection:
        cursor = connection.cursor()
        cursor.execute(insert("%s"), [str(value) if isinstance(value, uuid.UUID) else value for value in ROW])
        dump = io.StringIO()
        cursor.copy_to(dump, "t")
        cursor.copy_from(io.StringIO(dump.getvalue()), "t")
        connection.commit()
        cursor.execute("select c0, c6, c8, c15, c16, c19 from t")
        assert cursor.fetchall() == [tuple(ROW[n] for n in (0, 6, 8, 15, 16, 19))] * 2


def test_asyncpg(server, schema):
    async def run():
        connection = await asyncpg.connect(
            host="127.0.0.1", port=server.port, user="pivot", server_settings={"search_path": schema}
        )
        try:
            await connection.execute(insert("${}"), *ROW)
            assert await connection.copy_records_to_table("t", records=[ROW, NULLS]) == "COPY 2"
            async with connection.transaction():
                return [tuple(record) async for record in connection.cursor(SELECT, prefetch=1)]
        finally:
            await connection.close()

    assert asyncio.run(run()) == [ROW, ROW, NULLS]


def test_pg8000(server, schema):
    with pg8000.native.Connection("pivot", host="127.0.0.1", port=server.port) as connection:
        connection.run(f"set search_path = {schema}")
        connection.run(insert(":v{}"), **{f"v{n}": value for n, value in enumerate(ROW, 1)})
        assert connection.run(SELECT) == [list(ROW)]


def test_psql(server, schema, tmp_path):
    (tmp_path / "in.csv").write_text('c2,c8\n1,"a,b"\n2,\n')
    script = f"""set search_path = {schema};
        \\copy t (c2, c8) from '{tmp_path / "in.csv"}' csv header
        copy t (c2, c8) from stdin;\n3\tc\n\\.
        select c2, c8 from t order by 1;
        select nope from t;"""
    done = server.psql("-q", input=script)
    assert done.stdout == "1|a,b\n2|\n3|c\n"
    assert 'ERROR:  column "nope" does not exist' in done.stderr
