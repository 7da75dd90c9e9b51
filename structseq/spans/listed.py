"""A finder that trusts a list of terms, for when little or no text is labelled."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from structseq.data.sequences import ranges
from structseq.model.runs import ScoredSpans
from structseq.spans.chain import ChainFinder
from structseq.spans.explanation import SpanExplanation
from structseq.spans.finder import TokenScores, gathered, joined
from structseq.spans.terms import TermList
from structseq.spans.windows import Windows
from structseq.storage import Stored

_NEGLIGIBLE = 0.01


@dataclass(frozen=True, eq=False)
class ListFinder(Stored):
    """It finds every match of the terms, and what a `chain` finds.

    A span of the chain's replaces the matches that it holds, and gives way to any that it cuts.
    A match has the mean of 1 and the chain's probability. With neither part, it finds nothing.
    """

    terms: TermList | None = None
    chain: ChainFinder | None = None

    overlaps = False

    @cached_property
    def labels(self) -> list[str]:
        return sorted({label for part in (self.terms, self.chain) if part for label in part.labels})

    @property
    def takes_bonus(self) -> bool:
        return self.chain is not None and self.chain.takes_bonus

    @property
    def is_exact(self) -> bool:
        return self.chain is None or self.chain.is_exact

    @property
    def attributes(self) -> list[str] | None:
        return self.chain.attributes if self.chain else []

    def posterior(self, windows: Windows) -> "ListSpans":
        return ListSpans(self, windows)


class ListSpans:
    def __init__(self, finder: ListFinder, windows: Windows) -> None:
        self._finder, self._windows, self._matches = finder, windows, joined([])
        if finder.terms is not None:
            firsts, stops, terms, _ = finder.terms.sure_matches(windows.paragraphs)
            labels = np.searchsorted(finder.labels, finder.terms.labels)[finder.terms.codes[terms]]
            self._matches = ScoredSpans(firsts, stops, labels, np.ones(len(terms)))
        self._chain = finder.chain.posterior(windows) if finder.chain else None
        self._labels = np.searchsorted(finder.labels, finder.chain.labels if finder.chain else [])

    def best(self, bonus: float, choosing_bonus: float) -> ScoredSpans:
        if self._chain is None:
            return self._matches
        found, matches = self._relabelled(self._chain.best(bonus, choosing_bonus)), self._matches
        cuts_match = np.zeros(self._windows.batch.n_tokens + 1, bool)
        cuts_match[ranges(matches.firsts + 1, matches.stops - matches.firsts - 1)] = True
        is_match = np.isin(self._keys(found), self._keys(matches))
        found = found.take(~(cuts_match[found.firsts] | cuts_match[found.stops] | is_match))
        is_held = np.isin(matches.firsts, ranges(found.firsts, found.stops - found.firsts))
        candidates, is_listed = self._candidates(bonus, _NEGLIGIBLE)
        return joined([found, candidates.take(is_listed).take(~is_held)])

    def likely(self, bonus: float, least: float) -> ScoredSpans:
        spans, _ = self._candidates(bonus, min(least, _NEGLIGIBLE))
        return spans.take(spans.probabilities >= least)

    def token_scores(self, bonus: float) -> TokenScores:
        n_tokens, matches = self._windows.batch.n_tokens, self._matches
        if self._chain is None:
            zeros = np.zeros(n_tokens), np.zeros(n_tokens), np.zeros(n_tokens, int)
            scores = TokenScores(*zeros, np.zeros(len(self._windows.batch)))
        else:
            scores = self._chain.token_scores(bonus)
            scores = scores._replace(labels=self._labels[scores.labels])
        lengths = matches.stops - matches.firsts
        tokens = ranges(matches.firsts, lengths)
        scores.inside[tokens], scores.labels[tokens] = 1, np.repeat(matches.labels, lengths)
        return scores

    def explain(self, bonus: float, first: int, stop: int, label: str | None) -> SpanExplanation:
        labels, windows = self._finder.labels, self._windows
        start = windows.starts.item(first)
        text = windows.texts[0][start : windows.stops[stop - 1]]
        found = self.best(bonus, bonus)
        is_found = ((found.firsts == first) & (found.stops == stop)).any()
        match = self._matches.take((self._matches.firsts == first) & (self._matches.stops == stop))
        if is_found and len(match.labels) and label in (None, labels[match.labels[0]]):
            return SpanExplanation.by_rule(labels[match.labels[0]], start, text, "(term)", True)
        if self._chain is None or label not in (None, *self._chain.finder.labels):
            return SpanExplanation.by_rule(label or "O", start, text, "(no term)", False)
        return self._chain.explain(bonus, first, stop, label)

    def _candidates(self, bonus: float, least: float) -> tuple[ScoredSpans, np.ndarray]:
        """The matches and the chain's likely spans, and which of them are matches."""
        if self._chain is None:
            return self._matches, np.ones(len(self._matches.firsts), bool)
        chain = self._chain
        found = chain.likely(bonus, least) if self._finder.is_exact else chain.best(bonus, bonus)
        spans, (listed, learnt) = gathered([self._matches, self._relabelled(found)])
        return spans._replace(probabilities=np.where(listed, (1 + learnt) / 2, learnt)), listed > 0

    def _relabelled(self, spans: ScoredSpans) -> ScoredSpans:
        return spans._replace(labels=self._labels[spans.labels])

    def _keys(self, spans: ScoredSpans) -> np.ndarray:
        places = spans.firsts * (self._windows.batch.n_tokens + 1) + spans.stops
        return places * len(self._finder.labels) + spans.labels
