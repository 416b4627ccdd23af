"""The forms of subquery that Sail answers rightly. It takes NULL for false in IN, and ignores a correlated OFFSET."""

from __future__ import annotations

from sqlglot import exp

from pivot.sql.spark.values import not_sent

AGGREGATES = (exp.Count, exp.Sum, exp.Avg, exp.Min, exp.Max)
_NOT_WHEN_CORRELATED = (exp.Limit, exp.Offset, exp.Group, exp.Having, exp.Window, exp.SetOperation)


def require_plain(query: exp.Expr, *, scalar: bool = False) -> None:
    if _is_correlated(query) and (query.find(*_NOT_WHEN_CORRELATED) or (not scalar and query.find(exp.AggFunc))):
        raise not_sent("a correlated subquery that groups, cuts or combines its rows")


def require_filter(test: exp.In) -> None:
    """IN must stand where NULL and false are alike. NOT IN must be a whole condition of WHERE, on a column."""
    query = test.args["query"]
    require_plain(query)
    above = _above(test, exp.Paren)
    if isinstance(above, exp.Not):
        place = _above(above, exp.Paren, exp.And)
        is_sound = isinstance(test.this.unnest(), exp.Column) and not _is_correlated(query)
        is_sound = is_sound and place is not None and place.parent is not None and not _is_correlated(place.parent)
    else:
        place, is_sound = _above(test, exp.Paren, exp.And, exp.Or), True
    if not (is_sound and isinstance(place, exp.Where) and isinstance(place.parent, exp.Select)):
        raise not_sent("this use of IN with a subquery")


def _above(node: exp.Expr, *passed: type[exp.Expr]) -> exp.Expr | None:
    parent = node.parent
    while isinstance(parent, passed):
        parent = parent.parent
    return parent


def _is_correlated(query: exp.Expr) -> bool:
    own = {alias.alias for alias in query.find_all(exp.Alias)}
    own |= {column.name for alias in query.find_all(exp.TableAlias) for column in alias.columns}
    own |= {name.name for function in query.find_all(exp.Lambda) for name in function.expressions}
    return any(column.name not in own for column in query.find_all(exp.Column))


def flattened(subquery: exp.Subquery) -> exp.Expr:
    """An expression over aggregates as one SELECT, the only form in which Sail takes a correlated one."""
    outer = subquery.this
    source = outer.args["from_"].this if _has_only(outer, "expressions", "from_") and outer.args.get("from_") else None
    if not isinstance(source, exp.Subquery) or not _has_only(source, "this"):
        return subquery
    inner, (item,) = source.this, outer.expressions
    if not _has_only(inner, "expressions", "from_", "joins", "where") or item.find(exp.Select, exp.Window, exp.AggFunc):
        return subquery
    aggregates = {part.alias: part.unalias() for part in inner.expressions}
    used = any(column.name in aggregates for column in item.find_all(exp.Column))
    if not used or not all(isinstance(part, AGGREGATES) for part in aggregates.values()):
        return subquery

    def inlined(part: exp.Expr) -> exp.Expr:
        found: exp.Expr | None = aggregates.get(part.name) if isinstance(part, exp.Column) else None
        return found.copy() if found else part

    merged: exp.Expr = inner.copy()
    replaced = item.transform(inlined)
    merged.set("expressions", [replaced])
    return merged


def _has_only(node: exp.Expr, *known: str) -> bool:
    return all(key in known for key, part in node.args.items() if part)
