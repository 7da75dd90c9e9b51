"""How well a predictor foresaw each symbol of some sequences."""

import math
from typing import NamedTuple

import numpy as np

from structseq.data.corpus import UNKNOWN_COLUMN, Corpus
from structseq.data.symbols import Symbol
from structseq.metrics.ranking import scores_of_ranks
from structseq.predictors.models.base import BLOCK_CELLS, CodeModel


class Review(NamedTuple):
    """Of one sequence. Each field has an entry a symbol, and one for the end.

    The end of a running case has not come, so its surprisal is 0 and its rank NaN.
    """

    surprisals: np.ndarray  # -log p
    expected: list[Symbol]  # the likeliest symbol, given the earlier ones
    ranks: np.ndarray  # of what came, 1 being the likeliest; infinite for an unknown symbol

    @property
    def is_running(self) -> bool:
        return math.isnan(self.ranks[-1])


def review_corpus(corpus: Corpus, model: CodeModel, symbols: list[Symbol]) -> list[Review]:
    """A review of each sequence."""
    n_positions = max(1, BLOCK_CELLS // corpus.n_codes)
    reviews: list[Review] = []
    for run in corpus.runs(n_positions // 2):
        surprisals, ranks = np.empty(len(run.codes)), np.empty(len(run.codes))
        expected = np.empty(len(run.codes), int)
        for first in range(0, len(run.codes), n_positions):  # once, but for a long sequence
            positions = np.arange(first, min(first + n_positions, len(run.codes)))
            probabilities, codes = model.next(run, positions), run.codes[positions]
            surprisals[positions] = -np.log(probabilities[np.arange(len(codes)), codes])
            probabilities[:, UNKNOWN_COLUMN] = -1  # it is never expected
            expected[positions] = probabilities.argmax(axis=1)
            ranks[positions] = _ranks(probabilities, codes)
        surprisals[~run.taught], ranks[~run.taught] = 0, np.nan
        reviews += map(
            Review,
            run.split(surprisals),
            [[symbols[code] for code in codes.tolist()] for codes in run.split(expected)],
            run.split(ranks),
        )
    return reviews


def scores_of_reviews(reviews: list[Review]) -> dict[str, float]:
    """The scores of the rankings, the log loss and the perplexity, over all positions."""
    ranks = np.concatenate([review.ranks for review in reviews])
    is_known = ~np.isnan(ranks)
    scores = scores_of_ranks(ranks[is_known])
    log_loss = float(np.concatenate([review.surprisals for review in reviews])[is_known].mean())
    return scores | {"log_loss": log_loss, "perplexity": math.exp(log_loss)}


def _ranks(probabilities: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each code's place in its row's ranking, from 1. As in `rank`, the lower code wins a tie."""
    n_rows, n_codes = probabilities.shape
    own = probabilities[np.arange(n_rows), codes, None]
    is_lower = np.arange(n_codes) < codes[:, None]
    is_ahead = (probabilities > own) | ((probabilities == own) & is_lower)
    return np.where(codes == n_codes + UNKNOWN_COLUMN, np.inf, 1 + is_ahead.sum(axis=1))
