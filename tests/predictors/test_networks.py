"""The four networks and the two recipes."""

import multiprocessing
import os
import sys
import threading

import numpy as np
import pytest

pytest.importorskip("keras")

from structseq import END, UNKNOWN, LSTMPredictor
from structseq._util.parallel import map_threads
from structseq.data.corpus import Corpus, Parts
from structseq.neural.lstm import recurrence
from structseq.neural.lstm.backend import keras, to_numpy
from structseq.neural.lstm.batches import CutCorpus
from structseq.neural.lstm.design import ARCHITECTURES, NetworkDesign
from structseq.neural.lstm.fused import FusedLSTM
from structseq.neural.lstm.loss import CrossEntropy
from structseq.neural.lstm.muon import _orthogonalise
from structseq.neural.lstm.networks import PiecewiseDense
from structseq.neural.lstm.recipes import DefaultRecipe, PaperRecipe
from structseq.neural.lstm.training import Training


def language(n, seed):
    """One of two openers, a run of x that stops with probability 1/2, and the matching closer."""
    rng = np.random.default_rng(seed)
    pairs = [["(", ")"], ["[", "]"]]
    return [[a, *"x" * (rng.geometric(0.5) - 1), b] for a, b in rng.choice(pairs, n)]


@pytest.fixture(params=ARCHITECTURES, scope="module")
def model(request):
    return LSTMPredictor(request.param, size=16, epochs=6).fit(language(1000, 0))


@pytest.fixture
def tf():
    if keras.backend.backend() != "tensorflow":
        pytest.skip("tests the paths that only TensorFlow takes")
    return pytest.importorskip("tensorflow")


def corpus_of(model, sequences):
    return Corpus.encode(sequences, model.symbols_)


def outputs(model, sequences, pad=int):
    pieces = CutCorpus(corpus_of(model, sequences), model._fitted.model.inference.design, 100)
    inputs, targets, real = pieces.batch(np.arange(len(sequences)), pad)
    return to_numpy(model.network_(inputs)), inputs, targets, real


def test_it_learns_a_language_to_near_its_entropy(model):
    test = language(300, 1)
    ideal = np.log(2) * np.mean([len(sequence) for sequence in test])
    assert -model.log_likelihood(test).mean() == pytest.approx(ideal, rel=0.04)


def test_no_output_depends_on_a_later_symbol(model):
    sequence = list("(xx[x]x")
    changed = [[*sequence[:t], ")", *sequence[t + 1 :]] for t in range(len(sequence))]
    original, *others = np.log(outputs(model, [sequence, *changed])[0])
    for t, other in enumerate(others):
        np.testing.assert_allclose(other[: t + 1], original[: t + 1], atol=1e-5)
        assert np.abs(other[t + 1] - original[t + 1]).max() > 1e-3


def test_padding_and_batching_change_neither_loss_nor_prediction(model):
    sequences = [list("[x]"), [], ["(", *"x" * 70, ")"], list("()")]
    expected = [model.log_likelihood([sequence])[0] for sequence in sequences]
    np.testing.assert_allclose(model.log_likelihood(sequences), expected, rtol=1e-4)
    scores = model._fitted.model.inference.network.scores
    for pad in int, lambda size: size + 3:
        _, inputs, targets, real = outputs(model, sequences, pad)
        loss = scores.compute_loss(None, targets, scores(inputs), real)
        assert float(loss) == pytest.approx(-sum(expected), rel=1e-4)


def test_the_two_bigram_branches_are_one_layer(model):
    recurrent = [layer for layer in model.network_.layers if isinstance(layer, FusedLSTM)]
    runs = model._fitted.model.inference.network.state_names
    if model.architecture in ("bigram", "combined"):
        assert sorted(layer.name for layer in recurrent) == ["bigram_lstm", "lstm_1", "lstm_2"]
        assert {"even_h", "odd_h"} < set(runs)
    else:
        assert len(recurrent) == 2


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("length, spread", [(1, 1), (9, 1), (2, 1000)])
def test_the_fused_layer_has_the_outputs_and_gradients_of_keras_own(tf, length, spread, training):
    rng = np.random.default_rng(0)
    shapes = (2, length, 3), (2, 5), (2, 5), (3, 20), (5, 20), (20,)
    x, h, c, *weights = (tf.constant(rng.normal(size=shape), "float32") for shape in shapes)
    found = []
    for kind in FusedLSTM, keras.layers.LSTM:
        layer = kind(5, return_sequences=True, return_state=True)
        layer.build(x.shape)
        layer.set_weights(weights)
        with tf.GradientTape() as tape:
            tape.watch([x, h, c])
            results = layer(spread * x, initial_state=[h, c], training=training)
            loss = sum(tf.reduce_sum(tf.sin(n + each)) for n, each in enumerate(results))
        found.append([*results, *tape.gradient(loss, [x, h, c, *layer.weights])])
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_threads_change_the_states_and_the_gradients_only_by_rounding():
    rng = np.random.default_rng(0)
    shapes = (4, 100, 3), (100, 5), (100, 5), (3, 20), (5, 20), (20,), (4, 100, 5), (100, 5)
    *operands, d_h, d_last_c = (rng.standard_normal(shape, np.float32) for shape in shapes)
    given, found = recurrence.Operands(*operands), []
    for n_threads in 1, 3:
        trace = recurrence.forward(given, n_threads)
        found.append([*trace, *recurrence.backward(given, trace, d_h, d_last_c, n_threads)])
    for alone, shared in zip(*found, strict=True):
        np.testing.assert_allclose(shared, alone, atol=1e-4)


