import pytest

from tests.support.server import fails_with, value


@pytest.fixture
def notices(db):
    db.execute("CREATE TABLE t (a int, b text); CREATE VIEW v AS TABLE t")
    seen = []
    db.add_notice_handler(lambda notice: seen.append((notice.severity, notice.message_primary, notice.message_hint)))
    return seen


@pytest.mark.parametrize(
    "rest",
    [
        "i ON t (a)",
        "ON t (a DESC NULLS LAST, b NULLS FIRST)",
        'CONCURRENTLY IF NOT EXISTS "I" ON ONLY t USING btree (b COLLATE "C" text_pattern_ops) INCLUDE (a)',
        "i ON t (lower(b) DESC, (a + 1)) WITH (fillfactor = 70) WHERE a > 0",
    ],
)
def test_an_index_is_accepted_and_not_built(db, notices, rest):
    assert db.execute(f"CREATE INDEX {rest}").statusmessage == "CREATE INDEX"
    ((severity, message, hint),) = notices
    assert (severity, message) == ("NOTICE", "no index is built")
    assert "sort_by" in hint
    assert value(db, "SELECT count(*) FROM pg_indexes") == 0


def test_a_unique_index_warns_as_a_key_does(db, notices):
    db.execute("CREATE UNIQUE INDEX ON t (a, b)")
    db.execute("CREATE TABLE u (a int, b text, UNIQUE (a, b))")
    assert notices[0] == notices[1]
    assert notices[0][:2] == ("WARNING", "UNIQUE (a, b) is not enforced")


def test_dropping_an_index_if_it_exists(db, notices):
    assert db.execute("DROP INDEX CONCURRENTLY IF EXISTS i").statusmessage == "DROP INDEX"
    assert notices == [("NOTICE", 'index "i" does not exist, skipping', None)]


@pytest.mark.parametrize(
    ("sql", "sqlstate"),
    [
        ("CREATE INDEX ON absent (a)", "42P01"),
        ("CREATE INDEX ON t (absent)", "42703"),
        ("CREATE INDEX ON t (a) INCLUDE (absent)", "42703"),
        ("CREATE INDEX ON v (a)", "42809"),
        ("CREATE INDEX ON t ()", "42601"),
        ("DROP INDEX i", "42704"),
        ("DROP INDEX IF EXISTS t", "42809"),
    ],
)
def test_mistakes_are_still_errors(db, notices, sql, sqlstate):
    with fails_with(sqlstate):
        db.execute(sql)
