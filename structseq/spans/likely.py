"""Every span of at least a given probability, whether or not it is in the best labelling.

A span's tags are a first one, an inner one repeated, and a last one. It is no likelier than any of
its tags, or than its beginning. So beginnings are lengthened for as long as they are likely enough,
and of those that cover a token there are at most 1 / least, since they exclude each other.
"""

from typing import NamedTuple, Self

import numpy as np

from structseq._util.checks import check_memory
from structseq.data.runs import Runs
from structseq.data.sequences import Ragged, bounds_of
from structseq.model.protocols import Posterior
from structseq.model.runs import Marking, ScoredSpans

_BYTES_A_TAG = 64
_GROWTH = 4  # of the longest span that is tried, from one forward-backward to the next


class _Candidates(NamedTuple):
    firsts: np.ndarray
    lengths: np.ndarray
    first_tags: np.ndarray
    last_tags: np.ndarray

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in self))


def likely_spans(
    posterior: Posterior, marking: Marking, batch: Ragged, least: float
) -> ScoredSpans:
    """The spans, in no order and each with its first tag for a label."""
    is_likely = (posterior.marginals() >= least) & marking.inside
    goes_on = marking.continues & marking.continues.diagonal()
    inner_tags = np.where(goes_on.any(axis=1), goes_on.argmax(axis=1), -1)  # for each first tag
    limits = np.repeat(batch.offsets[1:], batch.lengths)  # where each token's sequence stops

    def probabilities(spans: _Candidates, may_go_on: bool = False) -> np.ndarray:
        check_memory(_BYTES_A_TAG * spans.lengths.sum(), "So many spans", "Raise the --threshold.")
        tags, bounds = (
            np.repeat(inner_tags[spans.first_tags], spans.lengths),
            bounds_of(spans.lengths),
        )
        tags[bounds[1:] - 1], tags[bounds[:-1]] = spans.last_tags, spans.first_tags
        runs = Runs(spans.firsts, spans.firsts + spans.lengths)
        return marking.probabilities_of(posterior, runs, tags, batch, may_go_on)

    def scored(spans: _Candidates) -> ScoredSpans:
        stops = spans.firsts + spans.lengths
        found = ScoredSpans(spans.firsts, stops, spans.first_tags, probabilities(spans))
        return found.take(found.probabilities >= least)

    def completed(beginnings: _Candidates, lengths: np.ndarray) -> _Candidates:
        """Each beginning at each of these lengths, with each last tag that is likely there."""
        longest = np.where(inner_tags[beginnings.first_tags] < 0, 2, lengths[-1])
        longest = np.minimum(longest, limits[beginnings.firsts] - beginnings.firsts)
        n_bytes = (_BYTES_A_TAG + len(inner_tags)) * len(longest) * len(lengths)
        check_memory(n_bytes, "So many spans", "Raise the --threshold.")
        rows, columns = np.nonzero(lengths <= longest[:, None])
        spans = beginnings.take(rows)._replace(lengths=lengths[columns])
        may_end = is_likely[spans.firsts + spans.lengths - 1] & marking.continues[spans.first_tags]
        rows, last_tags = np.nonzero(may_end)
        return spans.take(rows)._replace(last_tags=last_tags)

    firsts, tags = np.nonzero(is_likely)
    beginnings = _Candidates(firsts, np.ones_like(firsts), tags, tags)
    found, length = [scored(beginnings)], 1
    while len(beginnings.firsts):
        beginnings = beginnings.take(probabilities(beginnings, may_go_on=True) >= least)
        spans = completed(beginnings, np.arange(length + 1, _GROWTH * length + 1))
        found.append(scored(spans))
        length *= _GROWTH
        is_beginning = (spans.lengths == length) & (spans.last_tags == inner_tags[spans.first_tags])
        beginnings = spans.take(is_beginning)
    return ScoredSpans(*map(np.concatenate, zip(*found, strict=True)))
