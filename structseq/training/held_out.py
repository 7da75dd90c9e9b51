"""Holding sequences out of training, and comparing models on them.

Models are compared by the probability that their marginals give the right labels. Unlike the
likelihood of whole labellings, that needs no normaliser. It is also what prediction gives, so it
shows a sampler that cannot find the labels as well as weights that are wrong.
"""

from typing import NamedTuple, Self

import numpy as np

from structseq._util.errors import InputError
from structseq.data.labels import Targets
from structseq.data.rows import Rows
from structseq.training.corpus.pieces import Origin
from structseq.training.corpus.shards import InMemory, Shard
from structseq.training.corpus.survey import Survey, TrainingSet

_HELD_OUT_SHARE = 0.2
_MOST_HELD_OUT_TOKENS = 4000
_LEAST_SEQUENCES = 10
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
        tokens = data.rows.batch.tokens_of(sequences)
        return cls(
            rows=data.rows.of_sequences(sequences),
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


def shuffled_sequences(data: TrainingSet, rng: np.random.Generator) -> np.ndarray:
    """The numbers of the sequences that have tokens and weight, in random order."""
    return rng.permutation(np.flatnonzero(data.sample_weight * data.rows.batch.lengths))


def can_split(data: TrainingSet) -> bool:
    return int(np.count_nonzero(data.sample_weight * data.rows.batch.lengths)) >= _LEAST_SEQUENCES


def split(data: TrainingSet, seed: int) -> tuple[TrainingSet, Sample]:
    """The sequences to train on, and those to hold out."""
    order = shuffled_sequences(data, np.random.default_rng(seed))
    if not can_split(data):
        raise InputError(
            f"choosing on held-out data needs {_LEAST_SEQUENCES} sequences or more, and there are "
            f"{len(order)}. Give the settings yourself."
        )
    n_tokens = np.cumsum(data.rows.batch.lengths[order])
    n_enough = np.searchsorted(n_tokens, _MOST_HELD_OUT_TOKENS) + 1
    n_held = min(int(_HELD_OUT_SHARE * len(order)), n_enough)
    kept = Sample.of(data, np.sort(order[n_held:]))
    return kept.as_training_set(data.survey), Sample.of(data, order[:n_held])


def clearly_lower(losses: np.ndarray, others: np.ndarray, by: float = 0.0) -> bool:
    """Whether the sum of `losses` is `by` below that of `others`, and more than chance explains."""
    gains = others - losses
    return bool(gains.sum() > max(by, _CLEAR * gains.std() * np.sqrt(len(gains))))
