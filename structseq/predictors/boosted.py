"""Gradient-boosted trees over a summary of the prefix."""

from collections.abc import Iterable

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq._util.files import PathLike
from structseq._util.seeds import Seed
from structseq.data.corpus import Parts
from structseq.data.symbols import Symbol
from structseq.predictors.events import EventPredictor
from structseq.predictors.models.base import Learnt
from structseq.predictors.training.boosting import train_boosted
from structseq.predictors.training.trees import DEPTH


class BoostedPredictor(EventPredictor):
    """Gradient-boosted trees, which read attributes and need no Keras.

    p(a | h) is proportional to bigram(a | the last symbol of h) exp(sum_i tree_i(h)[a]).

    The trees see the last five symbols, how often each of the commonest has occurred, and the
    attributes of the first event and of the last two. They are added while the loss on held-out
    sequences falls; then their leaves are learnt again from all the data.

    Args:
        max_trees: The most trees of each forest: for the next symbol, and for times and outcomes.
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

    def _max_trees(self) -> int:
        return self.max_trees

    def _check_size(self, parts: Parts) -> None:
        n_codes, n_positions = parts.whole.n_codes, len(parts.whole.codes)
        floats_a_code = 6 * n_positions + 6 * n_codes + 2 * self.max_trees * 2**DEPTH
        check_memory(
            4 * n_codes * floats_a_code,
            f"boosting on {n_positions:,} events with {n_codes:,} symbols",
            "Use fewer sequences or symbols, or an LSTMPredictor or NGramPredictor.",
        )

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> Learnt:
        return train_boosted(parts, self.max_trees, np.random.default_rng(seed))
