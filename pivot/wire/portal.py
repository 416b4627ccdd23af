"""A statement with its parameters' values and its results' formats."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from pivot.engine.api import Prepared, Result
from pivot.model.errors import PivotError
from pivot.model.types import BARE_NUMERIC_SCALE, NUMERIC, SqlType, Value, numeric
from pivot.values import parse_binary, parse_text, with_dimensions
from pivot.values.codec import decode_utf8
from pivot.wire.frontend import Bind, violation


@dataclass(slots=True)
class Portal:
    prepared: Prepared
    values: Sequence[Value]
    binary: Sequence[bool]  # for each column
    result: Result | None = None  # once it has been run

    def close(self) -> None:
        if self.result is not None:
            self.result.close()


def bind(prepared: Prepared, message: Bind, zone: str) -> Portal:
    given, needed = len(message.parameters), len(prepared.parameters)
    if given != needed:
        raise violation(
            f'bind message supplies {given} parameters, but prepared statement "{message.statement}" requires {needed}'
        )
    types, values = list(prepared.parameters), list[Value]([None] * needed)
    for index, binary in enumerate(_for_each(message.parameter_formats, needed, "parameter")):
        if (data := message.parameters[index]) is not None:
            try:
                types[index], values[index] = _parameter(types[index], data, binary, zone)
            except PivotError as error:
                error.context = f"parameter ${index + 1}"
                raise
    if tuple(types) != prepared.parameters:
        prepared = replace(prepared, parameters=tuple(types))
    columns = prepared.columns
    return Portal(
        prepared, values, () if columns is None else _for_each(message.result_formats, len(columns), "column")
    )


def _parameter(type_: SqlType, data: bytes, binary: bool, zone: str) -> tuple[SqlType, Value]:
    """A value, and its type with what an OID leaves out: an array's depth, and a numeric's scale."""
    form = data if binary else decode_utf8(data)
    if type_.name == "array":
        type_ = with_dimensions(type_, form)
    value = parse_binary(type_, form) if isinstance(form, bytes) else parse_text(type_, form, zone)
    if isinstance(value, Decimal) and type_ == NUMERIC:
        scale = -int(value.as_tuple().exponent)
        type_ = numeric(None, scale) if scale <= BARE_NUMERIC_SCALE else type_
    return type_, value


def _for_each(formats: tuple[bool, ...], count: int, thing: str) -> tuple[bool, ...]:
    if len(formats) <= 1:
        return (formats or (False,)) * count
    if len(formats) != count:
        raise violation(f"bind message has {len(formats)} {thing} formats but there are {count} {thing}s")
    return formats
