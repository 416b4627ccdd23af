"""One SELECT, clause by clause, in the order in which its rows are made."""

from __future__ import annotations

from dataclasses import dataclass, field

from sqlglot import exp

from pivot.model.errors import PivotError, SqlState, unsupported
from pivot.model.types import SqlType
from pivot.sql.binder import pruning, references
from pivot.sql.binder.expressions import bind_condition
from pivot.sql.binder.grouping import Grouping
from pivot.sql.binder.layers import distinct_rows, extended, unnested
from pivot.sql.binder.ordering import SortKey, bind_count, bind_key, bind_order, order_sql, varies
from pivot.sql.binder.query import Query
from pivot.sql.binder.scope import Named, Scope
from pivot.sql.binder.state import Slot
from pivot.sql.binder.tables import Source, bind_from
from pivot.sql.binder.windows import declare_windows
from pivot.sql.typed import marks
from pivot.sql.typed.casts import known
from pivot.sql.typed.comparison import equality_key
from pivot.sql.typed.expr import Expr

MAX_OUTPUTS = 1664
_UNDERSTOOD = {
    "expressions",
    "distinct",
    "from_",
    "joins",
    "where",
    "group",
    "having",
    "windows",
    "order",
    "limit",
    "offset",
    "with_",
}


@dataclass(slots=True)
class Rows:
    """A SELECT up to its select list, with the keys of what comes after."""

    scope: Scope
    outputs: list[Named]
    rest: str
    order: list[SortKey]
    distinct: bool = False
    distinct_on: list[str] = field(default_factory=list)
    distinct_on_types: list[SqlType] = field(default_factory=list)
    row_by_row: bool = True


def bind_select(node: exp.Expr, outer: Scope) -> Query:
    for key, value in node.args.items():
        if value and key not in _UNDERSTOOD:
            raise unsupported(f"{key.strip('_').upper()} in this SELECT")
    scope = outer.inner()
    items = (
        [node.args["from_"].this, *(join.this for join in node.args.get("joins") or ())]
        if node.args.get("from_")
        else []
    )
    source = bind_from(items, scope)
    scope, level = scope.seeing(source.names), scope.level
    declare_windows(node.args.get("windows") or [], scope)
    level.clause = "SELECT"
    outputs = [output for item in node.expressions for output in references.expand(item, scope)]
    if len(outputs) > MAX_OUTPUTS:
        raise PivotError(SqlState.TOO_MANY_COLUMNS, f"target lists can have at most {MAX_OUTPUTS} entries")
    rest = " ".join(filter(None, [source.sql and f"FROM {source.sql}", _where(node, source, scope)]))
    level.clause = "HAVING"
    having = bind_condition(node.args["having"].this, scope, "HAVING") if node.args.get("having") else None
    rows = Rows(scope, outputs, rest, bind_order(node, outputs, scope))
    _bind_distinct(node.args.get("distinct"), rows)
    if node.args.get("group") or having or level.aggregates or level.groupings:
        _group(node.args.get("group"), having, rows)
    elif level.depth == 1 and not rows.order and not node.args.get("distinct"):
        rows.order = [SortKey(key.sql, "ASC") for range_ in source.names.ranges for key in range_.natural_order]
    rows.row_by_row &= not level.windows
    rows.rest = unnested(extended(rows.rest, level.windows), level.sets)
    return finish(node, rows)


def _where(node: exp.Expr, source: Source, scope: Scope) -> str:
    if not node.args.get("where"):
        return ""
    scope.level.clause = "WHERE"
    test = bind_condition(node.args["where"].this, scope, "WHERE")
    pruning.push(test.if_true, source.slots)
    for scan in scope.statement.scans[-1:]:
        if source.sql == marks.mark(marks.SCAN, len(scope.statement.scans) - 1):
            scan.is_exact = len(scan.conditions) == 1 and pruning.is_complete(scan.conditions[0][0])
    return f"WHERE {test.sql}"


def _bind_distinct(node: exp.Expr | None, rows: Rows) -> None:
    if node is None:
        return
    sorted_by = [key.sql for key in rows.order]
    if not node.args.get("on"):
        rows.distinct = True
        if not set(sorted_by) <= {output.value.sql for output in rows.outputs}:
            message = "for SELECT DISTINCT, ORDER BY expressions must appear in select list"
            raise PivotError(SqlState.INVALID_COLUMN_REFERENCE, message)
        return
    rows.scope.level.clause = "DISTINCT ON"
    keys = [known(bind_key(key, rows.outputs, rows.scope)) for key in node.args["on"].expressions]
    rows.distinct_on, rows.distinct_on_types = [key.sql for key in keys], [key.type for key in keys]
    if not set(list(dict.fromkeys(sorted_by))[: len(set(rows.distinct_on))]) <= set(rows.distinct_on):
        message = "SELECT DISTINCT ON expressions must match initial ORDER BY expressions"
        raise PivotError(SqlState.INVALID_COLUMN_REFERENCE, message)


