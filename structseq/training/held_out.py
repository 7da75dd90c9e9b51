"""Holding sequences out of training, and comparing models on them.

Models are compared by the probability that their marginals give the right labels. Unlike the
likelihood of whole labellings, that needs no normaliser. It is also what prediction gives, so it
shows a sampler that cannot find the labels as well as weights that are wrong.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from structseq.data.labels import Targets
from structseq.data.rows import Rows, SparseRows
from structseq.data.sequences import Ragged
from structseq.training.pieces import Origin
from structseq.training.shards import InMemory, Shard
from structseq.training.survey import Survey, TrainingSet

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT_TOKENS = 4000
_N_FOLDS = 5
_LEAST_SEQUENCES = 2 * _N_FOLDS
_BLOCKS = 20  # of which a large corpus gives its folds the start of each
_FLOOR = 1e-3  # added to each probability, as a short run of a sampler may give a label 0
_CLEAR = 2.0  # standard errors


class Sample(NamedTuple):
    """Some labelled sequences, and their weights."""

    rows: Rows
    targets: Targets
    sample_weight: np.ndarray

    @classmethod
    def of(cls, data: TrainingSet, sequences: np.ndarray) -> Self:
        """These sequences of a training set."""
        rows = data.rows
        tokens, offsets = _runs(rows.batch.offsets, sequences)
        sparse = None
        if rows.sparse is not None:
            entries, indptr = _runs(rows.sparse.indptr, tokens)
            values = None if rows.sparse.values is None else rows.sparse.values[entries]
            sparse = SparseRows(indptr, rows.sparse.ids[entries], values)
        arrays = None if rows.arrays is None else [rows.arrays[number] for number in sequences]
        return cls(
            rows=Rows(Ragged(offsets), rows.n_columns, sparse, arrays, rows.n_dense),
            targets=Targets(data.targets.codes[tokens], data.targets.allowed),
            sample_weight=data.sample_weight[sequences],
        )

    def as_training_set(self, survey: Survey) -> TrainingSet:
        """It keeps the survey of the whole, so that the same weights exist."""
        shard = Shard(self.rows, self.targets, self.sample_weight, Origin())
        return TrainingSet(survey, InMemory([shard]))

    def losses(self, marginals: np.ndarray, floor: float = _FLOOR) -> np.ndarray:
        """For each sequence, its weight times the sum over its tokens of -log p(y_t | x)."""
        batch, targets = self.rows.batch, self.targets
        right = (marginals * targets.allowed[targets.codes]).sum(axis=1)
        of_tokens = np.log((1 + floor) / (right + floor))
        sequences = np.repeat(np.arange(len(batch)), batch.lengths)
        return self.sample_weight * np.bincount(sequences, of_tokens, len(batch))

    def per_token(self, losses: np.ndarray) -> float:
        return float(losses.sum() / (self.sample_weight * self.rows.batch.lengths).sum())


class Fold(NamedTuple):
    """The numbers of the sequences to train on, and of those to hold out."""

    training: list[int]
    held_out: list[int]


def shuffled_sequences(data: TrainingSet, rng: np.random.Generator) -> np.ndarray:
    """The numbers of the sequences that have tokens and weight, in random order."""
    return rng.permutation(np.flatnonzero(data.sample_weight * data.rows.batch.lengths))


def can_split(data: TrainingSet) -> bool:
    return int(np.count_nonzero(data.sample_weight * data.rows.batch.lengths)) >= _LEAST_SEQUENCES


def split(data: TrainingSet, seed: int) -> tuple[TrainingSet, Sample]:
    """The sequences to train on, and those to hold out."""
    order = shuffled_sequences(data, np.random.default_rng(seed))
    if not can_split(data):
        raise ValueError(
            f"choosing on held-out data needs {_LEAST_SEQUENCES} sequences or more, and there are "
            f"{len(order)}. Give the model's size yourself."
        )
    n_tokens = np.cumsum(data.rows.batch.lengths[order])
    n_enough = np.searchsorted(n_tokens, _MOST_HELD_OUT_TOKENS) + 1
    n_held = min(int(_HELD_OUT_SHARE * len(order)), n_enough)
    kept = Sample.of(data, np.sort(order[n_held:]))
    return kept.as_training_set(data.survey), Sample.of(data, order[:n_held])


def folds(lengths: Sequence[int], most_tokens: int) -> Iterator[Fold]:
    """The folds of a cross-validation, among sequences with about `most_tokens` in all at most.

    Neighbours are held out together, since they often come from one document, as new text does not.
    """
    if len(lengths) < _LEAST_SEQUENCES:
        return
    share = most_tokens / max(sum(lengths), most_tokens)
    blocks = np.array_split(np.arange(len(lengths)), min(_BLOCKS, len(lengths)))
    blocks = [block[: math.ceil(share * len(block))] for block in blocks]
    for fold in range(_N_FOLDS):
        held_out = np.concatenate(blocks[fold::_N_FOLDS])
        yield Fold(np.setdiff1d(np.concatenate(blocks), held_out).tolist(), held_out.tolist())


def clearly_lower(losses: np.ndarray, others: np.ndarray, by: float = 0.0) -> bool:
    """Whether the sum of `losses` is `by` below that of `others`, and more than chance explains."""
    gains = others - losses
    return bool(gains.sum() > max(by, _CLEAR * gains.std() * np.sqrt(len(gains))))


def _runs(bounds: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places from bounds[i] up to bounds[i + 1] for each chosen i, and their new bounds."""
    sizes = bounds[chosen + 1] - bounds[chosen]
    new_bounds = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)
    shifts = np.repeat(bounds[chosen] - new_bounds[:-1], sizes)
    return shifts + np.arange(new_bounds[-1]), new_bounds
