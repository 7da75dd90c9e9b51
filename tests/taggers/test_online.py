"""Learning a sequence at a time, and `partial_fit`."""

import pickle
from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest
from samples import NAMED, WORDS, as_arrays, labelled

from structseq import CRF, ICRF, load
from structseq.features import Template, WordFeatures

RULES = "perceptron", "pa", "arow", "sgd"
X, Y = labelled(80)
TEST_X, TEST_Y = labelled(100, seed=1)
PARTIAL_Y = [
    [None if n % 5 == 0 else {y, "a"} if n % 5 == 1 else y for y in ys] for n, ys in enumerate(Y)
]
KINDS = {
    "ICRF": ICRF,
    "CRF": CRF,
    "fields": lambda **more: CRF(field_states=True, constraints=[("a", "c")], **more),
}


def same_answers(first, second):
    both = (np.concatenate(model.predict_marginals(TEST_X)) for model in (first, second))
    return np.array_equal(*both)


def test_the_perceptron_is_the_textbooks():
    tokens = [{"p": 1.0, "q": 0.3}, {"q": 1.7}, {"p": 0.2, "r": 1.1}, {"p": 0.9, "r": 0.4}]
    truth = ("a", "b", "c", "b")

    def counts(path):
        found = Counter([("start", path[0]), ("end", path[-1]), *pairwise(path)])
        for token, label in zip(tokens, path, strict=True):
            found.update({(name, label): value for name, value in (token | {"bias": 1}).items()})
        return found

    weights, total = Counter(), Counter()
    for _ in range(7):
        paths = (path[::-1] for path in product("abc", repeat=4))
        guess = max(paths, key=lambda path: sum(weights[k] * n for k, n in counts(path).items()))
        weights.update(counts(truth))
        weights.subtract(counts(guess))
        total.update(weights)
    model = ICRF(optimizer="perceptron", max_iter=7).fit([tokens], [truth])
    expected = [[total[name, label] / 7 for label in "abc"] for name in "pqrabc"]
    found = np.vstack([model.coef_.toarray(), model.transitions_])
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("y", [Y, PARTIAL_Y], ids=["whole", "partial"])
@pytest.mark.parametrize("kind", KINDS)
def test_sgd_reaches_the_optimum_of_lbfgs(kind, y):
    inputs = [[token | {"noise": 2 * token["noise"]} for token in x] for x in X]
    weights, options = np.arange(len(X)) % 3, {"margin": 0.5, "c2": 2.0, "random_state": 0}
    exact = KINDS[kind](**options).fit(inputs, y, weights)
    model = KINDS[kind](optimizer="sgd", **options).fit(inputs, y, weights)
    assert model.objective_ == pytest.approx(exact.objective_, rel=0.01)
    found, expected = (np.concatenate(m.predict_marginals(inputs)) for m in (model, exact))
    np.testing.assert_allclose(found, expected, atol=0.02)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rule", RULES)
def test_each_rule_learns_and_its_seed_decides(rule, kind):
    def fitted(seed, y=Y):
        return KINDS[kind](optimizer=rule, max_iter=15, random_state=seed).fit(X, y)

    model = fitted(0)
    assert model.score(TEST_X, TEST_Y) > 0.88
    assert fitted(0, PARTIAL_Y).score(TEST_X, TEST_Y) > 0.85
    assert same_answers(model, fitted(0)) and not same_answers(model, fitted(1))


@pytest.mark.parametrize("rule", RULES)
def test_arrays_empty_sequences_and_validation(rule):
    inputs, labels = [np.empty((0, 20)), *as_arrays(X, 15)], [[], *Y]
    X_val = as_arrays(TEST_X, 15)
    model = ICRF(optimizer=rule, patience=3, random_state=0)
    model.fit(inputs, labels, X_val=X_val, y_val=TEST_Y)
    scores = [step["validation"] for step in model.history_]
    assert model.score(X_val, TEST_Y) in (max(scores), scores[-1]) and scores[-1] > 0.85


