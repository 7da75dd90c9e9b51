"""The attributes of `TextFeatures`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import regex

from structseq._ext.attributes import Field, Names, shape
from structseq.encoding.extraction import ColumnExtraction
from structseq.encoding.naming import add_joined, add_run, where
from structseq.encoding.tokenizer import UNSPACED

_WINDOW = 2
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

    def _add_names(self, names: Names, columns: list[Field]) -> None:
        written = columns[0].normalised()
        tokens = list(map(_describe, written.values()))
        gap = written.with_values([token.gap for token in tokens])
        word = written.with_values([token.word for token in tokens])
        form = written.with_values([token.form for token in tokens])
        _add_context(names, form, word.shape(), gap)
        names.add_each(word, _spelling)
        _add_line_ends(names, written, word.shape())
        if any(token.unspaced for token in tokens):
            _add_characters(names, form)
        for column in columns[1:]:
            _add_marks(names, column)
        sequences = written.sequences(tokens)
        names.add_lists(chain.from_iterable(map(_from_whole_text, sequences)))


class _Token(NamedTuple):
    gap: str  # "space" or "none"
    word: str
    form: str
    unspaced: bool


def _describe(token: str) -> _Token:
    word = token.lstrip(" \n")[:_LONGEST_WORD]
    gap = "space" if token.startswith((" ", "\n")) else "none"
    return _Token(gap, word, _form(word), bool(_is_unspaced(word)))


def _form(word: str) -> str:
    return _DIGIT.sub("0", word.casefold())


def _spelling(word: str) -> list[str]:
    form = _form(word)
    if len(form) == 1 and _is_unspaced(form):
        return []
    lengths = range(1, min(_AFFIX, len(form)) + 1)
    return [
        f"exact={word}",
        f"long shape={shape(word, 4)}",
        *(f"prefix={form[:n]}" for n in lengths),
        *(f"suffix={form[-n:]}" for n in lengths),
        *(f"inner={form[at : at + _AFFIX]}" for at in range(1, len(form) - _AFFIX)),
    ]


def _add_context(names: Names, form: Field, brief: Field, gap: Field) -> None:
    for offset in range(-_WINDOW, _WINDOW + 1):
        names.add(f"word{where(offset)}=", form.at(offset), otherwise=f"outside[{offset}]")
        names.add(f"shape{where(offset)}=", brief.at(offset))
    names.add("gap=", gap)
    for offset in -1, 1:
        names.add(f"suffix[{offset}]=", form.suffix(3).at(offset))
    add_run(names, "words", form, -1, 0)
    add_run(names, "words", form, 0, 1)
    add_joined(names, "shapes[-1:0]", [brief.at(-1, ""), gap, brief])
    add_joined(names, "shapes[0:1]", [brief, gap.at(1, ""), brief.at(1, "")])
    add_run(names, "shapes", brief, -1, 1)


def _add_line_ends(names: Names, written: Field, brief: Field) -> None:
    """These come beside a space's attributes, so a model that saw no line end takes it for one."""
    opens_line = written.map(lambda token: "line" if token.startswith("\n") else None)
    for name, at_end in ("opens", opens_line), ("closes", opens_line.at(1)):
        names.add(f"{name}=", at_end)
        add_joined(names, f"{name},shape", [at_end, brief])


def _add_marks(names: Names, marks: Field) -> None:
    names.add("marks=", marks)
    for offset in -1, 0, 1:
        names.add_each(marks.at(offset), partial(_each_mark, f"mark{where(offset)}="))


def _each_mark(name: str, marks: str) -> list[str]:
    return [name + mark for mark in marks.split("\t") if mark]


def _add_characters(names: Names, form: Field) -> None:
    """Where a token is one character of a word, the pairs further off matter too."""
    character = form.map(lambda value: value if _is_unspaced(value) else None)
    for first, second in (-2, -1), (1, 2), (-1, 1):
        add_joined(names, f"words[{first},{second}]", [character.at(first), character.at(second)])


Found = Iterator[tuple[int, list[str]]]  # a position, and further attributes for it


def _from_whole_text(tokens: list[_Token]) -> list[list[str]]:
    attributes: list[list[str]] = [[]] * len(tokens)
    for find in _compounds, _doublings, _abbreviations, _other_mentions:
        for position, names in find(tokens):
            attributes[position] = attributes[position] + names
    return attributes


def _compounds(tokens: list[_Token]) -> Found:
    """The tokens that are written together, as in "IL-2" or "U.S."."""
    cuts = [t for t, token in enumerate(tokens) if t == 0 or token.gap != "none"]
    for first, stop in pairwise([*cuts, len(tokens)]):
        if stop - first == 1:
            continue
        while first < stop and not tokens[first].form[:1].isalnum():
            first += 1
        while first < stop and not tokens[stop - 1].form[:1].isalnum():
            stop -= 1
        if 1 < stop - first <= _LONGEST_COMPOUND and not tokens[first].unspaced:
            word = "".join(token.word for token in tokens[first:stop])
            names = [f"written={_form(word)}", f"written shape={shape(word)}"]
            yield from ((position, names) for position in range(first, stop))


def _doublings(tokens: list[_Token]) -> Found:
    """A character that comes again one or two places on, as in many words without spaces."""
    for distance in 1, 2:
        for position, (token, later) in enumerate(zip(tokens, tokens[distance:], strict=False)):
            if token.unspaced and token.form == later.form:
                yield position, [f"same as[{distance}]"]
                yield position + distance, [f"same as[{-distance}]"]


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
    initial, letters = tokens[position].form[0], tokens[position].form[1:]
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
