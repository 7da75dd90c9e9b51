"""The description of a group of label features, for `RBMCRF` and `ProductTagger`."""

from collections.abc import Collection
from typing import Self

from structseq._util.errors import InputError, InputTypeError
from structseq.estimator import Estimator
from structseq.model.product.experts import check_window
from structseq.training.product.groups import Group

_MOST_LAYERS = 10


class LabelFeatures(Estimator):
    """A group of binary hidden features, repeated at every position t.

    A feature's input is
        b + sum_k W_k[y_{t + offsets[k]}] + sum_k theta_k . x_{t + observation_offsets[k]}.
    Windows overhang the ends of a sequence, where they read a learnt padding label.

    Args:
        above: A further group, which reads these features at its offsets as these read the labels.
    """

    def __init__(
        self,
        n_features: int = 10,
        offsets: Collection[int] = range(5),
        observation_offsets: Collection[int] | None = None,
        above: "LabelFeatures | None" = None,
    ) -> None:
        self.n_features = n_features
        self.offsets = offsets
        self.observation_offsets = observation_offsets
        self.above = above

    @classmethod
    def _of_group(cls, group: Group) -> Self:
        """The description of an induced group, which has one layer and no gaps."""
        offsets = range(group.offsets[0], group.offsets[-1] + 1)
        return cls(group.n_features, offsets, list(group.observation_offsets) or None)

    def _check_parameters(self) -> None:
        layer = self
        for _ in range(_MOST_LAYERS):
            check_window(layer.n_features, layer.offsets, layer._observed())
            if layer.above is None:
                return
            if not isinstance(layer.above, LabelFeatures):
                raise InputTypeError(f"above must be a LabelFeatures, not {layer.above!r:.60}")
            layer = layer.above
        raise InputError(f"a group of label features has at most {_MOST_LAYERS} layers")

    def _observed(self) -> Collection[int]:
        return () if self.observation_offsets is None else self.observation_offsets

    def _group(self) -> Group:
        return Group(
            n_features=int(self.n_features),
            offsets=tuple(map(int, self.offsets)),
            observation_offsets=tuple(map(int, self._observed())),
            above=None if self.above is None else self.above._group(),
        )
