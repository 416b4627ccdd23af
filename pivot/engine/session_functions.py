"""Functions that act on a session: set_config, pg_sleep, pg_cancel_backend and pg_terminate_backend."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from pivot.engine.settings.changing import change_setting
from pivot.engine.system_tables import CALLER
from pivot.model.errors import RAISED_IN_SQL, Notice, PivotError, SqlState
from pivot.model.types import BOOL, FLOAT8, INT4, TEXT, SqlType
from pivot.sql.plan import Lookup

if TYPE_CHECKING:
    from pivot.engine.engine import Engine
    from pivot.engine.session import Session


def _set_config(session: Session, name: str | None, value: str | None, local: bool | None) -> str:
    if name is None:
        raise PivotError(SqlState.NULL_VALUE_NOT_ALLOWED, "SET requires parameter name")
    return change_setting(session, name, value, local=bool(local))


def _sleep(session: Session, seconds: float | None) -> str | None:
    if seconds is None:
        return None
    session.control.sleep(seconds)
    return ""


def _cancel(session: Session, pid: int | None) -> bool | None:
    if other := _backend(session, pid):
        other.cancel()
    return None if pid is None else other is not None


def _terminate(session: Session, pid: int | None) -> bool | None:
    if other := _backend(session, pid):
        other.terminate(PivotError(SqlState.ADMIN_SHUTDOWN, "terminating connection due to administrator command"))
    return None if pid is None else other is not None


def _backend(session: Session, pid: int | None) -> Session | None:
    if pid is None:
        return None
    other = session.engine.session(pid)
    if other is None:
        session.notify(Notice(f"PID {pid} is not a backend process", "WARNING", SqlState.WARNING))
    elif other.user != session.user:
        session.require_role("admin", "signal another user's connection")
    return other


_FUNCTIONS: dict[str, tuple[Callable[..., object], tuple[SqlType, ...], SqlType]] = {
    "set_config": (_set_config, (TEXT, TEXT, BOOL), TEXT),
    "pg_sleep": (_sleep, (FLOAT8,), SqlType("void")),
    "pg_cancel_backend": (_cancel, (INT4,), BOOL),
    "pg_terminate_backend": (_terminate, (INT4,), BOOL),
}


def _lookup(name: str, parameters: tuple[SqlType, ...], returns: SqlType) -> Lookup:
    """Plans are shared between sessions, so the caller's pid is read from a relation as the plan runs."""
    arguments = "".join(f", {{{n}}}" for n in range(len(parameters)))
    return Lookup(parameters, returns, f"pivot_{name}((SELECT pid FROM {{r0}}){arguments})", (CALLER,), volatile=True)


LOOKUPS = {name: (_lookup(name, parameters, returns),) for name, (_, parameters, returns) in _FUNCTIONS.items()}


def install_session_functions(engine: Engine) -> None:
    for name, (function, parameters, returns) in _FUNCTIONS.items():
        engine.database.define_function(f"pivot_{name}", _in_session(engine, function), (INT4, *parameters), returns)


def _in_session(engine: Engine, function: Callable[..., object]) -> Callable[..., object]:
    def call(*arguments: Any) -> object:
        try:
            return function(engine.session(arguments[0]), *arguments[1:])
        except PivotError as error:
            raise RuntimeError(f"{RAISED_IN_SQL}{error.sqlstate}:{error.message}") from None

    return call
