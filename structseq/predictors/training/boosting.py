"""Boosting trees on the prefixes of a corpus."""

from typing import Any

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.data.corpus import UNKNOWN_COLUMN, Corpus, Parts, background
from structseq.predictors.models.base import Learnt
from structseq.predictors.models.boosted import BoostedModel
from structseq.predictors.models.forest import Forest, Tests
from structseq.predictors.models.summaries import Summaries
from structseq.predictors.training.trees import Grower, ScoredRows

_SLOW_RATE, _FAST_RATE = 0.07, 0.2  # the slower fits a little better, and needs more trees
_MANY_CELLS = 5e6  # positions times codes, from which the rate is the faster
_PATIENCE = 20  # trees grown beyond the best
_LEAST_GAIN = 1e-5  # in nats a symbol
_FORGETFUL_SHARE = 0.2  # of the sequences are learnt again, with their later attributes missing


class Boosting:
    """Adds trees while the held-out loss falls, then learns their leaves again from all data."""

    def __init__(self, parts: Parts, max_trees: int, rng: np.random.Generator) -> None:
        self.parts, self.max_trees, self.rng = parts, max_trees, rng
        counts = np.bincount(parts.whole.codes, minlength=parts.whole.n_codes)
        self.commonest = np.argsort(-counts[:UNKNOWN_COLUMN], kind="stable")
        self.summaries = Summaries(self.commonest, parts.whole.n_codes, parts.whole.scales)
        self.history: list[dict[str, Any]] = []
        self.stop_reason = "max_trees"

    def train(self) -> Learnt:
        whole, rate = self.parts.whole, _rate(self.parts)
        with one_blas_thread():
            trees, held_out = self._grow(rate)
        log_bigrams = _log_bigrams(whole)
        rows = self._rows(whole, log_bigrams)
        leaves = [rows.learn_leaves(tests, *rows.derivatives(), rate) for tests in trees]
        model = BoostedModel(self.commonest, whole.scales, log_bigrams, Forest.of(trees, leaves))
        facts = {"n_trees_": len(trees), "stop_reason_": self.stop_reason, "history_": self.history}
        return Learnt(model, held_out, facts)

    def _grow(self, rate: float) -> tuple[list[Tests], np.ndarray]:
        """The trees that suit the held-out part best, and their log-probabilities there."""
        parts = self.parts
        log_bigrams = _log_bigrams(parts.train)
        train = self._rows(parts.train, log_bigrams)
        held_out = ScoredRows(
            rows=self.summaries.of(parts.held_out),
            classes=parts.held_out.codes,
            scores=log_bigrams[parts.held_out.previous],
        )
        grower = Grower(self.summaries.scales, self.rng)
        trees: list[Tests] = []
        n_best, best_loss = 0, np.inf
        with progress("Trees") as advance:
            while len(trees) < self.max_trees:
                gradient, curvature = train.derivatives()
                tests = grower.grow(train.rows, gradient, curvature)
                held_out.add(tests, train.learn_leaves(tests, gradient, curvature, rate))
                trees.append(tests)
                log_probabilities = held_out.log_probabilities()
                loss = float(-log_probabilities.mean())
                self.history.append({"n_trees": len(trees), "validation": loss})
                advance(f"held-out loss {loss:.3f}")
                if loss < best_loss - _LEAST_GAIN:
                    n_best, best_loss, best = len(trees), loss, log_probabilities
                elif len(trees) - n_best == _PATIENCE:
                    self.stop_reason = "validation"
                    break
        return trees[:n_best], best

    def _rows(self, corpus: Corpus, log_bigrams: np.ndarray) -> ScoredRows:
        """A row for each position, and some more in which attributes are missing."""
        rows, positions = self.summaries.of(corpus), np.arange(len(corpus.codes))
        if corpus.scales:
            forgetful = self.summaries.of(corpus.forgetting(_FORGETFUL_SHARE, self.rng))
            changed = np.flatnonzero((forgetful != rows).any(axis=1))
            rows = np.concatenate([rows, forgetful[changed]])
            positions = np.concatenate([positions, changed])
        return ScoredRows(rows, corpus.codes[positions], log_bigrams[corpus.previous[positions]])


def _rate(parts: Parts) -> float:
    """The share of Newton's step that a leaf takes."""
    n_cells = len(parts.whole.codes) * parts.whole.n_codes
    return _SLOW_RATE if n_cells < _MANY_CELLS else _FAST_RATE


def _log_bigrams(corpus: Corpus) -> np.ndarray:
    """log p(code | previous code), as (previous, code), with Witten and Bell's smoothing."""
    n_codes = corpus.n_codes
    pairs = corpus.previous.astype(np.int64) * n_codes + corpus.codes
    counts = np.bincount(pairs, minlength=n_codes**2).reshape(n_codes, n_codes)
    unigrams = (counts.sum(axis=0) + background(n_codes)) / (len(pairs) + 1)
    n_followers = np.maximum(np.count_nonzero(counts, axis=1), 1)[:, None]
    smoothed = counts + n_followers * unigrams
    return np.log(smoothed / smoothed.sum(axis=1, keepdims=True)).astype(np.float32)
