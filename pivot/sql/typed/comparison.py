"""Comparisons. A column is never cast for one if it can be helped, so that files and row groups can be skipped."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

from pivot.model import predicate
from pivot.model.errors import PivotError, SqlState, unsupported
from pivot.model.predicate import ANYTHING, AllOf, AnyOf, Compare, Computed, IsNull, OneOf, Operand
from pivot.model.types import BOOL, FLOAT8, OID, TEXT, UNKNOWN, SqlType, array_of
from pivot.sql.typed import marks
from pivot.sql.typed.casts import coerce, known, pack, settled, unify
from pivot.sql.typed.expr import Expr, each, field_of, fill
from pivot.sql.typed.jsonb_keys import EQUALITY_KEY, ORDER_KEY
from pivot.sql.typed.kinds import FLOATS, INTEGERS, MOMENTS, NUMBERS, REGISTERED, STRINGS, VECTORS, category, shown
from pivot.sql.typed.overloads import no_match

Comparison: TypeAlias = Literal["=", "<>", "<", "<=", ">", ">="]

COMPARISONS: dict[str, Comparison] = {"=": "=", "<>": "<>", "<": "<", "<=": "<=", ">": ">", ">=": ">="}
_OPPOSITE: dict[Comparison, Comparison] = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}
_MIRRORED: dict[Comparison, Comparison] = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_IDENTIFIERS = ("oid", "xid", *REGISTERED)
_TEXTS = (*STRINGS, "char", "pg_node_tree")
_HELD_AS_TEXT_OUT_OF_ORDER = ("jsonb", "timetz", "inet", "pg_lsn")
_MOST_CONJUNCTS = 100
_MOST_EXCLUSIONS = 32  # a longer NOT IN rules out no file worth the checking


def comparable(op: str, left: Expr, right: Expr) -> tuple[Expr, Expr]:
    """The two as types that DuckDB compares the way PostgreSQL does."""
    left, right = settled(left), settled(right)
    if left.type == UNKNOWN:
        left = coerce(left, literal_type_beside(known(right).type))
    if right.type == UNKNOWN:
        right = coerce(right, literal_type_beside(left.type))
    names = {left.type.name, right.type.name}
    if names <= set(NUMBERS):
        mixed = names & set(FLOATS) and not names <= set(FLOATS)
        return (_as_double(left), _as_double(right)) if mixed else (left, right)
    if names <= set(_TEXTS):
        if names == {"bpchar", "varchar"}:
            return coerce(left, SqlType("bpchar")), coerce(right, SqlType("bpchar"))
        return left, right
    if names <= set(MOMENTS) or names <= {*_IDENTIFIERS, *INTEGERS}:
        return left, right
    if "json" in names or (len(names) > 1 and not names <= {"array", *VECTORS} and names != {"time", "interval"}):
        raise no_match(op, [left, right])
    if names == {"jsonb"} and op not in ("=", "<>"):
        return sortable(left), sortable(right)
    if op not in ("=", "<>"):
        require_order(left.type)
    try:
        left, right = unify([left, right], op)
    except PivotError:
        raise no_match(op, [left, right]) from None
    return equality_key(left), equality_key(right)


def comparable_with_rows(op: str, left: Expr, right: Expr) -> tuple[Expr, Expr]:
    """As `comparable`, for a subquery's column, which DuckDB would round if the two need more than 38 digits."""
    left, right = comparable(op, left, right)
    if "numeric" in (left.type.name, right.type.name) and left.type.duckdb != right.type.duckdb:
        left, right = unify([left, right], op)
    return left, right


def literal_type_beside(type_: SqlType) -> SqlType:
    if type_.fields:
        return type_ if type_.name != "array" else array_of(literal_type_beside(type_.element))
    return OID if type_.name in REGISTERED else TEXT if type_.name == "varchar" else SqlType(type_.name)


def _as_double(value: Expr) -> Expr:
    if value.type.name in (*INTEGERS, "float8") and not value.constant:
        return value
    return coerce(value, FLOAT8)


def equality_key(value: Expr) -> Expr:
    """What DuckDB must compare, group or make distinct in the value's place: nearly always the value itself."""
    type_ = value.type
    if type_.innermost.name == "json":
        raise PivotError(
            SqlState.UNDEFINED_FUNCTION, f"could not identify an equality operator for type {shown(type_)}"
        )
    return _with_scales_trimmed(value)


def holds_jsonb(type_: SqlType) -> bool:
    """Whether equal values can be held differently, as 1.0 and 1 are in a jsonb."""
    return type_.name == "jsonb" or (type_.name != "map" and any(holds_jsonb(field.type) for field in type_.fields))


