"""INSERT, UPDATE, DELETE and MERGE, against PostgreSQL where it has the form."""

import random
from datetime import date
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest
import yaml

from tests.support.server import fails_with, rows, value

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text())
SETUP = CASES.pop("setup")


def outcome(connection, sql, parameters=None):
    try:
        with connection.transaction(force_rollback=True):
            cursor = connection.execute(sql, parameters)
            names = cursor.description and [column.name for column in cursor.description]
            returned = cursor.description and sorted(map(repr, cursor.fetchall()))
            return cursor.statusmessage, names, returned, rows(connection, "SELECT * FROM t ORDER BY id, name")
    except psycopg.Error as error:
        return error.sqlstate


@pytest.fixture
def both(db, oracle):
    db.execute(SETUP)
    oracle.execute(SETUP)
    return db, oracle


@pytest.mark.parametrize("kind", CASES)
def test_as_in_postgresql(both, kind):
    ours, theirs = ({sql: outcome(connection, sql) for sql in CASES[kind]} for connection in both)
    assert ours == theirs


def test_parameters_take_the_columns_types(both):
    for sql, parameters in [
        ("INSERT INTO t VALUES (%s, %s, %s, %s), (6, %s, 1, NULL)", ["5", "x", "1.005", "2026-05-05", None]),
        ("INSERT INTO t (id, day) SELECT %s, %s RETURNING id + %s", [5, date(2026, 5, 5), 1]),
        ("UPDATE t SET n = %s, day = %s WHERE id = ANY (%s)", [Decimal("1.239"), "2026-05-05", [1, 4]]),
        ("DELETE FROM t WHERE id <= %s", [2]),
        ("INSERT INTO t (id, n) VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET n = t.n + %s", [1, 2, 3]),
        ("MERGE INTO t USING s ON s.id = t.id WHEN MATCHED AND k > %s THEN UPDATE SET day = %s", [100, "2026-05-05"]),
    ]:
        ours, theirs = (outcome(connection, sql, parameters) for connection in both)
        assert ours == theirs and not isinstance(theirs, str), sql


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO u (id) SELECT i FROM generate_series(4, 6) i",
        "INSERT INTO u (id) VALUES (3), (4), (5) ON CONFLICT (id) DO UPDATE SET token = excluded.token",
        "UPDATE u SET token = DEFAULT",
        "MERGE INTO u USING generate_series(3, 5) i ON i = id WHEN MATCHED THEN UPDATE SET token = gen_random_uuid()"
        " WHEN NOT MATCHED THEN INSERT (id) VALUES (i)",
    ],
)
def test_a_volatile_value_is_made_once_for_each_row(db, sql):
    db.execute("CREATE TABLE u (id int, token uuid DEFAULT gen_random_uuid()); INSERT INTO u VALUES (1), (2), (3)")
    returned = rows(db, f"{sql} RETURNING id, token")
    assert len({token for _, token in returned}) == 3
    assert set(returned) <= set(rows(db, "SELECT id, token FROM u"))


def test_merge_by_source_and_returning(db):
    db.execute(SETUP)
    returned = rows(
        db,
        """MERGE INTO t USING s ON s.id = t.id
           WHEN MATCHED AND s.id = 1 THEN UPDATE SET n = k
           WHEN NOT MATCHED BY SOURCE AND id = 2 THEN DELETE
           WHEN NOT MATCHED BY SOURCE THEN UPDATE SET name = name || '?'
           WHEN NOT MATCHED BY TARGET AND k IS NOT NULL THEN INSERT (id, name) VALUES (id, name)
           RETURNING t.id, merge_action(), t.name, n, k""",
    )
    assert sorted(returned) == [
        (1, "UPDATE", "a", 100, 100),
        (2, "DELETE", "b", 20, None),
        (4, "UPDATE", "d?", 0, None),
        (7, "INSERT", "seven", Decimal("1.5"), 700),
    ]
    assert rows(db, "SELECT id, name FROM t ORDER BY id") == [(1, "a"), (3, None), (4, "d?"), (7, "seven")]


def test_a_key_with_a_null_conflicts_with_nothing(db):
    db.execute("CREATE TABLE u (a int, b text); INSERT INTO u VALUES (1, NULL), (1, 'x')")
    insert = "INSERT INTO u VALUES (1, NULL), (1, NULL), (1, 'x') ON CONFLICT (a, b) DO"
    assert db.execute(f"{insert} NOTHING").rowcount == 2
    assert db.execute(f"{insert} UPDATE SET a = 2").rowcount == 3
    assert rows(db, "SELECT a, count(*) FROM u GROUP BY a ORDER BY a") == [(1, 5), (2, 1)]


