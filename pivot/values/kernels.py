"""Small steps between Arrow's buffers and NumPy, shared by the batch encoders."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

Vector: TypeAlias = npt.NDArray[Any]


def raw(array: pa.Array, dtype: npt.DTypeLike, per_item: int = 1) -> Vector:
    """The fixed-width values under an array, with no copy. Those under NULLs are arbitrary."""
    size = np.dtype(dtype).itemsize * per_item
    return np.frombuffer(array.buffers()[1], dtype, len(array) * per_item, array.offset * size)


def is_null(array: pa.Array) -> Vector:
    return mask(array.is_null())


def mask(booleans: pa.Array) -> Vector:
    """A boolean array in NumPy, NULL being false."""
    flags: Vector = (booleans.fill_null(False) if booleans.null_count else booleans).to_numpy(zero_copy_only=False)
    return flags


def zero_under_nulls(values: Vector, array: pa.Array) -> Vector:
    return np.where(is_null(array), 0, values) if array.null_count else values


def offsets(array: pa.Array) -> Vector:
    """Where each item of a string, binary, list or map array starts, and where the last one ends."""
    return np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, array.offset * 4)


def contents(array: pa.Array) -> memoryview:
    """The bytes of all the items of a string or binary array, end to end, with no copy."""
    bounds = offsets(array)
    return memoryview(array.buffers()[2] or b"").cast("B")[bounds[0] : bounds[-1]]


def from_offsets(bounds: Vector, data: Vector) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds.astype(np.int32, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.binary(), len(bounds) - 1, buffers)


def fixed_width(values: Vector) -> pa.Array:
    """A binary array whose items are the bytes of each value."""
    width = values.itemsize
    return from_offsets(np.arange(0, (len(values) + 1) * width, width, dtype=np.int32), values.view(np.uint8))


def side_by_side(*columns: Vector) -> pa.Array:
    """A binary array whose items are the bytes of one value from each column."""
    if len(columns) == 1:
        return fixed_width(columns[0])
    rows = np.empty(len(columns[0]), [(str(index), column.dtype) for index, column in enumerate(columns)])
    for index, column in enumerate(columns):
        rows[str(index)] = column
    return fixed_width(rows)


def from_big_endian(data: pa.Array, dtype: str) -> pa.Array | None:
    """The numbers in a binary array; None if an item has another size."""
    size = np.dtype(dtype).itemsize
    filled = data.fill_null(bytes(size))
    if (np.diff(offsets(filled)) != size).any():
        return None
    return pa.array(np.frombuffer(contents(filled), f">{dtype}").astype(dtype), mask=is_null(data))


def with_nulls_of(source: pa.Array, encoded: pa.Array) -> pa.Array:
    """`encoded`, a fresh string or binary array, with NULL wherever `source` has one."""
    if not source.null_count:
        return encoded
    return pa.Array.from_buffers(encoded.type, len(encoded), [source.is_valid().buffers()[1], *encoded.buffers()[1:]])


def concat(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


def patch(encoded: pa.Array, source: pa.Array, unusual: Vector, encode: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Encode again, in a slower way, the items that a kernel gets wrong."""
    if not unusual.any():
        return encoded
    chosen = pa.array(unusual)
    return pc.replace_with_mask(encoded, chosen, encode(source.filter(chosen)))


def through_table(values: Vector, encode: Callable[[Vector], pa.Array]) -> pa.Array:
    """Encode integers; where they span a narrow range, encode the range once and look each one up."""
    low, high = int(values.min()), int(values.max())
    if high - low > len(values) // 2:
        return encode(values)
    table = encode(np.arange(high - low + 1, dtype=values.dtype) + low)
    return pc.take(table, pa.array(values - low), boundscheck=False)


def only_bytes(texts: pa.Array, allowed: bytes) -> bool:
    return not bytes(contents(texts)).translate(None, allowed)


def all_match(texts: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(texts, f"^(?:{pattern})$")).as_py() is not False


def try_cast(array: pa.Array, type_: pa.DataType) -> pa.Array | None:
    try:
        return array.cast(type_)
    except pa.ArrowInvalid:
        return None