def _with_scales_trimmed(value: Expr) -> Expr:
    type_ = value.type
    if not holds_jsonb(type_):
        return value
    if type_.name == "jsonb":
        return Expr(fill(EQUALITY_KEY, value), type_)
    if type_.name == "array":
        return each(value, _with_scales_trimmed)
    record = Expr("record", type_)
    packed = pack(type_, tuple(_with_scales_trimmed(field_of(record, place)) for place in range(len(type_.fields))))
    return Expr(f"invoke(lambda record: CASE WHEN record IS NOT NULL THEN {packed.sql} END, {value.sql})", type_)


def order_template(type_: SqlType) -> str:
    """SQL around `{}` for something that DuckDB sorts as PostgreSQL sorts values of the type."""
    if type_.name == "jsonb":
        return ORDER_KEY
    require_order(type_)
    return "{}"


def sortable(value: Expr) -> Expr:
    sql = order_template(value.type).format(value.sql)
    return value if sql == value.sql else Expr(sql, TEXT)


def require_order(type_: SqlType) -> None:
    name = type_.innermost.name
    if name == "json":
        raise PivotError(
            SqlState.UNDEFINED_FUNCTION, f"could not identify an ordering operator for type {shown(type_)}"
        )
    if name in _HELD_AS_TEXT_OUT_OF_ORDER:
        raise unsupported(f"ordering by type {shown(type_)}", "Cast the value to the type to sort by.")


def operand_of(value: Expr) -> Operand | None:
    """The value as pruning can use it. A Computed one still has its marks."""
    if value.constant:
        return value.constant
    if value.parameter and value.parameter.type:
        return predicate.Parameter(value.parameter.number - 1, value.parameter.type)
    if value.widens:  # drivers declare the smallest integer that fits, and computing the cast would cost a query
        return predicate.Parameter(value.widens.number - 1, value.type)
    return Computed(value.sql, value.type) if marks.is_fixed(value.sql) else None


def compare(op: Comparison, left: Expr, right: Expr) -> Expr:
    if is_row(left) and is_row(right):
        return (_compare_records if left.is_record or right.is_record else _compare_rows)(op, left, right)
    left, right = comparable(op, left, right)
    result = Expr(f"({left.sql} {op} {right.sql})", BOOL)
    for column, other, how in ((left, right, op), (right, left, _MIRRORED[op])):
        if marks.as_column(column.sql) is not None and (operand := operand_of(other)):
            result.if_true = Compare(column.sql, how, operand)
            result.if_false = Compare(column.sql, _OPPOSITE[how], operand)
    return result


def is_row(value: Expr) -> bool:
    return value.items is not None and value.type.name == "struct"


def paired_fields(left: Expr, right: Expr) -> list[tuple[Expr, Expr]]:
    if len(left.items or ()) != len(right.items or ()):
        raise PivotError(SqlState.SYNTAX_ERROR, "unequal number of entries in row expressions")
    return list(zip(left.items or (), right.items or (), strict=True))


def _compare_rows(op: Comparison, left: Expr, right: Expr) -> Expr:
    pairs = [(_as_record(first), _as_record(second)) for first, second in paired_fields(left, right)]
    if op in ("=", "<>"):
        return junction("AND" if op == "=" else "OR", [compare(op, *pair) for pair in pairs])
    result = compare(op, *pairs[-1])
    for pair in reversed(pairs[:-1]):
        strictly, equal = compare(COMPARISONS[op[0]], *pair), compare("=", *pair)
        sql = f"(CASE WHEN {equal.sql} THEN {result.sql} ELSE {strictly.sql} END)"
        result = Expr(sql, BOOL, if_true=AllOf((compare(COMPARISONS[op[0] + "="], *pair).if_true, ANYTHING)))
    return result


def _as_record(field: Expr) -> Expr:
    return replace(field, is_record=True) if is_row(field) else field


def _compare_records(op: Comparison, left: Expr, right: Expr) -> Expr:
    """Only between two row constructors is a NULL unknown. Elsewhere it equals a NULL, and follows all else."""
    if op in ("=", "<>"):
        return not_distinct(left, right) if op == "=" else negation(not_distinct(left, right))
    whens = []
    for pair in paired_fields(left, right):
        first, second = map(_as_record, pair)
        strictly, later = compare(COMPARISONS[op[0]], first, second), second if op[0] == "<" else first
        whens.append(f"WHEN NOT {not_distinct(first, second).sql} THEN coalesce({strictly.sql}, {later.sql} IS NULL)")
    return Expr(f"(CASE {' '.join(whens)} ELSE {op.endswith('=')} END)", BOOL)


def junction(word: str, parts: Sequence[Expr]) -> Expr:
    if len(parts) == 1:
        return parts[0]
    if_true, if_false = tuple(part.if_true for part in parts), tuple(part.if_false for part in parts)
    return Expr(
        balanced(_for_the_optimiser([part.sql for part in parts], word), word),
        BOOL,
        if_true=AllOf(if_true) if word == "AND" else AnyOf(if_true),
        if_false=AnyOf(if_false) if word == "AND" else AllOf(if_false),
    )


