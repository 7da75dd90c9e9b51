"""Which cases of a log have ended, where it does not say.

After some activities c, a case ends with the chance e(c), or else waits for its next event. It is
still waiting after a silence s with the chance w(c, s). So a silent case is running with the chance
w / (e + w). EM learns e and w from a log in which some cases are running: a mixture cure model.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from structseq.data.cases import Case, export_time
from structseq.data.corpus import Corpus, find
from structseq.storage import Stored

_LEAST_VISITS = 20  # of a pair of activities, if it is to count apart from its last one
_SHARES = np.concatenate([np.linspace(0.05, 0.9, 18), 1 - np.geomspace(0.075, 0.002, 11), [1]])
_AGE_SHARES = 0.5, 0.75, 0.9, 0.96, 0.985
_ITERATIONS = 50
_PRIOR = 1.0  # events' worth of the next wider context
_LEAST_EVIDENCE = 2.0  # in nats, that a log is an export, and not a choice of ended cases
_FEW_CASES = 50  # say too little to show that most of a log is running
_SURE = 0.99
_MATURE_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class Endings(Stored):
    """What follows each context: a case's age and last two activities, or if rare its last.

    Attributes:
        ages: The greatest age of each range but the last, in seconds. Processes have deadlines.
        pairs: Sorted keys, `(age * n_codes + previous) * n_codes + last`. They have the first
            rows, and then comes one for each code.
        edges: The longest wait of each range, in seconds.
        chances: (contexts, ranges + 1): that of an event after a wait in each range, then of END.
        visits: How often each context was met.
    """

    ages: np.ndarray
    pairs: np.ndarray
    edges: np.ndarray
    chances: np.ndarray
    visits: np.ndarray

    @classmethod
    def learn(cls, corpus: Corpus, stated: np.ndarray) -> Self | None:
        """None if no case has two times, or all are one. `stated` is from `stated_running`."""
        is_timed = ~np.isnan(corpus.waits)
        gaps = np.flatnonzero(is_timed & (corpus.codes != corpus.end))
        if not len(gaps) or not corpus.waits[is_timed].any():
            return None
        ages = np.unique(np.quantile(_ages(corpus, np.flatnonzero(is_timed)), _AGE_SHARES))
        keys, counts = np.unique(_keys(corpus, np.flatnonzero(is_timed), ages), return_counts=True)
        edges = np.unique(np.quantile(corpus.waits[gaps], _SHARES, method="higher"))
        pairs = keys[counts >= _LEAST_VISITS]
        shape = len(pairs) + corpus.n_codes, len(edges) + 1
        blank = cls(ages, pairs, edges, np.zeros(shape), np.zeros(shape[0]))
        seen = np.zeros(shape)
        np.add.at(
            seen, (blank._contexts(corpus, gaps), np.searchsorted(edges, corpus.waits[gaps])), 1
        )

        ends = corpus.ends[is_timed[corpus.ends]]
        stated = stated[is_timed[corpus.ends]]
        contexts, silences = blank._contexts(corpus, ends), corpus.waits[ends]
        closed = seen.copy()
        np.add.at(closed[:, -1], contexts, stated != 1)
        ended = export = blank._estimated(closed)
        for _ in range(_ITERATIONS):
            export = blank._estimated(seen + export._expected(contexts, silences, stated))
        if (stated == 1).any():
            return export
        gain = export._log_likelihood(contexts, silences) - ended._log_likelihood(contexts, None)
        if gain > _LEAST_EVIDENCE or export._is_mostly_running(contexts, silences):
            return export
        return ended

    def running(self, corpus: Corpus, stated: np.ndarray, is_whole_log: bool) -> np.ndarray:
        """The chance that each case is running.

        A whole log may be a choice of ended cases. Its latest then close as the others do, and
        only those that clearly do not are running.
        """
        is_open = np.isnan(stated) & ~np.isnan(corpus.waits[corpus.ends])
        ends = corpus.ends[is_open]
        contexts, silences = self._contexts(corpus, ends), corpus.waits[ends]
        own = self._running(contexts, silences)
        if is_whole_log and len(ends) and not self._is_export(contexts, silences):
            own = own > _SURE
        chances = np.nan_to_num(stated)
        chances[is_open] = own
        return chances

    def _running(self, contexts: np.ndarray, silences: np.ndarray) -> np.ndarray:
        waiting = self._waiting(contexts, silences)
        return waiting / (waiting + self.chances[contexts, -1])

    def _is_export(self, contexts: np.ndarray, silences: np.ndarray) -> bool:
        """Whether cases stop where they would if some were running, and not as ended ones do."""
        gain = self._log_likelihood(contexts, silences) - self._log_likelihood(contexts, None)
        return gain > _LEAST_EVIDENCE

    def _is_mostly_running(self, contexts: np.ndarray, silences: np.ndarray) -> bool:
        """As in a log from which the cases that ended long ago were removed.

        Its ended cases are then the latest, unlike an export's, so the likelihood is against one.
        """
        n_running = self._running(contexts, silences).sum()
        is_most = n_running > max(len(contexts) / 2, _FEW_CASES)
        return is_most and self._is_export(contexts, silences)

    def _contexts(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        rows = len(self.pairs) + corpus.previous[positions].astype(np.int64)
        found, places = find(self.pairs, _keys(corpus, positions, self.ages))
        rows[found] = places
        return rows

    def _estimated(self, counts: np.ndarray) -> Self:
        """The M step. A pair leans on its last activity, and that on all."""
        n_codes = len(counts) - len(self.pairs)
        lasts = np.concatenate([self.pairs % n_codes, np.arange(n_codes)])
        by_last = np.zeros((n_codes, counts.shape[1]))
        np.add.at(by_last, lasts, counts)
        overall = counts.sum(axis=0) + _PRIOR / counts.shape[1]
        wider = _normalised(by_last + _PRIOR * overall / overall.sum())
        chances = _normalised(counts + _PRIOR * wider[lasts])
        return replace(self, chances=chances, visits=counts.sum(axis=1))

    def _expected(
        self, contexts: np.ndarray, silences: np.ndarray, stated: np.ndarray
    ) -> np.ndarray:
        """The E step: how the silent cases are expected to go on, in the shape of `chances`."""
        ranges, ahead = self._place(silences)
        waiting = self._waiting(contexts, silences) * (stated != 0)
        ending = self.chances[contexts, -1] * (stated != 1)
        share = 1 / np.maximum(waiting + ending, 1e-300)
        weight = share * (stated != 0)
        # A case has a say in the rest of the range of its silence, and in all later ranges.
        own, later = np.zeros_like(self.chances), np.zeros_like(self.chances)
        np.add.at(own, (contexts, ranges), weight * ahead * (waiting > 0))
        np.add.at(later, (contexts, ranges + 1), weight * (waiting > 0))
        expected = (own + later.cumsum(axis=1)) * self.chances
        expected[:, -1] = np.bincount(contexts, ending * share, len(expected))
        return expected

    def _place(self, silences: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The range of each silence, and the share of that range that lies ahead."""
        ranges = np.minimum(np.searchsorted(self.edges, silences), len(self.edges) - 1)
        highs = self.edges[ranges]
        lows = np.where(ranges > 0, self.edges[ranges - 1], -1.0)
        ahead = np.clip((highs - silences) / (highs - lows), 0, 1)
        return ranges, np.where(silences == highs, 0.5, ahead)

    @cached_property
    def _beyond(self) -> np.ndarray:
        """The chance of a wait in any range after each."""
        waits = self.chances[:, :-1]
        return np.maximum(waits[:, ::-1].cumsum(axis=1)[:, ::-1] - waits, 0)

    def _waiting(self, contexts: np.ndarray, silences: np.ndarray) -> np.ndarray:
        ranges, ahead = self._place(silences)
        return self._beyond[contexts, ranges] + ahead * self.chances[contexts, ranges]

    def _log_likelihood(self, contexts: np.ndarray, silences: np.ndarray | None) -> float:
        """Of the contexts in which cases stop, given their silences or else that all have ended."""
        visits = self.visits + _PRIOR / len(self.visits)
        stopping, total = self.chances[contexts, -1], visits @ self.chances[:, -1]
        if silences is not None:
            ranges, ahead = self._place(silences)
            stopping = stopping + self._waiting(contexts, silences)
            total += (visits @ self._beyond)[ranges] + ahead * (visits @ self.chances)[ranges]
        return float(np.log(visits[contexts] * stopping / total).sum())


