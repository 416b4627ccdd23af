"""A bound query, whose select list can still be changed before it is written out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pivot.sql.binder.scope import Named, Scope
from pivot.sql.binder.state import Level, Origin
from pivot.sql.typed import marks
from pivot.sql.typed.casts import known
from pivot.sql.typed.expr import Expr


@dataclass(slots=True)
class Query:
    level: Level
    outputs: list[Named]  # literals and parameters may still be of unknown type
    rest: str = ""  # from FROM onwards
    with_: str = ""
    blocking: bool = False  # `rest` reads all its rows before it yields one
    # Whether leaving out some of the rows that are read leaves the other rows of the result as they were.
    row_by_row: bool = True

    def sql(self, items: Sequence[str] | None = None) -> str:
        listed = [output.value.sql for output in self.outputs] if items is None else items
        return f"{self.with_}SELECT {', '.join(listed) or 'NULL'} {self.rest}"

    def with_known_types(self) -> Query:
        return replace(self, outputs=[Named(name, known(value)) for name, value in self.outputs])

    def origins_of(self, scope: Scope, place: int) -> tuple[Origin, ...]:
        slot = scope.statement.slot_of(self.outputs[place].value.sql)
        return slot.origins if self.row_by_row and slot and slot.level is self.level else ()

    def as_table(self, scope: Scope) -> tuple[str, list[Named]]:
        """The query as a FROM item of `scope`, and its columns."""
        sql, columns = self.with_slots(scope)
        names = [slot.name for column in columns if (slot := scope.statement.slot_of(column.value.sql))]
        return f"({sql}) AS {scope.statement.new_name()}{name_list(names)}", columns

    def with_slots(self, scope: Scope) -> tuple[str, list[Named]]:
        """The query's SQL, and a new slot for each output."""
        items, columns = [], []
        for place, (name, output) in enumerate(self.outputs):
            value = known(output)
            slot = scope.statement.new_slot(scope.level, name)
            slot.origins = self.origins_of(scope, place)
            source = scope.statement.slot_of(value.sql)
            if source and source.level is self.level:
                slot.source = source
            items.append(marks.mark(marks.OPTIONAL, slot.number) if slot.source else value.sql)
            columns.append(Named(name, replace(slot.read(value.type), is_rounded=value.is_rounded)))
        return _with_effects(self.sql(items), items), columns

    def selecting(self, values: Sequence[Expr]) -> Query:
        return replace(
            self, outputs=[Named(output.name, value) for output, value in zip(self.outputs, values, strict=True)]
        )


def _with_effects(sql: str, items: Sequence[str]) -> str:
    """DuckDB would drop an output that nothing reads, even a call of set_config() or pg_cancel_backend()."""
    reads = [f"invoke(lambda v: true, k{place})" for place, item in enumerate(items) if marks.EFFECT in item]
    if not reads:
        return sql
    names = name_list([f"k{place}" for place in range(len(items))])
    return f"SELECT * FROM ({sql}) AS effects{names} WHERE {' AND '.join(reads)}"


def name_list(names: Sequence[str]) -> str:
    return f"({', '.join(names)})" if names else ""
