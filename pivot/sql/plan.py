"""What planning needs from the engine, and what it gives back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Protocol

from pivot.model.names import Name, TableName
from pivot.model.predicate import ANYTHING, Operand, Predicate
from pivot.model.snapshot import Column
from pivot.model.types import Field, SqlType

# Two more BIGINT columns of a scan with `row_identity`: the file's index in the Snapshot, and the row's in the file.
FILE_COLUMN = "#file"
ROW_COLUMN = "#row"


@dataclass(frozen=True, slots=True)
class TimeTravel:
    """FOR VERSION AS OF (a bigint) or FOR TIMESTAMP AS OF (a timestamptz)."""

    by_timestamp: bool
    operand: Operand


@dataclass(frozen=True, slots=True)
class FileCall:
    """read_parquet, read_csv or read_json, whose arguments must be constants."""

    function: str
    paths: tuple[str, ...]
    options: Mapping[str, object]  # bool, int, float, str, None, and lists and dicts of them


@dataclass(frozen=True, slots=True)
class ViewBody:
    query: str
    resolver: Resolver  # resolves the names in `query` as they were when the view was made


@dataclass(frozen=True, slots=True)
class Relation:
    """Something to select from. The planner inlines a view, and leaves a hole in its SQL for anything else."""

    name: TableName
    columns: tuple[Column, ...]
    source: object  # the engine's own; the planner only hands it back
    view: ViewBody | None = None
    # Columns by which clients expect its rows without asking, because PostgreSQL's catalogs happen to be in order.
    natural_order: tuple[str, ...] = ()
    oid: int | None = None  # if set, the value of the hidden column `tableoid`


@dataclass(frozen=True, slots=True)
class Lookup:
    """A function answered from the engine's state, such as format_type() or pg_get_userbyid().

    `template` is a DuckDB expression. In it `{0}`, `{1}`, … stand for the arguments, cast to `parameters`, and
    `{r0}`, `{r1}`, … for parenthesised subqueries that yield all the columns of `relations`, under their names.
    """

    parameters: tuple[SqlType, ...]
    returns: SqlType
    template: str
    relations: tuple[Relation, ...] = ()
    volatile: bool = False
    returns_set: bool = False  # the template yields a list with an element for each row; a struct is several columns


class Resolver(Protocol):
    def relation(self, name: Name, travel: TimeTravel | None = None) -> Relation:
        """Raises 42P01 if there is none."""

    def file_relation(self, call: FileCall) -> Relation: ...

    def describe(self, duckdb_query: str) -> tuple[Field, ...]:
        """The columns that DuckDB gives a query, without running it: how DuckDB's own functions get their types."""

    def lookups(self, function: str) -> Sequence[Lookup]:
        """The overloads of a function that the engine answers; empty for any other name.

        Besides PostgreSQL's own names, `regclassin(text)` and `regclassout(regclass)` and their kin make the casts.
        """


@dataclass(frozen=True, slots=True)
class Scan:
    """One hole. It is filled with a parenthesised subquery that yields `columns`, in order, under any names.

    Each has its type's `duckdb` type. FILE_COLUMN and ROW_COLUMN follow if `row_identity` is set.
    With no column at all, the subquery yields one that means nothing.
    """

    relation: Relation
    columns: tuple[str, ...]
    predicate: Predicate = ANYTHING
    row_identity: bool = False
    # The predicate is also sufficient: it is the statement's whole condition on this table's rows.
    predicate_is_exact: bool = False
    # `columns`, and those that the query only passes on to nobody: all that must exist for it to plan again.
    mentioned: tuple[str, ...] = ()


class Volatility(IntEnum):
    IMMUTABLE = 0  # given the time zone
    STABLE = 1
    VOLATILE = 2


@dataclass(frozen=True, eq=False)
class Plan:
    """A query in DuckDB's SQL with PostgreSQL's meaning. It does not depend on any table's files.

    Parameters are `$p1`, `$p2`, …, and transaction time is the timestamptz parameter `$now`; not all need occur.
    Result columns have their types' `duckdb` types, under any names; regclass and its kin are (oid, name) structs.
    """

    parts: tuple[str | int, ...]  # SQL text, and holes as indexes into `scans`
    scans: tuple[Scan, ...]
    columns: tuple[Field, ...]
    parameters: tuple[SqlType, ...] = ()
    bound_names: frozenset[str] = field(default_factory=frozenset)  # "p1", "p2", "now": the parameters that occur
    volatility: Volatility = Volatility.IMMUTABLE

    # The same query with decimal arithmetic in 64 bits, which is much faster. It gives the same rows, or else fails
    # with 22003 before its first row, and then `parts` must be run instead. None where it would be no different.
    narrow_parts: tuple[str | int, ...] | None = None

    def sql(self, sources: Sequence[str], narrow: bool = False) -> str:
        parts = self.narrow_parts if narrow and self.narrow_parts else self.parts
        return "".join(part if isinstance(part, str) else sources[part] for part in parts)
