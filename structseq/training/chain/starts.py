"""First weights for a hidden chain. No one kind of start suits all data, so they take turns."""

from typing import NamedTuple

import numpy as np

from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import (
    EDGES,
    EMISSIONS,
    N_TOKEN_CONSTANTS,
    START,
    TOKENS,
    HiddenStates,
)
from structseq.training.corpus.survey import Survey

_FIRM = 4.0  # a score that makes an outcome likely, and still lets training undo it
_SHAKE = 0.1


class _Places(NamedTuple):
    """Where one chain's weights are in a term."""

    mask: np.ndarray  # of the term's weights
    attributes: np.ndarray  # of each of those; negative for the constant rows
    columns: np.ndarray  # counted from the chain's first


_Where = dict[str, _Places]
_Weights = dict[str, np.ndarray]


class Starts:
    """Draws weights for one chain at a time, in their attributes' units."""

    def __init__(self, model: ChainModel, survey: Survey, rng: np.random.Generator) -> None:
        assert isinstance(model.space, HiddenStates)
        self.space, self.terms, self.rng = model.space, model.terms, rng
        self.n_chains = len(self.space.chains)
        self.begins_from_labels = self.space.chains[0] >= self.space.n_labels
        self._where = [self._places(chain) for chain in range(self.n_chains)]
        per_token = survey.n_entries / survey.n_tokens
        self._spread = 1 / np.sqrt(1 + per_token)  # so that a token's score varies by 1

    def draw(self, chain: int, number: int, settled: np.ndarray) -> np.ndarray:
        """Start `number`, on top of the `settled` weights of all that came before this chain."""
        n_states, where = self.space.chains[chain], self._where[chain]
        kinds = [self._latching, self._counting, self._random]
        if chain == 0 and self.begins_from_labels:
            kinds.insert(0, self._from_labels)
        kind = kinds[number % len(kinds)]
        drawn = kind(n_states, where)
        weights = np.zeros(len(settled))
        mask = np.concatenate([places.mask for places in where.values()])
        weights[mask] = np.concatenate(list(drawn.values()))
        if kind == self._from_labels:
            return weights  # beside settled emissions, such states would have nothing to learn
        return weights + settled

    def _places(self, chain: int) -> _Where:
        where = {}
        for name, term in self.terms.items():
            sizes = self.space.blocks[name]
            columns = term.columns - sum(sizes[:chain])
            mask = (columns >= 0) & (columns < sizes[chain])
            where[name] = _Places(mask, term.rows[mask] - term.n_constants, columns[mask])
        return where

    def _random(self, n: int, where: _Where, size: float = _FIRM) -> _Weights:
        deviation = size * self._spread
        return {name: self.rng.normal(0, deviation, len(at.columns)) for name, at in where.items()}

    def _from_labels(self, n: int, where: _Where) -> _Weights:
        """Each state stands for a label. The spare ones go to labels at random."""
        k, at = self.space.n_labels, where[EMISSIONS]
        weights = self._random(n, where, _SHAKE if n == k else 1.0)
        label_of = np.append(np.arange(k), self.rng.integers(k, size=n - k))
        label, state = np.divmod(at.columns, n)
        weights[EMISSIONS][(at.attributes < 0) & (label_of[state] == label)] += 2 * _FIRM
        return weights

    def _latching(self, n: int, where: _Where) -> _Weights:
        """The chain stays where it is, until an attribute, one for each state, puts it there."""
        weights = self._staying(n, where)
        for state, setter in enumerate(self._some_attributes(where[EDGES], n)):
            _redirect(weights[EDGES], where[EDGES], setter, np.full(n, state))
        return weights

    def _counting(self, n: int, where: _Where) -> _Weights:
        """The chain stays where it is, until one attribute moves it on to the next state."""
        weights = self._staying(n, where)
        for mover in self._some_attributes(where[EDGES], 1):
            _redirect(weights[EDGES], where[EDGES], mover, (np.arange(n) + 1) % n)
        return weights

    def _staying(self, n: int, where: _Where) -> _Weights:
        """The chain begins in state 0, and stays in whatever state it is in."""
        weights, tokens, edges = self._random(n, where, 3 * _SHAKE), where[TOKENS], where[EDGES]
        is_start = tokens.attributes == START - N_TOKEN_CONSTANTS
        weights[TOKENS][is_start & (tokens.columns == 0)] += _FIRM
        previous, current = np.divmod(edges.columns, n)
        weights[EDGES][(edges.attributes < 0) & (current == previous)] += _FIRM
        return weights

    def _some_attributes(self, at: _Places, n: int) -> np.ndarray:
        return self.rng.permutation(np.unique(at.attributes[at.attributes >= 0]))[:n]


def _redirect(weights: np.ndarray, at: _Places, attribute: int, goals: np.ndarray) -> None:
    """Where the attribute occurs, make each state i go to `goals[i]`, and not stay."""
    previous, current = np.divmod(at.columns, len(goals))
    leaves = (at.attributes == attribute) & (goals[previous] != previous)
    weights[leaves & (current == goals[previous])] += _FIRM
    weights[leaves & (current == previous)] -= _FIRM
