"""Writes Iceberg tables file by file, because no library here writes delete files or deletion vectors."""

import io
import json
import struct
import uuid
import zlib
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyroaring import BitMap64

from pivot.storage import Location, Storage

FIRST_COMMIT_MS = 1_700_000_000_000
FILE_PATH_ID, POS_ID = 2147483546, 2147483545


def field(id_, name, type_, **more):
    return {"id": id_, "name": name, "type": type_, "required": False} | {
        key.replace("_", "-"): value for key, value in more.items()
    }


def struct_type(*fields):
    return {"type": "struct", "fields": list(fields)}


class IcebergTable:
    """The methods that write a file return its manifest entry, which commit() then adds. A commit takes a minute."""

    def __init__(self, location, *fields, partition=(), storage=None, properties=None):
        self.location = Location.parse(str(location))
        self.storage = storage or Storage()
        self.manifests = []
        self.metadata = {
            "format-version": 3,
            "table-uuid": str(uuid.uuid4()),
            "location": str(self.location),
            "schemas": [],
            "partition-specs": [],
            "properties": properties or {},
            "snapshots": [],
            "snapshot-log": [],
        }
        self.set_schema(*fields)
        self.set_partition(*partition)

    def set_schema(self, *fields):
        number = self.metadata["current-schema-id"] = len(self.metadata["schemas"])
        self.metadata["schemas"].append({"schema-id": number, **struct_type(*fields)})

    def set_partition(self, *parts):
        """Each part is a source column's id and a transform."""
        number = self.metadata["default-spec-id"] = len(self.metadata["partition-specs"])
        fields = [
            {"source-id": source, "field-id": 1000 + 10 * number + i, "name": f"p{i}", "transform": transform}
            for i, (source, transform) in enumerate(parts)
        ]
        self.metadata["partition-specs"].append({"spec-id": number, "fields": fields})

    @property
    def schema(self):
        from pyiceberg.schema import Schema

        return Schema.model_validate(self.metadata["schemas"][-1])

    def data(self, columns, partition=(), bounds=True, **overrides):
        """`columns` is a dict by name, written with the schema's ids and types, or an Arrow table, written as it is."""
        table = columns if isinstance(columns, pa.Table) else self._with_ids(columns)
        entry = self._parquet(table, partition) | (self._bounds(table) if bounds else {})
        return entry | overrides

    def equality_deletes(self, columns, partition=()):
        ids = [self.schema.find_field(name).field_id for name in columns]
        return self._parquet(self._with_ids(columns), partition) | {"content": 2, "equality_ids": ids}

    def position_deletes(self, *targets, bounds=True):
        """Each target is a data file's entry and its deleted rows."""
        paths, rows = zip(*sorted((entry["file_path"], row) for entry, rows in targets for row in rows), strict=True)
        entry = self._parquet(pa.table({"file_path": paths, "pos": rows}), targets[0][0]["partition"])
        if bounds:
            entry["lower_bounds"], entry["upper_bounds"] = ({FILE_PATH_ID: paths[i].encode()} for i in (0, -1))
        return entry | {"content": 1}

    def deletion_vector(self, target, rows):
        body = bytes.fromhex("d1d33964") + BitMap64(rows).serialize()
        blob = struct.pack(">I", len(body)) + body + struct.pack(">I", zlib.crc32(body))
        about = {"referenced-data-file": target["file_path"], "cardinality": str(len(rows))}
        described = {"type": "deletion-vector-v1", "fields": [POS_ID], "snapshot-id": -1, "sequence-number": -1}
        footer = json.dumps({"blobs": [described | {"offset": 4, "length": len(blob), "properties": about}]}).encode()
        puffin = b"PFA1" + blob + b"PFA1" + footer + struct.pack("<II", len(footer), 0) + b"PFA1"
        return self._entry(puffin, "puffin", len(rows), target["partition"]) | {
            "content": 1,
            "referenced_data_file": target["file_path"],
            "content_offset": 4,
            "content_size_in_bytes": len(blob),
        }

    def commit(self, *entries, codec="deflate"):
        """Returns the snapshot's id."""
        from pyiceberg.manifest import MANIFEST_LIST_FILE_SCHEMAS

        number = len(self.metadata["snapshots"]) + 1
        snapshot_id, timestamp = 7_000_000_000_000_000_000 - number, FIRST_COMMIT_MS + 60_000 * (number - 1)
        for is_delete in (False, True):
            if group := [entry for entry in entries if bool(entry["content"]) == is_delete]:
                self.manifests.append(self._manifest(group, int(is_delete), number, snapshot_id, codec))
        manifest_list = self._store(_avro(MANIFEST_LIST_FILE_SCHEMAS[2], self.manifests, codec), "avro")
        added = [entry for entry in entries if not entry["content"]]
        summary = {
            "operation": "append" if len(added) == len(entries) else "overwrite",
            "added-data-files": str(len(added)),
            "added-records": str(sum(entry["record_count"] for entry in added)),
        }
        when = {"snapshot-id": snapshot_id, "timestamp-ms": timestamp}
        what = {"manifest-list": manifest_list, "schema-id": self.metadata["current-schema-id"], "summary": summary}
        self.metadata["snapshots"].append(when | what | {"sequence-number": number})
        self.metadata["snapshot-log"].append(when)
        self.metadata["current-snapshot-id"] = snapshot_id
        return snapshot_id

    def _manifest(self, entries, content, number, snapshot_id, codec):
        from pyiceberg.manifest import data_file_with_partition, manifest_entry_schema_with_data_file
        from pyiceberg.partitioning import PartitionSpec

        spec = PartitionSpec.model_validate(self.metadata["partition-specs"][-1])
        schema = manifest_entry_schema_with_data_file(3, data_file_with_partition(spec.partition_type(self.schema), 3))
        data = _avro(schema, [{"status": 1, "data_file": entry} for entry in entries], codec)
        counts = {f"{status}_{what}_count": 0 for status in ("existing", "deleted") for what in ("files", "rows")}
        return counts | {
            "manifest_path": self._store(data, "avro"),
            "manifest_length": len(data),
            "partition_spec_id": spec.spec_id,
            "content": content,
            "sequence_number": number,
            "min_sequence_number": number,
            "added_snapshot_id": snapshot_id,
            "added_files_count": len(entries),
            "added_rows_count": sum(entry["record_count"] for entry in entries),
        }

    def _with_ids(self, columns):
        schema = self.schema.as_arrow()
        return pa.table(columns, schema=pa.schema([schema.field(name) for name in columns]))

    def _bounds(self, table):
        from pyiceberg.conversions import to_bytes

        found = {"lower_bounds": {}, "upper_bounds": {}, "null_value_counts": {}}
        for column in self.schema.fields:
            if column.name in table.column_names and column.field_type.is_primitive:
                values = table[column.name]
                found["null_value_counts"][column.field_id] = values.null_count
                if not isinstance(values.type, pa.BaseExtensionType) and values.null_count < len(values):
                    for side, bound in zip(("lower", "upper"), pc.min_max(values).as_py().values(), strict=True):
                        found[f"{side}_bounds"][column.field_id] = to_bytes(column.field_type, bound)
        return found

    def _parquet(self, table, partition):
        buffer = io.BytesIO()
        pq.write_table(table, buffer, store_schema=False)
        return self._entry(buffer.getvalue(), "parquet", table.num_rows, partition)

    def _entry(self, data, file_format, rows, partition):
        return {
            "content": 0,
            "file_path": self._store(data, file_format),
            "file_format": file_format.upper(),
            "partition": partition,
            "record_count": rows,
            "file_size_in_bytes": len(data),
        }

    def _store(self, data, extension):
        location = self.location / f"{uuid.uuid4().hex}.{extension}"
        self.storage.put(location, data)
        return str(location)


class _KeptOpen(io.BytesIO):
    def close(self):
        pass


def _avro(schema, rows, codec):
    from pyiceberg.avro.file import AvroOutputFile

    buffer = _KeptOpen()
    output = SimpleNamespace(create=lambda overwrite: buffer)
    with AvroOutputFile(output, schema, "entry", metadata={"avro.codec": codec}) as file:
        if rows:
            file.write_block([_record(schema, row) for row in rows])
    return buffer.getvalue()


def _record(type_, value):
    from pyiceberg.typedef import Record

    if not hasattr(type_, "fields"):
        return value
    if isinstance(value, tuple):
        return Record(*value)
    return Record(*(_record(each.field_type, value.get(each.name)) for each in type_.fields))
