import random

import pyarrow as pa
import pytest

from pivot.model import types as t
from pivot.values import rows
from pivot.values.rows import RowEncoder

COLUMNS = [
    (t.INT4, pa.int32(), [7]),
    (t.INT8, pa.int64(), [1, -200, None]),
    (t.TEXT, pa.string(), [""]),
    (t.TEXT, pa.string(), ["a", None]),
    (t.TEXT, pa.string(), ["é", "ab"]),
    (t.TEXT, pa.null(), [None]),
    (t.BYTEA, pa.binary(), [b"\0", b"\0\0" * 50]),
    (t.BOOL, pa.bool_(), [True, False]),
    (t.DATE, pa.date32(), [0, 1, 2, None]),
    (t.numeric(9, 2), pa.decimal128(9, 2), [0, 1, -1]),
    (t.array_of(t.INT4), pa.list_(pa.int32()), [[], [1, None], None]),
]


@pytest.mark.parametrize("seed", range(20))
def test_a_batch_is_encoded_as_its_rows_are_one_by_one(seed, monkeypatch):
    monkeypatch.setattr(rows, "_SLICE_BYTES", 2000)
    chance = random.Random(seed)
    columns = chance.choices(COLUMNS, k=chance.randint(1, 8))
    arrays = [pa.array(chance.choices(values, k=300), arrow_type) for _, arrow_type, values in columns]
    batch = pa.record_batch(arrays, names=list(map(str, range(len(arrays))))).slice(3)
    encoder = RowEncoder([type_ for type_, _, _ in columns], [chance.random() < 0.5 for _ in columns], "UTC")
    one_by_one = [message for row in range(len(batch)) for message in encoder.messages(batch.slice(row, 1), b"D")]
    assert b"".join(encoder.messages(batch, b"D")) == b"".join(one_by_one)


def test_padding_counts_towards_the_size_of_a_slice():
    encoder = RowEncoder([t.SqlType("bpchar", 1 << 20)], [False], "UTC")
    first = next(encoder.messages(pa.record_batch({"c": ["x"] * 10_000}), b"D"))
    assert 1 << 20 < len(first) <= 5 << 20
