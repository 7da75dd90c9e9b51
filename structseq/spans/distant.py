"""Labels for texts that have none, from a list of terms (distant supervision).

A list misses much, and taking all that it misses for O would teach just that. So each word is
judged by its affinity: how many times more frequent it is in the terms than in the texts.

- Where terms are built of other terms, as "hereditary breast cancer" is, a match grows to the left
  over words of high affinity. So does a head: a word that ends many terms, such as "deficiency".
- What would grow in that way at a lower affinity is left unlabelled.
- An abbreviation is labelled as the end of its long form is.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from structseq.data.document import OUTSIDE, Document, tags_of_span
from structseq.encoding.tokenizer import Tokenizer
from structseq.spans.abbreviations import short_forms
from structseq.spans.examples import Example
from structseq.spans.terms import LEAST_USES, TermList
from structseq.spans.windows import WINDOW, Windows

_MOST_CHARACTERS = 1_500_000  # that are learnt from
_REACH = 4  # tokens, by which a span may grow
_PRIOR_USES = 2  # of any word in the texts
_PRIOR_TOKENS = 1000  # in any list, so that a short one says little
_BUILT_OF_TERMS = 0.1  # of a label's terms that end in another, above which its spans grow
_NAMES = 0.8  # of a label's matches that have a capital, above which all its words need one

Run = tuple[int, int]  # the first token, and the stop


class _Thresholds(NamedTuple):
    """The affinity that a word before a span needs, and a head."""

    modifier: float
    head: float


_SURE, _DOUBTFUL = _Thresholds(1.5, 5), _Thresholds(0.7, 1)


class DistantLabels(NamedTuple):
    """Examples whose tags may be None or sets, and the list with marks of its words' affinities.

    Unless some match `has_grown`, a chain that saw the matches would only learn to copy them.
    """

    examples: list[Example]
    terms: TermList
    has_grown: bool


def label_by_terms(texts: Iterable[str], terms: TermList, tokenizer: Tokenizer) -> DistantLabels:
    """From an even spread of the texts."""
    documents = _sample(texts, tokenizer)
    if not documents:
        return DistantLabels([], terms, False)
    windows = Windows.of(documents).paragraphs
    words, matches = _Words(windows), terms.sure_matches(windows)
    tagging, codes, marks = _Tagging(words), terms.codes[matches.terms], defaultdict(list)
    for first, stop, code in zip(matches.firsts, matches.stops, codes, strict=True):
        tagging.add(first, stop, terms.labels[code])
    n_free = tagging.is_free.sum()
    for code, label in enumerate(terms.labels):
        own = matches.take(codes == code)
        runs = list(zip(own.firsts.tolist(), own.stops.tolist(), strict=True))
        phrases = {terms.phrases[k] for k in np.flatnonzero(terms.codes == code)}
        growth = _Growth(words, phrases, runs, tagging.is_free)
        doubtful = growth.grown(_DOUBTFUL)
        for first, stop in growth.grown(_SURE) if growth.is_built_of_terms else ():
            tagging.add(first, stop, label)
        for first, stop in doubtful:
            tagging.doubt(first, stop)
        for word, mark in growth.marks():
            marks[word].append(f"{mark} {label}")
    has_grown = bool(tagging.is_free.sum() < n_free)
    tagging.follow_abbreviations()
    pairs = zip(windows.documents, windows.batch.split(tagging.tags()), strict=True)
    examples = [Example(document, tags, [], k) for k, (document, tags) in enumerate(pairs)]
    word_marks = {word: "\t".join(own) for word, own in marks.items()}
    return DistantLabels(examples, replace(terms, word_marks=word_marks), has_grown)


class _Words:
    """The tokens of all the texts, end to end."""

    def __init__(self, windows: Windows) -> None:
        written, folded, batch = windows.plain_words, windows.folded_words, windows.batch
        self.folded = folded.between(0, batch.n_tokens)
        self.counts = Counter(self.folded)
        self.has_capital = np.array([w != w.lower() for w in written.between(0, batch.n_tokens)])
        self.is_first = np.zeros(batch.n_tokens, bool)
        self.is_first[batch.firsts] = True
        self.short_forms = short_forms(written, folded, batch)

    def affinities(self, uses: Counter[str], n_tokens: int) -> dict[str, float]:
        """Of the words that a list of `n_tokens` uses so often."""
        scale = len(self.folded) / (n_tokens + _PRIOR_TOKENS)
        return {
            word: n * scale / (self.counts[word] + _PRIOR_USES)
            for word, n in sorted(uses.items())
            if n >= LEAST_USES and word.isalnum()
        }


class _Tagging:
    """The tags of those tokens so far."""

    def __init__(self, words: _Words) -> None:
        self._words = words
        self._tags: list[Any] = [OUTSIDE] * len(words.folded)
        self.is_free = np.ones(len(words.folded), bool)

    def add(self, first: int, stop: int, label: str) -> None:
        self._tags[first:stop], self.is_free[first:stop] = tags_of_span(label, stop - first), False

    def doubt(self, first: int, stop: int) -> None:
        self._tags[first:stop] = [None if tag == OUTSIDE else tag for tag in self._tags[first:stop]]

    def follow_abbreviations(self) -> None:
        for first, stop, meaning in zip(*self._words.short_forms, strict=True):
            if (last := self._tags[meaning - 1]) is None:
                self.doubt(first, stop)
            elif last != OUTSIDE and self.is_free[first:stop].all():
                self.add(first, stop, last[2:])

    def tags(self) -> list[Any]:
        """A span that follows an unlabelled token may have begun earlier."""
        tags = list(self._tags)
        for t in np.flatnonzero(~self.is_free & ~self._words.is_first).tolist():
            if tags[t - 1] is None:
                tags[t] = frozenset({tags[t], {"B": "I", "S": "E"}[tags[t][0]] + tags[t][1:]})
        return tags


class _Growth:
    """How the matches of one label grow, over the tokens that are free."""

    def __init__(
        self, words: _Words, phrases: set[str], matches: list[Run], is_free: np.ndarray
    ) -> None:
        self._words, self._matches = words, matches
        terms = [phrase.split("\0") for phrase in phrases]
        n_built = sum(
            any("\0".join(term[k:]) in phrases for k in range(1, min(len(term), _REACH + 1)))
            for term in terms
        )
        self.is_built_of_terms = n_built >= max(_BUILT_OF_TERMS * len(terms), LEAST_USES)
        are_names = words.has_capital[[first for first, _ in matches]].sum() > _NAMES * len(matches)
        self._is_free = is_free & words.has_capital if are_names else is_free.copy()
        inner = Counter(word for term in terms for word in term[:-1])
        last = Counter(term[-1] for term in terms if len(term) > 1 and term[-1].isalpha())
        n_tokens = sum(map(len, terms))
        self._modifiers, self._heads = (words.affinities(uses, n_tokens) for uses in (inner, last))

    def marks(self) -> Iterable[tuple[str, str]]:
        """Each word that counts, and what it is."""
        for k, affinities in enumerate([self._modifiers, self._heads]):
            for word, affinity in affinities.items():
                if affinity >= _DOUBTFUL[k]:
                    yield (
                        word,
                        ("" if affinity >= _SURE[k] else "doubtful ") + _Thresholds._fields[k],
                    )

    def grown(self, least: _Thresholds) -> list[Run]:
        """The matches, and the heads that have a modifier. One that reaches another holds it."""
        heads = {word for word, affinity in self._heads.items() if affinity >= least.head}
        is_head = np.fromiter(map(heads.__contains__, self._words.folded), bool) & self._is_free
        seeds = self._matches + [(t, t + 1) for t in np.flatnonzero(is_head).tolist()]
        starts, found, limit = {stop: first for first, stop in self._matches}, [], len(is_head)
        for first, stop in sorted(seeds, reverse=True):
            if stop <= limit:
                start = self._start(first, least.modifier, starts)
                if start < first or stop in starts:
                    found.append((start, stop))
                    limit = start
        return found

    def _start(self, first: int, least: float, starts: dict[int, int]) -> int:
        """`starts` has those of the matches, by their stops. A hyphen joins any word."""
        words, is_first, start = self._words.folded, self._words.is_first, first
        while first - start < _REACH and not is_first[start]:
            is_joined = words[start - 1] == "-" and not is_first[start - 1]
            stop = start - is_joined
            word = words[stop - 1]
            if stop in starts:
                start = starts[stop]
            elif self._is_free[stop - 1] and (
                word.isalnum() if is_joined else self._modifiers.get(word, 0) >= least
            ):
                start = stop - 1
            else:
                break
        return start


def _sample(texts: Iterable[str], tokenizer: Tokenizer) -> list[Document]:
    distinct = list(dict.fromkeys(texts))
    share = min(_MOST_CHARACTERS / max(sum(map(len, distinct)), 1), 1)
    windows = (each for text in distinct for each in tokenizer.windows(text, WINDOW, 0))
    return [each for k, each in enumerate(filter(len, windows)) if k * share % 1 < share]