def stated_running(cases: list[Case]) -> np.ndarray:
    """For each case, 1 if it is known to be running, 0 if known to have ended, and else NaN."""
    return np.array([np.nan if case.ended is None else not case.ended for case in cases], float)


def mature_cases(corpus: Corpus) -> np.ndarray:
    """The numbers of the cases that started long enough ago for nearly all such to have ended.

    Among later ones only the quick have. At least the earlier half of the cases count.
    """
    numbers = np.arange(len(corpus))
    has_ended = corpus.taught[corpus.ends]
    if corpus.times is None or np.isnan(stops := corpus.times[corpus.ends]).all():
        return numbers
    starts = corpus.times[corpus.starts]
    watched = np.nan_to_num(export_time(stops[~np.isnan(stops)]) - starts, nan=np.inf)
    lasted = np.nan_to_num(
        np.where(has_ended, corpus.times[corpus.ends - 1] - starts, watched), posinf=0
    )
    enough = min(np.quantile(lasted, _MATURE_SHARE), np.sort(watched)[len(watched) // 2])
    return numbers[watched >= enough]


def _ages(corpus: Corpus, positions: np.ndarray) -> np.ndarray:
    """The seconds from the start of its case to the event before each position."""
    assert corpus.times is not None
    firsts = positions - corpus.depths[positions]
    return np.nan_to_num(corpus.times[positions - 1] - corpus.times[firsts])


def _keys(corpus: Corpus, positions: np.ndarray, ages: np.ndarray) -> np.ndarray:
    keys = np.searchsorted(ages, _ages(corpus, positions)).astype(np.int64)
    for codes in corpus.previous[positions - 1], corpus.previous[positions]:
        keys = keys * corpus.n_codes + codes
    return keys


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=1, keepdims=True)
