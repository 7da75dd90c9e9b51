"""What the predictors that read events' attributes have in common."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from structseq._util.errors import InputTypeError
from structseq._util.files import PathLike
from structseq._util.seeds import Seed
from structseq.data.cases import Case
from structseq.data.corpus import Corpus
from structseq.data.splitting import Fold
from structseq.data.symbols import Symbol
from structseq.predictors.attributes import Attribute, without_calendar
from structseq.predictors.base import Predictor, held_out_fold
from structseq.predictors.forecasting import Forecasting
from structseq.predictors.inputs import Attributes, Sequences, with_attributes
from structseq.predictors.models.forecasts import Forecasts
from structseq.predictors.predicting import MAX_LENGTH
from structseq.predictors.training.forecasts import ForecastTrainer


class EventPredictor(Predictor, Forecasting):
    """A predictor that also reads the attributes of earlier events.

    `attributes` holds, for each sequence, a dict for each symbol. A `Case` brings its own. Values
    are categories (strings and bools), numbers or times; None and NaN are missing. The methods
    are otherwise those of every predictor.
    """

    def fit(self, sequences: Sequences, y: None = None, *, attributes: Attributes = None) -> Self:
        """Learn from sequences and their attributes. `y` is there for scikit-learn only."""
        return self._fit(with_attributes(sequences, "sequences", attributes), y, checkpoint=None)

    def predict_proba(self, prefixes: Sequences, *, attributes: Attributes = None) -> np.ndarray:
        """The distribution of the symbol after each prefix."""
        return super().predict_proba(with_attributes(prefixes, "prefixes", attributes))

    def rank(
        self, prefixes: Sequences, k: int = 5, *, attributes: Attributes = None
    ) -> list[list[Symbol]]:
        """The `k` likeliest symbols after each prefix."""
        return super().rank(with_attributes(prefixes, "prefixes", attributes), k)

    def complete(
        self, prefixes: Sequences, max_length: int = MAX_LENGTH, *, attributes: Attributes = None
    ) -> list[list[Symbol]]:
        """A typical continuation of each prefix. Its own events' attributes are missing."""
        return super().complete(with_attributes(prefixes, "prefixes", attributes), max_length)

    def sample_completions(
        self,
        prefixes: Sequences,
        n: int = 10,
        max_length: int = MAX_LENGTH,
        random_state: Seed = None,
        *,
        attributes: Attributes = None,
    ) -> list[list[list[Symbol]]]:
        """For each prefix, `n` continuations that are drawn at random."""
        prefixes = with_attributes(prefixes, "prefixes", attributes)
        return super().sample_completions(prefixes, n, max_length, random_state)

    def log_likelihood(self, sequences: Sequences, *, attributes: Attributes = None) -> np.ndarray:
        """The sum over each sequence of log p(symbol | the earlier events)."""
        return super().log_likelihood(with_attributes(sequences, "sequences", attributes))

    def surprisals(
        self, sequences: Sequences, *, attributes: Attributes = None
    ) -> list[np.ndarray]:
        """For each sequence, -log p of each symbol given the earlier events, then of the end."""
        return super().surprisals(with_attributes(sequences, "sequences", attributes))

    def score(
        self,
        sequences: Sequences,
        y: None = None,
        sample_weight: Sequence[float] | None = None,
        *,
        attributes: Attributes = None,
    ) -> float:
        """The mean log-probability of a symbol, ends included."""
        return super().score(with_attributes(sequences, "sequences", attributes), y, sample_weight)

    def evaluate(
        self, sequences: Sequences, *, completions: bool = True, attributes: Attributes = None
    ) -> dict[str, float]:
        """Scores over every prefix of every sequence."""
        cases = with_attributes(sequences, "sequences", attributes)
        return super().evaluate(cases, completions=completions)

    def alarm_threshold(
        self, rate: float, normal: Sequences | None = None, *, attributes: Attributes = None
    ) -> float:
        """A surprisal that at most a share `rate` of new normal sequences exceed anywhere."""
        if normal is not None:
            normal = with_attributes(normal, "normal", attributes)
        elif attributes is not None:
            raise InputTypeError(
                "attributes are those of the sequences in normal, which is not given"
            )
        return super().alarm_threshold(rate, normal)

    def _uses_attributes(self) -> bool:
        return True

    def _max_trees(self) -> int | None:
        """The most trees of a forecast, if the user has set a limit."""
        return None

    def _forecasts(
        self, corpus: Corpus, cases: list[Case], attributes: list[Attribute], seed: int
    ) -> Forecasts | None:
        outcomes = [case.outcome for case in cases]
        if corpus.times is None and not any(outcomes):
            return None
        fold = held_out_fold(corpus, seed) if len(corpus) > 1 else Fold([0], [])
        corpus, rng = without_calendar(corpus, attributes), np.random.default_rng(seed)
        return ForecastTrainer(corpus, fold, rng, self._max_trees()).train(outcomes)


class ResumablePredictor(EventPredictor):
    """A predictor whose fits are long enough to be worth taking up again."""

    def fit(
        self,
        sequences: Sequences,
        y: None = None,
        *,
        attributes: Attributes = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Learn from sequences and their attributes. `y` is there for scikit-learn only.

        With a `checkpoint` folder, an LSTM is saved there after each epoch, and the same fit goes
        on from its last epoch, to the result that it would have reached without a break.
        """
        return self._fit(with_attributes(sequences, "sequences", attributes), y, checkpoint)
