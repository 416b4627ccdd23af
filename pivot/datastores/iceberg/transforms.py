"""What a file's partition value says about the column that it was derived from."""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Context, Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

from pyiceberg.transforms import BucketTransform
from pyiceberg.types import IcebergType

from pivot.datastores.iceberg.values import EPOCH, moment_of
from pivot.model.snapshot import Bounds, Scalar
from pivot.model.types import SqlType

_SIZED = re.compile(r"(bucket|truncate)\[(\d+)\]")
_MOMENTS = frozenset({"date", "timestamp", "timestamptz"})
_INTEGER_BITS = {"int4": 31, "int8": 63}
_HASHED_AS = {"int4": "long", "int8": "long", "text": "string", "bytea": "binary", "uuid": "uuid"} | {
    name: name for name in _MOMENTS
}
_EXACT = Context(prec=100)
_PERIOD_STARTS: dict[str, Callable[[int], datetime]] = {
    "year": lambda n: datetime(1970 + n, 1, 1),
    "month": lambda n: datetime(1970 + n // 12, n % 12 + 1, 1),
    "day": lambda n: EPOCH + timedelta(days=n),
    "hour": lambda n: EPOCH + timedelta(hours=n),
}


def implied_bounds(transform: str, value: Any, type_: SqlType, rows: int) -> Bounds:
    """Nothing is known from `void`, or from a transform that is newer than this code."""
    sized = _SIZED.fullmatch(transform)
    if not sized and not (transform in _PERIOD_STARTS and type_.name in _MOMENTS):
        return Bounds()
    if value is None:
        return Bounds(null_count=rows)
    if not sized:
        return Bounds(*_period(_PERIOD_STARTS[transform], value, type_), null_count=0)
    if sized[1] == "truncate":
        return Bounds(*_truncated(value, int(sized[2]), type_), null_count=0)
    return Bounds(null_count=0)


@lru_cache(maxsize=1024)
def bucket_function(transform: str, type_: SqlType) -> Callable[[Scalar], int] | None:
    sized = _SIZED.fullmatch(transform)
    name = f"decimal({type_.precision},{type_.scale})" if type_.name == "numeric" else _HASHED_AS.get(type_.name)
    if not sized or sized[1] != "bucket" or not int(sized[2]) or not name:
        return None
    hash_ = BucketTransform(int(sized[2])).transform(IcebergType.model_validate(name))

    def bucket(value: Scalar) -> int:
        if isinstance(value, Decimal):
            # The hash is of the digits at the column's scale. A value that has other digits is in no bucket.
            return hash_(value.quantize(Decimal(f"1e-{type_.scale}"), context=_EXACT)) or 0
        return hash_(UUID(str(value)) if type_.name == "uuid" else value) or 0

    return bucket


def _period(start_of: Callable[[int], datetime], number: int, type_: SqlType) -> tuple[Scalar | None, Scalar | None]:
    try:
        # Iceberg 0.10 and older put values before 1970 one period too late.
        first = start_of(number - 1 if number <= 0 else number)
        return moment_of(first, type_), moment_of(start_of(number + 1) - timedelta(microseconds=1), type_)
    except (OverflowError, ValueError):
        return None, None


def _truncated(value: Any, width: int, type_: SqlType) -> tuple[Scalar | None, Scalar | None]:
    if type_.name in _INTEGER_BITS:
        # Next to the ends of its type, perhaps the type before a promotion, a truncated integer wraps round.
        wraps = any(abs(abs(value) - 2**bits) <= width for bits in _INTEGER_BITS.values())
        return (None, None) if wraps else (value, value + width - 1)
    if type_.name == "numeric":
        return value, _EXACT.add(value, Decimal(f"{width - 1}e-{type_.scale}"))
    if type_.name not in ("text", "bytea") or not width:
        return None, None
    if len(value) < width:
        return value, value
    if isinstance(value, bytes):
        return value, value[:-1] + bytes([value[-1] + 1]) if value[-1] < 0xFF else None
    return value, value[:-1] + chr(ord(value[-1]) + 1) if value[-1] < "\ud7ff" else None
