"""From conditions on slots to what each scan's rows must satisfy."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

from pivot.model.predicate import ANYTHING, AllOf, AnyOf, Anything, IsNull, Predicate
from pivot.sql.binder.state import Origin, Shared, Slot, TableScan


def push(condition: Predicate, slots: list[Slot]) -> None:
    """Note that only rows which meet the condition matter to those scans that `slots` come from.

    A row left out on the inner side of an outer join comes back as NULLs. That is harmless if the condition
    rejects NULL, as all but IS NULL do.
    """
    reachable = {slot.mark: slot for slot in slots if slot.origins}
    by_scan: dict[TableScan, dict[str, Origin]] = {}
    for column in set(_columns(condition)) & reachable.keys():
        for origin in reachable[column].origins:
            by_scan.setdefault(origin.scan, {})[column] = origin
    for scan, origins in by_scan.items():
        through: tuple[Shared, ...] = tuple({shared for origin in origins.values() for shared in origin.through})
        scan.conditions.append((_restricted(condition, origins.get), through))


def _columns(condition: Predicate) -> Iterator[str]:
    if isinstance(condition, AllOf | AnyOf):
        for part in condition.parts:
            yield from _columns(part)
    elif not isinstance(condition, Anything):
        yield condition.column


def _restricted(condition: Predicate, origin_of: Callable[[str], Origin | None]) -> Predicate:
    if isinstance(condition, Anything):
        return condition
    if isinstance(condition, AllOf | AnyOf):
        return type(condition)(tuple(_restricted(part, origin_of) for part in condition.parts))
    origin = origin_of(condition.column)
    if origin is None or (origin.null_extended and isinstance(condition, IsNull) and not condition.negated):
        return ANYTHING
    return replace(condition, column=origin.column)


def null_extend(slots: list[Slot]) -> None:
    for slot in slots:
        slot.origins = tuple(replace(origin, null_extended=True) for origin in slot.origins)


def is_complete(condition: Predicate) -> bool:
    """Whether nothing was left out of it, so that it is sufficient as well as necessary."""
    if isinstance(condition, AllOf | AnyOf):
        return all(map(is_complete, condition.parts))
    return not isinstance(condition, Anything)


def simplified(condition: Predicate) -> Predicate:
    if not isinstance(condition, AllOf | AnyOf):
        return condition
    parts: list[Predicate] = []
    for part in map(simplified, condition.parts):
        if isinstance(part, Anything):
            if isinstance(condition, AnyOf):
                return ANYTHING
        elif isinstance(part, AllOf | AnyOf) and type(part) is type(condition):
            parts += part.parts
        else:
            parts.append(part)
    return type(condition)(tuple(parts)) if len(parts) > 1 else parts[0] if parts else ANYTHING
