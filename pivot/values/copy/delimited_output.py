"""COPY TO in the text and csv formats."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pivot.model.types import Field
from pivot.values import kernels, text_array
from pivot.values.copy.encodings import encode, python_encoding
from pivot.values.copy.options import CopyOptions
from pivot.values.rows import slices

_TEXT_ESCAPES = {"\\": "\\", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", "\v": "v"}


class DelimitedWriter:
    def __init__(self, options: CopyOptions, columns: Sequence[Field], zone: str) -> None:
        self._options = options
        self._columns = columns
        self._zone = zone
        self._encoding = python_encoding(options.encoding)
        self._forced = [options.force_quote_all or name in options.force_quote for name, _ in columns]

    def rows(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Array]:
        if self._options.header:
            yield self._lines([pa.array([name]) for name, _ in self._columns], [False] * len(self._columns), 1)
        types = [column.type for column in self._columns]
        for batch in batches:
            for part in slices(batch, types):
                texts = [text_array(type_, part.column(i), self._zone) for i, type_ in enumerate(types)]
                yield self._lines(texts, self._forced, part.num_rows)

    def _lines(self, columns: Sequence[pa.Array], forced: Sequence[bool], count: int) -> pa.Array:
        options = self._options
        fields = map(self._quoted, columns, forced) if options.format == "csv" else map(self._escaped, columns)
        filled = [field.fill_null(options.null) for field in fields] or [pa.repeat("", count)]
        lines = kernels.concat(pc.binary_join_element_wise(*filled, options.delimiter), "\n")
        if self._encoding == "utf-8":
            return lines.view(pa.binary())
        return pa.array([encode(line, self._encoding) for line in lines.to_pylist()])

    def _escaped(self, texts: pa.Array) -> pa.Array:
        data, delimiter = bytes(kernels.contents(texts)), self._options.delimiter
        for special, letter in (_TEXT_ESCAPES | {delimiter: _TEXT_ESCAPES.get(delimiter, delimiter)}).items():
            if special.encode() in data:
                texts = pc.replace_substring(texts, special, f"\\{letter}")
        return texts

    def _quoted(self, texts: pa.Array, forced: bool) -> pa.Array:
        options, data = self._options, bytes(kernels.contents(texts))

        def in_quotes(chosen: pa.Array) -> pa.Array:
            for special in dict.fromkeys((options.escape, options.quote)):
                chosen = pc.replace_substring(chosen, special, options.escape + special)
            return kernels.concat(options.quote, chosen, options.quote)

        if forced:
            return in_quotes(texts)
        needed = kernels.mask(pc.equal(texts, options.null))
        if len(self._columns) == 1:
            needed = needed | kernels.mask(pc.equal(texts, "\\."))
        for special in (options.delimiter, options.quote, "\n", "\r"):
            if special.encode() in data:
                needed = needed | kernels.mask(pc.match_substring(texts, special))
        return kernels.patch(texts, texts, needed, in_quotes)
