"""LIKE, SIMILAR TO and regular expressions."""

from __future__ import annotations

from functools import partial

from pivot.model.types import BOOL
from pivot.sql.typed.expr import Expr
from pivot.sql.typed.registry import define
from pivot.sql.typed.text_forms import text_of


def _like(keyword: str, subject: Expr, pattern: Expr) -> Expr:
    # With no ESCAPE, DuckDB can turn the match into a search for a prefix or a substring.
    plain = isinstance(pattern.value, str) and "\\" not in pattern.value
    escape = "" if plain else r" ESCAPE '\'"
    return Expr(f"({text_of(subject).sql} {keyword} {pattern.sql}{escape})", BOOL)


for _operator, _keyword in (("~~", "LIKE"), ("~~*", "ILIKE"), ("!~~", "NOT LIKE"), ("!~~*", "NOT ILIKE")):
    define(f"{_operator}(text|bpchar, text) -> bool", partial(_like, _keyword))

for _operator, _flags in (("~", "s"), ("~*", "si")):
    define(f"{_operator}(text, text) -> bool", f"regexp_matches({{0}}, {{1}}, '{_flags}')")
    define(f"!{_operator}(text, text) -> bool", f"NOT regexp_matches({{0}}, {{1}}, '{_flags}')")
