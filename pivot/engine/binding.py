"""A Plan with its holes filled: each table pinned, pruned and turned into a scan."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import pyarrow as pa

from pivot.engine import parameters
from pivot.engine.admission import weight
from pivot.engine.built_in import built_in_rows
from pivot.engine.names import Table
from pivot.engine.resolver import Files
from pivot.execution.pruning import Evaluator, prune
from pivot.model.names import TableName
from pivot.model.predicate import AllOf, AnyOf, Anything, Predicate
from pivot.model.snapshot import Snapshot
from pivot.model.types import Value
from pivot.sql.plan import Plan, Scan

if TYPE_CHECKING:
    from pivot.engine.session import Session


@dataclass(frozen=True, slots=True)
class TableScan:
    name: TableName
    snapshot: Snapshot
    files: Sequence[int]
    source: str


@dataclass(eq=False)
class BoundQuery:
    plan: Plan  # it also keeps the scratch files of file functions alive
    sources: list[str] = field(default_factory=list)
    parameters: dict[str, Value] = field(default_factory=dict)
    tables: dict[str, object] = field(default_factory=dict)  # to register on the cursor that runs it
    scans: list[TableScan] = field(default_factory=list)
    heavy_bytes: int = 0  # about how much it reads that may have to be sorted, joined or grouped
    likely_in_memory: bool = True  # of every file that it opens
    reads_files: bool = False
    keep_alive: list[object] = field(default_factory=list)

    @property
    def sql(self) -> str:
        return self.plan.sql(self.sources)


@dataclass(eq=False)
class GivenRows:
    """The source of a relation whose rows the caller brings, as COPY does."""

    rows: pa.Table | None = None


def snapshot_of(session: Session, scan: Scan) -> Snapshot | None:
    """None if the scan is not of a table."""
    source = scan.relation.source
    if isinstance(source, Table):
        return session.transaction.snapshot(*source)
    return source if isinstance(source, Snapshot) else None


def evaluator_for(session: Session, values: Sequence[Value]) -> Evaluator:
    return Evaluator(values, session.time_zone, lambda sql: parameters.compute(session, sql, values))


def bind(
    session: Session,
    plan: Plan,
    values: Sequence[Value],
    narrow: Callable[[int, Sequence[int]], Sequence[int]] | None = None,
) -> BoundQuery:
    """`narrow` may leave more files out of a scan, given its index and the files that can match."""
    query = BoundQuery(plan, parameters=parameters.bound(session, plan.bound_names, values))
    evaluator = evaluator_for(session, values)
    for number, scan in enumerate(plan.scans):
        if snapshot := snapshot_of(session, scan):
            scan = under_present_names(scan, snapshot)
            files = prune(snapshot, scan.predicate, evaluator)
            if narrow:
                files = narrow(number, files)
            query.sources.append(_scan_table(session, query, scan, snapshot, files))
        else:
            query.sources.append(_scan_other(session, query, scan, values))
    for table_scan in query.scans:
        count_files(session, table_scan.snapshot, table_scan.files)
    return query


def count_files(session: Session, snapshot: Snapshot, read: Sequence[int]) -> None:
    if record := session.record:
        record.files_read += len(read)
        record.files_skipped += len(snapshot.files) - len(read)


def _scan_table(session: Session, query: BoundQuery, scan: Scan, snapshot: Snapshot, files: Sequence[int]) -> str:
    engine, table, hot = session.engine, scan.relation.source, None
    if not scan.row_identity:
        committed = isinstance(table, Table) and session.transaction.sees_committed(*table)
        hot = engine.hot.scan(snapshot, files, scan.columns, session.time_zone, committed=committed)
    if hot:
        source = hot.source
        query.keep_alive.append(hot.copies)
        described = f"hot copy and {hot.parquet_files} Parquet" if hot.parquet_files else "hot copy"
    else:
        source = engine.scanner.scan(snapshot, files, scan.columns, scan.row_identity, session.time_zone)
        described = "Parquet"
    query.tables.update(source.tables)
    query.likely_in_memory &= source.likely_in_memory
    query.heavy_bytes += weight(scan, snapshot, files)
    query.scans.append(TableScan(scan.relation.name, snapshot, files, described))
    return source.sql


def _scan_other(session: Session, query: BoundQuery, scan: Scan, values: Sequence[Value]) -> str:
    source = scan.relation.source
    if isinstance(source, Files):
        query.reads_files, query.likely_in_memory = True, False
        for notice in source.opened.notices:
            session.notify(notice)
        return source.opened.sql(scan.columns)
    columns = {column.name: (place, column.type) for place, column in enumerate(scan.relation.columns)}
    if isinstance(source, GivenRows) and source.rows is not None:
        rows = source.rows.select([columns[name][0] for name in scan.columns] or [0])
    else:
        rows = built_in_rows(session, scan, values)
    name = f"rows_{len(query.tables)}"
    query.tables[name] = rows.rename_columns([f"c{n}" for n in range(rows.num_columns)])
    outputs = ", ".join(f"CAST(c{n} AS {columns[column][1].duckdb})" for n, column in enumerate(scan.columns))
    return f"(SELECT {outputs or 1} FROM {name})"


def under_present_names(scan: Scan, snapshot: Snapshot) -> Scan:
    """A view knows a table's columns by the names that they had when it was made."""
    if scan.relation.columns is snapshot.definition.columns:
        return scan
    present = {column.key: column.name for column in snapshot.definition.columns}
    renamed = {column.name: present[column.key] for column in scan.relation.columns}
    return replace(
        scan, columns=tuple(renamed[name] for name in scan.columns), predicate=_renamed(scan.predicate, renamed)
    )


def _renamed(predicate: Predicate, names: Mapping[str, str]) -> Predicate:
    if isinstance(predicate, AllOf | AnyOf):
        return replace(predicate, parts=tuple(_renamed(part, names) for part in predicate.parts))
    return predicate if isinstance(predicate, Anything) else replace(predicate, column=names[predicate.column])
