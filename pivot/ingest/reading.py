"""A fetched file as rows of a table's columns, matched by name. No value is rounded, guessed at or left out.

Each file is judged alone: what one partner's file shows of its dates says nothing of another's.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from pivot.engine.session import Session
from pivot.execution.files.csv_files import open_csv
from pivot.execution.files.csv_table import CsvTable
from pivot.execution.files.options import CsvOptions, ParquetOptions, checked
from pivot.execution.files.parquet_files import open_parquet
from pivot.execution.files.source import FileSource, Workspace
from pivot.execution.files.text import CHUNK_BYTES, TextFile
from pivot.ingest import json_records
from pivot.ingest.exactness import ExactTarget
from pivot.ingest.growth import Extent
from pivot.model.errors import PivotError, SqlState
from pivot.model.snapshot import Column
from pivot.model.types import TEXT, Field
from pivot.storage import Location, ObjectInfo, StorageError
from pivot.values.copy import columnar
from pivot.values.copy.target import Target, bad_format

# A compressed file may unpack to this many times its size, or else to this many bytes.
MAX_EXPANSION = 200
ALWAYS_UNPACKED_BYTES = 1 << 30

_ROWS_AT_ONCE = 16_384
_JSON_BYTES_AT_ONCE = 8 << 20
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
# The types that files write in many ways, which read_csv knows. The rest take PostgreSQL's own forms.
_READ_BY_CSV = ("int2", "int4", "int8", "float4", "float8", "numeric", "date", "timestamp", "timestamptz")
_SERVERS_OWN_FAULTS = ("53", "57")  # classes of SQLSTATE: resources, and being told to stop
_LINE = re.compile(r"line (\d+) of the file: ")
_ROW = re.compile(r'COPY [^\n]*?, line (\d+)(?:, column (.*?)(?:: ".*)?)?', re.DOTALL)
_MOST_NOTED = 500  # characters
_CUT_ROW = "the file was first loaded halfway through a row, so the table has that row both cut short and whole"


class BadFileError(Exception):
    """The fault is the file's own, so trying again would not help."""

    def __init__(self, error: PivotError) -> None:
        line = _LINE.match(error.message)
        self.note: dict[str, Any] = {
            "line": int(line[1]) if line else None,
            "cause": error.message[line.end() if line else 0 :][:_MOST_NOTED],
            "hint": error.hint and _for_a_rule(error.hint)[:_MOST_NOTED],
            "condition": error.sqlstate.name.lower(),
        }


def _for_a_rule(hint: str) -> str:
    """read_csv's hints name its options as SQL does. A rule has them under `csv`, all but `types`."""
    hint = re.sub(r", or keep the text with types => .*", ".", hint, flags=re.DOTALL)
    if not re.search(r"\b(?:[Gg]ive|Add) (?:\w+ =>|\w+, )", hint):
        return hint
    return f"{hint.replace(' => ', ': ')} These options go under promote.csv in the rule."


