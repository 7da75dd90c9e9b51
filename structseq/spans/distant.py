"""Labels for texts that have none, from a list of terms (distant supervision).

A list misses much, and taking all that it misses for O would teach just that. So each word is
judged by its affinity: how many times more frequent it is in the terms than in the texts.

- Where terms are built of other terms, as "hereditary breast cancer" is, a match grows to the left
  over words of high affinity. So does a head: a word that ends many terms, such as "deficiency".
- What would grow in that way at a lower affinity is left unlabelled.
- An abbreviation is labelled as the end of its long form is.
"""

from collections import Counter
from collections.abc import Iterable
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


class _Affinities(NamedTuple):
    """The least that a word before a span needs, and a head."""

    modifier: float
    head: float


_SURE, _DOUBTFUL = _Affinities(1.5, 5), _Affinities(0.7, 1)

Run = tuple[int, int]  # the first token, and the stop


def label_by_terms(texts: Iterable[str], terms: TermList, tokenizer: Tokenizer) -> list[Example]:
    """Examples from an even spread of the texts. Their tags may be None, or sets."""
    documents = _sample(texts, tokenizer)
    if not documents:
        return []
    windows = Windows(documents).paragraphs
    words, matches = _Words(windows), terms.sure_matches(windows)
    codes = terms.codes[matches.terms]
    owners = np.full(windows.batch.n_tokens, -1)  # for each token, the label of its match
    for first, stop, code in zip(matches.firsts, matches.stops, codes, strict=True):
        owners[first:stop] = code
    tags: list[Any] = [OUTSIDE] * len(owners)
    firsts, doubtful = [], []
    for code, label in enumerate(terms.labels):
        own = matches.take(codes == code)
        runs = list(zip(own.firsts.tolist(), own.stops.tolist(), strict=True))
        phrases = {terms.phrases[k] for k in np.flatnonzero(terms.codes == code)}
        growth = _Growth(words, phrases, runs, is_free=owners < 0)
        doubtful += growth.grown(_DOUBTFUL)
        for first, stop in growth.grown(_SURE) if growth.is_usual else runs:
            owners[first:stop], tags[first:stop] = code, tags_of_span(label, stop - first)
            firsts.append(first)
    for first, stop in doubtful:
        tags[first:stop] = [None if tag == OUTSIDE else tag for tag in tags[first:stop]]
    for first, stop, meaning in zip(*words.short_forms, strict=True):
        if tags[meaning - 1] != OUTSIDE and (owners[first:stop] < 0).all():
            code, length = owners[meaning - 1], stop - first
            tags[first:stop] = (
                [None] * length if code < 0 else tags_of_span(terms.labels[code], length)
            )
    for first in firsts:
        if not words.is_first[first] and tags[first - 1] is None:
            tags[first] = _perhaps_continuing(tags[first])
    pairs = zip(windows.documents, windows.batch.split(tags), strict=True)
    return [Example(document, own, [], number) for number, (document, own) in enumerate(pairs)]


class _Words:
    """The tokens of all the texts, end to end."""

    def __init__(self, windows: Windows) -> None:
        written, batch = windows.plain_words, windows.batch
        folded = written.casefolded()
        self.folded = folded.between(0, batch.n_tokens)
        self.counts = Counter(self.folded)
        self.has_capital = np.array([w != w.lower() for w in written.between(0, batch.n_tokens)])
        self.is_first = np.zeros(batch.n_tokens, bool)
        self.is_first[batch.firsts] = True
        self.short_forms = short_forms(written, folded, batch)
        self._numbers = np.unique(self.folded, return_inverse=True)[1]

    def affinities(self, uses: Counter[str], n_tokens: int) -> np.ndarray:
        """Of each token, to a list of `n_tokens` that has these uses of words."""
        scale = len(self.folded) / (n_tokens + _PRIOR_TOKENS)
        table = [
            uses[word] * scale / (n + _PRIOR_USES)
            if uses[word] >= LEAST_USES and word.isalnum()
            else 0
            for word, n in sorted(self.counts.items())
        ]
        return np.array(table)[self._numbers]


class _Growth:
    """How the matches of one label grow, over the tokens that are free."""

    def __init__(
        self, words: _Words, phrases: set[str], matches: list[Run], is_free: np.ndarray
    ) -> None:
        self._words, self._matches = words, matches
        terms = [phrase.split("\0") for phrase in phrases]
        n_tokens = sum(map(len, terms))
        n_built = sum(
            any("\0".join(term[k:]) in phrases for k in range(1, min(len(term), _REACH + 1)))
            for term in terms
        )
        self.is_usual = n_built >= max(_BUILT_OF_TERMS * len(terms), LEAST_USES)
        if words.has_capital[[first for first, _ in matches]].sum() > _NAMES * len(matches):
            is_free = is_free & words.has_capital
        self._is_free = is_free
        inner = Counter(word for term in terms for word in term[:-1])
        last = Counter(term[-1] for term in terms if len(term) > 1 and term[-1].isalpha())
        self._modifiers = words.affinities(inner, n_tokens) * is_free
        self._heads = words.affinities(last, n_tokens) * is_free

    def grown(self, least: _Affinities) -> list[Run]:
        """The matches, and the heads that have a modifier. One that reaches another holds it."""
        heads = [(t, t + 1) for t in np.flatnonzero(self._heads >= least.head).tolist()]
        starts, found = {stop: first for first, stop in self._matches}, []
        limit = len(self._heads)
        for first, stop in sorted(self._matches + heads, reverse=True):
            if stop <= limit:
                start = self._start(first, least.modifier, starts)
                if start < first or stop in starts:
                    found.append((start, stop))
                    limit = start
        return found

    def _start(self, first: int, least: float, matches: dict[int, int]) -> int:
        words, start = self._words, first
        while first - start < _REACH and not words.is_first[start]:
            if start in matches:
                start = matches[start]
            elif self._modifiers[start - 1] >= least:
                start -= 1
            elif words.folded[start - 1] != "-" or words.is_first[start - 1]:
                break
            elif start - 1 in matches:
                start = matches[start - 1]
            elif self._is_free[start - 2] and words.folded[start - 2].isalnum():
                start -= 2
            else:
                break
        return start


def _sample(texts: Iterable[str], tokenizer: Tokenizer) -> list[Document]:
    distinct = list(dict.fromkeys(texts))
    share = min(_MOST_CHARACTERS / max(sum(map(len, distinct)), 1), 1)
    windows = (each for text in distinct for each in tokenizer.windows(text, WINDOW, 0))
    return [each for k, each in enumerate(filter(len, windows)) if k * share % 1 < share]


def _perhaps_continuing(opening: str) -> frozenset[str]:
    return frozenset({opening, {"B": "I", "S": "E"}[opening[0]] + opening[1:]})
