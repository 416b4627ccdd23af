"""has_table_privilege() and its kin. What a user may do follows from the role and the list of datastores."""

from collections.abc import Iterator

from pivot.engine.pg_catalog.functions.names import (
    FUNCTION_NAMES,
    RELATION_NAMES,
    SCHEMA_NAMES,
    TYPE_NAMES,
    USER_NAMES,
    relation_oid,
)
from pivot.engine.pg_catalog.functions.registry import define, find, or_missing
from pivot.engine.pg_catalog.inventory import Inventory
from pivot.engine.pg_catalog.oids import oids_for
from pivot.engine.pg_catalog.providers import from_inventory, from_session
from pivot.engine.pg_catalog.server import is_admin, may_use, may_write
from pivot.engine.pg_catalog.shapes import SYSTEM_SCHEMAS, Row, internal
from pivot.engine.pg_catalog.viewer import Viewer
from pivot.model.errors import SqlState
from pivot.sql.plan import Relation

_USERS = internal("users", "oid:oid name:name current:bool admin:bool reads:bool writes:bool databases:_name")
_TABLES = internal("writable tables", "oid:oid writable:bool")
_SCHEMAS = internal("writable schemas", "oid:oid name:name writable:bool")
_DATABASES = internal("writable databases", "oid:oid name:name writable:bool")


@from_session(_USERS)
def _users(viewer: Viewer) -> Iterator[Row]:
    for name, oid in oids_for("user", viewer.users()).items():
        yield {
            "oid": oid,
            "name": name,
            "current": name == viewer.user,
            "admin": is_admin(viewer, name),
            "reads": may_use(viewer, name, viewer.database),
            "writes": may_write(viewer, name),
            "databases": [database for database in viewer.databases() if may_use(viewer, name, database)],
        }


@from_inventory(_TABLES)
def _tables(inventory: Inventory) -> Iterator[Row]:
    return ({"oid": item.oid, "writable": inventory.accepts_rows(item)} for item in inventory.items)


@from_inventory(_SCHEMAS)
def _schemas(inventory: Inventory) -> Iterator[Row]:
    for name, schema in inventory.schemas.items():
        yield {"oid": schema.oid, "name": name, "writable": inventory.writable and name not in SYSTEM_SCHEMAS}


@from_inventory(_DATABASES)
def _databases(inventory: Inventory) -> Iterator[Row]:
    for name, oid in oids_for("database", inventory.databases).items():
        yield {"oid": oid, "name": name, "writable": inventory.writable or name != inventory.database}


def _asks(privileges: str) -> str:
    """Whether the list of privileges has one of these. None can be granted on, so WITH GRANT OPTION never matches."""
    return f"regexp_matches({{privilege}}, '(?i)(^|,)\\s*({privileges})\\s*(,|$)')"


def _define(name: str, objects: dict[str, str], test: str, *relations: Relation) -> None:
    """`objects` gives the object's OID for each way to name it. `test` reads the user as `u` and the object as `o`."""
    for user_type, user in {"": 'u."current"', "name": "u.name = {0}", "oid": "u.oid = {0}"}.items():
        for object_types, oid in objects.items():
            parameters = f"{user_type} {object_types} text"
            found = f"(SELECT {oid} AS wanted) JOIN {{r1}} AS o ON o.oid = wanted"
            template = f"(SELECT {test} FROM {found}, {{r0}} AS u WHERE {user})"
            template = template.replace("{object}", "{1}" if user_type else "{0}")
            template = template.replace("{privilege}", f"{{{len(parameters.split()) - 1}}}")
            define(name, parameters, "bool", template, _USERS, *relations)


def _by_name(sqlstate: SqlState, kind: str, key: str = "name", relation: str = "{r1}") -> dict[str, str]:
    missing = f'{kind} "%s" does not exist'
    return {
        "oid": "{object}",
        "text": or_missing(find("oid", key, "{object}", relation), "{object}", sqlstate, missing),
    }


_TABLE = {"oid": "{object}", "text": relation_oid("{object}", "{r2}")}
_COLUMN = {f"{table} {column}": oid for table, oid in _TABLE.items() for column in ("text", "int2")}
_ON_TABLE = f"u.reads AND {_asks('select')} OR u.writes AND o.writable AND {_asks('insert|update|delete|truncate')}"
_define("has_table_privilege has_any_column_privilege", _TABLE, _ON_TABLE, _TABLES, RELATION_NAMES)
_define("has_column_privilege", _COLUMN, _ON_TABLE, _TABLES, RELATION_NAMES)
_define(
    "has_schema_privilege",
    _by_name(SqlState.INVALID_SCHEMA_NAME, "schema", "name", "(SELECT oid, unnest(spellings) AS name FROM {r2})"),
    f"u.reads AND {_asks('usage')} OR u.writes AND o.writable AND {_asks('create')}",
    _SCHEMAS,
    SCHEMA_NAMES,
)
_define(
    "has_database_privilege",
    _by_name(SqlState.INVALID_CATALOG_NAME, "database"),
    f"list_contains(u.databases, o.name) AND ({_asks('connect')} OR u.writes AND"
    f" ({_asks('temp|temporary')} OR o.writable AND {_asks('create')}))",
    _DATABASES,
)
_define("has_type_privilege", {"oid": "{object}"}, _asks("usage"), TYPE_NAMES)
_define("has_function_privilege", {"oid": "{object}"}, _asks("execute"), FUNCTION_NAMES)
_define("pg_has_role", _by_name(SqlState.UNDEFINED_OBJECT, "role"), "u.admin OR u.oid = o.oid", USER_NAMES)
define("has_sequence_privilege", "oid text | name oid text", "bool", "NULL")
