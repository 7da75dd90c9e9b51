"""The EM that trains an HMM."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from structseq.data.corpus import Corpus, Parts, background
from structseq.predictors.models.hmm import HMM

_BATCH = 4096  # positions behind one update, at first
_RUN = 2**15  # positions given to the chain engine at once
_ROUND = 40  # updates between looks at the held-out loss
_WORK = 6e10  # for one size, in positions * states * (states + _STATE_COST)
_STATE_COST = 64
_PRIOR = 0.1  # counts added to each row
_NOISE = 0.5
_LEAST_GAIN = 1e-4  # in nats a symbol


class Counts(NamedTuple):
    """How often each start, transition and emission is expected, for each position read."""

    start: np.ndarray
    transitions: np.ndarray
    emissions: np.ndarray

    def towards(self, other: "Counts", share: float) -> "Counts":
        """The counts moved a share of the way to others."""
        return Counts(*(a + share * (b - a) for a, b in zip(self, other, strict=True)))


class Winner(NamedTuple):
    """The best start of a race, trained, and why its training stopped."""

    counts: Counts
    stop_reason: str


class BaumWelch:
    """Stepwise EM (Liang and Klein 2009): each small batch moves the counts part of the way.

    That needs far fewer passes than plain EM. The batch doubles whenever the held-out loss stops
    falling, so the last updates are those of plain EM.
    """

    def __init__(self, parts: Parts, rng: np.random.Generator, n_jobs: int | None) -> None:
        self.parts, self.rng, self.n_jobs = parts, rng, n_jobs
        counts = np.bincount(parts.train.codes, minlength=parts.train.n_codes)
        self.unigram = (counts + background(len(counts))) / (counts.sum() + 1)

    def random(self, n_states: int) -> Counts:
        """A random start."""
        weights = self.rng.exponential(size=(n_states, n_states + len(self.unigram))) ** 2
        transitions, emissions = weights[:, :n_states], weights[:, n_states:] * self.unigram
        start = np.full(n_states, len(self.parts.train) / len(self.parts.train.codes) / n_states)
        return Counts(start, transitions / transitions.sum(), emissions / emissions.sum())

    def split(self, counts: Counts, n_states: int) -> Counts:
        """A start with copies of the busiest states, shaken so that they can grow apart."""
        states = np.resize(np.argsort(-counts.emissions.sum(axis=1), kind="stable"), n_states)
        share = 1 / np.bincount(states)[states]
        transitions = counts.transitions[np.ix_(states, states)] * np.outer(share, share)
        shaken = Counts(
            start=self._shake(counts.start[states] * share),
            transitions=self._shake(transitions),
            emissions=self._shake(counts.emissions[states] * share[:, None]),
        )
        return shaken.towards(self.random(n_states), 0.01)

    def race(self, starts: list[Counts]) -> Winner:
        """Train every start a little, and the best of them until it stops improving."""
        n_states, n_positions = len(starts[0].start), len(self.parts.train.codes)
        left = _WORK / (n_states * (n_states + _STATE_COST))  # positions that may still be read
        batch = min(_BATCH, n_positions)
        best = min(
            (self._steps(each, batch, 2 * _ROUND) for each in starts), key=self.held_out_loss
        )
        counts, best_loss = best, self.held_out_loss(best)
        while left > 0:
            n_steps = max(4, _ROUND * _BATCH // max(batch, _BATCH))
            counts = self._steps(counts, batch, n_steps)
            left -= n_steps * batch
            gain = best_loss - self.held_out_loss(counts)
            if gain > 0:
                best, best_loss = counts, best_loss - gain
            if gain < _LEAST_GAIN:
                if batch == n_positions:
                    return Winner(best, "converged")
                batch = min(2 * batch, n_positions)
        return Winner(best, "budget")

    def finish(self, counts: Counts) -> HMM:
        """Learn from the held-out sequences too."""
        for _ in range(3):
            counts = self._expect(self.estimate(counts), self.parts.whole)
        return self.estimate(counts)

    def held_out_loss(self, counts: Counts) -> float:
        """In nats a symbol."""
        chain = self.estimate(counts).chain(self.parts.held_out, self.n_jobs)
        return float(-chain.log_partition().sum() / len(self.parts.held_out.codes))

    def estimate(self, counts: Counts) -> HMM:
        """The M step, smoothed so that nothing is impossible."""
        weight, even = _PRIOR / len(self.parts.train.codes), 1 / len(counts.start)
        return HMM(
            start=_normalised(counts.start + weight * even),
            transitions=_normalised(counts.transitions + weight * even),
            emissions=_normalised(counts.emissions + weight * self.unigram),
        )

    def _shake(self, counts: np.ndarray) -> np.ndarray:
        return counts * self.rng.lognormal(0, _NOISE, counts.shape)

    def _steps(self, counts: Counts, n_positions: int, n_steps: int) -> Counts:
        train = self.parts.train
        n_rows = math.ceil(len(train) * n_positions / len(train.codes))
        share = 1.0 if n_rows == len(train) else 0.5
        for _ in range(n_steps):
            batch = train.take(self.rng.choice(len(train), n_rows, replace=False))
            expected = self._expect(self.estimate(counts), batch)
            counts = counts.towards(expected, share)
        return counts

    def _expect(self, hmm: HMM, corpus: Corpus) -> Counts:
        """The E step."""
        start, transitions, emissions = map(
            np.zeros_like, (hmm.start, hmm.transitions, hmm.emissions)
        )
        for run in corpus.runs(_RUN):
            _, marginals, pairs = hmm.chain(run, self.n_jobs).expectations()
            n = len(run.codes)
            one_hot = csc_array(
                (run.taught.astype(float), run.codes, np.arange(n + 1)), (run.n_codes, n)
            )
            start += marginals[run.starts].sum(axis=0)
            transitions += pairs
            emissions += (one_hot @ marginals).T
        n_positions = len(corpus.codes)
        return Counts(start / n_positions, transitions / n_positions, emissions / n_positions)


def _normalised(rows: np.ndarray) -> np.ndarray:
    return rows / rows.sum(axis=-1, keepdims=True)
