"""The spans that labels mark, and the probability of each: its label and both its ends.

With chunk tags a span is as in conlleval. With other labels it is a run of one label: a field.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structseq import _ext
from structseq.data.labels import Label
from structseq.data.runs import Runs, TagSet
from structseq.data.sequences import Ragged, bounds_of, ranges
from structseq.data.tags import BARE_TYPE, OUTSIDE, are_chunks, tags_of
from structseq.model.chain.model import ChainPosterior
from structseq.model.protocols import Posterior

if TYPE_CHECKING:
    from structseq._ext.portable import ModelBatch


class _Stretches(NamedTuple):
    """Stretch k starts at token `firsts[k]`; its tokens may have the labels `allowed[codes]`."""

    firsts: np.ndarray
    offsets: np.ndarray  # into `codes`
    codes: np.ndarray
    allowed: np.ndarray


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
        own = labels[ranges(runs.firsts, runs.stops - runs.firsts)]
        return self.probabilities_of(posterior, runs, own, batch)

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
        if not len(runs.firsts):
            return np.empty(0)
        stretches = self._stretches(runs, own, batch, may_go_on)
        if isinstance(posterior, ChainPosterior) and not posterior.space.is_hidden:
            found = _in_chain(posterior, stretches, batch)
        else:
            each = posterior.marginals()[ranges(stretches.firsts, np.diff(stretches.offsets))]
            each = (each * stretches.allowed[stretches.codes]).sum(axis=1)
            found = np.minimum.reduceat(each, stretches.offsets[:-1])
        return found.clip(0, 1)

    def _stretches(self, runs: Runs, own: np.ndarray, batch: Ragged, may_go_on: bool) -> _Stretches:
        """Each run with its neighbours, which may have any label that keeps them out of it.

        Of n labels, code k allows label k, code k + n those that k does not continue, and code
        k + 2n those that do not continue k.
        """
        n = len(self.types)
        allowed = np.concatenate([np.eye(n, dtype=bool), ~self.continues.T, ~self.continues])
        has_before = ~np.isin(runs.firsts, batch.offsets)
        has_after = ~np.isin(runs.stops, batch.offsets) & (not may_go_on)
        firsts, stops = runs.firsts - has_before, runs.stops + has_after
        offsets = bounds_of(stops - firsts)
        codes = np.empty(offsets[-1], np.int32)
        codes[ranges(offsets[:-1] + has_before, runs.stops - runs.firsts)] = own
        before, after = offsets[:-1][has_before], offsets[1:][has_after] - 1
        codes[before] = n + codes[before + 1]
        codes[after] = 2 * n + codes[after - 1]
        return _Stretches(firsts.astype(np.int64), offsets, codes, allowed)


def _in_chain(posterior: ChainPosterior, stretches: _Stretches, batch: Ragged) -> np.ndarray:
    firsts, offsets, codes, allowed = stretches
    of_states = np.ascontiguousarray(allowed[:, posterior.space.output_labels], float)
    bounds = np.searchsorted(firsts, batch.offsets).astype(np.int64)
    out, answer = np.empty(len(firsts)), _ext.kernels.stretch_probabilities

    def work(kernel: "ModelBatch", start: int, stop: int) -> None:
        answer(kernel, start, stop, bounds, firsts, offsets, codes, of_states, out)

    posterior.inference.each_block(work)
    return out