def _group(node: exp.Expr | None, having: Expr | None, rows: Rows) -> None:
    scope, level = rows.scope, rows.scope.level
    level.clause = "GROUP BY"
    grouping = Grouping(node, scope, lambda key: bind_key(key, rows.outputs, scope))
    rows.rest = grouping.applied_to(rows.rest) + (f" WHERE {grouping.above(having.sql)}" if having else "")
    rows.row_by_row = grouping.is_plain
    for place, (name, value) in enumerate(rows.outputs):
        if (sql := grouping.above(value.sql)) != value.sql:
            rows.outputs[place] = Named(name, Expr(sql, known(value).type))
    rows.order = [key._replace(sql=grouping.above(key.sql)) for key in rows.order]
    rows.distinct_on = [grouping.above(key) for key in rows.distinct_on]
    windows = {grouping.above(sql): slot for sql, slot in level.windows.items()}
    level.sets = {grouping.above(sql): slot for sql, slot in level.sets.items()}
    level.windows = windows


def finish(node: exp.Expr, rows: Rows) -> Query:
    """Apply DISTINCT, ORDER BY, LIMIT and OFFSET."""
    scope = rows.scope
    limit = bind_count(node.args.get("limit"), scope, "LIMIT")
    offset = bind_count(node.args.get("offset"), scope, "OFFSET")
    ties = limit is not None and bool(node.args["limit"].args.get("limit_options"))
    if ties and not rows.order:
        raise PivotError(SqlState.SYNTAX_ERROR, "WITH TIES cannot be specified without ORDER BY clause")
    correlated = scope.is_read_by(f"{limit}{offset}")
    if rows.distinct:
        _remove_duplicates(rows)
    else:
        _compute_keys_once(rows)
    if rows.distinct_on:
        _keep_first_of_each(rows)
    order = order_sql(rows.order)
    tail = f" ORDER BY {order}" if order else ""
    if ties or correlated:
        rows.rest = _numbered_between(rows, offset or "0", limit, "rank" if ties else "row_number")
    else:
        tail += (f" LIMIT {limit}" if limit else "") + (f" OFFSET {offset}" if offset else "")
    row_by_row = rows.row_by_row and not (limit or offset or rows.distinct_on)
    blocking = bool(order) or (bool(scope.level.aggregates) and not node.args.get("having"))
    return Query(scope.level, rows.outputs, rows.rest + tail, blocking=blocking, row_by_row=row_by_row)


def _replace(rows: Rows, slots: dict[str, Slot]) -> None:
    rows.outputs = [
        Named(name, slots[value.sql].read(known(value).type)) if value.sql in slots else Named(name, value)
        for name, value in rows.outputs
    ]
    rows.order = [key._replace(sql=slots[key.sql].mark) if key.sql in slots else key for key in rows.order]
    rows.distinct_on = [slots[key].mark if key in slots else key for key in rows.distinct_on]


def _compute_keys_once(rows: Rows) -> None:
    """So that a volatile key is the same value as the output that it names, and a subquery runs once."""
    keys = dict.fromkeys([*(key.sql for key in rows.order), *rows.distinct_on])
    costly = [key for key in keys if marks.VOLATILE in key or marks.SUBQUERY in key]
    slots = {key: rows.scope.statement.new_slot(rows.scope.level) for key in costly}
    rows.rest = extended(rows.rest, slots)
    _replace(rows, slots)


def _remove_duplicates(rows: Rows) -> None:
    statement, level = rows.scope.statement, rows.scope.level
    slots: dict[str, Slot] = {}
    items, columns = [], []
    for place, (name, value) in enumerate(rows.outputs):
        if varies(value.sql) and (value.sql not in slots or marks.VOLATILE in value.sql):
            slot = statement.new_slot(level)
            source = statement.slot_of(value.sql)
            slot.origins = source.origins if source and source.level is level else ()
            items.append(f"{value.sql} AS {slot.name}")
            columns.append(slot.read(value.type))
            if slots.setdefault(value.sql, slot) is not slot:
                rows.outputs[place] = Named(name, columns[-1])
    if [equality_key(column) for column in columns] == columns:
        rows.rest = f"FROM (SELECT DISTINCT {', '.join(items) or 'NULL'} {rows.rest})"
    else:
        rows.rest = "FROM " + distinct_rows(f"(SELECT {', '.join(items)} {rows.rest})", columns)
    _replace(rows, slots)


def _keep_first_of_each(rows: Rows) -> None:
    order = order_sql([key for key in rows.order if key.sql not in rows.distinct_on])
    number = rows.scope.statement.new_slot(rows.scope.level)
    keys = (equality_key(Expr(*key)).sql for key in zip(rows.distinct_on, rows.distinct_on_types, strict=True))
    window = f"row_number() OVER (PARTITION BY {', '.join(keys)} {order and 'ORDER BY ' + order})"
    rows.rest = f"{extended(rows.rest, {window: number})} WHERE {number.mark} = 1"


def _numbered_between(rows: Rows, offset: str, limit: str | None, measure: str) -> str:
    """LIMIT and OFFSET by numbering the rows, for the forms that DuckDB lacks."""
    order = order_sql(rows.order)
    over = f"OVER ({order and 'ORDER BY ' + order})"
    slots = {f"{name}() {over}": rows.scope.statement.new_slot(rows.scope.level) for name in ("row_number", measure)}
    skipped = f"coalesce({offset}, 0)"
    test = f"{slots[f'row_number() {over}'].mark} > {skipped}"
    if limit:
        test += f" AND coalesce({limit} > 0 AND {slots[f'{measure}() {over}'].mark} <= {skipped} + {limit}, true)"
    return f"{extended(rows.rest, slots)} WHERE {test}"
