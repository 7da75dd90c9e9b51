"""`sklearn_crfsuite.CRF`."""

import time
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from structseq._util.checks import check_choice, check_integer, check_number
from structseq._util.files import PathLike
from structseq.catalog import load
from structseq.data.labels import Label, Labellings
from structseq.encoding.encoder import Sequences
from structseq.taggers.suite import SuiteCRF
from structseq.training.optimize import Stopping

_ALGORITHMS = "lbfgs", "l2sgd"
_REFUSED = "ap", "averaged-perceptron", "pa", "passive-aggressive", "arow"
_OF_OTHER_ALGORITHMS = "pa_type", "c", "error_sensitive", "averaging", "variance", "gamma"
_LINE_SEARCHES = "MoreThuente", "Backtracking", "StrongBacktracking"
_DERIVED = "state_features_", "transition_features_"


@dataclass(eq=False, repr=False)
class CRF(BaseEstimator):
    """CRFsuite's model and loss, with sklearn-crfsuite's arguments and defaults.

    "l2sgd" has the loss of "lbfgs" without `c1`, so it is solved by L-BFGS too. `linesearch` and
    `calibration_*` steer only the way to the optimum, and have no effect. The other algorithms
    have another loss, and are refused. `n_jobs` is new: the number of threads.

    Attributes:
        model_: The fitted `ICRF`, which offers n-best, explanations and `save`.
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
        start = time.perf_counter()
        model = self._new_model().fit(X, y, X_val=X_dev, y_val=y_dev)
        if self.model_filename is not None:
            model.save(self.model_filename)
        for name in _DERIVED:
            self.__dict__.pop(name, None)
        self.model_, self.training_log_ = model, _log(model, time.perf_counter() - start)
        for step in self.training_log_.iterations if self.verbose else ():
            accuracy = step.get("item_accuracy_float")
            held_out = "" if accuracy is None else f" accuracy={accuracy:.4f}"
            print(f"Iter {step['num']:<4} loss={step['loss']:.2f}{held_out}")
        return self

    def predict(self, X: Sequences) -> list[list[Label]]:
        """A list of labels for each sequence."""
        return self._trained().predict(X)

    def predict_single(self, xseq: Any) -> list[Label]:
        """The labels of one sequence."""
        return self._trained().predict([xseq])[0]

    def predict_marginals(self, X: Sequences) -> list[list[dict[Label, float]]]:
        """For each token of each sequence, a dict from label to probability."""
        model = self._trained()
        return [
            [dict(zip(model.classes_, row, strict=True)) for row in marginals.tolist()]
            for marginals in model.predict_marginals(X)
        ]

    def predict_marginals_single(self, xseq: Any) -> list[dict[Label, float]]:
        """For each token of one sequence, a dict from label to probability."""
        return self.predict_marginals([xseq])[0]

    def score(self, X: Sequences, y: Labellings) -> float:
        """The share of tokens that are labelled right."""
        return self._trained().score(X, y)

    @property
    def classes_(self) -> list[Label] | None:
        """The labels, in order of first appearance. Like all below, it is None before `fit`."""
        return list(self._trained().classes_) if self.__sklearn_is_fitted__() else None

    @property
    def size_(self) -> int | None:
        """The bytes of the model's weights and names."""
        if not self.__sklearn_is_fitted__():
            return None
        fitted = self._trained()._tagger()
        in_names = sum(len(name.encode()) + 8 for name in fitted.attributes_ or ())
        terms = fitted.model.terms.values()
        return in_names + sum(t.indptr.nbytes + t.columns.nbytes + t.values.nbytes for t in terms)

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

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_") or self.model_filename is not None

    def _trained(self) -> SuiteCRF:
        if not hasattr(self, "model_"):
            if self.model_filename is None:
                raise NotFittedError("this CRF is not trained yet. Call fit first.")
            self.model_ = load(self.model_filename)
        return self.model_

    def _new_model(self) -> SuiteCRF:
        algorithm = self._or("algorithm", "lbfgs")
        algorithm = algorithm.lower() if isinstance(algorithm, str) else algorithm
        if algorithm in _REFUSED:
            raise ValueError(
                f"algorithm={algorithm!r} is not offered. Use 'lbfgs', or for a large-margin "
                "model structseq.ICRF(margin=1.0)."
            )
        check_choice("algorithm", algorithm, _ALGORITHMS)
        for name in *_OF_OTHER_ALGORITHMS, "trainer_cls", *["c1"] * (algorithm == "l2sgd"):
            if getattr(self, name) is not None:
                raise ValueError(
                    f"{name} cannot be used with algorithm={algorithm!r}. Leave it out."
                )
        check_choice("linesearch", self._or("linesearch", _LINE_SEARCHES[0]), _LINE_SEARCHES)
        # Runs with c1 mostly end at max_iterations, so a longer memory than CRFsuite's only costs.
        memory = 6 if self.c1 else Stopping._field_defaults["memory"]
        stopping = (
            self._count("max_iterations", 2**31 - 1),
            self._amount("delta", 1e-5),
            self._count("period", 10),
            self._amount("epsilon", 1e-5),
            self._count("num_memories", memory, high=1000),
            self._count("max_linesearch", 20),
        )
        return SuiteCRF(
            c1=self._amount("c1", 0.0),
            c2=self._amount("c2", 1.0),
            min_freq=self._amount("min_freq", 0.0),
            all_pairs=bool(self.all_possible_states),
            all_transitions=bool(self.all_possible_transitions),
            stopping=stopping,
            patience=None,
            n_jobs=self.n_jobs,
        )

    def _or(self, name: str, default: Any) -> Any:
        return default if getattr(self, name) is None else getattr(self, name)

    def _amount(self, name: str, default: float) -> float:
        check_number(name, self._or(name, default))
        return float(self._or(name, default))

    def _count(self, name: str, default: int, high: float = np.inf) -> int:
        value = self._or(name, default)
        value = int(value) if isinstance(value, float) and value.is_integer() else value
        check_integer(name, value, high=high)
        return int(value)


def _by_name(rows: Any, row: Any, columns: Any, column: Any, weights: Any) -> dict[Any, float]:
    pairs = zip(map(rows.__getitem__, row), map(columns.__getitem__, column), strict=True)
    return dict(zip(pairs, weights.tolist(), strict=True))


def _log(model: SuiteCRF, seconds: float) -> SimpleNamespace:
    names = {"objective": "loss", "validation": "item_accuracy_float"}
    iterations = [
        {"num": number, **{names[name]: value for name, value in step.items()}}
        for number, step in enumerate(model.history_, 1)
    ]
    last = iterations[-1] if iterations else None
    return SimpleNamespace(iterations=iterations, last_iteration=last, training_seconds=seconds)
