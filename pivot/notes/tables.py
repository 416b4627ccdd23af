"""What a database says of its tables: pg_catalog anywhere, and `system` too where it is Pivot."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from pivot.model.errors import PivotError, SqlState
from pivot.model.names import TableName, quote_text
from pivot.notes.links import Link, read_only

_TIMEOUT = 300
_KINDS = {"r": "Table", "p": "Table", "v": "View", "m": "Materialized view", "f": "Foreign table"}

_WANTED = """
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace {}
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
        AND left(n.nspname, 3) <> 'pg_' AND n.nspname <> 'information_schema'"""
_COMMENT = """
    LEFT JOIN pg_catalog.pg_description d
    ON d.objoid = c.oid AND d.classoid = 'pg_catalog.pg_class'::regclass AND d.objsubid = """
_TABLES = f"""
    SELECT n.nspname, c.relname, c.relkind, d.description {_WANTED.format(_COMMENT + "0")}
        AND pg_catalog.has_schema_privilege(n.oid, 'USAGE')"""
_COLUMNS = f"""
    SELECT n.nspname, c.relname, a.attname, pg_catalog.format_type(a.atttypid, a.atttypmod), a.attnotnull, d.description
    {_WANTED.format("JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid" + _COMMENT + "a.attnum")}
        AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum"""
_PIVOT_STORAGE = """
    SELECT "schema", name, array_to_string(partition_key, ', '), array_to_string(sorting_keys, ', '), total_rows,
        pg_size_pretty(bytes)
    FROM system.tables WHERE datastore = """
_POSTGRES_STORAGE = f"""
    SELECT n.nspname, c.relname, pg_catalog.pg_get_partkeydef(c.oid),
        (SELECT string_agg(pg_catalog.pg_get_indexdef(i.indexrelid, k, true), ', ' ORDER BY k)
         FROM pg_catalog.pg_index i, generate_series(1, i.indnkeyatts) k WHERE i.indrelid = c.oid AND i.indisclustered),
        CASE WHEN c.reltuples >= 0 THEN 'about ' || c.reltuples::bigint END,
        pg_size_pretty(coalesce(
            (SELECT sum(pg_catalog.pg_total_relation_size(relid)) FROM pg_catalog.pg_partition_tree(c.oid)),
            pg_catalog.pg_total_relation_size(c.oid)))
    {_WANTED.format("")} AND c.relkind IN ('r', 'p', 'm')"""


class Column(NamedTuple):
    name: str
    type: str
    comment: str


@dataclass(frozen=True)
class Table:
    name: TableName
    kind: str
    comment: str
    columns: list[Column]
    facts: dict[str, str]  # keys and size, by the labels that a page gives them


def datastores(link: Link) -> list[str]:
    """All that the user may see of a Pivot server, and of PostgreSQL the database that the dsn names."""
    query = "SELECT name FROM system.datastores ORDER BY name" if _is_pivot(link) else "SELECT current_database()"
    return [name for (name,) in link.rows(query)]


def read_tables(link: Link, datastore: str) -> list[Table]:
    is_pivot, quoted = _is_pivot(link), quote_text(datastore)
    with read_only(link, _TIMEOUT):
        listed = [row for row in link.rows(_TABLES) if not (is_pivot and row[0] == "system")]
        if is_pivot and not listed:  # a catalog that is down must not pass for an empty one
            for (error,) in link.rows(f"SELECT last_error FROM system.datastores WHERE name = {quoted}"):
                if error:
                    raise PivotError(SqlState.CONNECTION_FAILURE, error)
        columns = defaultdict(list)
        for schema, table, name, type_, required, comment in link.rows(_COLUMNS):
            columns[schema, table].append(Column(name, type_ + " not null" * (required == "t"), comment or ""))
        facts = {}
        for schema, table, *values in link.rows(_PIVOT_STORAGE + quoted if is_pivot else _POSTGRES_STORAGE):
            labelled = zip(("Partition key", "Sort key", "Rows", "Size"), values, strict=True)
            facts[schema, table] = {label: value for label, value in labelled if value}
    return [
        Table(
            TableName(datastore, schema, table),
            _KINDS[kind],
            comment or "",
            columns[schema, table],
            facts.get((schema, table), {}),
        )
        for schema, table, kind, comment in listed
    ]


def _is_pivot(link: Link) -> bool:
    return "(Pivot " in link.rows("SHOW server_version")[0][0]
