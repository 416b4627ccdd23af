"""A change of setting, with the rules that tie some settings to the transaction."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pivot.model.errors import PivotError, SqlState

if TYPE_CHECKING:
    from pivot.engine.session import Session


def change_setting(session: Session, name: str, value: str | None, *, local: bool = False) -> str:
    """Returns the new value as SHOW gives it."""
    settings, transaction, key = session.settings, session.transaction, name.lower()
    if key == "session_authorization" and value in (None, session.user):
        return session.user
    if key in ("default_transaction_isolation", "default_transaction_read_only"):
        present = key.removeprefix("default_")  # which only the next transaction takes from its default
        settings.set(present, settings[present], local=True)
    elif key in ("transaction_isolation", "transaction_read_only"):
        before = settings[key]
        after = settings.set(key, settings[f"default_{key}"] if value is None else value, local=True)
        if after != before and after != "on" and transaction.has_read:
            what = "ISOLATION LEVEL" if key == "transaction_isolation" else "READ WRITE"
            raise PivotError(SqlState.ACTIVE_SQL_TRANSACTION, f"SET TRANSACTION {what} must be called before any query")
        return after
    return settings.set(name, value, local=local)
