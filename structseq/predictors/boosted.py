"""Gradient-boosted trees over a summary of the prefix."""

from collections.abc import Iterable

import numpy as np
from scipy.special import log_softmax

from structseq._util.checks import check_integer, check_memory
from structseq._util.files import PathLike
from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq._util.seeds import Seed
from structseq.data.corpus import UNKNOWN_COLUMN, Corpus, Parts, Reader, background
from structseq.data.symbols import Symbol
from structseq.predictors.attributes import scales_of
from structseq.predictors.events import EventPredictor
from structseq.predictors.summaries import Summaries
from structseq.predictors.trees import DEPTH, Examples, Forest, Grower, Tests

_SLOW_RATE, _FAST_RATE = 0.07, 0.2  # the slower fits a little better, and needs more trees
_MANY_CELLS = 5e6  # positions times codes, from which the rate is the faster
_PATIENCE = 20  # trees grown beyond the best
_LEAST_GAIN = 1e-5  # in nats a symbol
_FORGETFUL_SHARE = 0.2  # of the sequences are learnt again, with their later attributes missing
_BLOCK_CELLS = 2**22


class BoostedPredictor(EventPredictor):
    """Gradient-boosted trees, which read attributes and need no Keras.

    p(a | h) is proportional to bigram(a | the last symbol of h) exp(sum_i tree_i(h)[a]).

    The trees see the last five symbols, how often each of the commonest has occurred, and the
    attributes of the first event and of the last two. They are added while the loss on held-out
    sequences falls; then their leaves are learnt again from all the data.

    Args:
        max_trees: The most trees to grow.
        alphabet: Symbols to know besides those of the training data.
        random_state: Seeds the held-out part, and the rows and columns that each tree sees.

    Attributes:
        symbols_: The known symbols, then UNKNOWN and END.
        n_trees_: The number of trees.
        stop_reason_: "validation" if more trees did not help, or else "max_trees".
        history_: For each number of trees, the held-out loss (`validation`) in nats a symbol.
    """

    def __init__(
        self,
        max_trees: int = 500,
        *,
        alphabet: Iterable[Symbol] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.max_trees = max_trees
        self.alphabet = alphabet
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("max_trees", self.max_trees)

    def _check_size(self, parts: Parts) -> None:
        n_codes, n_positions = parts.whole.n_codes, len(parts.whole.codes)
        floats_a_code = 6 * n_positions + 6 * n_codes + 2 * self.max_trees * 2**DEPTH
        check_memory(
            4 * n_codes * floats_a_code,
            f"boosting on {n_positions:,} events with {n_codes:,} symbols",
            "Use fewer sequences or symbols, or an LSTMPredictor or NGramPredictor.",
        )

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> np.ndarray:
        rng = np.random.default_rng(seed)
        counts = np.bincount(parts.whole.codes, minlength=parts.whole.n_codes)
        self.commonest_ = np.argsort(-counts[:UNKNOWN_COLUMN], kind="stable")
        with one_blas_thread():
            trees, held_out = self._grow(parts, rng)
        self.n_trees_ = len(trees)
        self.log_bigrams_ = _log_bigrams(parts.whole)
        examples = self._examples(parts.whole, self.log_bigrams_, rng)
        rate = _rate(parts)
        leaves = [examples.learn_leaves(tests, *examples.derivatives(), rate) for tests in trees]
        self.forest_ = Forest.of(trees, leaves)
        return held_out

    def _grow(self, parts: Parts, rng: np.random.Generator) -> tuple[list[Tests], np.ndarray]:
        """The trees that suit the held-out part best, and their log-probabilities there."""
        summaries, log_bigrams = self._summaries(), _log_bigrams(parts.train)
        train = self._examples(parts.train, log_bigrams, rng)
        held_out = Examples(
            rows=summaries.of(parts.held_out),
            classes=parts.held_out.codes,
            scores=log_bigrams[parts.held_out.previous],
        )
        grower = Grower(summaries.scales, rng)
        trees: list[Tests] = []
        n_best, best_loss = 0, np.inf
        self.history_, self.stop_reason_ = [], "max_trees"
        with progress("Trees") as advance:
            while len(trees) < self.max_trees:
                gradient, curvature = train.derivatives()
                tests = grower.grow(train.rows, gradient, curvature)
                held_out.add(tests, train.learn_leaves(tests, gradient, curvature, _rate(parts)))
                trees.append(tests)
                log_probabilities = held_out.log_probabilities()
                loss = float(-log_probabilities.mean())
                self.history_.append({"n_trees": len(trees), "validation": loss})
                advance(f"held-out loss {loss:.3f}")
                if loss < best_loss - _LEAST_GAIN:
                    n_best, best_loss, best = len(trees), loss, log_probabilities
                elif len(trees) - n_best == _PATIENCE:
                    self.stop_reason_ = "validation"
                    break
        return trees[:n_best], best

    def _examples(
        self, corpus: Corpus, log_bigrams: np.ndarray, rng: np.random.Generator
    ) -> Examples:
        """An example for each position, and some more in which attributes are missing."""
        summaries = self._summaries()
        rows, positions = summaries.of(corpus), np.arange(len(corpus.codes))
        if corpus.scales:
            forgetful = summaries.of(corpus.forgetting(_FORGETFUL_SHARE, rng))
            changed = np.flatnonzero((forgetful != rows).any(axis=1))
            rows = np.concatenate([rows, forgetful[changed]])
            positions = np.concatenate([positions, changed])
        return Examples(rows, corpus.codes[positions], log_bigrams[corpus.previous[positions]])

    def _summaries(self) -> Summaries:
        return Summaries(self.commonest_, len(self.symbols_), scales_of(self._attributes))

    def _log_distributions(self, rows: np.ndarray, previous: np.ndarray) -> np.ndarray:
        return log_softmax(self.log_bigrams_[previous] + self.forest_.scores(rows), axis=1)

    def _next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        rows = self._summaries().of(corpus)[positions]
        return np.exp(self._log_distributions(rows, corpus.previous[positions]))

    def _log_probabilities(self, corpus: Corpus) -> np.ndarray:
        rows = self._summaries().of(corpus)
        result = np.empty(len(rows))
        n_rows = max(1, _BLOCK_CELLS // corpus.n_codes)
        for first in range(0, len(rows), n_rows):
            block = slice(first, first + n_rows)
            logs = self._log_distributions(rows[block], corpus.previous[block])
            result[block] = logs[np.arange(len(logs)), corpus.codes[block]]
        return result

    def _reader(self, n_rows: int) -> Reader:
        summaries = self._summaries()
        rows, previous = summaries.blank(n_rows), np.full(n_rows, len(self.symbols_) - 1)
        while True:
            step = yield np.exp(self._log_distributions(rows, previous))
            rows, previous = summaries.after(rows[step.rows], step.codes, step.levels), step.codes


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
