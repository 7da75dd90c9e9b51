"""First weights for a hidden chain. No one kind of start suits all data, so they take turns."""

from collections.abc import Sequence

import numpy as np

from structseq.taggers.objective import Data
from structseq.taggers.scoring import EDGES, EMISSIONS, TOKENS
from structseq.taggers.structure import Structure
from structseq.taggers.terms import Term

Weights = list[np.ndarray]  # of each term
Where = list[tuple[np.ndarray, ...]]  # their attributes, negative for the constants, and columns

_START = -2  # the row of the start scores
_FIRM = 4.0  # a score that makes an outcome likely, and still lets training undo it
_SHAKE = 0.1


class Starts:
    """Draws weights for one chain at a time, in their attributes' units."""

    def __init__(
        self, structure: Structure, terms: Sequence[Term], data: Data, rng: np.random.Generator
    ) -> None:
        self.structure, self.terms, self.rng = structure, terms, rng
        self.rows = [term.rows for term in terms]
        per_token = data.rows.counts.sum() / data.rows.batch.n_tokens
        self.spread = 1 / np.sqrt(1 + per_token)  # so that a token's score varies by 1

    def draw(self, chain: int, number: int, settled: np.ndarray) -> np.ndarray:
        """Start `number`, on top of the `settled` weights of all that came before this chain."""
        kinds = [self._latching, self._counting, self._random]
        if self.structure.chains[chain] >= self.structure.n_labels and chain == 0:
            kinds.insert(0, self._from_labels)
        kind = kinds[number % len(kinds)]
        values, parts = [], []
        for term, rows, blocks in zip(self.terms, self.rows, self.structure.blocks, strict=True):
            columns = term.columns - sum(blocks[:chain])
            own = (columns >= 0) & (columns < blocks[chain])
            parts.append((own, rows[own] - term.n_constants, columns[own]))
        drawn = kind(self.structure.chains[chain], [p[1:] for p in parts])
        for (own, *_), weights in zip(parts, drawn, strict=True):
            values.append(np.zeros(len(own)))
            values[-1][own] = weights
        # States that stand for labels would have nothing to learn beside settled emissions.
        return np.concatenate(values) + (0 if kind == self._from_labels else settled)

    def _random(self, n: int, where: Where, size: float = _FIRM) -> Weights:
        return [self.rng.normal(0, size * self.spread, len(columns)) for _, columns in where]

    def _from_labels(self, n: int, where: Where) -> Weights:
        """Each state stands for a label. The spare ones go to labels at random."""
        k = self.structure.n_labels
        weights = self._random(n, where, _SHAKE if n == k else 1.0)
        of_state = np.append(np.arange(k), self.rng.integers(k, size=n - k))
        attributes, columns = where[EMISSIONS]
        weights[EMISSIONS] += (
            2 * _FIRM * ((attributes < 0) & (of_state[columns % n] == columns // n))
        )
        return weights

    def _latching(self, n: int, where: Where) -> Weights:
        """The chain stays where it is, until an attribute, one for each state, puts it there."""
        weights, (attributes, columns) = self._staying(n, where), where[EDGES]
        previous, current = np.divmod(columns, n)
        for state, setter in enumerate(self._some_attributes(attributes, n)):
            push = 1.0 * (current == state) - (current == previous)
            weights[EDGES] += _FIRM * (attributes == setter) * push
        return weights

    def _counting(self, n: int, where: Where) -> Weights:
        """The chain stays where it is, until one attribute moves it on to the next state."""
        weights, (attributes, columns) = self._staying(n, where), where[EDGES]
        previous, current = np.divmod(columns, n)
        for mover in self._some_attributes(attributes, 1):
            push = 1.0 * (current == (previous + 1) % n) - (current == previous)
            weights[EDGES] += _FIRM * (attributes == mover) * push
        return weights

    def _staying(self, n: int, where: Where) -> Weights:
        weights = self._random(n, where, 3 * _SHAKE)
        attributes, columns = where[TOKENS]
        weights[TOKENS] += _FIRM * ((attributes == _START) & (columns == 0))
        attributes, columns = where[EDGES]
        weights[EDGES] += _FIRM * ((attributes < 0) & (columns % n == columns // n))
        return weights

    def _some_attributes(self, attributes: np.ndarray, n: int) -> np.ndarray:
        return self.rng.permutation(np.unique(attributes[attributes >= 0]))[:n]
