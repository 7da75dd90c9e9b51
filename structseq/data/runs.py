"""From tags to spans, for scores, training and prediction alike. A span is as in conlleval."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise, product
from typing import NamedTuple

import numpy as np

from structseq.data.schemes import continues
from structseq.data.sequences import Ragged
from structseq.data.tags import Tag


class Runs(NamedTuple):
    """The spans of a batch, in order. Span k is the tokens `firsts[k]` to `stops[k] - 1`."""

    firsts: np.ndarray
    stops: np.ndarray

    def all(self, holds: np.ndarray) -> np.ndarray:
        """For each span, whether something holds of all its tokens."""
        n_failures = np.concatenate([[0], np.cumsum(~holds)])
        return n_failures[self.firsts] == n_failures[self.stops]


class TagSet:
    """How some tags mark spans. A token's label is the place of its tag among them.

    Attributes:
        inside: Whether each tag is part of a span.
        continues: [previous, current] is true if the two tokens are in one span.
    """

    def __init__(self, tags: Sequence[Tag]) -> None:
        self.inside = np.array([tag.role != "O" for tag in tags], bool)
        self._continues = np.zeros((len(tags) + 1, len(tags) + 1), bool)
        self.continues = self._continues[:-1, :-1]
        by_type = defaultdict(list)
        for label, tag in enumerate(tags):
            by_type[tag.type].append(label)
        for labels in by_type.values():
            for previous, current in product(labels, repeat=2):
                self.continues[previous, current] = continues(tags[previous], tags[current])

    def opens(self, labels: np.ndarray, batch: Ragged) -> np.ndarray:
        """For each token and the end, whether no span goes on into it.

        The label after the last stands for any other.
        """
        opens = np.ones(batch.n_tokens + 1, bool)
        opens[1:-1] = ~self._continues[labels[:-1], labels[1:]]
        opens[batch.offsets] = True
        return opens

    def runs(self, labels: np.ndarray, batch: Ragged) -> Runs:
        cuts = np.flatnonzero(self.opens(labels, batch))
        kept = self.inside[labels[cuts[:-1]]]
        return Runs(cuts[:-1][kept], cuts[1:][kept])


def find_runs(sequences: Sequence[Sequence[Tag]]) -> list[list[tuple[int, int]]]:
    """For each sequence of tags, the first token and the stop of each of its spans."""
    batch = Ragged.of_lengths(list(map(len, sequences)))
    numbers = {tag: number for number, tag in enumerate(set(chain.from_iterable(sequences)))}
    labels = np.fromiter(map(numbers.get, chain.from_iterable(sequences)), int, batch.n_tokens)
    firsts, stops = TagSet(list(numbers)).runs(labels, batch)
    offsets = batch.offsets[batch.sequence_of(firsts)]
    runs = list(zip((firsts - offsets).tolist(), (stops - offsets).tolist(), strict=True))
    return [runs[start:stop] for start, stop in pairwise(firsts.searchsorted(batch.offsets))]
