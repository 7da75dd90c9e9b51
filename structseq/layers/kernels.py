"""A padded batch on the CPU: its masked positions are dropped, and `Chain` does the rest."""

from typing import NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq.data.sequences import Ragged
from structseq.engine.chain import Chain
from structseq.engine.inference import check_possible
from structseq.layers.arguments import UNKNOWN


class SequenceLikelihoods(NamedTuple):
    """log p(labels) of each sequence, and the gradient of each in what it depends on."""

    value: np.ndarray  # (batch,)
    scores: np.ndarray  # (batch, time, labels)
    transitions: np.ndarray  # (batch, labels, labels)
    start: np.ndarray  # (batch, labels)
    end: np.ndarray  # (batch, labels)


class KernelChains:
    """The queries of a layer, on NumPy arrays. Forbidden steps have the weight `-inf`."""

    def __init__(
        self,
        scores: np.ndarray,
        transitions: np.ndarray,
        start: np.ndarray,
        end: np.ndarray,
        mask: np.ndarray,
    ) -> None:
        self.transitions, self.start, self.end, self.mask = transitions, start, end, mask
        self.shape, self.dtype = scores.shape, scores.dtype
        self.batch = Ragged.of_lengths(mask.sum(axis=1).tolist())
        self.unary = scores[mask].astype(np.float64)
        if not self.unary.max(initial=0.0) < np.inf:  # a NaN fails this too
            where = np.argwhere(mask[..., None] & ~(scores < np.inf))[0].tolist()
            raise InputError(f"scores{where} is {scores[*where]}; a score must be finite or -inf")

    def decode(self) -> np.ndarray:
        labels = np.full(self.mask.shape, UNKNOWN, np.int64)
        labels[self.mask] = self._chain(self.unary).viterbi().states
        return labels

    def marginals(self) -> np.ndarray:
        return self._padded(self._chain(self.unary).marginals())

    def log_likelihood(self, labels: np.ndarray) -> np.ndarray:
        """log Z of the paths that agree with the labels, less log Z of all paths."""
        free = self._chain(self.unary).log_partition()
        check_possible(free)
        return (self._chain(self._clamp(labels)).log_partition() - free).astype(self.dtype)

    def log_likelihood_with_gradient(self, labels: np.ndarray) -> SequenceLikelihoods:
        """The gradient of log Z is the marginals, so this is clamped less free marginals."""
        free = self._chain(self.unary)._pairs_by_sequence()
        unary = self._clamp(labels)
        log_z = self._chain(unary).log_partition()
        # Labels that are impossible have no marginals. Left free, they get a gradient of zero.
        impossible = np.repeat(log_z == -np.inf, self.batch.lengths)
        unary[impossible] = self.unary[impossible]
        clamped = self._chain(unary)._pairs_by_sequence()

        by_token = clamped.marginals - free.marginals
        return SequenceLikelihoods(
            value=(log_z - free.log_partition).astype(self.dtype),
            scores=self._padded(by_token),
            transitions=(clamped.pair_marginals - free.pair_marginals).astype(self.dtype),
            start=self._by_sequence(by_token[self.batch.firsts]),
            end=self._by_sequence(by_token[self.batch.lasts]),
        )

    def _chain(self, unary: np.ndarray) -> Chain:
        return Chain(unary, self.transitions, self.batch.lengths, start=self.start, end=self.end)

    def _clamp(self, labels: np.ndarray) -> np.ndarray:
        """The scores, with every label forbidden but the given one, where there is one."""
        n_labels = self.shape[2]
        wrong = self.mask & (labels != UNKNOWN) & ((labels < 0) | (labels >= n_labels))
        if wrong.any():
            where = np.argwhere(wrong)[0].tolist()
            raise InputError(
                f"labels{where} is {labels[*where]}; a label must be from 0 to {n_labels - 1}, "
                f"or {UNKNOWN} if it is unknown"
            )
        given = labels[self.mask][:, None]
        allowed = (given == UNKNOWN) | (given == np.arange(n_labels))
        return np.where(allowed, self.unary, -np.inf)

    def _padded(self, by_token: np.ndarray) -> np.ndarray:
        padded = np.zeros(self.shape, self.dtype)
        padded[self.mask] = by_token
        return padded

    def _by_sequence(self, rows: np.ndarray) -> np.ndarray:
        """Put rows of zeros, for the empty sequences, among those of the others."""
        result = np.zeros((len(self.batch), self.shape[2]), self.dtype)
        result[self.batch.lengths > 0] = rows
        return result
