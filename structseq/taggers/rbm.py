"""The RBM-CRF: a base model, times binary hidden features that look at windows of labels."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from structseq._util.checks import check_choice, check_integer, check_number
from structseq._util.seeds import Seed, draw_seed
from structseq.data.labels import Labellings
from structseq.encoding.encoder import Sequences
from structseq.model.experts import Expert, FeatureExpert
from structseq.model.fitted import FittedChainTagger, FittedSampledTagger, prune
from structseq.model.product import ProductModel, Sweeps
from structseq.taggers.base import Tagger
from structseq.taggers.crf import CRF, ICRF
from structseq.taggers.label_features import LabelFeatures
from structseq.taggers.local import LogisticRegression
from structseq.taggers.markov import ChainTagger
from structseq.training.contrastive import ContrastiveDivergence
from structseq.training.survey import TrainingSet, encode_training_set


@dataclass(eq=False, repr=False)
class RBMCRF(Tagger[FittedSampledTagger]):
    """p(y, h | x) is proportional to p_base(y | x) exp(sum of h times its input, over features).

    Training is by contrastive divergence; `predict` gives the labels of highest sampled marginal.

    Args:
        groups: A list of `LabelFeatures`; by default one, of 10 features on 5 labels.
        base: A `LogisticRegression`, `ICRF` or `CRF` (the default). One that is fitted already
            goes in a `sklearn.frozen.FrozenEstimator`.
        base_training: "pretrain" fits the base first, and "joint" along with the features.
        features: An extractor that turns raw tokens into attributes.
        c2: The penalty on the features' squared weights.
        cd_steps: The sweeps of the Gibbs sampler behind each gradient.
        epochs, batch_size, learning_rate: For Adam. "auto" makes about 3,000 updates.
        n_chains, burn_in, n_sweeps: For each prediction: the chains, and the sweeps that each
            drops and keeps.
        n_jobs: Threads. Results do not depend on it.
        random_state: Seeds training and sampling. A fitted model always predicts the same.

    Attributes:
        classes_, attributes_: The labels and the attributes' names.
        base_: The fitted base.
        label_weights_: For each group, an array of (features, offsets, labels).
    """

    groups: Sequence[LabelFeatures] | None = None
    _: KW_ONLY
    base: Any = None
    base_training: str = "pretrain"
    features: Any = None
    c2: float = ContrastiveDivergence.c2
    cd_steps: int = ContrastiveDivergence.cd_steps
    epochs: int | str = "auto"
    batch_size: int = ContrastiveDivergence.batch_size
    learning_rate: float = ContrastiveDivergence.learning_rate
    n_chains: int = Sweeps.n_chains
    burn_in: int = Sweeps.burn_in
    n_sweeps: int = Sweeps.n_sweeps
    n_jobs: int | None = -1
    random_state: Seed = 0

    def fit(self, X: Sequences, y: Labellings, sample_weight: Any = None) -> Self:
        """Learn from sequences in which every token has a label."""
        self._check_parameters()
        features, X = self._fit_features(X)
        if features.extraction is not None:
            X = features.extraction.extract(X)
        learn = self._learn_beside_base if self._frozen else self._learn_with_base
        base, product = learn(X, y, sample_weight)
        fitted = FittedSampledTagger(
            encoder=features.before(base._tagger().encoder),
            model=product,
            n_jobs=self.n_jobs,
            sweeps=self._sweeps(),
        )
        self._adopt(fitted, features, base_=base)
        return self

    @property
    def label_weights_(self) -> list[np.ndarray]:
        """For each group, W as (features, offsets, labels)."""
        experts = self._tagger().model.experts
        return [each.label_weights() for each in experts if isinstance(each, FeatureExpert)]

    def _learn_beside_base(
        self, X: Sequences, y: Labellings, sample_weight: Any
    ) -> tuple[ChainTagger, ProductModel]:
        """Learn the label features alone, on the attributes and labels of a frozen base."""
        base = self._base()
        fitted = base._tagger()
        data = encode_training_set(fitted.encoder, X, y, sample_weight, fitted.model.classes)
        product = ProductModel(fitted.model, self._new_experts(data), draw_seed(self.random_state))
        return base, self._trainer().train(product, data).model

    def _learn_with_base(
        self, X: Sequences, y: Labellings, sample_weight: Any
    ) -> tuple[ChainTagger, ProductModel]:
        """Learn a copy of the base too: first, or along with the label features."""
        base: ChainTagger = clone(self._base()).set_params(n_jobs=self.n_jobs)
        features, data = base._read(X, y, sample_weight)
        experts, chain, report = self._new_experts(data), base._new_model(data, features), {}
        if self.base_training == "pretrain":
            trained = base._trainer().train(chain, data)
            chain, report = trained.model.without_zeros(), base._report(trained)
        product = ProductModel(chain, experts, draw_seed(self.random_state))
        encoder, product = prune(data.survey.encoder, self._trainer().train(product, data).model)
        fitted = FittedChainTagger(encoder=encoder, model=product.base, n_jobs=self.n_jobs)
        base._adopt(fitted, features, **report)
        return base, product

    def _new_experts(self, data: TrainingSet) -> tuple[Expert, ...]:
        return tuple(group._new_expert(data, self._base().min_count) for group in self._groups())

    def _trainer(self) -> ContrastiveDivergence:
        return ContrastiveDivergence(
            c2=self.c2,
            base_c2=self._base().c2 if self.base_training == "joint" else None,
            cd_steps=self.cd_steps,
            epochs=self._chosen("epochs"),
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            n_jobs=self.n_jobs,
        )

    @property
    def _frozen(self) -> bool:
        return isinstance(self.base, FrozenEstimator)

    def _base(self) -> ChainTagger:
        if self._frozen:
            return self.base.estimator
        return CRF() if self.base is None else self.base

    def _groups(self) -> Sequence[LabelFeatures]:
        return [LabelFeatures()] if self.groups is None else self.groups

    def _sweeps(self) -> Sweeps:
        return Sweeps(self.n_chains, self.burn_in, self.n_sweeps)

    def _prediction_settings(self) -> dict[str, Any]:
        return {"n_jobs": self.n_jobs, "sweeps": self._sweeps()}

    def _check_parameters(self) -> None:
        super()._check_parameters()
        groups, base = self._groups(), self._base()
        if not isinstance(groups, list | tuple) or not all(
            isinstance(group, LabelFeatures) for group in groups
        ):
            raise TypeError(f"groups must be a list of LabelFeatures, not {groups!r:.60}")
        if not groups:
            raise ValueError("groups is empty. Give at least one, such as [LabelFeatures()].")
        if not isinstance(base, LogisticRegression | ICRF | CRF):
            raise TypeError(f"base must be a LogisticRegression, ICRF or CRF, not {base!r:.60}")
        for part in base, *groups:
            part._check_parameters()
        if isinstance(base, ICRF | CRF) and base._extensions():
            raise ValueError(f"the base of an RBMCRF cannot have {base._extensions()[0]}")
        check_choice("base_training", self.base_training, ("pretrain", "joint"))
        if self.base_training == "joint" and (self._frozen or base.c1 or base.margin):
            raise ValueError("a base that is frozen, or has c1 or a margin, needs 'pretrain'")
        check_number("c2", self.c2, high=1e100)
        check_number("learning_rate", self.learning_rate, high=100)
        check_integer("cd_steps", self.cd_steps, high=10**9)
        check_integer("batch_size", self.batch_size)
        self._chosen("epochs")
        self._sweeps().check()
