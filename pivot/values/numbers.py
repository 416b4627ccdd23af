"""Booleans, integers, object identifiers and floats."""

from __future__ import annotations

import math
import re
import struct
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pivot.model.errors import PivotError, SqlState
from pivot.model.types import SqlType
from pivot.values import kernels
from pivot.values.codec import WHITESPACE, Codec, json_string, quoted

_INTEGER = re.compile(r"([+-]?)([0-9]+)")
_LONGEST_INTEGER = 20
DECIMAL_NUMBER = re.compile(r"[+-]?([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE]([+-]?[0-9]+))?")
NOT_FINITE = re.compile(r"[+-]?(?:inf|infinity|nan)", re.IGNORECASE)
_TRUE = ("t", "tr", "tru", "true", "y", "ye", "yes", "on", "1")
_FALSE = ("f", "fa", "fal", "fals", "false", "n", "no", "of", "off", "0")
_BOOLEAN_WORDS = pa.array(_TRUE + _FALSE)


class Boolean(Codec):
    carrier = pa.bool_()

    def parse_text(self, text: str) -> bool:
        word = text.strip(WHITESPACE).lower()
        if word not in _TRUE and word not in _FALSE:
            raise self.invalid_text(text)
        return word in _TRUE

    def parse_binary(self, data: bytes) -> bool:
        return self.sized(data, 1) != b"\0"

    def parse_array(self, texts: pa.Array) -> pa.Array | None:
        positions = pc.index_in(pc.ascii_lower(texts), _BOOLEAN_WORDS)
        return pc.less(positions, len(_TRUE)) if positions.null_count == texts.null_count else None

    def text(self, item: bool) -> str:
        return "t" if item else "f"

    def binary(self, item: bool) -> bytes:
        return b"\1" if item else b"\0"

    def json(self, item: bool) -> str:
        return "true" if item else "false"

    def text_array(self, array: pa.Array) -> pa.Array:
        return pc.if_else(array, "t", "f")

    def binary_array(self, array: pa.Array) -> pa.Array:
        return kernels.with_nulls_of(array, kernels.fixed_width(kernels.mask(array)))


class Integer(Codec):
    def __init__(self, type_: SqlType, zone: str | None) -> None:
        super().__init__(type_, zone)
        self.size = type_.size
        self.carrier = {2: pa.int16(), 4: pa.int32(), 8: pa.int64()}[self.size]
        self.range = range(-(1 << self.size * 8 - 1), 1 << self.size * 8 - 1)

    def parse_text(self, text: str) -> int:
        match = _INTEGER.fullmatch(text.strip(WHITESPACE))
        if match is None:
            raise self.invalid_text(text)
        value = int(match[1] + (match[2].lstrip("0")[:_LONGEST_INTEGER] or "0"))
        if value not in self.range:
            raise PivotError(
                SqlState.NUMERIC_VALUE_OUT_OF_RANGE, f"value {quoted(text)} is out of range for type {self.type}"
            )
        return value

    def parse_binary(self, data: bytes) -> int:
        return int.from_bytes(self.sized(data, self.size), signed=True)

    def parse_array(self, texts: pa.Array) -> pa.Array | None:
        # Arrow would also read hexadecimal.
        return kernels.try_cast(texts, self.carrier) if kernels.only_bytes(texts, b"-0123456789") else None

    def parse_binary_array(self, data: pa.Array) -> pa.Array | None:
        return kernels.from_big_endian(data, f"i{self.size}")

    def binary(self, item: int) -> bytes:
        return item.to_bytes(self.size, signed=True)

    def json(self, item: int) -> str:
        return str(item)

    def text_array(self, array: pa.Array) -> pa.Array:
        return array.cast(pa.string())

    def binary_array(self, array: pa.Array) -> pa.Array:
        values = kernels.raw(array.cast(self.carrier), f"i{self.size}")
        return kernels.with_nulls_of(array, kernels.fixed_width(values.astype(f">i{self.size}")))


class ObjectId(Integer):
    """An unsigned 32-bit number, held as a bigint."""

    def __init__(self, type_: SqlType, zone: str | None) -> None:
        super().__init__(type_, zone)
        self.carrier = pa.int64()
        self.range = range(-(1 << 31), 1 << 32)

    def parse_text(self, text: str) -> int:
        return super().parse_text(text) & 0xFFFFFFFF

    def parse_binary(self, data: bytes) -> int:
        return int.from_bytes(self.sized(data, 4))

    def binary(self, item: int) -> bytes:
        return (item & 0xFFFFFFFF).to_bytes(4)

    parse_array = Codec.parse_array
    parse_binary_array = Codec.parse_binary_array
    binary_array = Codec.binary_array


