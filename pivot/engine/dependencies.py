"""Views that depend on other relations, and the dropping that respects them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

from pivot.engine import catalog_edits
from pivot.engine.names import Found
from pivot.engine.resolver import SessionResolver
from pivot.model.catalog import ViewEntry, WritableDatastore
from pivot.model.errors import Notice, PivotError, SqlState
from pivot.sql.parsing import parse_query
from pivot.sql.planner import plan_query

if TYPE_CHECKING:
    from pivot.engine.session import Session

_MOST_LISTED = 100


def views_on(session: Session, ids: Collection[str], column_key: str | None = None) -> list[Found]:
    """The views, in any datastore, that read one of these relations directly, or that column of it."""
    datastores = [*session.engine.datastores.values(), session.temporary.datastore]
    return [
        Found(datastore, view)
        for datastore in datastores
        if isinstance(datastore, WritableDatastore)
        for view in session.transaction.catalog(datastore).relations.values()
        if isinstance(view, ViewEntry)
        and any(source.id in ids and (column_key is None or column_key in source.used) for source in view.sources)
    ]


def all_views_on(session: Session, relations: Sequence[Found]) -> list[Found]:
    """Through any number of other views."""
    seen = {found.entry.id for found in relations}
    dependents: list[Found] = []
    while more := [view for view in views_on(session, seen) if view.entry.id not in seen]:
        dependents += more
        seen.update(view.entry.id for view in more)
    return dependents


def drop(session: Session, relations: Sequence[Found], what: str, *, cascade: bool) -> None:
    dependents = all_views_on(session, relations)
    consent_to_drop(session, dependents, what, cascade=cascade)
    doomed = list(dict.fromkeys([*relations, *dependents]))
    for datastore in dict.fromkeys(found.datastore for found in doomed):
        entries = [found.entry for found in doomed if found.datastore is datastore]
        session.transaction.edit_catalog(
            session.writable(datastore, "DROP"), partial(catalog_edits.remove_relations, entries)
        )


def consent_to_drop(session: Session, dependents: Sequence[Found], what: str, *, cascade: bool) -> None:
    """Say what else goes, or refuse without CASCADE."""
    if not dependents:
        return
    visible = [
        found for found in dependents if session.temporary.is_(found.datastore) or session.may_use(found.datastore.name)
    ]
    names = [f"{found.kind} {found.entry.name}" for found in visible[:_MOST_LISTED]]
    if not cascade or len(visible) < len(dependents):
        raise PivotError(
            SqlState.DEPENDENT_OBJECTS_STILL_EXIST,
            f"cannot drop {what} because other objects depend on it",
            detail="\n".join(f"{name} depends on {what}" for name in names) or None,
            hint="Ask an admin to drop them." if cascade else "Use DROP ... CASCADE to drop the dependent objects too.",
        )
    if len(names) == 1:
        session.notify(Notice(f"drop cascades to {names[0]}"))
    else:
        detail = "\n".join(f"drop cascades to {name}" for name in names)
        session.notify(Notice(f"drop cascades to {len(dependents)} other objects", detail=detail))


def broken_views(session: Session, table: Found) -> list[Found]:
    """The views on a table that no longer give the columns that they were made with."""
    return [view for view in views_on(session, {table.entry.id}) if not _still_works(session, view)]


def require_working_views(session: Session, table: Found, action: str) -> None:
    if broken := broken_views(session, table):
        raise PivotError(
            SqlState.DEPENDENT_OBJECTS_STILL_EXIST,
            f'cannot {action} table "{table.entry.name}" because a view depends on its columns',
            detail=f"view {broken[0].entry.name} would no longer work"
            if session.may_use(broken[0].datastore.name)
            else None,
            hint="Drop the view first, and create it again afterwards.",
        )


def _still_works(session: Session, view: Found) -> bool:
    relation = SessionResolver(session).of(view)
    assert relation.view is not None
    try:
        plan = plan_query(parse_query(relation.view.query), relation.view.resolver, ())
    except PivotError:
        return False
    return [column.type for column in plan.columns] == [column.type for column in relation.columns]
