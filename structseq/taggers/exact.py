"""Taggers that are one chain, so that their probabilities are exact."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from structseq._ext.attributes import Vocabulary
from structseq._util.checks import check_integer
from structseq.data.labels import Label, Targets, encode_labels, flatten, in_order, labels_in
from structseq.engine.inference import Inference
from structseq.taggers.base import Labellings, Sequences, Tagger, read_weights
from structseq.taggers.objective import Data
from structseq.taggers.rows import Columns, Rows, encode, iterate
from structseq.taggers.scoring import Scorer
from structseq.taggers.structure import Structure
from structseq.taggers.terms import Term
from structseq.training.optimize import MAX_ITER


class ExactTagger(Tagger):
    """Its fitted state is the attributes' columns, and the terms of one `Structure`."""

    _columns: Columns
    _terms: list[Term]
    _scorer: Scorer

    def log_likelihood(self, X: Sequences, y: Labellings) -> np.ndarray:
        """log p(y | x) of each sequence, summed over whatever a None or a set leaves open."""
        rows = self._encode(X)
        return self._log_likelihood(rows, flatten(y, rows.batch))

    def span_probability(self, sequence: Any, start: int, labels: Iterable[Any]) -> float:
        """The probability that the tokens from `start` on have these labels, all together."""
        rows = self._encode([sequence])
        check_integer("start", start, low=0)
        labels, length = list(iterate(labels, "labels")), rows.batch.n_tokens
        if (after := length - start - len(labels)) < 0:
            raise ValueError(f"{len(labels)} labels from {start} do not fit in {length} tokens")
        flat = flatten([[None] * start + labels + [None] * after], rows.batch, "labels")
        return float(np.exp(self._log_likelihood(rows, flat)[0]))

    @property
    def attributes_(self) -> list[str] | None:
        """The names of the attributes met in training; None if X held arrays."""
        self._require("classes_")
        return None if isinstance(self._columns, int) else self._columns.names()

    @property
    def _n_attributes(self) -> int:
        return self._columns if isinstance(self._columns, int) else len(self._columns)

    def _read(self, X: Sequences, y: Labellings, sample_weight: Any, warm: bool = False) -> Data:
        """Check the training data, and learn its attributes and labels; if `warm`, add them."""
        X = self._learn_features(X)
        columns = self._columns if warm else None
        if isinstance(columns, Vocabulary):
            columns = Vocabulary(*columns.arrays())  # a failed fit must leave the old one intact
        rows = encode(X, columns, grow=True)
        self._columns = rows.columns
        flat = flatten(y, rows.batch) if rows.batch.n_tokens else []
        if not flat:
            raise ValueError("X has no tokens. Is it a generator that was already used?")
        if not (labels := labels_in(flat)):
            raise ValueError("y has no labels: every token is None")
        self.classes_ = self._order([*self.classes_, *labels] if warm else labels)
        return Data(
            rows, encode_labels(flat, self.classes_), read_weights(sample_weight, rows.batch)
        )

    def _order(self, labels: list[Label]) -> list[Label]:
        return in_order(set(labels))

    def _encode(self, X: Sequences) -> Rows:
        self._require("classes_")
        return encode(self._extract(X), self._columns)

    def _infer(self, rows: Rows, targets: Targets | None = None) -> Inference:
        return self._scorer.infer(rows, targets, self.n_jobs)

    def _decode(self, rows: Rows, fixed: Targets | None) -> np.ndarray:
        path, per_label = self._infer(rows, fixed).viterbi()[0], self._scorer.structure.per_label
        return path if per_label == 1 else path // per_label

    def _marginals(self, rows: Rows, fixed: Targets | None) -> np.ndarray:
        n_labels, per_label = len(self.classes_), self._scorer.structure.per_label
        marginals = self._infer(rows, fixed).marginals(n_labels * per_label)
        return marginals if per_label == 1 else marginals.reshape(-1, n_labels, per_label).sum(2)

    def _log_likelihood(self, rows: Rows, flat: list[Any]) -> np.ndarray:
        targets = encode_labels(flat, self.classes_)
        unknown = targets.unknown
        targets.allowed[targets.codes[unknown]] = True
        clamped, free = (self._infer(rows, each).log_partition() for each in (targets, None))
        clamped[rows.batch.sequence_of(unknown)] = -np.inf
        with np.errstate(invalid="ignore"):
            return np.where(clamped > -np.inf, np.minimum(clamped - free, 0), -np.inf)

    def _adopt(self, terms: Sequence[Term], structure: Structure, dense: bool) -> None:
        self._terms = [term.without_zeros() for term in terms]
        self._scorer = Scorer.of_model(structure, self._terms, dense)

    def _report(self, reason: str, objective: float, n_iter: int) -> None:
        self.stop_reason_, self.objective_, self.n_iter_ = reason, objective, n_iter
        if reason == MAX_ITER:
            from sklearn.exceptions import ConvergenceWarning

            warnings.warn(
                f"{type(self).__name__} stopped at the limit of {n_iter} iterations, before it "
                "converged. Raise the limit, or the penalty.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _get_state(self) -> dict[str, Any]:
        state = super()._get_state()
        if "classes_" in state:
            columns = self._columns
            state["columns"] = columns if isinstance(columns, int) else columns.arrays()
            state["chain"] = [asdict(self._scorer.structure), self._terms, self._scorer.dense]
        return state

    def _set_state(self, state: dict[str, Any]) -> None:
        chain, columns = state.pop("chain", None), state.pop("columns", None)
        super()._set_state(state)
        if chain is not None:
            structure, terms = Structure(**chain[0]), [Term(*each) for each in chain[1]]
            self._columns = columns if isinstance(columns, int) else Vocabulary(*columns)
            structure.check(terms, len(self.classes_), self._n_attributes)
            self._terms, self._scorer = terms, Scorer.of_model(structure, terms, chain[2])
