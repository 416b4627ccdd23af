"""The overloads of each function, and pieces that their templates are made of."""

from collections import defaultdict
from collections.abc import Sequence

from pivot.engine.pg_catalog.shapes import type_named
from pivot.model.errors import RAISED_IN_SQL, SqlState
from pivot.model.names import quote_text
from pivot.model.types import Field, SqlType, struct_of
from pivot.sql.plan import Lookup, Relation

_LOOKUPS: defaultdict[str, list[Lookup]] = defaultdict(list)


def lookups(function: str) -> Sequence[Lookup]:
    return _LOOKUPS.get(function, ())


def define(names: str, parameters: str, returns: str, template: str, *relations: Relation) -> None:
    """Names and parameter types have spaces between them, and overloads that share the template a bar."""
    for name in names.split():
        for overload in parameters.split("|"):
            _LOOKUPS[name].append(Lookup(_types(overload), type_named(returns), template, relations))


def define_set(name: str, parameters: str, shape: Relation) -> None:
    """A function that returns all the rows of a relation, whatever its arguments."""
    row = struct_of(*(Field(column.name, column.type) for column in shape.columns))
    template = "(SELECT list(every_row) FROM {r0} AS every_row)"
    _LOOKUPS[name].append(Lookup(_types(parameters), row, template, (shape,), returns_set=True))


def _types(names: str) -> tuple[SqlType, ...]:
    return tuple(map(type_named, names.split()))


def find(value: str, key: str, argument: str = "{0}", relation: str = "{r0}") -> str:
    """A value from the one row whose key is the argument; NULL if there is none."""
    return f"(SELECT {value} FROM {relation} WHERE {key} = {argument})"


def or_missing(found: str, argument: str, sqlstate: SqlState, message: str) -> str:
    """Fails where an argument that is not NULL finds nothing. The message has %s for it."""
    failure = f"error(printf({quote_text(f'{RAISED_IN_SQL}{sqlstate}:{message}')}, CAST({argument} AS VARCHAR)))"
    return f"coalesce({found}, CASE WHEN {argument} IS NOT NULL THEN {failure} END)"
