"""Appends that wait on one table share one file and one log entry."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from pivot.engine.staging import StagedTable
from pivot.execution.database import Database
from pivot.execution.writer import write_rows
from pivot.model.catalog import Commit, TableChange, WritableDatastore
from pivot.model.errors import ConflictError, OutcomeUnknownError, PivotError

# Clients that were just answered are about to append again. A leader waits for them while they keep arriving.
_LONGEST_GAP = 0.001  # seconds
_MOST_GAPS = 10


@dataclass(eq=False)
class _Append:
    table: StagedTable
    user: str
    woken: threading.Event = field(default_factory=threading.Event)
    done: bool = False
    error: BaseException | None = None


class GroupCommit:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._waiting: dict[str, list[_Append]] = {}  # the first of each list is leading a commit
        self._clients: dict[str, int] = {}  # how many were appending to a table at its last commit, if several

    def append(self, datastore: WritableDatastore, table: StagedTable, user: str) -> None:
        """Commit a table's buffered rows, which are cast and checked already. This cannot be cancelled."""
        mine = _Append(table, user)
        with self._lock:
            queue = self._waiting.setdefault(table.entry.id, [])
            queue.append(mine)
            leads = len(queue) == 1
        if not leads:
            mine.woken.wait()
        if not mine.done:
            self._lead(datastore, mine, queue)
        if mine.error:
            raise mine.error

    def _lead(self, datastore: WritableDatastore, leader: _Append, queue: list[_Append]) -> None:
        table_id, definition = leader.table.entry.id, leader.table.base.definition
        for _ in range(_MOST_GAPS):
            if (arrived := len(queue)) >= self._clients.get(table_id, 0):
                break
            time.sleep(_LONGEST_GAP)
            if len(queue) == arrived:
                break
        with self._lock:
            group = [one for one in queue if one.user == leader.user and one.table.base.definition == definition]
        try:
            _settle(group, lambda some: self._commit(datastore, some))
        finally:
            with self._lock:
                for one in group:
                    one.done = True
                self._clients.pop(table_id, None)
                if len(queue) > 1:
                    self._clients[table_id] = len(queue)
                queue[:] = [one for one in queue if not one.done]
                if queue:
                    queue[0].woken.set()
                else:
                    del self._waiting[table_id]
            for one in group:
                one.woken.set()

    def _commit(self, datastore: WritableDatastore, group: Sequence[_Append]) -> None:
        table = group[-1].table
        rows = pa.concat_tables([batch for one in group for batch in one.table.buffered])
        files = write_rows(self._database.cursor, datastore, table.base, rows).files
        change = TableChange(table.entry, table.base, ", ".join(table.operations), files)
        try:
            datastore.commit(Commit(group[0].user, (change,)))
        except OutcomeUnknownError:
            raise
        except PivotError:
            datastore.discard(files)
            raise


def _settle(group: Sequence[_Append], commit: Callable[[Sequence[_Append]], None]) -> None:
    """Give each append its outcome. A refusal that may be the fault of one is not shared by the rest."""
    try:
        commit(group)
    except BaseException as error:
        refused = isinstance(error, PivotError) and not isinstance(error, ConflictError | OutcomeUnknownError)
        for one in group:
            if refused and len(group) > 1:
                _settle([one], commit)
            else:
                one.error = error
