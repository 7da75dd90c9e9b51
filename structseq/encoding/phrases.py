"""Looking phrases up among tokens. A phrase is the keys of its tokens, with NUL between them."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from structseq._ext.attributes import PLACES, Field, PhraseTable, place_marks
from structseq.encoding.extraction import field_of
from structseq.encoding.plain import RESPELLINGS

LATEST_VERSION = 2


class Matches(NamedTuple):
    """Match k is phrase `numbers[k]`, on the tokens `firsts[k]` to `stops[k] - 1` of a batch."""

    firsts: np.ndarray
    stops: np.ndarray
    numbers: np.ndarray


class Phrases:
    """Of several phrases that are equal, the first is found."""

    def __init__(self, phrases: Sequence[str]) -> None:
        self._table = PhraseTable(phrases, range(len(phrases)))

    def matches(self, keys: Field) -> Matches:
        """Every match, in order of its first token and then of its length."""
        return Matches(*self._table.matches(keys).T)


class LabelledPhrases:
    """Of several phrases that are equal, the first gives its label."""

    def __init__(self, phrases: Sequence[str], labels: Sequence[str]) -> None:
        numbers = {label: number for number, label in enumerate(sorted(set(labels)))}
        self._table = PhraseTable(phrases, map(numbers.__getitem__, labels))
        self._names = mark_names(numbers)

    def marks(self, keys: Field) -> Field:
        """For each token, its place in every phrase that it is part of, between tabs.

        "B3 PER" begins a phrase of three tokens, and "S PER" is one by itself.
        """
        return place_marks(keys, self._table.matches(keys), self._names)


def mark_names(labels: Collection[str]) -> list[str]:
    """The names that `place_marks` takes."""
    return [f"{place} {label}" for place in PLACES for label in labels]


def keys_of(words: Field, version: int = LATEST_VERSION) -> Field:
    """The words in their plain form and without case, except that "WHO" is not "who"."""
    return (words if version == 1 else words.respelt(RESPELLINGS[version])).keys()


def as_phrases(sequences: Iterable[list[str]]) -> list[str]:
    """The phrase that each list of words is."""
    keys = keys_of(field_of(sequences))
    return list(map("\0".join, keys.sequences(keys.values())))
