"""Binding a chain and its data to the kernels that learn a sequence at a time."""

import math
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from structseq import _ext
from structseq._util.errors import InputError
from structseq.data.sequences import Ragged
from structseq.model.chain.layout import Layout, as_scores
from structseq.model.chain.model import ChainModel
from structseq.model.chain.spaces import EDGES, TOKENS, StateSpace
from structseq.model.chain.terms import flat_values
from structseq.model.chain.ties import NONE
from structseq.training.chain.growth import carried
from structseq.training.corpus.survey import TrainingSet, for_each_weight

PERCEPTRON, PA, AROW, SGD = RULES = "perceptron", "pa", "arow", "sgd"

_KERNEL_RULES = {PERCEPTRON: "PERCEPTRON", PA: "PASSIVE_AGGRESSIVE", AROW: "AROW"}
_MAX_PARTS = 3
_FIRST_STEP = 0.6  # of SGD, in its attribute's unit
_SQUARE = 0.5  # of the gradient that one occurrence of an attribute has given a weight
_HALVING_PASSES = 8  # after so many, SGD's steps are half of AdaGrad's own


class UpdateRule(NamedTuple):
    """How a sequence changes the weights. `_ext/chain/online.pxi` has the equations."""

    name: str
    c2: float = 0.0  # SGD's penalty
    limit: float = math.inf
    damping: float = 0.0
    variance: float = 1.0  # AROW's first rate
    counts_errors: bool = True
    averages: bool = True

    @classmethod
    def of(cls, optimizer: str, c2: float) -> Self:
        """From a tagger's arguments. An optimizer that is no online rule gives way to SGD."""
        if optimizer == PERCEPTRON:
            return cls(PERCEPTRON)
        if optimizer == PA:
            return cls(PA, limit=1 / c2 if c2 else math.inf)
        if optimizer == AROW:
            if not c2:
                raise InputError("optimizer='arow' needs a c2 above 0")
            return cls(AROW, damping=c2)
        return cls(SGD, c2=c2, averages=False)


class LearnerState(NamedTuple):
    """All that learning goes on from. The arrays have an entry for each weight of a model."""

    weights: np.ndarray  # the latest, where the model may hold their mean
    lags: np.ndarray  # the mean is weights - lags / n_steps
    rates: np.ndarray
    squares: np.ndarray  # of SGD's gradients
    occurrences: np.ndarray  # of each weight's attribute, in SGD
    n_steps: int = 0

    @classmethod
    def at_start(cls, model: ChainModel, rule: UpdateRule) -> Self:
        weights = flat_values(model.terms)
        zeros = np.zeros(len(weights))
        return cls(weights, zeros, np.full(len(weights), rule.variance), zeros, zeros)

    @classmethod
    def after_fit(
        cls, model: ChainModel, rule: UpdateRule, n_tokens: float, counts: np.ndarray
    ) -> Self:
        """As if the rule had learnt these weights itself, from attributes that occurred so often.

        A weight that much data has settled then takes short steps, so a small batch cannot undo
        it. It has paid its penalty too, which no batch charges again.
        """
        start = cls.at_start(model, rule)
        squares = _SQUARE * for_each_weight(model.terms, counts, of_constants=n_tokens)
        return start._replace(
            rates=start.rates / (1 + squares),
            squares=squares,
            occurrences=np.where(squares > 0, np.inf, 0),
        )

    def going_on_from(self, earlier: "LearnerState", origins: np.ndarray) -> "LearnerState":
        """With the entries of a smaller model's memory, where it has any. See `growth.origins`."""
        arrays = zip(earlier[:-1], self[:-1], strict=True)
        return LearnerState._make(
            [*(carried(old, origins, new) for old, new in arrays), earlier.n_steps]
        )


class LearnerInput(NamedTuple):
    """What a `Learner` is made from. Its rows are padded, and its columns count the padding."""

    batch: Ragged
    tables: tuple[Any, Any]  # of the tokens and the edges
    widths: tuple[int, int]  # of their rows
    n_states: int
    tied: bool
    token_columns: np.ndarray
    edge_columns: np.ndarray
    closed: np.ndarray
    targets: np.ndarray
    allowed: np.ndarray
    margin: float
    sample_weight: np.ndarray
    weights: np.ndarray
    rates: np.ndarray


class Learning(Protocol):
    """Weights on their way."""

    def learn(self, order: np.ndarray, n_passes: int) -> float:
        """Take a step on each of these sequences, after so many passes. Returns their loss."""

    def penalty(self) -> float: ...

    def norm(self) -> float:
        """The length of the latest weights."""

    def result(self) -> np.ndarray:
        """The weights to predict with."""

    def memory(self) -> LearnerState: ...


def start_learning(
    model: ChainModel, data: TrainingSet, rule: UpdateRule, margin: float, memory: LearnerState
) -> Learning:
    """`margin` is the lead of the wrong labels."""
    if model.space.has_constraints and not data.targets.complete:
        model.posterior(data.rows, data.targets).best()  # refuses labels that allow no path
    kind = _FromGradients if rule.name == SGD else _FromMistakes
    return kind(_Binding(model, data, margin), rule, memory)


