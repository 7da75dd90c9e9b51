"""The spans that labels mark, and the probability of each: its label and both its ends.

With chunk tags a span is as in conlleval. With other labels it is a run of one label: a field.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from structseq import _ext
from structseq.data.labels import Label
from structseq.data.rows import Rows
from structseq.data.runs import Runs, TagSet
from structseq.data.sequences import Ragged, bounds_of, ranges
from structseq.data.tags import BARE_TYPE, OUTSIDE, are_chunks, tags_of
from structseq.engine.inference import check_possible
from structseq.model.chain.model import ChainModel, ChainPosterior
from structseq.model.protocols import Posterior

if TYPE_CHECKING:
    from structseq._ext.portable import ModelBatch


class _Stretches(NamedTuple):
    """Spans with their neighbours, as the kernel's `stretches_of` gives them."""

    firsts: np.ndarray
    offsets: np.ndarray  # into `codes`
    codes: np.ndarray
    bounds: np.ndarray


class ScoredSpans(NamedTuple):
    """Span k is the tokens `firsts[k]` to `stops[k] - 1` of a batch, with a label's number."""

    firsts: np.ndarray
    stops: np.ndarray
    labels: np.ndarray
    probabilities: np.ndarray

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(column[chosen] for column in self))


NO_SPANS = ScoredSpans._make([*np.empty((3, 0), np.int64), np.empty(0)])


class Marking(TagSet):
    """How some labels mark spans. Labels are their places in `classes`.

    Unless they are chunk tags, each but `outside` is the type of a span.

    Attributes:
        types: The type of the span that each label is part of; None outside any.
    """

    def __init__(self, classes: Sequence[Label], outside: Label = "O") -> None:
        tags = list(tags_of(classes, None if are_chunks(classes) else outside).values())
        self.types = [None if tag == OUTSIDE else tag.type or BARE_TYPE for tag in tags]
        super().__init__(tags)

    def probabilities(
        self, posterior: Posterior, labels: np.ndarray, runs: Runs, batch: Ragged
    ) -> np.ndarray:
        """For each run, the probability of its labels, and that neither neighbour extends it.

        That is exact if the model is a chain of labels. For hidden states and for samplers it is
        an upper bound: the probability of the least likely of these tokens.
        """
        return self._probabilities(posterior, runs, labels, runs.firsts, batch, False)

    def probabilities_of(
        self,
        posterior: Posterior,
        runs: Runs,
        own: np.ndarray,
        batch: Ragged,
        may_go_on: bool = False,
    ) -> np.ndarray:
        """The same for runs that may overlap, whose `own` labels lie end to end.

        With `may_go_on`, it is the probability that a span begins with these labels.
        """
        places = bounds_of(runs.stops - runs.firsts)
        return self._probabilities(posterior, runs, own, places, batch, may_go_on)

    def best_runs(self, model: ChainModel, rows: Rows, n_jobs: int | None) -> ScoredSpans:
        """The spans on the best path, each with its first label. The states must be the labels."""
        if (short := model.decode_short_runs(rows, self.inside, self._allowed)) is not None:
            return ScoredSpans._make(map(np.array, zip(*short, strict=True))) if short else NO_SPANS
        batch, find = rows.batch, _ext.kernels.best_runs
        scores, probabilities = np.empty(len(batch)), np.empty(batch.n_tokens)
        labels, stops = np.empty((2, batch.n_tokens), np.int32)

        def work(kernel: "ModelBatch", start: int, stop: int) -> None:
            answers = scores, labels, stops, probabilities
            find(kernel, start, stop, self.inside, self._allowed, *answers)

        model.posterior(rows, None, n_jobs).inference.each_block(work)
        check_possible(scores)
        firsts = np.flatnonzero(stops)
        stops = stops[firsts] + batch.offsets[batch.sequence_of(firsts)]
        return ScoredSpans(firsts, stops, labels[firsts], probabilities[firsts])

    @cached_property
    def _allowed(self) -> np.ndarray:
        """For each code of a stretch, 1 for the labels that it allows and 0 for the others."""
        alone = np.eye(len(self.types))
        return np.concatenate([alone, ~self.continues.T, ~self.continues])

    def _probabilities(
        self,
        posterior: Posterior,
        runs: Runs,
        labels: np.ndarray,
        places: np.ndarray,
        batch: Ragged,
        may_go_on: bool,
    ) -> np.ndarray:
        if not len(runs.firsts):
            return np.empty(0)
        labels, n_labels = np.asarray(labels, np.int64), len(self.types)
        stretches = _Stretches(
            *_ext.kernels.stretches_of(*runs, labels, places, batch.offsets, n_labels, may_go_on)
        )
        if isinstance(posterior, ChainPosterior) and not posterior.space.is_hidden:
            return _in_chain(posterior, stretches, self._allowed)
        each = posterior.marginals()[ranges(stretches.firsts, np.diff(stretches.offsets))]
        each = (each * self._allowed[stretches.codes]).sum(axis=1)
        return np.minimum.reduceat(each, stretches.offsets[:-1]).clip(0, 1)


def _in_chain(posterior: ChainPosterior, stretches: _Stretches, allowed: np.ndarray) -> np.ndarray:
    firsts, offsets, codes, bounds = stretches
    if posterior.space.n_states > posterior.space.n_labels:
        allowed = allowed.take(posterior.space.output_labels, axis=1)
    out, answer = np.empty(len(firsts)), _ext.kernels.stretch_probabilities

    def work(kernel: "ModelBatch", start: int, stop: int) -> None:
        answer(kernel, start, stop, bounds, firsts, offsets, codes, allowed, out)

    posterior.inference.each_block(work)
    return out
