"""What the models with hidden chains share."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_number
from structseq._util.parallel import one_blas_thread
from structseq._util.seeds import Seed, draw_seed
from structseq.data.labels import Targets
from structseq.engine.inference import Inference
from structseq.taggers.base import Labellings, Sequences
from structseq.taggers.exact import ExactTagger
from structseq.taggers.objective import Data, Objective
from structseq.taggers.race import SOLVERS, affordable_starts, direct, race
from structseq.taggers.rows import Rows
from structseq.taggers.scoring import EDGES
from structseq.taggers.starts import Starts
from structseq.taggers.structure import Structure
from structseq.taggers.support import check_edge_features, edge_attributes, hidden_terms
from structseq.taggers.terms import Term, check_size
from structseq.training.optimize import OPTIMIZERS, Stopping

_SETTLING = 30  # iterations


@dataclass(kw_only=True, eq=False, repr=False)
class HiddenTagger(ExactTagger):
    """The arguments and attributes of `IOHMM`, `HRF` and `ProductTagger`.

    Args:
        solver: "lbfgs" descends on -log p itself. "em" freezes the posterior of the hidden states
            and fits the weights to it, over and over.
        n_init: Starts, which race: the poor ones are dropped early. "auto" takes up to 64, and
            fewer as the data grows.
        decoding: "viterbi" is the best joint path of states and labels, and "marginal" each
            token's likeliest label.
        max_iter: The most iterations of the last round of the race.
        random_state: Seeds the starts.
        c1, c2, features, edge_features, min_count, optimizer, tol, n_jobs: As in `CRF`.

    Attributes:
        classes_, attributes_, objective_, n_iter_, stop_reason_, history_: As in `CRF`.
        transitions_: The shared edge scores of the hidden states.
    """

    c1: float = 0.0
    c2: float = 0.1
    solver: str = "lbfgs"
    n_init: int | str = "auto"
    decoding: str = "viterbi"
    features: Any = None
    edge_features: Any = "auto"
    min_count: int = 1
    optimizer: str = "lbfgs"
    max_iter: int = 2000
    tol: float = 1e-4
    n_jobs: int | None = -1
    random_state: Seed = 0

    _local: ClassVar[bool] = False

    def fit(self, X: Sequences, y: Labellings, sample_weight: Any = None) -> Self:
        """Learn from sequences and their labels. None is an unlabelled token; a set, a choice."""
        with self._fitting():
            self._learn(self._read(X, y, sample_weight), draw_seed(self.random_state))
        return self

    def predict_states(self, X: Sequences, *, fixed: Labellings | None = None) -> list[Any]:
        """The hidden states on each sequence's best joint path."""
        rows = self._encode(X)
        return rows.batch.split(self._on_states(rows, fixed).viterbi()[0])

    def predict_state_marginals(
        self, X: Sequences, *, fixed: Labellings | None = None
    ) -> list[Any]:
        """p(h_t | x) as a (length, states) array for each sequence."""
        rows = self._encode(X)
        n_states = self._scorer.structure.n_states
        return rows.batch.split(self._on_states(rows, fixed).marginals(n_states))

    @property
    def transitions_(self) -> np.ndarray:
        """The shared edge scores, as [previous state, state]."""
        self._require("classes_")
        scorer = self._scorer
        return scorer.layout.rows_in(scorer.weights, EDGES, 1)[0, :, : scorer.layout.block].copy()

    def _chains(self) -> tuple[int, ...]:
        raise NotImplementedError

    def _learn(self, data: Data, seed: int) -> None:
        structure = Structure(len(self.classes_), self._local, chains=self._chains())
        terms = self._new_terms(structure, data)
        objective = Objective(structure, terms, data, self.c1, self.c2, n_jobs=self.n_jobs)
        starts = Starts(structure, terms, data, np.random.default_rng(seed))
        n_init = self._chosen("n_init") or affordable_starts(objective)
        climb = partial(SOLVERS[self.solver], optimizer=self.optimizer)
        stopping, x = Stopping(self.max_iter, self.tol), np.zeros(len(objective))
        with one_blas_thread():
            # From 0 all states stay alike, and the emissions learn what needs no memory. Starts
            # made on top of that keep their memories, and do not spend the states on it.
            x = direct(objective, x, Stopping(_SETTLING), self.optimizer)[0].x
            for chain in range(len(structure.chains)):  # one after another, each on top of the last
                settled = x * objective.gains
                points = (starts.draw(chain, n, settled) / objective.gains for n in range(n_init))
                outcome, values = race(objective, points, n_init, climb, stopping, self.n_jobs)
                x = outcome.x
        self.history_ = [{"objective": value} for value in values]
        self._report(outcome.reason, outcome.value, len(values))
        self._adopt(objective.weights_at(x), structure, objective.scorer.dense)

    def _new_terms(self, structure: Structure, data: Data) -> list[Term]:
        n_states, rows = structure.n_states, data.rows
        check_size(n_states * (n_states + structure.n_labels), "Use fewer hidden states.")
        wanted = rows.counts >= self.min_count
        on_edges = edge_attributes(self.edge_features, rows, n_states**2, self.features_)
        return hidden_terms(structure, data, wanted, wanted & on_edges)

    def _decode(self, rows: Rows, fixed: Targets | None) -> np.ndarray:
        check_choice("decoding", self.decoding, ("viterbi", "marginal"))
        if self.decoding == "marginal":
            return self._marginals(rows, fixed).argmax(axis=1)
        return super()._decode(rows, fixed)

    def _on_states(self, rows: Rows, fixed: Labellings | None) -> Inference:
        inference = self._infer(rows, self._fixed(fixed, rows.batch))
        of_labels = inference.new_kernel

        def new_kernel() -> Any:
            kernel = of_labels()
            kernel.reports_states = True
            return kernel

        inference.new_kernel = new_kernel
        return inference

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in "c1", "c2", "tol":
            check_number(name, getattr(self, name), high=1e100)
        check_choice("solver", self.solver, SOLVERS)
        check_choice("decoding", self.decoding, ("viterbi", "marginal"))
        check_choice("optimizer", self.optimizer, OPTIMIZERS)
        check_edge_features(self.edge_features)
        check_integer("min_count", self.min_count)
        check_integer("max_iter", self.max_iter)
        self._chosen("n_init", high=10**6)
