"""Functions and operators, each declared by its signature and its DuckDB SQL, and PostgreSQL's choice among overloads.

    define("left(text, int4) -> text", "left({0}, {1})")
    define("make_interval(years int4 = 0, …) -> interval", …)    names and defaults, which are literals' text
    define("concat(any...) -> text", build)                       one or more of the last parameter
    define("+(date, int4) -> date", "{0} + {1}")                  an operator; with one parameter, a prefix one
    define("unnest(anyarray) -> setof anyelement", "{0}")         the SQL gives a list, an element for each row
    define("json_each(json) -> setof (key text, value json)", …)  the list's elements are structs

A type is a key of BASE_TYPES, with `[]` for an array of any depth; or `any`, under which a literal is text;
or `uncoerced`, under which it stays unknown; or one of PostgreSQL's polymorphic types
`anyelement`, `anyarray`, `anynonarray`, `anycompatible` and `anycompatiblearray`. `a|b` declares an overload for each,
and a result type of `same` is then the first such parameter's. A `numeric` argument keeps its own scale.

The body is a template, or a function of the converted arguments. SQL text from either is cast to the result type.
A function can instead return an Expr, to choose the type itself. See `fill` for templates, and `marks` for
what a body must hold if it reads the clock or is volatile.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import product
from typing import Protocol, TypeAlias

from pivot.model.types import BASE_TYPES, Field, SqlType, array_of, struct_of
from pivot.sql.typed.expr import Expr

Body: TypeAlias = str | Callable[..., Expr | str]

POLYMORPHIC = (
    "any",
    "uncoerced",
    "anyelement",
    "anyarray",
    "anynonarray",
    "anycompatible",
    "anycompatiblearray",
    "anymap",
)
_SIGNATURE = re.compile(r"(?P<names>[^(]+)\((?P<parameters>.*?)\) -> (?P<setof>setof )?(?P<returns>.+)")
_PARAMETER = re.compile(r"(?:(?P<name>\w+) )?(?P<types>[\w|\[\]]+)(?P<many>\.\.\.)?(?: = (?P<default>.*))?")


class Kind(Enum):
    SCALAR = auto()
    SET = auto()
    AGGREGATE = auto()
    WINDOW = auto()
    ORDERED_SET = auto()  # its last parameters are those of WITHIN GROUP (ORDER BY …)


class Aggregator(Protocol):
    """The first argument of an aggregate's or window function's body. It carries the call's clauses."""

    @property
    def distinct(self) -> bool: ...

    @property
    def ordering(self) -> str:
        """ASC or DESC, and the place of NULLs, for the first key of WITHIN GROUP."""

    def __call__(self, function: str, *arguments: Expr | str, order: str = "") -> str:
        """SQL for a DuckDB aggregate with the call's DISTINCT, ORDER BY, FILTER and OVER. It is cheap to repeat."""


@dataclass(frozen=True, slots=True)
class Overload:
    name: str
    parameters: tuple[SqlType, ...]
    returns: SqlType
    body: Body
    kind: Kind = Kind.SCALAR
    names: tuple[str | None, ...] = ()
    defaults: tuple[str, ...] = ()  # of the last parameters
    variadic: bool = False
    table: Callable[..., str] | None = None  # a set as a one-column FROM item, where that streams and a list would not


OVERLOADS: Mapping[str, list[Overload]] = defaultdict(list)


def define(signature: str, body: Body, *, kind: Kind = Kind.SCALAR, table: Callable[..., str] | None = None) -> None:
    """Several names for one function are separated by spaces."""
    found = _SIGNATURE.fullmatch(signature)
    declared = [_PARAMETER.fullmatch(text) for text in found["parameters"].split(", ") if text] if found else []
    parameters = [parameter for parameter in declared if parameter]
    if not found or len(parameters) != len(declared):
        raise ValueError(f"malformed signature: {signature}")
    choices = [parameter["types"].split("|") for parameter in parameters]
    first_choice = next((index for index, types in enumerate(choices) if len(types) > 1), 0)
    # Parameters with the same list of choices vary together.
    lists = list(dict.fromkeys(tuple(types) for types in choices))
    for picked in product(*lists):
        types = tuple(_type(picked[lists.index(tuple(names))]) for names in choices)
        for name in found["names"].split():
            overload = Overload(
                name,
                types,
                types[first_choice] if found["returns"] == "same" else _type(found["returns"]),
                body,
                Kind.SET if found["setof"] else kind,
                tuple(parameter["name"] for parameter in parameters),
                tuple(parameter["default"] for parameter in parameters if parameter["default"] is not None),
                any(parameter["many"] for parameter in parameters),
                table,
            )
            OVERLOADS[name].append(overload)


def define_aggregate(signature: str, body: str | Callable[..., Expr | str], kind: Kind = Kind.AGGREGATE) -> None:
    """The body is the name of a DuckDB aggregate, or a function of an Aggregator and the arguments."""

    def native(over: Aggregator, *arguments: Expr) -> str:
        return over(str(body), *arguments)

    define(signature, native if isinstance(body, str) else body, kind=kind)


def _type(text: str) -> SqlType:
    if text.startswith("("):
        return struct_of(*(Field(name, _type(type_)) for name, type_ in map(str.split, text[1:-1].split(", "))))
    if text.endswith("[]"):
        return array_of(_type(text[:-2]))
    if text not in BASE_TYPES and text not in POLYMORPHIC:
        raise ValueError(f"unknown type in a signature: {text}")
    return SqlType(text)


def overloads_of(name: str) -> Sequence[Overload]:
    return OVERLOADS.get(name, ())
