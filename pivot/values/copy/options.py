"""What a COPY statement says about its format."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

CopyFormat: TypeAlias = Literal["text", "csv", "binary", "arrow", "parquet"]


@dataclass(frozen=True)
class CopyOptions:
    """Checked against each other, with the format's defaults filled in."""

    format: CopyFormat = "text"
    delimiter: str = "\t"
    null: str = "\\N"
    header: bool = False
    match_header: bool = False  # HEADER MATCH: the first line must name the columns
    quote: str = '"'
    escape: str = '"'
    force_quote: tuple[str, ...] = ()
    force_quote_all: bool = False
    force_not_null: tuple[str, ...] = ()
    force_null: tuple[str, ...] = ()
    encoding: str | None = None  # as the user spelled it
