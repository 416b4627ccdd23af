"""Whether a change still holds on a table's newest version, and the actions that make it."""

from __future__ import annotations

from collections.abc import Sequence

from pivot.datastores.delta import placement, protocol, retention
from pivot.datastores.delta.files import RUN_TAG, Custody, key_of, record_of, remove_action
from pivot.datastores.delta.history import rows_in
from pivot.datastores.delta.log import Json
from pivot.datastores.delta.table_format import DROPPED_AT, TableFormat, format_of, with_property
from pivot.datastores.delta.version import TableVersion
from pivot.model.catalog import TableChange
from pivot.model.errors import ConflictError, PivotError, SqlState


def is_new(change: TableChange) -> bool:
    return change.base.version < 0


def is_empty(change: TableChange) -> bool:
    return not (is_new(change) or change.added or change.removed or change.redefined or change.app_version)


def can_conflict(change: TableChange) -> bool:
    """An append holds whatever rows others add or remove."""
    depends = change.removed or change.redefined or change.depends_on_all_rows or change.app_version
    return bool(depends or restored_files(change)) and not is_new(change) and not is_empty(change)


def restored_files(change: TableChange) -> bool:
    return any(record_of(file).custody is Custody.LOGGED for file in change.added)


def reshapes(change: TableChange) -> bool:
    return bool(
        change.redefined and not placement.accepts_files_of(format_of(change.base), format_of(change.redefined))
    )


def require_fresh_files(change: TableChange, current: TableVersion | None, now: float) -> None:
    """Vacuum takes a file that no log names once it is older than the orphan window. A new table has the default."""
    limit = (retention.orphan_window(current.format.definition) if current else retention.DEFAULT_DATA_RETENTION) / 2
    for file in change.added:
        custody = record_of(file).custody
        if custody in (Custody.DISCARDED, Custody.OFFERED):
            raise PivotError(SqlState.INTERNAL_ERROR, "a file cannot be committed twice, or after it was discarded")
        if custody is Custody.STAGED and now - file.written_at > limit:
            raise PivotError(
                SqlState.SNAPSHOT_TOO_OLD,
                f'the transaction began to write to "{change.table.name}" more than {retention.describe(limit)} ago',
                detail="Vacuum could take its files, so nothing was committed.",
                hint="Run it again. A longer data_retention on the table allows longer transactions.",
            )


def require_no_conflict(change: TableChange, current: TableVersion) -> None:
    table, base = f'Table "{change.table.name}"', format_of(change.base)
    current.format.require_writable()
    if current.format.append_only and change.removed and change.data_change:
        raise PivotError(
            SqlState.FEATURE_NOT_SUPPORTED, f'cannot change rows of "{change.table.name}": delta.appendOnly is set'
        )
    if not base.has_same_columns(current.format) or (change.redefined and _settings(base) != _settings(current.format)):
        raise ConflictError(f"{table} was altered.")
    if any(key_of(file) not in current.files for file in change.removed):
        raise ConflictError(f"{table} had the same rows changed or compacted.")
    if change.depends_on_all_rows and current.rows_added_in > change.base.version:
        raise ConflictError(f"{table} had rows added or changed.")
    if reshapes(change) and (current.files_added_in > change.base.version or _keeps_unreadable_files(change, current)):
        raise ConflictError(f"{table} had files added under its old definition.")
    if change.app_version:
        app, version = change.app_version
        if app in current.app_versions and current.app_versions[app] >= version:
            raise ConflictError(f'{table} already has version {current.app_versions[app]} of "{app}".')


def actions_of(change: TableChange, current: TableFormat | None, transaction: str, now: float) -> list[Json]:
    """All but the commitInfo. `current` is None for a new table."""
    actions: list[Json] = []
    if change.redefined or current is None:
        wanted = format_of(change.redefined or change.base)
        if current is None or not protocol.writer_features(wanted.protocol) <= protocol.writer_features(
            current.protocol
        ):
            actions.append({"protocol": wanted.protocol})
        actions.append({"metaData": with_property(wanted.metadata, DROPPED_AT, None)})
    if change.app_version:
        app, version = change.app_version
        actions.append({"txn": {"appId": app, "version": version, "lastUpdated": int(now * 1000)}})
    actions += [{"remove": remove_action(file, change.data_change, now)} for file in change.removed]
    for file in change.added:
        add = {**record_of(file).add, "dataChange": change.data_change}
        if not change.data_change and record_of(file).custody is Custody.STAGED:
            add["tags"] = {**(add.get("tags") or {}), RUN_TAG: transaction}
        actions.append({"add": add})
    return actions


def with_dropped_at(actions: Sequence[Json], current: TableFormat, dropped_at: float | None) -> list[Json]:
    """The same actions, also closing the log or opening it again."""
    metadata = next((action["metaData"] for action in actions if "metaData" in action), current.metadata)
    milliseconds = None if dropped_at is None else str(int(dropped_at * 1000))
    others = [action for action in actions if "metaData" not in action]
    return [{"metaData": with_property(metadata, DROPPED_AT, milliseconds)}, *others]


def rows_removed(change: TableChange) -> int | None:
    return rows_in(record_of(file).add for file in change.removed)


def _keeps_unreadable_files(change: TableChange, current: TableVersion) -> bool:
    if not change.redefined or not placement.needing_rewrite(current.format, format_of(change.redefined)):
        return False
    return not {*change.removed, *change.redefined.files}.issuperset(current.files.values())


def _settings(table_format: TableFormat) -> object:
    """What a redefinition replaces. A checkpoint may spell the same metadata otherwise."""
    properties = {name: value for name, value in table_format.properties.items() if name != DROPPED_AT}
    return table_format.definition, properties, protocol.writer_features(table_format.protocol)
