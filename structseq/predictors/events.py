"""What the predictors that read events' attributes have in common."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from structseq._util.errors import InputTypeError
from structseq._util.files import PathLike
from structseq.data.cases import Event
from structseq.data.symbols import Symbol
from structseq.predictors.base import Predictor
from structseq.predictors.fitted import MAX_LENGTH, Sequences, as_cases

Attributes = Iterable[Iterable[Event]] | None


class EventPredictor(Predictor):
    """A predictor that also reads the attributes of earlier events.

    `attributes` holds, for each sequence, a dict for each symbol. A `Case` brings its own. Values
    are categories (strings and bools), numbers or times; None and NaN are missing. The methods
    are otherwise those of every predictor.
    """

    def fit(self, sequences: Sequences, y: None = None, *, attributes: Attributes = None) -> Self:
        """Learn from sequences and their attributes. `y` is there for scikit-learn only."""
        return self._fit(_with(sequences, "sequences", attributes), y, checkpoint=None)

    def predict_proba(self, prefixes: Sequences, *, attributes: Attributes = None) -> np.ndarray:
        """The distribution of the symbol after each prefix."""
        return super().predict_proba(_with(prefixes, "prefixes", attributes))

    def rank(
        self, prefixes: Sequences, k: int = 5, *, attributes: Attributes = None
    ) -> list[list[Symbol]]:
        """The `k` likeliest symbols after each prefix."""
        return super().rank(_with(prefixes, "prefixes", attributes), k)

    def complete(
        self, prefixes: Sequences, max_length: int = MAX_LENGTH, *, attributes: Attributes = None
    ) -> list[list[Symbol]]:
        """The likeliest continuation of each prefix. Its own events' attributes are missing."""
        return super().complete(_with(prefixes, "prefixes", attributes), max_length)

    def log_likelihood(self, sequences: Sequences, *, attributes: Attributes = None) -> np.ndarray:
        """The sum over each sequence of log p(symbol | the earlier events)."""
        return super().log_likelihood(_with(sequences, "sequences", attributes))

    def surprisals(
        self, sequences: Sequences, *, attributes: Attributes = None
    ) -> list[np.ndarray]:
        """For each sequence, -log p of each symbol given the earlier events, then of the end."""
        return super().surprisals(_with(sequences, "sequences", attributes))

    def score(
        self, sequences: Sequences, y: None = None, *, attributes: Attributes = None
    ) -> float:
        """The mean log-probability of a symbol, ends included."""
        return super().score(_with(sequences, "sequences", attributes))

    def evaluate(
        self, sequences: Sequences, *, completions: bool = True, attributes: Attributes = None
    ) -> dict[str, float]:
        """Scores over every prefix of every sequence."""
        cases = _with(sequences, "sequences", attributes)
        return super().evaluate(cases, completions=completions)

    def alarm_threshold(
        self, rate: float, normal: Sequences | None = None, *, attributes: Attributes = None
    ) -> float:
        """A surprisal that at most a share `rate` of new normal sequences exceed anywhere."""
        if normal is not None:
            normal = _with(normal, "normal", attributes)
        elif attributes is not None:
            raise InputTypeError(
                "attributes are those of the sequences in normal, which is not given"
            )
        return super().alarm_threshold(rate, normal)

    def _uses_attributes(self) -> bool:
        return True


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
        return self._fit(_with(sequences, "sequences", attributes), y, checkpoint)


def _with(sequences: Sequences, name: str, attributes: Attributes) -> Sequences:
    return sequences if attributes is None else as_cases(sequences, name, attributes)
