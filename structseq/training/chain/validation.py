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

_BLOCK = 16  # tokens, whose errors go together
_CLEAR = 2.5  # standard errors: more than the usual 2, as the best of many iterations is picked
_ENOUGH_ERRORS = 200  # with so many, an accuracy that has stopped rising is not likely to go on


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

    def count_right(self, labels: np.ndarray) -> np.ndarray:
        """The right labels in each block of tokens. One that is new to the model is an error."""
        right = self.targets.allowed[self.targets.codes, labels] & self.labelled
        return np.add.reduceat(right, np.arange(0, len(right), _BLOCK), dtype=np.int64)


class Iterate(NamedTuple):
    """The weights of one iteration."""

    model: ChainModel
    loss: float
    n_right: np.ndarray
    iteration: int


class EarlyStopping:
    """The loss of each iteration, and its accuracy on any `held_out` data.

    With `patience`, training stops after so many iterations below the best accuracy, if the data
    is enough to tell. The last weights stay unless they are clearly worse than the best, since on
    a few sentences some early iteration is nearly always ahead by chance.
    """

    def __init__(self, held_out: HeldOut | None, patience: int | None) -> None:
        self._held_out, self._patience = held_out, patience
        self.history: History = []
        self._best: Iterate | None = None
        self._n_right = np.zeros(0)  # of the last iteration

    def add(
        self, loss: float, predicted: np.ndarray | None, model: Callable[[], ChainModel]
    ) -> str | None:
        """Note an iteration, and return any reason to stop. `model` is called if it is the best."""
        self.history.append({"objective": loss})
        if self._held_out is None or predicted is None:
            return None
        self._n_right = n_right = self._held_out.count_right(predicted)
        n_labelled = self._held_out.labelled.sum()
        self.history[-1]["validation"] = float(n_right.sum() / n_labelled)
        if self._patience is None:
            return None
        if self._best is None or n_right.sum() >= self._best.n_right.sum():
            self._best = Iterate(model(), loss, n_right, len(self.history))
        if len(self.history) - self._best.iteration < self._patience:
            return None
        can_tell = n_labelled - n_right.sum() >= _ENOUGH_ERRORS or self.clearly_better() is not None
        return "validation" if can_tell else None

    def clearly_better(self) -> Iterate | None:
        """The best iteration, if it beats the last by more than chance does (a sign-flip test)."""
        if self._best is None:
            return None
        gains = self._best.n_right - self._n_right
        return self._best if gains.sum() > _CLEAR * np.linalg.norm(gains) else None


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
