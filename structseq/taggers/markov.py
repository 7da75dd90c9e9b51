"""Chains whose states are the labels. Their loss is convex, so there is one optimum to find."""

from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self, cast

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.metaestimators import available_if

from structseq._util.checks import check_choice, check_integer, check_number, check_validation_pair
from structseq._util.errors import InputError
from structseq._util.files import PathLike
from structseq._util.seeds import Seed, draw_seed
from structseq.data.containers import as_list
from structseq.data.examples import Examples
from structseq.data.labels import Label, Labellings
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.vectorizer import ExtractingVectorizer, Sequences
from structseq.model.chain.constraints import AUTO, Constraints, check_constraints
from structseq.model.chain.export import EVERY, BiasCarrier, export
from structseq.model.chain.model import ChainModel
from structseq.model.chain.scoring import Normalisation
from structseq.model.chain.spaces import TOKENS
from structseq.model.fitted import FittedChainTagger, prune
from structseq.neural.vectors.folding import folded, unfolded
from structseq.schema import Schema
from structseq.taggers.base import Tagger
from structseq.taggers.features import Features, with_copies_for
from structseq.taggers.online import learn_more, rough_counts
from structseq.taggers.scale_search import ScaleSearch, has_open_scale
from structseq.training.chain.descent import Descent
from structseq.training.chain.design import ChainDesign
from structseq.training.chain.growth import starting_from
from structseq.training.chain.learning import RULES, UpdateRule
from structseq.training.chain.online import Online
from structseq.training.chain.selection import check_edge_features
from structseq.training.chain.validation import HeldOut
from structseq.training.corpus.markers import find_marker
from structseq.training.corpus.resources import Resources
from structseq.training.corpus.survey import TrainingSet, learn_training_set
from structseq.training.corpus.tag_scheme import best_scheme, count_misfits
from structseq.training.objective import Loss
from structseq.training.optimize import OPTIMIZERS, Stopping
from structseq.training.trainer import Trained
from structseq.tuning.class_weights import ClassWeight, check_class_weight, label_weights
from structseq.tuning.correction import Correction
from structseq.tuning.temperature import Calibration, HeldOutAnswers, calibrate, trials_on_folds

_ROUGH_TOLERANCE = 1e-3  # of the fits by which a tagger calibrates itself
_LARGEST_EPSILON = 1e-3  # a gradient that is this small beside the weights ends any fit


def _learns_online(tagger: "ChainTagger") -> bool:
    return tagger._normalisation == "global"


