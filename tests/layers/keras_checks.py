"""The Keras layer's checks. A process has one back end, so test_keras.py runs this for each."""

from pathlib import Path
from unittest import mock

import keras
import numpy as np
from keras import ops
from numpy.testing import assert_allclose, assert_array_equal, assert_raises_regex
from padded import LABELS, MASK, NAMES, enumerate_answers, numerical_gradients, random_case

from structseq.layers import keras_host
from structseq.layers.keras import CRFLayer, CRFModel

CASE = random_case()
SCORES = CASE.scores.astype("float32")
EXPECTED = enumerate_answers(CASE, bio=True)
WEIGHTS = np.arange(1, 7, dtype="float32")
GRADIENTS = numerical_gradients(CASE, WEIGHTS, bio=True)

# Token 1 starts a span, and each token 2 takes the type of label that came before it. A network
# that sees one token at a time cannot learn that without the transitions. Token 0 is padding.
TOKENS = np.array([[1, 2, 2, 3, 2], [3, 2, 2, 0, 0], [0, 1, 0, 2, 2], [0, 0, 0, 0, 0]])
TAGS = np.array([[1, 2, 2, 0, 0], [0, 0, 0, 9, 9], [9, 1, 9, 2, 2], [9, 9, 9, 9, 9]])
DECODED = np.where(TOKENS == 0, -100, TAGS)


def array(tensor):
    return ops.convert_to_numpy(tensor)


def new_layer(use_kernels):
    layer = CRFLayer(3, constraints="bio", label_names=NAMES, use_kernels=use_kernels)
    layer.set_weights([CASE.transitions, CASE.start, CASE.end])
    return layer


class Table(keras.layers.Layer):
    """A network whose weights are the scores, so that a step of SGD reveals their gradient."""

    def __init__(self):
        super().__init__()
        self.scores = self.add_weight(shape=SCORES.shape, initializer="zeros")
        self.scores.assign(SCORES)

    def call(self, mask):
        return ops.convert_to_tensor(self.scores) + 0

    def compute_mask(self, mask, previous_mask):
        return mask


def check_queries_match_enumeration(use_kernels):
    layer = new_layer(use_kernels)
    scores, labels = keras.Input((None, 3)), keras.Input((None,), dtype="int32")
    mask = keras.Input((None,), dtype="bool")
    outputs = [
        layer.log_likelihood(scores, labels, mask),
        layer.decode(scores, mask),
        layer.marginals(scores, mask),
    ]
    found = keras.Model([scores, labels, mask], outputs).predict_on_batch([SCORES, LABELS, MASK])
    for ours, expected in zip(found, EXPECTED, strict=True):
        assert_allclose(ours, expected, atol=1e-5)


def check_gradients_match_finite_differences(use_kernels):
    model = CRFModel(Table(), new_layer(use_kernels))
    model.compile(keras.optimizers.SGD(learning_rate=6.0))  # the loss is a mean over six rows
    logs = model.train_on_batch(MASK, LABELS, sample_weight=WEIGHTS, return_dict=True)
    assert_allclose(logs["loss"], -np.mean(WEIGHTS * EXPECTED.log_likelihood), rtol=1e-5)
    known = MASK & (LABELS != -100)
    assert_allclose(logs["accuracy"], np.mean(EXPECTED.decode[known] == LABELS[known]), rtol=1e-5)
    moved = [model.network.scores, *model.crf.weights]
    for after, before, gradient in zip(moved, CASE, GRADIENTS, strict=True):
        assert_allclose(array(after), before + gradient, atol=1e-4)


def check_plain_calls():
    layer = new_layer(use_kernels=True)
    assert_array_equal(array(layer.decode(SCORES, MASK)), EXPECTED.decode)
    if keras_host.computes_on_cpu():
        with assert_raises_regex(ValueError, r"scores\[1, 2, 0\] is nan"):
            layer.decode(SCORES)
    else:
        assert array(layer.decode(SCORES))[1, 2] == -100
    with assert_raises_regex(ValueError, r"\(batch, time, 3\)"):
        layer.decode(keras.Input((None, 4)))
    pairs = CRFLayer(3, constraints={(None, 2), (0, 2)})
    assert_array_equal(CRFLayer.from_config(pairs.get_config()).forbidden, layer.forbidden)


def check_nothing_is_copied_from_another_device():
    with keras.device("meta"):  # whose tensors have no values, so that reading one would raise
        layer, scores = CRFLayer(3), ops.zeros(SCORES.shape)
        results = layer.log_likelihood(scores, LABELS, MASK), layer.decode(scores), layer(scores)
    assert {result.device.type for result in results} == {"meta"}


