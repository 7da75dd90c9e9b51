"""A product of experts: several hidden chains, and label features."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from structseq.data.labels import Targets
from structseq.taggers import contrastive
from structseq.taggers.contrastive import Schedule
from structseq.taggers.experts import ChainExpert, Expert, LabelFeatures
from structseq.taggers.hidden import HiddenTagger
from structseq.taggers.latent import HRF
from structseq.taggers.objective import Data
from structseq.taggers.rows import Rows
from structseq.taggers.sampler import Sampler, Sweeps
from structseq.taggers.structure import Structure

MAX_JOINT_STATES = 64


def _is_exact(model: "ProductTagger") -> bool:
    return not model._sampler.experts if "_sampler" in vars(model) else not model._split()[1]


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
    n_chains: int = Sweeps().n_chains
    burn_in: int = Sweeps().burn_in
    n_sweeps: int = Sweeps().n_sweeps

    log_likelihood = available_if(_is_exact)(HiddenTagger.log_likelihood)
    span_probability = available_if(_is_exact)(HiddenTagger.span_probability)
    predict_states = available_if(_is_exact)(HiddenTagger.predict_states)
    predict_state_marginals = available_if(_is_exact)(HiddenTagger.predict_state_marginals)

    def _experts(self) -> Sequence[Any]:
        return [HRF(2), HRF(2)] if self.experts is None else self.experts

    def _split(self) -> tuple[list[int], list[Any]]:
        """The sizes of the chains that are exact together, and the experts that are sampled."""
        sizes: list[int] = []
        sampled = []
        for expert in self._experts():
            size = expert.n_states if isinstance(expert, HRF) else None
            if size and (not sizes or math.prod(sizes) * size <= MAX_JOINT_STATES):  # type: ignore[operator]
                sizes.append(int(size))
            else:
                sampled.append(expert)
        return sizes, sampled

    def _chains(self) -> tuple[int, ...]:
        return tuple(self._split()[0] or [1])

    def _learn(self, data: Data, seed: int) -> None:
        experts = [self._new_expert(each, data) for each in self._split()[1]]
        super()._learn(data, seed)
        self._sampler = Sampler(experts, seed)
        if experts:
            self._sampler = contrastive.train(
                self._scorer, experts, data, Schedule(self.c2), seed, self.n_jobs
            )

    def _new_expert(self, expert: Any, data: Data) -> Expert:
        k = len(self.classes_)
        if isinstance(expert, LabelFeatures):
            return expert._new_expert(k, data.rows, data.rows.counts >= self.min_count)
        return ChainExpert(k, self._new_terms(Structure(k, chains=(expert.n_states,)), data))

    def _sweeps(self) -> Sweeps:
        return Sweeps(self.n_chains, self.burn_in, self.n_sweeps)

    def _decode(self, rows: Rows, fixed: Targets | None) -> np.ndarray:
        if _is_exact(self):
            return super()._decode(rows, fixed)
        return self._marginals(rows, fixed).argmax(axis=1)

    def _marginals(self, rows: Rows, fixed: Targets | None) -> np.ndarray:
        if _is_exact(self):
            return super()._marginals(rows, fixed)
        return self._sampler.marginals(self._scorer, rows, fixed, self._sweeps(), self.n_jobs)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._sweeps().check()
        experts = self._experts()
        if not isinstance(experts, list | tuple) or not all(
            isinstance(expert, HRF | LabelFeatures) for expert in experts
        ):
            raise TypeError(f"experts must be a list of HRF and LabelFeatures, not {experts!r:.60}")
        if not experts:
            raise ValueError("experts is empty. Give at least one, such as [HRF(n_states=2)].")
        usual = HRF().get_params()
        for expert in experts:
            expert._check_parameters()
            if not isinstance(expert, HRF):
                continue
            if expert.n_states == "auto":
                raise ValueError("give each HRF of a product its size, as in HRF(n_states=2)")
            for name in usual.keys() - {"n_states", "n_jobs", "random_state"}:
                if getattr(expert, name) != usual[name]:
                    raise ValueError(f"give {name} to the ProductTagger, and not to its experts")

    def _get_state(self) -> dict[str, Any]:
        state = super()._get_state()
        return state | {"sampler": self._sampler.stored()} if "classes_" in state else state

    def _set_state(self, state: dict[str, Any]) -> None:
        stored = state.pop("sampler", None)
        super()._set_state(state)
        if stored is not None:
            self._sampler = Sampler.restore(stored, len(self.classes_), self._n_attributes)
