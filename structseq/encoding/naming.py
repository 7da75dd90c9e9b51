"""The pieces from which the extractions build the names of attributes."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any

from structseq.encoding.extraction import Attributes

_KINDS = {"Lu": "X", "Lt": "X", "Ll": "x", "Nd": "d", "So": "\u263a", "Mn": "", "Mc": ""}


def shifted(values: Sequence[Any], offset: int, outside: Any) -> list[Any]:
    """`values[t + offset]` for each position t, or `outside` where there is none."""
    padding = [outside] * min(abs(offset), len(values))
    if offset >= 0:
        return [*values[offset:], *padding]
    return [*padding, *values[:offset]]


def joined(name: str, *parts: Iterable[str]) -> Iterator[str]:
    """For each position, the attribute `name=a|b|...` made of its value in each part."""
    return map(f"{name}=".__add__, map("|".join, zip(*parts, strict=True)))


def merge(groups: Iterable[Iterable[Iterable[str]]], *singles: Iterable[str]) -> Attributes:
    """Each token's attributes: any number from each of the groups, and one from each single."""
    if singles:
        groups = [*groups, zip(*singles, strict=True)]
    return list(map(list, map(chain.from_iterable, zip(*groups, strict=True))))


def normalise(word: str) -> str:
    """One spelling for text that looks the same, such as an accent typed apart from its letter."""
    return unicodedata.normalize("NFKC", word)


def shape(word: str, run: int = 1) -> str:
    """Each character's kind, with runs cut at `run`: "McKay-2000" is "XxXx-d" for 1."""
    return "".join(
        kind * min(run, len(list(same))) for kind, same in groupby(map(_kind, word[:40]))
    )


def _kind(character: str) -> str:
    category = unicodedata.category(character)
    if category in ("Lo", "Lm"):  # a script without case is told by its name: HIRAGANA, CJK, ...
        return unicodedata.name(character, "?")[:3].lower() + "_"
    return _KINDS.get(category, character)
