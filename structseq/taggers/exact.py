"""Taggers that are one chain, so that their probabilities are exact."""

import warnings
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from structseq._util.files import PathLike
from structseq.data.labels import Labellings
from structseq.encoding.vectorizer import Sequences
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import FittedExactTagger
from structseq.taggers.base import Tagger
from structseq.training.checkpoint import Checkpoint
from structseq.training.corpus.resources import Resources
from structseq.training.optimize import MAX_ITER
from structseq.training.trainer import History, Trained

FittedExact = TypeVar("FittedExact", bound=FittedExactTagger)


class ExactTagger(Tagger[FittedExact]):
    """A tagger that can give the probability of any labelling, or of any part of one."""

    max_memory: str | int | None
    scheduler: str | None
    history_: History
    objective_: float
    n_iter_: int
    stop_reason_: str
    temperature_: float  # only if `structseq train` has calibrated it

    def log_likelihood(self, X: Sequences, y: Labellings) -> np.ndarray:
        """log p(y | x) of each sequence, summed over whatever a None or a set leaves open."""
        return self._tagger().log_likelihood(X, y)

    def span_probability(self, sequence: Any, start: int, labels: Iterable[Any]) -> float:
        """The probability that the tokens from `start` on have these labels, all together."""
        return self._tagger().span_probability(sequence, start, labels)

    def _resources(self) -> Resources:
        return Resources.of(self.max_memory, self.scheduler)

    def _checkpoint(self, folder: PathLike | None) -> Checkpoint | None:
        if folder is None:
            return None
        settings = {"model": self, **self.get_params()}
        for name in "max_memory", "scheduler", "n_jobs":  # these leave the model as it is
            del settings[name]
        return Checkpoint(folder, settings)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._resources()

    def _report(self, trained: Trained[ChainModel]) -> dict[str, Any]:
        """The attributes that say how training went. Warns if it was cut short."""
        n_iter = len(trained.history)
        if trained.stop_reason == MAX_ITER:
            warnings.warn(
                f"{type(self).__name__} stopped at the limit of {n_iter} iterations, before it "
                "converged. Raise the limit, or the penalty.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return {
            "history_": trained.history,
            "stop_reason_": trained.stop_reason,
            "objective_": trained.objective,
            "n_iter_": n_iter,
        }
