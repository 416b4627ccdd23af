"""Runs inside a peer's own environment, so it imports nothing of Pivot's.

Each line in is JSON: first the tables' files, then queries. Each line out holds the rows and the seconds, or an error.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from decimal import Decimal
from typing import Any

Tables = dict[str, list[str]]
Ask = Callable[[str], list[Any]]


def _arrow_rows(table: Any) -> list[Any]:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


def _datafusion(tables: Tables) -> Ask:
    from datafusion import SessionContext

    context = SessionContext()
    for name, files in tables.items():
        context.register_listing_table(name, files[0].rpartition("/")[0] + "/")
    return lambda query: [row for batch in context.sql(query).collect() for row in _arrow_rows(batch)]


def _chdb(tables: Tables) -> Ask:
    from chdb.session import Session

    session = Session()
    session.query("SET join_use_nulls = 1, aggregate_functions_null_for_empty = 1, max_execution_time = 120")
    for name, files in tables.items():
        pattern = (files[0].rpartition("/")[0] + "/*.parquet").replace("\\", "\\\\").replace("'", "\\'")
        session.query(f"CREATE VIEW {name} AS SELECT * FROM file('{pattern}', Parquet)")
    return lambda query: json.loads(session.query(query, "JSONCompact").bytes())["data"]


def _buenavista(_: Tables) -> Ask:
    """It is asked over the wire. Here it answers only with its port."""
    import duckdb
    from buenavista.examples.duckdb_postgres import create

    server = create(duckdb.connect(), ("127.0.0.1", 0))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return lambda _: [[server.server_address[1]]]


def main() -> None:
    start = {"DataFusion": _datafusion, "chDB": _chdb, "buenavista": _buenavista}[sys.argv[1]]
    ask = None
    for line in sys.stdin:
        request, rows, began = json.loads(line), list[Any](), time.perf_counter()
        try:
            if ask is None:
                ask = start(request)
            else:
                rows = ask(request)
            answer = {"seconds": time.perf_counter() - began, "rows": rows}
        except Exception as error:
            answer = {"error": str(error).partition("\n")[0][:200]}
        print(json.dumps(answer, default=lambda v: float(v) if isinstance(v, Decimal) else str(v)), flush=True)


if __name__ == "__main__":
    main()
