"""Structs, which clients see as records, and maps, which they see as json objects."""

from __future__ import annotations

import re
import struct
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from pivot.model.errors import PivotError, SqlState
from pivot.model.types import SqlType, Value
from pivot.values import kernels
from pivot.values.arrays import Array, BinaryReader, length_prefixed, split_by_offsets
from pivot.values.codec import WHITESPACE, Codec, decode_utf8, json_string, quoted
from pivot.values.jsons import canonical, read_json

_FIELD = re.compile(r'((?:[^,)"\\]++|\\.|"(?:[^"\\]++|\\.|"")*+")*+)([,)])', re.DOTALL)
_QUOTED_OR_ESCAPED = re.compile(r'\\(.)|"((?:[^"\\]++|\\.|"")*+)"', re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'[\\"](.)', re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[\s(),"\\]|\A\Z', re.ASCII)


def _unquote(match: re.Match[str]) -> str:
    return match[1] or _ESCAPED_IN_QUOTES.sub(r"\1", match[2])


def _json_object(names: Sequence[str], codecs: Sequence[Codec], items: Sequence[Any]) -> str:
    members = (
        f"{json_string(name)}:{'null' if item is None else codec.json(item)}"
        for name, codec, item in zip(names, codecs, items, strict=True)
    )
    return f"{{{','.join(members)}}}"


def _from_json(codec: Codec, document: Any) -> Value:
    if document is None:
        return None
    if codec.type.name in ("json", "jsonb"):
        return canonical(document)
    if isinstance(codec, Array) and isinstance(document, list):
        return [_from_json(codec.element, element) for element in document]
    if isinstance(codec, Struct | Map) and isinstance(document, dict):
        return codec.from_object(document)
    return codec.parse_text(decode_utf8(document.encode()) if isinstance(document, str) else canonical(document))


class Struct(Codec):
    def __init__(self, type_: SqlType, zone: str | None, fields: Sequence[Codec]) -> None:
        super().__init__(type_, zone)
        self.names = [field.name for field in type_.fields]
        self.fields = dict(zip(self.names, fields, strict=True))
        self.codecs = fields
        self.carrier = pa.struct([(name, codec.carrier) for name, codec in self.fields.items()])

    def _malformed(self, text: str, detail: str) -> PivotError:
        return PivotError(
            SqlState.INVALID_TEXT_REPRESENTATION, f"malformed record literal: {quoted(text)}", detail=detail
        )

    def parse_text(self, text: str) -> Value:
        """A record literal, or a json object with the fields' names."""
        body = text.strip(WHITESPACE)
        if body.startswith("{"):
            return dict(read_json(body, self.from_object))
        if not body.startswith("("):
            raise self._malformed(text, "Missing left parenthesis.")
        values: dict[str, Value] = {}
        position, ended = 1, False
        for name, codec in self.fields.items():
            field = None if ended else _FIELD.match(body, position)
            if field is None:
                raise self._malformed(text, "Too few columns." if ended else "Unexpected end of input.")
            values[name] = codec.parse_text(_QUOTED_OR_ESCAPED.sub(_unquote, field[1])) if field[1] else None
            position, ended = field.end(), field[2] == ")"
        if not ended or position < len(body):
            raise self._malformed(text, "Junk after right parenthesis." if ended else "Too many columns.")
        return values

    def from_object(self, document: dict[str, Any]) -> Value:
        for name in document:
            if name not in self.fields:
                raise PivotError(SqlState.INVALID_TEXT_REPRESENTATION, f"{self.type} has no field {quoted(name)}")
        return {name: _from_json(codec, document.get(name)) for name, codec in self.fields.items()}

    def parse_binary(self, data: bytes) -> Value:
        reader = BinaryReader(self, data)
        if reader.integer() != len(self.fields):
            raise self.invalid_binary()
        values: dict[str, Value] = {}
        for name, codec in self.fields.items():
            if reader.integer() != codec.type.oid:
                raise PivotError(SqlState.DATATYPE_MISMATCH, f'binary data for field "{name}" is not {codec.type}')
            values[name] = reader.value(codec)
        reader.finish()
        return values

    def carry(self, value: dict[str, Value]) -> object:
        return {name: None if field is None else self.fields[name].carry(field) for name, field in value.items()}

    def items(self, array: pa.Array) -> list[Any]:
        columns = [codec.items(child) for codec, child in zip(self.codecs, array.flatten(), strict=True)]
        rows = zip(*columns, strict=True) if columns else [()] * len(array)
        return [None if null else row for row, null in zip(rows, kernels.is_null(array), strict=True)]

    def text(self, item: tuple[Any, ...]) -> str:
        def field_text(codec: Codec, field: Any) -> str:
            if field is None:
                return ""
            text = codec.text(field)
            return '"' + text.replace("\\", "\\\\").replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text

        return f"({','.join(map(field_text, self.codecs, item))})"

    def json(self, item: tuple[Any, ...]) -> str:
        return _json_object(self.names, self.codecs, item)

    def binary(self, item: tuple[Any, ...]) -> bytes:
        fields = (
            struct.pack("!i", codec.type.oid) + length_prefixed(codec, field)
            for codec, field in zip(self.codecs, item, strict=True)
        )
        return struct.pack("!i", len(item)) + b"".join(fields)


class Map(Codec):
    def __init__(self, type_: SqlType, zone: str | None, key: Codec, value: Codec) -> None:
        super().__init__(type_, zone)
        self.key = key
        self.value = value
        self.carrier = pa.map_(key.carrier, value.carrier)

    def parse_text(self, text: str) -> Value:
        if not text.lstrip(WHITESPACE).startswith("{"):
            raise self.invalid_text(text)
        return dict(read_json(text, self.from_object))

    def from_object(self, document: dict[str, Any]) -> Value:
        keys = [self.key.parse_text(decode_utf8(key.encode())) for key in document]
        if len(set(map(repr, keys))) < len(keys):
            raise PivotError(SqlState.INVALID_TEXT_REPRESENTATION, "the keys of a map must differ")
        return {"key": keys, "value": [_from_json(self.value, value) for value in document.values()]}

    def carry(self, value: dict[str, list[Value]]) -> object:
        return [
            (self.key.carry(key), None if item is None else self.value.carry(item))
            for key, item in zip(value["key"], value["value"], strict=True)
        ]

    def items(self, array: pa.Array) -> list[Any]:
        def pairs(entries: pa.Array) -> list[Any]:
            keys, values = entries.flatten()
            return list(zip(self.key.items(keys), self.value.items(values), strict=True))

        return split_by_offsets(array, pairs)

    def text(self, item: list[tuple[Any, Any]]) -> str:
        names = [self.key.text(key) for key, _ in item]
        return _json_object(names, [self.value] * len(item), [value for _, value in item])

    json = text
