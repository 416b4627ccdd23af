"""One aggregate again and again, with the result cache on."""

from collections.abc import Iterator

from scripts.benchmarks.bench import Bench, duckdb_over
from scripts.benchmarks.measure import Figure, alternate, answering, versus

_QUERY = """SELECT extract(year FROM l_shipdate) AS year, l_shipmode, count(*), sum(l_extendedprice * (1 - l_discount))
    FROM lineitem GROUP BY 1, 2 ORDER BY 1, 2"""


def run(bench: Bench) -> Iterator[Figure]:
    datastore = bench.tpch()
    with duckdb_over(datastore) as duck:
        expected = duck.execute(_QUERY).fetchall()
    with (
        bench.server(datastore, result_cache="256m") as server,
        server.connect() as pivot,
        duckdb_over(datastore) as duck,
    ):
        ours = answering(lambda _: pivot.execute(_QUERY).fetchall(), lambda _: expected, "dashboard")
        theirs = answering(lambda _: duck.execute(_QUERY).fetchall(), lambda _: expected, "DuckDB")
        timings = alternate(bench.sizes.runs * 6, {"ours": ours, "theirs": theirs})
    work = "A repeated aggregate, result cache on"
    yield versus(work, timings["ours"], "DuckDB on the same Parquet", timings["theirs"], target=100, speedup=True)
