"""A real catalog, whose tables pyiceberg writes."""

import pyarrow as pa

from pivot.config import S3Secret
from pivot.model.snapshot import AsOf
from pivot.storage import Storage
from tests.support.iceberg_catalog import IcebergLake


def test_appends_deletes_and_evolution(seaweed):
    from pyiceberg.types import StringType

    writer = seaweed.writer()
    writer.create_namespace("shop")
    rows = pa.table({"id": [1, 2, 3], "region": ["a b", "a b", "c/d"]})
    table = writer.create_table("shop.orders", rows.schema)
    table.append(rows)
    first = table.current_snapshot().snapshot_id
    storage = Storage({"lake": S3Secret(**seaweed.secret)})
    lake = IcebergLake(seaweed.uri, storage=storage, properties=seaweed.datastore["properties"])
    assert lake.rows(snapshot=lake.snapshot("orders", "shop")) == [(1, "a b"), (2, "a b"), (3, "c/d")]

    table.delete("id = 2")
    table.update_spec().add_identity("region").commit()
    table.update_schema().rename_column("id", "number").add_column("note", StringType()).commit()
    table.append(pa.table({"number": [4, 5], "region": ["a b", "é%2F"], "note": ["x", None]}))
    lake.datastore.refresh()
    expected = [(1, "a b", None), (3, "c/d", None), (4, "a b", "x"), (5, "é%2F", None)]
    assert lake.rows(snapshot=lake.snapshot("orders", "shop")) == expected

    entry = lake.entry("orders", "shop")
    assert lake.rows("id", snapshot=lake.datastore.snapshot_as_of(entry, AsOf(version=first))) == [(1,), (2,), (3,)]
    history = [(each.operation, each.rows_added, each.rows_removed) for each in lake.datastore.history(entry)]
    assert history == [("APPEND", 3, 0), ("OVERWRITE", 2, 3), ("APPEND", 2, 0)]
