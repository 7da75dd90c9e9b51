"""Early stopping by the accuracy on held-out sequences."""

from typing import Any

import numpy as np

from structseq.data.labels import Label, encode_labels
from structseq.taggers.objective import Objective
from structseq.taggers.rows import Rows


class Validation:
    """Scores the weights in an objective's scorer. A label new to the model counts as an error."""

    def __init__(
        self,
        objective: Objective,
        rows: Rows,
        truth: list[Any],
        classes: list[Label],
        patience: int | None,
    ) -> None:
        self.objective, self.rows, self.patience = objective, rows, patience
        self.targets = encode_labels(truth, classes)
        self.labelled = np.array([label is not None for label in truth], bool)
        if not self.labelled.any():
            raise ValueError("y_val has no labelled token")
        self.units = objective.data.rows.units
        self.problem = objective.scorer.problem(rows, units=self.units)
        self.best: tuple[np.ndarray, float] | None = None  # x, and the loss there
        self.best_accuracy, self.since_best = 0.0, 0

    @property
    def exhausted(self) -> bool:
        return self.since_best == self.patience

    def accuracy(self, x: np.ndarray, loss: float) -> float:
        """The accuracy at x, which must be where the objective was last evaluated."""
        scorer, problem = self.objective.scorer, self.problem
        extra = scorer.dense_scores(self.rows, self.units)
        inference = scorer.inference(problem, extra, self.objective.n_jobs)
        labels = inference.viterbi()[0] // scorer.structure.per_label
        accuracy = float(self.targets.allowed[self.targets.codes, labels][self.labelled].mean())
        self.since_best += 1
        if accuracy >= self.best_accuracy and self.patience is not None:
            self.best, self.best_accuracy, self.since_best = (x.copy(), loss), accuracy, 0
        return accuracy
