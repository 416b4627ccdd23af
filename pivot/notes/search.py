"""Fuzzy search of the manifest. Every word must match, and the best matches come first."""

import re
import unicodedata
from collections.abc import Callable

from pivot.notes.home import Home
from pivot.notes.manifest import Entry, read_manifest

_ACCENTS = re.compile("[\u0300-\u036f]")
_LONGEST_FUZZY_WORD = 64


class Index:
    def __init__(self, home: Home) -> None:
        metadata = str(home.metadata)
        self.entries = [entry.refreshed(metadata) for entry in read_manifest(home)]
        self._texts = [
            (_fold(entry.name), _fold(f" {entry.columns} "), _fold(f"{entry.comments} {entry.notes}"))
            for entry in self.entries
        ]

    def search(self, query: str) -> list[Entry]:
        words = set(_fold(query).split())
        if not words:
            return self.entries
        texts = self._texts
        scores = dict.fromkeys(range(len(texts)), 0)
        for word in sorted(words, key=len, reverse=True):
            rate = _rater(word)
            scores = {at: score + points for at, score in scores.items() if (points := rate(*texts[at]))}
        return [self.entries[at] for at in sorted(scores, key=lambda at: (-scores[at], len(texts[at][0])))]


def _rater(word: str) -> Callable[[str, str, str], int]:
    endings, column, fuzzy = (f".{word}", f"/{word}"), f" {word} ", len(word) <= _LONGEST_FUZZY_WORD
    # Its letters in order. Each step takes the first place that fits and never goes back, so time stays linear.
    letters = [re.escape(letter) for letter in word[:_LONGEST_FUZZY_WORD]]
    in_name = re.compile("".join(f"[^{letter}]*+{letter}" for letter in letters)).match
    in_a_word = re.compile(letters[0] + "".join(f"[^{letter} ]{{0,3}}+{letter}" for letter in letters[1:])).search

    def rate(name: str, columns: str, prose: str) -> int:
        if word in name:
            return 100 if name.endswith(endings) else 60 if word in name.rpartition(".")[2] else 40
        if word in columns:
            return 30 if column in columns else 20
        if word in prose:
            return 15
        if not fuzzy:
            return 0
        if in_name(name):
            return 10 if in_a_word(name) else 2
        return 5 if in_a_word(columns) or in_a_word(prose) else 0

    return rate


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold()))
