"""A chain's states, and how they stand to the labels and to the weights."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq.data.labels import Targets
from structseq.data.sequences import Ragged
from structseq.model.chain.edges import ListedEdges
from structseq.model.chain.terms import Shape, Term, check_size
from structseq.model.chain.ties import NONE, Tie
from structseq.storage import Stored

TOKENS, EDGES, EMISSIONS = "tokens", "edges", "emissions"  # the names of the terms
BIAS, START, END = range(3)  # the constant rows of the token term
N_TOKEN_CONSTANTS = 3

# The states of a label: a field of one token, and a longer field's first, inner and last tokens.
_OPENS = np.array([True, True, False, False])
_CLOSES = np.array([True, False, False, True])


class Uses(NamedTuple):
    """The score of a labelling counts `columns[i]` of a term at `tokens[i]`."""

    tokens: np.ndarray
    columns: np.ndarray

    def plus(self, tokens: np.ndarray, columns: np.ndarray) -> "Uses":
        return Uses(np.concatenate([self.tokens, tokens]), np.concatenate([self.columns, columns]))


@dataclass(frozen=True, eq=False)
class StateSpace(Stored):
    """What a chain's states are.

    A kernel's columns are the states for the token term, (previous, current) for the edge term,
    and (label, state) for any emissions. A term with a tie has columns of its own instead.
    """

    is_hidden: ClassVar[bool] = False  # the states emit labels, and are not told by them
    reach: ClassVar[int] = 0  # the labels that an edge tells

    n_labels: int

    @property
    def n_states(self) -> int:
        raise NotImplementedError

    @property
    def shapes(self) -> Mapping[str, Shape]:
        """The terms that a model on these states has."""
        raise NotImplementedError

    @property
    def token_tie(self) -> Tie | None:
        """The token term's tie, which the kernel applies to each token's scores."""
        return None

    @property
    def ties(self) -> Mapping[str, Tie]:
        """The other terms' ties, which are applied to their weights."""
        return {}

    @property
    def has_constraints(self) -> bool:
        """Whether some labellings are forbidden."""
        return False

    @property
    def forbidden_steps(self) -> np.ndarray | None:
        """A mask of (previous, current) states, with a last row and column for the two ends."""
        return None

    @property
    def forbidden_ends(self) -> np.ndarray:
        """Two masks, of the states that cannot start a sequence and those that cannot end one."""
        forbidden = self.forbidden_steps
        if forbidden is None:
            return np.zeros((2, self.n_states), bool)
        return np.array([forbidden[-1, :-1], forbidden[:-1, -1]])

    def listed_edges(self, edges: Term) -> ListedEdges | None:
        """Lists that read the edge term's own columns, if the space has any that beat its tie."""
        return None

    @cached_property
    def output_labels(self) -> np.ndarray:
        """The label of each column in which a kernel answers, in rising order."""
        return np.arange(self.n_labels)

    def uses(self, targets: Targets, batch: Ragged) -> Mapping[str, Uses]:
        """The columns of each term that some labels use, if the labels tell the states."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class LabelStates(StateSpace):
    """The states are the labels. `forbidden` masks their pairs, as `forbidden_steps` does."""

    reach: ClassVar[int] = 2

    forbidden: np.ndarray | None = None

    @property
    def n_states(self) -> int:
        return self.n_labels

    @property
    def shapes(self) -> Mapping[str, Shape]:
        k = self.n_labels
        return {TOKENS: Shape(N_TOKEN_CONSTANTS, k), EDGES: Shape(1, k * k)}

    @property
    def has_constraints(self) -> bool:
        return self.forbidden is not None

    @property
    def forbidden_steps(self) -> np.ndarray | None:
        return self.forbidden

    @cached_property
    def labels_before(self) -> np.ndarray:
        """The label that each state remembers before its own, or else `n_labels`."""
        return np.full(self.n_states, self.n_labels)

    def uses(self, targets: Targets, batch: Ragged) -> Mapping[str, Uses]:
        k, codes, previous = self.n_labels, targets.codes, _previous_codes(targets, batch)
        steps = np.flatnonzero((previous < k) & (codes < k))
        pairs = previous[steps].astype(np.int64) * k + codes[steps]
        return {TOKENS: Uses(*targets.candidates()), EDGES: Uses(steps, pairs)}

    def column_keys(self, numbers: np.ndarray, base: int) -> Mapping[str, np.ndarray]:
        """For each column of each term, a number that tells what it scores, in any space.

        Label i is written as the digit `numbers[i]`. If those rise, so do the keys.
        """
        return {TOKENS: numbers, EDGES: np.add.outer(base * numbers, numbers).ravel()}

    def check_size(self) -> None:
        check_size(self.n_states**2 // 2, f"There are {self.n_labels:,} labels; use fewer.")

    def _check(self) -> None:
        if self.forbidden is not None and self.forbidden.shape != (self.n_labels + 1,) * 2:
            raise InputError("its constraints do not fit its labels")


@dataclass(frozen=True, eq=False)
class FieldStates(LabelStates):
    """States that also know whether a token opens or closes a field: a run of one label.

    The token term has three blocks of columns: for any token, a field's first, and its last.
    """

    @property
    def n_states(self) -> int:
        return self.n_labels * len(_OPENS)

    @property
    def shapes(self) -> Mapping[str, Shape]:
        return {**super().shapes, TOKENS: Shape(N_TOKEN_CONSTANTS, 3 * self.n_labels)}

    @cached_property
    def output_labels(self) -> np.ndarray:
        return np.arange(self.n_states) // len(_OPENS)

    @cached_property
    def token_tie(self) -> Tie:
        k, label = self.n_labels, self.output_labels
        first = np.where(np.tile(_OPENS, k), k + label, NONE)
        last = np.where(np.tile(_CLOSES, k), 2 * k + label, NONE)
        return Tie([label, first, last], 3 * k)

    @cached_property
    def ties(self) -> Mapping[str, Tie]:
        k, label = self.n_labels, self.output_labels
        pair = np.where(self.forbidden_steps[:-1, :-1], NONE, np.add.outer(k * label, label))
        return {EDGES: Tie([pair.ravel()], k * k)}

    @cached_property
    def forbidden_steps(self) -> np.ndarray:
        # Each labelling keeps one path. The ends act as a further label, of one token.
        label = np.append(self.output_labels, self.n_labels)
        opens, closes = np.resize(_OPENS, len(label)), np.resize(_CLOSES, len(label))
        goes_on, changes = np.outer(~closes, ~opens), np.outer(closes, opens)
        forbidden = ~np.where(np.equal.outer(label, label), goes_on, changes)
        if self.forbidden is not None:
            forbidden |= self.forbidden[np.ix_(label, label)]
        return forbidden

    def uses(self, targets: Targets, batch: Ragged) -> Mapping[str, Uses]:
        uses, k = super().uses(targets, batch), self.n_labels
        tokens, labels = uses[TOKENS]
        opens = targets.codes != _previous_codes(targets, batch)
        first, last = opens[tokens], np.roll(opens, -1)[tokens]
        on_tokens = uses[TOKENS].plus(tokens[first], k + labels[first])
        return {**uses, TOKENS: on_tokens.plus(tokens[last], 2 * k + labels[last])}

    def column_keys(self, numbers: np.ndarray, base: int) -> Mapping[str, np.ndarray]:
        blocks = np.add.outer(base * np.arange(3), numbers).ravel()
        return {**super().column_keys(numbers, base), TOKENS: blocks}


@dataclass(frozen=True, eq=False)
class HiddenStates(StateSpace):
    """A state has one state of each hidden chain, and its scores are the sums of theirs.

    A term has a block of columns for each chain. `chains` holds their numbers of states.
    """

    is_hidden = True

    chains: tuple[int, ...]

    @property
    def n_states(self) -> int:
        return math.prod(self.chains)

    @property
    def blocks(self) -> Mapping[str, list[int]]:
        """For each term, how many of its columns belong to each chain."""
        return {
            TOKENS: list(self.chains),
            EDGES: [n * n for n in self.chains],
            EMISSIONS: [self.n_labels * n for n in self.chains],
        }

    @property
    def shapes(self) -> Mapping[str, Shape]:
        n_constants = {TOKENS: N_TOKEN_CONSTANTS, EDGES: 1, EMISSIONS: 1}
        return {name: Shape(n_constants[name], sum(sizes)) for name, sizes in self.blocks.items()}

    @property
    def token_tie(self) -> Tie | None:
        return self._all_ties.get(TOKENS)

    @property
    def ties(self) -> Mapping[str, Tie]:
        return {name: tie for name, tie in self._all_ties.items() if name != TOKENS}

    @cached_property
    def _all_ties(self) -> Mapping[str, Tie]:
        if len(self.chains) == 1:
            return {}
        parts: dict[str, list[np.ndarray]] = {name: [] for name in self.blocks}
        states = np.unravel_index(np.arange(self.n_states), self.chains)
        for chain, (n, state) in enumerate(zip(self.chains, states, strict=True)):
            in_block = {
                TOKENS: state,
                EDGES: np.add.outer(n * state, state).ravel(),
                EMISSIONS: np.add.outer(n * np.arange(self.n_labels), state).ravel(),
            }
            for name, sizes in self.blocks.items():
                parts[name].append(sum(sizes[:chain]) + in_block[name])
        return {name: Tie(parts[name], shape.n_columns) for name, shape in self.shapes.items()}

    def check_size(self) -> None:
        check_size(self.n_states * (self.n_states + self.n_labels), "Use fewer hidden states.")

    def _check(self) -> None:
        if min(self.chains) < 1:
            raise InputError("its hidden states are not valid")
        self.check_size()


def _previous_codes(targets: Targets, batch: Ragged) -> np.ndarray:
    """The code before each token. A sequence's first token gets one that no token has."""
    previous = np.roll(targets.codes, 1)
    previous[batch.firsts] = len(targets.allowed)
    return previous
