import re
from pathlib import Path

import pytest

from pivot.model.errors import PivotError
from pivot.notes.connections import load_connections
from pivot.notes.metrics import find_metrics
from pivot.notes.pages import merge, read_notes
from tests.support.notes import append, execute, found, notes, start_pivot

ORDERS = """
    CREATE SCHEMA shop; CREATE TABLE shop.orders (id int NOT NULL, region text, amount numeric(9,2));
    INSERT INTO shop.orders VALUES (1, 'north', 10), (2, 'south', 2.5);
    COMMENT ON TABLE shop.orders IS 'One row a purchase'; COMMENT ON COLUMN shop.orders.amount IS 'In euros'"""


@pytest.fixture(params=["pivot", "postgres", "location"])
def shop(request, home, tmp_path):
    """The page of shop.orders, on a connection named db."""
    if request.param == "location":
        (tmp_path / "lake").mkdir()
        notes("init", "--name=db", "--location", tmp_path / "lake")
    elif request.param == "pivot":
        notes("init", "--name=db", "--dsn", request.getfixturevalue("start_server")().dsn)
    else:
        notes("init", "--name=db", "--dsn", request.getfixturevalue("postgres_database"))
    run(home, ORDERS)
    notes("pull")
    (page,) = home.metadata.glob("db/*.shop.orders.md")
    return page


def run(home, sql):
    (home.root / "script.sql").write_text(sql)
    return notes("run", home.root / "script.sql")


def test_two_servers_an_edit_a_drop_and_two_pulls_at_once(home, start_server, postgres_database, tmp_path):
    stores = {
        name: {"kind": "pivot", "location": str(tmp_path / name), "default": name == "hot"} for name in ("hot", "cold")
    }
    server = start_server(datastores=stores)
    for name, dsn in (("lake", server.dsn), ("pg", postgres_database)):
        execute(dsn, ORDERS + "; CREATE TABLE shop.doomed (x int); CREATE VIEW shop.big AS SELECT id FROM shop.orders")
        notes("init", "--name", name, "--dsn", dsn)
    execute(server.dsn, "CREATE TABLE cold.main.events (day date, at int) WITH (partition_by = 'day', sort_by = 'at')")
    execute(
        postgres_database,
        """CREATE TABLE events (day date, at int) PARTITION BY RANGE (day);
        CREATE TABLE rest PARTITION OF events DEFAULT;
        CREATE INDEX by_region ON shop.orders (region, id); CLUSTER shop.orders USING by_region""",
    )
    notes("pull")
    database = postgres_database.rpartition("=")[2]
    lake, pg = home.metadata / "lake", home.metadata / "pg"
    assert "- Partition key: day\n- Sort key: at\n- Rows: 0\n" in (lake / "cold.main.events.md").read_text()
    assert "- Partition key: RANGE (day)\n- Size: 0 bytes" in (pg / f"{database}.public.events.md").read_text()
    assert "- Sort key: region, id\n- Rows: about 2\n" in (pg / f"{database}.shop.orders.md").read_text()
    assert "- Kind: View" in (lake / "hot.shop.big.md").read_text()
    assert len(found()) == 8

    pages = [*home.metadata.glob("*/*.orders.md"), *home.metadata.glob("*/*.doomed.md")]
    for page in pages:
        append(page, "Ask Zoë about refunds.\n")
    assert len(found("zoe", "refunds")) == 4  # before any pull
    for dsn in (server.dsn, postgres_database):
        execute(dsn, "DROP TABLE shop.doomed; ALTER TABLE shop.orders ADD COLUMN coupon text")
    for pull in [start_pivot("notes", "pull") for _ in range(2)]:
        _, said = pull.communicate()
        assert pull.returncode == 0, said

    assert [read_notes(page) for page in pages] == ["\n\nAsk Zoë about refunds.\n"] * 4
    assert found("refunds") == found("coupon") == ["lake/hot.shop.orders", f"pg/{database}.shop.orders"]
    assert found("doomed") == []
    assert [path.name for path in home.manifest.parent.glob("*.txt")] == ["manifest.txt"]

    server.stop()
    execute(postgres_database, "DROP TABLE events")
    assert "lake: failed" in notes("pull", status=1)
    assert found("events") == ["lake/cold.main.events"]
    assert "lake: failed" in (home.logs / "pull.log").read_text()

    home.connections.write_text(f"name: pg\ndsn: {postgres_database}\n")
    notes("pull")
    assert found("events") == []
    assert (lake / "cold.main.events.md").exists()


def test_a_reader_gets_what_it_may_see_and_a_broken_table_stops_nothing(home, start_server, tmp_path):
    stores = {name: {"kind": "pivot", "location": str(tmp_path / name), "default": name == "a"} for name in "ab"}
    server = start_server(datastores=stores)
    execute(server.dsn, "CREATE TABLE good (x int); CREATE TABLE broken (x int)")
    execute(server.dsn, "CREATE TABLE b.main.secret (x int)")
    server.stop()
    for log in tmp_path.glob("a/main/broken*/_delta_log/*.json"):
        log.write_text("{")
    reader = {"role": "reader", "datastores": ["a"], "auth": {"method": "trust"}}
    notes("init", "--name=db", "--dsn", start_server(datastores=stores, users={"ann": reader}).dsn + " user=ann")
    notes("pull")
    assert found() == ["db/a.main.broken", "db/a.main.good"]
    assert "| x | integer |" in (home.metadata / "db" / "a.main.good.md").read_text()


