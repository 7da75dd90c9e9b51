"""The RBM-CRF: a base model, times binary hidden features that look at windows of labels."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from structseq._util.checks import check_choice, check_integer, check_number
from structseq._util.seeds import Seed, draw_seed
from structseq.data.labels import Targets, encode_labels, flatten
from structseq.taggers import contrastive
from structseq.taggers.base import Labellings, Sequences, Tagger, read_weights
from structseq.taggers.contrastive import Learner, Schedule
from structseq.taggers.crf import CRF, ICRF
from structseq.taggers.experts import LabelFeatures
from structseq.taggers.local import LogisticRegression
from structseq.taggers.objective import Data
from structseq.taggers.rows import Rows
from structseq.taggers.sampler import Sampler, Sweeps
from structseq.taggers.scoring import Scorer

_SCHEDULE, _SWEEPS = Schedule(), Sweeps()


@dataclass(eq=False, repr=False)
class RBMCRF(Tagger):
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
    c2: float = _SCHEDULE.c2
    cd_steps: int = _SCHEDULE.cd_steps
    epochs: int | str = "auto"
    batch_size: int = _SCHEDULE.batch_size
    learning_rate: float = _SCHEDULE.learning_rate
    n_chains: int = _SWEEPS.n_chains
    burn_in: int = _SWEEPS.burn_in
    n_sweeps: int = _SWEEPS.n_sweeps
    n_jobs: int | None = -1
    random_state: Seed = 0

    def fit(self, X: Sequences, y: Labellings, sample_weight: Any = None) -> Self:
        """Learn from sequences in which every token has a label."""
        with self._fitting():
            X = self._learn_features(X)
            base = self.base_ = self._base() if self._frozen else clone(self._base())
            if self._frozen:
                rows = base._encode(X)
                targets = encode_labels(flatten(y, rows.batch), base.classes_)
                data = Data(rows, targets, read_weights(sample_weight, rows.batch))
            else:
                data = base.set_params(n_jobs=self.n_jobs)._read(X, y, sample_weight)
            self.classes_ = base.classes_
            wanted = data.rows.counts >= base.min_count
            experts = [g._new_expert(len(self.classes_), data.rows, wanted) for g in self._groups()]
            settings = experts, data, self._schedule(), draw_seed(self.random_state), self.n_jobs
            if self.base_training == "joint":
                structure = base._structure(data)
                terms = base._new_terms(structure, data)
                scorer = Scorer(structure, terms)
                learner = Learner(terms, scorer.layout, scorer.weights, data, base.c2)
                learner.start(learner.values)
                self._sampler = contrastive.train(scorer, *settings, learner)
                base._adopt(learner.result(), structure, dense=False)
            else:
                if not self._frozen:
                    base._learn(data)
                self._sampler = contrastive.train(base._scorer, *settings)
        return self

    @property
    def attributes_(self) -> list[str] | None:
        """The names of the base's attributes."""
        self._require("classes_")
        return self.base_.attributes_

    @property
    def label_weights_(self) -> list[np.ndarray]:
        """For each group, W as (features, offsets, labels)."""
        self._require("classes_")
        return [expert.label_weights for expert in self._sampler.experts]  # type: ignore[union-attr]

    @property
    def _frozen(self) -> bool:
        return type(self.base).__name__ == "FrozenEstimator"

    def _base(self) -> Any:
        return self.base.estimator if self._frozen else CRF() if self.base is None else self.base

    def _groups(self) -> Sequence[LabelFeatures]:
        return [LabelFeatures()] if self.groups is None else self.groups

    def _schedule(self) -> Schedule:
        epochs = None if self.epochs == "auto" else int(self.epochs)
        return Schedule(self.c2, self.cd_steps, epochs, self.batch_size, self.learning_rate)

    def _sweeps(self) -> Sweeps:
        return Sweeps(self.n_chains, self.burn_in, self.n_sweeps)

    def _encode(self, X: Sequences) -> Rows:
        self._require("classes_")
        return self.base_._encode(self._extract(X))

    def _marginals(self, rows: Rows, fixed: Targets | None) -> np.ndarray:
        return self._sampler.marginals(self.base_._scorer, rows, fixed, self._sweeps(), self.n_jobs)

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
        if getattr(base, "field_states", False):
            raise ValueError("the base of an RBMCRF cannot have field_states. Set it to False.")
        check_choice("base_training", self.base_training, ("pretrain", "joint"))
        if self.base_training == "joint" and (self._frozen or base.c1 or base.margin):
            raise ValueError("a base that is frozen, or has c1 or a margin, needs 'pretrain'")
        check_number("c2", self.c2, high=1e100)
        check_number("learning_rate", self.learning_rate, high=100)
        check_integer("cd_steps", self.cd_steps, high=10**9)
        check_integer("batch_size", self.batch_size)
        self._chosen("epochs")
        self._sweeps().check()

    def _get_state(self) -> dict[str, Any]:
        state = super()._get_state()
        return state | {"sampler": self._sampler.stored()} if "classes_" in state else state

    def _set_state(self, state: dict[str, Any]) -> None:
        stored = state.pop("sampler", None)
        super()._set_state(state)
        if stored is not None:
            structure = self.base_._scorer.structure
            if structure.fields or structure.local:
                raise ValueError("its base is of the wrong kind")
            self._sampler = Sampler.restore(stored, structure.n_labels, self.base_._n_attributes)
