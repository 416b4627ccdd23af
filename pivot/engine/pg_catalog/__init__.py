"""pg_catalog and information_schema, and the functions that are answered from them.

Planning needs no session: a function that depends on one reads a small relation that is filled when the plan runs.
"""

from pivot.engine.pg_catalog import builtin, objects, server, standard  # noqa: F401 - they register their relations
from pivot.engine.pg_catalog.functions import lookups
from pivot.engine.pg_catalog.providers import scan
from pivot.engine.pg_catalog.shapes import SYSTEM_SCHEMAS, CatalogSource, find_relation
from pivot.engine.pg_catalog.viewer import Backend, Viewer

__all__ = ["SYSTEM_SCHEMAS", "Backend", "CatalogSource", "Viewer", "find_relation", "lookups", "scan"]
