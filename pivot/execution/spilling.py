"""A second try for a query that ran out of memory."""

import duckdb


def spill_early(cursor: duckdb.DuckDBPyConnection) -> None:
    """DuckDB lets joins and sorts take nearly all memory, which can leave none for what cannot spill.

    It lasts as long as the cursor does.
    """
    cursor.execute("SET operator_memory_limit = parse_formatted_bytes(current_setting('memory_limit')) // 4 || 'B'")
