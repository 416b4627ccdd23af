"""Pivot's own read-write datastore, and the reading of any one Delta table."""

from pivot.datastores.delta.datastore import DeltaDatastore
from pivot.datastores.delta.table import DeltaTableReader

__all__ = ["DeltaDatastore", "DeltaTableReader"]
