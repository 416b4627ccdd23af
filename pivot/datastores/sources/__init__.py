"""A read-only datastore of the Delta tables that lie under some folders, whoever wrote them."""

from pivot.datastores.sources.datastore import SourcesDatastore
from pivot.datastores.sources.report import Conflict, Discovery, FoundTable, SourceReport

__all__ = ["Conflict", "Discovery", "FoundTable", "SourceReport", "SourcesDatastore"]
