"""Locations, credentials, object reads and conditional writes."""

from pivot.model.location import Location
from pivot.storage.backend import ObjectInfo
from pivot.storage.errors import AlreadyExistsError, NotFoundError, StorageError, UncertainWriteError
from pivot.storage.local import TEMPORARY_PREFIX
from pivot.storage.storage import Storage
from pivot.storage.vending import VendedCredentials

__all__ = [
    "TEMPORARY_PREFIX",
    "AlreadyExistsError",
    "Location",
    "NotFoundError",
    "ObjectInfo",
    "Storage",
    "StorageError",
    "UncertainWriteError",
    "VendedCredentials",
]
