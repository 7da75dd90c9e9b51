"""Scoring weights on held-out sequences, to stop training at the best of them."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from structseq.data.labels import Entry, Labellings, Targets, encode_labels, validation_entries
from structseq.data.rows import Rows
from structseq.encoding.vectorizer import Sequences
from structseq.model.chain.model import ChainModel, ChainPosterior
from structseq.training.corpus.survey import Survey
from structseq.training.objective import Objective
from structseq.training.trainer import History


class HeldOut(NamedTuple):
    """Validation data, encoded as the training data was."""

    rows: Rows
    targets: Targets
    labelled: np.ndarray  # a mask of the tokens that count

    @classmethod
    def encode(cls, X: Sequences, y: Labellings, survey: Survey) -> Self:
        rows = survey.vectorizer.encode(X)
        return cls.of(rows, validation_entries(y, rows.batch), survey)

    @classmethod
    def of(cls, rows: Rows, entries: list[Entry], survey: Survey) -> Self:
        labelled = np.array([entry is not None for entry in entries], bool)
        return cls(rows, encode_labels(entries, survey.classes), labelled)

    def accuracy(self, labels: np.ndarray) -> float:
        """The share of right labels. One that is new to the model counts as an error."""
        right = self.targets.allowed[self.targets.codes, labels]
        return float(right[self.labelled].mean())


class _Best(NamedTuple):
    model: ChainModel
    loss: float
    accuracy: float
    iteration: int


class EarlyStopping:
    """The loss of each iteration, and its accuracy on any `held_out` data.

    With `patience` too, training stops after so many iterations below the best accuracy.

    Attributes:
        best: The latest iteration that had the best accuracy; None without `patience`.
    """

    def __init__(self, held_out: HeldOut | None, patience: int | None) -> None:
        self._held_out, self._patience = held_out, patience
        self.history: History = []
        self.best: _Best | None = None

    def add(
        self, loss: float, predicted: np.ndarray | None, model: Callable[[], ChainModel]
    ) -> str | None:
        """Note an iteration, and return any reason to stop. `model` is called if it is the best."""
        self.history.append({"objective": loss})
        if self._held_out is None or predicted is None:
            return None
        accuracy = self.history[-1]["validation"] = self._held_out.accuracy(predicted)
        if self._patience is None:
            return None
        if self.best is None or accuracy >= self.best.accuracy:
            self.best = _Best(model(), loss, accuracy, len(self.history))
        return "validation" if len(self.history) - self.best.iteration == self._patience else None


class Validation:
    """Predicts the held-out labels at a point x of an objective, without making a model."""

    def __init__(self, objective: Objective, held_out: HeldOut) -> None:
        self._held_out, self._objective, self._units = held_out, objective, objective.survey.units
        self._buffer = objective.likelihood.buffer.fork(objective.n_jobs)
        self._problem = self._buffer.scorer.problem(held_out.rows, units=self._units)

    def predict(self, x: np.ndarray) -> np.ndarray:
        self._buffer.place(self._objective.unmixed(x), self._objective.gains)
        scorer = self._buffer.scorer
        dense_scores = scorer.dense_scores(self._held_out.rows, self._units)
        inference = scorer.inference(self._problem, dense_scores, self._buffer.n_jobs)
        return ChainPosterior(scorer.space, inference).best()
