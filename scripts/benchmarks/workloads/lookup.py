"""A point lookup in a sorted table of 1,000 files, with a new key each time."""

from collections.abc import Iterator

from scripts.benchmarks.bench import Bench, files_of, new_duckdb, read_parquet, table_folder
from scripts.benchmarks.keyed import LOOKUP, asking_pivot, create_keyed, looking_up
from scripts.benchmarks.measure import Figure, alternate, require_same, versus


def run(bench: Bench) -> Iterator[Figure]:
    sizes = bench.sizes
    with bench.server() as server, new_duckdb() as duck:
        with server.connect() as connection:
            create_keyed(connection, sizes.files, sizes.rows_per_file)
        files = files_of(table_folder(server.folder / "data", "keyed"))
        require_same([[len(files)]], [[sizes.files]], "files")
        duck.execute(f"CREATE VIEW keyed AS FROM {read_parquet(files)}")
        server.kill_and_restart()
        with server.connect() as connection:
            asks = {
                "ours": asking_pivot(connection),
                "theirs": lambda key: duck.execute(LOOKUP.format("?"), [key]).fetchall(),
            }
            rows = sizes.files * sizes.rows_per_file
            for seed, work in enumerate(("from Parquet", "after `WARM`")):
                if seed:
                    connection.execute("WARM keyed")
                contestants = {name: looking_up(ask, rows, sizes.repeats, seed) for name, ask in asks.items()}
                ours, theirs = alternate(sizes.repeats, contestants).values()
                work = f"Point lookup, {sizes.files:,} files, {work}"
                yield versus(work, ours, "DuckDB given all the files", theirs, target=50, speedup=True)
