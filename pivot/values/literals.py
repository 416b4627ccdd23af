"""Values as DuckDB constants."""

from decimal import Decimal

from pivot.model.names import quote_text
from pivot.model.types import INT2, OID, SqlType, Value


def duckdb_literal(type_: SqlType, value: Value) -> str:
    """An expression of type `type_.duckdb`."""
    return f"CAST({_untyped(type_, value)} AS {type_.duckdb})"


def _untyped(type_: SqlType, value: Value) -> str:
    match value:
        case None:
            return "NULL"
        case bool() | int():
            return str(value)
        case Decimal():
            return f"'{value:f}'"
        case float():
            return f"'{value!r}'"
        case bytes():
            return f"from_hex('{value.hex()}')"
        case str():
            return " || chr(0) || ".join(map(quote_text, value.split("\0")))
        case list():
            element = type_.element if type_.fields else INT2 if type_.name == "int2vector" else OID
            return _list(element, value)
    if type_.name == "map":
        return f"MAP({', '.join(_list(field.type, value[field.name]) for field in type_.fields)})"
    fields = (f"{quote_text(name)}: {duckdb_literal(field, value[name])}" for name, field in type_.fields)
    return f"{{{', '.join(fields)}}}"


def _list(element: SqlType, values: Value) -> str:
    assert isinstance(values, list)
    return f"[{', '.join(duckdb_literal(element, value) for value in values)}]"
