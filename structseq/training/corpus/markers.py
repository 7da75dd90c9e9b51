"""Finding a flag in the training data that marks every token, or every first or last one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from structseq.model.chain.export import EVERY, FIRST, LAST, Marker
from structseq.training.corpus.shards import Shard
from structseq.training.corpus.survey import TrainingSet

_USUAL_NAME = re.compile(r"[\W_]*(bias|bos|eos|first|last|start|end)[\W_]*", re.IGNORECASE)
_ENOUGH_SEQUENCES = 20  # that a flag with another name is not there by chance
_MOST_CANDIDATES = 100


def find_marker(data: TrainingSet) -> Marker | None:
    """One with a usual name, if there is one. A name with `:` or `=` is just a feature's value."""
    candidates = list(_candidates(data))
    trusted = [each for each in candidates if _USUAL_NAME.fullmatch(each.marker.name)]
    if sum(data.shards.map(_n_sequences)) >= _ENOUGH_SEQUENCES:
        trusted += [each for each in candidates if not {":", "="} & set(each.marker.name)]
    return next((each.marker for each in trusted if each.holds_in(data)), None)


def has_marker(data: TrainingSet, marker: Marker) -> bool:
    return any(each.marker == marker and each.holds_in(data) for each in _candidates(data))


class _Candidate(NamedTuple):
    """An attribute that occurs as often as a marker would."""

    marker: Marker
    column: int

    def holds_in(self, data: TrainingSet) -> bool:
        return all(data.shards.map(_marks, self.column, self.marker.place))


def _candidates(data: TrainingSet) -> Iterator[_Candidate]:
    survey = data.survey
    n_sequences = sum(data.shards.map(_n_sequences))
    for place, count in {EVERY: survey.n_tokens, FIRST: n_sequences, LAST: n_sequences}.items():
        columns = np.flatnonzero(survey.counts == count)[:_MOST_CANDIDATES].tolist()
        for column, name in zip(columns, survey.vectorizer.names(columns) or (), strict=False):
            yield _Candidate(Marker(name, place), column)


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
