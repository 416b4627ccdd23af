import json
import os
import shutil
import subprocess
import sys
import threading

import pyarrow as pa
import pytest
import yaml
from deltalake import DeltaTable, write_deltalake

from pivot.storage import Location, Storage
from tests.support.server import fails_with, rows, value

# The full size takes a minute: PIVOT_TEST_LAKE_TABLES=1000.
BUCKET_TABLES = int(os.environ.get("PIVOT_TEST_LAKE_TABLES", 60))


def write(path, *numbers, **options):
    write_deltalake(str(path), pa.table({"n": numbers, "p": [n % 2 for n in numbers]}), **options)


def published(db):
    return [
        name
        for (name,) in rows(db, "SELECT schema || '.' || name FROM system.tables WHERE datastore = 'lake' ORDER BY 1")
    ]


@pytest.fixture
def serve(start_server, tmp_path):
    def start(*sources, secrets=None, **keys):
        entries = [{"name": f"s{n}", "template": "{layer}/{table}"} | one for n, one in enumerate(sources)]
        (tmp_path / "sources.yaml").write_text(yaml.safe_dump({"version": 1, "sources": entries}))
        local = {"kind": "pivot", "location": str(tmp_path / "local"), "default": True}
        lake = {"kind": "sources", "file": str(tmp_path / "sources.yaml"), **keys}
        return start_server(datastores={"local": local, "lake": lake}, secrets=secrets or {})

    return start


@pytest.fixture
def root(tmp_path):
    return tmp_path / "lake"


def test_which_folders_are_tables(serve, root):
    for path in (
        "top",
        "raw/t",
        "raw/t/inside",
        "raw/a/b/deep",
        "raw/a/b/c/too_deep",
        "raw/_tmp/t",
        "raw/.x/t",
        "other/t",
    ):
        write(root / path, 1)
    with serve({"uri": str(root), "include": ["raw", "top"]}).connect() as db:
        assert published(db) == ["raw.t", "raw_a_b.deep", "s0.top"]
        with fails_with("25006"):
            db.execute("INSERT INTO lake.raw.t VALUES (1, 1)")
    shell = [sys.executable, "-m", "pivot", "open", "--kind", "sources", str(root.parent / "sources.yaml")]
    done = subprocess.run([*shell, "--format", "csv", "-c", "SELECT n FROM raw.t"], capture_output=True, text=True)
    assert done.stdout.split() == ["n", "1"], done.stderr


def test_a_conflict_publishes_neither_table(serve, root):
    for path in ("a_b/t", "a/b/t", "a/b/fine", "a/T-1", "a/t_1"):
        write(root / path, 1)
    with serve({"uri": str(root)}, {"uri": str(root), "include": ["a"]}).connect() as db:
        warnings = []
        db.add_notice_handler(lambda notice: warnings.append(notice.message_detail))
        db.execute("DISCOVER lake")
        assert published(db) == ["a_b.fine"]
        with fails_with("42P01", "Several folders have this name"):
            db.execute("TABLE lake.a.t_1")
        assert sorted(map(str.split, warnings)) == [
            [f"{root}/a/T-1", f"{root}/a/t_1"],
            [f"{root}/a_b/t", f"{root}/a/b/t"],
        ]


def test_the_budget_gives_a_partial_result(serve, root):
    for name in "abcd":
        write(root / name, 1)
    with serve({"uri": str(root)}, folder_budget=3).connect() as db:
        assert rows(db, "DISCOVER lake") == [("s0", "partial", 3, 2, None)]
        assert published(db) == ["s0.a", "s0.b"]


