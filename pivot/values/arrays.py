"""Arrays of any depth, and the catalogs' vectors."""

from __future__ import annotations

import math
import re
import struct
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import pyarrow as pa

from pivot.model.errors import PivotError, SqlState, unsupported
from pivot.model.types import SqlType, Value, array_of
from pivot.values import kernels
from pivot.values.codec import WHITESPACE, Codec, quoted

MAX_DIMENSIONS = 6
NULL_LENGTH = b"\xff\xff\xff\xff"
_BOUNDS = re.compile(r"\s*((?:\[[+-]?\d{1,9}(?::[+-]?\d{1,9})?\])+)\s*=", re.ASCII)
_STARTS_FLAT = re.compile(r"\{[^\s{}]")
_TOKEN = re.compile(
    r"""\s*+(?:(?P<mark>[{},])
             | "(?P<quoted>(?:[^"\\]++|\\.)*+)"
             | (?P<bare>(?:\s*+(?:[^\s{},"\\]++|\\.))++))\s*+""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[\s{},"\\]|\A(?:null)?\Z', re.IGNORECASE | re.ASCII)


def with_dimensions(type_: SqlType, form: str | bytes) -> SqlType:
    """The array type as deep as a text or binary form is: PostgreSQL's `int[]` stands for any number of dimensions."""
    if isinstance(form, bytes):
        depth = int.from_bytes(form[:4])
    else:
        depth = 1 if _STARTS_FLAT.match(form) else len(_shape(_split(form)) or ())
    if not 0 < depth <= MAX_DIMENSIONS:
        return type_
    result = type_.innermost
    for _ in range(depth):
        result = array_of(result)
    return result


def length_prefixed(codec: Codec, item: Any) -> bytes:
    if item is None:
        return NULL_LENGTH
    data = codec.binary(item)
    return len(data).to_bytes(4) + data


class BinaryReader:
    """Reads the parts of a container's binary form."""

    def __init__(self, container: Codec, data: bytes) -> None:
        self._container = container
        self._data = data
        self._position = 0

    def _take(self, size: int) -> bytes:
        self._position += size
        return self._container.sized(self._data[self._position - size : self._position], size)

    def integer(self) -> int:
        return int.from_bytes(self._take(4), signed=True)

    def value(self, codec: Codec) -> Value:
        size = self.integer()
        return None if size == -1 else codec.parse_binary(self._take(size))

    def finish(self) -> None:
        self._container.sized(self._data, self._position)


def split_by_offsets(array: pa.Array, children: Callable[[pa.Array], list[Any]]) -> list[Any]:
    """The items of a list or map array, given a way to get those of its child."""
    bounds = kernels.offsets(array).tolist()
    first, count = bounds[0], bounds[-1] - bounds[0]
    flat = children(array.values.slice(first, count)) if count else []
    return [
        None if null else flat[start - first : end - first]
        for (start, end), null in zip(pairwise(bounds), kernels.is_null(array), strict=True)
    ]


def _malformed(text: str, detail: str | None = None) -> PivotError:
    return PivotError(SqlState.INVALID_TEXT_REPRESENTATION, f"malformed array literal: {quoted(text)}", detail=detail)


def _other_lower_bound() -> PivotError:
    return unsupported("an array whose lower bound is not 1")


def _split(text: str) -> list[Any]:
    """A literal as nested lists of its elements' texts."""
    bounds = _BOUNDS.match(text)
    position = bounds.end() if bounds else 0
    stack: list[list[Any]] = [[]]
    previous = ","
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None or (len(stack) == 1 and (stack[0] or token["mark"] != "{")):
            raise _malformed(text)
        position, mark = token.end(), token["mark"] or "element"
        if (mark in ("{", "element")) != (previous in ("{", ",")) and (previous, mark) != ("{", "}"):
            raise _malformed(text)
        previous = mark
        if mark == "{":
            if len(stack) > MAX_DIMENSIONS:
                raise PivotError(
                    SqlState.PROGRAM_LIMIT_EXCEEDED,
                    f"number of array dimensions exceeds the maximum allowed ({MAX_DIMENSIONS})",
                )
            stack.append([])
            stack[-2].append(stack[-1])
        elif mark == "}":
            stack.pop()
        elif mark == "element":
            bare = token["bare"]
            stack[-1].append(None if bare and bare.lower() == "null" else _ESCAPE.sub(r"\1", bare or token["quoted"]))
    if len(stack) > 1 or not stack[0]:
        raise _malformed(text)
    elements: list[Any] = stack[0][0]
    shape = _shape(elements)
    if shape is None:
        raise _malformed(text, "Multidimensional arrays must have sub-arrays with matching dimensions.")
    if bounds:
        ranges = re.findall(r"\[(?:(.[0-9]*):)?([^]]+)", bounds[1])
        if any(int(lower or 1) != 1 for lower, _ in ranges):
            raise _other_lower_bound()
        if shape != tuple(int(upper) for _, upper in ranges):
            raise _malformed(text, "Specified array dimensions do not match array contents.")
    return elements


def _shape(elements: list[Any]) -> tuple[int, ...] | None:
    """Each dimension's length: () for an empty array, and None for a ragged one."""
    if not any(isinstance(element, list) for element in elements):
        return (len(elements),) if elements else ()
    shapes = {_shape(element) if isinstance(element, list) else None for element in elements}
    inner = shapes.pop()
    return (len(elements), *inner) if inner and not shapes else None


class Array(Codec):
    def __init__(self, type_: SqlType, zone: str | None, element: Codec) -> None:
        super().__init__(type_, zone)
        self.element = element
        self.innermost: Codec = element.innermost if isinstance(element, Array) else element
        self.depth: int = element.depth + 1 if isinstance(element, Array) else 1
        self.carrier = pa.list_(element.carrier)

    def _check_depth(self, depth: int) -> None:
        if depth not in (0, self.depth):
            raise PivotError(
                SqlState.DATATYPE_MISMATCH,
                f"an array of {depth} dimension{'s' * (depth != 1)} does not fit type {self.type}",
                hint=f"Use the type {self.innermost.type}{'[]' * depth}.",
            )

    def parse_text(self, text: str) -> Value:
        def parse(element: Any) -> Value:
            if isinstance(element, list):
                return [parse(inner) for inner in element]
            return None if element is None else self.innermost.parse_text(element)

        elements = _split(text)
        self._check_depth(len(_shape(elements) or ()))
        return parse(elements)

    def parse_binary(self, data: bytes) -> Value:
        reader = BinaryReader(self, data)
        depth, flags, oid = reader.integer(), reader.integer(), reader.integer()
        if not 0 <= depth <= MAX_DIMENSIONS or flags not in (0, 1):
            raise self.invalid_binary()
        if oid != self.innermost.type.oid:
            raise PivotError(
                SqlState.DATATYPE_MISMATCH,
                f"binary data has array element type {oid} instead of expected {self.innermost.type.oid}",
            )
        dimensions = [(reader.integer(), reader.integer()) for _ in range(depth)]
        shape = [length for length, _ in dimensions]
        if any(length < 0 for length in shape):
            raise self.invalid_binary()
        values = [reader.value(self.innermost) for _ in range(math.prod(shape) if shape else 0)]
        reader.finish()
        if not values:
            return []
        # Some drivers count from 0, meaning nothing by it.
        if any(lower not in (0, 1) for _, lower in dimensions):
            raise _other_lower_bound()
        self._check_depth(depth)
        for length in reversed(shape[1:]):
            values = [values[start : start + length] for start in range(0, len(values), length)]
        return values

    def carry(self, value: list[Value]) -> object:
        return [None if element is None else self.element.carry(element) for element in value]

    def items(self, array: pa.Array) -> list[Any]:
        return split_by_offsets(array, self.element.items)

    def text(self, item: list[Any]) -> str:
        return "{" + ",".join(["NULL" if element is None else self._element_text(element) for element in item]) + "}"

    def _element_text(self, element: Any) -> str:
        text = self.element.text(element)
        if self.depth > 1 or not _NEEDS_QUOTES.search(text):
            return text
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'

    def json(self, item: list[Any]) -> str:
        return f"[{','.join('null' if element is None else self.element.json(element) for element in item)}]"

    def binary(self, item: list[Any], lower_bound: int = 1) -> bytes:
        shape, flat = [len(item)], item
        for _ in range(self.depth - 1):
            lengths = {None if inner is None else len(inner) for inner in flat}
            if len(lengths) > 1 or None in lengths:
                raise PivotError(
                    SqlState.ARRAY_SUBSCRIPT_ERROR,
                    "an array whose sub-arrays differ in length has no binary form",
                    hint="Cast it to text or to json.",
                )
            shape.append(len(flat[0]) if flat else 0)
            flat = [element for inner in flat for element in inner]
        dimensions = [number for length in shape for number in (length, lower_bound)] if flat else []
        header = (len(dimensions) // 2, None in flat, self.innermost.type.oid, *dimensions)
        return struct.pack(f"!{len(header)}i", *header) + b"".join([length_prefixed(self.innermost, e) for e in flat])


class CatalogVector(Codec):
    """int2vector and oidvector: arrays that count from 0 and are written with spaces."""

    def __init__(self, type_: SqlType, zone: str | None, array: Array) -> None:
        super().__init__(type_, zone)
        self.array = array
        self.carrier = array.carrier

    def parse_text(self, text: str) -> Value:
        return [self.array.element.parse_text(word) for word in text.strip(WHITESPACE).split()]

    def parse_binary(self, data: bytes) -> Value:
        return self.array.parse_binary(data)

    def text(self, item: list[int]) -> str:
        return " ".join(map(str, item))

    def binary(self, item: list[int]) -> bytes:
        return self.array.binary(item, lower_bound=0)
