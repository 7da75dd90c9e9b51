"""Keras's LSTM layer, with a faster way through time for TensorFlow on a CPU."""

from typing import Any

from structseq.neural.lstm.backend import keras

Tensor = Any


@keras.saving.register_keras_serializable("structseq")
class FusedLSTM(keras.layers.LSTM):
    """The same weights and the same function as `keras.layers.LSTM` with its default options.

    Keras's loop runs dozens of small operations a step, and adds to the weights' gradients at
    each. Here the way back takes two a step, and one large product gives each gradient.
    """

    def inner_loop(self, sequences: Tensor, initial_state: Any, mask: Any, training: bool) -> Any:
        if keras.backend.backend() != "tensorflow" or mask is not None:
            return super().inner_loop(sequences, initial_state, mask, training)
        import tensorflow as tf

        if tf.config.list_logical_devices("GPU"):  # cuDNN is faster still
            return super().inner_loop(sequences, initial_state, mask, training)

        def reordered(weights: Tensor) -> Tensor:  # from Keras's order of gates to the kernel's
            enter, forget, candidate, leave = tf.split(weights, 4, axis=-1)
            return tf.concat([enter, candidate, forget, leave], axis=-1)

        kernel = tf.concat([self.cell.kernel, self.cell.recurrent_kernel], axis=0)
        h_0, c_0 = initial_state
        x = tf.transpose(sequences, (1, 0, 2))
        arguments = x, h_0, c_0, reordered(kernel), reordered(self.cell.bias)
        # Under mixed precision too the kernels run in float32: a CPU is no faster in less.
        h, last_c = tf.custom_gradient(_through_time)(*(tf.cast(a, "float32") for a in arguments))
        h, last_c = tf.cast(h, self.compute_dtype), tf.cast(last_c, self.compute_dtype)
        return h[-1], tf.transpose(h, (1, 0, 2)), [h[-1], last_c]


def _through_time(x: Tensor, h_0: Tensor, c_0: Tensor, w: Tensor, b: Tensor) -> Any:
    """Every h and the last c for x of (time, rows, inputs), and the function for their gradient.

    The four gates at time t are functions of z[t] = [x[t], h[t - 1]] w + b.
    """
    import tensorflow as tf

    length, n_inputs, size = tf.shape(x)[0], x.shape[2], b.shape[0] // 4
    no_peepholes = dict.fromkeys(["wci", "wcf", "wco"], tf.zeros(size))
    cell = {"w": w, "b": b, "use_peephole": False, **no_peepholes}
    i, c, f, o, candidate, tanh_c, h = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.cast(length, tf.int64),
        x=x,
        h_prev=h_0,
        cs_prev=c_0,
        forget_bias=0.0,
        cell_clip=0.0,
        **cell,
    )

    def gradient(d_h: Tensor, d_last_c: Tensor) -> tuple[Tensor, ...]:
        h_before, c_before = tf.concat([[h_0], h[:-1]], 0), tf.concat([[c_0], c[:-1]], 0)
        known = {"x": x, "h_prev": h_before, "cs_prev": c_before, "cs": c}
        known |= {"i": i, "f": f, "o": o, "ci": candidate, "co": tanh_c}
        recurrent = tf.transpose(w[n_inputs:])

        def step_back(t: Tensor, d_h_later: Tensor, d_c: Tensor, d_zs: Any) -> tuple[Any, ...]:
            now = {name: values[t] for name, values in known.items()}
            d_c, d_z, *_ = tf.raw_ops.LSTMBlockCellGrad(
                h_grad=d_h[t] + d_h_later, cs_grad=d_c, **now, **cell
            )
            return t - 1, d_z @ recurrent, d_c, d_zs.write(t, d_z)

        state = tf.TensorShape([None, size])
        _, d_h_0, d_c_0, d_zs = tf.while_loop(
            lambda t, *_: t >= 0,
            step_back,
            (length - 1, tf.zeros_like(h_0), d_last_c, tf.TensorArray(x.dtype, length)),
            shape_invariants=(tf.TensorShape([]), state, state, None),
        )
        d_z = tf.reshape(d_zs.stack(), (-1, 4 * size))
        read = tf.reshape(tf.concat([x, h_before], axis=2), (-1, n_inputs + size))
        d_x = tf.reshape(tf.matmul(d_z, w[:n_inputs], transpose_b=True), tf.shape(x))
        return d_x, d_h_0, d_c_0, tf.matmul(read, d_z, transpose_a=True), tf.reduce_sum(d_z, 0)

    return (h, c[-1]), gradient
