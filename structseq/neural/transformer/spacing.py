"""The text that an encoder reads: a sequence's tokens, with the spaces that they had."""

from collections.abc import Sequence
from itertools import pairwise

import regex

from structseq.encoding.extraction import Columns
from structseq.encoding.tokenizer import UNSPACED

_GAPS = {"", " ", "\n"}
# Korean has spaces between the words that a file of tokens lists.
_needs_no_space = regex.compile(
    rf"[[{UNSPACED}--\p{{Hangul}}]\u3001-\u303f\uff01-\uff65]", regex.VERSION1
).search


def words_of(columns: Columns) -> list[str]:
    """A sequence's first column. Raw text may have, in its second, the gap before each word."""
    if len(columns) == 2 and columns[1][0] == " " and _GAPS.issuperset(columns[1]):
        return [gap + word for word, gap in zip(*columns, strict=True)]
    return list(columns[0]) if columns else []


def as_written(words: Sequence[str]) -> list[str]:
    """Each word with any space before it, by which many vocabularies know a word's start.

    Tokens of raw text bring their own. Others get one, unless their script does without.
    """
    if _are_spaced(words):
        return [words[0].lstrip(), *as_written_apart(words)[1:]]
    return [
        word if _needs_no_space(previous[-1:] + word[:1]) else " " + word
        for previous, word in pairwise(["", *words])
    ]


def as_written_apart(words: Sequence[str]) -> list[str]:
    """The same, for an encoder that splits each token by itself."""
    if _are_spaced(words):
        return [" " + word.lstrip() if word[:1].isspace() else word for word in words]
    return [" " + word for word in words]


def _are_spaced(words: Sequence[str]) -> bool:
    """If the first word brings its own white space, as tokens of raw text do, all are taken to."""
    return bool(words) and words[0][:1].isspace() and not words[0].isspace()
