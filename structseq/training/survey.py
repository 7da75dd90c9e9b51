"""The training set: checked, encoded, and counted before any model is made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from structseq._ext.attributes import MAX_VALUE, column_totals
from structseq.data.labels import (
    Label,
    Labellings,
    Targets,
    encode_labels,
    flatten,
    in_order,
    labels_in,
)
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.encoding.encoder import Encoder, Sequences
from structseq.model.terms import Terms

_LARGEST_WEIGHT = 1e100


@dataclass(frozen=True, eq=False)
class Survey:
    """What is known of a training set as a whole. The arrays have an entry for each attribute."""

    encoder: Encoder
    classes: tuple[Label, ...]
    n_tokens: int
    counts: np.ndarray  # of its occurrences
    sizes: np.ndarray  # the sums of its absolute values
    squares: np.ndarray  # the sums of its squared values
    all_ones: bool  # no attribute has another value
    n_dense: int  # as in `Rows`
    mean_weight: float  # of the sequences
    largest_weight: float

    @cached_property
    def units(self) -> np.ndarray | None:
        """Each attribute's typical size, unless all are 1. Training works in these units."""
        if self.all_ones:
            return None
        typical = self.sizes / np.maximum(self.counts, 1)
        return np.where(self.counts > 0, np.maximum(typical, 1 / MAX_VALUE), 1.0)

    @property
    def rounder(self) -> float:
        """Its last bit is the step of a grid on which every partial gradient is exact."""
        most = max(self.n_tokens, self.counts.max(initial=0))
        _, exponent = math.frexp(8 * most * self.largest_weight)
        return 1.5 * 2.0**exponent

    def weight_units(self, terms: Terms) -> np.ndarray:
        """For each weight of the terms, its attribute's unit."""
        units = np.ones(len(self.counts)) if self.units is None else self.units
        return _for_each_weight(terms, units, of_constants=1)

    def weight_counts(self, terms: Terms, of_constants: float) -> np.ndarray:
        """For each weight of the terms, its attribute's occurrences."""
        return _for_each_weight(terms, self.counts, of_constants)

    def weight_squares(self, terms: Terms) -> np.ndarray:
        """For each weight of the terms, the sum of its attribute's squared values, in its unit."""
        squares = self.squares if self.units is None else self.squares / self.units**2
        return _for_each_weight(terms, np.maximum(squares, 1), of_constants=self.n_tokens)


class TrainingSet(NamedTuple):
    """Encoded sequences, their labels and their weights."""

    survey: Survey
    rows: Rows
    targets: Targets
    sample_weight: np.ndarray


def learn_training_set(
    encoder: Encoder,
    X: Sequences,
    y: Labellings,
    sample_weight: Any,
    classes: Sequence[Label] = (),
    sort_classes: bool = True,
) -> TrainingSet:
    """Encode the data, adding its new attributes to the encoder and its new labels to `classes`."""
    encoder, rows = encoder.learn(X)
    if not rows.batch.n_tokens:
        raise ValueError("X has no tokens. Is it a generator that was already used?")
    entries = flatten(y, rows.batch)
    labels = labels_in(entries)
    if not labels:
        raise ValueError("y has no labels: every token is None")
    classes = list(dict.fromkeys([*classes, *labels]))
    if sort_classes:
        classes = in_order(classes)
    return _surveyed(encoder, classes, rows, encode_labels(entries, classes), sample_weight)


def encode_training_set(
    encoder: Encoder, X: Sequences, y: Labellings, sample_weight: Any, classes: Sequence[Label]
) -> TrainingSet:
    """Encode the data with only the attributes and labels that a model has already."""
    rows = encoder.encode(X)
    targets = encode_labels(flatten(y, rows.batch), classes)
    return _surveyed(encoder, classes, rows, targets, sample_weight)


def _surveyed(
    encoder: Encoder, classes: Sequence[Label], rows: Rows, targets: Targets, sample_weight: Any
) -> TrainingSet:
    weights = _checked_weights(sample_weight, rows.batch)
    counts, sizes, squares = _totals(rows)
    survey = Survey(
        encoder=encoder,
        classes=tuple(classes),
        n_tokens=rows.batch.n_tokens,
        counts=counts,
        sizes=sizes,
        squares=squares,
        all_ones=not rows.n_dense and rows.all_sparse.values is None,
        n_dense=rows.n_dense,
        mean_weight=weights.mean(),
        largest_weight=weights.max(),
    )
    return TrainingSet(survey, rows, targets, weights)


def _totals(rows: Rows) -> np.ndarray:
    """Each attribute's occurrences, and the sums of its absolute and squared values."""
    if rows.sparse is None:
        totals = np.zeros((3, rows.n_columns))
    else:
        totals = column_totals(rows.sparse.ids, rows.sparse.values, rows.n_columns)
    if rows.n_dense:
        totals = totals.copy()  # its three rows may be one
        of_dense = totals[:, : rows.n_dense]
        for block in rows.dense_blocks():
            sizes = np.abs(block)
            of_dense += (sizes > 0).sum(axis=0), sizes.sum(axis=0), np.square(sizes).sum(axis=0)
    return totals


def _checked_weights(sample_weight: Any, batch: Ragged) -> np.ndarray:
    if sample_weight is None:
        return np.ones(len(batch))
    weights = np.array(sample_weight, dtype=np.float64)
    if weights.shape != (len(batch),):
        raise ValueError(
            f"sample_weight needs a number for each of the {len(batch)} sequences; "
            f"its shape is {weights.shape}"
        )
    valid = (weights >= 0) & (weights <= _LARGEST_WEIGHT)  # false for NaN
    if not valid.all():
        number = np.flatnonzero(~valid)[0]
        raise ValueError(f"sample_weight[{number}] is {weights[number]}; it must be 0 to 1e100")
    if not weights[batch.lengths > 0].any():
        raise ValueError("every sample_weight is 0, which leaves nothing to learn from")
    return weights


def _for_each_weight(terms: Terms, of_attributes: np.ndarray, of_constants: float) -> np.ndarray:
    parts = []
    for term in terms.values():
        constants = np.full(term.n_constants, float(of_constants))
        of_rows = np.concatenate([constants, of_attributes[: term.n_attributes]])
        parts.append(np.repeat(of_rows, np.diff(term.indptr)))
    return np.concatenate(parts)