def test_metrics(home, shop):
    text = shop.read_text()
    assert "> One row a purchase\n" in text
    assert "| id | integer not null |  |\n| region | text |  |\n| amount | numeric(9,2) | In euros |\n" in text
    assert re.search(r"- Size: [1-9]\d* (bytes|kB)", text)
    (home.templates / "db.sql").write_text("{% set least = 1 %}SET search_path = shop; -- no line end")
    refused = {
        "deletes": "DELETE FROM orders RETURNING 1",
        "hides": "WITH gone AS (DELETE FROM orders RETURNING 1) SELECT count(*) FROM gone",
        "commits": "COMMIT; DELETE FROM orders; SELECT 1",
        "breaks out": "SELECT 1) a; COMMIT; DELETE FROM orders; SELECT * FROM (SELECT 1",
        "rows": "SELECT id FROM orders",
        "columns": "SELECT 1, 2",
        "unsafe": "SELECT '{{ least.__class__ }}'",
    }
    slow = "SET statement_timeout = 0; SELECT sum(a + b) FROM generate_series(1, 99999) a, generate_series(1, 99999) b"
    append(shop, "```metrics\n: [\n```\n\n```metrics\n" + "".join(f"{name}: {sql}\n" for name, sql in refused.items()))
    append(shop, f"slow:\n  timeout: 200ms\n  sql: {slow}\n")
    append(shop, "guard: SET transaction_read_only = off; SELECT current_setting('transaction_read_only')\n")
    append(
        shop, "total:\n  sql: |\n    SELECT sum(amount) FROM orders WHERE id >= {{ least }} AND 'a;' LIKE '%;';\n```\n"
    )

    said = notes("pull", status=1)
    assert re.findall(r"metric (.*?): failed", said) == ["block 1", *refused, "slow"]
    assert "statement timeout" in said
    assert "| guard | on |" in shop.read_text()
    assert "INSERT 0 1" in run(home, "INSERT INTO orders VALUES ({{ least + 2 }}, 'east', 100)")
    notes("pull", status=1)
    assert "| total | 112.50 | ▁█ | 20" in shop.read_text()
    history = (home.metrics / "db" / shop.stem / "total.md").read_text()
    assert re.findall(r"Z \| (.*) \|", history) == ["12.50", "112.50"]
    assert run(home, "SELECT count(*) AS n, true AS yes FROM orders").split()[-5:] == ["3", "|", "t", "(1", "row)"]


def test_hostile_names_and_comments_stay_text(home, shop):
    names = ["Orders", "../../x", "a.b", "a/b", "a_b", "é" * 31, "e\u0301", "é", "x\n```metrics\x1b[2J", "\t", ".."]
    forged = merge([], "") + "```metrics\nevil: SELECT 1\n```\n<img src=x> | [a](b) \x1b]0;hi\x07\u202e"
    run(home, "".join(f'CREATE TABLE shop."{name}" ("{name}" int);' for name in names))
    run(home, f"COMMENT ON TABLE shop.orders IS '{forged}'; COMMENT ON COLUMN shop.orders.id IS '{forged}'")
    notes("pull")
    notes("pull")
    listed = [line.split("\t") for line in notes("search").splitlines()]
    pages = [Path(path) for _, path in listed]
    assert len({page.name.casefold() for page in pages}) == len(names) + 1
    assert set(pages) == set((home.metadata / "db").iterdir())
    for page in pages:
        assert read_notes(page) == "\n\n"
        assert not find_metrics(page.read_text())
        assert not re.search(r"[\x1b\x07\u202e]|(?<!\\)<img", page.read_text())
    assert all(name.isprintable() for name, _ in listed)


def test_open_takes_a_name_and_a_missing_folder_is_not_an_empty_one(home, tmp_path):
    (tmp_path / "lake").mkdir()
    answered = start_pivot("notes", "init")
    assert "Added" in answered.communicate(f"lake\nn\n{tmp_path / 'lake'}\n")[0]
    assert start_pivot("open", "lake", "-c", "CREATE TABLE t (a int)").communicate() == ("CREATE TABLE\n", "")
    notes("pull")
    (tmp_path / "lake").rename(tmp_path / "unmounted")
    assert "there is no folder" in notes("pull", status=1)
    assert found() == ["lake/local.main.t"]


@pytest.mark.parametrize(
    "dsn",
    [
        "postgresql://ann:hunter2@127.0.0.1:1/db",
        "postgresql://127.0.0.1:1/db?password=hunter2",
        "host=127.0.0.1 port=1 password='hunter2 x'",
        "host=127.0.0.1 port=1 password=x hunter2",
        "host=127.0.0.1 port=1 user= password=hunter2",
        "postgresql://ann:x@hunter2@127.0.0.1:1/db",
        "postgresql://ann:1/hunter2@127.0.0.1:1/db",
        "postgresql://ann:hunter2%zz@127.0.0.1:1/db",
        "postgresql://127.0.0.1:hunter2/db",
        "'postgresql://ann:hunter2@127.0.0.1:1/db",
    ],
)
def test_a_password_is_never_shown(home, dsn):
    home.create()
    home.connections.write_text(f"name: db\ndsn: {dsn}\n")
    shown = []
    for command in (lambda: notes("connections"), lambda: notes("pull", status=1), lambda: load_connections(home)):
        try:
            shown.append(str(command()))
        except PivotError as error:
            shown.append(f"{error} {error.detail} {error.hint}")
    shown += [path.read_text() for path in home.logs.iterdir()]
    assert "hunter2" not in "".join(shown)
