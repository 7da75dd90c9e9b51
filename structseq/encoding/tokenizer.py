"""Finding the tokens of raw text. The text is never changed, so offsets index the user's string.

No token starts or ends inside a grapheme: what a reader takes for one character, such as a letter
with its accents, a flag, or a family emoji. A model depends on these patterns as it does on its
weights, so a change to one needs a new name.
"""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import regex

from structseq._util.checks import suggest
from structseq._util.errors import InputError, InputTypeError
from structseq.data.document import Document

# Scripts in which no space ends a word; in Korean, none comes between a name and its particle.
UNSPACED = (
    r"[\p{Ideographic}\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Hangul}\p{Yi}"
    r"\p{Line_Break=Complex_Context}\p{Line_Break=Conditional_Japanese_Starter}\uff9e\uff9f]"
)
_JOINS_PREVIOUS = r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]"
_LETTER = rf"[\p{{L}}--{UNSPACED}]"
_IN_WORD = rf"[{_LETTER}{_JOINS_PREVIOUS}\N{{SOFT HYPHEN}}]"
_ALPHANUMERIC = rf"[{_LETTER}\d]"
_OPENS_COMPOUND = (
    rf"(?:{_ALPHANUMERIC}|[#@](?={_ALPHANUMERIC})|(?<={_IN_WORD})['\u2019](?={_LETTER}))"
)
_IN_COMPOUND = rf"[{_IN_WORD}\d_]|[-.&/](?={_ALPHANUMERIC})|(?<=\d)[,:](?=\d)"
# A grapheme that shows: a space does only if it carries an accent.
_VISIBLE = rf"(?:(?=\S|\p{{Zs}}{_JOINS_PREVIOUS})\X)"

# A run is matched as plain characters, which is quick, and \X then completes its last grapheme.
PATTERNS = {
    "words": rf"(?:{_LETTER}{_IN_WORD}*(?={_LETTER})|\d+(?=\d))?{_VISIBLE}",
    "compounds": rf"(?:{_OPENS_COMPOUND}(?:{_IN_COMPOUND})*(?={_ALPHANUMERIC}))?{_VISIBLE}",
    "whitespace": rf"{_VISIBLE}++",
    "characters": _VISIBLE,
}

Offsets = tuple[int, int]


class Tokenizer:
    """Cuts text by one of `PATTERNS`, or by a regular expression whose matches are the tokens."""

    def __init__(self, rule: str) -> None:
        if not isinstance(rule, str):
            raise InputTypeError(
                f"tokenizer must be a name or a regular expression, not {rule!r:.60}"
            )
        self.rule = rule
        if rule in PATTERNS:
            self._pattern = regex.compile(PATTERNS[rule], regex.VERSION1)
        elif regex.fullmatch(r"[\w -]*", rule):  # as a pattern, it would match only itself
            raise InputError(
                f"there is no tokenizer called {rule!r}. {suggest(rule, PATTERNS)} "
                r"Or give a regular expression that matches a token, such as \w+|\S."
            )
        else:
            try:
                self._pattern = regex.compile(rule)
            except regex.error as error:
                raise InputError(
                    f"the tokenizer {rule!r} is not a regular expression: {error}"
                ) from None

    def split(self, text: str) -> Document:
        """All the tokens of a text."""
        return _document(text, _as_array(self._offsets(text)))

    def windows(self, text: str, size: int, overlap: int) -> Iterator[Document]:
        """The tokens, `size` at a time; each window repeats the last `overlap` of the previous."""
        offsets = self._offsets(text)
        window = _as_array(islice(offsets, size))
        yield _document(text, window)
        while len(fresh := _as_array(islice(offsets, size - overlap))):
            window = np.concatenate([window[size - overlap :], fresh])
            yield _document(text, window)

    def _offsets(self, text: str) -> Iterator[Offsets]:
        matches = map(regex.Match.span, self._pattern.finditer(text))
        return matches if self.rule in PATTERNS else _whole_graphemes(text, matches)


def _whole_graphemes(text: str, matches: Iterator[Offsets]) -> Iterator[Offsets]:
    """The matches, widened to whole graphemes. Two that share a grapheme become one."""
    graphemes = map(regex.Match.span, regex.finditer(r"\X", text))
    grapheme_start = grapheme_end = 0
    token = None
    for start, end in matches:
        if start == end:
            continue
        while grapheme_end <= start:
            grapheme_start, grapheme_end = next(graphemes)
        start = grapheme_start
        while grapheme_end < end:
            grapheme_start, grapheme_end = next(graphemes)
        if token is not None and start < token[1]:
            start = token[0]
        elif token is not None:
            yield token
        token = start, grapheme_end
    if token is not None:
        yield token


def _as_array(offsets: Iterator[Offsets]) -> np.ndarray:
    return np.fromiter(chain.from_iterable(offsets), np.int64).reshape(-1, 2)


def _document(text: str, offsets: np.ndarray) -> Document:
    return Document(text, starts=offsets[:, 0], stops=offsets[:, 1])
