"""The RBM-CRF: a base model, times binary hidden features that look at windows of labels."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from structseq._util.checks import check_choice, check_integer, check_number, check_validation_pair
from structseq._util.errors import InputError, InputTypeError
from structseq._util.progress import progress
from structseq._util.seeds import Seed, draw_seed
from structseq.data.labels import Labellings
from structseq.encoding.vectorizer import Sequences, Vectorizer
from structseq.estimator import Estimator
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import (
    FittedChainTagger,
    FittedExactTagger,
    FittedTagger,
    prune,
)
from structseq.model.product.experts import FeatureExpert
from structseq.model.product.model import ProductModel, Sweeps
from structseq.taggers.base import Tagger
from structseq.taggers.crf import CRF, ICRF
from structseq.taggers.features import NO_FEATURES, Features
from structseq.taggers.label_features import LabelFeatures
from structseq.taggers.local import LogisticRegression
from structseq.taggers.markov import ChainTagger
from structseq.training.chain.validation import HeldOut
from structseq.training.corpus.survey import TrainingSet, encode_training_set
from structseq.training.held_out import Sample, split
from structseq.training.product.groups import new_experts
from structseq.training.product.induction import Induction, Proposal, Structure
from structseq.training.product.stages import Stages, check_complete
from structseq.training.trainer import Trained
from structseq.tuning.class_weights import label_weights, weighted

INDUCE = "induce"
_MOST_BATCHES = 200  # in an epoch of induction, whose many fits cannot afford small ones


class FitPlan(NamedTuple):
    """All that is settled before the weights are learnt."""

    features: Features
    base: ChainTagger
    base_features: Features
    data: TrainingSet
    stages: Stages
    seed: int
    structure: Structure
    proposals: list[Proposal]


@dataclass(eq=False, repr=False)
class RBMCRF(Tagger[Any]):
    """p(y, h | x) is proportional to p_base(y | x) exp(sum of h times its input, over features).

    Groups on one label or two neighbours, or three if the base has `order=2`, are summed out and
    trained by their exact gradient. If there are no others, prediction is exact too. Wider groups
    are then trained by contrastive divergence, and `predict` gives the labels of highest sampled
    marginal.

    Args:
        groups: A list of `LabelFeatures`; by default one, of 10 features on 5 labels. "induce"
            chooses them on held-out sequences, and may lower `c2`.
        base: A `LogisticRegression`, `ICRF` or `CRF` (the default). One that is fitted already
            goes in a `sklearn.frozen.FrozenEstimator`.
        base_training: "pretrain" keeps the base as it was fitted alone. With "joint" it goes on
            learning along with the features, as far as that does no harm.
        features: An extractor that turns raw tokens into attributes.
        c2: The penalty on the features' squared weights.
        cd_steps: The sweeps of the Gibbs sampler behind each gradient.
        epochs, batch_size, learning_rate: For Adam. "auto" makes about 3,000 updates, and at
            least 15 epochs.
        n_chains, burn_in, n_sweeps: For each prediction: the chains, and the sweeps that each
            drops and keeps.
        n_jobs: Threads. Results do not depend on it.
        random_state: Seeds training and sampling. A fitted model always predicts the same.

    Attributes:
        classes_: The labels.
        attributes_: The attributes' names.
        base_: The fitted base.
        groups_: The groups, as given or as induced. `c2_` is the penalty, likewise.
        proposals_: All that induction tried, in order: `groups`, `c2`, the held-out `loss` on a
            token, and whether it was `kept`.
        label_weights_: For each group, an array of (features, offsets, labels).
        history_: The `objective` of the last stage: the loss after each iteration if the model
            is exact, or else the watched loss on a token at each checkpoint.
    """

    groups: Sequence[LabelFeatures] | str | None = None
    _: KW_ONLY
    base: Any = None
    base_training: str = "pretrain"
    features: Any = None
    c2: float = Stages.c2
    cd_steps: int = Stages.cd_steps
    epochs: int | str = "auto"
    batch_size: int = Stages.batch_size
    learning_rate: float = Stages.learning_rate
    n_chains: int = Sweeps.n_chains
    burn_in: int = Sweeps.burn_in
    n_sweeps: int = Sweeps.n_sweeps
    n_jobs: int | None = -1
    random_state: Seed = 0

    def fit(
        self,
        X: Sequences,
        y: Labellings,
        sample_weight: Any = None,
        *,
        X_val: Sequences | None = None,
        y_val: Labellings | None = None,
    ) -> Self:
        """Learn from sequences. Unless the model is exact, every token needs a label.

        Sampled training is watched, and groups are induced, on any validation data.
        """
        check_validation_pair(X_val, y_val)
        self._check_parameters()
        plan = self._prepare(X, y, sample_weight, X_val, y_val)
        trained, report = self._train(plan, plan.data)
        vectorizer, product = plan.data.survey.vectorizer, trained.model
        if not self._frozen:
            vectorizer, product = prune(
                vectorizer, replace(product, base=product.base.without_zeros())
            )
            fitted_base = FittedChainTagger(
                vectorizer=vectorizer, model=product.base, n_jobs=self.n_jobs
            )
            plan.base._adopt(fitted_base, plan.base_features, **report)
        if self._induces:
            groups = list(map(LabelFeatures._of_group, plan.structure.groups))
        else:
            groups = clone(list(self._given_groups()))
        self._adopt(
            self._new_fitted(plan, vectorizer, product),
            plan.features,
            base_=plan.base,
            groups_=groups,
            c2_=plan.structure.c2,
            proposals_=list(map(_described, plan.proposals)),
            history_=trained.history,
        )
        return self

    @property
    def label_weights_(self) -> list[np.ndarray]:
        """For each group, W as (features, offsets, labels)."""
        experts = self._fitted_model().model.experts
        return [each.label_weights() for each in experts if isinstance(each, FeatureExpert)]

    def _prepare(
        self, X: Sequences, y: Labellings, sample_weight: Any, X_val: Any = None, y_val: Any = None
    ) -> FitPlan:
        """Read the data, and settle the groups."""
        features, base, base_features, data = self._read(X, y, sample_weight)
        held_out = None if X_val is None else _validation_sample(X_val, y_val, features, data)
        stages, seed = self._stages(data, held_out), draw_seed(self.random_state)
        if self._induces:
            structure, proposals = self._induce(base, base_features, data, stages, seed)
        else:
            structure = Structure(tuple(group._group() for group in self._given_groups()), self.c2)
            proposals = []
        stages = replace(stages, c2=structure.c2)
        return FitPlan(features, base, base_features, data, stages, seed, structure, proposals)

    def _train(
        self, plan: FitPlan, data: TrainingSet
    ) -> tuple[Trained[ProductModel], dict[str, Any]]:
        """The product, and the attributes that say how the training of its base went."""
        chain = self._new_chain(plan.base, plan.base_features, data)
        experts = new_experts(plan.structure.groups, data, plan.base.min_count, chain.space.reach)
        chain, report = self._train_base(plan.base, chain, data)
        trained = plan.stages.train(ProductModel(chain, experts, plan.seed, self._sweeps()), data)
        if self._frozen:
            return trained, report
        base = weighted(trained.model.base, label_weights(plan.base.class_weight, data))
        return replace(trained, model=replace(trained.model, base=base)), report

    def _read(
        self, X: Sequences, y: Labellings, sample_weight: Any
    ) -> tuple[Features, ChainTagger, Features, TrainingSet]:
        """Our extractor, the base and its own extractor, and the data as the base sees it."""
        features, X = self._fit_features(X)
        if features.extraction is not None:
            X = features.extraction.extract(X)
        if self._frozen:  # which keeps its attributes and labels
            fitted = self._base()._fitted_model()
            data = encode_training_set(fitted.vectorizer, X, y, sample_weight, fitted.model.classes)
            return features, self._base(), NO_FEATURES, data
        base: ChainTagger = self._base()._untuned().set_params(n_jobs=self.n_jobs)
        return features, base, *base._read(X, y, sample_weight)

    def _new_chain(self, base: ChainTagger, features: Features, data: TrainingSet) -> ChainModel:
        return base._fitted_model().model if self._frozen else base._new_model(data, features)

    def _train_base(
        self, base: ChainTagger, chain: ChainModel, data: TrainingSet
    ) -> tuple[ChainModel, dict[str, Any]]:
        """The base's model, and the attributes that say how its training went."""
        if self._frozen:
            return chain, {}
        trained = base._trainer().train(chain, data)
        if self.base_training == "joint":  # so this is only its start
            return trained.model, {}
        return trained.model.without_zeros(), base._report(trained)

    def _induce(
        self, base: ChainTagger, features: Features, data: TrainingSet, stages: Stages, seed: int
    ) -> tuple[Structure, list[Proposal]]:
        check_complete(data)
        held_out = stages.held_out
        if held_out is None:
            data, held_out = split(data, seed)
        chain, _ = self._train_base(base, self._new_chain(base, features, data), data)
        with progress("Proposals") as advance:
            induction = Induction(chain, data, held_out, stages, base.min_count, seed, advance)
            return induction.run(), induction.proposals

    def _stages(self, data: TrainingSet, held_out: Sample | None) -> Stages:
        batch_size = self.batch_size
        if self._induces:
            batch_size = max(batch_size, len(data.rows.batch) // _MOST_BATCHES)
        return Stages(
            c2=self.c2,
            base_c2=self._base().c2 if self.base_training == "joint" else None,
            cd_steps=self.cd_steps,
            epochs=self._chosen("epochs"),
            batch_size=batch_size,
            learning_rate=self.learning_rate,
            held_out=held_out,
            sweeps=self._sweeps(),
            n_jobs=self.n_jobs,
        )

    def _new_fitted(
        self, plan: FitPlan, vectorizer: Vectorizer, product: ProductModel
    ) -> FittedTagger:
        kind: Any = FittedExactTagger if product.is_exact else FittedTagger
        return kind(
            vectorizer=plan.features.before(vectorizer),
            model=product,
            n_jobs=self.n_jobs,
            scheme=plan.base._scheme(plan.data),
        )

    @property
    def _induces(self) -> bool:
        return isinstance(self.groups, str) and self.groups == INDUCE

    @property
    def _frozen(self) -> bool:
        return isinstance(self.base, FrozenEstimator)

    def _base(self) -> ChainTagger:
        if self._frozen:
            return self.base.estimator
        return CRF() if self.base is None else self.base

    def _default_parts(self) -> dict[str, Estimator]:
        return {"base": CRF()}

    def _given_groups(self) -> Any:
        if self._induces:
            return []
        return [LabelFeatures()] if self.groups is None else self.groups

    def _sweeps(self) -> Sweeps:
        return Sweeps(self.n_chains, self.burn_in, self.n_sweeps)

    def _with_settings(self, fitted: FittedTagger) -> FittedTagger:
        product = fitted.model
        if isinstance(product, ProductModel) and product.sweeps != self._sweeps():
            fitted = replace(fitted, model=replace(product, sweeps=self._sweeps()))
        return super()._with_settings(fitted)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        groups, base = self._given_groups(), self._base()
        if isinstance(groups, str):
            raise InputError(
                f"groups must be 'induce' or a list of LabelFeatures, not {groups!r:.60}"
            )
        if not isinstance(groups, list | tuple) or not all(
            isinstance(group, LabelFeatures) for group in groups
        ):
            raise InputTypeError(f"groups must be a list of LabelFeatures, not {groups!r:.60}")
        if not groups and not self._induces:
            raise InputError("groups is empty. Give at least one, such as [LabelFeatures()].")
        if not isinstance(base, LogisticRegression | ICRF | CRF):
            raise InputTypeError(
                f"base must be a LogisticRegression, ICRF or CRF, not {base!r:.60}"
            )
        for part in base, *groups:
            part._check_parameters()
        check_choice("base_training", self.base_training, ("pretrain", "joint"))
        if self.base_training == "joint" and (self._frozen or base.c1 or base.margin):
            raise InputError("a base that is frozen, or has c1 or a margin, needs 'pretrain'")
        if self.base_training == "joint" and base._extensions():
            raise InputError(f"a base with {base._extensions()[0]} needs 'pretrain'")
        check_number("c2", self.c2, high=1e100)
        check_number("learning_rate", self.learning_rate, high=100)
        check_integer("cd_steps", self.cd_steps, high=10**9)
        check_integer("batch_size", self.batch_size)
        self._chosen("epochs")
        self._sweeps().check()


def _validation_sample(
    X: Sequences, y: Labellings, features: Features, data: TrainingSet
) -> Sample:
    if features.extraction is not None:
        X = features.extraction.extract(X)
    held_out = HeldOut.encode(X, y, data.survey)
    return Sample(held_out.rows, held_out.targets, np.ones(len(held_out.rows.batch)))


def _described(proposal: Proposal) -> dict[str, Any]:
    return {
        "groups": list(map(LabelFeatures._of_group, proposal.structure.groups)),
        "c2": proposal.structure.c2,
        "loss": proposal.loss,
        "kept": proposal.kept,
    }
