"""What the labelled tokens of a training set use: which columns, and with which attributes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structseq._ext.attributes import seen_pairs
from structseq.data.labels import Label
from structseq.model.chain.constraints import check_obeyed
from structseq.model.chain.spaces import StateSpace, Uses
from structseq.training.corpus.shards import Shard
from structseq.training.corpus.survey import TrainingSet

UsesOf = Callable[[Shard], Uses]


@dataclass(frozen=True)
class TermUses:
    """Calling it gives the columns of one term that a shard's labels use."""

    space: StateSpace
    term: str

    def __call__(self, shard: Shard) -> Uses:
        return self.space.uses(shard.targets, shard.rows.batch)[self.term]


def label_uses(shard: Shard) -> Uses:
    """The uses of a term whose columns are the labels."""
    return Uses(*shard.targets.candidates())


class Seen(NamedTuple):
    """Some attributes get only the columns that their tokens use."""

    attributes: np.ndarray  # a mask
    uses: UsesOf


def count_columns(data: TrainingSet, uses: UsesOf, n_columns: int) -> np.ndarray:
    """How often each column is used."""
    return sum(data.shards.map(_columns_in, uses, n_columns), np.zeros(n_columns, np.int64))


def find_pairs(data: TrainingSet, seen: Seen, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
    """The attribute and the column of each pair that was seen."""
    parts: list[np.ndarray] = []  # each has rows of (attribute, column)
    for part in data.shards.map(_pairs_in, seen):
        parts.append(part)
        # Merging only when the rest outgrow the first keeps the work linear.
        if len(parts) > 1 and sum(map(len, parts[1:])) >= len(parts[0]):
            parts = [_merged(parts, n_columns)]
            data.resources.check_weights(len(parts[0]), at_least=True)
    attributes, columns = (parts[0] if len(parts) == 1 else _merged(parts, n_columns)).T
    return attributes, columns


def check_labels(data: TrainingSet, forbidden: np.ndarray) -> None:
    """Refuse training labels that take a forbidden step."""
    for _ in data.shards.map(_check_labels_in, forbidden, data.survey.classes):
        pass


def _check_labels_in(shard: Shard, forbidden: np.ndarray, classes: Sequence[Label]) -> None:
    with shard.origin.numbering():
        check_obeyed(forbidden, shard.targets, shard.rows.batch, classes)


def _columns_in(shard: Shard, uses: UsesOf, n_columns: int) -> np.ndarray:
    return np.bincount(uses(shard).columns, minlength=n_columns)


def _pairs_in(shard: Shard, seen: Seen) -> np.ndarray:
    rows, uses = shard.rows, seen.uses(shard)
    if seen.attributes[: rows.n_dense].any() or rows.sparse is None:
        entries = rows.all_sparse
    elif rows.mentioned:
        entries = rows.mentioned  # as in CRFsuite, a feature that is False has still been seen
    else:
        entries = rows.sparse
    order = np.argsort(uses.columns, kind="stable")
    return seen_pairs(
        indptr=entries.indptr,
        ids=entries.ids,
        wanted=seen.attributes.view(np.uint8),
        tokens=uses.tokens[order].astype(np.int64, copy=False),
        columns=uses.columns[order].astype(np.int64, copy=False),
    )


def _merged(parts: list[np.ndarray], n_columns: int) -> np.ndarray:
    attributes, columns = np.concatenate(parts).T
    keys = np.sort(attributes.astype(np.int64) * n_columns + columns)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return np.column_stack(np.divmod(keys, n_columns)).astype(np.int32)
