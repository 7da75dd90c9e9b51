"""Finding a flag in the training data that marks every token, or every first or last one."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from structseq.model.chain.export import EVERY, FIRST, LAST, BiasCarrier
from structseq.training.corpus.shards import Shard
from structseq.training.corpus.survey import TrainingSet

# Only a name can tell that new data will have the flag too: another may be there by chance.
_NAMES = {EVERY: "bias", FIRST: "bos|first|start", LAST: "eos|last|end"}
_MOST_CANDIDATES = 100


def find_marker(data: TrainingSet) -> BiasCarrier | None:
    """A flag whose name says where it stands, such as `bias` or `__BOS__`, and which does."""
    for candidate in _candidates(data):
        name, place = candidate.marker
        is_named = re.fullmatch(rf"[\W_]*({_NAMES[place]})[\W_]*", name, re.IGNORECASE)
        if is_named and candidate.holds_in(data):
            return candidate.marker
    return None


def has_marker(data: TrainingSet, marker: BiasCarrier) -> bool:
    return any(each.marker == marker and each.holds_in(data) for each in _candidates(data))


class _Candidate(NamedTuple):
    """An attribute that occurs as often as a marker would."""

    marker: BiasCarrier
    column: int

    def holds_in(self, data: TrainingSet) -> bool:
        return all(data.shards.map(_marks, self.column, self.marker.place))


def _candidates(data: TrainingSet) -> Iterator[_Candidate]:
    survey = data.survey
    n_sequences = sum(data.shards.map(_n_sequences))
    for place, count in {EVERY: survey.n_tokens, FIRST: n_sequences, LAST: n_sequences}.items():
        columns = np.flatnonzero(survey.counts == count)[:_MOST_CANDIDATES].tolist()
        for column, name in zip(columns, survey.vectorizer.names(columns) or (), strict=False):
            yield _Candidate(BiasCarrier(name, place), column)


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
