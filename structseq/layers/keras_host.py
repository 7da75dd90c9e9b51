"""What each of Keras's back ends does in its own way, such as calling NumPy code from a graph."""

from collections.abc import Callable, Sequence

import keras
import numpy as np

from structseq.layers.recursions import Step, Tensor


def computes_on_cpu() -> bool:
    """Whether the back end has only the CPU, and a way to call us."""
    backend = keras.backend.backend()
    if backend == "tensorflow":
        import tensorflow as tf

        return all(device.device_type == "CPU" for device in tf.config.get_visible_devices())
    if backend == "jax":
        import jax

        return jax.default_backend() == "cpu"
    if backend == "torch":
        import torch

        return keras.ops.zeros(()).device.type == "cpu" and not torch.compiler.is_compiling()
    return False


def is_in_graph(tensor: Tensor) -> bool:
    """Whether the tensor is being traced, and so has no value yet."""
    backend = keras.backend.backend()
    if backend == "tensorflow":
        import tensorflow as tf

        return not tf.executing_eagerly()
    if backend == "jax":
        import jax

        return isinstance(tensor, jax.core.Tracer)
    return False


def scan(step: Step, first: Tensor, xs: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
    """As `keras.ops.scan`, which under TensorFlow fails on a graph that takes any length."""
    if keras.backend.backend() != "tensorflow" or xs[0].shape[0] is not None:
        return keras.ops.scan(step, first, xs)
    import tensorflow as tf

    states, outputs = tf.scan(lambda last, position: step(last[0], position), xs, (first, first))
    return tf.concat([first[None], states], 0)[-1], outputs


def call(
    function: Callable[..., Sequence[np.ndarray]], inputs: Sequence[Tensor], like: Sequence[Tensor]
) -> list[Tensor]:
    """`function(*inputs)`, without a gradient. Its results have the shapes and types of `like`."""
    inputs = [keras.ops.stop_gradient(tensor) for tensor in inputs]

    def on_arrays(*tensors: Tensor) -> list[np.ndarray]:
        return list(function(*map(np.asarray, tensors)))

    backend = keras.backend.backend()
    is_traced = any(map(is_in_graph, inputs))
    if is_traced and backend == "tensorflow":
        import tensorflow as tf

        dtypes = [each.dtype for each in like]
        results = tf.nest.flatten(tf.numpy_function(on_arrays, inputs, dtypes, stateful=False))
        return list(map(tf.ensure_shape, results, [each.shape for each in like]))
    if is_traced and backend == "jax":
        import jax

        shapes = [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in like]
        return jax.pure_callback(on_arrays, shapes, *inputs, vmap_method="sequential")
    arrays = map(keras.ops.convert_to_numpy, inputs)
    return [keras.ops.convert_to_tensor(result) for result in function(*arrays)]
