"""The catalog's log. Each entry holds the whole catalog, so only the newest is ever needed."""

from __future__ import annotations

import json
import uuid
from dataclasses import dataclass

from pivot.datastores.delta.log import DamagedError, Entry, Json, Log
from pivot.datastores.delta.schema import decode_field, encode_field
from pivot.datastores.delta.table_log import LOG_FOLDER
from pivot.model.catalog import Catalog, DroppedTable, SchemaEntry, TableEntry, ViewEntry, ViewSource
from pivot.model.errors import PivotError, SqlState
from pivot.model.names import MAIN_SCHEMA
from pivot.storage import Location, Storage

CATALOG = "catalog"  # the id of this log, where the others go by their tables' ids
FORMAT_VERSION = 1
OWN_FOLDER = "_pivot"


@dataclass(frozen=True, slots=True)
class CatalogEntry(Entry):
    datastore_id: str
    catalog: Catalog


class CatalogLog(Log[CatalogEntry]):
    def __init__(self, storage: Storage, root: Location) -> None:
        super().__init__(storage, root / OWN_FOLDER / "catalog")
        self._root = root

    def parse(self, version: int, data: bytes) -> CatalogEntry:
        entry = json.loads(data)
        if entry["format"] > FORMAT_VERSION:
            raise PivotError(
                SqlState.FEATURE_NOT_SUPPORTED,
                f'the datastore at "{self._root}" has format version {entry["format"]}, '
                f"and this Pivot knows only up to {FORMAT_VERSION}",
                hint="Upgrade Pivot.",
            )
        tables = [TableEntry(**table) for table in entry["tables"]]
        relations: list[TableEntry | ViewEntry] = [*tables, *map(_view, entry["views"])]
        catalog = Catalog(
            {schema["name"]: SchemaEntry(**schema) for schema in entry["schemas"]},
            {(relation.schema, relation.name): relation for relation in relations},
            tuple(DroppedTable(TableEntry(**gone["table"]), gone["dropped_at"]) for gone in entry["dropped"]),
        )
        return CatalogEntry(
            version, entry["transaction"], tuple(entry["siblings"]), entry["time"], entry["datastore"], catalog
        )

    def newest(self) -> CatalogEntry | None:
        if (version := self.latest_version()) < 0:
            return None
        if (entry := self.read(version)) is None:
            raise DamagedError(self.folder, f"the entry of version {version} is missing")
        return entry

    def newest_or_vacant(self) -> CatalogEntry | None:
        """None where a datastore may be made, which is never inside a Delta table."""
        entry = self.newest()
        if entry is None and self.storage.list(self._root / LOG_FOLDER, recursive=False):
            raise PivotError(
                SqlState.WRONG_OBJECT_TYPE,
                f'"{self._root}" is a Delta table, not a Pivot datastore',
                hint='To read it, name it as a uri in the file of a datastore of the kind "sources".',
            )
        return entry

    def newest_or_first(self, now: float) -> CatalogEntry:
        while (entry := self.newest_or_vacant()) is None:
            catalog = Catalog({MAIN_SCHEMA: SchemaEntry(MAIN_SCHEMA)})
            self.write(0, encode_catalog(CatalogEntry(0, str(uuid.uuid4()), (), now, str(uuid.uuid4()), catalog)))
        return entry


def encode_catalog(entry: CatalogEntry) -> bytes:
    catalog = entry.catalog
    relations = catalog.relations.values()
    return json.dumps(
        {
            "format": FORMAT_VERSION,
            "datastore": entry.datastore_id,
            "transaction": entry.transaction,
            "siblings": entry.siblings,
            "time": entry.committed_at,
            "schemas": [_members(schema) for schema in catalog.schemas.values()],
            "tables": [_members(table) for table in relations if isinstance(table, TableEntry)],
            "views": [_view_members(view) for view in relations if isinstance(view, ViewEntry)],
            "dropped": [{"table": _members(gone.table), "dropped_at": gone.dropped_at} for gone in catalog.dropped],
        }
    ).encode()


def same_catalog(one: Catalog, other: Catalog) -> bool:
    return (one.schemas, one.relations, one.dropped) == (other.schemas, other.relations, other.dropped)


def tables_of(catalog: Catalog) -> dict[str, TableEntry]:
    return {table.id: table for table in catalog.relations.values() if isinstance(table, TableEntry)}


def _members(record: SchemaEntry | TableEntry | ViewEntry | ViewSource) -> Json:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}


def _view_members(view: ViewEntry) -> Json:
    columns = [encode_field(column) for column in view.columns]
    return {**_members(view), "columns": columns, "sources": [_members(source) for source in view.sources]}


def _view(view: Json) -> ViewEntry:
    columns = tuple(map(decode_field, view["columns"]))
    sources = tuple(ViewSource(**_with_tuples(source)) for source in view["sources"])
    return ViewEntry(**{**_with_tuples(view), "columns": columns, "sources": sources})


def _with_tuples(record: Json) -> Json:
    def frozen(value: object) -> object:
        return tuple(map(frozen, value)) if isinstance(value, list) else value

    return {name: frozen(value) for name, value in record.items()}
