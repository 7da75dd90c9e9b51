"""A CRF layer for Keras 3, on any of its back ends, and a model that trains through it."""

from inspect import signature
from typing import Any

import numpy as np

from structseq._util.errors import InputError, MissingExtraError
from structseq.layers.arguments import (
    UNKNOWN,
    LabelNames,
    check_positions,
    check_scores,
    names_in_order,
    read_constraints,
)
from structseq.layers.kernels import KernelChains, SequenceLikelihoods
from structseq.layers.recursions import Tensor, TensorChains
from structseq.model.chain.constraints import Constraints

try:
    import keras
    from keras import ops
except ImportError as error:
    raise MissingExtraError(
        f"This layer needs Keras and one of its back ends ({error}). "
        "Install them with: pip install 'structseq[keras]' tensorflow"
    ) from error

from structseq.layers import keras_host

__all__ = ["CRFLayer", "CRFModel"]

_ACCURACIES = "accuracy", "acc", "sparse_categorical_accuracy"


@keras.saving.register_keras_serializable(package="structseq")
class CRFLayer(keras.layers.Layer):
    """A linear-chain CRF over the scores that a network gives to each position's labels.

    Its model, arguments and methods are those of `structseq.layers.torch.CRFLayer`. A method that
    is given no mask uses the one that Keras carries with the scores. If they carry none, it masks
    the positions at which every score is `-inf`. Calling the layer gives `log_likelihood` if there
    are labels, and otherwise `marginals`.
    """

    def __init__(
        self,
        n_labels: int,
        *,
        constraints: Constraints = None,
        label_names: LabelNames | None = None,
        use_kernels: bool = True,
        **kwargs: Any,
    ) -> None:
        # Sums along a sequence need more than half precision, so nothing is cast down.
        super().__init__(**{"autocast": False, **kwargs})
        self.label_names = names_in_order(label_names)
        self.forbidden = read_constraints(n_labels, constraints, self.label_names)
        self.n_labels, self.use_kernels = int(n_labels), use_kernels
        if constraints is not None and not isinstance(constraints, str):
            constraints = [(previous, current) for previous, current in constraints]
        self.constraints = constraints
        self.transitions = self._add_zeros("transitions", (self.n_labels, self.n_labels))
        self.start = self._add_zeros("start", (self.n_labels,))
        self.end = self._add_zeros("end", (self.n_labels,))
        self.built = True
        if self._runs_kernels and keras.backend.backend() == "tensorflow":
            self.supports_jit = False  # XLA cannot call back into Python there

    def log_likelihood(
        self, scores: Tensor, labels: Tensor, mask: Tensor = None, training: bool | None = None
    ) -> Tensor:
        """log p(labels) of each sequence, summed over every label where one is -100.

        In a compiled loop of your own, `training=True` lets it call the kernels.
        """
        return self(scores, labels=_as_tensor(labels), mask=_as_tensor(mask), training=training)

    def decode(self, scores: Tensor, mask: Tensor = None) -> Tensor:
        """The likeliest labels of each sequence, with -100 at masked positions."""
        return self(scores, mask=_as_tensor(mask), decode=True)

    def marginals(self, scores: Tensor, mask: Tensor = None) -> Tensor:
        """p(y_t) as `(batch, time, labels)`, with zeros at masked positions. It has a gradient."""
        return self(scores, mask=_as_tensor(mask))

    def call(
        self,
        scores: Tensor,
        labels: Tensor = None,
        mask: Tensor = None,
        scores_mask: Tensor = None,  # where Keras puts the mask when there are several tensors
        decode: bool = False,
        training: bool | None = None,
    ) -> Tensor:
        inputs = self._inputs(scores, scores_mask if mask is None else mask)
        present = inputs[-1]
        # A graph that does not train may be on its way to a server, which has no Python to call.
        may_call_us = training or not keras_host.is_in_graph(inputs[0])
        runs_kernels = self._runs_kernels and may_call_us
        if decode and runs_kernels:
            return _with_mask(_decode_by_kernels(inputs), present)
        if decode:
            return _with_mask(ops.cast(_on_device(inputs).decode(), "int32"), present)
        if labels is None:  # the kernels have no gradient for these
            return _with_mask(_on_device(inputs).marginals(), present)
        check_positions("labels", labels.shape, scores.shape)
        labels = ops.cast(labels, "int32")  # fit() turns some integer arrays into floats
        if runs_kernels:
            return _log_likelihood_by_kernels(inputs, labels)
        return _on_device(inputs).log_likelihood(labels)

    def compute_output_spec(
        self,
        scores: Tensor,
        labels: Tensor = None,
        mask: Tensor = None,
        scores_mask: Tensor = None,
        decode: bool = False,
        training: bool | None = None,
    ) -> keras.KerasTensor:
        check_scores(scores.shape, self.n_labels)
        if decode:
            return keras.KerasTensor(scores.shape[:2], "int32")
        shape = scores.shape if labels is None else scores.shape[:1]
        return keras.KerasTensor(shape, self._working_dtype(scores))

    def compute_mask(self, scores: Tensor, previous_mask: Tensor) -> None:
        """None, since a likelihood has no positions. `call` masks the results that have some."""

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "n_labels": self.n_labels,
            "constraints": self.constraints,
            "label_names": self.label_names,
            "use_kernels": self.use_kernels,
        }

    @property
    def _runs_kernels(self) -> bool:
        return self.use_kernels and keras_host.computes_on_cpu()

    def _add_zeros(self, name: str, shape: tuple[int, ...]) -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer="zeros", autocast=False)

    def _working_dtype(self, scores: Tensor) -> str:
        dtypes = keras.backend.standardize_dtype(scores.dtype), self.variable_dtype
        return "float64" if "float64" in dtypes else "float32"

    def _inputs(self, scores: Tensor, mask: Tensor) -> list[Tensor]:
        """Scores, transitions, start, end and mask, as both kinds of chains take them."""
        check_scores(scores.shape, self.n_labels)
        if mask is None:
            mask = ops.any(ops.not_equal(scores, -np.inf), axis=2)
        check_positions("mask", mask.shape, scores.shape)
        dtype = self._working_dtype(scores)
        barriers = np.where(self.forbidden, -np.inf, 0).astype(dtype)
        return [
            ops.cast(scores, dtype),
            ops.cast(self.transitions, dtype) + ops.convert_to_tensor(barriers[:-1, :-1]),
            ops.cast(self.start, dtype) + ops.convert_to_tensor(barriers[-1, :-1]),
            ops.cast(self.end, dtype) + ops.convert_to_tensor(barriers[:-1, -1]),
            ops.cast(mask, "bool"),
        ]


