"""A table's schema, name and labels, from the folders that lead to it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from pivot.config.sources import Explorer, Source
from pivot.datastores.sources.report import Conflict, FoundTable
from pivot.storage import Location


def named(source: Source, explorer: Explorer, location: Location) -> FoundTable:
    *above, own = location.relative_to(source.uri).split("/") if location != source.uri else [location.name]
    schema = sql_name(source.database_prefix + ("_".join(map(sql_name, above)) or source.name))
    labels = source.labels | dict(zip(source.levels, above, strict=False))
    return FoundTable(source.name, location, schema, sql_name(own or source.name), _with_derived(labels, explorer))


def sql_name(folder: str) -> str:
    name = re.sub(r"[^a-z0-9_]", "_", folder.lower())
    return f"_{name}" if name[0].isdigit() else name


def without_conflicts(tables: Iterable[FoundTable]) -> tuple[Sequence[FoundTable], Sequence[Conflict]]:
    """One folder that two sources reach under one name is no conflict."""
    by_name: defaultdict[tuple[str, str], dict[Location, FoundTable]] = defaultdict(dict)
    for table in tables:
        by_name[table.schema, table.name].setdefault(table.location, table)
    groups = [(name, list(same.values())) for name, same in sorted(by_name.items())]
    conflicts = [Conflict(*name, same) for name, same in groups if len(same) > 1]
    return [same[0] for _, same in groups if len(same) == 1], conflicts


def _with_derived(labels: Mapping[str, str], explorer: Explorer) -> dict[str, str]:
    """A derived label can stand for more in its turn. Where two give one label, the first stays."""
    found = list(labels.items())
    for label, value in found:
        if meaning := explorer.values.get(label, {}).get(value):
            found += [pair for pair in meaning.labels.items() if pair[0] not in dict(found)]
    return dict(found)
