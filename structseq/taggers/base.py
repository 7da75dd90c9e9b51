"""What every tagger shares, whether its probabilities are exact or sampled."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import tee
from typing import Any, NamedTuple, Self, TypeVar

from sklearn.base import clone

from structseq import metrics
from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq._util.parallel import thread_count
from structseq._util.seeds import Seed, check_seed
from structseq.data.containers import iterate
from structseq.data.labels import Label, Labellings
from structseq.encoding.vectorizer import (
    RAW_SHAPE,
    ExtractingVectorizer,
    Extraction,
    Sequences,
    Vectorizer,
)
from structseq.features.extractor import Extractor
from structseq.model.fitted import FittedTagger
from structseq.taggers.feature_list import check_features, fit_extractors, listed_parameters
from structseq.taggers.holder import Holder
from structseq.taggers.predictions import Predictions
from structseq.training.corpus.resources import Resources

Fitted = TypeVar("Fitted", bound=FittedTagger)


class Features(NamedTuple):
    """A tagger's `features`, fitted. Both fields are None if it has none."""

    extractor: Any
    extraction: Extraction | None

    def before(self, vectorizer: Vectorizer) -> Vectorizer:
        """The vectorizer of raw tokens, given one of their attributes."""
        if self.extraction is None:
            return vectorizer
        return ExtractingVectorizer(self.extraction, vectorizer)


class Tagger(Holder[Fitted]):
    """A model of p(y | x), where y has a label for each token of x."""

    task = "tokens"

    features: Any
    n_jobs: int | None
    random_state: Seed
    classes_: list[Label]
    features_: Any

    def predict(self, X: Sequences, *, fixed: Labellings | None = None) -> list[list[Label]]:
        """A list of labels for each sequence.

        `fixed` has the shape of `y`: a label or a set of labels to keep to, or None for any.
        """
        return Predictions(self._tagger().predict(X, fixed=fixed))

    def predict_marginals(self, X: Sequences, *, fixed: Labellings | None = None) -> list[Any]:
        """p(y_t | x) as a (length, labels) array for each sequence. Columns follow `classes_`."""
        return self._tagger().predict_marginals(X, fixed=fixed)

    def score(self, X: Sequences, y: Labellings) -> float:
        """The share of the labelled tokens that `predict` gets right."""
        return metrics.accuracy(y, self.predict(X))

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
        return self._tagger().attributes_

    def _tagger(self) -> Fitted:
        """The fitted tagger, with the settings for predicting as they are now."""
        fitted, settings = super()._tagger(), self._prediction_settings()
        if any(getattr(fitted, name) != value for name, value in settings.items()):
            return replace(fitted, **settings)
        return fitted

    def _prediction_settings(self) -> dict[str, Any]:
        """The fields of the fitted tagger that `set_params` can change after `fit`."""
        return {"n_jobs": self.n_jobs}

    def _check_parameters(self) -> None:
        thread_count(self.n_jobs)
        check_seed(self.random_state)
        check_features(self.features)

    def _resources(self) -> Resources:
        return Resources()

    def _fit_features(self, X: Sequences) -> tuple[Features, Sequences]:
        """Fit a copy of any extractor. X is returned too, as it may have been a generator."""
        if self.features is None:
            return Features(None, None), X
        X = iterate(X, shape=RAW_SHAPE)
        if hasattr(self.features, "_fit_lazily"):
            start, X = tee(X) if isinstance(X, Iterator) else (X, X)
            extractor = clone(self.features)
            extractor._fit_lazily(start)
            return Features(extractor, extractor._extraction()), X
        if isinstance(X, Iterator) or self._resources().in_memory:
            X = list(X)
        return Features(*fit_extractors(self.features, X)), X

    def _adopt(self, fitted: Fitted, features: Features, **attributes: Any) -> None:
        """Take on the result of a fit in one step, so that Ctrl-C cannot leave half of it."""
        self.__dict__.update(
            _fitted=fitted, classes_=fitted.classes_, features_=features.extractor, **attributes
        )
        for name in {"tuning_", "temperature_"} - attributes.keys():  # of an earlier fit
            self.__dict__.pop(name, None)

    def _accept_fillers(self, fillers: tuple[int, ...]) -> None:
        """Also take tokens that still have these columns, which were left out of training."""
        fitted, vectorizer = self._fitted, self._fitted.vectorizer
        if isinstance(self.features_, Extractor) and isinstance(vectorizer, ExtractingVectorizer):
            self.features_._fillers_ = fillers
            vectorizer = replace(vectorizer, extraction=self.features_._extraction())
            self._fitted = replace(fitted, vectorizer=vectorizer)
