"""What every tagger shares, whether its probabilities are exact or sampled."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from structseq import metrics
from structseq._util.parallel import thread_count
from structseq._util.seeds import Seed, check_seed
from structseq.data.labels import Label, Targets, encode_labels, flatten
from structseq.data.sequences import Ragged
from structseq.storage import Storable
from structseq.taggers.rows import Rows, iterate

Sequences = Iterable[Any]
Labellings = Iterable[Iterable[Any]]


class Tagger(Storable):
    """A model of p(y | x), where y has a label for each token of x."""

    features: Any
    n_jobs: int | None
    random_state: Seed
    classes_: list[Label]
    features_: Any

    def predict(self, X: Sequences, *, fixed: Labellings | None = None) -> list[list[Label]]:
        """A list of labels for each sequence.

        `fixed` has the shape of `y`: a label or a set of labels to keep to, or None for any.
        """
        rows = self._encode(X)
        codes = self._decode(rows, self._fixed(fixed, rows.batch))
        return rows.batch.split(self._name(codes))

    def predict_marginals(self, X: Sequences, *, fixed: Labellings | None = None) -> list[Any]:
        """p(y_t | x) as a (length, labels) array for each sequence. Columns follow `classes_`."""
        rows = self._encode(X)
        return rows.batch.split(self._marginals(rows, self._fixed(fixed, rows.batch)))

    def score(self, X: Sequences, y: Labellings) -> float:
        """The share of the labelled tokens that `predict` gets right."""
        return metrics.accuracy(y, self.predict(X))

    def _decode(self, rows: Rows, fixed: Targets | None) -> np.ndarray:
        return self._marginals(rows, fixed).argmax(axis=1)

    def _marginals(self, rows: Rows, fixed: Targets | None) -> np.ndarray:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        thread_count(self.n_jobs)
        check_seed(self.random_state)
        if self.features is not None and (
            isinstance(self.features, type) or not hasattr(self.features, "transform")
        ):
            raise TypeError(
                f"features must be an extractor such as WordFeatures(), not {self.features!r:.60}"
            )

    def _learn_features(self, X: Sequences) -> Sequences:
        """Check the arguments, fit any extractor, and give the attributes of X."""
        self._check_parameters()
        self.features_ = None
        if self.features is not None:
            from sklearn.base import clone

            X = list(iterate(X))
            self.features_ = clone(self.features).fit(X)
        return self._extract(X)

    def _encode(self, X: Sequences) -> Rows:
        raise NotImplementedError

    def _extract(self, X: Sequences) -> Sequences:
        extractor = self.features_
        if extractor is None:
            return X
        return getattr(extractor, "_stream", extractor.transform)(iterate(X))

    def _fixed(self, fixed: Labellings | None, batch: Ragged) -> Targets | None:
        if fixed is None:
            return None
        flat = flatten(fixed, batch, "fixed")
        targets = encode_labels(flat, self.classes_)
        for token in targets.unknown[:1]:
            raise ValueError(
                f"fixed, {batch.locate(token)}: the model has no label {flat[token]!r}"
            )
        return targets

    def _name(self, codes: np.ndarray) -> list[Label]:
        return list(map(self.classes_.__getitem__, codes.tolist()))


def read_weights(sample_weight: Any, batch: Ragged) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(batch))
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.shape != (len(batch),):
        raise ValueError(
            f"sample_weight needs a number for each of the {len(batch)} sequences; "
            f"its shape is {weights.shape}"
        )
    for number in np.flatnonzero(~((weights >= 0) & (weights <= 1e100)))[:1]:
        raise ValueError(f"sample_weight[{number}] is {weights[number]}; it must be 0 to 1e100")
    if not weights[batch.lengths > 0].any():
        raise ValueError("every sample_weight is 0, which leaves nothing to learn from")
    return weights
