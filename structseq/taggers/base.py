"""What every tagger shares, whether its probabilities are exact or sampled."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Generic, Self, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from structseq import metrics
from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq._util.files import PathLike
from structseq._util.parallel import thread_count
from structseq._util.seeds import Seed, check_seed
from structseq.data.labels import Label, Labellings
from structseq.encoding.vectorizer import ExtractingVectorizer, Sequences
from structseq.estimator import Estimator
from structseq.features.extractor import Extractor
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import FittedExactTagger, FittedTagger
from structseq.taggers.features import Features, check_features, fit_features, listed_parameters
from structseq.taggers.predictions import Predictions
from structseq.training.checkpoint import Checkpoint
from structseq.training.corpus.resources import Resources
from structseq.training.optimize import MAX_ITER
from structseq.training.trainer import History, Trained

Fitted = TypeVar("Fitted", bound=FittedTagger)


def is_exact(tagger: "Tagger[Any]") -> bool:
    """Whether it knows the probability of a labelling, or may once it is trained."""
    return tagger._fitted.model.is_exact if "_fitted" in vars(tagger) else tagger._may_be_exact()


class Tagger(Estimator, Generic[Fitted]):
    """A model of p(y | x), where y has a label for each token of x."""

    task = "tokens"

    features: Any
    n_jobs: int | None
    random_state: Seed
    classes_: list[Label]
    features_: Any
    history_: History
    objective_: float
    n_iter_: int
    stop_reason_: str
    _fitted: Fitted

    def predict(self, X: Sequences, *, fixed: Labellings | None = None) -> list[list[Label]]:
        """A list of labels for each sequence.

        `fixed` has the shape of `y`: a label or a set of labels to keep to, or None for any.
        """
        return Predictions(self._fitted_model().predict(X, fixed=fixed))

    def predict_marginals(self, X: Sequences, *, fixed: Labellings | None = None) -> list[Any]:
        """p(y_t | x) as a (length, labels) array for each sequence. Columns follow `classes_`."""
        return Predictions(self._fitted_model().predict_marginals(X, fixed=fixed))

    def rank_for_labelling(self, X: Sequences) -> list[int]:
        """The indices of unlabelled sequences, the most instructive first (active learning).

        Any number of the first make a good batch: they doubt different words. Copies come last.
        """
        return self._fitted_model().rank_for_labelling(X)

    @available_if(is_exact)
    def log_likelihood(self, X: Sequences, y: Labellings) -> np.ndarray:
        """log p(y | x) of each sequence, summed over whatever a None or a set leaves open."""
        return self._exact_model().log_likelihood(X, y)

    @available_if(is_exact)
    def span_probability(self, sequence: Any, start: int, labels: Iterable[Any]) -> float:
        """The probability that the tokens from `start` on have these labels, all together."""
        return self._exact_model().span_probability(sequence, start, labels)

    def score(self, X: Sequences, y: Labellings, sample_weight: Any = None) -> float:
        """The share of the labelled tokens that `predict` gets right.

        `sample_weight` has a number for each sequence, by which its tokens count.
        """
        return metrics.accuracy(y, self.predict(X), sample_weight=sample_weight)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments. Those of extractors in a list have names such as `features__1__scale`."""
        parameters = super().get_params(deep)
        if deep:
            for full_name, extractor, name in listed_parameters(self.features):
                parameters[full_name] = extractor.get_params()[name]
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Change arguments, by the names that `get_params` gives."""
        features = parameters.get("features", self.features)
        for full_name, extractor, name in listed_parameters(features):
            if full_name in parameters:
                extractor.set_params(**{name: parameters.pop(full_name)})
        if isinstance(features, list | tuple):
            for name in parameters:
                if name.startswith("features__"):
                    valid = [each for each, _, _ in listed_parameters(features)]
                    raise InputError(f"there is no argument {name!r}. {suggest(name, valid)}")
        return super().set_params(**parameters)

    @property
    def attributes_(self) -> list[str] | None:
        """The names of the attributes that have weights; None if X held arrays."""
        return self._fitted_model().attributes_

    def _fitted_model(self) -> Fitted:
        return self._with_settings(super()._fitted_model())

    def _exact_model(self) -> FittedExactTagger:
        fitted = self._fitted_model()
        assert isinstance(fitted, FittedExactTagger)
        return fitted

    def _with_settings(self, fitted: Fitted) -> Fitted:
        """With the arguments that `set_params` can change after `fit`, as they are now."""
        return fitted if fitted.n_jobs == self.n_jobs else replace(fitted, n_jobs=self.n_jobs)

    def _may_be_exact(self) -> bool:
        return True

    def _check_parameters(self) -> None:
        thread_count(self.n_jobs)
        check_seed(self.random_state)
        check_features(self.features)
        self._resources()

    def _resources(self) -> Resources:
        return Resources()

    def _checkpoint(self, folder: PathLike | None) -> Checkpoint | None:
        if folder is None:
            return None
        settings = {"model": self, **self.get_params()}
        for name in "max_memory", "scheduler", "n_jobs":  # these leave the model as it is
            settings.pop(name, None)
        return Checkpoint(folder, settings)

    def _fit_features(self, X: Sequences) -> tuple[Features, Sequences]:
        return fit_features(self.features, X, self._resources().in_memory)

    def _report(self, trained: Trained[ChainModel], warns: bool = True) -> dict[str, Any]:
        """The attributes that say how training went. Warns if it was cut short."""
        n_iter = len(trained.history)
        if warns and trained.stop_reason == MAX_ITER:
            warnings.warn(
                f"Training stopped at the limit of {n_iter} iterations, before it converged. "
                "Raise the limit, or the penalty.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return {
            "history_": trained.history,
            "stop_reason_": trained.stop_reason,
            "objective_": trained.objective,
            "n_iter_": n_iter,
        }

    def _adopt(self, fitted: Fitted, features: Features, **attributes: Any) -> None:
        """Take on the result of a fit in one step, so that Ctrl-C cannot leave half of it."""
        kept = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        learnt = {"_fitted": fitted, "classes_": fitted.classes_, "features_": features.extractor}
        self.__dict__ = kept | learnt | attributes

    def _accept_fillers(self, fillers: tuple[int, ...]) -> None:
        """Also take tokens that still have these columns, which were left out of training."""
        fitted, vectorizer = self._fitted, self._fitted.vectorizer
        if isinstance(self.features_, Extractor) and isinstance(vectorizer, ExtractingVectorizer):
            self.features_._fillers_ = fillers
            vectorizer = replace(vectorizer, extraction=self.features_._extraction())
            self._fitted = replace(fitted, vectorizer=vectorizer)
