"""Keras's LSTM layer, with faster ways through time for TensorFlow on a CPU."""

import os
from typing import Any

import numpy as np

from structseq._util.parallel import thread_count
from structseq.neural.lstm import recurrence
from structseq.neural.lstm.backend import keras
from structseq.neural.lstm.recurrence import Operands, Trace

Tensor = Any


@keras.saving.register_keras_serializable("structseq")
class FusedLSTM(keras.layers.LSTM):
    """The same weights and the same function as `keras.layers.LSTM` with its default options.

    Keras's loop runs dozens of small operations a step. In their place, training calls our own
    kernels. Prediction uses one operation of TensorFlow's, so that a network can be exported.
    """

    def inner_loop(self, sequences: Tensor, initial_state: Any, mask: Any, training: bool) -> Any:
        if keras.backend.backend() != "tensorflow" or mask is not None:
            return super().inner_loop(sequences, initial_state, mask, training)
        import tensorflow as tf

        if tf.config.list_logical_devices("GPU"):  # cuDNN is faster still
            return super().inner_loop(sequences, initial_state, mask, training)

        x, cell = tf.transpose(sequences, (1, 0, 2)), self.cell
        operands = x, *initial_state, cell.kernel, cell.recurrent_kernel, cell.bias
        run = tf.custom_gradient(_on_our_kernels if training else _on_tensorflows_kernel)
        # Under mixed precision too the kernels run in float32: a CPU is no faster in less.
        h, last_c = run(*(tf.cast(operand, "float32") for operand in operands))
        h, last_c = tf.cast(h, self.compute_dtype), tf.cast(last_c, self.compute_dtype)
        return h[-1], tf.transpose(h, (1, 0, 2)), [h[-1], last_c]


def _on_our_kernels(*operands: Tensor) -> Any:
    """Every h and the last c for the tensors of `Operands`, and the function for their gradient."""
    import tensorflow as tf

    n_threads = _tensorflows_thread_count()

    def forward(*arrays: np.ndarray) -> Trace:
        return recurrence.forward(Operands(*arrays), n_threads)

    def backward(*arrays: np.ndarray) -> Operands:
        *given, h, c, gates, d_h, d_last_c = arrays
        return recurrence.backward(Operands(*given), Trace(h, c, gates), d_h, d_last_c, n_threads)

    h, c, gates = tf.numpy_function(forward, operands, [tf.float32] * 3)

    def gradient(d_h: Tensor, d_last_c: Tensor) -> list[Tensor]:
        known = [*operands, h, c, gates, d_h, d_last_c]
        found = tf.numpy_function(backward, known, [tf.float32] * len(operands))
        return [tf.ensure_shape(d, each.shape) for d, each in zip(found, operands, strict=True)]

    x, h_0, *_ = operands
    outputs = tf.ensure_shape(h[1:], (*x.shape[:2], h_0.shape[1]))
    return (outputs, tf.ensure_shape(c[-1], h_0.shape)), gradient


def _on_tensorflows_kernel(*operands: Tensor) -> Any:
    """The same, without a call to Python. TensorFlow's own gradient for this kernel is wrong."""
    import tensorflow as tf

    x, h_0, c_0, kernel, recurrent_kernel, bias = operands
    no_peepholes = dict.fromkeys(["wci", "wcf", "wco"], tf.zeros(h_0.shape[1]))
    results = tf.raw_ops.BlockLSTMV2(
        seq_len_max=tf.shape(x, tf.int64)[0],
        x=x,
        h_prev=h_0,
        cs_prev=c_0,
        w=tf.concat([kernel, recurrent_kernel], axis=0),
        b=bias,
        **no_peepholes,
    )

    def gradient(d_h: Tensor, d_last_c: Tensor) -> list[Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(operands)
            outputs = _step_by_step(*operands)
        return tape.gradient(outputs, list(operands), (d_h, d_last_c))

    return (results.h, results.cs[-1]), gradient


def _step_by_step(*operands: Tensor) -> tuple[Tensor, Tensor]:
    """Every h and the last c, by slow operations that TensorFlow can differentiate."""
    import tensorflow as tf

    x, h_0, c_0, kernel, recurrent_kernel, bias = operands

    def step(state: tuple[Tensor, Tensor], x_now: Tensor) -> tuple[Tensor, Tensor]:
        h, c = state
        sums = x_now @ kernel + h @ recurrent_kernel + bias
        enter, forget, candidate, leave = tf.split(sums, 4, axis=1)
        c = tf.sigmoid(forget) * c + tf.sigmoid(enter) * tf.tanh(candidate)
        return tf.sigmoid(leave) * tf.tanh(c), c

    h, c = tf.scan(step, x, (h_0, c_0))
    return h, c[-1]


def _tensorflows_thread_count() -> int:
    """As many threads as its own kernels would take. In both settings, 0 means every core."""
    import tensorflow as tf

    from_code = tf.config.threading.get_intra_op_parallelism_threads()
    limit = from_code or int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0)
    return limit or thread_count(-1)
