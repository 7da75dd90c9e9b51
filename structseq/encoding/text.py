"""The attributes of `TextFeatures`."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import regex

from structseq.encoding.extraction import Attributes, ColumnExtraction, Columns
from structseq.encoding.naming import joined, merge, normalise, shape, shifted
from structseq.encoding.tokenizer import UNSPACED

_OFFSETS = range(-2, 3)
_AFFIX = 4
_LONGEST_WORD = 40  # characters; the rest of a longer one says nothing more
_LONGEST_COMPOUND = 8  # tokens
_LONGEST_ABBREVIATION = 10  # characters
_MENTIONS = 5  # of a word, whose neighbours the others learn

_is_unspaced = regex.compile(UNSPACED, regex.VERSION1).match
_DIGIT = regex.compile(r"\d")


@dataclass(frozen=True, kw_only=True)
class TextAttributes(ColumnExtraction):
    """Each token's spelling and spacing, those of its neighbours, and its use elsewhere."""

    def _start(self) -> Callable[[Columns], Attributes]:
        describe = cache(_describe)
        return lambda columns: _attributes(list(map(describe, columns[0])))


class _Token(NamedTuple):
    gap: str  # "space", "line" or "none"
    word: str
    form: str  # in lower case, with 0 for each digit
    shape: str
    unspaced: bool
    seen_from: dict[int, list[str]]  # what it gives a token that has it at an offset


_OUTSIDE = _Token("line", "", "", "", False, {at: [f"outside[{at}]"] for at in _OFFSETS})


def _describe(token: str) -> _Token:
    gap = {" ": "space", "\n": "line"}.get(token[:1], "none")
    word = normalise(token.lstrip(" \n")[:_LONGEST_WORD])
    form, brief = _DIGIT.sub("0", word.casefold()), shape(word)
    unspaced = len(word) < 4 and bool(_is_unspaced(word))
    seen_from = {at: [f"word[{at}]={form}", f"shape[{at}]={brief}"] for at in _OFFSETS}
    seen_from[0].append(f"gap={gap}")
    if not unspaced:
        lengths = range(1, min(_AFFIX, len(form)) + 1)
        seen_from[0] += [f"exact={word}", f"long shape={shape(word, run=4)}"]
        seen_from[0] += [f"prefix={form[:n]}" for n in lengths]
        seen_from[0] += [f"suffix={form[-n:]}" for n in lengths]
        seen_from[0] += [f"inner={form[at : at + 4]}" for at in range(1, len(form) - 4)]
        for at in -1, 1:
            seen_from[at].append(f"suffix[{at}]={form[-3:]}")
    return _Token(gap, word, form, brief, unspaced, seen_from)


def _attributes(tokens: list[_Token]) -> Attributes:
    around = {at: shifted(tokens, at, _OUTSIDE) for at in _OFFSETS}
    forms = {at: [token.form for token in row] for at, row in around.items()}
    shapes = {at: [token.shape for token in around[at]] for at in (-1, 0, 1)}
    gaps = {at: [token.gap for token in around[at]] for at in (0, 1)}
    attributes = merge(
        [[token.seen_from[at] for token in row] for at, row in around.items()],
        joined("words[-1:0]", forms[-1], forms[0]),
        joined("words[0:1]", forms[0], forms[1]),
        joined("shapes[-1:0]", shapes[-1], gaps[0], shapes[0]),
        joined("shapes[0:1]", shapes[0], gaps[1], shapes[1]),
        joined("shapes[-1:1]", shapes[-1], shapes[0], shapes[1]),
    )
    for find in _compounds, _characters, _abbreviations, _other_mentions:
        for position, names in find(tokens):
            attributes[position] += names
    return attributes


Found = Iterator[tuple[int, list[str]]]  # a position, and further attributes for it


def _compounds(tokens: list[_Token]) -> Found:
    """The tokens that are written together, as in "IL-2" or "U.S."."""
    cuts = [t for t, token in enumerate(tokens) if t == 0 or token.gap != "none"]
    for first, stop in pairwise([*cuts, len(tokens)]):
        while first < stop and not tokens[first].form[:1].isalnum():
            first += 1
        while first < stop and not tokens[stop - 1].form[:1].isalnum():
            stop -= 1
        if 1 < stop - first <= _LONGEST_COMPOUND and not tokens[first].unspaced:
            parts = tokens[first:stop]
            names = [
                f"written={''.join(token.form for token in parts)}",
                f"written shape={''.join(token.shape for token in parts)}",
            ]
            yield from ((position, names) for position in range(first, stop))


def _characters(tokens: list[_Token]) -> Found:
    """Where a token is one character, a word is a run of them, and is often doubled."""
    forms = ["", "", *(token.form for token in tokens), "", ""]
    for position, token in enumerate(tokens):
        if token.unspaced:
            a, b, c, d, e = forms[position : position + 5]
            names = [
                f"words[-2:-1]={a}|{b}",
                f"words[1:2]={d}|{e}",
                f"words[-1,1]={b}|{d}",
                f"repeats={a == c:d}{b == c:d}{c == d:d}{c == e:d}",
            ]
            yield position, names


def _abbreviations(tokens: list[_Token]) -> Found:
    """After "Wilson disease (WD)", every "WD" learns of those words."""
    meanings: dict[str, list[str]] = {}
    for position in range(2, len(tokens)):
        short = tokens[position].word
        is_short = len(short) <= _LONGEST_ABBREVIATION and short != short.lower()
        if tokens[position - 1].word == "(" and is_short and short not in meanings:
            first = _long_form(tokens, position)
            if first is not None:
                words = [token.form for token in tokens[first : position - 1]]
                meanings[short] = [
                    "abbreviation",
                    f"stands for last={words[-1]}",
                    f"stands for suffix={words[-1][-3:]}",
                    *(f"stands for={word}" for word in dict.fromkeys(words)),
                ]
                yield first, ["long form=first"]
                yield from ((t, ["long form=later"]) for t in range(first + 1, position - 1))
    if meanings:
        for position, token in enumerate(tokens):
            if token.word in meanings:
                yield position, meanings[token.word]


def _long_form(tokens: list[_Token], position: int) -> int | None:
    """The first of the words that the token in brackets abbreviates, if it does.

    Those words hold its letters in order, and begin with its first.
    """
    initial, *letters = tokens[position].form
    reach = len(letters) + 6
    for first in range(position - 2, max(position - 2 - reach, -1), -1):
        if tokens[first].form.startswith(initial):
            spelling = iter("".join(token.form for token in tokens[first : position - 1])[1:])
            if all(letter in spelling for letter in letters):
                return first
    return None


def _other_mentions(tokens: list[_Token]) -> Found:
    """A capitalised word learns its first mentions' neighbours, and if it has a lower case."""
    mentions = defaultdict(list)
    for position, token in enumerate(tokens):
        if token.word[:1].isupper():
            mentions[token.word].append(position)
    words = {token.word for token in tokens}
    forms = ["", *(token.form for token in tokens), ""]
    for word, positions in mentions.items():
        names = ["also lower case"] if word.lower() in words else []
        if len(positions) > 1:
            for position in positions[:_MENTIONS]:
                names += [f"once after={forms[position]}", f"once before={forms[position + 2]}"]
        if names:
            names = list(dict.fromkeys(names))
            yield from ((position, names) for position in positions)