class ObjectName(ObjectId):
    """regclass and its kin. A result holds each as a struct of its number and its name, or as the number alone."""

    def items(self, array: pa.Array) -> list[Any]:
        numbers, names = array.flatten() if pa.types.is_struct(array.type) else (array, array)
        return [
            None if number is None else (number, str(name or number or "-"))
            for number, name in zip(numbers.to_pylist(), names.to_pylist(), strict=True)
        ]

    def text(self, item: tuple[int, str]) -> str:
        return item[1]

    def binary(self, item: Any) -> bytes:
        return super().binary(item[0])

    json = Codec.json
    text_array = Codec.text_array


class Float(Codec):
    def __init__(self, type_: SqlType, zone: str | None) -> None:
        super().__init__(type_, zone)
        single = type_.name == "float4"
        self.carrier = pa.float32() if single else pa.float64()
        self.scalar: Any = np.float32 if single else np.float64
        self.layout = struct.Struct("!f" if single else "!d")
        self.plain_below = 1e6 if single else 1e15  # PostgreSQL writes an exponent from here up

    def parse_text(self, text: str) -> float:
        word = text.strip(WHITESPACE)
        match = DECIMAL_NUMBER.fullmatch(word)
        if match is None:
            if NOT_FINITE.fullmatch(word):
                return float(word)
            raise self.invalid_text(text)
        value = _nearest_single(word) if self.scalar is np.float32 else float(word)
        if math.isinf(value) or (value == 0 and match[1].strip("0.")):
            raise PivotError(
                SqlState.NUMERIC_VALUE_OUT_OF_RANGE, f"{quoted(text)} is out of range for type {self.type}"
            )
        return value

    def parse_binary(self, data: bytes) -> float:
        return float(self.layout.unpack(self.sized(data, self.layout.size))[0])

    def parse_array(self, texts: pa.Array) -> pa.Array | None:
        values = kernels.try_cast(texts, self.carrier) if kernels.only_bytes(texts, b"+-.0123456789eE") else None
        if values is None or pc.any(pc.is_inf(values)).as_py():
            return None
        return values if kernels.all_match(texts.filter(pc.equal(values, 0)), "[-+.0]+") else None

    def parse_binary_array(self, data: pa.Array) -> pa.Array | None:
        return kernels.from_big_endian(data, f"f{self.layout.size}")

    def text(self, item: float) -> str:
        if not math.isfinite(item):
            return "NaN" if math.isnan(item) else "Infinity" if item > 0 else "-Infinity"
        value = self.scalar(item)
        if item == 0 or self.scalar(1e-4) <= abs(value) < self.plain_below:
            return np.format_float_positional(value, trim="-")
        text = np.format_float_scientific(value, trim="-")
        while _is_halfway(text, value):
            digits = len(Decimal(text).as_tuple().digits)
            text = f"{item:.{digits}e}"
        return text

    def binary(self, item: float) -> bytes:
        return self.layout.pack(item)

    def json(self, item: float) -> str:
        return self.text(item) if math.isfinite(item) else json_string(self.text(item))

    def text_array(self, array: pa.Array) -> pa.Array:
        array = array.cast(self.carrier)
        size = np.abs(kernels.raw(array, self.scalar))
        # Arrow turns to exponents at 1e10.
        usual = ((size >= 1e-4) & (size < min(self.plain_below, 1e10))) | (size == 0)
        return kernels.patch(array.cast(pa.string()), array, ~usual, self.text_one_by_one)

    def binary_array(self, array: pa.Array) -> pa.Array:
        values = kernels.raw(array.cast(self.carrier), self.scalar)
        return kernels.with_nulls_of(array, kernels.fixed_width(values.astype(values.dtype.newbyteorder(">"))))


def _nearest_single(text: str) -> float:
    value = float(text)
    # Rounding to a double can land midway between two singles, where only the text says which is nearer.
    if value and (math.frexp(value)[0] * 2**25).is_integer() and (exact := Decimal(text)) != Decimal(value):
        value = math.nextafter(value, math.inf if exact > Decimal(value) else -math.inf)
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def _is_halfway(text: str, value: Any) -> bool:
    """Whether digits lie midway between two floats. They would read back right, but PostgreSQL never writes them."""
    if not 1 < abs(value) < np.finfo(value).max:
        return False
    written, exact = Fraction(text), Fraction(float(value))
    neighbour = np.nextafter(value, type(value)(math.inf if written > exact else -math.inf))
    return 2 * written == exact + Fraction(float(neighbour))
