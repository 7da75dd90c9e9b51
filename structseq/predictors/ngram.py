"""Interpolated Kneser-Ney n-grams."""

from collections.abc import Iterable

from structseq._util.files import PathLike
from structseq._util.seeds import Seed
from structseq.data.corpus import Parts
from structseq.data.symbols import Symbol
from structseq.predictors.base import Predictor
from structseq.predictors.models.base import Learnt
from structseq.predictors.training.kneser_ney import MAX_ORDER, train_ngrams


class NGramPredictor(Predictor):
    """An n-gram model with interpolated, modified Kneser-Ney smoothing.

    p(a | h) = (c(ha) - D[c(ha)] + sum_b D[c(hb)] p(a | h less its oldest symbol)) / sum_b c(hb)

    Below the top order, c(ha) counts the distinct symbols that precede ha. The discounts D, three
    for each order, maximise the likelihood of held-out sequences. The final counts use all data.

    Args:
        order: The n, one more than the longest context. "auto" chooses it on held-out sequences.
        alphabet: Symbols to know besides those of the training data.
        random_state: Picks the held-out sequences.

    Attributes:
        symbols_: The known symbols, then UNKNOWN and END.
        order_: The order.
        discounts_: D, as `(order, 3)`.
        history_: For each `order` tried, the held-out loss (`validation`) in nats a symbol.
    """

    def __init__(
        self,
        order: int | str = "auto",
        *,
        alphabet: Iterable[Symbol] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.order = order
        self.alphabet = alphabet
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._chosen("order", high=MAX_ORDER)

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> Learnt:
        return train_ngrams(parts, self._chosen("order", high=MAX_ORDER))
