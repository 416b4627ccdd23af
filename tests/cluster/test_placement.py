"""Where a query runs, and what happens when the cluster is slow, down or wrong."""

import json
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import psycopg
import pytest

from pivot.config import load_config
from pivot.model.errors import PivotError
from tests.support.sail import Sail
from tests.support.server import fails_with, rows, stopping, value, write_config
from tests.support.services import wait_until

SUM = "SELECT sum(n) FROM t"


def connect_with_table(server, count=1000):
    db = server.connect()
    db.execute(f"CREATE TABLE t AS SELECT n FROM generate_series(1, {count}) n")
    db.notices = []
    db.add_notice_handler(lambda notice: db.notices.append(notice.message_primary))
    return db


def where(db, sql):
    return rows(db, f"EXPLAIN {sql}")[0][0]


@pytest.fixture
def own_sail(tmp_path):
    with stopping(Sail(tmp_path)) as running:
        yield running


def test_the_pruned_size_and_the_setting_decide(start_server, sail):
    db = connect_with_table(start_server(cluster={"uri": sail.uri, "min_scan_bytes": 2000}), 50_000)
    db.execute("INSERT INTO t VALUES (-1)")
    small = f"{SUM} WHERE n < 0"
    assert where(db, SUM).startswith("Runs on the cluster: it scans")
    assert where(db, small).startswith("Runs on this server: it scans")
    assert where(db, "SELECT count(*) FROM t") == "Runs on this server: it reads no file"
    assert where(db, "DELETE FROM t") == "Runs on this server: only SELECT is sent to the cluster"
    db.execute("SET cluster = on")
    assert where(db, small) == "Runs on the cluster: cluster is on"
    report = value(db, f"EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) {small}")[0]
    assert (report["Runs On"], report["Plan"]["Actual Rows"], report["Scans"][0]["Files Read"]) == ("cluster", 1, 1)
    assert ".parquet" not in json.dumps(report["Plan"]["Spark SQL"])
    assert value(db, "SELECT count(*) FROM pg_class WHERE relname = 't'") == 1
    db.execute("SET cluster = off")
    assert where(db, SUM) == "Runs on this server: cluster is off"


def test_tables_that_the_cluster_cannot_read(start_server, sail):
    db = connect_with_table(start_server(cluster={"uri": sail.uri, "min_scan_bytes": 1}))
    db.execute("CREATE TEMP TABLE mine AS SELECT 1 AS n")
    assert "temporary" in where(db, "SELECT sum(n) FROM mine")
    with db.transaction(force_rollback=True):
        db.execute("INSERT INTO t VALUES (1)")
        assert "uncommitted" in where(db, SUM)
        assert value(db, SUM) == 500_501
    db.execute("DELETE FROM t WHERE n = 1000")
    assert value(db, SUM) == 499_500
    patterned = connect_with_table(start_server("a%20b", cluster={"uri": sail.uri, "min_scan_bytes": 1}))
    assert "as a pattern" in where(patterned, SUM)


def test_an_odd_path_is_read_and_a_missing_file_is_an_error(start_server, sail):
    server = start_server("it's a=b é", cluster={"uri": sail.uri})
    db = connect_with_table(server)
    db.execute("INSERT INTO t VALUES (1)")
    db.execute("SET cluster = on")
    assert value(db, SUM) == 500_501
    Path(value(db, f"EXPLAIN (VERBOSE, FORMAT JSON) {SUM}")[0]["Scans"][0]["Files"][0]).unlink()
    with fails_with("58030", "the cluster failed"):
        db.execute(SUM)


def test_a_silent_cluster_costs_one_timeout(start_server):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        uri = f"sc://127.0.0.1:{silent.getsockname()[1]}"
        cluster = {"uri": uri, "min_scan_bytes": 1, "connect_timeout": "200ms"}
        db = connect_with_table(start_server(cluster=cluster, result_cache=0))
        assert [value(db, SUM), value(db, SUM)] == [500_500, 500_500]
        assert db.notices == [f"running the query locally: the cluster at {uri[5:]} does not answer"]
        assert "did not answer" in where(db, SUM)
        db.execute("SET cluster = on")
        with fails_with("08006"):
            db.execute(SUM)


def test_a_failure_after_rows_is_an_error(start_server, own_sail):
    db = connect_with_table(start_server(cluster={"uri": own_sail.uri, "min_scan_bytes": 1}), 3000)
    stream = db.cursor().stream("SELECT a.n, b.n FROM t a, t b", size=10_000)
    next(stream)
    own_sail.stop()
    with fails_with("08006"):
        sum(1 for _ in stream)


@pytest.mark.parametrize("hangs", [False, True])
def test_cancel(start_server, own_sail, hangs):
    db = connect_with_table(start_server(cluster={"uri": own_sail.uri, "connect_timeout": "60s"}), 3000)
    db.execute("SET cluster = on")
    assert value(db, SUM) == 4_501_500
    if hangs:
        own_sail.process.send_signal(signal.SIGSTOP)
    db.execute("SET statement_timeout = 500")
    with pytest.raises(psycopg.errors.QueryCanceled):
        db.execute("SELECT max(a.n * b.n % c.n) FROM t a, t b, t c")
    own_sail.process.send_signal(signal.SIGCONT)
    wait_until(lambda: all(thread.name != "pivot-cluster" for thread in threading.enumerate()), "the release")
    db.execute("RESET statement_timeout")
    assert value(db, SUM) == 4_501_500


def test_without_the_key(db):
    db.execute("CREATE TABLE t AS SELECT 1 AS n; SET cluster = on")
    with fails_with("0A000", 'no "cluster" key'):
        db.execute(SUM)


def test_only_the_key_needs_the_extra(tmp_path):
    program = "import sys; sys.modules['pyspark'] = None; from pivot.cli import main; main()"
    path = write_config(tmp_path, cluster={"uri": "sc://127.0.0.1:1"})
    plain, clustered = (
        subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, timeout=60)
        for arguments in (["open", tmp_path / "plain", "-c", "SELECT 1"], ["server", "--config", path])
    )
    assert plain.returncode == 0
    assert "pivot-server[cluster]" in clustered.stderr
    assert "Traceback" not in clustered.stderr


def test_a_bad_address_is_refused_without_its_token(tmp_path):
    with pytest.raises(PivotError, match="sc://HOST:PORT") as raised:
        load_config(write_config(tmp_path, cluster={"uri": "spark://127.0.0.1/;token=hunter2"}))
    assert "hunter2" not in str(raised.value)
