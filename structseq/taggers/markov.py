"""Chains whose states are the labels. Their loss is convex, so there is one optimum to find."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from structseq._util.checks import check_choice, check_integer, check_number, check_validation_pair
from structseq._util.errors import InputError
from structseq._util.files import PathLike
from structseq._util.seeds import Seed
from structseq.data.labels import Label, Labellings
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.vectorizer import ExtractingVectorizer, Sequences
from structseq.model.chain.constraints import Constraints, check_constraints, forbidden_pairs
from structseq.model.chain.explanation import Explanation
from structseq.model.chain.export import EVERY, Marker, export
from structseq.model.chain.model import ChainModel
from structseq.model.chain.scoring import Normalisation
from structseq.model.chain.spaces import BIAS, EDGES, TOKENS, LabelStates
from structseq.model.chain.terms import Terms
from structseq.model.fitted import FittedChainTagger, prune
from structseq.taggers.base import Features
from structseq.taggers.exact import ExactTagger
from structseq.taggers.tuning import Tuning, has_open_scale
from structseq.training.chain.descent import Descent
from structseq.training.chain.growth import starting_from
from structseq.training.chain.margins import ClassWeight, check_class_weight
from structseq.training.chain.selection import check_edge_features, edge_attributes, matching
from structseq.training.chain.support import labelled_term, worthwhile_transitions
from structseq.training.chain.validation import HeldOut
from structseq.training.corpus.markers import find_marker
from structseq.training.corpus.seen import TermUses, check_labels
from structseq.training.corpus.survey import TrainingSet, learn_training_set
from structseq.training.objective import Loss
from structseq.training.optimize import OPTIMIZERS, Stopping
from structseq.training.trainer import Trained, Trainer

_LARGEST_EPSILON = 1e-3  # a gradient that is this small beside the weights ends any fit


@dataclass(kw_only=True, eq=False, repr=False)
class ChainTagger(ExactTagger[FittedChainTagger]):
    """The arguments and attributes of `LogisticRegression`, `MEMM`, `IMEMM`, `CRF` and `ICRF`.

    Args:
        c1, c2: The loss is sum(-log p) + c1 * sum|w| + c2 * sum(w^2), over all weights.
        margin: In training, each wrong label's score is raised by this much (a softmax margin).
        class_weight: A dict from label to weight, or "balanced" for 1 / frequency. Missing a label
            adds the log of its weight, over the least weight, to the margin.
        constraints: A scheme of chunk tags ("bio", "iob1", "ioe2", "ioe1", "bioes", "bilou" or
            "bmes"), or forbidden (previous, current) pairs of labels, in which None is the start
            or the end.
        features: An extractor, such as `WordFeatures()`, that turns raw tokens into attributes.
        min_count: Attributes that occur less often get no weights.
        all_pairs: Whether an attribute has a weight for every label, or only for those that it
            was seen with. "auto" says yes for frequent attributes, and for all in a small model.
            Unless it is True, a model of over 100 labels has only the transitions that were seen.
        optimizer: "lbfgs", which is OWL-QN if `c1 > 0`, or SciPy's own "L-BFGS-B". `CRF` and
            `ICRF` can also learn a sequence at a time, by "perceptron", "pa", "arow" or "sgd".
        max_iter, tol: Stop after so many iterations, or when ten of them lower the loss by less
            than this share.
        patience: With validation data, stop after so many iterations below the best accuracy,
            and keep the best weights. None only records the accuracy.
        warm_start: Start from the last fit's weights. New attributes and labels are added.
        max_memory: A size such as "500MB" for the weights, the optimiser and the attributes'
            names. The corpus is then kept on disk, and X and y may be any iterables that can be
            read more than once. The model is the same.
        scheduler: The address of a Dask scheduler, whose workers then share the corpus.
        n_jobs: Threads; -1 is one for each core. Results do not depend on it.
        random_state: Seeds the order in which those four take the sequences.

    Attributes:
        classes_: The labels, sorted.
        attributes_: The attributes' names. One whose weights are all 0 is not kept.
        coef_: The weights of the attributes. Those of pairs of labels are `transitions_`.
        objective_: The final loss, after `n_iter_` iterations.
        stop_reason_: "converged", "max_iter", "validation" or "line search".
        history_: The `objective`, and any `validation` accuracy, after each iteration.
        tuning_: With `Pretrained` features and validation data, the `c2`, `scale`, `bias` and
            `score` of each trial, best first.
    """

    c1: float = 0.0
    c2: float = 1.0
    margin: float = 0.0
    class_weight: ClassWeight = None
    constraints: Constraints = None
    features: Any = None
    min_count: int = 1
    all_pairs: bool | str = "auto"
    optimizer: str = "lbfgs"
    max_iter: int = 2000
    tol: float = 1e-5
    patience: int | None = 30
    warm_start: bool = False
    max_memory: str | int | None = None
    scheduler: str | None = None
    n_jobs: int | None = -1
    random_state: Seed = None

    _normalisation: ClassVar[Normalisation] = "global"
    _sorts_classes: ClassVar[bool] = True
    _optimizers: ClassVar[tuple[str, ...]] = OPTIMIZERS

    def fit(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any = None,
        *,
        X_val: Sequences | None = None,
        y_val: Labellings | None = None,
        checkpoint: PathLike | None = None,
    ) -> Self:
        """Learn from sequences and their labels. None is an unlabelled token; a set, a choice.

        `sample_weight` has a number for each sequence. A failure leaves the model as it was.
        `checkpoint` is a folder from which a killed fit goes on, when it is run again.
        """
        check_validation_pair(X_val, y_val)
        self._check_parameters()
        if X_val is not None and y_val is not None and has_open_scale(self.features):
            if checkpoint is not None:
                raise InputError("a search for the scale has no checkpoint. Set the scale.")
            self.__dict__.update(Tuning(self, X, y, sample_weight, X_val, y_val).best_state())
            return self
        earlier = self._fitted if self.warm_start and "_fitted" in vars(self) else None
        resumable = self._checkpoint(checkpoint)
        features, data = self._read(X, y, sample_weight, earlier)
        with data.with_checkpoint(resumable) as data:
            model = self._new_model(data, features)
            if earlier is not None:
                model = starting_from(model, earlier.model)
            held_out = None
            if X_val is not None and y_val is not None:
                held_out = HeldOut.encode(X_val, y_val, data.survey)
            trained = self._trainer(held_out).train(model, data)
            return self._keep(trained, data, features)

    def _keep(self, trained: Trained[ChainModel], data: TrainingSet, features: Features) -> Self:
        """Take on the result of a fit."""
        vectorizer, model = prune(data.survey.vectorizer, trained.model.without_zeros())
        fitted = FittedChainTagger(vectorizer=vectorizer, model=model, n_jobs=self.n_jobs)
        self._adopt(fitted, features, _marker_=find_marker(data), **self._report(trained))
        return self

    def predict_nbest(
        self, X: Sequences, n: int = 5, *, fixed: Labellings | None = None
    ) -> list[list[tuple[list[Label], float]]]:
        """For each sequence, its `n` likeliest `(labels, log_probability)`, best first."""
        return self._tagger().predict_nbest(X, n, fixed=fixed)

    def predict_pair_marginals(
        self, X: Sequences, *, fixed: Labellings | None = None
    ) -> list[np.ndarray]:
        """p(y_t, y_{t+1} | x) as a (length - 1, labels, labels) array for each sequence."""
        return self._tagger().predict_pair_marginals(X, fixed=fixed)

    def explain(self, sequence: Any, position: int) -> Explanation:
        """Why the token at `position` gets its label, and not the next best."""
        return self._tagger().explain(sequence, position)

    def to_crfsuite(self, path: PathLike, *, bias: str | None = None) -> None:
        """Write a file from which CRFsuite gives the same probabilities, or raise `ValueError`.

        CRFsuite has no bias, start or end weights, so an attribute must carry them. `bias` names
        one that you give to every token. By default it is a flag that marked every token in
        training, or every first token, or every last.
        """
        marker = vars(self).get("_marker_") if bias is None else (bias, EVERY)
        export(path, self._tagger().vectorizer, self._tagger().model, marker and Marker(*marker))

    @property
    def coef_(self) -> csr_array:
        """The token weights, as a sparse (attributes, labels) matrix."""
        term = self._tagger().model.terms[TOKENS]
        return term.matrix[term.n_constants :, : len(self.classes_)]

    @property
    def transitions_(self) -> np.ndarray:
        """The shared edge scores, as [previous, current]; -inf where forbidden."""
        return self._tagger().model.label_transitions()

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in "c1", "c2", "tol":
            check_number(name, getattr(self, name), high=1e100)
        check_number("margin", self.margin, high=1e6)
        check_class_weight(self.class_weight)
        check_constraints(self.constraints)
        check_integer("min_count", self.min_count)
        check_choice("all_pairs", self.all_pairs, ("auto", True, False))
        check_choice("optimizer", self.optimizer, self._optimizers)
        check_integer("max_iter", self.max_iter)
        if self.patience is not None:
            check_integer("patience", self.patience)
        check_choice("warm_start", self.warm_start, (True, False))
        check_edge_features(self._edge_choice())

    def _read(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any,
        earlier: FittedChainTagger | None = None,
    ) -> tuple[Features, TrainingSet]:
        """Fit any extractor, and encode the data. What `earlier` knows keeps its columns."""
        features, X = self._fit_features(X)
        known = AttributeVectorizer() if earlier is None else earlier.vectorizer
        if isinstance(known, ExtractingVectorizer):
            known = known.inner
        classes = () if earlier is None else earlier.model.classes
        vectorizer = features.before(known)
        data = learn_training_set(
            vectorizer,
            X,
            y,
            sample_weight,
            classes,
            self._sorts_classes,
            resources=self._resources(),
            min_count=self.min_count,
        )
        return features, data

    def _new_model(self, data: TrainingSet, features: Features) -> ChainModel:
        """The model for this data, with every weight 0."""
        classes, forbidden, normalisation = data.survey.classes, None, self._normalisation
        self._new_space(classes, None).check_size()
        if self.constraints is not None:
            forbidden = forbidden_pairs(self.constraints, classes)
            check_labels(data, forbidden)
            if normalisation == "independent":  # constraints tie neighbouring labels together
                normalisation = "global"
        space = self._new_space(classes, forbidden)
        terms = self._new_terms(space, data, features)
        return ChainModel(classes, space, terms, normalisation, data.survey.n_dense)

    def _new_space(self, classes: Sequence[Label], forbidden: np.ndarray | None) -> LabelStates:
        return LabelStates(len(classes), forbidden)

    def _edge_choice(self) -> Any:
        """The argument `edge_features`, in a class that has it."""
        return None

    def _new_terms(self, space: LabelStates, data: TrainingSet, features: Features) -> Terms:
        survey, extractor = data.survey, features.extractor
        on_tokens = survey.counts >= self.min_count
        n_pairs = space.shapes[EDGES].n_columns
        on_edges = on_tokens & edge_attributes(self._edge_choice(), survey, n_pairs, extractor)
        if hasattr(extractor, "token_patterns"):
            on_tokens &= matching(survey, extractor.token_patterns())

        has_edges = self._normalisation != "independent"
        if hasattr(extractor, "_has_edges") and not extractor._has_edges():
            has_edges = False  # a template without a B line
        constants = {name: np.full(shape, has_edges) for name, shape in space.shapes.items()}
        constants[TOKENS][BIAS] = True  # the start and end scores count among the edges
        if self._normalisation == "global" and self.all_pairs is not True and not on_edges.any():
            constants[EDGES] &= worthwhile_transitions(data)
        uses = {name: TermUses(space, name) for name in constants}
        # The larger term first, so that a refusal comes before any work.
        edges = labelled_term(data, constants[EDGES], on_edges, uses[EDGES], self.all_pairs)
        tokens = labelled_term(data, constants[TOKENS], on_tokens, uses[TOKENS], self.all_pairs)
        return {TOKENS: tokens, EDGES: edges}

    def _trainer(self, held_out: HeldOut | None = None) -> Trainer[ChainModel]:
        return Descent(
            loss=Loss(self.c1, self.c2, self.margin, self.class_weight),
            stopping=self._stopping(),
            optimizer=self.optimizer,
            held_out=held_out,
            patience=self.patience,
            n_jobs=self.n_jobs,
            title=type(self).__name__,
        )

    def _stopping(self) -> Stopping:
        return Stopping(self.max_iter, self.tol, epsilon=min(self.tol, _LARGEST_EPSILON))