class _Binding:
    """The model's layout in the kernels' buffers."""

    def __init__(self, model: ChainModel, data: TrainingSet, margin: float) -> None:
        self.model, self.data, self.margin = model, data, margin
        self.layout = Layout(model.terms, model.space.n_labels)
        self.slots = self.layout.slots

    def buffer(self, values: np.ndarray) -> np.ndarray:
        buffer = _ext.kernels.aligned_zeros(self.layout.size)
        buffer[self.slots] = values
        return buffer

    def problem(
        self, weights: np.ndarray, rates: np.ndarray, units: np.ndarray | None
    ) -> LearnerInput:
        space, data, layout = self.model.space, self.data, self.layout
        token_columns, edge_columns = self._columns(space)
        return LearnerInput(
            batch=data.rows.batch,
            tables=(layout.table(TOKENS, data.rows, units), layout.table(EDGES, data.rows, units)),
            widths=(layout.placements[TOKENS].width, layout.placements[EDGES].width),
            n_states=space.n_states,
            tied=bool(space.ties),
            token_columns=token_columns,
            edge_columns=edge_columns,
            closed=as_scores(_open_steps(space)),
            targets=data.targets.codes,
            allowed=as_scores(data.targets.allowed[:, space.output_labels]),
            margin=self.margin,
            sample_weight=data.sample_weight,
            weights=self.buffer(weights),
            rates=self.buffer(rates),
        )

    def _columns(self, space: StateSpace) -> tuple[np.ndarray, np.ndarray]:
        """The columns whose scores add up to each state's, and the column of each step."""
        n, k, ties = space.n_states, space.n_labels, space.ties
        parts = [np.arange(n)] if space.token_tie is None else space.token_tie.parts
        tokens = np.full((n, _MAX_PARTS), NONE)
        tokens[:, : len(parts)] = np.transpose(parts)
        edges = ties[EDGES].parts[0] if ties else np.arange(n * n)
        edges = np.maximum(edges, 0).reshape(n, n)  # a step without a column is closed anyway
        padding = self.layout.padded - k
        tokens = np.where(tokens == NONE, NONE, tokens + tokens // k * padding)
        return tokens.astype(np.int32), (edges + edges // k * padding).astype(np.int32)


class _FromMistakes:
    def __init__(self, binding: _Binding, rule: UpdateRule, memory: LearnerState) -> None:
        self._slots, self._earlier = binding.slots, memory
        self._problem = binding.problem(memory.weights, memory.rates, units=None)
        self._lags = binding.buffer(memory.lags)
        self._kernel = _ext.kernels.MistakeLearner(
            self._problem,
            rule=_ext.kernels.StepRule[_KERNEL_RULES[rule.name]],
            limit=rule.limit,
            damping=rule.damping,
            counts_errors=rule.counts_errors,
            lags=self._lags if rule.averages else None,
        )
        self._kernel.n_steps = memory.n_steps

    def learn(self, order: np.ndarray, n_passes: int) -> float:
        return self._kernel.learn(order)

    def penalty(self) -> float:
        return 0.0

    def norm(self) -> float:
        return float(np.linalg.norm(self._problem.weights))

    def result(self) -> np.ndarray:
        return (self._problem.weights - self._lags / max(self._kernel.n_steps, 1))[self._slots]

    def memory(self) -> LearnerState:
        return self._earlier._replace(
            weights=self._problem.weights[self._slots],
            lags=self._lags[self._slots],
            rates=self._problem.rates[self._slots],
            n_steps=self._kernel.n_steps,
        )


class _FromGradients:
    """The kernel works in the attributes' units, so one size of step suits them all."""

    def __init__(self, binding: _Binding, rule: UpdateRule, memory: LearnerState) -> None:
        self._slots, self._earlier, self._c2 = binding.slots, memory, rule.c2
        survey, terms = binding.data.survey, binding.model.terms
        self._units = units = survey.weight_units(terms)
        n_sequences = len(binding.data.rows.batch)
        self._occurrences = memory.occurrences + survey.weight_counts(terms, n_sequences)
        decays = 2 * rule.c2 / units**2 / np.maximum(self._occurrences, 1)
        self._problem = binding.problem(memory.weights * units, np.ones(len(units)), survey.units)
        self._squares = binding.buffer(memory.squares / units**2)
        self._kernel = _ext.kernels.GradientLearner(
            self._problem, self._squares, binding.buffer(decays)
        )
        self._n_steps = memory.n_steps

    def learn(self, order: np.ndarray, n_passes: int) -> float:
        self._n_steps += len(order)
        return self._kernel.learn(order, _FIRST_STEP / (1 + n_passes / _HALVING_PASSES))

    def penalty(self) -> float:
        return self._c2 * self.norm() ** 2

    def norm(self) -> float:
        return float(np.linalg.norm(self.result()))

    def result(self) -> np.ndarray:
        return self._problem.weights[self._slots] / self._units

    def memory(self) -> LearnerState:
        return self._earlier._replace(
            weights=self.result(),
            squares=self._squares[self._slots] * self._units**2,
            occurrences=self._occurrences,
            n_steps=self._n_steps,
        )


def _open_steps(space: StateSpace) -> np.ndarray:
    """The states that may follow each state; then a row each for any, a first and a last token."""
    n, forbidden = space.n_states, space.forbidden_steps
    if forbidden is None:
        return np.ones((n + 3, n), bool)
    return ~np.vstack([forbidden[:n, :n], np.zeros(n, bool), forbidden[n, :n], forbidden[:n, n]])
