"""The description of a group of label features, for `RBMCRF` and `ProductTagger`."""

from collections.abc import Collection

from structseq.estimator import Estimator
from structseq.model.experts import FeatureExpert, check_window

from structseq.training.survey import TrainingSet


class LabelFeatures(Estimator):
    """A group of binary hidden features, repeated at every position t.

    A feature's input is
        b + sum_k W_k[y_{t + offsets[k]}] + sum_k theta_k . x_{t + observation_offsets[k]}.
    Windows overhang the ends of a sequence, where they read a learnt padding label.
    """

    def __init__(
        self,
        n_features: int = 10,
        offsets: Collection[int] = range(5),
        observation_offsets: Collection[int] | None = None,
    ) -> None:
        self.n_features = n_features
        self.offsets = offsets
        self.observation_offsets = observation_offsets

    def _check_parameters(self) -> None:
        check_window(self.n_features, self.offsets, self._observed())

    def _observed(self) -> Collection[int]:
        return () if self.observation_offsets is None else self.observation_offsets

    def _new_expert(self, data: TrainingSet, min_count: int) -> FeatureExpert:
        return new_feature_expert(
            data,
            wanted=data.survey.counts >= min_count,
            n_features=int(self.n_features),
            offsets=tuple(map(int, self.offsets)),
            observation_offsets=tuple(map(int, self._observed())),
        )