def test_refresh_brings_commits_and_discover_brings_tables(serve, root):
    write(root / "raw/t", 1)
    with serve({"uri": str(root)}).connect() as db:
        db.execute("CREATE VIEW total AS SELECT sum(n) FROM lake.raw.t")
        assert value(db, "TABLE total") == 1
        write(root / "raw/t", 2, mode="append")
        write(root / "raw/u", 1)
        db.execute("REFRESH lake")
        assert (value(db, "TABLE total"), published(db)) == (3, ["raw.t"])
        assert value(db, "SELECT sum(n) FROM lake.raw.t FOR VERSION AS OF 0") == 1
        db.execute("DISCOVER lake")
        assert (value(db, "TABLE total"), published(db)) == (3, ["raw.t", "raw.u"])

        shutil.rmtree(root / "raw/t")
        write(root / "raw/t", 10)
        write(root / "raw/t", 20, mode="append")
        db.execute("REFRESH lake")
        assert value(db, "TABLE total") == 30

        for n in (1, 2):
            write(root / "raw/t", n, mode="append")
        DeltaTable(root / "raw/t").create_checkpoint()
        for version in range(3):
            (root / "raw/t/_delta_log" / f"{version:020}.json").unlink()
        db.execute("REFRESH lake")
        assert value(db, "TABLE total") == 33


def test_a_source_that_fails_keeps_its_tables(serve, root):
    write(root / "one/raw/t", 1)
    write(root / "two/raw/u", 2)
    with serve({"uri": str(root / "one")}, {"uri": str(root / "two")}).connect() as db:
        assert published(db) == ["raw.t", "raw.u"]
        (root / "one").rename(root / "away")
        write(root / "two/raw/v", 3)
        failed, complete = rows(db, "DISCOVER lake")
        assert (failed[1], failed[3], complete[1]) == ("failed", 1, "complete") and "does not exist" in failed[4]
        assert published(db) == ["raw.t", "raw.u", "raw.v"]
        with fails_with("58030"):
            db.execute("REFRESH lake")
        assert 'source "s0"' in value(db, "SELECT last_error FROM system.datastores WHERE name = 'lake'")


def test_a_request_joins_the_running_discovery_which_publishes_all_at_once(serve, root, monkeypatch):
    write(root / "a/t", 1)
    server = serve({"uri": str(root)})
    lake, release, list_folders = server.engine.datastores["lake"], threading.Event(), Storage.list_folders
    lake.published()
    write(root / "a/u", 1)
    write(root / "slow/deeper/t", 1)
    monkeypatch.setattr(
        Storage, "list_folders", lambda self, at: (at.name != "deeper" or release.wait()) and list_folders(self, at)
    )
    with server.connect() as db:
        first, second = lake.discover(), lake.discover()
        assert first is second and published(db) == ["a.t"]
        release.set()
        first.result()
        assert published(db) == ["a.t", "a.u", "slow_deeper.t"]


def test_a_table_cannot_point_outside_the_sources(serve, root, tmp_path):
    write(tmp_path / "private", 42)
    write(root / "t", 1)
    entry = root / "t/_delta_log" / f"{0:020}.json"
    actions = [json.loads(line) for line in entry.read_text().splitlines()]
    next(action for action in actions if "add" in action)["add"]["path"] = next(
        (tmp_path / "private").glob("*.parquet")
    ).as_uri()
    entry.write_text("\n".join(map(json.dumps, actions)))
    with serve({"uri": str(root)}).connect() as db, fails_with("42501", "outside every source"):
        db.execute("TABLE lake.s0.t")


def test_a_bucket_is_discovered_without_listing_inside_a_table(serve, bucket, monkeypatch):
    options = bucket.storage().delta_options(bucket.location)
    places = [bucket.location / f"layer{n % 3}/domain{n % 10}/table{n}" for n in range(BUCKET_TABLES)]
    for n, place in enumerate(places):
        write(place.uri, n, n + 1, partition_by=["p"], storage_options=options)
    listed: list[Location] = []
    for method in ("list", "list_folders"):
        real = getattr(Storage, method)
        monkeypatch.setattr(
            Storage, method, lambda self, at, real=real, **more: listed.append(at) or real(self, at, **more)
        )

    server = serve(
        {"uri": str(bucket.location), "template": "{layer}/{domain}/{table}"}, secrets={"key": bucket.secret()}
    )
    with server.connect() as db:
        assert rows(db, "DISCOVER lake") == [("s0", "complete", BUCKET_TABLES + 34, BUCKET_TABLES, None)]
        assert listed and not [folder for folder in listed if "table" in folder.key]
        db.execute("CREATE TABLE names AS SELECT 8 AS n, 'eight' AS name")
    assert (
        server.psql("-c", "SELECT name, p FROM lake.layer1_domain7.table7 JOIN names USING (n)").stdout == "eight|0\n"
    )
