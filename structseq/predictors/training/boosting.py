"""Boosting trees on the prefixes of a corpus."""

import numpy as np

from structseq.data.corpus import Corpus, Parts, background
from structseq.predictors.models.base import Learnt
from structseq.predictors.models.boosted import BoostedModel
from structseq.predictors.models.summaries import Summaries, commonest_codes
from structseq.predictors.training.trees import ClassRows, Settings, boost, with_new_leaves

_SLOW_RATE, _FAST_RATE = 0.07, 0.2  # the slower fits a little better, and needs more trees
_MANY_CELLS = 5e6  # positions times codes, from which the rate is the faster
_FORGETFUL_SHARE = 0.2  # of the sequences are learnt again, with their later attributes missing


def train_boosted(parts: Parts, max_trees: int, rng: np.random.Generator) -> Learnt:
    """Trees that correct a bigram model. Their leaves are at last learnt from all the data."""
    whole, commonest = parts.whole, commonest_codes(parts.whole)
    summaries = Summaries(commonest, whole.n_codes, whole.scales)
    train_bigrams, whole_bigrams = _log_bigrams(parts.train), _log_bigrams(whole)

    def scored(corpus: Corpus, log_bigrams: np.ndarray, forgets: bool) -> ClassRows:
        """A row for each taught position, and some more in which attributes are missing."""
        positions = np.flatnonzero(corpus.taught)
        rows = summaries.of(corpus)[positions]
        if forgets and corpus.scales:
            forgetful = summaries.of(corpus.with_dropout(_FORGETFUL_SHARE, rng))[positions]
            changed = (forgetful != rows).any(axis=1)
            rows = np.concatenate([rows, forgetful[changed]])
            positions = np.concatenate([positions, positions[changed]])
        return ClassRows(rows, corpus.codes[positions], log_bigrams[corpus.previous[positions]])

    settings = Settings(max_trees, _rate(parts))
    boosted = boost(
        scored(parts.train, train_bigrams, forgets=True),
        scored(parts.held_out, train_bigrams, forgets=False),
        summaries.scales,
        settings,
        rng,
    )
    unseen = BoostedModel(commonest, whole.scales, train_bigrams, boosted.forest)
    facts = {
        "n_trees_": len(boosted.forest.leaves),
        "stop_reason_": boosted.stop_reason,
        "history_": boosted.history,
    }
    forest = with_new_leaves(boosted.forest, scored(whole, whole_bigrams, forgets=True), settings)
    model = BoostedModel(commonest, whole.scales, whole_bigrams, forest)
    return Learnt(model, unseen.log_probabilities(parts.held_out), facts)


def _rate(parts: Parts) -> float:
    """The share of Newton's step that a leaf takes."""
    n_cells = len(parts.whole.codes) * parts.whole.n_codes
    return _SLOW_RATE if n_cells < _MANY_CELLS else _FAST_RATE


def _log_bigrams(corpus: Corpus) -> np.ndarray:
    """log p(code | previous code), as (previous, code), with Witten and Bell's smoothing."""
    n_codes = corpus.n_codes
    pairs = (corpus.previous.astype(np.int64) * n_codes + corpus.codes)[corpus.taught]
    counts = np.bincount(pairs, minlength=n_codes**2).reshape(n_codes, n_codes)
    unigrams = (counts.sum(axis=0) + background(n_codes)) / (len(pairs) + 1)
    n_followers = np.maximum(np.count_nonzero(counts, axis=1), 1)[:, None]
    smoothed = counts + n_followers * unigrams
    return np.log(smoothed / smoothed.sum(axis=1, keepdims=True)).astype(np.float32)
