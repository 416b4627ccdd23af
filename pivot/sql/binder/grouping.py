"""GROUP BY: its keys and sets, and the rule that only keys and aggregates are read above it."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import combinations, product
from math import prod

from sqlglot import exp

from pivot.model.errors import PivotError, SqlState
from pivot.sql.binder.layers import extended, unnested
from pivot.sql.binder.scope import Scope
from pivot.sql.binder.state import Slot
from pivot.sql.typed import marks
from pivot.sql.typed.casts import known
from pivot.sql.typed.comparison import equality_key
from pivot.sql.typed.expr import Expr

MAX_SETS = 4096
_MAX_CUBE = 12

KeySet = tuple[Slot, ...]


class Grouping:
    def __init__(self, node: exp.Expr | None, scope: Scope, bind_key: Callable[[exp.Expr], Expr]) -> None:
        self._scope, self._bind_key = scope, bind_key
        self._keys: dict[str, Slot] = {}  # by the SQL that stands for each above the grouping
        self._computed: dict[str, Slot] = {}
        self._stand_ins: dict[Slot, tuple[str, Slot]] = {}  # what rows are grouped by, for a key that is not it
        choices = [self._sets_of(element) for element in node.expressions] if node else []
        if prod(map(len, choices)) > MAX_SETS:
            raise PivotError(SqlState.STATEMENT_TOO_COMPLEX, f"too many grouping sets present (maximum {MAX_SETS})")
        self._sets = [tuple(dict.fromkeys(key for keys in picked for key in keys)) for picked in product(*choices)]
        if node and node.args.get("all") is False:
            self._sets = list({frozenset(keys): keys for keys in self._sets}.values())
        self._early_sets = self._take_sets_read_by_keys()

    @property
    def is_plain(self) -> bool:
        """Whether each row belongs to one group, which goes if all its rows do."""
        return len(self._sets) == 1 and bool(self._sets[0])

    def _sets_of(self, node: exp.Expr) -> list[KeySet]:
        if isinstance(node, exp.GroupingSets):
            return [keys for element in node.expressions for keys in self._sets_of(element)]
        if not isinstance(node, exp.Rollup | exp.Cube):
            return [self._keys_of(node)]
        parts = [self._keys_of(part) for part in node.expressions]
        sizes = range(len(parts), -1, -1)
        if isinstance(node, exp.Rollup):
            return [sum(parts[:size], ()) for size in sizes]
        if len(parts) > _MAX_CUBE:
            raise PivotError(SqlState.TOO_MANY_COLUMNS, f"CUBE is limited to {_MAX_CUBE} elements")
        return [sum(chosen, ()) for size in sizes for chosen in combinations(parts, size)]

    def _keys_of(self, node: exp.Expr) -> KeySet:
        if isinstance(node, exp.Tuple):
            return tuple(key for item in node.expressions for key in self._keys_of(item))
        value = known(self._bind_key(node))
        statement, level = self._scope.statement, self._scope.level
        read = set(statement.slots_in(value.sql))
        if read.intersection([*level.aggregates.values(), *level.groupings.values()]):
            raise PivotError(SqlState.GROUPING_ERROR, "aggregate functions are not allowed in GROUP BY")
        if read.intersection(level.windows.values()):
            raise PivotError(SqlState.WINDOWING_ERROR, "window functions are not allowed in GROUP BY")
        if value.sql not in self._keys:
            slot = statement.slot_of(value.sql)
            if slot is None or slot.level is not level:
                slot = self._computed[value.sql] = statement.new_slot(level)
            self._keys[value.sql] = slot
            if (compared := equality_key(slot.read(value.type)).sql) != slot.mark:
                self._stand_ins[slot] = compared, statement.new_slot(level)
        return (self._keys[value.sql],)

    def _take_sets_read_by_keys(self) -> dict[str, Slot]:
        """Set-returning calls in the keys run before the grouping, and all others after it."""
        sets, early = self._scope.level.sets, {}
        wanted = set(marks.columns_in("".join(self._keys)))
        for sql, slot in reversed(list(sets.items())):
            if slot.number in wanted:
                early[sql] = sets.pop(sql)
                wanted.update(marks.columns_in(sql))
        return early

    def above(self, sql: str) -> str:
        """A fragment as it is written over the grouped rows."""
        if sql in self._keys:
            return self._keys[sql].mark
        for key in sorted(self._keys, key=len, reverse=True):
            if key != self._keys[key].mark and key in sql and "\0" in key:
                # Not where the key's text is only the end of a longer function name.
                sql = re.sub(r"(?<!\w)" * key[0].isalpha() + re.escape(key), self._keys[key].mark, sql)
        level = self._scope.level
        lifted = (self._keys, level.aggregates, level.groupings, level.windows, level.sets)
        for slot in self._scope.statement.slots_in(sql):
            if slot.level is level and not any(slot in each.values() for each in lifted):
                message = (
                    f'column "{slot.label}" must appear in the GROUP BY clause or be used in an aggregate function'
                )
                hint = "Group by it too, even beside a primary key, which is not enforced." if self._keys else None
                raise PivotError(SqlState.GROUPING_ERROR, message, hint=hint, position=slot.position)
        return sql

    def applied_to(self, rest: str) -> str:
        """A FROM clause with a row for each group of the rows of `rest`."""
        level = self._scope.level
        items = [self._shown(key) for key in self._keys.values()]
        items += [f"{sql} AS {slot.name}" for sql, slot in level.aggregates.items()]
        for arguments, slot in level.groupings.items():
            if not all(argument in self._keys for argument in arguments):
                message = "arguments to GROUPING must be grouping expressions of the associated query level"
                raise PivotError(SqlState.GROUPING_ERROR, message)
            grouped = ", ".join(self._grouped(self._keys[key]) for key in arguments)
            items.append(f"CAST(grouping({grouped}) AS INTEGER) AS {slot.name}")
        lists = [", ".join(map(self._grouped, keys)) for keys in self._sets]
        clause = f"GROUP BY GROUPING SETS ({', '.join(f'({keys})' for keys in lists)})"
        if len(lists) == 1:
            clause = f"GROUP BY {lists[0]}" if lists[0] else ""
        rows = extended(extended(unnested(rest, self._early_sets), self._computed), dict(self._stand_ins.values()))
        if level.aggregates and not rows and not self._keys:
            rows = "FROM (SELECT 1)"
        return f"FROM (SELECT {', '.join(items) or 'count(*)'} {rows} {clause})"

    def _grouped(self, key: Slot) -> str:
        return (self._stand_ins[key][1] if key in self._stand_ins else key).mark

    def _shown(self, key: Slot) -> str:
        if key not in self._stand_ins:
            return key.mark
        return f"CASE WHEN grouping({self._grouped(key)}) = 0 THEN first({key.mark}) END AS {key.name}"
