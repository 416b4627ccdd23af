"""CSV that is safe to open in a spreadsheet. static/lib/csv.js writes the same for rows that are in the page."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

BYTE_ORDER_MARK = b"\xef\xbb\xbf"  # without it, Excel does not take the file for UTF-8

_NUMBER = r"^-?[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?$"
_FORMULA = r"^([\t\r\n]|[\t\r\n\p{Z}]*[=+\-@＝＋－＠])"


def csv_lines(columns: Sequence[pa.Array]) -> bytes:
    """NULL is an empty field. All else but a number is quoted, behind an apostrophe if it starts as a formula does."""
    lines = pc.binary_join_element_wise(*map(_fields, columns), ",")
    return "".join(f"{line}\r\n" for line in lines.to_pylist()).encode()


def _fields(column: pa.Array) -> pa.Array:
    column = column.cast(pa.string())
    opening = pc.if_else(pc.match_substring_regex(column, _FORMULA), "\"'", '"')
    quoted = pc.binary_join_element_wise(opening, pc.replace_substring(column, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(column, _NUMBER), column, quoted).fill_null("")
