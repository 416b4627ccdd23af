"""read_parquet options that pass on what a table's metadata knows about its files."""

from collections.abc import Iterator, Sequence

from pivot.execution.counting import stored_rows
from pivot.execution.scan.literals import text_literal
from pivot.execution.scan.projection import Projection, contains
from pivot.model.names import quote_text
from pivot.model.snapshot import Bounds, Column, DataFile

# Below this many rows, a better plan saves less than parsing the statistics costs.
MANY_ROWS = 100_000
# The types for which DuckDB turns a known range into narrower keys and perfect hash tables.
_RANGED_TYPES = frozenset({"int2", "int4", "int8", "date", "numeric"})
_UNKNOWN = Bounds(may_have_nan=True)


def statistics_options(files: Sequence[DataFile], columns: Sequence[Column], projection: Projection) -> Iterator[str]:
    if any(_may_have_nan(files, column) for column in columns):
        yield "can_have_nan = true"  # most writers leave NaN out of a row group's bounds
    rows = stored_rows(files)
    if rows is None or (not projection.options and len(files) == 1):
        return
    yield f"explicit_cardinality = {max(rows, 1)}"
    if rows >= MANY_ROWS:
        ranges = [
            f"{quote_text(name)}: {known}"
            for name, column in zip(projection.names, columns, strict=True)
            if column.type.name in _RANGED_TYPES and (known := _range(files, column))
        ]
        if ranges:
            yield f"column_statistics = {{{', '.join(ranges)}}}"


def _may_have_nan(files: Sequence[DataFile], column: Column) -> bool:
    if not contains(column.type, "float4", "float8"):
        return False
    return bool(column.type.fields) or any(file.bounds.get(column.key, _UNKNOWN).may_have_nan for file in files)


def _range(files: Sequence[DataFile], column: Column) -> str | None:
    bounds = [file.bounds.get(column.key, _UNKNOWN) for file in files]
    if any(each.lower is None or each.upper is None for each in bounds):
        return None
    if column.type.name == "numeric" and not all(each.exact for each in bounds):
        return None  # a widened bound need not fit the type
    lowers, uppers, null_counts, *_ = zip(*bounds, strict=True)
    nulls = ", null_count: '0'" if set(null_counts) == {0} else ""
    return f"{{min: {text_literal(min(lowers))}, max: {text_literal(max(uppers))}{nulls}}}"