def check_implicit_masks_reach_the_likelihood():
    tokens, labels = keras.Input((None,), dtype="int32"), keras.Input((None,), dtype="int32")
    scores = keras.layers.Embedding(4, 3, mask_zero=True, embeddings_initializer="zeros")(tokens)
    model = keras.Model([tokens, labels], CRFLayer(3).log_likelihood(scores, labels))
    expected = -np.log(3) * (TOKENS > 0).sum(axis=1)
    assert_allclose(model.predict_on_batch([TOKENS, TAGS]), expected, rtol=1e-5)


def lookup_model(use_kernels=True):
    """Its scores and transitions give the labels DECODED."""
    embedding = keras.layers.Embedding(4, 3, mask_zero=True)
    network = keras.Sequential([keras.Input((None,), dtype="int32"), embedding])
    embedding.set_weights([np.array([[0, 0, 0], [0, 5, 0], [1, 0, 2], [5, 0, 0]])])
    numbers = {"I-X": 2, "O": 0, "B-X": 1}
    layer = CRFLayer(3, constraints="bio", label_names=numbers, use_kernels=use_kernels)
    return CRFModel(network, layer)


def check_padding_counts_nowhere():
    model = lookup_model()
    mistakes = keras.metrics.MeanMetricWrapper(ops.not_equal, name="mistakes")
    model.compile(metrics=["accuracy", mistakes])
    logs = model.test_on_batch(TOKENS, TAGS, return_dict=True)
    assert (logs["accuracy"], logs["mistakes"]) == (1, 0)

    scores = model.predict_on_batch(TOKENS)["scores"]
    unpadded = array(model.crf.marginals(scores[1:2, :3]))
    assert_allclose(array(model.crf.marginals(scores))[1], [*unpadded[0], *np.zeros((2, 3))], 1e-5)

    tokens, labels = keras.Input((None,), dtype="int32"), keras.Input((None,), dtype="int32")
    own = keras.Model([tokens, labels], model.crf.log_likelihood(model.network(tokens), labels))
    own.compile(loss=lambda _, log_p: -log_p)
    assert_allclose(own.test_on_batch([TOKENS, TAGS], np.zeros(4)), logs["loss"], rtol=1e-5)
    for train in model.fit, model.train_on_batch:
        with assert_raises_regex(ValueError, "class_weight has no meaning"):
            train(TOKENS, TAGS, class_weight={1: 5.0})


def check_broken_weights_break_the_loss():
    model = lookup_model(use_kernels=False)
    model.network.set_weights([np.full((4, 3), np.nan)])
    assert np.isnan(array(model.compute_loss(TOKENS, ops.array(TAGS), model(TOKENS))))


def check_serving(folder):
    import tensorflow as tf

    model = lookup_model()
    model(TOKENS)
    model.export(folder, input_signature=[keras.InputSpec("int32", (None, None))], verbose=False)
    assert b"PyFunc" not in Path(folder, "saved_model.pb").read_bytes()  # a call into this process
    served = tf.saved_model.load(folder)
    assert_array_equal(served.serve(TOKENS)["labels"], DECODED)


def check_learning_under_mixed_precision(path):
    keras.utils.set_random_seed(0)
    keras.mixed_precision.set_global_policy("mixed_float16")
    network = keras.Sequential([keras.layers.Embedding(4, 3, mask_zero=True)])
    model = CRFModel(network, CRFLayer(3, constraints="bio", label_names=NAMES))
    keras.mixed_precision.set_global_policy("float32")
    model.compile(keras.optimizers.Adam(0.2))
    model.fit(np.tile(TOKENS, (30, 1)), np.tile(TAGS, (30, 1)), batch_size=4, verbose=0)
    output = model.predict_on_batch(TOKENS)
    assert output["scores"].dtype == np.float16
    assert_array_equal(output["labels"], DECODED)
    model.save(path)


def check_opening(path):
    model = keras.models.load_model(path, compile=False)  # an optimizer belongs to one back end
    assert model.crf.forbidden.sum() == 2
    assert_array_equal(model.predict_on_batch(TOKENS)["labels"], DECODED)


def run_all(path_to_save, *paths_to_open):
    for path in paths_to_open:
        check_opening(path)
    for use_kernels in True, False:
        check_queries_match_enumeration(use_kernels)
        check_gradients_match_finite_differences(use_kernels)
    with mock.patch.object(keras_host, "computes_on_cpu", lambda: False):  # halve, as on a GPU
        check_gradients_match_finite_differences(use_kernels=False)
    if keras.backend.backend() == "torch":
        check_nothing_is_copied_from_another_device()
    if keras.backend.backend() == "tensorflow":
        check_serving(path_to_save + ".served")
    check_padding_counts_nowhere()
    check_broken_weights_break_the_loss()
    check_plain_calls()
    check_implicit_masks_reach_the_likelihood()
    check_learning_under_mixed_precision(path_to_save)
