"""Calls of aggregates and window functions, each of which becomes a column of the level that computes it."""

from __future__ import annotations

from dataclasses import dataclass

from sqlglot import exp

from pivot.model.errors import PivotError, SqlState, unsupported
from pivot.model.types import INT4, SqlType, array_of
from pivot.sql.binder.scope import Scope
from pivot.sql.binder.state import Level, Slot
from pivot.sql.binder.windows import direction, sort_key, window_sql
from pivot.sql.typed import marks
from pivot.sql.typed.casts import condition, known
from pivot.sql.typed.comparison import equality_key, holds_jsonb, require_order
from pivot.sql.typed.expr import Expr
from pivot.sql.typed.overloads import Chosen
from pivot.sql.typed.registry import Kind

_AFTER_GROUPING = ("SELECT", "HAVING", "ORDER BY", "DISTINCT ON")
_AFTER_WINDOWS = ("SELECT", "ORDER BY", "DISTINCT ON")
_MAX_GROUPING_ARGUMENTS = 31


@dataclass(slots=True)
class _Clauses:
    """An Aggregator."""

    scope: Scope
    lifted: dict[str, Slot]
    level: Level
    distinct: bool
    order: str
    suffix: str
    ordering: str
    guard: str

    def __call__(self, function: str, *arguments: Expr | str, order: str = "") -> str:
        if (
            self.distinct
            and len(arguments) == 1
            and isinstance(value := arguments[0], Expr)
            and holds_jsonb(value.type)
        ):
            if function == "list":
                return _without_equals(self(function, value.sql, order=order), value.type)
            if function == "count":
                arguments = (equality_key(value),)
        texts = [argument if isinstance(argument, str) else argument.sql for argument in arguments]
        if self.guard and not (self.distinct and self.order):
            # DuckDB computes the arguments of rows that FILTER rejects, which could fail.
            texts = [f"CASE WHEN {self.guard} THEN {text} END" if _is_computed(text) else text for text in texts]
        order = order or self.order
        if self.distinct and not order and function in ("list", "string_agg"):
            order = texts[0]  # PostgreSQL finds duplicates by sorting, and queries have come to rely on it
        order = order and f" ORDER BY {order}"
        sql = f"{function}({'DISTINCT ' * self.distinct}{', '.join(texts)}{order}){self.suffix}"
        if sql not in self.lifted:
            self.lifted[sql] = self.scope.statement.new_slot(self.level)
        return self.lifted[sql].mark


def _without_equals(listed: str, element: SqlType) -> str:
    """A list whose elements all differ as text, without those that equal an earlier one."""
    keys = equality_key(Expr(listed, array_of(element))).sql
    firsts = f"list_filter({listed}, lambda item, place: list_position(keys, keys[place]) = place)"
    return (
        f"invoke(lambda keys: CASE WHEN list_unique(keys) = list_count(keys) THEN {listed} ELSE {firsts} END, {keys})"
    )


def _is_computed(sql: str) -> bool:
    return marks.has(sql, marks.COLUMN) and marks.as_column(sql) is None


