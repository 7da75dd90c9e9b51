"""`sklearn_crfsuite.CRF`."""

import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from structseq import catalog
from structseq._util.files import PathLike, atomic_write
from structseq.compat.pycrfsuite import BaseTrainer, Tagger
from structseq.compat.pycrfsuite.training import Holdout
from structseq.compat.sklearn_crfsuite._fileresource import FileResource
from structseq.compat.sklearn_crfsuite.trainer import LinePerIterationTrainer
from structseq.data.containers import iterate
from structseq.data.labels import Label, Labellings
from structseq.encoding.vectorizer import Sequences
from structseq.model.chain.export import BiasCarrier, as_suite_file
from structseq.storage import reporting_damage
from structseq.storage.crfsuite import SuiteFile, as_node
from structseq.taggers.features import NO_FEATURES
from structseq.taggers.predictions import Predictions
from structseq.taggers.suite import SuiteCRF
from structseq.tuning.class_weights import ClassWeight

# The arguments that are a trainer's parameters, and those whose names differ there.
_SAME_NAMES = (
    *("c1", "c2", "max_iterations", "num_memories", "epsilon", "period", "delta", "linesearch"),
    *("max_linesearch", "c", "error_sensitive", "averaging", "variance", "gamma"),
)
_PARAMETERS = dict(zip(_SAME_NAMES, _SAME_NAMES, strict=True)) | {
    "min_freq": "feature.minfreq",
    "all_possible_states": "feature.possible_states",
    "all_possible_transitions": "feature.possible_transitions",
    "calibration_eta": "calibration.eta",
    "calibration_rate": "calibration.rate",
    "calibration_samples": "calibration.samples",
    "calibration_candidates": "calibration.candidates",
    "calibration_max_trials": "calibration.max_trials",
    "pa_type": "type",
}
_DERIVED = "state_features_", "transition_features_", "tagger_", "modelfile"
_HELD_OUT = 1  # the group of `X_dev`


