"""Window definitions, and the keys that rows are sorted by."""

from __future__ import annotations

from decimal import Decimal

from sqlglot import exp

from pivot.model.errors import PivotError, SqlState, unsupported
from pivot.model.types import INT8, INTERVAL, SqlType
from pivot.sql.binder.scope import Scope
from pivot.sql.typed import marks
from pivot.sql.typed.casts import coerce, known
from pivot.sql.typed.comparison import equality_key, sortable
from pivot.sql.typed.expr import Expr, typed
from pivot.sql.typed.kinds import INTEGERS, MOMENTS, NUMBERS, Context, can_cast, shown

_SIDES = ("UNBOUNDED PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING", "UNBOUNDED FOLLOWING")


def sort_key(value: Expr) -> Expr:
    value = sortable(known(value))
    # DuckDB reads a bare constant as a place in the select list, or refuses it.
    return typed(value.sql, value.type) if value.constant else value


def direction(key: exp.Expr) -> str:
    return f"{'DESC' if key.args.get('desc') else 'ASC'} NULLS {'FIRST' if key.args.get('nulls_first') else 'LAST'}"


def declare_windows(definitions: list[exp.Expr], scope: Scope) -> None:
    named = scope.level.named_windows
    for definition in definitions:
        if definition.this in named:
            raise PivotError(SqlState.WINDOWING_ERROR, f'window "{definition.this}" is already defined')
        named[definition.this] = _merged(definition, scope)


def _merged(window: exp.Expr, scope: Scope) -> exp.Expr:
    """The window with the clauses of the one that it names."""
    name = window.args.get("alias")
    if not name:
        return window
    base = scope.level.named_windows.get(name)
    if base is None:
        raise PivotError(SqlState.UNDEFINED_OBJECT, f'window "{name}" does not exist')
    if window.args.get("over"):
        return base
    if window.args.get("partition_by") or (window.args.get("order") and base.args.get("order")):
        raise PivotError(
            SqlState.WINDOWING_ERROR, f'cannot override PARTITION BY or ORDER BY clause of window "{name}"'
        )
    if base.args.get("spec"):
        raise PivotError(SqlState.WINDOWING_ERROR, f'cannot copy window "{name}" because it has a frame clause')
    merged = exp.Window()
    # Not through the constructor, which would make the cached tree's nodes its children.
    merged.args.update({key: window.args.get(key) or base.args.get(key) for key in ("partition_by", "order", "spec")})
    return merged


def window_sql(window: exp.Expr, scope: Scope) -> str:
    args = _merged(window, scope).args
    clauses = []
    if args.get("partition_by"):
        clauses.append(
            "PARTITION BY " + ", ".join(equality_key(known(scope.bind(key))).sql for key in args["partition_by"])
        )
    order = args["order"].expressions if args.get("order") else []
    keys = [sort_key(scope.bind(key.this)) for key in order]
    if keys:
        clauses.append(
            "ORDER BY " + ", ".join(f"{key.sql} {direction(node)}" for key, node in zip(keys, order, strict=True))
        )
    if args.get("spec"):
        clauses.append(_frame(args["spec"], keys, scope))
    return " ".join(clauses)


def _frame(spec: exp.Expr, keys: list[Expr], scope: Scope) -> str:
    kind, start, end = (spec.args[key] for key in ("kind", "start_side", "end_side"))
    if start == _SIDES[-1] or end == _SIDES[0] or _SIDES.index(start) > _SIDES.index(end):
        raise PivotError(SqlState.WINDOWING_ERROR, f"a frame that starts at {start} cannot end at {end}")
    if kind == "GROUPS" and not keys:
        raise PivotError(SqlState.WINDOWING_ERROR, "GROUPS mode requires an ORDER BY clause")
    bounds = [
        f"{_offset(scope.bind(offset), kind, keys)} {side}" if (offset := spec.args.get(key)) else side
        for key, side in (("start", start), ("end", end))
    ]
    exclude = f" EXCLUDE {spec.args['exclude']}" if spec.args.get("exclude") else ""
    return f"{kind} BETWEEN {bounds[0]} AND {bounds[1]}{exclude}"


def _offset(value: Expr, kind: str, keys: list[Expr]) -> str:
    if marks.has(value.sql, marks.COLUMN) and marks.SUBQUERY not in value.sql:
        raise PivotError(SqlState.INVALID_COLUMN_REFERENCE, f"argument of {kind} must not contain variables")
    if value.is_null:
        raise PivotError(SqlState.NULL_VALUE_NOT_ALLOWED, "frame offset must not be null")
    if isinstance(value.value, int | Decimal) and value.value < 0:
        raise PivotError(SqlState.INVALID_PRECEDING_OR_FOLLOWING_SIZE, "frame offset must not be negative")
    if kind != "RANGE":
        return coerce(value, INT8, Context.ASSIGNMENT).sql
    if len(keys) != 1:
        message = "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column"
        raise PivotError(SqlState.WINDOWING_ERROR, message)
    name = keys[0].type.name
    wanted = INT8 if name in INTEGERS else SqlType(name) if name in NUMBERS else INTERVAL
    if name not in (*NUMBERS, *MOMENTS, "interval") or not can_cast(value.type, wanted, Context.IMPLICIT):
        raise unsupported(f"RANGE with an offset of type {shown(value.type)} for column type {shown(keys[0].type)}")
    return coerce(value, wanted).sql
