"""Files in other encodings than UTF-8, and byte order marks."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from pivot.model.errors import PivotError, SqlState
from pivot.values.codec import quoted
from pivot.values.copy.streams import read_head

# PostgreSQL's names that Python does not know, in lower case without punctuation.
_PYTHON_NAMES = {
    **dict.fromkeys(("utf8", "unicode", "sqlascii"), "utf-8"),
    **{f"{prefix}{page}": f"cp{page}" for prefix in ("win", "windows") for page in (866, 874, *range(1250, 1259))},
    **{f"iso8859{part}": f"iso8859-{part}" for part in (*range(1, 11), 13, 14, 15, 16)},
    **{f"latin{number}": f"latin{number}" for number in range(1, 11)},
    **{name: name for name in ("gbk", "gb18030", "big5", "uhc", "johab", "eucjp", "euckr", "euccn")},
    "koi8r": "koi8-r",
    "koi8u": "koi8-u",
    "sjis": "cp932",
    "shiftjis": "cp932",
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def python_encoding(name: str | None) -> str:
    if (encoding := _PYTHON_NAMES.get(re.sub(r"[^a-z0-9]", "", (name or "utf8").lower()))) is None:
        raise PivotError(
            SqlState.INVALID_PARAMETER_VALUE,
            f"{quoted(name or '')} is not a valid encoding name",
            hint="Use a name such as UTF8, LATIN1 or WIN1252. UTF-16 is recognised by its byte order mark.",
        )
    return encoding


def as_utf8(pieces: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    """A byte order mark is dropped, and overrules `encoding`."""
    head = read_head(pieces, 4)
    mark = next((mark for mark in _MARKS if head.startswith(mark)), b"")
    encoding = _MARKS.get(mark, encoding)
    pieces = chain([head[len(mark) :]], pieces)
    if encoding == "utf-8":
        yield from pieces
        return
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for piece in pieces:
            text = decoder.decode(piece)
            line += text.count("\n")
            yield text.encode()
        yield decoder.decode(b"", final=True).encode()
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(encoding, errors="replace").count("\n")
        raise PivotError(
            SqlState.CHARACTER_NOT_IN_REPERTOIRE, f'invalid byte sequence for encoding "{encoding}" on line {line}'
        ) from None


def encode(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise PivotError(
            SqlState.UNTRANSLATABLE_CHARACTER,
            f'character "{text[error.start]}" has no equivalent in encoding "{encoding}"',
        ) from None
