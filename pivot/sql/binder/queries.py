"""Every kind of query: SELECT, VALUES, set operations, and any of them under WITH or in parentheses."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from sqlglot import exp

from pivot.model.errors import PivotError, SqlState, unsupported
from pivot.model.names import quote_text
from pivot.model.snapshot import Column
from pivot.sql.binder import references
from pivot.sql.binder.expressions import bind_assigned
from pivot.sql.binder.layers import unnested
from pivot.sql.binder.ordering import bind_order
from pivot.sql.binder.query import Query
from pivot.sql.binder.scope import Named, Names, Scope
from pivot.sql.binder.selects import MAX_OUTPUTS, Rows, bind_select, finish
from pivot.sql.binder.set_operations import bind_set_operation
from pivot.sql.binder.with_queries import WithClause
from pivot.sql.dialect.nodes import AssignRows, position
from pivot.sql.typed.casts import assign, unify
from pivot.sql.typed.expr import Expr, typed

_MODIFIERS = ("order", "limit", "offset")


def bind_query(node: exp.Expr, outer: Scope) -> Query:
    try:
        with outer.statement.deeper():
            if not node.args.get("with_"):
                return _body(node, outer)
            clause = WithClause(node.args["with_"], outer)
            return clause.around(_body(node, clause.scope))
    except PivotError as error:
        error.position = error.position or position(node)
        raise


def _body(node: exp.Expr, outer: Scope) -> Query:
    if isinstance(node, exp.Select):
        return bind_select(node, outer)
    if isinstance(node, AssignRows):
        return _assigned(node, outer)
    if isinstance(node, exp.Values):
        return _values(node, outer)
    if not isinstance(node, exp.Subquery | exp.SetOperation):
        raise unsupported(f"{node.key.upper()} as a query")
    query = outer.query(node.this) if isinstance(node, exp.Subquery) else bind_set_operation(node, outer)
    if not any(node.args.get(key) for key in _MODIFIERS):
        return query
    scope = outer.inner()
    table, columns = query.as_table(scope)
    scope = scope.seeing(Names([], columns))
    rows = Rows(scope, columns, f"FROM {table}", bind_order(node, columns, scope))
    if scope.level.aggregates or scope.level.windows or scope.level.sets:
        raise unsupported("an aggregate, window or set-returning function in this ORDER BY")
    return finish(node, rows)


def _values(node: exp.Expr, outer: Scope, targets: Sequence[Column] | None = None, partial: bool = False) -> Query:
    scope = outer.inner()
    lists = [row.expressions for row in node.expressions]
    scope.level.clause = "VALUES" if len(lists) == 1 else "VALUES with several rows"
    if targets is None:
        rows = [[value for item in items for _, value in references.expand(item, scope)] for items in lists]
        _check_lengths(rows)
        columns = [unify(column, "VALUES") for column in zip(*rows, strict=True)]
        names = [f"column{number}" for number in range(1, len(columns) + 1)]
    else:
        _check_lengths(lists)
        _check_targets(len(lists[0]), targets, partial)
        pairs = list(zip(targets, zip(*lists, strict=True), strict=False))
        columns = [[bind_assigned(item, scope, target) for item in items] for target, items in pairs]
        names = [target.name for target, _ in pairs]
    if len(lists) == 1:
        outputs = [Named(name, column[0]) for name, column in zip(names, columns, strict=True)]
        return Query(scope.level, outputs, unnested("", scope.level.sets))
    return _listed_rows(names, columns, scope)


def _listed_rows(names: list[str], columns: list[list[Expr]], scope: Scope) -> Query:
    slots = [scope.statement.new_slot(scope.level, name) for name in names]
    outputs, cells = [], []
    for name, slot, column in zip(names, slots, columns, strict=True):
        type_, texts = column[0].type, _as_texts(column)
        outputs.append(Named(name, typed(slot.mark, type_) if texts else slot.read(type_)))
        cells.append(texts or [cell.sql for cell in column])
    rows = ", ".join(f"({', '.join(row)})" for row in zip(*cells, strict=True))
    table = f"(VALUES {rows}) AS {scope.statement.new_name()}({', '.join(slot.name for slot in slots)})"
    return Query(scope.level, outputs, f"FROM {table}")


def _as_texts(column: list[Expr]) -> list[str] | None:
    """Constants as bare strings, to be cast as one column: DuckDB is slow to plan a cast for each."""
    texts = []
    for cell in column:
        value = cell.value
        if cell.is_null:
            texts.append("NULL")
        elif isinstance(value, str | int | float | Decimal):
            texts.append(quote_text(format(value, "f") if isinstance(value, Decimal) else str(value)))
        else:
            return None
    return texts


def _check_lengths(rows: Sequence[Sequence[object]]) -> None:
    if len(set(map(len, rows))) > 1:
        raise PivotError(SqlState.SYNTAX_ERROR, "VALUES lists must all be the same length")
    if len(rows[0]) > MAX_OUTPUTS:
        raise PivotError(SqlState.TOO_MANY_COLUMNS, f"VALUES lists can have at most {MAX_OUTPUTS} entries")


def _check_targets(count: int, targets: Sequence[Column], partial: bool) -> None:
    if count > len(targets):
        raise PivotError(SqlState.SYNTAX_ERROR, "INSERT has more expressions than target columns")
    if count < len(targets) and not partial:
        raise PivotError(SqlState.SYNTAX_ERROR, "INSERT has more target columns than expressions")


def _assigned(node: exp.Expr, outer: Scope) -> Query:
    source, targets, partial = node.this, tuple(node.args["columns"]), bool(node.args.get("partial"))
    while isinstance(source, exp.Subquery) and not any(source.args.get(key) for key in (*_MODIFIERS, "with_")):
        source = source.this
    if isinstance(source, exp.Values):
        return _values(source, outer, targets, partial)
    query = outer.query(source)
    _check_targets(len(query.outputs), targets, partial)
    query.outputs = [
        Named(target.name, assign(output.value, target.type, target.name))
        for target, output in zip(targets, query.outputs, strict=False)
    ]
    return query
