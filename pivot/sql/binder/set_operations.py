"""UNION, INTERSECT and EXCEPT."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from sqlglot import exp

from pivot.model.errors import PivotError, SqlState
from pivot.sql.binder.query import Query, name_list
from pivot.sql.binder.scope import Named, Scope
from pivot.sql.dialect.nodes import MAX_DEPTH, too_deep
from pivot.sql.typed.casts import unify
from pivot.sql.typed.comparison import balanced, equatable

_CLAUSES = ("with_", "order", "limit", "offset")


def operator_of(node: exp.Expr) -> str:
    if node.args.get("by_name") or node.args.get("side") or node.args.get("kind"):
        raise PivotError(SqlState.SYNTAX_ERROR, f'syntax error at or near "{node.key.upper()}"')
    return node.key.upper() + ("" if node.args.get("distinct") else " ALL")


def bind_set_operation(node: exp.Expr, outer: Scope) -> Query:
    """A long chain is a deep tree, so it is walked in a loop and written a run of like operators at a time."""
    steps = [node]
    while isinstance(node := node.this, exp.SetOperation) and not any(node.args.get(key) for key in _CLAUSES):
        steps.append(node)
    runs = [(operator, list(run)) for operator, run in groupby(reversed(steps), operator_of)]
    if sum(len(run) if operator.startswith("EXCEPT") else 1 for operator, run in runs) > MAX_DEPTH:
        raise too_deep()
    query = outer.query(node)
    for operator, run in runs:
        query = _combine(operator, [query, *(outer.query(step.expression) for step in run)], outer.inner())
    return query


def check_widths(operator: str, branches: Sequence[Query]) -> None:
    if len({len(branch.outputs) for branch in branches}) > 1:
        raise PivotError(
            SqlState.SYNTAX_ERROR, f"each {operator.split()[0]} query must have the same number of columns"
        )


def _combine(operator: str, branches: list[Query], scope: Scope) -> Query:
    check_widths(operator, branches)
    statement, word = scope.statement, operator.split()[0]
    columns = [
        unify([branch.outputs[place].value for branch in branches], word) for place in range(len(branches[0].outputs))
    ]
    if operator != "UNION ALL":
        columns = [list(map(equatable, column)) for column in columns]
    branches = [branch.selecting([column[index] for column in columns]) for index, branch in enumerate(branches)]
    outputs, names = [], []
    for place, (name, value) in enumerate(branches[0].outputs):
        slot = statement.new_slot(scope.level, name)
        slot.origins = tuple(origin for branch in branches for origin in branch.origins_of(scope, place))
        outputs.append(Named(name, slot.read(value.type)))
        names.append(slot.name)
    if word == "UNION" and all(not branch.rest and not branch.with_ for branch in branches) and columns:
        rows = ", ".join(f"({', '.join(cell.sql for cell in row)})" for row in zip(*columns, strict=True))
        sql = f"(VALUES {rows})" if operator == "UNION ALL" else f"(SELECT DISTINCT * FROM (VALUES {rows}))"
    else:
        parts = [f"({branch.sql()})" for branch in branches]
        sql = f"({f' {operator} '.join(parts)})" if word == "EXCEPT" else balanced(parts, operator)
    return Query(scope.level, outputs, f"FROM {sql} AS {statement.new_name()}{name_list(names)}")
