"""The loss that the networks are trained on."""

from typing import Any

from structseq.neural.lstm.backend import keras

Tensor = Any

_LEAST_PROBABILITY = 1e-37  # near float32's; it keeps the loss finite, and spares the gradient


class CrossEntropy(keras.losses.SparseCategoricalCrossentropy):
    """Keras's loss on logits, summed. TensorFlow's own kernel is slow for a large alphabet."""

    def __init__(self) -> None:
        super().__init__(from_logits=True, reduction="sum")

    def call(self, targets: Tensor, logits: Tensor) -> Tensor:
        if keras.backend.backend() != "tensorflow":
            return super().call(targets, logits)
        import tensorflow as tf

        codes = tf.cast(tf.reshape(targets, [-1]), "int32")
        cells = tf.stack([tf.range(tf.size(codes)), codes], axis=1)

        @tf.custom_gradient
        def surprisals(rows: Tensor) -> Any:
            probabilities = tf.nn.softmax(rows)

            def gradient(weights: Tensor) -> Tensor:  # p, less 1 at the target
                return tf.tensor_scatter_nd_sub(probabilities * weights[:, None], cells, weights)

            of_targets = tf.gather_nd(probabilities, cells)
            return -tf.math.log(tf.maximum(of_targets, _LEAST_PROBABILITY)), gradient

        return tf.reshape(surprisals(tf.reshape(logits, (-1, logits.shape[-1]))), tf.shape(targets))