class TableReader:
    def __init__(self, session: Session, table: str, columns: Sequence[Column], csv: Mapping[str, object]) -> None:
        self._session = session
        self._table = table
        self.warnings: list[str] = []  # the first of each file that was read to its end with any
        self.extent = Extent()  # of the last file that was read to its end
        self._columns = {column.name: column for column in columns}
        self._csv = checked(CsvOptions, "read_csv", {**csv, "header": True})
        self._by_loose_name: defaultdict[str, list[Column]] = defaultdict(list)
        for column in columns:
            self._by_loose_name[_loose(column.name)].append(column)

    def batches(self, path: Path, name: str, loaded: Extent) -> Generator[pa.RecordBatch, None, None]:
        """The rows after `loaded`. `name` only hints at the format.

        Each batch has some of the table's columns; the others take their defaults.
        """
        session, engine = self._session, self._session.engine
        _unpack(path, session.control.check)
        file = engine.storage.head(Location.parse(str(path)))
        with _blaming(path), session.control.cursor(session.time_zone) as cursor:
            workspace = Workspace(cursor, engine.storage, path.parent, session.control.check)
            if engine.storage.read_range(file.location, 0, 4) == b"PAR1" or ".parquet" in Path(name.lower()).suffixes:
                yield from self._parquet(workspace, file)
                self.extent = Extent()  # more bytes need not be more rows after the same ones
                return
            text = TextFile(workspace, file, self._csv.encoding)
            rows, warnings = loaded.rows, []
            if _is_json(text, name):
                batches = self._json(text, rows)
            else:
                if rows and not _is_between_lines(path, loaded.end):
                    rows -= 1
                    warnings.append(_CUT_ROW)
                batches = _after(rows, self._delimited(workspace, file, text))
            for batch in batches:
                rows += batch.num_rows
                yield batch
            self.extent = Extent(rows, file.size)
            warnings += [notice.message for notice in workspace.notices if notice.severity == "WARNING"]
            self.warnings += [_without_path(message, path) for message in warnings[:1]]

    def _parquet(self, workspace: Workspace, file: ObjectInfo) -> Iterator[pa.RecordBatch]:
        source = open_parquet(workspace, [file], ParquetOptions())
        columns = self._matched([field.name for field in source.columns])
        with _placing(lambda row: f"row {row}"):
            yield from self._converted(workspace, source, source.columns, columns)

    def _delimited(self, workspace: Workspace, file: ObjectInfo, text: TextFile) -> Iterator[pa.RecordBatch]:
        text.settle_encoding()
        if (table := CsvTable.open(text, self._csv)) is None:
            raise bad_format("the file is empty")
        names = [name for name in table.names if name in table.named]
        header = f"line {table.layout.skip + 1} of the file: "
        columns = self._matched(names, header)
        if table.layout.title is not None:
            self._require_only_titles(table, header)
        types = [column.type if column.type.name in _READ_BY_CSV else TEXT for column in columns]
        options = self._csv.model_copy(update={"types": dict(zip(names, types, strict=True))})
        source = open_csv(workspace, [file], options)
        if len(source.columns) > len(names):
            raise bad_format(f"{header}a column has values but no name", "Name it in the header.")
        with _placing(lambda row: f"line {next(islice(table.rows(), row - 1, None)).line}"):
            yield from self._converted(workspace, source, source.columns, columns)

    def _require_only_titles(self, table: CsvTable, where: str) -> None:
        """A short table on top of a wider one passes for its title, and its rows would be left out."""
        lines = islice(table.text.lines(errors="replace"), table.layout.skip)
        rows = [[cell for cell in row if cell.strip()] for row in table.layout.dialect.reader(lines, strict=False)]
        for row in [row for row in rows if row][:-1]:
            if all(_loose(cell) in self._by_loose_name for cell in row):
                raise bad_format(f"{where}a second header follows other rows", "Send each table in a file of its own.")

    def _converted(
        self, workspace: Workspace, source: FileSource, fields: Sequence[Field], columns: Sequence[Column]
    ) -> Iterator[pa.RecordBatch]:
        target, types, first_row = self._target(columns), [field.type for field in fields], 1
        query = f"FROM {source.sql([field.name for field in fields])}"
        for batch in workspace.cursor.sql(query).to_arrow_reader(_ROWS_AT_ONCE):
            workspace.check_cancelled()
            yield columnar.convert(batch, types, target, self._session.time_zone, first_row)
            first_row += batch.num_rows

    def _json(self, text: TextFile, skipped: int) -> Iterator[pa.RecordBatch]:
        """A key that an object lacks takes its default, so objects are gathered by the defaults that they need."""
        text.settle_encoding()
        shapes: dict[tuple[str, ...], tuple[list[Column], tuple[str, ...]]] = {}
        groups: defaultdict[tuple[str, ...], list[tuple[int, dict[str, str | None]]]] = defaultdict(list)
        held = 0
        for line, record in islice(json_records.records(text), skipped, None):
            if (keys := tuple(record)) not in shapes:
                given = self._matched(keys, f"line {line} of the file: ")
                filled = (name for name, column in self._columns.items() if column.default is None or column in given)
                shapes[keys] = given, tuple(filled)
            columns, names = shapes[keys]
            pairs = zip(columns, record.values(), strict=True)
            fields = {column.name: json_records.field_text(column.type, value) for column, value in pairs}
            groups[names].append((line, fields))
            held += sum(map(len, filter(None, fields.values()))) + 16 * len(names)
            if held > _JSON_BYTES_AT_ONCE:
                yield from (self._json_batch(*group) for group in groups.items())
                groups.clear()
                shapes.clear()
                held = 0
        yield from (self._json_batch(*group) for group in groups.items())

    def _json_batch(self, names: Sequence[str], rows: Sequence[tuple[int, dict[str, str | None]]]) -> pa.RecordBatch:
        target = self._target([self._columns[name] for name in names])
        arrays = [pa.array([fields.get(name) for _, fields in rows], pa.string()) for name in names]
        with _placing(lambda line: f"line {line}"):
            return target.convert(arrays, lambda row: rows[row][0])

    def _matched(self, names: Sequence[str], where: str = "") -> list[Column]:
        """The table's column for each name: the very same, or else the only one that differs in case or punctuation."""
        matched: list[Column] = []
        for name in names:
            alike = [self._columns[name]] if name in self._columns else self._by_loose_name.get(_loose(name), [])
            if len(alike) != 1:
                message = f'{where}table "{self._table}" has no column "{name}"'
                raise PivotError(SqlState.UNDEFINED_COLUMN, message, hint=f"It has {', '.join(self._columns)}.")
            if alike[0] in matched:
                raise PivotError(SqlState.DUPLICATE_COLUMN, f'{where}column "{alike[0].name}" is given twice')
            matched += alike
        if not matched:
            raise bad_format(f"{where}no column is named")
        for column in self._columns.values():
            if not column.nullable and column.default is None and column not in matched:
                message = f'{where}column "{column.name}" is missing, and it cannot be NULL'
                raise PivotError(SqlState.NOT_NULL_VIOLATION, message)
        return matched

    def _target(self, columns: Sequence[Column]) -> Target:
        fields = [Field(column.name, column.type) for column in columns]
        required = [column.name for column in columns if not column.nullable]
        return ExactTarget(self._table, fields, self._session.time_zone, lambda _: None, required)


