"""pg_get_viewdef gives a query that has the view's rows and columns, whatever has been renamed since."""

import pytest

from tests.support.compare import outcome
from tests.support.server import value

QUERIES = [
    "SELECT a, t.b FROM t WHERE a > 0",
    "TABLE t",
    "SELECT x.a, u.a AS other FROM ONLY t x, ONLY (u), t * AS y WHERE x.b IN (SELECT b FROM t)",
    "WITH t AS (SELECT a + 1 AS a FROM t), w AS (TABLE t) SELECT * FROM t JOIN w USING (a)",
    'SELECT {schema}.t.a, {schema}."u".b FROM {schema}.t, {schema} . u',
    "SELECT c FROM inner_view",
]
RENAMES = [
    "ALTER TABLE t RENAME TO spare; ALTER TABLE u RENAME TO t; ALTER TABLE spare RENAME TO u",
    'ALTER TABLE u RENAME a TO "A a"; ALTER TABLE u RENAME b TO a; ALTER VIEW inner_view RENAME c TO d',
    "CREATE SCHEMA {schema}_other; ALTER TABLE t SET SCHEMA {schema}_other",
]


@pytest.mark.parametrize("query", QUERIES)
def test_definition_follows_renames(db, schema, query):
    query = query.format(schema=schema)
    db.execute("CREATE TABLE t AS SELECT 1 AS a, 2 AS b; CREATE TABLE u AS SELECT 3 AS a, 4 AS b")
    db.execute(f"CREATE VIEW inner_view AS SELECT a AS c FROM t; CREATE VIEW v AS {query}")
    assert value(db, "SELECT pg_get_viewdef('v')") == f" {query};"
    for rename in RENAMES:
        db.execute(rename.format(schema=schema))
        definition = value(db, "SELECT pg_get_viewdef('v')")
        assert outcome(db, definition) == outcome(db, "TABLE v"), definition
    listed = "SELECT definition FROM pg_views WHERE schemaname = current_schema() AND viewname = 'v'"
    assert value(db, listed) == definition


def test_definition_has_the_views_own_column_names(db):
    db.execute("CREATE VIEW v (x) AS SELECT 1 AS a, 2 AS b; ALTER VIEW v RENAME b TO y")
    assert outcome(db, value(db, "SELECT pg_get_viewdef('v')")) == outcome(db, "TABLE v")