def test_the_loss_has_the_value_and_gradient_of_keras_own(tf):
    rng = np.random.default_rng(0)
    logits = tf.constant(rng.normal(scale=5, size=(3, 4, 7)), "float32")
    targets, weights = rng.integers(7, size=(3, 4)), rng.random((3, 4))
    found = []
    for loss in CrossEntropy(), keras.losses.SparseCategoricalCrossentropy(True, reduction="sum"):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            value = loss(targets, logits, weights)
        found.append([value, tape.gradient(value, logits)])
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_muon_evens_out_singular_values_and_stays_small_as_gradients_vanish(shape):
    x = np.random.default_rng(0).normal(size=shape) * np.geomspace(1, 0.1, shape[1])

    def singular_values(scale):
        step = _orthogonalise(keras.ops.convert_to_tensor(scale * x, "float32"))
        return np.linalg.svd(to_numpy(step), compute_uv=False)

    assert singular_values(1e-3).min() > 0.6
    assert all(singular_values(scale).max() < 1.3 for scale in np.geomspace(1e-30, 10, 32))


@pytest.mark.parametrize("share", [0, 0.1])
def test_skipping_unmarked_columns_changes_neither_outputs_nor_gradients(tf, share):
    rng = np.random.default_rng(0)
    vectors = np.maximum.accumulate(rng.random((2, 4, 20)) < share, axis=1)
    weights = [rng.normal(size=(20, 3)), rng.normal(size=3)]
    found = []
    for kind, dtype in (PiecewiseDense, "uint8"), (keras.layers.Dense, "float32"):
        layer = kind(3, "relu")
        layer.build(vectors.shape)
        layer.set_weights(weights)
        with tf.GradientTape() as tape:
            output = layer(vectors.astype(dtype))
        found.append([output, *map(tf.convert_to_tensor, tape.gradient(output, layer.weights))])
    for ours, theirs in zip(*found, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_side_branches_cost_neither_size_nor_epochs():
    corpus = Corpus.encode([[0, 1] * 10] * 10_000, [0, 1, UNKNOWN, END])
    for architecture in ARCHITECTURES:
        recipe = DefaultRecipe.choose(
            NetworkDesign(architecture, 0, 4, 2, np.arange(0)), corpus, None
        )
        assert (recipe.design.size, recipe.design.embedding, recipe.epochs) == (128, 32, 16)
        assert recipe.dropout == pytest.approx((0, 0.16, 0.16, 0))
        assert recipe.design.is_damped == (architecture == "combined")


def test_a_side_branch_that_dwarfs_the_rest_costs_epochs():
    corpus = Corpus.encode([list(range(200))] * 500, [*range(200), UNKNOWN, END])
    designs = (NetworkDesign("sp2", 0, 202, k, np.arange(0)) for k in (2, 3))
    assert [DefaultRecipe.choose(design, corpus, None).epochs for design in designs] == [29, 7]


def test_an_exported_layer_and_its_gradient_need_no_python(tf, tmp_path):
    network = keras.Sequential([keras.Input((None, 3)), FusedLSTM(5)])
    network.export(tmp_path, verbose=False)
    assert b"PyFunc" not in (tmp_path / "saved_model.pb").read_bytes()
    x, found = tf.random.stateless_normal((2, 4, 3), seed=(0, 0)), []
    loaded = tf.saved_model.load(tmp_path)
    for function in loaded.serve, lambda x: network(x, training=True):
        with tf.GradientTape() as tape:
            tape.watch(x)
            output = function(x)
        found.append([output, tape.gradient(output, x)])
    for exported, original in zip(*found, strict=True):
        np.testing.assert_allclose(exported, original, atol=1e-5)


def test_helper_threads_round_tiny_numbers_as_their_caller_does(tf):
    together = threading.Barrier(8)

    def is_flushed(tiny):
        together.wait(timeout=60)
        return tiny / 2 == 0

    def on_eight_threads():
        return np.array(map_threads(is_flushed, [sys.float_info.min] * 8, 8))

    inside = tf.function(lambda: tf.numpy_function(on_eight_threads, [], tf.bool))()
    assert len(set(inside.numpy())) == 1
    assert not on_eight_threads().any()


@pytest.mark.usefixtures("tf")
def test_varying_lengths_do_not_retrace(monkeypatch):
    from structseq.neural.lstm import backend

    functions, trace = [], backend._traced_once
    monkeypatch.setattr(
        backend, "_traced_once", lambda *given: functions.append(trace(*given)) or functions[-1]
    )
    corpus = Corpus.encode([[0] * n for n in range(0, 70, 7)], [0, UNKNOWN, END])
    design = NetworkDesign("combined", 4, 3, 2, np.arange(0))
    training = Training(PaperRecipe(design, 1, 3), Parts(corpus, corpus, corpus), 0)
    training.run()
    assert [function.experimental_get_tracing_count() for function in functions] == [1, 1]


@pytest.mark.parametrize(
    ("recipe", "rates"), [("paper", [0.02, 0.01, 0.003]), ("default", [0.015, 0.015, 0.0075])]
)
def test_only_rates_above_the_limit_are_lowered(recipe, rates):
    model = LSTMPredictor("simple", recipe=recipe, size=4, epochs=3, max_learning_rate=0.02)
    assert [epoch["rate"] for epoch in model.fit([[0, 1], [2]] * 10).history_] == rates


def test_the_papers_recipe():
    corpus = Corpus.encode([[0, 0]], [0, UNKNOWN, END])
    recipe = PaperRecipe.choose(NetworkDesign("bigram", 0, 3, 2, np.arange(0)), corpus, None)
    rates = [recipe.next_epoch([{}] * done).first_rate for done in range(45)]
    assert rates == np.repeat([0.1, 0.03, 0.01, 0.003, 0.001], [5, 10, 10, 10, 10]).tolist()
    assert recipe.next_epoch([{}] * 45) is None and recipe.batch_size == 96
    model = LSTMPredictor(recipe="paper", epochs=1, alphabet=range(20)).fit([[0, 1], [2]])
    widths = {layer.name: layer.units for layer in model.network_.layers if hasattr(layer, "units")}
    assert widths == {
        **{"lstm_1": 400, "lstm_2": 400, "piecewise_embedding": 100, "piecewise_dense": 400},
        **{"hidden": 200, "output": 22},
    }
    kernels = model.network_.get_layer("lstm_1").get_weights()[:2]
    assert [kernel.std() for kernel in kernels] == pytest.approx([100**-0.5, 400**-0.5], rel=0.05)
    # One small step has moved the forget gates' biases from 0, and not from Keras's 1.
    assert np.abs(model.network_.get_layer("lstm_1").get_weights()[2]).max() < 0.1
    assert model.network_.get_layer("piecewise_embedding").activation is keras.activations.linear


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_the_fused_layer_works_in_mixed_precision(tf, policy, training):
    x = tf.constant(np.random.default_rng(0).normal(size=(2, 4, 3)), "float32")
    plain, mixed = FusedLSTM(5), FusedLSTM(5, dtype=policy)
    found = []
    for layer in plain, mixed:
        layer.build(x.shape)
        layer.set_weights(plain.get_weights())
        with tf.GradientTape() as tape:
            output = layer(x, training=training)
        assert output.dtype == layer.compute_dtype
        found.append([tf.cast(output, "float32"), *tape.gradient(output, layer.weights)])
    for exact, rounded in zip(*found, strict=True):
        np.testing.assert_allclose(rounded, exact, atol=0.03)


def test_a_broken_fit_goes_on_to_the_same_weights(tmp_path, monkeypatch):
    new, sequences = lambda: LSTMPredictor(size=4, epochs=4), language(50, 0)
    expected, run_epoch, epochs = new().fit(sequences), Training._run_epoch, []

    def breaking(training, *arguments):
        epochs.append(len(training.history))
        if len(epochs) == 3:
            raise KeyboardInterrupt
        run_epoch(training, *arguments)

    monkeypatch.setattr(Training, "_run_epoch", breaking)
    with pytest.raises(KeyboardInterrupt):
        new().fit(sequences, checkpoint=tmp_path)
    found = new().fit(sequences, checkpoint=tmp_path)
    assert epochs == [0, 1, 2, 2, 3]
    np.testing.assert_array_equal(found.predict_proba([[]]), expected.predict_proba([[]]))


def test_sizes_that_cannot_fit_are_refused():
    with pytest.raises(ValueError, match="smaller k"):
        LSTMPredictor(k=9, alphabet=range(100)).fit([[0], [1]])
    with pytest.raises(ValueError, match="smaller size"):
        LSTMPredictor(size=10**6).fit([[0], [1]])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_is_refused_at_once_and_does_not_hang():
    model = LSTMPredictor("simple", size=4, epochs=1).fit(language(20, 0))

    def predict():
        with pytest.raises(RuntimeError, match="Load the model in each worker"):
            model.predict_proba([["("]])

    child = multiprocessing.get_context("fork").Process(target=predict)
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0
