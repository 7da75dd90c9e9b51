"""A second-order chain, as a first-order one whose states remember the label before."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from structseq._util.errors import InputError
from structseq.data.labels import Targets
from structseq.data.sequences import Ragged
from structseq.model.chain.edges import Edges, ListedEdges
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import EDGES, N_TOKEN_CONSTANTS, TOKENS, LabelStates, Uses
from structseq.model.chain.terms import Shape, Term, check_size
from structseq.model.chain.ties import NONE, Tie

_FEW_TRIPLES = 20_000


@dataclass(frozen=True, eq=False, kw_only=True)
class PairStates(LabelStates):
    """A state for each of the known `pairs` of labels, and one more for each label.

    That one is taken at the start and after any other label, so every labelling has just one path.

    The edge term has a column for every pair of labels, and then one for each known pair and next
    label. The token term has a column for each label and, if it `scores_pairs`, each known pair.
    """

    reach = 3

    pairs: np.ndarray  # previous * n_labels + current, rising
    scores_pairs: bool

    @property
    def n_states(self) -> int:
        return self.n_labels + len(self.pairs)

    @property
    def shapes(self) -> Mapping[str, Shape]:
        k = self.n_labels
        return {
            TOKENS: Shape(N_TOKEN_CONSTANTS, self.n_states if self.scores_pairs else k),
            EDGES: Shape(1, k * k + len(self.pairs) * k),
        }

    @cached_property
    def output_labels(self) -> np.ndarray:
        return self._states[0]

    @cached_property
    def labels_before(self) -> np.ndarray:
        _, pair = self._states
        before = np.full(self.n_states, self.n_labels)
        before[pair != NONE] = self.pairs[pair[pair != NONE]] // self.n_labels
        return before

    @cached_property
    def token_tie(self) -> Tie:
        label, pair = self._states
        parts = [label]
        if self.scores_pairs:
            parts.append(np.where(pair == NONE, NONE, self.n_labels + pair))
        return Tie(parts, self.shapes[TOKENS].n_columns)

    @cached_property
    def ties(self) -> Mapping[str, Tie]:
        k, (label, pair) = self.n_labels, self._states
        closed = self.forbidden_steps[:-1, :-1]
        two = np.where(closed, NONE, np.add.outer(k * label, label))
        three = np.where(
            closed | (pair == NONE)[:, None], NONE, np.add.outer(k * (k + pair), label)
        )
        return {EDGES: Tie([two.ravel(), three.ravel()], self.shapes[EDGES].n_columns)}

    @cached_property
    def forbidden_steps(self) -> np.ndarray:
        k, n, (label, pair) = self.n_labels, self.n_states, self._states
        forbidden = np.zeros((n + 1, n + 1), bool)
        forbidden[:n, :n] = self.pair_numbers[np.add.outer(k * label, label)] != pair
        forbidden[n, :n] = pair != NONE
        if self.forbidden is not None:
            label_or_end = np.append(label, k)
            forbidden |= self.forbidden[np.ix_(label_or_end, label_or_end)]
        return forbidden

    @property
    def forbidden_ends(self) -> np.ndarray:
        label, pair = self._states
        ends = np.array([pair != NONE, np.zeros(self.n_states, bool)])
        if self.forbidden is not None:
            ends |= [self.forbidden[-1, label], self.forbidden[label, -1]]
        return ends

    def listed_edges(self, edges: Term) -> ListedEdges | None:
        """The states of one label share its transitions, and each triple is an edge of its own."""
        k, (label, pair) = self.n_labels, self._states
        state_of_pair = np.empty(len(self.pairs), np.int64)
        state_of_pair[pair[pair != NONE]] = np.flatnonzero(pair != NONE)
        reached = np.tile(np.flatnonzero(pair == NONE), k)  # by previous * k + current
        reached[self.pairs] = state_of_pair
        allowed = (
            np.ones(k * k, bool) if self.forbidden is None else ~self.forbidden[:k, :k].ravel()
        )
        triples = edges.columns[edges.columns >= k * k]
        firsts, thirds = np.divmod(triples - k * k, k)
        lasts = k * (self.pairs[firsts] % k) + thirds
        own = state_of_pair[firsts], reached[lasts], triples
        is_listed = np.zeros(k * k, bool)
        is_listed[np.concatenate([self.pairs, lasts, edges.columns[edges.columns < k * k]])] = True
        shared, free = np.flatnonzero(allowed & is_listed), np.flatnonzero(allowed & ~is_listed)
        return ListedEdges.of(
            groups=label,
            shared=Edges(shared // k, reached[shared], shared),
            own=Edges(*(each[allowed[lasts]] for each in own)),
            free=Edges(free // k, reached[free], free),
        )

    @cached_property
    def pair_numbers(self) -> np.ndarray:
        """For previous * n_labels + current, its place among the known pairs, or `NONE`."""
        numbers = np.full(self.n_labels**2, NONE)
        numbers[self.pairs] = np.arange(len(self.pairs))
        return numbers

    def uses(self, targets: Targets, batch: Ragged) -> Mapping[str, Uses]:
        k, uses = self.n_labels, dict(super().uses(targets, batch))
        steps, label_pairs = uses[EDGES]
        pair = np.full(batch.n_tokens, NONE)  # that ends at each token
        pair[steps] = self.pair_numbers[label_pairs]
        thirds = steps[pair[steps - 1] != NONE]
        uses[EDGES] = uses[EDGES].plus(thirds, k * (k + pair[thirds - 1]) + targets.codes[thirds])
        if self.scores_pairs:
            seconds = np.flatnonzero(pair != NONE)
            uses[TOKENS] = uses[TOKENS].plus(seconds, k + pair[seconds])
        return uses

    def column_keys(self, numbers: np.ndarray, base: int) -> Mapping[str, np.ndarray]:
        keys = dict(super().column_keys(numbers, base))
        pairs = keys[EDGES][self.pairs]
        triples = np.add.outer(base * (base + pairs), numbers).ravel()
        keys[EDGES] = np.concatenate([keys[EDGES], triples])
        if self.scores_pairs:
            keys[TOKENS] = np.concatenate([keys[TOKENS], 3 * base + pairs])  # past `FieldStates`'
        return keys

    def check_size(self) -> None:
        many = f"With order=2, {self.n_labels:,} labels make {self.n_states:,} states; use order=1."
        check_size(self.n_states * self.n_labels, many)

    @cached_property
    def _states(self) -> tuple[np.ndarray, np.ndarray]:
        """The label of each state, and its known pair or `NONE`."""
        k = self.n_labels
        label = np.concatenate([np.arange(k), self.pairs % k])
        pair = np.concatenate([np.full(k, NONE), np.arange(len(self.pairs))])
        order = np.argsort(label, kind="stable")
        return label[order], pair[order]

    def _check(self) -> None:
        super()._check()
        pairs = self.pairs
        if (
            (pairs.dtype, pairs.ndim) != (np.int64, 1)
            or (np.diff(pairs, prepend=-1) <= 0).any()
            or (pairs >= self.n_labels**2).any()
        ):
            raise InputError("its pairs of labels are not valid")
        self.check_size()


def second_order(
    model: ChainModel, pairs: np.ndarray, count_uses: Callable[[PairStates], np.ndarray]
) -> ChainModel:
    """A new first-order model, given a weight of 0 for each of the `pairs` and a next label.

    If those triples are many, only the ones that occur get weights: `count_uses` gives a number
    for each column of the edge term.

    A state knows its pair, so the attributes' edge weights for these pairs become token weights.
    Those for other pairs are dropped, and then every token has the same edges.
    """
    assert isinstance(model.space, LabelStates)
    k, tokens, edges = model.space.n_labels, model.terms[TOKENS], model.terms[EDGES]
    space = PairStates(
        n_labels=k,
        forbidden=model.space.forbidden,
        pairs=pairs.astype(np.int64),
        scores_pairs=edges.n_attributes > 0,
    )
    space.check_size()
    shapes, pair = space.shapes, space.pair_numbers[edges.columns]
    is_constant = edges.rows < edges.n_constants
    moves = ~is_constant & (pair != NONE)
    rows = np.concatenate([tokens.rows, edges.rows[moves] - edges.n_constants + tokens.n_constants])
    columns = np.concatenate([tokens.columns, k + pair[moves]])
    n_rows = tokens.n_constants + max(tokens.n_attributes, edges.n_attributes)
    token_keys = np.sort(rows * shapes[TOKENS].n_columns + columns)
    triples = np.arange(k * k, shapes[EDGES].n_columns)
    if len(triples) > _FEW_TRIPLES:
        triples = triples[count_uses(space)[triples] > 0]
    edge_keys = np.append(edges.columns[is_constant], triples)
    terms = {
        TOKENS: Term.of_keys(token_keys, n_rows, shapes[TOKENS]),
        EDGES: Term.of_keys(edge_keys, 1, shapes[EDGES]),
    }
    return replace(model, space=space, terms=terms)
