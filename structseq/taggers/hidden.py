"""What the models with hidden chains share."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from structseq._util.checks import check_choice, check_integer, check_number
from structseq._util.files import PathLike
from structseq._util.seeds import Seed, draw_seed
from structseq.data.labels import Labellings
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.vectorizer import Sequences
from structseq.model.chain.model import ChainModel
from structseq.model.chain.scoring import Normalisation
from structseq.model.chain.spaces import HiddenStates
from structseq.model.fitted import DECODINGS, FittedHiddenTagger, prune
from structseq.taggers.base import Tagger
from structseq.taggers.features import Features
from structseq.training.chain.race import SOLVERS, Race
from structseq.training.chain.selection import check_edge_features, edge_attributes
from structseq.training.chain.support import hidden_terms
from structseq.training.corpus.resources import Resources
from structseq.training.corpus.survey import TrainingSet, learn_training_set
from structseq.training.corpus.tag_scheme import find_scheme
from structseq.training.objective import Loss
from structseq.training.optimize import OPTIMIZERS, Stopping
from structseq.training.trainer import Trained

_MOST_STARTS = 10_000


@dataclass(kw_only=True, eq=False, repr=False)
class HiddenTagger(Tagger[FittedHiddenTagger]):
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
        max_memory, scheduler: As in `CRF`. An `IOHMM` then needs the solver "lbfgs".

    Attributes:
        classes_: As in `CRF`, and so are `attributes_`, `objective_`, `n_iter_`, `stop_reason_`
            and `history_`.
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
    max_memory: str | int | None = None
    scheduler: str | None = None
    n_jobs: int | None = -1
    random_state: Seed = 0

    _normalisation: ClassVar[Normalisation] = "global"

    def fit(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any = None,
        *,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Learn from sequences and their labels. None is an unlabelled token; a set, a choice.

        `checkpoint` is a folder from which a killed fit goes on, when it is run again.
        """
        self._check_parameters()
        resumable = self._checkpoint(checkpoint)
        features, data = self._read(X, y, sample_weight)
        with data.with_checkpoint(resumable) as data:
            fitted, trained = self._learn(data, features, draw_seed(self.random_state))
            fitted = replace(fitted, scheme=self._scheme(data))
        self._adopt(fitted, features, **self._report(trained))
        return self

    def predict_states(self, X: Sequences, *, fixed: Labellings | None = None) -> list[Any]:
        """The hidden states on each sequence's best joint path."""
        return self._fitted_model().predict_states(X, fixed=fixed)

    def predict_state_marginals(
        self, X: Sequences, *, fixed: Labellings | None = None
    ) -> list[Any]:
        """p(h_t | x) as a (length, states) array for each sequence."""
        return self._fitted_model().predict_state_marginals(X, fixed=fixed)

    @property
    def transitions_(self) -> np.ndarray:
        """The shared edge scores, as [previous state, state]."""
        return self._exact_chain().state_transitions()

    def _chains(self, n_labels: int) -> tuple[int, ...]:
        """The number of states of each hidden chain."""
        raise NotImplementedError

    def _exact_chain(self) -> ChainModel:
        return self._fitted_model().model

    def _with_settings(self, fitted: FittedHiddenTagger) -> FittedHiddenTagger:
        if fitted.decoding != self.decoding:
            fitted = replace(fitted, decoding=self.decoding)
        return super()._with_settings(fitted)

    def _scheme(self, data: TrainingSet) -> str | None:
        return find_scheme(data)

    def _resources(self) -> Resources:
        return Resources.of(self.max_memory, self.scheduler)

    def _read(
        self, X: Sequences, y: Labellings, sample_weight: Any
    ) -> tuple[Features, TrainingSet]:
        features, X = self._fit_features(X)
        vectorizer = features.before(AttributeVectorizer())
        return features, learn_training_set(
            vectorizer, X, y, sample_weight, resources=self._resources(), min_count=self.min_count
        )

    def _learn(
        self, data: TrainingSet, features: Features, seed: int
    ) -> tuple[FittedHiddenTagger, Trained[ChainModel]]:
        model, trained = self._train(data, features, seed)
        vectorizer, model = prune(data.survey.vectorizer, model.without_zeros())
        fitted = FittedHiddenTagger(
            vectorizer=vectorizer, model=model, n_jobs=self.n_jobs, decoding=self.decoding
        )
        return fitted, trained

    def _train(
        self, data: TrainingSet, features: Features, seed: int
    ) -> tuple[Any, Trained[ChainModel]]:
        """The whole model, and how the training of its exact chain went."""
        trained = self._trainer(seed).train(self._new_model(data, features), data)
        return trained.model, trained

    def _new_model(
        self, data: TrainingSet, features: Features, chains: tuple[int, ...] | None = None
    ) -> ChainModel:
        """A model with every weight 0, on this tagger's own chains or on others."""
        survey, n_labels = data.survey, len(data.survey.classes)
        space = HiddenStates(n_labels, chains or self._chains(n_labels))
        space.check_size()
        on_tokens = survey.counts >= self.min_count
        on_edges = edge_attributes(
            self.edge_features, survey, space.n_states**2, features.wiring().on_edges
        )
        terms = hidden_terms(space, data, on_tokens, on_tokens & on_edges)
        return ChainModel(survey.classes, space, terms, self._normalisation, survey.n_dense)

    def _trainer(self, seed: int) -> Race:
        return Race(
            loss=Loss(self.c1, self.c2),
            stopping=Stopping(self.max_iter, self.tol),
            solver=self.solver,
            optimizer=self.optimizer,
            n_starts=self._chosen("n_init"),
            seed=seed,
            n_jobs=self.n_jobs,
        )

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in "c1", "c2", "tol":
            check_number(name, getattr(self, name), high=1e100)
        check_choice("solver", self.solver, SOLVERS)
        check_choice("decoding", self.decoding, DECODINGS)
        check_choice("optimizer", self.optimizer, OPTIMIZERS)
        check_edge_features(self.edge_features)
        check_integer("min_count", self.min_count)
        check_integer("max_iter", self.max_iter)
        self._chosen("n_init", high=_MOST_STARTS)
