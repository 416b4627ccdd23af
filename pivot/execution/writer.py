"""A query's rows as new Parquet files of a table: partitioned, sorted, cut to size and stored."""

import shutil
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from pivot.execution.errors import translated
from pivot.execution.small_files import is_small_and_plain, write_small_file
from pivot.execution.spilling import spill_early
from pivot.execution.written_bounds import bounds_of
from pivot.model.catalog import WritableDatastore, WrittenFile
from pivot.model.errors import PivotError, SqlState
from pivot.model.names import quote_identifier, quote_text
from pivot.model.snapshot import Column, DataFile, Scalar, Snapshot, StoredField, TableDefinition
from pivot.model.types import Field, SqlType

DEFAULT_FILE_BYTES = 64 << 20
_ROW_GROUP_ROWS = 122_880
_FEWEST_ROW_GROUP_ROWS = 2048  # DuckDB rounds up to its vector size
_PARTITION_DIGEST = quote_identifier("#partition")


@dataclass(frozen=True, slots=True)
class WriteResult:
    files: tuple[DataFile, ...]
    rows: int


def write_query(
    cursor: duckdb.DuckDBPyConnection,
    datastore: WritableDatastore,
    snapshot: Snapshot,
    sql: str,
    parameters: Mapping[str, object] | None = None,
    target_bytes: int = DEFAULT_FILE_BYTES,
    *,
    one_partition: bool = False,
    bytes_per_row: float | None = None,
) -> WriteResult:
    """`sql` yields the table's columns in order, at their declared types. If this raises, no file is left.

    Each file is sorted. Files' sort keys do not overlap if the table has no partitions or the caller knows that the
    rows are all in `one_partition`. A file ends between row groups, so `bytes_per_row` helps to cut small ones.
    """
    folder = datastore.staging_directory / uuid.uuid4().hex
    row_group_rows = _ROW_GROUP_ROWS
    if bytes_per_row:
        row_group_rows = max(_FEWEST_ROW_GROUP_ROWS, min(row_group_rows, int(target_bytes / bytes_per_row / 8)))

    def copy(group_rows: int) -> list[tuple[Any, ...]]:
        """A row group cannot spill, and rows' width is not known beforehand, so one that does not fit is cut down."""
        statement = _copy_statement(snapshot.definition, sql, folder, target_bytes, group_rows, one_partition)
        try:
            return cursor.execute(statement, parameters or None).fetchall()
        except duckdb.OutOfMemoryException:
            if group_rows <= _FEWEST_ROW_GROUP_ROWS:
                raise
        shutil.rmtree(folder, ignore_errors=True)
        spill_early(cursor)
        return copy(max(group_rows // 8, _FEWEST_ROW_GROUP_ROWS))

    stored: list[DataFile] = []
    try:
        with translated():
            for path, rows, _, _, statistics, *_ in copy(row_group_rows):
                if rows:
                    written = _written_file(snapshot.definition, Path(path), rows, statistics)
                    stored.append(datastore.store_file(snapshot, written))
    except BaseException:
        datastore.discard(stored)
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return WriteResult(tuple(stored), sum(file.rows or 0 for file in stored))


def write_rows(
    open_cursor: Callable[[], AbstractContextManager[duckdb.DuckDBPyConnection]],
    datastore: WritableDatastore,
    snapshot: Snapshot,
    rows: pa.Table,
) -> WriteResult:
    """The same for rows that are already cast and checked. A few need no cursor, which is slow to open."""
    if is_small_and_plain(snapshot.definition, rows):
        path = datastore.staging_directory / uuid.uuid4().hex
        try:
            with translated():
                file = datastore.store_file(snapshot, write_small_file(snapshot.definition, rows, path))
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        return WriteResult((file,), rows.num_rows)
    with open_cursor() as cursor:
        cursor.register("new_rows", rows.combine_chunks())
        try:
            return write_query(cursor, datastore, snapshot, "FROM new_rows")
        finally:
            cursor.unregister("new_rows")


def _copy_statement(
    definition: TableDefinition, sql: str, folder: Path, target_bytes: int, row_group_rows: int, one_partition: bool
) -> str:
    columns = definition.columns
    inputs = {column.name: f'"#rows".c{n}' for n, column in enumerate(columns)}
    outputs = [
        f"{_as_stored(inputs[column.name], column.type, column.stored)} AS {quote_identifier(column.key)}"
        for column in columns
    ]
    options = ["FORMAT parquet", "RETURN_STATS", f"FILE_SIZE_BYTES {target_bytes}", f"ROW_GROUP_SIZE {row_group_rows}"]
    if all(column.stored and column.stored.id is not None for column in columns):
        options.append(f"FIELD_IDS {{{', '.join(_field_ids(c.key, c.type, c.stored) for c in columns)}}}")
    order = ""
    if definition.partition_by and not one_partition:
        # A digest names the folder, so no value is too long or looks like NULL; the values are read from the file.
        values = ", ".join(f"CAST({inputs[name]} AS VARCHAR)" for name in definition.partition_by)
        outputs.append(f"sha256(to_json([{values}])) AS {_PARTITION_DIGEST}")
        options.append(f"PARTITION_BY ({_PARTITION_DIGEST})")
        if definition.sort_by:
            keys = {column.name: quote_identifier(column.key) for column in columns}
            options.append(f"ORDER_BY ({', '.join(keys[name] for name in definition.sort_by)})")
    elif definition.sort_by:
        order = f" ORDER BY {', '.join(inputs[name] for name in definition.sort_by)}"
    aliases = ", ".join(f"c{n}" for n in range(len(columns)))
    query = f'SELECT {", ".join(outputs)} FROM ({sql}) AS "#rows"({aliases}){order}'
    return f"COPY ({query}) TO {quote_text(str(folder))} ({', '.join(options)})"


def _children(type_: SqlType, stored: StoredField | None) -> Sequence[tuple[Field, StoredField]]:
    placed = stored.children if stored and stored.children else [StoredField(name) for name, _ in type_.fields]
    return list(zip(type_.fields, placed, strict=True))


def _renames_fields(type_: SqlType, stored: StoredField | None) -> bool:
    return any(
        (type_.name == "struct" and field.name != child.name) or _renames_fields(field.type, child)
        for field, child in _children(type_, stored)
    )


def _as_stored(value: str, type_: SqlType, stored: StoredField | None, depth: int = 0) -> str:
    """The cast is there even for a type stored as itself, so that a file never has another type than its table."""
    if not _renames_fields(type_, stored):
        return f"CAST({value} AS {type_.stored.duckdb})"
    children = _children(type_, stored)
    item = f"item{depth}"

    def child(index: int, of: str) -> str:
        field, placed = children[index]
        return _as_stored(of, field.type, placed, depth + 1)

    if type_.name == "array":
        return f"list_transform({value}, lambda {item}: {child(0, item)})"
    if type_.name == "map":
        entry = f"{{'key': {child(0, f'{item}.key')}, 'value': {child(1, f'{item}.value')}}}"
        return f"map_from_entries(list_transform(map_entries({value}), lambda {item}: {entry}))"
    fields = ", ".join(
        f"{quote_text(placed.name)}: {child(n, f'struct_extract_at({value}, {n + 1})')}"
        for n, (_, placed) in enumerate(children)
    )
    return f"CASE WHEN {value} IS NOT NULL THEN {{{fields}}} END"


def _field_ids(name: str, type_: SqlType, stored: StoredField | None) -> str:
    entries = [f"__duckdb_field_id: {stored.id}"] if stored and stored.id is not None else []
    for field, child in _children(type_, stored):
        if entry := _field_ids(child.name if type_.name == "struct" else field.name, field.type, child):
            entries.append(entry)
    return f"{quote_text(name)}: {{{', '.join(entries)}}}" if entries else ""


def _written_file(
    definition: TableDefinition, path: Path, rows: int, statistics: Mapping[str, Mapping[str, str]]
) -> WrittenFile:
    partitioned = [column for column in definition.columns if column.name in definition.partition_by]
    bounds = {
        column.key: bounds_of(column.type.stored, found)
        for column in definition.columns
        if column not in partitioned and (found := statistics.get(quote_identifier(column.key)))
    }
    return WrittenFile(path, rows, _partition_values(path, partitioned), bounds)


def _partition_values(path: Path, columns: Sequence[Column]) -> dict[str, Scalar | None]:
    if not columns:
        return {}
    with pq.ParquetFile(path) as file:
        first_row = next(file.iter_batches(1, columns=[column.key for column in columns], use_threads=False))
    values = {}
    for column in columns:
        try:
            values[column.key] = first_row[column.key][0].as_py()
        except (OverflowError, ValueError):
            raise PivotError(
                SqlState.DATETIME_FIELD_OVERFLOW,
                f'a value of partition column "{column.name}" is outside the years 1 to 9999',
            ) from None
    return values
