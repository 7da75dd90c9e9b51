"""Stochastic training of a student: attributes, a network and a chain, all together.

The loss of a sequence is log Z, less the score that its labels are expected to have. So its
gradient is the student's marginals less the target's. True labels give the target as in any CRF.
A teacher's marginals give it through `potentials_of`.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from structseq._util.parallel import one_blas_thread
from structseq._util.progress import progress
from structseq.data.sequences import Ragged, ranges
from structseq.engine.chain import Chain, Expectations
from structseq.neural.student.layers import Adam, Arrays, AttributeLayer, NetworkLayers
from structseq.neural.student.targets import CLOSED, potentials_of
from structseq.training.trainer import History

_BATCH_TOKENS, _LEAST_STEPS_AN_EPOCH = 1024, 20
_WANTED_TOKENS = 2_500_000  # read over a whole fit
_LEAST_EPOCHS, _MOST_EPOCHS = 4, 15
_NETWORK_RATE, _NETWORK_DECAY, _CHAIN_RATE = 3e-3, 0.05, 2e-2
_WARM_UP = 0.03  # the share of the steps over which the rates rise; they then fall to 0
_NEGLIGIBLE = 1e-9  # a slope that would lead to the slow, denormal numbers of single precision


@dataclass(frozen=True)
class Lessons:
    """What a student is to learn of each sequence.

    Attributes:
        is_taught: For each sequence, whether its labels are a teacher's.
        chances: For each token and label, the teacher's marginal, or 1 if the truth allows it.
        repeats: How often each sequence is read in an epoch, on average.
        forbidden: The steps that no labelling takes; the last row and column are the two ends.
    """

    batch: Ragged
    is_taught: np.ndarray
    chances: np.ndarray
    repeats: np.ndarray
    forbidden: np.ndarray


class StudentTraining:
    """`chain` holds the labels' `bias`, their `start` and `end` scores, and the `edges`."""

    def __init__(
        self, lessons: Lessons, attributes: AttributeLayer, network: NetworkLayers | None
    ) -> None:
        self._lessons, self._attributes, self._network = lessons, attributes, network
        self._closed = np.where(lessons.forbidden, CLOSED, 0.0)
        self._potentials = potentials_of(lessons.chances, self._closed[:-1, :-1], lessons.batch)
        true = lessons.batch.tokens_of(np.flatnonzero(~lessons.is_taught))
        self._potentials[true] = np.where(lessons.chances[true] > 0, 0, -np.inf)

        counts = lessons.chances.sum(axis=0, dtype=np.float64) + 1
        k = len(counts)
        self.chain = {
            "bias": np.log(counts / counts.max()) / 2,
            "start": np.zeros(k),
            "end": np.zeros(k),
            "edges": np.zeros((k, k)),
        }
        self._chain_optimizer = Adam(self.chain, _CHAIN_RATE)
        self._network_optimizer = Adam(
            network.weights if network else {}, _NETWORK_RATE, _NETWORK_DECAY
        )

    def run(self, n_epochs: int | None, rng: np.random.Generator) -> History:
        """Each epoch's `objective` is the share of the marginals that was misplaced."""
        lessons = self._lessons
        n_tokens = lessons.batch.lengths @ lessons.repeats
        n_epochs = n_epochs or int(np.clip(_WANTED_TOKENS / n_tokens, _LEAST_EPOCHS, _MOST_EPOCHS))
        size = int(min(_BATCH_TOKENS, n_tokens / _LEAST_STEPS_AN_EPOCH + 1))
        epochs = [list(self._batches(size, rng)) for _ in range(n_epochs)]
        n_steps = sum(map(len, epochs))
        done = (np.arange(n_steps) + 0.5) / n_steps
        rates = iter(np.minimum(done / _WARM_UP, (1 - done) / (1 - _WARM_UP)).tolist())
        history: History = []
        with progress("Student", n_steps) as advance, one_blas_thread():
            for batches in epochs:
                distance = 0.0
                for sequences in batches:
                    distance += self._step(sequences, next(rates))
                    advance(f"epoch {len(history) + 1} of {n_epochs}")
                history.append({"objective": float(distance / n_tokens)})
        return history

    def _batches(self, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """The sequences of each step of an epoch, with the taught ones first."""
        lessons, lengths = self._lessons, self._lessons.batch.lengths
        counts = (lessons.repeats + rng.random(len(lengths))).astype(np.int64) * (lengths > 0)
        order = rng.permutation(np.repeat(np.arange(len(lengths)), counts))
        for start, stop in Ragged.of_lengths(lengths[order].tolist()).blocks(size):
            if len(sequences := order[start:stop]):
                yield sequences[np.argsort(~lessons.is_taught[sequences], kind="stable")]

    def _step(self, sequences: np.ndarray, rate: float) -> float:
        lessons, network = self._lessons, self._network
        starts, stops = lessons.batch.offsets[sequences], lessons.batch.offsets[sequences + 1]
        lengths = stops - starts
        tokens = ranges(starts, lengths)
        scores = self._attributes.scores(tokens) + self.chain["bias"]
        if network is not None:
            scores += network.scores(tokens, lengths)
        n_taught = int(lessons.is_taught[sequences].sum())
        slopes, gradients = self.gradients(scores, self._potentials[tokens], lengths, n_taught)

        self._chain_optimizer.step(gradients, rate)
        single = slopes.astype(np.float32)
        self._attributes.step(single, rate)
        if network is not None:
            self._network_optimizer.step(network.gradients(single), rate)
        return np.abs(slopes).sum() / 2

    def gradients(
        self, scores: np.ndarray, potentials: np.ndarray, lengths: np.ndarray, n_taught: int
    ) -> tuple[np.ndarray, Arrays]:
        """The gradient in the token scores and in the chain. Taught sequences come first."""
        seam = lengths[:n_taught].sum()
        own = self._expectations(scores, lengths)
        true = self._expectations(scores[seam:] + potentials[seam:], lengths[n_taught:])
        edges = self._closed[:-1, :-1]
        taught = Chain(potentials[:seam], edges, lengths[:n_taught], n_jobs=1).expectations()
        slopes = own.marginals - np.concatenate([taught.marginals, true.marginals])
        slopes[np.abs(slopes) < _NEGLIGIBLE] = 0
        ends = np.cumsum(lengths)
        return slopes, {
            "bias": slopes.sum(axis=0),
            "start": slopes[ends - lengths].sum(axis=0),
            "end": slopes[ends - 1].sum(axis=0),
            "edges": own.pair_marginals - taught.pair_marginals - true.pair_marginals,
        }

    def _expectations(self, scores: np.ndarray, lengths: np.ndarray) -> Expectations:
        closed = self._closed
        start, end = self.chain["start"] + closed[-1, :-1], self.chain["end"] + closed[:-1, -1]
        edges = self.chain["edges"] + closed[:-1, :-1]
        return Chain(scores, edges, lengths, start=start, end=end, n_jobs=1).expectations()