@pytest.mark.parametrize(
    ("type_", "first", "equal"),
    [
        ("numeric", "1.50", "1.5"),
        ("float8", "NaN", "NaN"),
        ("float8", "0", "-0"),
        ("char(3)", "a", "a  "),
        ("timestamptz", "2026-01-01 12:00+00", "2026-01-01 14:00+02"),
        ("interval", "1 day", "24 hours"),
        ("uuid", "a" * 32, "A" * 32),
        ("jsonb", '{"a": 1, "b": 2}', '{"b":2,"a":1}'),
        ("int[]", "{1,NULL}", "{1,NULL}"),
    ],
)
def test_keys_conflict_when_they_are_equal_not_only_when_alike(db, type_, first, equal):
    db.execute(f"CREATE TABLE u (k {type_} NOT NULL DEFAULT '{first}', n int DEFAULT 0)")
    assert db.execute(f"INSERT INTO u VALUES (DEFAULT), ('{equal}') ON CONFLICT (k) DO NOTHING").rowcount == 1
    for row in (f"VALUES ('{equal}')", "DEFAULT VALUES"):
        db.execute(f"INSERT INTO u {row} ON CONFLICT (k) DO UPDATE SET n = u.n + 1")
    assert rows(db, "SELECT n FROM u") == [(2,)]


def test_an_upsert_changes_every_row_with_the_key(db):
    db.execute("CREATE TABLE u (a int, n int); INSERT INTO u VALUES (1, 1), (1, 2)")
    assert db.execute("INSERT INTO u VALUES (1, 10) ON CONFLICT (a) DO UPDATE SET n = u.n + excluded.n").rowcount == 2
    assert rows(db, "SELECT n FROM u ORDER BY n") == [(11,), (12,)]


def test_rows_that_are_alike_stay_apart(db):
    db.execute("CREATE TABLE u (a int); INSERT INTO u VALUES (1), (1); INSERT INTO u VALUES (1)")
    assert db.execute("UPDATE u SET a = 2 FROM (VALUES (1), (1)) v (b) WHERE a = b").rowcount == 3
    assert value(db, "SELECT sum(a) FROM u") == 6


def random_condition(generator, depth=0):
    if depth < 2 and generator.random() < 0.6:
        left, right = (random_condition(generator, depth + 1) for _ in range(2))
        forms = ["({} AND {})", "({} OR {})", "NOT ({})", "({}) IS TRUE", "({}) IS NOT FALSE", "({}) IS NULL"]
        return generator.choice(forms).format(left, right)
    forms = ["id < {}", "id >= {}", "id <> {}", "id IN (1, {})", "id NOT IN (2, {})", "id BETWEEN 2 AND {}"]
    forms += ["id % 2 < {}", "(id, n) > ({}, 20)", "id = ANY (ARRAY[4, {}])", "name IS NULL", "name LIKE 'a_%'", "true"]
    return generator.choice(forms).format(generator.choice(["0", "1", "2", "2.5", "3", "4", "NULL"]))


def test_dropping_whole_files_deletes_the_same_rows(both):
    generator = random.Random(0)
    for _ in range(80):
        sql = f"DELETE FROM t WHERE {random_condition(generator)}"
        ours, theirs = (outcome(connection, sql) for connection in both)
        assert ours == theirs and not isinstance(theirs, str), sql


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        ("DELETE FROM t", 4),
        ("DELETE FROM t WHERE id <= 3", 3),
        ("UPDATE t SET n = 1 FROM s WHERE s.id = t.id AND t.id > 2", 1),
        ("INSERT INTO t VALUES (3), (5) ON CONFLICT (id) DO UPDATE SET n = 1", 2),
        ("MERGE INTO t USING s ON s.id = t.id AND t.id > 2 WHEN MATCHED THEN DELETE", 1),
    ],
)
def test_a_file_is_not_read_when_its_bounds_settle_it(db, sql, count):
    db.execute(SETUP.split("INSERT INTO t VALUES (3")[0])
    files = "system.table_files JOIN system.tables ON id = table_id"
    Path(value(db, f"SELECT path FROM {files} WHERE schema = current_schema")).write_bytes(b"damaged")
    db.execute(SETUP[SETUP.index("INSERT INTO t VALUES (3") :])
    with db.transaction(force_rollback=True):
        assert db.execute(sql).rowcount == count


def test_loaded_rows_are_converted_as_inserted_ones_are(db):
    db.execute("CREATE TABLE u (a text); INSERT INTO u VALUES ('abcdefgh')")
    with fails_with("22001"):
        db.execute("ALTER TABLE u ALTER a TYPE varchar(3)")
    with fails_with("42804"):
        db.execute("ALTER TABLE u ALTER a TYPE uuid")


def test_copy_filters_whole_rows_before_checking_them(db):
    db.execute("CREATE TABLE u (a int NOT NULL, b int DEFAULT 2)")
    with db.cursor().copy("COPY u (a) FROM STDIN WHERE a < b") as copy:
        copy.write("1\n\\N\n3\n")
    assert rows(db, "TABLE u") == [(1, 2)]


def test_a_view_cannot_be_changed(db):
    db.execute("CREATE TABLE u (a int); CREATE VIEW v AS TABLE u")
    with fails_with("42809"):
        db.execute("DELETE FROM v")
