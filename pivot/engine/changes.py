"""A planned change of rows, carried out: only the files that hold a changed row are written again."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from pivot.engine.binding import BoundQuery, bind, evaluator_for
from pivot.engine.results import Outcome
from pivot.engine.running import KeptRows, cursor_for
from pivot.execution.counting import live_rows
from pivot.execution.pruning import files_fully_matching
from pivot.execution.writer import write_query
from pivot.model.catalog import TableEntry, WritableDatastore
from pivot.model.errors import ConflictError
from pivot.model.names import Name
from pivot.model.snapshot import DataFile, Snapshot
from pivot.model.types import Value
from pivot.sql.changes import Action, ChangePlan

if TYPE_CHECKING:
    from pivot.engine.session import Session

_LEADING = 3  # a change's action, file and row come before its values


@dataclass(frozen=True, slots=True)
class Target:
    datastore: WritableDatastore
    entry: TableEntry
    operation: str


def open_target(
    session: Session, name: Name, operation: str, *, take_turn: bool = False, hold_off_appends: bool = False
) -> Target:
    """The table of this name, once it is known that the session may write to it."""
    table = session.names.table(name)
    datastore = session.writable(table.datastore, operation)
    if take_turn:
        session.transaction.take_turn(datastore, table.entry, hold_off_appends=hold_off_appends)
        if session.names.table(name).entry.id != table.entry.id:
            raise ConflictError(f'Another transaction replaced table "{table.entry.name}".')
    datastore.check_writable(session.transaction.staged(datastore, table.entry).defined)
    return Target(datastore, table.entry, operation)


def append_query(session: Session, target: Target, query: BoundQuery) -> int:
    """Add the rows of a query that yields the table's columns."""
    transaction, datastore = session.transaction, target.datastore
    defined = transaction.staged(datastore, target.entry).defined
    with cursor_for(session, query) as cursor:
        written = transaction.files.track(
            datastore, write_query(cursor, datastore, defined, query.sql, query.parameters)
        )
    if written.files:
        transaction.replace_files(datastore, target.entry, target.operation, added=written.files)
    return written.rows


def apply_change(session: Session, target: Target, change: ChangePlan, values: Sequence[Value], tag: str) -> Outcome:
    snapshot = session.transaction.snapshot(target.datastore, target.entry)
    dropped = _dropped_unread(session, snapshot, change, values)

    def narrow(scan: int, files: Sequence[int]) -> Sequence[int]:
        return [index for index in files if index not in dropped] if dropped and scan == change.exact_scan else files

    changes = KeptRows(session, bind(session, change.plan, values, narrow))
    try:
        _stage(session, target, snapshot, change, changes, [snapshot.files[index] for index in dropped])
    except BaseException:
        changes.close()
        raise
    count = changes.count + sum(dropped.values())
    if change.returning is None:
        changes.close()
        return Outcome(f"{tag} {count}", rows_changed=count)
    first = len(change.plan.columns) - len(change.returning)
    returned = changes.select(f"SELECT {_columns(first, len(change.returning))} FROM kept")
    outcome = Outcome(f"{tag} {count}", change.returning, returned, rows_changed=count)
    outcome.on_close.append(changes.close)
    return outcome


def _dropped_unread(
    session: Session, snapshot: Snapshot, change: ChangePlan, values: Sequence[Value]
) -> dict[int, int]:
    """The files whose bounds prove that a DELETE takes every row, with how many rows that is."""
    if change.exact_scan is None:
        return {}
    predicate = change.plan.scans[change.exact_scan].predicate
    matching = files_fully_matching(snapshot, predicate, evaluator_for(session, values))
    return {index: rows for index in matching if (rows := live_rows(snapshot.files[index])) is not None}


def _stage(
    session: Session,
    target: Target,
    snapshot: Snapshot,
    change: ChangePlan,
    changes: KeptRows,
    removed: list[DataFile],
) -> None:
    columns = [column.name for column in snapshot.definition.columns]
    tables: dict[str, object] = {}
    inserts = change.appends_only
    if change.appends_only:
        sql = f"SELECT {_columns(0, len(columns))} FROM kept"
    else:
        with changes.cursor() as cursor:
            per_file: dict[int | None, int] = dict(
                cursor.execute("SELECT c1, count(*) FROM kept GROUP BY c1").fetchall()
            )
        inserts = None in per_file
        touched = sorted(index for index in per_file if index is not None)
        removed += [snapshot.files[index] for index in touched]
        sql = f"SELECT {_columns(_LEADING, len(columns))} FROM kept WHERE c0 <> {Action.DELETE.value}"
        if partly := [index for index in touched if per_file[index] != live_rows(snapshot.files[index])]:
            old = session.engine.scanner.scan(snapshot, partly, columns, True, session.time_zone)
            tables.update(old.tables)
            aliases = ", ".join(f"o{n}" for n in range(len(columns)))
            sql = (
                f"SELECT {aliases} FROM {old.sql} AS old({aliases}, old_file, old_row)"
                f" ANTI JOIN kept ON c1 = old_file AND c2 = old_row UNION ALL {sql}"
            )
    added: Sequence[DataFile] = ()
    if changes.count:
        with changes.cursor(tables) as cursor:
            written = write_query(cursor, target.datastore, snapshot, sql)
        added = session.transaction.files.track(target.datastore, written).files
    if removed or added:
        session.transaction.replace_files(
            target.datastore,
            target.entry,
            target.operation,
            removed,
            added,
            depends_on_all_rows=change.depends_on_all_rows and inserts,
        )


def _columns(first: int, count: int) -> str:
    return ", ".join(f"c{n}" for n in range(first, first + count))
