"""The tables of an Iceberg REST catalog, read-only."""

from pivot.datastores.iceberg.datastore import IcebergDatastore

__all__ = ["IcebergDatastore"]
