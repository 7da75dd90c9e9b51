"""The two ways to train. A recipe fixes the network, and says what each epoch is to be."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from structseq.data.corpus import Corpus
from structseq.neural.lstm.batches import CutCorpus
from structseq.neural.lstm.design import Dropout, NetworkDesign, frequent_bigrams

History = list[dict[str, float]]

_PAPER_SIZE = 400
_PAPER_RATES = [0.1] * 5 + [0.03] * 10 + [0.01] * 10 + [0.003] * 10 + [0.001] * 10

_WORK = 7.5e11  # multiplications forward, over a whole fit: about two minutes of a core
_MOST_OVERRUN = 3  # times _WORK, with the side branches
_LEAST_EPOCHS, _MOST_EPOCHS = 2, 30
_SIZES = {0: 32, 5000: 64, 20_000: 128}  # by the symbols of the corpus
_EMBEDDINGS = {0: 32, 64: 64}  # by the width of the widest input
_DROPOUT_AN_EPOCH, _MOST_DROPOUT = 0.01, 0.3  # what is read only a few times is not memorised
_CROWDED = 8  # weights for each symbol, from which dropout is heavy
_HEAVY = Dropout(0.2, 0.3, 0.3, 0.2)
_MOST_BIGRAMS = 8000
_SIDE_SCALE = 0.3
_MOST_FLOATS = 2**26  # in a batch
_LEAST_STEPS = 10  # in an epoch; a tiny corpus is read several times
_POOL = 24  # batches
_LEAST_GAIN = 5e-4  # in nats a symbol


class Epoch(NamedTuple):
    """The learning rate moves in a line from `first_rate` to `last_rate`."""

    first_rate: float
    last_rate: float
    on_whole: bool = False  # learn from the held-out sequences too
    from_best: bool = False  # first go back to the weights that did best on them


class _Stages(NamedTuple):
    """How many epochs have a steady rate, and how many a falling one."""

    steady: int
    cooling: int
    stalled: bool  # the held-out loss ended the steady ones early


@dataclass(frozen=True)
class PaperRecipe:
    """Shibata and Heinz's: 45 epochs of SGD with momentum, at falling rates."""

    design: NetworkDesign
    epochs: int
    batch_size: int  # sequences
    rate: float = _PAPER_RATES[0]  # at most

    dropout = Dropout(joined=0.5, hidden=0.5)
    like_chainer = True  # which they used; from Keras's smaller start, SGD lags
    longest = 1024

    @classmethod
    def choose(cls, design: NetworkDesign, corpus: Corpus, epochs: int | None) -> "PaperRecipe":
        """A `design` of size 0 and `epochs` of None get the paper's values."""
        design = replace(design, size=design.size or _PAPER_SIZE, linear_piecewise=True)
        if design.has_bigrams:
            design = replace(design, bigrams=frequent_bigrams(corpus))
        batch_size = 96 if design.has_bigrams else 128
        return cls(design, epochs or len(_PAPER_RATES), batch_size)

    def next_epoch(self, history: History) -> Epoch | None:
        """Any other number of epochs than 45 stretches the schedule."""
        if len(history) == self.epochs:
            return None
        rate = min(_PAPER_RATES[len(history) * len(_PAPER_RATES) // self.epochs], self.rate)
        return Epoch(rate, rate)

    def batches(self, pieces: CutCorpus, rng: np.random.Generator) -> list[np.ndarray]:
        """The pieces in each batch of an epoch."""
        return pieces.by_count(self.batch_size, rng)

    def divisor(self, batch: np.ndarray) -> float:
        """The loss is summed over time, and averaged over the batch."""
        return len(batch)

    def largest_batch(self, corpus: Corpus) -> int:
        """The most positions in a batch, padding included."""
        n_rows = min(self.batch_size, len(corpus.codes))
        return n_rows * min(self.longest, int(corpus.lengths.max()))


@dataclass(frozen=True)
class DefaultRecipe:
    """Muon at a steady rate while the held-out loss falls, then at a rate that sinks to zero."""

    design: NetworkDesign
    epochs: int  # at most
    batch_size: int  # symbols
    dropout: Dropout
    rate: float = 0.015  # at most

    weight_decay = 0.15
    like_chainer = False
    longest = 256

    @classmethod
    def choose(cls, design: NetworkDesign, corpus: Corpus, epochs: int | None) -> "DefaultRecipe":
        """A `design` of size 0 and `epochs` of None get values that suit the corpus."""
        n = len(corpus.codes)
        if design.has_bigrams:
            design = replace(design, bigrams=frequent_bigrams(corpus, 2, _MOST_BIGRAMS))
        if design.architecture == "combined":
            design = replace(design, side_scale=_SIDE_SCALE)
        widest = max(design.n_codes, design.piecewise_width, design.attribute_width)
        size = design.size or _graded(_SIZES, n)
        design = replace(design, size=size, embedding=_graded(_EMBEDDINGS, widest))
        epochs = epochs or _affordable_epochs(design, n)
        batch_size = min(int(np.clip(n / 64, 64, 2048)), _MOST_FLOATS // design.floats + 1)
        return cls(design, epochs, batch_size, _default_dropout(design, n, epochs))

    def next_epoch(self, history: History) -> Epoch | None:
        """The epoch that follows these, if any."""
        done = len(history)
        stages = self._stages(history)
        if done < stages.steady:
            return Epoch(self.rate, self.rate)
        left = stages.steady + stages.cooling - done
        if left <= 0:
            return None
        return Epoch(
            first_rate=self.rate * left / stages.cooling,
            last_rate=self.rate * (left - 1) / stages.cooling,
            on_whole=done > 0 and left <= (stages.cooling + 1) // 2,
            from_best=stages.stalled and done == stages.steady,
        )

    def batches(self, pieces: CutCorpus, rng: np.random.Generator) -> list[np.ndarray]:
        """The pieces in each batch of an epoch."""
        batches: list[np.ndarray] = []
        while len(batches) < _LEAST_STEPS:
            batches += pieces.by_symbols(self.batch_size, _POOL, rng)
        return batches

    def divisor(self, batch: np.ndarray) -> float:
        """Every symbol weighs the same, whatever batch it falls in."""
        return self.batch_size

    def largest_batch(self, corpus: Corpus) -> int:
        """About the most positions in a batch, padding included."""
        return 2 * self.batch_size + min(self.longest, int(corpus.lengths.max()))

    def _stages(self, history: History) -> _Stages:
        steady = self.epochs // 2
        best, best_loss = 0, np.inf
        for epoch, record in enumerate(history[:steady], start=1):
            if record["validation"] < best_loss - _LEAST_GAIN:
                best, best_loss = epoch, record["validation"]
            elif epoch - best >= max(2, best // 2):
                return _Stages(steady=epoch, cooling=max(2, best // 2), stalled=True)
        return _Stages(steady=steady, cooling=self.epochs - steady, stalled=False)


Recipe = PaperRecipe | DefaultRecipe


def _graded(values: dict[int, int], amount: int) -> int:
    """The value of the highest key that `amount` reaches."""
    return values[max(least for least in values if least <= amount)]


def _affordable_epochs(design: NetworkDesign, n_symbols: int) -> int:
    """Side branches are free, so that architectures compare fairly, unless they dwarf the rest."""
    trunk = replace(design, architecture="simple").multiplications
    cost = n_symbols * max(trunk, design.multiplications / _MOST_OVERRUN)
    return int(np.clip(_WORK / cost, _LEAST_EPOCHS, _MOST_EPOCHS))


def _default_dropout(design: NetworkDesign, n_symbols: int, epochs: int) -> Dropout:
    if design.multiplications >= _CROWDED * n_symbols:
        return _HEAVY
    rate = min(_DROPOUT_AN_EPOCH * epochs, _MOST_DROPOUT)
    outer = rate / 2 if design.scales else 0.0  # attributes make a sequence easy to recognise
    return Dropout(embedding=outer, between=rate, joined=rate, hidden=outer)