def _loose(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


def _is_json(text: TextFile, name: str) -> bool:
    if set(Path(name.lower()).suffixes[-2:]).intersection(_JSON_ENDINGS):
        return True
    with text.text(errors="replace") as stream:
        return re.match(r'\s*(\[\s*)?\{\s*"', stream.read(256)) is not None


def _is_between_lines(path: Path, offset: int) -> bool:
    with path.open("rb") as file:
        file.seek(max(offset - 2, 0))
        before, after = file.read(min(offset, 2)), file.read(1)
    return before.endswith((b"\n", b"\r", b"\n\0")) or after in (b"\n", b"\r")  # the third is UTF-16's


def _after(skipped: int, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        if skipped < batch.num_rows:
            yield batch.slice(skipped)
        skipped = max(skipped - batch.num_rows, 0)


def _unpack(path: Path, check_cancelled: Callable[[], None]) -> None:
    """In place. Done apart from the reading, so that a damaged archive is told from a full disk."""
    with path.open("rb") as file:
        start = file.read(4)
    compression = next((name for mark, name in _COMPRESSIONS.items() if start.startswith(mark)), None)
    if compression is None:
        return
    limit, unpacked = max(ALWAYS_UNPACKED_BYTES, MAX_EXPANSION * path.stat().st_size), path.with_suffix(".unpacked")
    try:
        with pa.input_stream(path, compression) as source, unpacked.open("wb") as target:
            while target.tell() <= limit:
                check_cancelled()
                try:
                    piece = source.read(CHUNK_BYTES)
                except (OSError, pa.ArrowInvalid):
                    raise BadFileError(bad_format(f"the {compression} data is damaged or cut short")) from None
                if not target.write(piece):
                    unpacked.replace(path)
                    return
    finally:
        unpacked.unlink(missing_ok=True)
    cause = f"it unpacks to more than {MAX_EXPANSION} times its size"
    raise BadFileError(PivotError(SqlState.PROGRAM_LIMIT_EXCEEDED, cause, hint="Send it uncompressed."))


@contextmanager
def _placing(place_of: Callable[[int], str]) -> Iterator[None]:
    """Say where in the file the row lies that a conversion complains of."""
    try:
        yield
    except PivotError as error:
        if not (found := _ROW.fullmatch(error.context or "")):
            raise
        column = f', in column "{found[2]}"' if found[2] and f'"{found[2]}"' not in error.message else ""
        message = f"{place_of(int(found[1]))} of the file: {error.message}{column}"
        raise PivotError(error.sqlstate, message, hint=error.hint or error.detail) from None


def _without_path(message: str, path: Path) -> str:
    return re.sub(f"""(?:[Ff]ile )?["']?{re.escape(str(path))}["']?""", "the file", message)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except PivotError as error:
        if isinstance(error, StorageError) or error.sqlstate.startswith(_SERVERS_OWN_FAULTS):
            raise
        raise BadFileError(PivotError(error.sqlstate, _without_path(error.message, path), hint=error.hint)) from None
    except UnicodeError:
        raise BadFileError(bad_format("it holds text that is not valid Unicode")) from None
    except RecursionError:
        raise BadFileError(bad_format("a value is nested too deeply")) from None
