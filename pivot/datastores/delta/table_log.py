"""The entries of a Delta table's log."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pivot.datastores.delta.log import Entry, Json, Log
from pivot.storage import Location, Storage

LOG_FOLDER = "_delta_log"


@dataclass(frozen=True, slots=True)
class TableLogEntry(Entry):
    info: Json  # the commitInfo action
    actions: Sequence[Json]

    def all(self, kind: str) -> list[Json]:
        return [action[kind] for action in self.actions if kind in action]


class TableLog(Log[TableLogEntry]):
    def __init__(self, storage: Storage, table: Location) -> None:
        super().__init__(storage, table / LOG_FOLDER)

    def parse(self, version: int, data: bytes) -> TableLogEntry:
        if not (actions := parse_actions(data)):
            raise ValueError("it is empty")
        return entry_of(version, actions)


def entry_of(version: int, actions: Sequence[Json]) -> TableLogEntry:
    info = next((action["commitInfo"] for action in actions if "commitInfo" in action), None) or {}
    own = info.get("pivot") or {}
    milliseconds = info.get("inCommitTimestamp", info.get("timestamp"))
    committed_at = own.get("time", None if milliseconds is None else milliseconds / 1000)
    return TableLogEntry(version, info.get("txnId"), tuple(own.get("siblings", ())), committed_at, info, actions)


def commit_info(operation: str, user: str | None, transaction: str, now: float, **own: object) -> Json:
    return {
        "timestamp": int(now * 1000),
        "operation": operation,
        "operationParameters": {},
        "userName": user,
        "engineInfo": "Pivot",
        "txnId": transaction,
        "pivot": {"time": now, **own},  # Delta's timestamp has only milliseconds
    }


def parse_actions(data: bytes) -> list[Json]:
    actions = [json.loads(line) for line in data.splitlines() if line.strip()]
    if not all(isinstance(action, dict) for action in actions):
        raise ValueError("a line is not an action")
    return actions


def encode_actions(actions: Iterable[Json]) -> bytes:
    return "".join(json.dumps(action, separators=(",", ":"), allow_nan=False) + "\n" for action in actions).encode()
