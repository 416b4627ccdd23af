"""Globs, the same on every backend: `*`, `?` and `[a-z]` within a segment, and `**` for any depth."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from pivot.model.location import Location
from pivot.storage.backend import Backend, ObjectInfo

_WILDCARD = re.compile(r"[*?\[]")


def has_wildcard(text: str) -> bool:
    return _WILDCARD.search(text) is not None


def escape(text: str) -> str:
    return _WILDCARD.sub(r"[\g<0>]", text)


def fixed_folder(pattern: Location) -> Location:
    """The pattern up to its first segment with a wildcard. Every match lies under it."""
    while has_wildcard(pattern.key):
        pattern = pattern.parent
    return pattern


def expand(backend: Backend, folder: Location, segments: Sequence[str]) -> list[ObjectInfo]:
    """The objects under `folder` that match. Only folders that can hold a match are listed."""
    fixed = list(takewhile(lambda segment: not has_wildcard(segment), segments[:-1]))
    folder, segments = folder / "/".join(fixed), segments[len(fixed) :]
    first, rest = segments[0], segments[1:]
    if first == "**":
        found = backend.walk(folder, None)
        return [info for info in found if _matches(info.location.relative_to(folder).split("/"), segments)]
    objects, folders = backend.children(folder)
    if not rest:
        return [info for info in objects if _matches_name(info.location.name, first)]
    return [info for child in folders if _matches_name(child.name, first) for info in expand(backend, child, rest)]


def _matches_name(name: str, pattern: str) -> bool:
    # As in a shell, wildcards skip hidden files, such as the ._x.parquet that macOS leaves beside x.parquet.
    return fnmatchcase(name, pattern) and (pattern.startswith(".") or not name.startswith("."))


def _matches(names: Sequence[str], segments: Sequence[str]) -> bool:
    consumed = {0}  # how many of the names the segments so far can account for
    for segment in segments:
        if segment == "**":
            for index, name in enumerate(names):
                if index in consumed and not name.startswith("."):
                    consumed.add(index + 1)
        else:
            consumed = {index + 1 for index in consumed if index < len(names) and _matches_name(names[index], segment)}
    return len(names) in consumed
