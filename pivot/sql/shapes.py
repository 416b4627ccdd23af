"""Queries so plain that they may need no DuckDB: summaries of one table, and lists of parameters and constants."""

from typing import NamedTuple

from sqlglot import exp

from pivot.sql.dialect.nodes import Call, Reference


class Summary(NamedTuple):
    function: str  # count, min or max
    column: str | None  # None for count(*)


def summaries(tree: exp.Expr) -> list[Summary] | None:
    """The select list of `SELECT count(*), min(a), … FROM t [WHERE …]`; None for any other query."""
    if not _is_select_of(tree, "from_", "where") or not (source := tree.args.get("from_")):
        return None
    table = source.this
    if not isinstance(table, exp.Table) or not _has_only(table, "this", "db", "catalog", "alias", "version"):
        return None
    if not isinstance(table.this, exp.Identifier) or ((alias := table.args.get("alias")) and alias.args.get("columns")):
        return None
    found = [_summary(item.unalias()) for item in tree.expressions]
    return None if None in found else list(filter(None, found))


def bare_select_list(tree: exp.Expr) -> list[exp.Expr] | None:
    """The items of a SELECT that has nothing else; None for any other query."""
    return [item.unalias() for item in tree.expressions] if _is_select_of(tree) else None


def _summary(item: exp.Expr) -> Summary | None:
    if not isinstance(item, Call) or item.this not in ("count", "min", "max"):
        return None
    if item.args.get("star"):
        return Summary("count", None) if _has_only(item, "this", "star") else None
    if not _has_only(item, "this", "expressions") or len(item.expressions) != 1:
        return None
    (argument,) = item.expressions
    if isinstance(argument, Reference) and not argument.args.get("star"):
        return Summary(item.this, argument.this[-1])
    return None


def _is_select_of(tree: exp.Expr, *clauses: str) -> bool:
    return isinstance(tree, exp.Select) and bool(tree.expressions) and _has_only(tree, "expressions", *clauses)


def _has_only(node: exp.Expr, *keys: str) -> bool:
    return all(key in keys or not value for key, value in node.args.items())
