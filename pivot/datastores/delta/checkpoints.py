"""Finds and reads a log's checkpoints, of all three kinds."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from pivot.datastores.delta.log import DamagedError, Json, parsing
from pivot.datastores.delta.paths import resolve
from pivot.datastores.delta.statistics import INEXACT_TAG
from pivot.datastores.delta.table_log import TableLog, parse_actions
from pivot.storage import Location, NotFoundError, ObjectInfo, Storage

_NAME = re.compile(r"(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10})\.parquet|(\.[0-9a-f-]{36})\.(?:json|parquet)|\.parquet)")
HINT_FILE = "_last_checkpoint"
_KINDS = ("protocol", "metaData", "txn", "remove", "add", "sidecar")


class Checkpoint(NamedTuple):
    version: int
    parts: tuple[Location, ...]


def checkpoints_among(objects: Iterable[ObjectInfo]) -> list[Checkpoint]:
    """The complete ones, newest first."""
    groups: dict[tuple[int, int, str | None], list[Location]] = defaultdict(list)
    for info in objects:
        if found := _NAME.fullmatch(info.location.name):
            groups[int(found[1]), int(found[2] or 1), found[3]].append(info.location)
    complete = [Checkpoint(key[0], tuple(parts)) for key, parts in groups.items() if len(parts) == key[1]]
    return sorted(complete, reverse=True)


def hinted_version(log: TableLog) -> int | None:
    """Where a listing can start. It is only a hint: a writer may have died before or while it wrote it."""
    try:
        return int(json.loads(log.storage.read(log.folder / HINT_FILE))["version"])
    except (NotFoundError, ValueError, KeyError, TypeError):
        return None


def read_checkpoint(log: TableLog, checkpoint: Checkpoint) -> list[Json]:
    actions = [action for part in checkpoint.parts for action in _read_part(log.storage, part)]
    for sidecar in [action["sidecar"] for action in actions if "sidecar" in action]:
        actions += _read_part(log.storage, resolve(log.folder / "_sidecars", sidecar["path"]))
    return actions


def make_durable(storage: Storage, location: Location) -> None:
    """Other writers do not sync local files."""
    if location.is_local:
        storage.put(location, storage.read(location))


def _read_part(storage: Storage, location: Location) -> list[Json]:
    data = storage.read(location)
    with parsing(location):
        if location.name.endswith(".json"):
            return parse_actions(data)
        try:
            table = pq.ParquetFile(pa.BufferReader(data)).read(use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise DamagedError(location, str(error)) from error
        return [{kind: body} for kind in _KINDS if kind in table.column_names for body in _bodies(table[kind])]


def _bodies(column: pa.ChunkedArray) -> Iterator[Json]:
    for chunk in column.drop_null().chunks:
        fields = dict(zip((field.name for field in chunk.type), chunk.flatten(), strict=True))
        typed_statistics = fields.pop("stats_parsed", None)
        fields.pop("partitionValues_parsed", None)
        values = [_python_values(array) for array in fields.values()]
        for index, row in enumerate(zip(*values, strict=True)):
            body = {name: value for name, value in zip(fields, row, strict=True) if value is not None}
            if typed_statistics is not None and "stats" not in body:
                _take_statistics(body, typed_statistics[index])
            yield body


def _python_values(array: pa.Array) -> list[object]:
    if pa.types.is_map(array.type):
        return [None if pairs is None else dict(pairs) for pairs in array.to_pylist()]
    return list(array.to_pylist())


def _take_statistics(add: Json, typed: pa.Scalar) -> None:
    (add.get("tags") or {}).pop(INEXACT_TAG, None)  # they have been through another writer's hands
    try:
        add["stats"] = json.dumps(typed.as_py(), default=str)
    except (ValueError, OverflowError):  # a time that Python cannot hold
        return
