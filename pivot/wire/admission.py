"""How many clients may be connected, before and after they log in."""

import threading

from pivot.model.errors import PivotError, SqlState
from pivot.wire.transport import Transport

# Even a small max_connections leaves room for cancel requests and for clients that are told to go away.
_LEAST_LOGINS = 32


def _shutting_down() -> PivotError:
    return PivotError(SqlState.ADMIN_SHUTDOWN, "terminating connection because the server is shutting down")


class Admission:
    def __init__(self, max_connections: int) -> None:
        self._max_connections = max_connections
        self._max_logins = max(max_connections, _LEAST_LOGINS)
        self._lock = threading.Lock()
        self._logging_in: dict[Transport, None] = {}  # oldest first
        self._logged_in: set[Transport] = set()
        self._closed = False

    def arrive(self, transport: Transport) -> None:
        """When too many are logging in, the oldest goes, so that silent sockets cannot keep everyone else out."""
        with self._lock:
            if self._closed:
                raise _shutting_down()
            if len(self._logging_in) >= self._max_logins:
                oldest = next(iter(self._logging_in))
                del self._logging_in[oldest]
                oldest.hang_up(PivotError(SqlState.TOO_MANY_CONNECTIONS, "too many connections are logging in"))
            self._logging_in[transport] = None

    def admit(self, transport: Transport) -> None:
        with self._lock:
            if transport.farewell is not None:
                raise transport.farewell
            if len(self._logged_in) >= self._max_connections:
                raise PivotError(
                    SqlState.TOO_MANY_CONNECTIONS,
                    "sorry, too many clients already",
                    hint=f"server.max_connections is {self._max_connections}.",
                )
            del self._logging_in[transport]
            self._logged_in.add(transport)

    def leave(self, transport: Transport) -> None:
        with self._lock:
            self._logging_in.pop(transport, None)
            self._logged_in.discard(transport)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for transport in (*self._logging_in, *self._logged_in):
                transport.hang_up(_shutting_down())