@dataclass(kw_only=True, eq=False, repr=False)
class ChainTagger(Tagger[FittedChainTagger]):
    """The arguments and attributes of `LogisticRegression`, `MEMM`, `IMEMM`, `CRF` and `ICRF`.

    Args:
        c1, c2: The loss is sum(-log p) + c1 * sum|w| + c2 * sum(w^2), over all weights.
        margin: In training, each wrong label's score is raised by this much (a softmax margin).
        calibrate: Divide the weights by a temperature, so that on held-out sequences the mean
            confidence is the share of right answers. That changes no label. "auto" does so if
            there is a `margin`. It takes validation data, or else up to five quick fits. `MEMM`
            and `IMEMM` cannot be calibrated in this way.
        class_weight: A dict from label to weight, or "balanced" for 1 / frequency. A labelling's
            probability is multiplied by the weight of each token's label.
        constraints: "auto" keeps predictions to the scheme of chunk tags that the training labels
            follow, if any. None allows all. Or, to hold in training too: a scheme ("bio", "iob1",
            "ioe2", "ioe1", "bioes", "bilou" or "bmes"), or forbidden (previous, current) pairs of
            labels, in which None is the start or the end.
        features: An extractor, such as `WordFeatures()`, that turns raw tokens into attributes.
        min_count: Attributes that occur less often get no weights.
        all_pairs: Whether an attribute has a weight for every label, or only for those that it
            was seen with. "auto" says yes for frequent attributes, and for all in a small model.
            Unless it is True, a model of over 100 labels has only the transitions that were seen.
        optimizer: "lbfgs", which is OWL-QN if `c1 > 0`, or SciPy's own "L-BFGS-B". `CRF` and
            `ICRF` can also learn a sequence at a time, by "perceptron", "pa", "arow" or "sgd".
            Then an iteration is a pass, and the first three keep the mean of the weights over all
            steps; `c2` has no effect on "perceptron", limits the steps of "pa" to `1 / c2`, and
            damps those of "arow".
        max_iter, tol: Stop after so many iterations, or when ten of them lower the loss by less
            than this share.
        patience: Early stopping: with validation data, stop after so many iterations below the
            best accuracy. The best weights are kept if the last are clearly worse. None only
            records the accuracy.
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
        temperature_: What the weights were divided by, if the model was calibrated.
        scheme_: The scheme that `constraints="auto"` found, or None.
        tuning_: With `Pretrained` features and validation data, the `c2`, `scale`, `bias` and
            `score` of each trial, best first.
    """

    c1: float = 0.0
    c2: float = 1.0
    margin: float = 0.0
    class_weight: ClassWeight = None
    constraints: Constraints = AUTO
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

    # Only some subclasses take these as arguments.
    calibrate, edge_features = cast(Any, False), cast(Any, None)
    field_states, order, label_parts = False, 1, False

    def fit(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any = None,
        *,
        X_val: Sequences | None = None,
        y_val: Labellings | None = None,
        groups: Iterable[Hashable] | None = None,
        checkpoint: PathLike | None = None,
        schema: Schema | None = None,
    ) -> Self:
        """Learn from sequences and their labels. None is an unlabelled token; a set, a choice.

        A failure leaves the model as it was.

        Args:
            sample_weight: A number for each sequence.
            groups: Each sequence's document, which calibration then keeps in one fold.
            checkpoint: A folder from which a killed fit goes on, when it is run again.
            schema: How a file was read, which `structseq.train` passes on.
        """
        check_validation_pair(X_val, y_val)
        self._check_parameters()
        if X_val is not None and y_val is not None and has_open_scale(self.features):
            if checkpoint is not None:
                raise InputError("a search for the scale has no checkpoint. Set the scale.")
            ScaleSearch(self, X, y, sample_weight, X_val, y_val).fit(schema)
            return self
        documents = None if groups is None else as_list(groups, "groups", "Name each document.")
        earlier = self._as_trained() if self.warm_start and "_fitted" in vars(self) else None
        given = Examples(X, y, sample_weight, documents)  # type: ignore[arg-type]
        return self._fit_from(earlier, given, X_val, y_val, checkpoint, schema)

    @available_if(_learns_online)
    def partial_fit(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any = None,
        *,
        classes: Iterable[Label] | None = None,
    ) -> Self:
        """Make one pass over more sequences. Their new attributes and labels are added.

        It goes on from the last `fit` or `partial_fit`, also after `save` and `load`. An optimizer
        that needs all the data at once gives way to "sgd". `classes` names labels still to come.
        """
        self._check_parameters()
        learn_more(self, X, y, sample_weight, classes)
        return self

    def predict_nbest(
        self, X: Sequences, n: int = 5, *, fixed: Labellings | None = None
    ) -> list[list[tuple[list[Label], float]]]:
        """For each sequence, its `n` likeliest `(labels, log_probability)`, best first."""
        return self._fitted_model().predict_nbest(X, n, fixed=fixed)

    def predict_pair_marginals(
        self, X: Sequences, *, fixed: Labellings | None = None
    ) -> list[np.ndarray]:
        """p(y_t, y_{t+1} | x) as a (length - 1, labels, labels) array for each sequence."""
        return self._fitted_model().predict_pair_marginals(X, fixed=fixed)

    def explain(self, sequence: Any, position: int | None = None) -> Any:
        """Why the token at `position` gets its label, and not the next best: an `Explanation`.

        Without a position it gives a list, with one for each token.
        """
        return self._fitted_model().explain(sequence, position)

    def to_crfsuite(self, path: PathLike, *, bias: str | None = None) -> None:
        """Write a file from which CRFsuite gives the same probabilities, or raise `ValueError`.

        CRFsuite has no bias, start or end weights, so an attribute must carry them. `bias` names
        one that you give to every token. By default it is the flag `bias`, `BOS` or `EOS`, if in
        training it marked every token, or every first one, or every last.
        """
        marker = vars(self).get("_marker_") if bias is None else (bias, EVERY)
        export(
            path,
            self._fitted_model().vectorizer,
            self._fitted_model().model,
            marker and BiasCarrier(*marker),
        )

    @property
    def coef_(self) -> csr_array:
        """The token weights, as a sparse (attributes, labels) matrix."""
        term = self._fitted_model().model.terms[TOKENS]
        return term.matrix[term.n_constants :, : len(self.classes_)]

    @property
    def transitions_(self) -> np.ndarray:
        """The shared edge scores, as [previous, current]; -inf where forbidden."""
        return self._fitted_model().model.label_transitions()

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for name in "c1", "c2", "tol":
            check_number(name, getattr(self, name), high=1e100)
        check_number("margin", self.margin, high=1e6)
        check_class_weight(self.class_weight)
        if self.constraints != AUTO:
            check_constraints(self.constraints)
        check_integer("min_count", self.min_count)
        check_choice("all_pairs", self.all_pairs, ("auto", True, False))
        check_choice("optimizer", self.optimizer, OPTIMIZERS + RULES * _learns_online(self))
        check_integer("max_iter", self.max_iter)
        if self.patience is not None:
            check_integer("patience", self.patience)
        check_choice("warm_start", self.warm_start, (True, False))
        check_edge_features(self.edge_features)
        check_choice("calibrate", self.calibrate, ("auto", True, False))
        check_choice("field_states", self.field_states, (True, False))
        check_integer("order", self.order, high=2)
        check_choice("label_parts", self.label_parts, (True, False))
        if len(extensions := self._extensions()) > 1:
            raise InputError(f"{' and '.join(extensions)} cannot be combined. Choose one.")
        if self.optimizer in RULES:
            self._rule()

    def _extensions(self) -> list[str]:
        """The arguments that make this more than a plain chain of labels."""
        are_set = {
            "field_states=True": self.field_states,
            "order=2": self.order == 2,
            "label_parts=True": self.label_parts,
        }
        return [argument for argument, is_set in are_set.items() if is_set]

    def _set_state(self, state: dict[str, Any]) -> None:
        if np.max(state.get("_counts_", 0), initial=0) > 64:
            raise InputError("its attributes' counts are not valid")
        super()._set_state(state)

    def _untuned(self) -> Self:
        untuned = super()._untuned()
        return untuned.set_params(calibrate=False) if self.calibrate else untuned

    def _resources(self) -> Resources:
        return Resources.of(self.max_memory, self.scheduler)

    def _fit_from(
        self,
        earlier: FittedChainTagger | None,
        given: Examples,
        X_val: Sequences | None = None,
        y_val: Labellings | None = None,
        checkpoint: PathLike | None = None,
        schema: Schema | None = None,
    ) -> Self:
        """Train, from the weights of an `earlier` tagger or else from 0."""
        earlier = earlier and unfolded(earlier)
        resumable = self._checkpoint(checkpoint)
        examples = with_copies_for(self.features, given, self._resources().in_memory)
        features, data = self._read(examples.X, cast(Any, examples.y), examples.weights, earlier)
        with data.with_checkpoint(resumable) as data:
            model = self._new_model(data, features)
            if earlier is not None:
                model = starting_from(model, earlier.model)
            held_out = None
            if X_val is not None and y_val is not None:
                held_out = HeldOut.encode(X_val, y_val, data.survey)
            trained = self._trainer(held_out).train(model, data)
            calibration = Calibration()
            if self._calibrates():
                calibration = self._calibration(
                    trained.model, data, features, schema, held_out, examples.groups
                )
            return self._keep(trained, data, features, schema, calibration)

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
        design = ChainDesign(
            normalisation=self._normalisation,
            constraints=self.constraints,
            min_count=self.min_count,
            all_pairs=self.all_pairs,
            edge_features=self.edge_features,
            field_states=self.field_states,
            order=self.order,
            label_parts=self.label_parts,
            wiring=features.wiring(),
        )
        return design.new_model(data)

    def _trainer(self, held_out: HeldOut | None = None) -> Descent | Online:
        if self.optimizer in RULES:
            return self._online_trainer(held_out)
        return Descent(
            loss=Loss(self.c1, self.c2, self.margin),
            stopping=self._stopping(epsilon=min(self.tol, _LARGEST_EPSILON)),
            optimizer=self.optimizer,
            held_out=held_out,
            patience=self.patience,
            n_jobs=self.n_jobs,
            title=type(self).__name__,
        )

    def _online_trainer(self, held_out: HeldOut | None = None) -> Online:
        return Online(
            rule=self._rule(),
            stopping=self._stopping(epsilon=0.0),
            seed=draw_seed(self.random_state),
            margin=self.margin,
            held_out=held_out,
            patience=self.patience,
            n_jobs=self.n_jobs,
            title=type(self).__name__,
        )

    def _stopping(self, epsilon: float) -> Stopping:
        return Stopping(self.max_iter, self.tol, epsilon=epsilon)

    def _rule(self) -> UpdateRule:
        if self.order == 2 or self.label_parts:
            raise InputError(
                f"{self._extensions()[0]} needs all the data at once. Call fit with 'lbfgs'."
            )
        if self.c1:
            raise InputError("c1 needs all the data at once. Set c1=0, or call fit with 'lbfgs'.")
        return UpdateRule.of(self.optimizer, self.c2)

    def _calibration(
        self,
        model: ChainModel,
        data: TrainingSet,
        features: Features,
        schema: Schema | None,
        held_out: HeldOut | None,
        groups: Sequence[Hashable] | None,
    ) -> Calibration:
        scheme, rough = self._scheme(data), copy(self)
        rough.tol = max(self.tol, _ROUGH_TOLERANCE)

        def fit_roughly(fold: TrainingSet) -> FittedChainTagger:
            trained = rough._trainer().train(rough._new_model(fold, features), fold)
            return self._new_fitted(trained.model, data, scheme, schema)

        fitted = self._new_fitted(model, data, scheme, schema)
        validation = held_out and HeldOutAnswers(fitted, held_out.rows, held_out.targets)
        on_folds = partial(trials_on_folds, fit_roughly, data, groups, self.min_count)
        return calibrate(validation, self.margin, on_folds)

    def _keep(
        self,
        trained: Trained[ChainModel],
        data: TrainingSet,
        features: Features,
        schema: Schema | None = None,
        calibration: Calibration | None = None,
    ) -> Self:
        """Take on the result of training, without the attributes that it does not use."""
        calibration, misfits = calibration or Calibration(), self._count_misfits(data)
        scheme = best_scheme(data.survey.classes, misfits)
        whole = self._new_fitted(trained.model.without_zeros(), data, scheme, schema)
        correction = Correction(calibration.temperature, label_weights(self.class_weight, data))
        vectorizer, model = prune(whole.vectorizer, correction.apply(whole.model))
        fitted = folded(replace(whole, vectorizer=vectorizer, model=model))
        if self.class_weight is None:  # the held-out answers were given without
            fitted = replace(fitted, recall_table=calibration.recall_table)
        learnt = self._report(trained) | correction.attributes()
        if _learns_online(self):
            learnt["_counts_"] = rough_counts(data.survey, whole.model, fitted.model.n_dense)
        self._adopt(
            fitted,
            features,
            scheme_=scheme,
            _misfits_=misfits,
            _marker_=find_marker(data),
            **learnt,
        )
        return self

    def _new_fitted(
        self, model: ChainModel, data: TrainingSet, scheme: str | None, schema: Schema | None
    ) -> FittedChainTagger:
        fitted = FittedChainTagger(
            vectorizer=data.survey.vectorizer, model=model, n_jobs=self.n_jobs, schema=schema
        )
        return fitted.with_scheme(scheme)

    def _report(self, trained: Trained[ChainModel], warns: bool = True) -> dict[str, Any]:
        """A number of passes is the usual way to stop an online optimizer, and so no warning."""
        return super()._report(trained, warns and self.optimizer not in RULES)

    def _scheme(self, data: TrainingSet) -> str | None:
        return best_scheme(data.survey.classes, self._count_misfits(data))

    def _count_misfits(self, data: TrainingSet) -> dict[str, int]:
        return count_misfits(data) if self.constraints == AUTO else {}

    def _calibrates(self) -> bool:
        return self.margin > 0 if self.calibrate == "auto" else bool(self.calibrate)

    def _as_trained(self) -> FittedChainTagger:
        """The fitted tagger before its temperature and class weights, to learn on from."""
        fitted = self._fitted_model()
        return replace(fitted, model=Correction.of(self).undo(fitted.model))
