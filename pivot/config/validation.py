"""Checks a document against its model, and puts the first fault into plain words."""

import re
from difflib import get_close_matches
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pivot.config.document import Document, Key
from pivot.config.settings import Entries, Settings
from pivot.model.errors import PivotError

Model = TypeVar("Model", bound=BaseModel)

_TAGS = {"datastores": "kind", "secrets": "type"}  # the key that chooses the model of each entry in these maps
_MAPS = ("datastores", "secrets", "users")
_CAUSES = {
    "missing": "this key is required",
    "bool": "expected true or false",
    "int": "expected a whole number",
    "string_type": "expected a single value",
    "string_pattern": "expected only letters, digits and dashes",
    "tuple": "expected a list, such as [a, b]",
    "dict": "expected keys and their values",
    "model": "expected keys and their values",
    "literal": "expected {expected}",
    "greater_than_equal": "must be at least {ge}",
    "greater_than": "must be more than zero",
    "less_than_equal": "must be at most {le}",
    "value_error": "{error}",
    "union_tag_invalid": "expected one of {expected_tags}",
    "union_tag_not_found": "this key is required",
}


def validate(model: type[Model], document: Document) -> Model:
    # A section whose lines are all commented out is as good as absent.
    values = {
        key: value for key, value in document.values.items() if value is not None or key not in model.model_fields
    }
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = error.errors()
    # A misspelt key is also a missing one, and the misspelling is the better clue.
    raise _explain(model, document, next((fault for fault in faults if fault["type"] == "extra_forbidden"), faults[0]))


def sections(annotation: Any) -> list[type[BaseModel]]:
    """The models that a field's type mentions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in sections(argument)]


def keys_of(model: type[BaseModel]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def _explain(model: type[BaseModel], document: Document, fault: ErrorDetails) -> PivotError:
    key = [part for part in fault["loc"] if part != "[key]"]
    tag = key.pop(2) if len(key) > 2 and key[0] in _TAGS else None
    if fault["type"] == "extra_forbidden":
        return _unknown_key(model, document, key, tag, has_value=fault["input"] is not None)
    if fault["type"].startswith("union_tag"):
        key.append(_TAGS[str(key[0])])
    cause = next((text for start, text in _CAUSES.items() if fault["type"].startswith(start)), "the value is not valid")
    return document.error(key, cause.format(**fault.get("ctx", {})))


def _unknown_key(root: type[BaseModel], document: Document, key: Key, tag: object, *, has_value: bool) -> PivotError:
    known = keys_of(_section_at(root, key[:-1], tag))
    name = str(key[-1])
    if not re.fullmatch(r"[\w.-]{1,40}", name) or (key[0] in _MAPS and not has_value):
        # Punctuation out of place can turn a secret, or part of one, into a key.
        cause = "unknown key: write `key: value`, with a space, and quote a value that holds a comma"
        return document.error_at(document.lines.get(tuple(key)), key[:-1], cause)
    if root is Entries and len(key) == 1 and name in Settings.model_fields:
        return document.error(key, "this key belongs in the configuration file, not the metastore file")
    folded = {one.lower(): one for one in known}
    if close := get_close_matches(name.lower(), folded, n=1):
        return document.error(key, f'unknown key; did you mean "{folded[close[0]]}"?')
    return document.error(key, f"unknown key; the keys here are {', '.join(known)}")


def _section_at(model: type[BaseModel], key: Key, tag: object) -> type[BaseModel]:
    if not key:
        return model
    annotation = dict(zip(keys_of(model), model.model_fields.values(), strict=True))[str(key[0])].annotation
    candidates = sections(annotation)
    if key[0] in _TAGS:
        candidates = [section for section in candidates if section.model_fields[_TAGS[str(key[0])]].default == tag]
    return _section_at(candidates[0], key[1 + _nesting(annotation) :], None)


def _nesting(annotation: Any) -> int:
    """How many keys or positions lead from a field to the section in it."""
    if get_origin(annotation) not in (dict, tuple):
        return 0
    return 1 + max(map(_nesting, get_args(annotation)))
