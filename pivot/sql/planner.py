"""A query's tree to a Plan. The tree is only read, so it can be cached and shared between threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from sqlglot import exp

import pivot.sql.functions  # noqa: F401 (fills the registry)
from pivot.model.types import NAME, OID, UNKNOWN, Field, SqlType, struct_of
from pivot.sql.binder import calls, expressions, queries
from pivot.sql.binder.assembly import assemble, widened
from pivot.sql.binder.query import Query
from pivot.sql.binder.scope import Scope
from pivot.sql.binder.state import Level, Statement
from pivot.sql.plan import Plan, Resolver
from pivot.sql.typed.catalog import LOOKUP
from pivot.sql.typed.expr import Expr, Parameter, each, typed
from pivot.sql.typed.kinds import REGISTERED
from pivot.sql.typed.text_forms import text_of

_OBJECT_NAME = struct_of(Field("oid", OID), Field("name", NAME))


def plan_query(tree: exp.Expr, resolver: Resolver, parameter_types: Sequence[SqlType | None] = ()) -> Plan:
    """A parameter whose type is None or unknown gets the one that its first use calls for, or else text."""
    return plan_bound(lambda scope: scope.query(tree), resolver, parameter_types)


def plan_bound(bind: Callable[[Scope], Query], resolver: Resolver, parameter_types: Sequence[SqlType | None]) -> Plan:
    """Plan whatever query `bind` makes in a new statement's outermost scope."""
    parameters = [
        Parameter(number, None if type_ == UNKNOWN else type_) for number, type_ in enumerate(parameter_types, 1)
    ]
    scope = Scope(Statement(expressions.bind, queries.bind_query, parameters), resolver, Level(0))
    token = LOOKUP.set(partial(calls.look_up, scope))
    try:
        query = bind(scope).with_known_types()
        items = [value.sql if _is_as_stored(value, scope) else _as_result(value).sql for _, value in query.outputs]
    finally:
        LOOKUP.reset(token)
    sql = widened(query.sql(items))
    # Arithmetic below a sort or an aggregate is over before the first row is handed out.
    narrow = query.sql([widened(item) for item in items]) if query.blocking else sql
    return assemble(sql, narrow, tuple(Field(name, value.type) for name, value in query.outputs), scope.statement)


def _is_as_stored(value: Expr, scope: Scope) -> bool:
    """A table's own column needs no cast, and each one that is left out shortens DuckDB's planning."""
    slot = scope.statement.slot_of(value.sql)
    may_be_narrow = value.type.name == "numeric" and value.type.precision is None
    return bool(slot and slot.origins) and not may_be_narrow and value.type.innermost.name not in REGISTERED


def _as_result(value: Expr) -> Expr:
    if value.type.innermost.name not in REGISTERED:
        return typed(value.sql, value.type)
    if value.type.name == "array":
        return each(value, _as_result)
    return Expr(
        f"(CASE WHEN {value.sql} IS NOT NULL THEN {{oid: {value.sql}, name: {text_of(value).sql}}} END)", _OBJECT_NAME
    )
