"""Pair marginals and `class_weight`, against sums over every labelling."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from samples import CHAINS, labelled

from structseq import CRF, ICRF, load
from structseq.compat import sklearn_crfsuite

X, Y = labelled(30, longest=4)
MODELS = CHAINS | {
    "order 2": lambda: CRF(order=2),
    "constraints": lambda: ICRF(constraints=[("a", "c")]),
}


def every_labelling(model, tokens):
    paths = list(product(model.classes_, repeat=len(tokens)))
    return paths, np.exp(model.log_likelihood([tokens] * len(paths), paths))


@pytest.mark.parametrize("name", MODELS)
def test_pair_marginals_sum_over_labellings(name):
    model, tokens = MODELS[name]().fit(X, Y), max(X, key=len)
    expected, given_last = np.zeros((2, 3, 3, 3))
    for path, p in zip(*every_labelling(model, tokens), strict=True):
        codes = list(map(model.classes_.index, path))
        expected[range(3), codes[:-1], codes[1:]] += p
        given_last[range(3), codes[:-1], codes[1:]] += p * (path[-1] == "b")
    empty, single, found = model.predict_pair_marginals([[], tokens[:1], tokens])
    assert empty.shape == single.shape == (0, 3, 3)
    np.testing.assert_allclose(found, expected, atol=1e-12)
    (found,) = model.predict_pair_marginals([tokens], fixed=[[None, None, None, "b"]])
    np.testing.assert_allclose(found, given_last / given_last[0].sum(), atol=1e-12)


def test_pair_marginals_of_many_labels_include_unseen_pairs():
    labels = [[n, n + 1, n + 2] for n in range(120)]
    inputs = [[[str(label)] for label in path] for path in labels]
    model = ICRF(max_iter=50, tol=0.1).fit(inputs, labels)
    (pairs,), (alone,) = (
        model.predict_pair_marginals(inputs[:1]),
        model.predict_marginals(inputs[:1]),
    )
    np.testing.assert_allclose(pairs.sum(axis=2), alone[:-1], atol=1e-12)
    np.testing.assert_allclose(pairs.sum(axis=1), alone[1:], atol=1e-12)


@pytest.mark.parametrize("settings", [{}, {"margin": 1.0}, {"c1": 30.0}, {"field_states": True}])
def test_a_labelling_gains_the_weights_of_its_labels(settings):
    weights, tokens = {"a": 3.0, "b": 0.5}, max(X, key=len)
    paths, plain = every_labelling(ICRF(**settings).fit(X, Y), tokens)
    expected = plain * [np.prod([weights.get(label, 1) for label in path]) for path in paths]
    _, found = every_labelling(ICRF(class_weight=weights, **settings).fit(X, Y), tokens)
    np.testing.assert_allclose(found, expected / expected.sum())


@pytest.mark.parametrize("name", CHAINS)
def test_a_heavy_enough_label_wins(name):
    model = CHAINS[name](class_weight={"a": 1e6}).fit(X, Y)
    assert set(np.concatenate(model.predict(X))) == {"a"}


@pytest.mark.parametrize(
    ("make", "gain"),
    [
        (ICRF, 0.05),
        (sklearn_crfsuite.CRF, 0.05),
        (partial(ICRF, optimizer="pa", max_iter=10, random_state=0), 0.05),
        # Its scores are large beside the log of a weight, so the effect is weak.
        (partial(ICRF, optimizer="perceptron", max_iter=10, random_state=0), 0),
    ],
)
def test_a_heavier_label_is_found_more_often(make, gain):
    rng = np.random.default_rng(0)
    rare = rng.random((200, 8)) < 0.1
    inputs = [[{"x": v, "bias": 1} for v in row] for row in rng.normal(1.5 * rare)]
    labels = np.where(rare, "rare", "O").tolist()

    def recall(class_weight):
        predicted = make(class_weight=class_weight).fit(inputs, labels).predict(inputs)
        return (np.array(predicted) == "rare")[rare].mean()

    plain = recall(None)
    assert recall({"rare": 2, "O": 2}) == plain
    assert recall("balanced") == recall({"rare": (~rare).sum() / rare.sum()}) > plain + gain


def test_class_weights_are_checked_and_saved(tmp_path):
    for class_weight, message in (
        ({"A": 2}, "Did you mean 'a'"),
        ({"a": 0}, "from 1e-100"),
        ("auto", "balanced"),
    ):
        with pytest.raises(ValueError, match=message):
            ICRF(class_weight=class_weight).fit(X, Y)
    every = {"a": 1, "b": 2, "c": 1, "absent": 3}
    ICRF(class_weight=every).fit(X, Y).save(tmp_path / "model")
    assert load(tmp_path / "model").class_weight == every
