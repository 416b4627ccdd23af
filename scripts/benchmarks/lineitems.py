"""Rows of `lineitem` as CSV, for Pivot and PostgreSQL to hold alike."""

from pathlib import Path

from scripts.benchmarks.bench import Bench, Connection, duckdb_over


class Lineitems:
    def __init__(self, bench: Bench, folder: Path) -> None:
        path = folder / "lineitem.csv"
        with duckdb_over(bench.tpch()) as duck:
            duck.execute(f"CREATE TABLE chosen AS FROM lineitem LIMIT {bench.sizes.rows}")
            duck.table("chosen").write_csv(str(path), header=False)
            described = duck.execute("DESCRIBE chosen").fetchall()
            self.summary = duck.execute(self.summary_of("chosen")).fetchall()
        self.rows: int = self.summary[0][0]
        self._columns = ", ".join(f"{name} {type_.replace('VARCHAR', 'text')}" for name, type_, *_ in described)
        self._csv = memoryview(path.read_bytes())

    @staticmethod
    def summary_of(table: str) -> str:
        sums = "sum(l_orderkey), sum(l_extendedprice), sum(length(l_comment))"
        return f"SELECT count(*), {sums}, min(l_shipdate), max(l_receiptdate) FROM {table}"

    def create(self, connection: Connection, table: str) -> None:
        connection.execute(f"DROP TABLE IF EXISTS {table}")
        connection.execute(f"CREATE TABLE {table} ({self._columns})")

    def copy_into(self, connection: Connection, table: str) -> None:
        with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            copy.write(self._csv)
