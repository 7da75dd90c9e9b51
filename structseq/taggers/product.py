"""A product of experts: several hidden chains, and label features."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.utils.metaestimators import available_if

from structseq._util.errors import InputError, InputTypeError
from structseq.model.chain.model import ChainModel
from structseq.model.fitted import FittedTagger, prune
from structseq.model.product.experts import ChainExpert, Expert
from structseq.model.product.model import ProductModel, Sweeps
from structseq.taggers.base import is_exact
from structseq.taggers.features import Features
from structseq.taggers.hidden import HiddenTagger
from structseq.taggers.label_features import LabelFeatures
from structseq.taggers.latent import HRF
from structseq.training.corpus.survey import TrainingSet
from structseq.training.product.groups import new_experts
from structseq.training.product.stages import Stages
from structseq.training.trainer import Trained

MAX_JOINT_STATES = 64


class _Division(NamedTuple):
    exact: list[int]  # the sizes of the chains that are exact together
    sampled: list[HRF | LabelFeatures]


@dataclass(eq=False, repr=False)
class ProductTagger(HiddenTagger):
    """p(y | x) is proportional to the product of the experts' scores, each summed over its states.

    Each chain can keep a memory of its own. The first chains, as far as they have at most 64 joint
    states, are one exact chain, and are fitted one after another. Any further chains and label
    features are then trained by contrastive divergence, and prediction samples, as in `RBMCRF`.

    Args:
        experts: `HRF(n_states)` and `LabelFeatures`; by default two HRFs of two states.
        n_chains, burn_in, n_sweeps: For sampled prediction, as in `RBMCRF`.

    `HiddenTagger` describes the other arguments. Of those, only `c2` and the choice of attributes
    hold for sampled experts, which are trained on `RBMCRF`'s default schedule.
    """

    experts: Sequence[HRF | LabelFeatures] | None = None
    _: KW_ONLY
    n_chains: int = Sweeps.n_chains
    burn_in: int = Sweeps.burn_in
    n_sweeps: int = Sweeps.n_sweeps

    predict_states = available_if(is_exact)(HiddenTagger.predict_states)
    predict_state_marginals = available_if(is_exact)(HiddenTagger.predict_state_marginals)

    def _experts(self) -> Sequence[HRF | LabelFeatures]:
        return [HRF(2), HRF(2)] if self.experts is None else self.experts

    def _divide(self) -> _Division:
        division = _Division(exact=[], sampled=[])
        for expert in self._experts():
            if isinstance(expert, HRF) and isinstance(expert.n_states, Integral):
                n_joint_states = math.prod(division.exact) * int(expert.n_states)
                if not division.exact or n_joint_states <= MAX_JOINT_STATES:
                    division.exact.append(int(expert.n_states))
                    continue
            division.sampled.append(expert)
        return division

    def _chains(self, n_labels: int) -> tuple[int, ...]:
        return tuple(self._divide().exact or [1])

    def _exact_chain(self) -> ChainModel:
        model = self._fitted_model().model
        return model.base if isinstance(model, ProductModel) else model

    def _sweeps(self) -> Sweeps:
        return Sweeps(self.n_chains, self.burn_in, self.n_sweeps)

    def _may_be_exact(self) -> bool:
        return not self._divide().sampled

    def _with_settings(self, fitted: Any) -> Any:
        if fitted.model.is_exact:
            return super()._with_settings(fitted)
        return replace(
            fitted, n_jobs=self.n_jobs, model=replace(fitted.model, sweeps=self._sweeps())
        )

    def _learn(
        self, data: TrainingSet, features: Features, seed: int
    ) -> tuple[Any, Trained[ChainModel]]:
        if not self._divide().sampled:
            return super()._learn(data, features, seed)
        product, trained = self._train(data, features, seed)
        vectorizer, product = prune(data.survey.vectorizer, product)
        return FittedTagger(vectorizer=vectorizer, model=product, n_jobs=self.n_jobs), trained

    def _train(
        self, data: TrainingSet, features: Features, seed: int
    ) -> tuple[Any, Trained[ChainModel]]:
        sampled = self._divide().sampled
        experts = tuple(new for each in sampled for new in self._new_experts(each, data, features))
        chain, trained = super()._train(data, features, seed)
        if not experts:
            return chain, trained
        product = ProductModel(chain.without_zeros(), experts, seed, self._sweeps())
        stages = Stages(c2=self.c2, sweeps=self._sweeps(), n_jobs=self.n_jobs)
        return stages.train(product, data).model, trained

    def _new_experts(
        self, expert: HRF | LabelFeatures, data: TrainingSet, features: Features
    ) -> tuple[Expert, ...]:
        if isinstance(expert, LabelFeatures):
            return new_experts([expert._group()], data, self.min_count, reach=0)
        chain = self._new_model(data, features, chains=expert._chains(n_labels=0))
        return (ChainExpert(len(chain.classes), chain.terms),)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._sweeps().check()
        experts = self._experts()
        if not isinstance(experts, list | tuple) or not all(
            isinstance(expert, HRF | LabelFeatures) for expert in experts
        ):
            raise InputTypeError(
                f"experts must be a list of HRF and LabelFeatures, not {experts!r:.60}"
            )
        if not experts:
            raise InputError("experts is empty. Give at least one, such as [HRF(n_states=2)].")
        usual = HRF().get_params()
        for expert in experts:
            expert._check_parameters()
            if not isinstance(expert, HRF):
                continue
            if not isinstance(expert.n_states, Integral):
                raise InputError("give each HRF of a product its size, as in HRF(n_states=2)")
            for name in usual.keys() - {"n_states", "n_jobs", "random_state"}:
                if expert.get_params()[name] != usual[name]:
                    raise InputError(f"give {name} to the ProductTagger, and not to its experts")
