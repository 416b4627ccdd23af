"""Values from a table's metadata as DuckDB literals."""

from collections.abc import Sequence
from decimal import Decimal

from pivot.model.names import quote_text
from pivot.model.snapshot import Scalar
from pivot.model.types import SqlType

# DuckDB parses one long string ten times faster than a list of short ones.
_LONG_LIST = 16
_SEPARATOR = "\x1f"


def literal(value: Scalar | None, type_: SqlType) -> str:
    return f"CAST({text_literal(value)} AS {type_.duckdb})"


def text_literal(value: Scalar | None) -> str:
    """Text that DuckDB casts back to the value."""
    if value is None:
        return "NULL"
    return " || chr(0) || ".join(map(quote_text, _text(value).split("\0")))


def text_list(values: Sequence[Scalar | None]) -> str:
    if len(values) >= _LONG_LIST:
        texts = [_text(value) for value in values if value is not None]
        joined = _SEPARATOR.join(texts)
        if len(texts) == len(values) == joined.count(_SEPARATOR) + 1 and "\0" not in joined:
            return f"string_split({quote_text(joined)}, chr({ord(_SEPARATOR)}))"
    return f"[{', '.join(map(text_literal, values))}]"


def per_file(values: Sequence[Scalar | None], type_: SqlType) -> str:
    """An expression that gives each row of a read_parquet its own file's value."""
    first = text_literal(values[0])
    if all(text_literal(value) == first for value in values):
        return literal(values[0], type_)
    return f"list_extract(CAST({text_list(values)} AS {type_.duckdb}[]), CAST(file_index AS BIGINT) + 1)"


def _text(value: Scalar) -> str:
    if isinstance(value, bytes):
        return "".join(f"\\x{byte:02X}" for byte in value)
    return format(value, "f") if isinstance(value, Decimal) else str(value)