@pytest.mark.parametrize("rule", [*RULES, "lbfgs"])
def test_partial_fit_goes_on_exactly_after_save_and_pickle(rule, tmp_path):
    straight, saved = (CRF(optimizer=rule, random_state=0) for _ in range(2))
    for start in range(0, len(X), 20):
        batch = X[start : start + 20], Y[start : start + 20]
        straight.partial_fit(*batch)
        saved.partial_fit(*batch).save(tmp_path / "model")
        saved = pickle.loads(pickle.dumps(load(tmp_path / "model")))
    assert same_answers(straight, saved) and straight.score(TEST_X, TEST_Y) > 0.88
    assert same_answers(saved.fit(X, Y), CRF(optimizer=rule, random_state=0).fit(X, Y))


@pytest.mark.parametrize("rule", RULES[:3])
def test_calls_of_partial_fit_are_the_passes_of_fit(rule):
    tokens, labels = [token for x in X[:8] for token in x], [y for ys in Y[:8] for y in ys]
    model = ICRF(optimizer=rule)
    for _ in range(5):
        model.partial_fit([tokens], [labels])
    assert same_answers(model, ICRF(optimizer=rule, max_iter=5).fit([tokens], [labels]))


@pytest.mark.parametrize("settings", [{}, {"margin": 2.0}, {"class_weight": {"a": 3}}])
def test_one_odd_sequence_after_fit_undoes_little(settings):
    model, test_X = CRF(**settings).fit(X, Y), TEST_X[:50]
    before = np.concatenate(model.predict_marginals(test_X))
    model.partial_fit([[{"word": word} for word in "abcabc"]], [list("bcabca")])
    assert np.abs(np.concatenate(model.predict_marginals(test_X)) - before).mean() < 0.03


@pytest.mark.parametrize("kind", ["ICRF", "fields"])
@pytest.mark.parametrize("rule", RULES)
def test_partial_fit_takes_new_attributes_and_labels_and_keeps_the_old(rule, kind):
    model = KINDS[kind](optimizer=rule, max_iter=10, random_state=0).fit(X, Y)
    new_X, new_y = [[{"word": "a"}, {"word": "new"}], [{"word": "b"}]], [["a", "A"], ["b"]]
    for _ in range(10):
        model.partial_fit(new_X * 3, new_y * 3)
    assert model.classes_ == ["A", "a", "b", "c"]
    assert model.predict(new_X) == new_y and model.score(TEST_X, TEST_Y) > 0.85


def test_partial_fit_with_an_extractor_and_labels_still_to_come():
    model = CRF(optimizer="pa", features=WordFeatures(), constraints="bio", random_state=0)
    model.partial_fit([["Ada"]], [["B-who"]], classes=["O", "B-where"])
    assert model.classes_ == ["B-where", "B-who", "O"]
    for _ in range(10):
        model.partial_fit(WORDS, NAMED)
    assert model.predict(WORDS) == NAMED


def test_a_refused_batch_changes_nothing():
    model, twin = (ICRF(optimizer="arow", random_state=0).partial_fit(X, Y) for _ in range(2))
    with pytest.raises(ValueError, match="must be finite"):
        model.partial_fit([[{"new": 1}, {"bad": np.nan}]], [["d", "e"]])
    assert same_answers(model.partial_fit(X, Y), twin.partial_fit(X, Y))


def test_what_the_rules_cannot_do_is_refused():
    with pytest.raises(ValueError, match="c1 needs all the data"):
        ICRF(optimizer="sgd", c1=0.1).fit(X, Y)
    with pytest.raises(ValueError, match="c2 above 0"):
        ICRF(optimizer="arow", c2=0).fit(X, Y)
    with pytest.raises(ValueError, match="sequence 1 has no labelling"):
        ICRF(optimizer="pa", constraints="bio").fit(
            [[[]] * 2] * 2, [["B-x", "B-y"], ["O", {"I-x", "I-y"}]]
        )


@pytest.mark.parametrize("kind", [CRF, ICRF])
def test_a_template_has_transitions_only_with_a_b_line(kind):
    for text, has_transitions in ("U:%x[0,0]", False), ("U:%x[0,0]\nB", True):
        model = kind(features=Template(text), constraints=None).fit(WORDS, NAMED)
        assert model.transitions_.any() == has_transitions
