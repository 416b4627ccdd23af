"""One-, two- and three-part names over several datastores."""

import psycopg
import pytest

from tests.support.server import fails_with, rows, value


@pytest.fixture
def two(start_server, tmp_path):
    stores = {name: {"kind": "pivot", "location": str(tmp_path / name)} for name in ("home", "sales")}
    stores["home"]["default"] = True
    return start_server(datastores=stores)


def test_names_reach_across_datastores(two):
    with two.connect() as db:
        db.execute("CREATE TABLE t AS SELECT 'home' AS x")
        db.execute("CREATE TABLE sales.t AS SELECT 'sales' AS x; CREATE SCHEMA sales.eu")
        db.execute("CREATE TABLE sales.eu.t AS SELECT 'eu' AS x")
        names = ["t", "main.t", "public.t", "home.main.t", "pivot.public.t", "sales.t", "sales.main.t", "sales.eu.t"]
        assert [value(db, f"TABLE {name}") for name in names] == ["home"] * 5 + ["sales"] * 2 + ["eu"]
        assert rows(db, "SELECT * FROM t a, sales.t b") == [("home", "sales")]
        for name in ("eu.t", "nope.main.t", "sales.nope.t"):
            with fails_with("42P01", name):
                db.execute(f"TABLE {name}")


def test_a_name_that_exists_both_ways_is_an_error_that_names_both(two):
    with two.connect() as db:
        db.execute("CREATE TABLE sales.t AS SELECT 1 AS x")
        db.execute("CREATE SCHEMA sales")
        assert value(db, "TABLE sales.t") == 1
        with fails_with("42P09"):
            db.execute("CREATE TABLE sales.u (x int)")
        db.execute("CREATE TABLE home.sales.t AS SELECT 2 AS x")
        with fails_with("42P09", r"home\.sales\.t or sales\.main\.t"):
            db.execute("TABLE sales.t")


def test_each_datastore_is_a_database(two):
    for asked, given in {"pivot": "home", "postgres": "home", "home": "home", "sales": "sales"}.items():
        with two.connect(dbname=asked) as db:
            assert value(db, "SELECT current_database()") == given
    with pytest.raises(psycopg.OperationalError, match='database "other" does not exist'):
        two.connect(dbname="other")


def test_a_transaction_writes_to_one_datastore(two):
    with two.connect() as db:
        with fails_with("0A000", "cannot write to both"):
            db.execute("CREATE TABLE t (x int); CREATE TABLE sales.t (x int)")
        assert value(db, "SELECT count(*) FROM system.tables") == 0


def test_a_view_in_another_datastore_holds_up_a_drop(two):
    with two.connect() as db:
        db.execute("CREATE TABLE sales.t AS SELECT 1 AS x")
        db.execute("CREATE VIEW v AS TABLE sales.t")
        with fails_with("2BP01"):
            db.execute("DROP TABLE sales.t")
        assert value(db, "TABLE v") == 1


def test_a_near_miss_gets_a_hint(db):
    db.execute("CREATE TABLE orders (x int)")
    with fails_with("42P01", 'Did you mean "orders"'):
        db.execute("TABLE ordres")


def test_a_cached_plan_follows_its_names(db, connect):
    db.execute("CREATE TABLE t AS SELECT 1 AS x")
    assert value(db, "SELECT x FROM t") == 1
    db.execute("CREATE TEMP TABLE t AS SELECT 2 AS x")
    assert (value(db, "SELECT x FROM t"), value(connect(), "SELECT x FROM t")) == (2, 1)
    db.execute("DROP TABLE t; CREATE OR REPLACE TABLE t AS SELECT 'three' AS x")
    assert value(db, "SELECT x FROM t", None) == "three"


def test_a_datastores_folder_can_have_any_name(start_server):
    with start_server("it's [a*b?]").connect() as db:
        db.execute("CREATE TABLE t AS SELECT 1 AS x")
        assert value(db, "SELECT x + 1 FROM t") == 2