@keras.saving.register_keras_serializable(package="structseq")
class CRFModel(keras.Model):
    """A network and a `CRFLayer`, which `fit(x, labels)` trains together by likelihood.

    Compile it without a loss. It reports the accuracy on the known labels, and its output is a
    dict of `"labels"`, as from `decode`, the `"mask"`, and the network's `"scores"`, which are
    `-inf` where masked. Further metrics get the true and the decoded labels of the known tokens.

    Args:
        network: Maps inputs to scores of shape `(batch, time, labels)`, with any mask.
        crf: The layer.
    """

    def __init__(self, network: keras.Layer, crf: CRFLayer, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.network, self.crf = network, crf
        self.accuracy = keras.metrics.Accuracy()

    def call(self, inputs: Any, training: bool | None = None) -> dict[str, Tensor]:
        scores = self.network(inputs, training=training)
        mask = ReadMask(autocast=False)(scores)  # a cast can lose the mask
        return {
            "labels": self.crf(scores, mask=mask, decode=True),
            "mask": mask,
            "scores": ops.where(mask[..., None], scores, ops.zeros_like(scores) - np.inf),
        }

    def compile(self, *arguments: Any, **keywords: Any) -> None:
        """As in Keras. The accuracy is reported whether or not `metrics` names it."""
        given = signature(super().compile).bind(*arguments, **keywords).arguments
        if given.get("loss") is not None:
            raise InputError("a CRFModel's loss is its likelihood. Compile it without a loss.")
        for name in {"metrics", "weighted_metrics"} & given.keys():
            metrics = keras.tree.flatten(given[name] or [])
            given[name] = [each for each in metrics if not _is_accuracy(each)] or None
        super().compile(**given)

    def fit(self, *arguments: Any, **keywords: Any) -> Any:
        """As in Keras, but without `class_weight`."""
        return _without_class_weight(super().fit, *arguments, **keywords)

    def train_on_batch(self, *arguments: Any, **keywords: Any) -> Any:
        """As in Keras, but without `class_weight`."""
        return _without_class_weight(super().train_on_batch, *arguments, **keywords)

    def compute_loss(
        self,
        x: Any = None,
        y: Tensor = None,
        y_pred: Any = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """The mean over sequences of -log p(y), plus the network's own penalties."""
        losses = -self.crf.log_likelihood(y_pred["scores"], y, y_pred["mask"], training)
        if sample_weight is not None:
            if len(sample_weight.shape) != 1:
                raise InputError("sample_weight needs one number for each sequence")
            losses = losses * ops.cast(sample_weight, losses.dtype)
        return ops.mean(losses) + sum(ops.cast(ops.sum(each), losses.dtype) for each in self.losses)

    def compute_metrics(
        self, x: Any, y: Tensor, y_pred: Any, sample_weight: Tensor = None
    ) -> dict[str, Tensor]:
        labels = y_pred["labels"]
        known = ops.logical_and(y_pred["mask"], ops.not_equal(y, UNKNOWN))
        self.accuracy.update_state(y, labels, sample_weight=known)
        return super().compute_metrics(x, y, _with_mask(labels, known), sample_weight)

    def get_config(self) -> dict[str, Any]:
        parts = {"network": self.network, "crf": self.crf}
        return super().get_config() | keras.saving.serialize_keras_object(parts)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "CRFModel":
        return cls(**keras.saving.deserialize_keras_object(config))


class ReadMask(keras.layers.Layer):
    """The mask that Keras carries with some scores, as a tensor. Only a layer is told of it."""

    def call(self, scores: Tensor, mask: Tensor = None) -> Tensor:
        return ops.cast(ops.ones_like(scores[:, :, 0]) if mask is None else mask, "bool")

    def compute_mask(self, scores: Tensor, previous_mask: Tensor) -> None:
        return None


class SetMask(keras.layers.Layer):
    def call(self, values_and_mask: list[Tensor]) -> Tensor:
        return ops.copy(values_and_mask[0])

    def compute_mask(self, values_and_mask: list[Tensor], previous_mask: Any) -> Tensor:
        return values_and_mask[1]


def _with_mask(values: Tensor, mask: Tensor) -> Tensor:
    return SetMask(autocast=False)([values, mask])


def _is_accuracy(metric: Any) -> bool:
    name = metric.name if isinstance(metric, keras.Metric) else metric
    return name in _ACCURACIES or isinstance(metric, keras.metrics.SparseCategoricalAccuracy)


def _without_class_weight(method: Any, *arguments: Any, **keywords: Any) -> Any:
    """Keras would take a sequence's labels for one row of probabilities, and weigh by position."""
    if signature(method).bind(*arguments, **keywords).arguments.get("class_weight") is not None:
        raise InputError(
            "class_weight has no meaning for the likelihood of a whole sequence. Give "
            "sample_weight, with a number for each sequence, or add a bias to a label's scores."
        )
    return method(*arguments, **keywords)


def _as_tensor(values: Any) -> Tensor:
    if values is None or keras.backend.is_keras_tensor(values):
        return values
    return ops.convert_to_tensor(values)


class _Operations:
    """`keras.ops`. Under PyTorch, the `full_like` of Keras 3.8 copies its value to the host."""

    def __getattr__(self, name: str) -> Any:
        return getattr(ops, name)

    def full_like(self, x: Tensor, value: float) -> Tensor:
        return ops.zeros_like(x) + value

    scan = staticmethod(keras_host.scan)


def _on_device(inputs: list[Tensor]) -> TensorChains:
    return TensorChains(_Operations(), *inputs, is_parallel=not keras_host.computes_on_cpu())


def _decode_by_kernels(inputs: list[Tensor]) -> Tensor:
    def decode(*arrays: np.ndarray) -> list[np.ndarray]:
        return [KernelChains(*arrays).decode().astype(np.int32)]

    mask = inputs[-1]
    (labels,) = keras_host.call(decode, inputs, like=[ops.cast(mask, "int32")])
    return labels


def _log_likelihood_by_kernels(inputs: list[Tensor], labels: Tensor) -> Tensor:
    def compute(labels: np.ndarray, *arrays: np.ndarray) -> SequenceLikelihoods:
        return KernelChains(*arrays).log_likelihood_with_gradient(labels)

    scores, transitions, start, end, _ = inputs
    rows = ops.sum(scores, axis=1)
    like = [rows[:, 0], scores, rows[:, :, None] + transitions, rows, rows]
    found = SequenceLikelihoods(*keras_host.call(compute, [labels, *inputs], like))
    return (
        found.value
        + _with_slope(found.scores, scores)
        + _with_slope(found.transitions, transitions)
        + _with_slope(found.start, start)
        + _with_slope(found.end, end)
    )


def _with_slope(gradients: Tensor, x: Tensor) -> Tensor:
    """For each sequence, zero, with the given gradient in x. This works on every back end."""
    finite = ops.where(ops.isfinite(x), x, ops.zeros_like(x))
    terms = gradients * (finite - ops.stop_gradient(finite))
    return ops.sum(terms, axis=tuple(range(1, len(gradients.shape))))
