"""One prediction, taken apart into the weights behind it."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any, NamedTuple

import numpy as np

from structseq.data.labels import Label, Targets
from structseq.data.rows import Rows
from structseq.data.sequences import Ragged
from structseq.encoding.vectorizer import Vectorizer
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import BIAS, EDGES, END, START, Uses

_CONTEXT = 2  # the most tokens on either side that a label's weights depend on


class Evidence(NamedTuple):
    """What one feature of one token adds to the log odds."""

    position: int | None
    feature: str | int
    weight: float


class Explanation(NamedTuple):
    """The best labelling, against the best one that gives the token another label.

    `log_odds` is the log of the ratio of their probabilities. The weights of `evidence`, which
    come strongest first, add up to it.
    """

    label: Label
    rival: Label | None
    log_odds: float
    evidence: list[Evidence]


class _Feature(NamedTuple):
    name: str | int
    row: int  # in a term
    value: float


class Explainer:
    """Explains the tokens of one sequence. One pass finds the rivals of them all."""

    def __init__(self, model: ChainModel, vectorizer: Vectorizer, tokens: Any) -> None:
        self._model, self._vectorizer = model, vectorizer
        self._rows = vectorizer.encode([tokens])
        self._tokens = deepcopy(tokens)
        inference = model.posterior(self._rows).inference
        self._path = inference.viterbi().states
        self._detours = inference.detours(model.space.n_states)

    def __len__(self) -> int:
        return len(self._path)

    def is_for(self, tokens: Any) -> bool:
        """Whether these are its tokens, unchanged."""
        if isinstance(tokens, np.ndarray) and isinstance(self._tokens, np.ndarray):
            return np.array_equal(tokens, self._tokens)
        with suppress(ValueError):  # tokens that hold arrays
            return type(tokens) is type(self._tokens) is list and tokens == self._tokens
        return False

    def explain(self, position: int) -> Explanation:
        classes, labels = self._model.classes, self._model.space.output_labels
        own = labels[self._path[position]]
        regrets = np.where(labels == own, np.inf, self._detours.regrets[position])
        state = int(regrets.argmin())
        log_odds = float(regrets[state])
        if log_odds == np.inf:
            return Explanation(classes[own], None, np.inf, [])
        start, rival = self._rival(position, state)
        best = self._path[start : start + len(rival)]
        evidence = _evidence(
            self._model, self._vectorizer, self._rows, labels[best], labels[rival], log_odds, start
        )
        return Explanation(classes[own], classes[labels[state]], log_odds, evidence)

    def _rival(self, position: int, state: int) -> tuple[int, np.ndarray]:
        """The best path through this state, around where it leaves the best of all.

        Returns the position at which that part starts, and its states.
        """
        turns, first, last = {position: state}, position, position
        while first > 0 and turns[first] != self._path[first]:
            turns[first - 1] = self._detours.before[first, turns[first]]
            first -= 1
        while last < len(self) - 1 and turns[last] != self._path[last]:
            turns[last + 1] = self._detours.after[last, turns[last]]
            last += 1
        start = max(first - _CONTEXT, 0)
        states = self._path[start : last + 1 + _CONTEXT].copy()
        states[np.array(list(turns)) - start] = list(turns.values())
        return start, states


def compare(
    model: ChainModel, vectorizer: Vectorizer, rows: Rows, labels: np.ndarray, rival: np.ndarray
) -> tuple[float, list[Evidence]]:
    """The log odds of one labelling of a sequence against another, and what they are made of."""
    ours, theirs = (model.log_likelihood(rows, _targets(model, each)) for each in (labels, rival))
    log_odds = float(ours[0] - theirs[0])
    return log_odds, _evidence(model, vectorizer, rows, labels, rival, log_odds)


def _evidence(
    model: ChainModel,
    vectorizer: Vectorizer,
    rows: Rows,
    labels: np.ndarray,
    rival: np.ndarray,
    log_odds: float,
    start: int = 0,
) -> list[Evidence]:
    """Each feature's weight in `labels` less that in `rival`. Both begin at the token `start`."""
    batch = Ragged.of_lengths([len(labels)])
    ours, theirs = (model.space.uses(_targets(model, each), batch) for each in (labels, rival))
    totals: dict[tuple[int | None, str | int], float] = defaultdict(float)
    for name, term in model.terms.items():
        our_cells = _cells(ours[name])
        for offset, column in sorted(our_cells ^ _cells(theirs[name])):
            t, sign = start + offset, 1 if (offset, column) in our_cells else -1
            features = list(_constants(name, t, rows.batch.n_tokens))
            if term.n_attributes:
                features += _attributes(vectorizer, rows, t, first_row=term.n_constants)
            for feature in features:
                totals[t, feature.name] += sign * term.at(feature.row, column) * feature.value
    if model.normalisation == "local":
        totals[None, "(normalisers)"] = log_odds - sum(totals.values())
    evidence = [Evidence(t, name, weight) for (t, name), weight in totals.items() if weight]
    return sorted(evidence, key=lambda each: -abs(each.weight))


def _targets(model: ChainModel, labels: np.ndarray) -> Targets:
    return Targets(labels.astype(np.int32), np.eye(len(model.classes), dtype=bool))


def _cells(uses: Uses) -> set[tuple[int, int]]:
    return set(zip(uses.tokens.tolist(), uses.columns.tolist(), strict=True))


def _constants(term: str, t: int, length: int) -> Iterator[_Feature]:
    if term == EDGES:
        yield _Feature("(transition)", 0, 1.0)
        return
    yield _Feature("(bias)", BIAS, 1.0)
    if t == 0:
        yield _Feature("(start)", START, 1.0)
    if t == length - 1:
        yield _Feature("(end)", END, 1.0)


def _attributes(vectorizer: Vectorizer, rows: Rows, t: int, first_row: int) -> Iterator[_Feature]:
    entries = rows.all_sparse
    here = slice(entries.indptr[t], entries.indptr[t + 1])
    ids = entries.ids[here].tolist()
    values = [1.0] * len(ids) if entries.values is None else entries.values[here].tolist()
    for name, column, value in zip(vectorizer.names(ids) or ids, ids, values, strict=True):
        yield _Feature(name, first_row + column, value)