def bind_aggregate(node: exp.Expr, chosen: Chosen, scope: Scope) -> Expr:
    name, kind, over = node.this, chosen.overload.kind, node.args.get("over")
    _check_clauses(node, chosen)
    distinct = bool(node.args.get("distinct"))
    for argument in chosen.arguments if distinct else ():
        equality_key(argument)  # refuses a type that has no equality
    keys = node.args["order"].expressions if node.args.get("order") else []
    values = [scope.bind(key.this) for key in keys]
    for value in values if distinct else ():
        require_order(value.type)  # with DISTINCT, DuckDB sorts by nothing but the arguments themselves
    sorted_by = [sort_key(value).sql for value in values]
    if distinct and not all(any(key in argument.sql for argument in chosen.arguments) for key in sorted_by):
        message = "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list"
        raise PivotError(SqlState.INVALID_COLUMN_REFERENCE, message)
    order = ", ".join(f"{sql} {direction(key)}" for sql, key in zip(sorted_by, keys, strict=True))
    test = condition(scope.bind(node.args["filter"]), "FILTER").sql if node.args.get("filter") else ""
    suffix = test and f" FILTER (WHERE {test})"
    ordering = ""
    if kind == Kind.ORDERED_SET:
        if len(node.args["within"].expressions) > 1:
            raise unsupported(f"{name} with several keys in WITHIN GROUP")
        require_order(chosen.arguments[-1].type)
        ordering = direction(node.args["within"].expressions[0])
    if over:
        if scope.level.clause not in _AFTER_WINDOWS:
            raise PivotError(SqlState.WINDOWING_ERROR, f"window functions are not allowed in {scope.level.clause}")
        suffix += f" OVER ({window_sql(over, scope)})"
    read = scope.statement.slots_in("".join([*(argument.sql for argument in chosen.arguments), order, suffix]))
    level = scope.level if over else _owner(read, scope, "aggregate functions")
    _check_nesting(set(read), level, is_window=bool(over))
    lifted = level.windows if over else level.aggregates
    return chosen.build(
        _Clauses(scope, lifted, level, distinct, order, suffix, ordering, "" if marks.VOLATILE in test else test)
    )


def _check_clauses(node: exp.Expr, chosen: Chosen) -> None:
    name, kind, args = node.this, chosen.overload.kind, node.args
    if kind == Kind.WINDOW:
        if not args.get("over"):
            raise PivotError(SqlState.WRONG_OBJECT_TYPE, f"window function {name} requires an OVER clause")
        if args.get("filter") or args.get("distinct") or args.get("order"):
            raise unsupported(f"FILTER, DISTINCT or ORDER BY in a call of window function {name}")
    elif not chosen.arguments and not args.get("star"):
        raise PivotError(
            SqlState.WRONG_OBJECT_TYPE, f"{name}(*) must be used to call a parameterless aggregate function"
        )
    if kind == Kind.ORDERED_SET and (args.get("over") or args.get("distinct") or args.get("order")):
        raise unsupported(f"OVER, DISTINCT or ORDER BY in a call of ordered-set aggregate {name}")


def _owner(read: list[Slot], scope: Scope, what: str) -> Level:
    """An aggregate belongs to the innermost query whose columns it reads."""
    levels = {slot.level for slot in read}
    level = next((outer.level for outer in scope.outwards() if outer.level in levels), scope.level)
    if level.clause not in _AFTER_GROUPING:
        raise PivotError(SqlState.GROUPING_ERROR, f"{what} are not allowed in {level.clause}")
    return level


def _check_nesting(read: set[Slot], level: Level, is_window: bool) -> None:
    noun = "window" if is_window else "aggregate"
    if read.intersection(level.sets.values()):
        message = f"{noun} function calls cannot contain set-returning function calls"
        raise PivotError(SqlState.FEATURE_NOT_SUPPORTED, message, hint="Move the set-returning function into FROM.")
    if read.intersection(level.windows.values()):
        if is_window:
            raise PivotError(SqlState.WINDOWING_ERROR, "window function calls cannot be nested")
        raise PivotError(SqlState.GROUPING_ERROR, "aggregate function calls cannot contain window function calls")
    if not is_window and read.intersection([*level.aggregates.values(), *level.groupings.values()]):
        raise PivotError(SqlState.GROUPING_ERROR, "aggregate function calls cannot be nested")


def bind_grouping(node: exp.Expr, scope: Scope) -> Expr:
    keys = tuple(known(scope.bind(item)).sql for item in node.expressions)
    if not 1 <= len(keys) <= _MAX_GROUPING_ARGUMENTS:
        raise PivotError(SqlState.SYNTAX_ERROR, f"GROUPING must have 1 to {_MAX_GROUPING_ARGUMENTS} arguments")
    level = _owner(scope.statement.slots_in("".join(keys)), scope, "grouping operations")
    if keys not in level.groupings:
        level.groupings[keys] = scope.statement.new_slot(level)
    return level.groupings[keys].read(INT4)
