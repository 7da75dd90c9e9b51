"""Cutting raw text as a tagger's training data was cut, and finding out how that was."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, pairwise

import numpy as np
import regex

from structseq._util.text import offsets_of
from structseq.encoding.tokenizer import UNSPACED, Splitter, Tokenizer
from structseq.schema.cutting import Cutting

# One field may follow another without a space: `2014;47(1):1-10.` and `St,Chicago,IL`.
FIELD_CUTS = tuple(mark + kind for mark in ",;:" for kind in "a0(")
HYPHEN_CUTS = "a-", "-a"

_LINK = re.compile(r"(?:\w{2,9}:/?/|www\.|10\.\d{4,9}/|[\w.+-]{1,64}@(?=\w+\.\w))\S*[\w/]")
_NEGATION = re.compile(r"(?<=\w)n['\u2019]t\b", re.IGNORECASE)
_HYPHENATED = re.compile(r"[^\W\d]-[^\W\d]")
_LONE_MARK = re.compile(r" [.,\u3002\uff0c](?: |$)")
_ATTACHED_MARK = re.compile(r"[^\W\d](?:[,;!?]|\.\s*$)")
_LONGEST_WORD = 20  # pieces
_STRINGS_REMEMBERED = 50_000
_LONGEST_REMEMBERED = 40
_SHARE_OF_NEW_WORDS = 0.2  # in text without spaces
_SHARE_OF_BOUNDARIES = 0.05  # of the places of one kind, for all of them to be cut
_SHARE_OF_ODD_TOKENS = 0.03


class Cutter(Splitter):
    """A tokeniser that follows a `Cutting`. It never joins what white space keeps apart."""

    def __init__(self, cutting: Cutting) -> None:
        self.rule = cutting.tokenizer
        self._tokenizer = Tokenizer(cutting.tokenizer)
        self._cuts = frozenset(cutting.cuts)
        self._unigrams = _UnigramModel(cutting.words, self._tokenizer)
        self._has_negations = any(word.lower() in ("n't", "n\u2019t") for word in cutting.words)
        self._remembered = lru_cache(_STRINGS_REMEMBERED)(self._cut)

    def words(self, text: str) -> list[str]:
        """The tokens of a text. One that is in tokens already is only split at its spaces."""
        if self.rule == "compounds" and _is_tokenised(text):
            return text.split()
        words: list[str] = []
        for string in text.split():
            cut = self._cut if len(string) > _LONGEST_REMEMBERED else self._remembered
            words += cut(string)
        return words

    def packed_windows(self, text: str, size: int, overlap: int) -> Iterator[bytes]:
        tokens = np.array(offsets_of(self.words(text), text), np.int64)
        for first in range(0, max(len(tokens) - overlap, 1), size - overlap):
            yield tokens[first : first + size].tobytes()

    def _cut(self, string: str) -> list[str]:
        """The tokens of a string without white space."""
        if self.rule in ("whitespace", "compounds") and (link := _LINK.search(string[:200])):
            if self.rule == "whitespace":
                return [string]
            start, stop = link.span()
            return [*self._pieces(string[:start]), link[0], *self._pieces(string[stop:])]
        if self._has_negations and (negation := _NEGATION.search(string)):  # do n't
            start, stop = negation.span()
            return [*self._pieces(string[:start]), negation[0], *self._pieces(string[stop:])]
        return self._pieces(string)

    def _pieces(self, string: str) -> list[str]:
        is_plain_word = self.rule == "compounds" and string.isascii() and string.isalpha()
        if is_plain_word or self.rule == "whitespace":
            pieces = [string]
        else:
            pieces = self._tokenizer.split(string).words()
        if self._cuts:
            pieces = [part for piece in pieces for part in _cut_between(piece, self._cuts)]
        return self._unigrams.join(pieces)


class _UnigramModel:
    """Joins pieces into the likeliest words.

    A known word of rank r has the probability 1 / (r H), by Zipf's law. In a script without spaces
    a new word has that of its length times that of each piece, as among the known words.
    """

    def __init__(self, words: Sequence[str], tokenizer: Tokenizer) -> None:
        harmonic = math.log(len(words) + 1) + 0.58
        self._costs = {word: math.log(rank * harmonic) for rank, word in enumerate(words, 1)}
        self._openings = {word[:stop] for word in words for stop in range(1, len(word))}
        spelt = [tokenizer.split(word).words() for word in words if _is_unspaced(word)]
        lengths, pieces = Counter(map(len, spelt)), Counter(chain.from_iterable(spelt))
        self._length_costs = {
            length: -math.log(_SHARE_OF_NEW_WORDS * n / len(spelt)) for length, n in lengths.items()
        }
        self._new_piece_cost = math.log(2 * pieces.total() + 1)
        self._piece_costs = {each: math.log(pieces.total() / n) for each, n in pieces.items()}

    def join(self, pieces: list[str]) -> list[str]:
        if len(pieces) < 2 or not self._costs:
            return pieces
        # best[k] is the least cost of the first k pieces, and where their last word starts.
        best = [(0.0, 0)] + [(math.inf, 0)] * len(pieces)
        for start in range(len(pieces)):
            for stop, cost in self._words_from(pieces, start):
                best[stop] = min(best[stop], (best[start][0] + cost, start))
        words, stop = [], len(pieces)
        while stop:
            start = best[stop][1]
            words.append("".join(pieces[start:stop]))
            stop = start
        return words[::-1]

    def _words_from(self, pieces: list[str], start: int) -> Iterator[tuple[int, float]]:
        """The end and the cost of each word that may start here."""
        yield start + 1, 100.0  # any piece can stand alone, as a last resort
        word, spelling = "", 0.0
        for length, piece in enumerate(pieces[start : start + _LONGEST_WORD], 1):
            word += piece
            may_be_new = self._length_costs and _is_unspaced(piece)
            spelling += (
                self._piece_costs.get(piece, self._new_piece_cost) if may_be_new else math.inf
            )
            if word in self._costs:
                yield start + length, self._costs[word]
            elif length in self._length_costs:
                yield start + length, self._length_costs[length] + spelling
            if word not in self._openings and (
                spelling == math.inf or length + 1 not in self._length_costs
            ):
                return


def cutting_of_tokens(sequences: Iterable[Sequence[str]], min_count: int = 1) -> Cutting:
    """How these tokens were cut. No word that occurs fewer than `min_count` times is kept."""
    counts, n_lone_hyphens = Counter[str](), 0
    for words in sequences:
        counts.update(words)
        n_lone_hyphens += words.count("-")
    tokenizer = Tokenizer("compounds")
    pieces = {word: tokenizer.split(word).words() for word in counts if not word.isalpha()}

    def share(words: Iterable[str]) -> float:
        return sum(map(counts.__getitem__, words)) / max(counts.total(), 1)

    if share(word for word in counts if len(word) > 1) < _SHARE_OF_ODD_TOKENS:
        return Cutting(tokenizer="characters")
    marks = (word for word in pieces if not any(map(str.isalnum, word)))
    with_marks = (word for word, parts in pieces.items() if _keeps_punctuation(word, parts))
    if share(with_marks) > max(share(marks), _SHARE_OF_ODD_TOKENS):
        return Cutting(tokenizer="whitespace")

    n_hyphenated = sum(counts[word] for word in pieces if _HYPHENATED.search(word))
    cuts = HYPHEN_CUTS if n_lone_hyphens > 3 * n_hyphenated else ()  # some are only dashes
    cutter = Cutter(Cutting(tokenizer="compounds", cuts=cuts))

    def stays_whole(word: str) -> bool:
        if word.isalpha() or _is_unspaced(word):
            return _is_unspaced(word)
        first, *others = cutter.words(word) or [word]
        # `no.` may be an abbreviation, but it is more often `no` and a full stop.
        return bool(others) and not (first.isalnum() and counts[first] > counts[word])

    words = [word for word, n in counts.most_common() if n >= min_count and stays_whole(word)]
    return Cutting(tokenizer="compounds", cuts=cuts, words=tuple(words))


def cutting_of_fields(texts: Iterable[str], sequences: Iterable[Sequence[str]]) -> Cutting:
    """Where to cut such texts so as to reach the ends of their fields, at which these words end."""
    places, boundaries = Counter[str](), Counter[str]()
    for text, words in zip(texts, sequences, strict=True):
        kinds = "".join(map(_kind, text))
        places.update(map("".join, pairwise(kinds)))
        boundaries.update(kinds[stop - 1 : stop + 1] for _, stop in offsets_of(words, text)[:-1])
    learnt = [
        pair
        for pair, n in boundaries.items()
        if " " not in pair and n >= _SHARE_OF_BOUNDARIES * places[pair]
    ]
    return Cutting(tokenizer="whitespace", cuts=tuple(sorted({*FIELD_CUTS, *learnt})))


def _is_tokenised(text: str) -> bool:
    """Whether a line has a space before its full stop or its commas, as only a program writes."""
    return "\n" not in text and bool(_LONE_MARK.search(text)) and not _ATTACHED_MARK.search(text)


def _keeps_punctuation(word: str, pieces: list[str]) -> bool:
    """Whether a token is like `London,`, and not like `don't`, `Mr.`, a link or Chinese."""
    if len(pieces) < 2 or not any(map(str.isalnum, word)) or _LINK.search(word[:200]):
        return False
    is_abbreviation = word.endswith(".") and word[0].isupper() and len(word) <= 5
    return not is_abbreviation and any(not any(map(str.isalnum, piece)) for piece in pieces)


def _cut_between(piece: str, cuts: frozenset[str]) -> list[str]:
    kinds = "".join(map(_kind, piece))
    places = [n for n in range(1, len(piece)) if kinds[n - 1 : n + 1] in cuts]
    return [piece[start:stop] for start, stop in pairwise([0, *places, len(piece)])]


@cache
def _kind(character: str) -> str:
    """The character that stands for this one in `Cutting.cuts`."""
    if _is_unspaced(character):
        return "\N{CJK UNIFIED IDEOGRAPH-5B57}"
    if character.isspace():
        return " "
    return "a" if character.isalpha() else "0" if character.isdigit() else character


def _is_unspaced(word: str) -> bool:
    return not word.isascii() and bool(_unspaced_word().fullmatch(word))


@cache
def _unspaced_word() -> "regex.Pattern[str]":
    return regex.compile(rf"(?:{UNSPACED}\p{{M}}*)+", regex.VERSION1)
