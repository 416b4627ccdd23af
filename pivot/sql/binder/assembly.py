"""From marked SQL to a Plan, once it is known which columns are read and what type each parameter has."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace

from pivot.model.predicate import AllOf, AnyOf, Compare, Computed, OneOf, Operand, Predicate
from pivot.model.types import TEXT, Field
from pivot.sql.binder import pruning
from pivot.sql.binder.query import name_list
from pivot.sql.binder.state import Slot, Statement, TableScan
from pivot.sql.plan import Plan, Scan, Volatility
from pivot.sql.typed import marks

_WIDEN = re.compile(r"\x00w(\d+)\x00")


def widened(sql: str) -> str:
    return _WIDEN.sub(r"::DECIMAL(38,\1)", sql)


def standalone(sql: str, statement: Statement) -> str:
    """A fixed expression as plain SQL, for the engine to evaluate on its own."""
    return marks.PATTERN.sub(lambda found: _plain(found[1], int(found[2]), statement), widened(sql))


def _plain(kind: str, number: int, statement: Statement) -> str:
    match kind:
        case marks.COLUMN:
            return f"c{number}"
        case marks.PARAMETER:
            return f"CAST($p{number} AS {(statement.parameters[number - 1].type or TEXT).duckdb})"
        case marks.RAW_PARAMETER:
            return f"CAST($p{number} AS VARCHAR)"
    return "CAST($now AS TIMESTAMPTZ)" if marks.mark(kind) == marks.NOW else ""


def assemble(sql: str, narrow_sql: str, columns: tuple[Field, ...], statement: Statement) -> Plan:
    """`sql` has been widened, and `narrow_sql` only where an overflow could come after the first row."""
    found = {(kind, int(number)) for kind, number in marks.PATTERN.findall(sql)}
    read = _with_sources(statement.slots[number] for kind, number in found if kind == marks.COLUMN)
    mentioned = read | _with_sources(statement.slots[number] for kind, number in found if kind == marks.OPTIONAL)
    holes = {number: hole for hole, number in enumerate(sorted(number for kind, number in found if kind == marks.SCAN))}
    names = {f"p{number}" for kind, number in found if kind in (marks.PARAMETER, marks.RAW_PARAMETER)}
    volatility = Volatility.STABLE if marks.NOW in sql or marks.STABLE in sql else Volatility.IMMUTABLE
    return Plan(
        _parts(sql, statement, read, holes),
        tuple(_scan(statement.scans[number], statement, read, mentioned) for number in holes),
        columns,
        tuple(parameter.type or TEXT for parameter in statement.parameters),
        frozenset(names | {"now"} if marks.NOW in sql else names),
        Volatility.VOLATILE if marks.VOLATILE in sql else volatility,
        _parts(narrow_sql, statement, read, holes) if narrow_sql != sql else None,
    )


def _with_sources(slots: Iterable[Slot]) -> set[Slot]:
    found: set[Slot] = set()
    for first in slots:
        slot: Slot | None = first
        while slot and slot not in found:
            found.add(slot)
            slot = slot.source
    return found


def _parts(sql: str, statement: Statement, read: set[Slot], holes: dict[int, int]) -> tuple[str | int, ...]:
    parts: list[str | int] = []
    pieces = marks.PATTERN.split(sql)
    text = [pieces[0]]
    for kind, digits, following in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        number = int(digits)
        if kind == marks.SCAN:
            parts += ["".join(text), holes[number]]
            names = [slot.name for slot in _yielded(statement.scans[number], read)]
            text = [f" AS s{number}{name_list(names or [f'unread{number}'])}"]
        elif kind == marks.OPTIONAL:
            slot = statement.slots[number]
            text.append(slot.source.name if slot.source and slot in read else "NULL")
        else:
            text.append(_plain(kind, number, statement))
        text.append(following)
    return (*parts, "".join(text))


def _yielded(scan: TableScan, read: set[Slot]) -> list[Slot]:
    count = len(scan.relation.columns)
    return [slot for slot in scan.slots[:count] if slot in read] + scan.slots[count:]


def _scan(scan: TableScan, statement: Statement, read: set[Slot], mentioned: set[Slot]) -> Scan:
    def names(slots: set[Slot]) -> tuple[str, ...]:
        pairs = zip(scan.relation.columns, scan.slots, strict=False)
        return tuple(column.name for column, slot in pairs if slot in slots)

    sound = tuple(test for test, through in scan.conditions if all(shared.readers == 1 for shared in through))
    predicate = _without_marks(pruning.simplified(AllOf(sound)), statement)
    is_exact = scan.is_exact and len(scan.conditions) == 1
    return Scan(scan.relation, names(read), predicate, scan.row_identity, is_exact, names(mentioned))


def _without_marks(predicate: Predicate, statement: Statement) -> Predicate:
    def plain(operand: Operand) -> Operand:
        return Computed(standalone(operand.sql, statement), operand.type) if isinstance(operand, Computed) else operand

    match predicate:
        case AllOf() | AnyOf():
            return type(predicate)(tuple(_without_marks(part, statement) for part in predicate.parts))
        case Compare():
            return replace(predicate, operand=plain(predicate.operand))
        case OneOf():
            return replace(predicate, operands=tuple(map(plain, predicate.operands)))
    return predicate
