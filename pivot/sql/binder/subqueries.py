"""Queries inside expressions."""

from __future__ import annotations

from sqlglot import exp

from pivot.model.errors import PivotError, SqlState
from pivot.model.types import BOOL, Field, array_of, struct_of
from pivot.sql.binder.query import Query
from pivot.sql.binder.scope import Scope
from pivot.sql.typed.casts import pack
from pivot.sql.typed.comparison import Comparison, comparable_with_rows, compare, is_row, negation
from pivot.sql.typed.expr import Expr, rectangular, typed
from pivot.sql.typed.marks import SUBQUERY
from pivot.sql.typed.overloads import no_match


def _bound(node: exp.Expr, scope: Scope, *widths: int) -> Query:
    """`widths` are the numbers of columns that it may have."""
    if scope.level.clause == "DEFAULT expressions":
        raise PivotError(SqlState.FEATURE_NOT_SUPPORTED, "cannot use subquery in DEFAULT expression")
    query = scope.query(node).with_known_types()
    if len(query.outputs) not in widths:
        excess = "many" if len(query.outputs) > max(widths) else "few"
        raise PivotError(SqlState.SYNTAX_ERROR, f"subquery has too {excess} columns")
    return query


def bind_scalar(node: exp.Expr, scope: Scope) -> Expr:
    query = _bound(node, scope, 1)
    ((name, value),) = query.outputs
    return Expr(f"({SUBQUERY}{query.sql()})", value.type, name=name, is_rounded=value.is_rounded)


def bind_exists(node: exp.Expr, scope: Scope) -> Expr:
    sql, _ = scope.query(node.this).with_slots(scope.inner())
    return Expr(f"EXISTS ({SUBQUERY}{sql})", BOOL)


def bind_array(node: exp.Expr, scope: Scope) -> Expr:
    query = _bound(node, scope, 1)
    return rectangular(typed(f"ARRAY({SUBQUERY}{query.sql()})", array_of(query.outputs[0].value.type)))


def quantified(op: Comparison, left: Expr, node: exp.Expr, scope: Scope, every: bool) -> Expr:
    """`left op ANY (query)`, or ALL."""
    subjects = list(left.items or ()) if is_row(left) else [left]
    query = _bound(node, scope, len(subjects), *[1] * left.is_record)
    if left.is_record and [output.value.type.name for output in query.outputs] == ["struct"]:
        # In a list, DuckDB too takes a record's NULLs as values.
        listed = [
            Expr(f"CASE WHEN {one.sql} IS NOT NULL THEN [{one.sql}] END", array_of(one.type))
            for one in (left, query.outputs[0].value)
        ]
        subjects, query = listed[:1], query.selecting(listed[1:])
    elif len(query.outputs) != len(subjects):
        raise no_match(op, [left, query.outputs[0].value])
    # DuckDB takes several columns only for an IN that reads nothing from outside.
    if len(subjects) > 1 and (op != ("<>" if every else "=") or scope.is_read_by(query.sql())):
        return _row_by_row(op, left, query, scope, every)
    pairs = [
        comparable_with_rows(op, subject, output.value) for subject, output in zip(subjects, query.outputs, strict=True)
    ]
    subject = ", ".join(subject.sql for subject, _ in pairs)
    rows = f"({SUBQUERY}{query.sql([value.sql for _, value in pairs])})"
    if op != ("<>" if every else "="):
        return Expr(f"({subject} {op} {'ALL' if every else 'ANY'} {rows})", BOOL)
    member = Expr(f"(({subject}) IN {rows})", BOOL)
    return negation(member) if every else member


def _row_by_row(op: Comparison, left: Expr, query: Query, scope: Scope, every: bool) -> Expr:
    table, columns = query.as_table(scope.inner())
    test = compare(op, left, _row([value for _, value in columns]))
    outcomes = f"({SUBQUERY}SELECT coalesce(list({test.sql}), []) FROM {table})"
    return Expr(f"pivot_{'all' if every else 'any'}({outcomes})", BOOL)


def compare_with_row(op: Comparison, left: Expr, node: exp.Expr, scope: Scope) -> Expr:
    """`(a, b) = (SELECT …)`."""
    table, columns = _bound(node, scope, len(left.items or ())).as_table(scope.inner())
    return Expr(f"({SUBQUERY}SELECT {compare(op, left, _row([value for _, value in columns])).sql} FROM {table})", BOOL)


def _row(values: list[Expr]) -> Expr:
    return pack(struct_of(*(Field(f"f{place}", value.type) for place, value in enumerate(values, 1))), tuple(values))
