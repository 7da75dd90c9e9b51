"""First weights for a hidden chain. No one kind of start suits all data, so they take turns."""

from collections.abc import Sequence

import numpy as np

from structseq.taggers.objective import Data
from structseq.taggers.scoring import EDGES, EMISSIONS, TOKENS
from structseq.taggers.structure import Structure
from structseq.taggers.terms import Term

_FIRM = 3.0  # a score that makes an outcome likely, and still lets training undo it
_SHAKE = 0.1


class Starts:
    """Draws weights, in their attributes' units, that are 0 for all chains but one."""

    def __init__(
        self, structure: Structure, terms: Sequence[Term], data: Data, rng: np.random.Generator
    ) -> None:
        self.structure, self.terms, self.rng = structure, terms, rng
        self.rows = [term.rows for term in terms]
        self.shares = data.rows.counts / data.rows.batch.n_tokens
        self.spread = 1 / np.sqrt(1 + self.shares.sum())  # so that a token's score varies by 1

    def draw(self, chain: int, number: int) -> np.ndarray:
        kinds = [self._random, self._remembering]
        if self.structure.chains[chain] >= self.structure.n_labels and chain == 0:
            kinds.insert(0, self._from_labels)
        values, parts = [], []
        for term, rows, blocks in zip(self.terms, self.rows, self.structure.blocks, strict=True):
            columns = term.columns - sum(blocks[:chain])
            own = (columns >= 0) & (columns < blocks[chain])
            parts.append((own, rows[own] - term.n_constants, columns[own]))
        drawn = kinds[number % len(kinds)](self.structure.chains[chain], [p[1:] for p in parts])
        for (own, *_), weights in zip(parts, drawn, strict=True):
            values.append(np.zeros(len(own)))
            values[-1][own] = weights
        return np.concatenate(values)

    # Each kind is given, for each term, the attribute (negative for a constant) and the column of
    # each weight.

    def _random(self, n: int, where: list[tuple[np.ndarray, ...]], size: float = 1.0) -> list:
        return [self.rng.normal(0, size * self.spread, len(columns)) for _, columns in where]

    def _from_labels(self, n: int, where: list[tuple[np.ndarray, ...]]) -> list:
        """Each state stands for a label. The spare ones go to labels at random."""
        k = self.structure.n_labels
        weights = self._random(n, where, _SHAKE if n == k else 1.0)
        of_state = np.append(np.arange(k), self.rng.integers(k, size=n - k))
        attributes, columns = where[EMISSIONS]
        weights[EMISSIONS] += (
            2 * _FIRM * ((attributes < 0) & (of_state[columns % n] == columns // n))
        )
        return weights

    def _remembering(self, n: int, where: list[tuple[np.ndarray, ...]]) -> list:
        """The chain begins in its first state, and stays, unless some attribute moves it on."""
        weights = self._random(n, where, 3 * _SHAKE)
        attributes, columns = where[TOKENS]
        weights[TOKENS] += _FIRM * ((attributes == -2) & (columns == 0))
        attributes, columns = where[EDGES]
        stays, moves = (columns % n == (columns // n + shift) % n for shift in (0, 1))
        weights[EDGES] += _FIRM * ((attributes < 0) & stays)
        if len(candidates := np.unique(attributes[attributes >= 0])):
            mover = attributes == self.rng.choice(candidates)
            weights[EDGES] += _FIRM * mover * (1.0 * moves - stays)
        return weights
