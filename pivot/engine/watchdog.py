"""One thread that enforces every session's timeouts and notices clients that have left."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from pivot.engine.api import TransactionStatus
from pivot.engine.control import canceled
from pivot.model.errors import PivotError, SqlState

if TYPE_CHECKING:
    from pivot.engine.session import Session

log = logging.getLogger(__name__)

_INTERVAL = 0.05


class Watchdog:
    def __init__(self, sessions: Callable[[], Iterable[Session]]) -> None:
        self._sessions = sessions
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="pivot-watchdog", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _watch(self) -> None:
        while not self._stopping.wait(_INTERVAL):
            for session in self._sessions():
                try:
                    _inspect(session, time.monotonic())
                except Exception:
                    log.exception("could not check connection %d", session.pid)


def _inspect(session: Session, now: float) -> None:
    control, settings = session.control, session.settings
    idle_since, deadline = control.idle_since, control.deadline
    if idle_since is None:
        if control.stopped:
            control.interrupt()
        elif deadline is not None and now > deadline:
            control.stop(canceled("statement timeout"))
        elif session.client_gone and session.client_gone():
            control.stop(canceled("the client's departure"))
    elif session.status is not TransactionStatus.IDLE:
        if 0 < settings.idle_in_transaction_timeout < now - idle_since:
            message = "terminating connection due to idle-in-transaction timeout"
            session.terminate(PivotError(SqlState.IDLE_IN_TRANSACTION_SESSION_TIMEOUT, message))
    elif 0 < settings.idle_timeout < now - idle_since:
        message = "terminating connection due to idle-session timeout"
        session.terminate(PivotError(SqlState.IDLE_SESSION_TIMEOUT, message))