def _for_the_optimiser(parts: list[str], word: str) -> list[str]:
    """DuckDB compares each conjunct with every other, so past a limit it is shown only those that may be joins."""
    if word != "AND" or len(parts) <= _MOST_CONJUNCTS:
        return parts
    rest = parts[_MOST_CONJUNCTS:]
    joins = [part for part in rest if len(set(marks.columns_in(part))) > 1][:_MOST_CONJUNCTS]
    hidden = [part for part in rest if part not in joins]
    while len(hidden) > 1:
        hidden = [f"invoke(lambda b: b, {balanced(hidden[at : at + 16], word)})" for at in range(0, len(hidden), 16)]
    return parts[:_MOST_CONJUNCTS] + joins + hidden


def balanced(parts: Sequence[str], word: str) -> str:
    """Parts joined by an associative word, nested so that DuckDB never has a long chain to walk."""
    width = 16
    while True:
        parts = [f"({f' {word} '.join(parts[start : start + width])})" for start in range(0, len(parts), width)]
        if len(parts) == 1:
            return parts[0]


def negation(value: Expr) -> Expr:
    return Expr(f"(NOT {value.sql})", BOOL, if_true=value.if_false, if_false=value.if_true)


def membership(subject: Expr, candidates: Sequence[Expr], as_one_type: bool = True) -> Expr:
    """`subject IN (candidates)`, or without `as_one_type`, `subject = ANY (ARRAY[candidates])`."""
    if is_row(subject) or len(candidates) == 1:
        return junction("OR", [compare("=", subject, candidate) for candidate in candidates])
    subject = settled(subject)
    typed_ones = [value.type for value in (subject, *map(settled, candidates)) if value.type != UNKNOWN]
    if subject.type == UNKNOWN:
        subject = coerce(subject, literal_type_beside(typed_ones[0]) if typed_ones else TEXT)
    names = {type_.name for type_ in typed_ones}
    if as_one_type and ("float4" in names or ("bpchar" in names and len(names) > 1)):
        candidates = _as_one_type(subject, candidates)
    pairs = [comparable("=", subject, candidate) for candidate in candidates]
    if len({left.sql for left, _ in pairs}) > 1:
        return junction("OR", [compare("=", *pair) for pair in pairs])
    subject = pairs[0][0]
    result = Expr(f"({subject.sql} IN ({', '.join(right.sql for _, right in pairs)}))", BOOL)
    if marks.as_column(subject.sql) is not None:
        operands = tuple(operand for _, right in pairs if (operand := operand_of(right)))
        if len(operands) == len(pairs) and subject.type.name != "array":
            result.if_true = OneOf(subject.sql, operands)
            if len(operands) <= _MOST_EXCLUSIONS:
                result.if_false = AllOf(tuple(Compare(subject.sql, "<>", operand) for operand in operands))
    return result


def _as_one_type(subject: Expr, candidates: Sequence[Expr]) -> Sequence[Expr]:
    """PostgreSQL gives a list's items that hold no column one type, in which the subject has the first say."""
    fixed = [value for value in candidates if not marks.has(value.sql, marks.COLUMN)]
    if len(fixed) < 2 or len({category(value.type) for value in (subject, *fixed)} - {"unknown"}) > 1:
        return candidates
    return [*unify([subject, *fixed], "IN")[1:], *(value for value in candidates if marks.has(value.sql, marks.COLUMN))]


def null_test(value: Expr, negated: bool) -> Expr:
    """A row IS NULL if all its fields are, and IS NOT NULL if none is."""
    value = known(value) if value.parameter is None else value
    test = "IS NOT NULL" if negated else "IS NULL"
    if value.type.name == "struct":
        whole = value if value.items is not None else Expr("record", value.type)
        sql = " AND ".join(f"{field_of(whole, place).sql} {test}" for place in range(len(value.type.fields)))
        return Expr(f"({sql})" if whole is value else f"invoke(lambda record: {sql}, {value.sql})", BOOL)
    result = Expr(f"({value.sql} {test})", BOOL)
    if marks.as_column(value.sql) is not None:
        result.if_true, result.if_false = IsNull(value.sql, negated), IsNull(value.sql, not negated)
    return result


def not_distinct(left: Expr, right: Expr) -> Expr:
    if is_row(left) and is_row(right):
        return junction("AND", [not_distinct(*pair) for pair in paired_fields(left, right)])
    if left.is_null or right.is_null:
        return Expr(f"({right.sql if left.is_null else left.sql} IS NULL)", BOOL)
    return Expr(fill("{0} IS NOT DISTINCT FROM {1}", *comparable("=", left, right)), BOOL)
