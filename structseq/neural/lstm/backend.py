"""Keras, imported quietly, and the little that differs between its back ends."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from structseq._util.errors import MissingExtraError
from structseq.neural.lstm.design import Inputs


@contextmanager
def _without_standard_error() -> Iterator[None]:
    # TensorFlow's libraries write to it as they load, before any log level applies.
    with open(os.devnull, "w") as nowhere, os.fdopen(os.dup(2), "w") as saved:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(saved.fileno(), 2)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # faster, and by default only on recent CPUs
try:
    with _without_standard_error():
        import keras

        if keras.backend.backend() == "tensorflow":
            import tensorflow

            tensorflow.config.list_physical_devices()  # it complains here if there is no GPU
except ImportError as error:
    raise MissingExtraError(
        f"LSTMs need Keras and TensorFlow ({error}). "
        "Install them with: pip install 'structseq[lstm]'"
    ) from error

__all__ = ["check_process", "forward_step", "keras", "padded_size", "to_numpy", "training_step"]


@cache
def _first_process() -> int:
    return os.getpid()  # a forked child inherits the answer


def check_process() -> None:
    """Refuse work in a forked child, which would wait for ever for the back end's threads."""
    if _first_process() != os.getpid():
        raise RuntimeError(
            "an LSTM cannot run in a process that was forked after one was made or loaded. Load "
            "the model in each worker (gunicorn without --preload), or start the workers with "
            "multiprocessing's 'spawn' or 'forkserver'."
        )


def training_step(model: keras.Model) -> Callable[[Inputs, np.ndarray, np.ndarray], Any]:
    """A function of inputs, targets and weights that updates a compiled model once."""
    if keras.backend.backend() != "tensorflow":
        return lambda *batch: model.train_on_batch(*batch, return_dict=True)
    import tensorflow as tf

    def step(*batch: Any) -> Any:
        model.reset_metrics()
        return model.train_step(batch)

    targets = tf.TensorSpec((None, None), "int32")
    weights = tf.TensorSpec((None, None), "float32")
    return _traced_once(step, model, targets, weights)


def forward_step(model: keras.Model) -> Callable[[Inputs], Any]:
    """A function that gives the model's outputs, without dropout."""
    forward = model.predict_on_batch
    if keras.backend.backend() == "tensorflow":
        forward = _traced_once(lambda inputs: model(inputs, training=False), model)

    def step(inputs: Inputs) -> Any:
        check_process()
        return forward(inputs)

    return step


def padded_size(size: int) -> int:
    """How far to pad an axis. JAX compiles for each shape, so it gets only powers of two."""
    if keras.backend.backend() != "jax":
        return size
    return 2 ** (size - 1).bit_length()


def to_numpy(tensor: Any) -> np.ndarray:
    """A copy of a tensor or variable."""
    check_process()
    return np.array(keras.ops.convert_to_numpy(tensor))


def _traced_once(function: Callable[..., Any], model: keras.Model, *more: Any) -> Any:
    # Keras's own loops infer shapes from the first batches, and trace again when they change.
    import tensorflow as tf

    inputs = {name: tf.TensorSpec(each.shape, each.dtype) for name, each in model.input.items()}
    return tf.function(function, input_signature=[inputs, *more], autograph=False)