@dataclass(eq=False, repr=False)
class CRF(BaseEstimator):
    """CRFsuite's model and loss, with sklearn-crfsuite's arguments and defaults.

    `pycrfsuite.Trainer.help` explains the algorithms' parameters. `n_jobs` and `class_weight` are
    new, and as in `ICRF`.

    Attributes:
        model_: The fitted `ICRF`, which offers n-best, explanations, `partial_fit` and `save`.
        training_log_: Its `iterations` has a dict of figures for each iteration.
    """

    algorithm: str | None = None
    min_freq: float | None = None
    all_possible_states: bool | None = None
    all_possible_transitions: bool | None = None
    c1: float | None = None
    c2: float | None = None
    max_iterations: int | None = None
    num_memories: int | None = None
    epsilon: float | None = None
    period: int | None = None
    delta: float | None = None
    linesearch: str | None = None
    max_linesearch: int | None = None
    calibration_eta: float | None = None
    calibration_rate: float | None = None
    calibration_samples: int | None = None
    calibration_candidates: int | None = None
    calibration_max_trials: int | None = None
    pa_type: int | None = None
    c: float | None = None
    error_sensitive: bool | None = None
    averaging: bool | None = None
    variance: float | None = None
    gamma: float | None = None
    verbose: bool = False
    model_filename: PathLike | None = None
    keep_tempfiles: bool = False
    trainer_cls: Any = None
    n_jobs: int | None = -1
    class_weight: ClassWeight = None

    training_log_ = None

    def fit(
        self,
        X: Sequences,
        y: Labellings,
        X_dev: Sequences | None = None,
        y_dev: Labellings | None = None,
    ) -> Self:
        """Train. The accuracy on `X_dev` is logged, and does not change the model."""
        if (X_dev is None) != (y_dev is None):
            raise ValueError("give both X_dev and y_dev, or neither")
        trainer = self._new_trainer()
        if self.trainer_cls is None:
            model = self._fit_in_memory(trainer, X, y, X_dev, y_dev)
        else:
            model = self._fit_through(trainer, X, y, X_dev, y_dev)
        for name in _DERIVED:
            self.__dict__.pop(name, None)
        self.model_, self.training_log_ = model, getattr(trainer, "logparser", None)
        return self

    def predict(self, X: Sequences) -> list[list[Label]]:
        """A list of labels for each sequence."""
        return self._trained().predict(X)

    def predict_single(self, xseq: Any) -> list[Label]:
        """The labels of one sequence."""
        return self._trained()._fitted_model().predict([xseq])[0]

    def predict_marginals(self, X: Sequences) -> list[list[dict[Label, float]]]:
        """For each token of each sequence, a dict from label to probability."""
        model = self._trained()
        by_label = [
            [dict(zip(model.classes_, row, strict=True)) for row in marginals.tolist()]
            for marginals in model.predict_marginals(X)
        ]
        return Predictions(by_label)

    def predict_marginals_single(self, xseq: Any) -> list[dict[Label, float]]:
        """For each token of one sequence, a dict from label to probability."""
        return self.predict_marginals([xseq])[0]

    def score(self, X: Sequences, y: Labellings, sample_weight: Any = None) -> float:
        """The share of tokens that are labelled right."""
        return self._trained().score(X, y, sample_weight)

    @property
    def classes_(self) -> list[Label] | None:
        """The labels, in order of first appearance. Like all below, it is None before `fit`."""
        return list(self._trained().classes_) if self.__sklearn_is_fitted__() else None

    @property
    def size_(self) -> int | None:
        """The bytes of the model's CRFsuite file."""
        return len(_contents(self._trained())) if self.__sklearn_is_fitted__() else None

    @property
    def num_attributes_(self) -> int | None:
        """The number of `attributes_`."""
        names = self.attributes_
        return None if names is None else len(names)

    @property
    def attributes_(self) -> list[str] | None:
        """The attributes that have a weight other than 0."""
        weights = self.state_features_
        return None if weights is None else list(dict.fromkeys(name for name, _ in weights))

    @cached_property
    def state_features_(self) -> dict[tuple[str, Label], float] | None:
        """The weight of each (attribute, label)."""
        if not self.__sklearn_is_fitted__():
            return None
        model = self._trained()
        weights = model.coef_.tocoo()
        names = model.attributes_ or list(map(str, range(weights.shape[0])))
        return _by_name(names, weights.row, model.classes_, weights.col, weights.data)

    @cached_property
    def transition_features_(self) -> dict[tuple[Label, Label], float] | None:
        """The weight of each (previous label, label)."""
        if not self.__sklearn_is_fitted__():
            return None
        labels, weights = self._trained().classes_, self._trained().transitions_
        previous, current = np.nonzero(weights)
        return _by_name(labels, previous, labels, current, weights[previous, current])

    @cached_property
    def tagger_(self) -> Tagger | None:
        """The model as a `pycrfsuite.Tagger`."""
        return Tagger._of(self._trained()._fitted_model()) if self.__sklearn_is_fitted__() else None

    @cached_property
    def modelfile(self) -> FileResource:
        """Its `name` is `model_filename`, or else that of a temporary CRFsuite file."""
        if self.model_filename is not None or not self.__sklearn_is_fitted__():
            return FileResource(self.model_filename, self.keep_tempfiles)
        return FileResource(None, self.keep_tempfiles, _contents(self._trained()))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_") or self.model_filename is not None

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in super().__getstate__().items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if "modelfile" in state:  # it was pickled by sklearn-crfsuite
            file = state.pop("modelfile")
            state.pop("_tagger", None)
            state.pop("_info_cached", None)
            state["model_filename"] = None if file.auto else file.name
            if file.contents:
                with reporting_damage("the pickled model"):
                    node = as_node(SuiteFile.read(file.contents))
                state["model_"] = catalog.build(node, "the pickled model")
        super().__setstate__(state)

    def _trained(self) -> SuiteCRF:
        if not hasattr(self, "model_"):
            if self.model_filename is None:
                raise NotFittedError("this CRF is not trained yet. Call fit first.")
            self.model_ = catalog.load(self.model_filename)
        return self.model_

    def _new_trainer(self) -> Any:
        values = {name: getattr(self, argument) for argument, name in _PARAMETERS.items()}
        params = {name: value for name, value in values.items() if value is not None}
        trainer_cls = self.trainer_cls or LinePerIterationTrainer
        return trainer_cls(algorithm=self.algorithm, params=params, verbose=self.verbose)

    def _fit_in_memory(
        self, trainer: BaseTrainer, X: Sequences, y: Labellings, X_dev: Any, y_dev: Any
    ) -> SuiteCRF:
        """The trainer only logs, so X and y may be anything that `ICRF` takes."""
        run = trainer._start(-1 if X_dev is None else _HELD_OUT)
        model = run.tagger.set_params(n_jobs=self.n_jobs, class_weight=self.class_weight)
        _, data = model._read(X, y, None)
        holdout = None
        if X_dev is not None:
            holdout = Holdout.of(data.survey.vectorizer.encode(X_dev), y_dev, data)
        fitted = model._keep(run.train(data, holdout), data, NO_FEATURES)._fitted_model()
        if self.model_filename is not None:
            _write(self.model_filename, model)
        run.stored(fitted.model, fitted.vectorizer.n_columns)
        return model

    def _fit_through(
        self, trainer: Any, X: Sequences, y: Labellings, X_dev: Any, y_dev: Any
    ) -> SuiteCRF:
        """A user's own trainer may override `append` and `train`, so it gets every call."""
        if self.class_weight is not None:
            raise ValueError("class_weight cannot be used with trainer_cls. Leave one out.")
        for xseq, yseq in zip(iterate(X), iterate(y, "y"), strict=True):
            trainer.append(xseq, yseq)
        if X_dev is not None:
            for xseq, yseq in zip(iterate(X_dev, "X_dev"), iterate(y_dev, "y_dev"), strict=True):
                trainer.append(xseq, yseq, _HELD_OUT)
        file = FileResource(self.model_filename, contents=b"")
        path = os.fspath(file.name or "")
        trainer.train(path, holdout=-1 if X_dev is None else _HELD_OUT)
        return catalog.load(path).set_params(n_jobs=self.n_jobs)


def _contents(model: SuiteCRF) -> bytes:
    fitted = model._fitted_model()
    marker = vars(model).get("_marker_")  # which carries any class weights
    carrier = marker and BiasCarrier(*marker)
    return as_suite_file(fitted.vectorizer, fitted.model, carrier).to_bytes()


def _write(path: PathLike, model: SuiteCRF) -> None:
    """In CRFsuite's format, unless that would lose arrays, integer labels or class weights."""
    has_arrays = model._fitted_model().vectorizer.n_numbered
    has_numbers = has_arrays or not all(isinstance(label, str) for label in model.classes_)
    if has_numbers or (model.class_weight and not vars(model).get("_marker_")):
        model.save(path)
        return
    with atomic_write(path) as file:
        file.write(_contents(model))


def _by_name(rows: Any, row: Any, columns: Any, column: Any, weights: Any) -> dict[Any, float]:
    pairs = zip(map(rows.__getitem__, row), map(columns.__getitem__, column), strict=True)
    return dict(zip(pairs, weights.tolist(), strict=True))
