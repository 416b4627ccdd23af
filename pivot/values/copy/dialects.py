"""How the text and csv formats mark the ends of rows and fields, as PostgreSQL reads them.

Each can split any row in Python, and knows when Arrow's far quicker reader would split a chunk in the same way.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pivot.model.errors import PivotError
from pivot.values import kernels
from pivot.values.codec import decode_utf8
from pivot.values.copy.options import CopyOptions
from pivot.values.copy.target import bad_format

_CONTROL_ESCAPES = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.)|\Z)", re.DOTALL)


class Dialect:
    arrow_options: dict[str, Any]

    def __init__(self, options: CopyOptions, special: bytes, protected: bytes) -> None:
        """`protected` is a pattern, starting with `special`, of what hides delimiters and line breaks."""
        self.options = options
        self.delimiter = options.delimiter.encode()
        self.null = options.null.encode()
        self.special = special
        row = rb"(?:[^%s\r\n]++|%s)*+" % (re.escape(special), protected)
        self.row = re.compile(row, re.DOTALL)
        self._rows = re.compile(rb"(?:%s[\r\n])*+" % row, re.DOTALL)
        self._field = re.compile(rb"(?:[^%s]++|%s)*+" % (re.escape(special + self.delimiter), protected), re.DOTALL)

    def end_of_rows(self, data: bytes, newline: bytes) -> int:
        """Just past the last line break that ends a row, or 0."""
        if self.special not in data:
            return data.rfind(newline) + 1
        return _end(self._rows, data, 0)

    def split(self, row: bytes) -> list[bytes]:
        """Fields as they were written."""
        if self.special not in row:
            return row.split(self.delimiter)
        fields, start = [], 0
        while start <= len(row):
            end = _end(self._field, row, start)
            fields.append(row[start:end])
            start = end + 1
        return fields

    def unwrap(self, field: bytes) -> bytes:
        raise NotImplementedError

    def suits_arrow(self, chunk: bytes) -> bool:
        raise NotImplementedError

    def after_arrow(self, fields: pa.Array) -> pa.Array:
        return fields

    def stray_line_break(self) -> PivotError:
        raise NotImplementedError


def _end(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    match = pattern.match(data, start)
    return match.end() if match else start


class TextDialect(Dialect):
    def __init__(self, options: CopyOptions) -> None:
        super().__init__(options, b"\\", rb"\\(?:.|\Z)")
        self.arrow_options = {"quote_char": False}
        self._escaped_boundary = re.compile(rb"\\[\r\n%s]" % re.escape(self.delimiter))

    def end_of_rows(self, data: bytes, newline: bytes) -> int:
        end = data.rfind(newline) + 1
        return super().end_of_rows(data, newline) if data.endswith(b"\\", 0, max(end - 1, 0)) else end

    def unwrap(self, field: bytes) -> bytes:
        return _ESCAPE.sub(_unescape, field) if b"\\" in field else field

    def suits_arrow(self, chunk: bytes) -> bool:
        return b"\\" not in chunk or not self._escaped_boundary.search(chunk)

    def after_arrow(self, fields: pa.Array) -> pa.Array:
        def unwrap_each(escaped: pa.Array) -> pa.Array:
            return pa.array([decode_utf8(self.unwrap(field)) for field in escaped.view(pa.binary()).to_pylist()])

        if b"\\" not in bytes(kernels.contents(fields)):
            return fields
        return kernels.patch(fields, fields, kernels.mask(pc.match_substring(fields, "\\")), unwrap_each)

    def stray_line_break(self) -> PivotError:
        return bad_format("literal carriage return or newline found in data", r'Write them as "\r" and "\n".')


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = match.groups(b"")
    if octal or hexadecimal:
        return bytes([int(octal, 8) & 0xFF if octal else int(hexadecimal, 16)])
    if other == b".":
        raise bad_format("end-of-copy marker is not alone on its line")
    return _CONTROL_ESCAPES.get(other, other)


class CsvDialect(Dialect):
    def __init__(self, options: CopyOptions) -> None:
        quote, escape = re.escape(options.quote.encode()), re.escape(options.escape.encode())
        self._doubles_quotes = quote == escape
        escaped = rb"%s([%s%s])" % (escape, quote, escape)
        inside = rb"(?:[^%s%s]++|%s|(?!%s)%s)*+" % (
            quote,
            escape,
            rb"%s[%s%s]" % (escape, quote, escape),
            quote,
            escape,
        )
        super().__init__(options, options.quote.encode(), quote + inside + quote)
        self._quoted = re.compile(rb"%s(%s)%s" % (quote, inside, quote), re.DOTALL)
        self._escaped = re.compile(escaped)
        self.arrow_options = {"quote_char": options.quote, "newlines_in_values": True}
        self._may_precede_quote = np.zeros(256, bool)
        self._may_precede_quote[list(self.delimiter + self.special + b"\n")] = True

    def end_of_rows(self, data: bytes, newline: bytes) -> int:
        end = data.rfind(newline) + 1
        if self._doubles_quotes and np.count_nonzero(np.frombuffer(data, np.uint8, end) == self.special[0]) % 2 == 0:
            return end
        return super().end_of_rows(data, newline)

    def unwrap(self, field: bytes) -> bytes:
        if self.special not in field:
            return field
        return self._quoted.sub(lambda match: self._escaped.sub(rb"\1", match[1]), field)

    def suits_arrow(self, chunk: bytes) -> bool:
        """PostgreSQL lets quotes open in the middle of a field, and Arrow only at its start."""
        if self.special not in chunk:
            return True
        if not self._doubles_quotes:
            return False
        data = np.frombuffer(chunk, np.uint8)
        quotes = np.flatnonzero(data == self.special[0])
        opening = quotes[::2]
        return len(quotes) % 2 == 0 and bool(self._may_precede_quote[data[opening[opening > 0] - 1]].all())

    def stray_line_break(self) -> PivotError:
        return bad_format("unquoted carriage return or newline found in data", "Put the field in quotes.")
