import os

import pytest

from tests.support import tpch
from tests.support.sail import answer

QUERIES = tpch.read_queries()
pytestmark = pytest.mark.skipif(not QUERIES, reason="the TPC-H queries are absent")


@pytest.fixture(scope="module")
def db(cluster_server):
    folder = cluster_server.import_directory
    tpch.generate(folder, os.environ.get("PIVOT_TEST_SCALE", "0.02"))
    with cluster_server.connect() as connection:
        connection.execute("CREATE SCHEMA tpch; SET search_path = tpch")
        for name in tpch.TABLES:
            connection.execute(f"CREATE TABLE {name} AS SELECT * FROM read_parquet('{folder / name}.parquet')")
        yield connection


@pytest.mark.parametrize("name", QUERIES)
def test_the_cluster_gives_the_local_answer(db, name):
    columns, rows = answer(db, "off", QUERIES[name])
    assert rows
    assert answer(db, "on", QUERIES[name]) == (columns, rows)
