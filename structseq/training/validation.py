"""Scoring weights on held-out sequences, to stop training at the best of them."""

from typing import NamedTuple, Self

import numpy as np

from structseq.data.labels import Entry, Labellings, Targets, encode_labels, validation_entries
from structseq.data.rows import Rows
from structseq.encoding.encoder import Sequences
from structseq.model.chain_model import ChainPosterior
from structseq.training.objective import Objective
from structseq.training.survey import Survey


class HeldOut(NamedTuple):
    """Validation data, encoded as the training data was."""

    rows: Rows
    targets: Targets
    labelled: np.ndarray  # a mask of the tokens that count

    @classmethod
    def encode(cls, X: Sequences, y: Labellings, survey: Survey) -> Self:
        rows = survey.encoder.encode(X)
        return cls.of(rows, validation_entries(y, rows.batch), survey)

    @classmethod
    def of(cls, rows: Rows, entries: list[Entry], survey: Survey) -> Self:
        labelled = np.array([entry is not None for entry in entries], bool)
        return cls(rows, encode_labels(entries, survey.classes), labelled)

    def accuracy(self, labels: np.ndarray) -> float:
        """The share of right labels. One that is new to the model counts as an error."""
        right = self.targets.allowed[self.targets.codes, labels]
        return float(right[self.labelled].mean())


class Validation:
    """Calling it gives the held-out accuracy at a point x of an objective."""

    def __init__(self, objective: Objective, held_out: HeldOut) -> None:
        self._held_out, self._objective, self._units = held_out, objective, objective.survey.units
        self._buffer = objective.likelihood.buffer.fork(objective.n_jobs)
        self._problem = self._buffer.scorer.problem(held_out.rows, units=self._units)

    def __call__(self, x: np.ndarray) -> float:
        return self._held_out.accuracy(self.predict(x))

    def predict(self, x: np.ndarray) -> np.ndarray:
        self._buffer.place(self._objective.unmixed(x), self._objective.gains)
        scorer = self._buffer.scorer
        dense_scores = scorer.dense_scores(self._held_out.rows, self._units)
        inference = scorer.inference(self._problem, dense_scores, self._buffer.n_jobs)
        return ChainPosterior(scorer.space, inference).best()
