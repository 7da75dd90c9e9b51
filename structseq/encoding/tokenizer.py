"""Finding the tokens of raw text. The text is never changed, so offsets index the user's string.

No token starts or ends inside a grapheme: what a reader takes for one character, such as a letter
with its accents, a flag, or a family emoji. Invisible characters are passed over. A model depends
on these rules as it does on its weights, so a change to one needs a new version.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain, islice

import numpy as np
import regex

from structseq._ext.attributes import Alphabet, TokenRule, Trait
from structseq._util.checks import check_integer, suggest
from structseq._util.errors import InputError, InputTypeError
from structseq.data.document import Document
from structseq.encoding.plain import INVISIBLE, plain_form

LATEST_VERSION = 2  # in which a text is cut as its plain form would be

TOKEN_BYTES = 16  # of a packed token

RULES = {rule.name.lower(): rule for rule in TokenRule}

# Scripts in which no space ends a word; in Korean, none comes between a name and its particle.
UNSPACED = (
    r"[\p{Ideographic}\p{Han}\p{Hiragana}\p{Katakana}\p{Bopomofo}\p{Hangul}\p{Yi}"
    r"\p{Line_Break=Complex_Context}\p{Line_Break=Conditional_Japanese_Starter}\uff9e\uff9f]"
)
_JOINS = r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]"
_LETTER = rf"[\p{{L}}--{UNSPACED}]"
_IN_WORD = rf"[{_LETTER}{_JOINS}\u00ad]"

# The first go by a character as it is written, and the others by its plain form.
_WRITTEN_TRAITS = {
    Trait.SPACE: r"\s",
    Trait.BLANK: r"\p{Zs}",
    Trait.JOINS: _JOINS,
    Trait.SOLITARY: r"[\p{GCB=Other}\p{GCB=Control}\p{GCB=CR}\p{GCB=LF}\p{GCB=LV}\p{GCB=LVT}]",
}
_PLAIN_TRAITS = {
    Trait.LETTER: _LETTER,
    Trait.IN_WORD: _IN_WORD,
    Trait.DIGIT: r"\d",
    Trait.SIGIL: "[#@]",
    Trait.APOSTROPHE: "['\u2019]",
    Trait.IN_COMPOUND: rf"[{_IN_WORD}\d_]",
    Trait.LINKS: "[-.&/]",
    Trait.LINKS_DIGITS: "[,:]",
}
_GRAPHEME = regex.compile(r"\X")

Offsets = tuple[int, int]

# The kernels take no subclass of str, such as NumPy's. This copies one, and returns a str as it is.
exact_str = str.__str__


class Splitter(ABC):
    """Anything that finds the tokens of raw text."""

    def split(self, text: str) -> Document:
        """All the tokens of a text."""
        return next(self.windows(text, sys.maxsize, 0))

    def windows(self, text: str, size: int, overlap: int) -> Iterator[Document]:
        """The tokens, `size` at a time; each window repeats the last `overlap` of the previous."""
        text = exact_str(text)
        for tokens in map(unpacked, self.packed_windows(text, size, overlap)):
            yield Document(text, tokens[:, 0], tokens[:, 1])

    @abstractmethod
    def packed_windows(self, text: str, size: int, overlap: int) -> Iterable[bytes]:
        """The same as bytes, which are far quicker to make and join than arrays."""


class Tokenizer(Splitter):
    """Cuts text by one of `RULES`, or by a regular expression whose matches are the tokens."""

    def __init__(self, rule: str, version: int = LATEST_VERSION) -> None:
        if not isinstance(rule, str):
            raise InputTypeError(
                f"tokenizer must be a name or a regular expression, not {rule!r:.60}"
            )
        check_integer("the tokenizer's version", version, high=LATEST_VERSION)
        self.rule, self.version = rule, version
        self._pattern = None if rule in RULES else _compiled(rule)

    def packed_windows(self, text: str, size: int, overlap: int) -> Iterable[bytes]:
        """The same for an `exact_str`, as bytes: far quicker to make and join than arrays."""
        if self._pattern is None and len(text) <= size and self._is_visible(text):
            return [_alphabet(self.version).cut(text, RULES[self.rule], 0, size)]
        return self._windows(text, size, overlap)

    def _is_visible(self, text: str) -> bool:
        return text.isascii() or self.version == 1 or not INVISIBLE.search(text)

    def _windows(self, text: str, size: int, overlap: int) -> Iterator[bytes]:
        window = None
        for fresh in self._cut(text, size, size - overlap):
            window = fresh if window is None else np.concatenate([window[size - overlap :], fresh])
            yield window.tobytes()

    def _cut(self, text: str, n_first: int, n_later: int) -> Iterator[np.ndarray]:
        if self._is_visible(text):
            return self._cut_visible(text, n_first, n_later)
        parts = self._cut_visible(INVISIBLE.sub("", text), n_first, n_later)
        return map(partial(_with_invisible, _invisible_places(text)), parts)

    def _cut_visible(self, text: str, n_tokens: int, n_later: int) -> Iterator[np.ndarray]:
        """Rows of (start, stop): first `n_tokens` of them, and then `n_later` at a time."""
        if self._pattern is not None:
            matches = _whole_graphemes(text, map(regex.Match.span, self._pattern.finditer(text)))
        start = 0
        while True:
            if self._pattern is None:
                part = unpacked(
                    _alphabet(self.version).cut(text, RULES[self.rule], start, n_tokens)
                )
            else:
                offsets = chain.from_iterable(islice(matches, n_tokens))
                part = np.fromiter(offsets, np.int64).reshape(-1, 2)
            if len(part) or not start:
                yield part
            if len(part) < n_tokens:
                return
            start, n_tokens = part.item(-1), n_later


def unpacked(tokens: bytes) -> np.ndarray:
    """A row of (start, stop) for each token."""
    return np.ndarray((len(tokens) // TOKEN_BYTES, 2), np.int64, tokens)


def _compiled(rule: str) -> regex.Pattern:
    if regex.fullmatch(r"[\w -]*", rule):  # as a pattern, it would match only itself
        raise InputError(
            f"there is no tokenizer called {rule!r}. {suggest(rule, RULES)} "
            r"Or give a regular expression that matches a token, such as \w+|\S."
        )
    try:
        return regex.compile(rule)
    except regex.error as error:
        raise InputError(f"the tokenizer {rule!r} is not a regular expression: {error}") from None


@cache
def _alphabet(version: int) -> Alphabet:
    def has(patterns: dict[Trait, str], character: str) -> int:
        return sum(trait for trait, each in patterns.items() if _matcher(each)(character))

    def traits_of(character: str) -> int:
        plain = character if version == 1 else plain_form(character)
        plain = plain if len(plain) == 1 else character
        return has(_WRITTEN_TRAITS, character) + has(_PLAIN_TRAITS, plain)

    def grapheme_end(text: str, start: int) -> int:
        return next(_GRAPHEME.finditer(text, start)).end()

    return Alphabet(traits_of, grapheme_end)


@cache
def _matcher(pattern: str) -> Callable[[str], object]:
    return regex.compile(pattern, regex.VERSION1).match


def _invisible_places(text: str) -> np.ndarray:
    """For each invisible character, twice the number of visible ones before it.

    It is 1 more unless the character belongs to the grapheme before it, as a joiner does.
    """
    found = INVISIBLE.finditer(text)
    places = (
        2 * (each.start() - n) + (not _matcher(_JOINS)(each[0])) for n, each in enumerate(found)
    )
    return np.maximum.accumulate(np.fromiter(places, np.int64))


def _with_invisible(places: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Offsets into the visible characters, as offsets into the text."""
    return offsets + np.searchsorted(places, 2 * offsets + (1, 0), side="right")


def _whole_graphemes(text: str, matches: Iterator[Offsets]) -> Iterator[Offsets]:
    """The matches, widened to whole graphemes. Two that share a grapheme become one."""
    graphemes = map(regex.Match.span, _GRAPHEME.finditer(text))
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
