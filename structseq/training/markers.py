"""Finding a flag in the training data that marks every token, or every first or last one."""

import numpy as np

from structseq.model.export import EVERY, FIRST, LAST, Marker
from structseq.training.shards import Shard
from structseq.training.survey import TrainingSet


def find_marker(data: TrainingSet) -> Marker | None:
    """A name with `:` or `=` is one value of a feature, and may be there by chance."""
    survey = data.survey
    n_sequences = sum(data.shards.map(_n_sequences))
    for place, count in {EVERY: survey.n_tokens, FIRST: n_sequences, LAST: n_sequences}.items():
        columns = np.flatnonzero(survey.counts == count).tolist()[:100]
        for column, name in zip(columns, survey.encoder.names(columns) or (), strict=False):
            if ":" not in name and "=" not in name and all(data.shards.map(_marks, column, place)):
                return Marker(name, place)
    return None


def _n_sequences(shard: Shard) -> int:
    return len(shard.rows.batch.firsts)


def _marks(shard: Shard, column: int, place: str) -> bool:
    """Whether the attribute is 1 at each such token, and absent elsewhere."""
    batch, sparse = shard.rows.batch, shard.rows.sparse
    if sparse is None:
        return False
    tokens = {EVERY: np.arange(batch.n_tokens), FIRST: batch.firsts, LAST: batch.lasts}[place]
    entries = np.flatnonzero(sparse.ids == column)
    found = np.searchsorted(sparse.indptr, entries, side="right") - 1
    all_ones = sparse.values is None or bool((sparse.values[entries] == 1).all())
    return all_ones and np.array_equal(found, tokens)
