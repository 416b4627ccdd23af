"""Function calls: the engine's lookups, then Pivot's registry, then those of DuckDB's own that are harmless."""

from __future__ import annotations

from collections.abc import Sequence

from sqlglot import exp

from pivot.model.errors import PivotError, SqlState, unsupported
from pivot.model.names import quote_identifier
from pivot.model.types import BASE_TYPES, TEXT, SqlType, array_of
from pivot.sql.binder import aggregation
from pivot.sql.binder.scope import Scope
from pivot.sql.binder.state import Level, TableScan
from pivot.sql.functions import duckdb_own
from pivot.sql.plan import Lookup, Relation
from pivot.sql.typed import marks
from pivot.sql.typed.casts import coerce
from pivot.sql.typed.expr import Expr, constant, fill
from pivot.sql.typed.kinds import Context, can_cast
from pivot.sql.typed.overloads import Chosen, choose, no_match
from pivot.sql.typed.registry import Kind, Overload, overloads_of

_SCHEMAS = (None, "pg_catalog", "information_schema")
_CLAUSES = {
    "star": "*",
    "distinct": "DISTINCT",
    "order": "ORDER BY",
    "filter": "FILTER",
    "within": "WITHIN GROUP",
    "over": "OVER",
}
_SET_CLAUSES = ("SELECT", "GROUP BY", "ORDER BY", "DISTINCT ON", "VALUES", "functions in FROM")
_MAX_ARGUMENTS = 100


def bind_call(node: exp.Expr, scope: Scope) -> Expr:
    if node.this == "grouping":
        return aggregation.bind_grouping(node, scope)
    sets_before = len(scope.level.sets)
    chosen = resolve(node, scope)
    if node.this == "coalesce" and len(scope.level.sets) > sets_before:
        raise PivotError(SqlState.FEATURE_NOT_SUPPORTED, "set-returning functions are not allowed in COALESCE")
    if chosen.overload.kind == Kind.SCALAR:
        return chosen.build()
    if chosen.overload.kind == Kind.SET:
        return _lift_set(chosen.build(), scope)
    return aggregation.bind_aggregate(node, chosen, scope)


def resolve(node: exp.Expr, scope: Scope) -> Chosen:
    name = node.this
    names = [item.name if isinstance(item, exp.Kwarg) else None for item in node.expressions]
    arguments = [scope.bind(item.expression if isinstance(item, exp.Kwarg) else item) for item in node.expressions]
    if node.args.get("within"):
        arguments += [scope.bind(key.this) for key in node.args["within"].expressions]
    if node.args.get("variadic"):
        arguments += _spread(arguments.pop())
    if node.args.get("schema") not in _SCHEMAS:
        raise no_match(f"{node.args['schema']}.{name}", arguments)
    if len(arguments) > _MAX_ARGUMENTS and name not in ("coalesce", "greatest", "least"):
        raise PivotError(
            SqlState.PROGRAM_LIMIT_EXCEEDED, f"cannot pass more than {_MAX_ARGUMENTS} arguments to a function"
        )
    overloads = [*_lookups(name, scope), *overloads_of(name)]
    within = bool(node.args.get("within"))
    fitting = [overload for overload in overloads if (overload.kind == Kind.ORDERED_SET) == within]
    chosen = (
        choose(name, fitting, arguments, names if any(names) else ())
        or _type_as_function(name, arguments)
        or (None if within else duckdb_own.choose(name, arguments, names, scope.resolver.describe))
    )
    if chosen is None:
        if overloads and not fitting:
            problem = "it cannot have WITHIN GROUP" if within else "it needs WITHIN GROUP"
            raise PivotError(
                SqlState.WRONG_OBJECT_TYPE, f"{name} is {'not ' * within}an ordered-set aggregate, so {problem}"
            )
        raise no_match(name, arguments)
    if chosen.overload.kind in (Kind.SCALAR, Kind.SET):
        for key, written in _CLAUSES.items():
            if node.args.get(key):
                raise PivotError(
                    SqlState.WRONG_OBJECT_TYPE, f"{written} specified, but {name} is not an aggregate function"
                )
    return chosen


def _spread(array: Expr) -> list[Expr]:
    if isinstance(array.value, list):
        return [constant(item, array.type.element) for item in array.value]
    if isinstance(array.value, str):
        return _spread(coerce(array, array_of(TEXT)))
    if array.items is None or array.type.name != "array":
        raise unsupported("VARIADIC with anything but an array that is written out")
    return list(array.items)


def _type_as_function(name: str, arguments: Sequence[Expr]) -> Chosen | None:
    """`date(x)`, `text(x)` and the like are casts."""
    if name not in BASE_TYPES or name in ("struct", "map") or len(arguments) != 1:
        return None
    target = SqlType(name)
    if not can_cast(arguments[0].type, target, Context.EXPLICIT):
        return None
    return Chosen(
        Overload(name, (), target, lambda value: coerce(value, target, Context.EXPLICIT)), (arguments[0],), target
    )


def _lift_set(rows: Expr, scope: Scope) -> Expr:
    level = scope.level
    if level.clause not in _SET_CLAUSES:
        raise PivotError(SqlState.FEATURE_NOT_SUPPORTED, f"set-returning functions are not allowed in {level.clause}")
    if rows.sql not in level.sets:
        level.sets[rows.sql] = scope.statement.new_slot(level)
    return level.sets[rows.sql].read(rows.type.element)


def look_up(scope: Scope, name: str, argument: Expr) -> Expr:
    chosen = choose(name, _lookups(name, scope), [argument])
    if chosen is None:
        raise no_match(name, [argument])
    return chosen.build()


def _lookups(name: str, scope: Scope) -> list[Overload]:
    def overload(lookup: Lookup) -> Overload:
        def body(*arguments: Expr) -> str:
            template = lookup.template
            for index in range(len(lookup.relations)):
                template = template.replace(f"{{r{index}}}", f"{{{len(arguments) + index}}}")
            tables = [_whole_table(relation, scope) for relation in lookup.relations]
            change = marks.VOLATILE + marks.EFFECT if lookup.volatile else marks.STABLE
            return change + marks.SUBQUERY * ("SELECT" in template.upper()) + fill(template, *arguments, *tables)

        return Overload(name, lookup.parameters, lookup.returns, body, Kind.SET if lookup.returns_set else Kind.SCALAR)

    return [overload(lookup) for lookup in scope.resolver.lookups(name)]


def _whole_table(relation: Relation, scope: Scope) -> str:
    """The same text each time, so that GROUP BY and DISTINCT can tell that two calls are one."""
    statement = scope.statement
    if relation.name not in statement.lookup_tables:
        level = Level(depth=1 << 30)
        slots = [statement.new_slot(level) for _ in relation.columns]
        items = (
            f"{slot.mark} AS {quote_identifier(column.name)}"
            for slot, column in zip(slots, relation.columns, strict=True)
        )
        table = statement.new_scan(TableScan(relation, slots=slots))
        statement.lookup_tables[relation.name] = f"(SELECT {', '.join(items)} FROM {table})"
    return statement.lookup_tables[relation.name]
