"""Chains whose states are the labels. Their loss is convex, so there is one optimum to find."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_number
from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq._util.seeds import Seed
from structseq.data.labels import Label, encode_labels, flatten
from structseq.taggers import sparse
from structseq.taggers.base import Labellings, Sequences
from structseq.taggers.constraints import (
    Constraints,
    check_constraints,
    check_obeyed,
    forbidden_pairs,
)
from structseq.taggers.exact import ExactTagger
from structseq.taggers.explanation import Explanation, explain
from structseq.taggers.objective import Data, Objective
from structseq.taggers.scoring import EDGES, TOKENS
from structseq.taggers.structure import Structure
from structseq.taggers.support import chain_terms, check_edge_features, edge_attributes, matching
from structseq.taggers.terms import Term, check_size
from structseq.taggers.validation import Validation
from structseq.training.optimize import OPTIMIZERS, Stopping, minimize


@dataclass(kw_only=True, eq=False, repr=False)
class ChainTagger(ExactTagger):
    """The arguments and attributes of `LogisticRegression`, `MEMM`, `IMEMM`, `CRF` and `ICRF`.

    Args:
        c1, c2: The loss is sum(-log p) + c1 * sum|w| + c2 * sum(w^2), over all weights.
        margin: In training, each wrong label's score is raised by this much (a softmax margin).
        constraints: "bio", "bioes", or forbidden (previous, current) pairs of labels, in which
            None is the start or the end.
        features: An extractor, such as `WordFeatures()`, that turns raw tokens into attributes.
        min_count: Attributes that occur less often get no weights.
        all_pairs: Whether an attribute has a weight for every label, or only for those that it
            was seen with. "auto" says yes for frequent attributes, and for all in a small model.
        optimizer: "lbfgs", which is OWL-QN if `c1 > 0`, or SciPy's own "L-BFGS-B".
        max_iter, tol: Stop after so many iterations, or when ten of them lower the loss by less
            than this share.
        patience: With validation data, stop after so many iterations below the best accuracy,
            and keep the best weights. None only records the accuracy.
        warm_start: Start from the last fit's weights. New attributes and labels are added.
        n_jobs: Threads; -1 is one for each core. Results do not depend on it.
        random_state: Has no effect, as nothing in these fits is random.

    Attributes:
        classes_: The labels, sorted.
        attributes_, coef_, transitions_: The attributes' names, and the weights.
        objective_, n_iter_, stop_reason_: The final loss, the iterations, and one of
            "converged", "max_iter", "validation" and "line search".
        history_: The `objective`, and any `validation` accuracy, after each iteration.
    """

    c1: float = 0.0
    c2: float = 1.0
    margin: float = 0.0
    constraints: Constraints = None
    features: Any = None
    min_count: int = 1
    all_pairs: bool | str = "auto"
    optimizer: str = "lbfgs"
    max_iter: int = 2000
    tol: float = 1e-5
    patience: int | None = 30
    warm_start: bool = False
    n_jobs: int | None = -1
    random_state: Seed = None

    _local: ClassVar[bool] = False
    _has_edges: ClassVar[bool] = True

    def fit(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any = None,
        *,
        X_val: Sequences | None = None,
        y_val: Labellings | None = None,
    ) -> Self:
        """Learn from sequences and their labels. None is an unlabelled token; a set, a choice.

        `sample_weight` has a number for each sequence. A failure leaves the model as it was.
        """
        if (X_val is None) != (y_val is None):
            raise ValueError("give both X_val and y_val, or neither")
        with self._fitting():
            warm = bool(self.warm_start) and "classes_" in vars(self)
            earlier = self.classes_ if warm else None
            self._learn(self._read(X, y, sample_weight, warm), earlier, X_val, y_val)
        return self

    def predict_nbest(
        self, X: Sequences, n: int = 5, *, fixed: Labellings | None = None
    ) -> list[list[tuple[list[Label], float]]]:
        """For each sequence, its `n` likeliest `(labels, log_probability)`, best first."""
        rows = self._encode(X)
        found = self._infer(rows, self._fixed(fixed, rows.batch)).nbest(n)
        per_label = self._scorer.structure.per_label
        return [[(self._name(path // per_label), log_p) for path, log_p in each] for each in found]

    def explain(self, sequence: Any, position: int) -> Explanation:
        """Why the token at `position` gets its label, and not the next best."""
        rows = self._encode([sequence])
        check_integer("position", position, low=0, high=rows.batch.n_tokens - 1)
        best = self._name(self._decode(rows, None))
        others: list[Any] = [None] * len(best)
        others[position] = frozenset(self.classes_) - {best[position]}
        fixed = encode_labels(others, self.classes_)
        if self._infer(rows, fixed).log_partition()[0] == -np.inf:
            return Explanation(best[position], None, np.inf, [])
        rival = self._name(self._decode(rows, fixed))
        log_odds = float((self._log_likelihood(rows, best) - self._log_likelihood(rows, rival))[0])
        labellings = [encode_labels(each, self.classes_) for each in (best, rival)]
        evidence = explain(self._scorer.structure, self._terms, rows, labellings, log_odds)
        return Explanation(best[position], rival[position], log_odds, evidence)

    @property
    def coef_(self) -> sparse.csr_array:
        """The token weights, as a sparse (attributes, labels) matrix."""
        self._require("classes_")
        return self._terms[TOKENS].matrix[3:, : len(self.classes_)]

    @property
    def transitions_(self) -> np.ndarray:
        """The shared edge scores, as [previous, current]; -inf where forbidden."""
        self._require("classes_")
        k, forbidden = len(self.classes_), self._scorer.structure.forbidden
        scores = self._terms[EDGES].matrix[:1].toarray().reshape(k, k)
        return scores if forbidden is None else np.where(forbidden[:k, :k], -np.inf, scores)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in "c1", "c2", "tol":
            check_number(name, getattr(self, name), high=1e100)
        check_number("margin", self.margin, high=1e6)
        check_constraints(self.constraints)
        check_integer("min_count", self.min_count)
        check_choice("all_pairs", self.all_pairs, ("auto", True, False))
        check_choice("optimizer", self.optimizer, OPTIMIZERS)
        check_integer("max_iter", self.max_iter)
        if self.patience is not None:
            check_integer("patience", self.patience)
        check_choice("warm_start", self.warm_start, (True, False))
        check_choice("field_states", getattr(self, "field_states", False), (True, False))
        check_edge_features(getattr(self, "edge_features", None))

    def _learn(
        self, data: Data, earlier: list[Label] | None = None, X_val: Any = None, y_val: Any = None
    ) -> None:
        """Fit the weights; from the last fit's, if its labels are given as `earlier`."""
        structure = self._structure(data)
        terms = self._new_terms(structure, data)
        objective = Objective(structure, terms, data, self.c1, self.c2, self.margin, self.n_jobs)
        x, validation = np.zeros(len(objective)), None
        if earlier:
            x = self._earlier_weights(earlier, terms) / objective.scales
        if X_val is not None:
            rows = self._encode(X_val)
            truth = flatten(y_val, rows.batch, "y_val")
            validation = Validation(objective, rows, truth, self.classes_, self.patience)
        x = self._minimize(objective, x, validation)
        terms, dense = objective.weights_at(x), objective.scorer.dense
        del objective, validation  # make room
        self._adopt(terms, structure, dense)

    def _structure(self, data: Data) -> Structure:
        k, fields, forbidden = len(self.classes_), getattr(self, "field_states", False), None
        check_size((4 * k if fields else k) ** 2 // 2, f"There are {k:,} labels; use fewer.")
        if self.constraints is not None:
            forbidden = forbidden_pairs(self.constraints, self.classes_)
            check_obeyed(forbidden, data.targets, data.rows.batch, self.classes_)
        independent = not self._has_edges and forbidden is None
        return Structure(k, self._local, independent, forbidden, fields)

    def _new_terms(self, structure: Structure, data: Data) -> list[Term]:
        rows, extractor = data.rows, self.features_
        on_tokens = rows.counts >= self.min_count
        choice = getattr(self, "edge_features", None)
        on_edges = on_tokens & edge_attributes(choice, rows, structure.n_labels**2, extractor)
        if hasattr(extractor, "token_patterns"):
            on_tokens &= matching(rows, extractor.token_patterns())
        constants = [np.full(shape, self._has_edges) for shape in structure.shapes]
        constants[TOKENS][0] = True  # the bias; start and end scores count among the edges
        return chain_terms(structure, data, constants, (on_tokens, on_edges), self.all_pairs)

    def _earlier_weights(self, classes: list[Label], terms: list[Term]) -> np.ndarray:
        """The last fit's weights, in the order of the new terms'."""
        k, place = len(self.classes_), np.array(list(map(self.classes_.index, classes)))
        of_tokens = np.add.outer(k * np.arange(3), place).ravel()
        renumbered = of_tokens, np.add.outer(k * place, place).ravel()
        values = []
        for old, new, columns in zip(self._terms, terms, renumbered, strict=True):
            matrix = old._replace(columns=columns[old.columns], n_columns=k * k + 3 * k).matrix
            matrix.resize(max(len(old.indptr), len(new.indptr)), matrix.shape[1])
            values.append(matrix[new.rows, new.columns] if len(new.values) else new.values)
        return np.concatenate(values)

    def _stopping(self) -> Stopping:
        return Stopping(self.max_iter, self.tol, epsilon=self.tol)

    def _minimize(
        self, objective: Objective, x: np.ndarray, validation: Validation | None
    ) -> np.ndarray:
        self.history_: list[dict[str, float]] = []
        with progress(type(self).__name__) as advance, one_blas_thread():
            watch = self._watcher(validation, advance)
            outcome = minimize(
                objective, x, objective.l1, self._stopping(), self.optimizer, watch, self.n_jobs
            )
        x, value = validation.best if validation and validation.best else outcome[:2]
        self._report(outcome.reason, value, outcome.n_iter)
        return x

    def _watcher(self, validation: Validation | None, advance: Callable[[str], None]) -> Any:
        def watch(x: np.ndarray, value: float) -> str | None:
            self.history_.append({"objective": value})
            advance(f"loss {value:,.2f}")
            if validation is None:
                return None
            self.history_[-1]["validation"] = validation.accuracy(x, value)
            return "validation" if validation.exhausted else None

        return watch
