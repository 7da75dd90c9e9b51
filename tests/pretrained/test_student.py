from itertools import product

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from word_vectors import CITIES, PEOPLE, write_vectors

from structseq import Chain, StudentCRF, load, runtime
from structseq.data.sequences import Ragged
from structseq.features import WordFeatures, WordVectors
from structseq.neural.student import layers
from structseq.neural.student.targets import CLOSED, potentials_of


@pytest.fixture
def vectors(tmp_path):
    return WordVectors(write_vectors(tmp_path))


def test_the_target_has_the_teachers_marginals_and_its_doubts_go_together():
    edges = np.array([[0, 0, CLOSED], [0, 0, 0], [0, 0, 0]])  # O, B and I
    marginals = np.array([[0.5, 0.5, 0], [0.5, 0, 0.5], [0.7, 0.1, 0.2], [0.2, 0.8, 0]])
    potentials = potentials_of(marginals, edges, Ragged.of_lengths([3, 0, 1]))
    found = Chain(potentials, edges, [3, 0, 1]).expectations()
    assert_allclose(found.marginals, marginals, atol=0.02)
    # Were the tokens independent, a third of the labellings would start with B O.
    assert Chain(potentials[:3], edges).pair_marginals()[1, 1, 0] < 0.02


def test_the_networks_gradient_is_right_and_its_export_gives_its_scores(vectors, monkeypatch):
    monkeypatch.setattr(layers, "_DROPOUT", 0.0)
    X = [["we", "saw", "Rome", "ada", "kim"], ["left"], ["oslo", "bob"]]
    extraction, rng = vectors.fit(X)._extraction(), np.random.default_rng(0)
    network = layers.NetworkLayers(extraction, extraction.words_in(X), 3, 3, 2, rng)
    for name, weights in network.weights.items():
        network.weights[name] = rng.normal(size=weights.shape) / 3
    tokens, lengths, slopes = np.arange(8), np.array([5, 1, 2]), rng.normal(size=(8, 2))
    scores = network.scores(tokens, lengths)
    for name, found in network.gradients(slopes).items():
        weights = network.weights[name]

        def loss(point, name=name, shape=weights.shape):
            network.weights[name] = point.reshape(shape)
            return (network.scores(tokens, lengths) * slopes).sum()

        assert_allclose(found.ravel(), oracle.numerical_gradient(loss, weights.ravel()), atol=1e-5)
        network.weights[name] = weights
    exported = network.extraction()
    assert_allclose(np.vstack(exported.extract(X)), scores, atol=0.01)
    assert_allclose(np.vstack([exported.extract([each])[0] for each in X]), scores, atol=0.01)


def test_it_learns_marginals_and_not_only_the_best_labels():
    y = [[{"x": 0.7, "y": 0.3}, {"x": 0.1, "y": 0.9}]] * 200
    model = StudentCRF().fit([["a", "b"]] * 200, y)
    assert_allclose(model.predict_marginals([["a", "b"]])[0], [[0.7, 0.3], [0.1, 0.9]], atol=0.02)


def test_true_labels_weigh_more_and_may_be_partial():
    X = [["a", "b"]] * 200
    y = [[{"x": 1.0}, {"y": 1.0}], ["y", None]] * 100
    (found,) = StudentCRF(true_weight=3).fit(X, y).predict_marginals(X[:1])
    assert found[0, 1] == pytest.approx(0.75, abs=0.03) and found[1, 1] > 0.95


def test_it_learns_what_no_linear_model_can_and_its_file_stands_alone(vectors, tmp_path):
    """The middle token says whether its neighbours are of one kind."""
    pairs = list(product(CITIES + PEOPLE, repeat=2))
    X = [[first, "saw", last] for first, last in pairs]
    y = [["-", "same" if (a in CITIES) == (b in CITIES) else "other", "-"] for a, b in pairs]
    seen = [n for n, pair in enumerate(pairs) if not {"lima", "kim"} & set(pair)]
    model = StudentCRF(features=[WordFeatures(), vectors], width=16, epochs=30)
    model.fit([X[n] for n in seen], [y[n] for n in seen]).save(tmp_path / "model")
    vectors.name.unlink()
    for copy in model, load(tmp_path / "model"), runtime.load(tmp_path / "model"):
        assert copy.predict([*X, []]) == [*y, []]
    assert model.predict([]) == []
    write_vectors(tmp_path)
    assert model.fit(X, y, X_val=X, y_val=y).depth_ == 3
    assert model.set_params(depth=0).fit(X, y).predict(X) != y


@pytest.mark.parametrize(
    ("arguments", "labels", "message"),
    [
        ({}, [{"x": 2.0}], "sequence 0, position 0: a probability"),
        ({"width": 0}, ["x"], "width must be"),
    ],
)
def test_mistakes_are_explained(arguments, labels, message):
    with pytest.raises(ValueError, match=message):
        StudentCRF(**arguments).fit([["a"]], [labels])
