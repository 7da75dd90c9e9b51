"""Summed and layered label features against enumeration; watched training; induction."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from oracle import numerical_gradient
from samples import QUICK_RBM, labelled
from scipy.special import expit, log_softmax, logsumexp, softmax

from structseq import CRF, ICRF, RBMCRF, LabelFeatures, LogisticRegression, load
from structseq.datasets import make_toy1
from structseq.model.chain.terms import flat_values, with_values
from structseq.model.product.model import BoundProduct
from structseq.training.corpus.survey import encode_training_set
from structseq.training.product import induction, stages
from structseq.training.product.summed import SummedObjective
from structseq.training.product.weights import ProductWeights

X, Y = labelled()
TOKENS = [{"word": "?", "noise": 0.5}, {"word": "a", "noise": -1.0}, {"word": "?", "noise": 2.0}]
NARROW = {
    "one label": [LabelFeatures(5, [1], [0, 1])],
    "two labels": [LabelFeatures(3, [1, 0])],
    "two labels and observations": [LabelFeatures(2, [-1, 0], [0]), LabelFeatures(1, [0])],
}
THREE = {
    "three labels": [LabelFeatures(3, range(3))],
    "a gap and observations": [LabelFeatures(2, [1, -1], [0]), LabelFeatures(2, [0, 1])],
}
EXTENDED = [ICRF(order=2), CRF(order=2), ICRF(field_states=True), CRF(label_parts=True)]
LAYERED = LabelFeatures(2, [0, 1], above=LabelFeatures(2, [-1, 0], [0]))
COLLAPSED = LabelFeatures(2, [0], [1], above=LabelFeatures(2, [0, 1]))


def shaken(tagger, size, seed=0):
    """The tagger, with random weights in its experts."""
    rng, model = np.random.default_rng(seed), tagger._fitted.model
    experts = tuple(
        each.with_terms(with_values(each.terms, rng.normal(0, size, len(flat_values(each.terms)))))
        for each in model.experts
    )
    tagger._fitted = replace(tagger._fitted, model=replace(model, experts=experts))
    return tagger


def labellings(length):
    return [list(each) for each in product("abc", repeat=length)]


def inputs(expert, names, tokens, below, first):
    """Each window's input, and the first window's position. below(t) is a row of inputs."""
    offsets, constants = expert.offsets, expert.terms["labels"].constants()
    weights = constants[1:].reshape(len(offsets), -1, constants.shape[1])
    x = np.array([[t.get(n, n == f"word:{t['word']}") for n in names] for t in tokens])
    positions = range(first.start - max(offsets), first.stop - min(offsets))
    found = np.tile(constants[0], (len(positions), 1))
    for row, t in zip(found, positions, strict=True):
        row += sum(below(t + offset) @ weights[j] for j, offset in enumerate(offsets))
        for offset in expert.observation_offsets:
            if 0 <= t + offset < len(tokens):
                row += x[t + offset] @ expert.terms[f"observations[{offset}]"].matrix[1:].toarray()
    return found, positions


def label_inputs(expert, names, tokens, labels):
    def one_hot(t):
        return np.eye(5)[3 if t < 0 else 4 if t >= len(labels) else "abc".index(labels[t])]

    return inputs(expert, names, tokens, one_hot, range(len(labels)))


def upper_inputs(expert, names, tokens, h, windows):
    def features(t):
        return h[t - windows.start] if t in windows else np.zeros(h.shape[1])

    return inputs(expert, names, tokens, features, windows)[0]


def summed_logs(tagger, tokens):
    """log p of every labelling, for groups of one layer."""
    every = labellings(len(tokens))
    logs = tagger.base_.log_likelihood([tokens] * len(every), every)
    for (number, labels), expert in product(enumerate(every), tagger._fitted.model.experts):
        found, _ = label_inputs(expert, tagger.attributes_, tokens, labels)
        logs[number] += np.logaddexp(0, found).sum()
    return log_softmax(logs)


def layered_logs(tagger, tokens, experts):
    """log p of every labelling, summed over every value of the lower layer and then the upper."""
    every, (lower, upper) = labellings(len(tokens)), experts
    logs = tagger.base_.log_likelihood([tokens] * len(every), every)
    by_labels = [label_inputs(lower, tagger.attributes_, tokens, labels) for labels in every]
    shape, windows = by_labels[0][0].shape, by_labels[0][1]
    values = np.reshape(list(product([0, 1], repeat=np.prod(shape))), (-1, *shape))
    from_above = [
        np.logaddexp(0, upper_inputs(upper, tagger.attributes_, tokens, h, windows)).sum()
        for h in values
    ]
    for number, (found, _) in enumerate(by_labels):
        logs[number] += logsumexp((values * found).sum(axis=(1, 2)) + from_above)
    return log_softmax(logs)


def mean_field_counts(tagger, tokens, labels):
    """For each layer, the gradient of the score at the features' self-consistent chances."""
    names, (lower, upper) = tagger.attributes_, tagger._fitted.model.experts
    from_below, windows = label_inputs(lower, names, tokens, labels)

    def upper_score(expert, h):
        return (g * upper_inputs(expert, names, tokens, h.reshape(from_below.shape), windows)).sum()

    h = expit(from_below)
    for _ in range(10):
        g = expit(upper_inputs(upper, names, tokens, h, windows))
        from_above = numerical_gradient(lambda h: upper_score(upper, h), h.ravel())
        h = expit(from_below + from_above.reshape(h.shape))

    def gradient(expert, score):
        return numerical_gradient(
            lambda values: score(expert.with_terms(with_values(expert.terms, values))),
            flat_values(expert.terms),
        )

    return (
        gradient(lower, lambda each: (h * label_inputs(each, names, tokens, labels)[0]).sum()),
        gradient(upper, lambda each: upper_score(each, h)),
    )


def marginals_of(logs, length):
    return np.tensordot(softmax(logs), np.equal.outer(labellings(length), list("abc")), 1)


def encoded(tagger, X, y):
    return encode_training_set(tagger._fitted.vectorizer, X, y, None, tagger.classes_)


@pytest.fixture(
    params=[
        *product(NARROW, [LogisticRegression(), ICRF(), CRF()]),
        *product(["two labels and observations"], EXTENDED),
        *product(THREE, EXTENDED[:2]),
    ],
    ids=str,
)
def narrow(request, monkeypatch):
    monkeypatch.setattr(stages, "_MOST_ITERATIONS", 2)
    name, base = request.param
    tagger, every_pair = RBMCRF((NARROW | THREE)[name], base=base, epochs=1), list("aabacbbcca")
    return tagger.fit([*X, TOKENS[:1] * len(every_pair)], [*Y, every_pair])


@pytest.mark.parametrize("size", [1, 400])
def test_narrow_groups_are_exact(narrow, size):
    shaken(narrow, size)
    for tokens in TOKENS, TOKENS[:2], TOKENS[:1]:
        every, logs = labellings(len(tokens)), summed_logs(narrow, tokens)
        found = narrow.log_likelihood([tokens] * len(every), every)
        np.testing.assert_allclose(found, logs, atol=1e-8)
        marginals = narrow.predict_marginals([tokens])[0]
        np.testing.assert_allclose(marginals, marginals_of(logs, len(tokens)), atol=1e-9)
        assert narrow.predict([tokens]) == [every[logs.argmax()]]


@pytest.mark.parametrize("size", [1, 400])
def test_the_gradient_of_narrow_groups(narrow, size):
    data = encoded(narrow, [TOKENS, TOKENS[:1], []], [["a", None, "c"], ["b"], []])
    base_c2 = None if narrow.base in EXTENDED else 0.2
    weights = ProductWeights(shaken(narrow, size)._fitted.model, data, c2=1e-5, base_c2=base_c2)
    objective = SummedObjective(weights, data, 1)
    x = weights.start() / objective.gains
    expected = numerical_gradient(lambda x: objective(x)[0], x)
    np.testing.assert_allclose(objective(x)[1], expected, atol=1e-5 * size)


def test_features_of_the_observations_learn_what_no_linear_model_can():
    rng = np.random.default_rng(0)
    points = [rng.choice([-1.0, 1.0], (4, 2)) for _ in range(60)]
    y = [[int(a == b) for a, b in each] for each in points]
    y[0][0] = None
    model = RBMCRF([LabelFeatures(8, [0], [0])], base=ICRF(), c2=0.1).fit(points, y)
    assert model.base_.score(points, y) < 0.7 and model.score(points, y) == 1


def test_three_labels_begin_anew_at_a_pair_that_training_lacks():
    y = [list("aab"), list("bba"), list("acc")]
    model = RBMCRF(THREE["three labels"], base=ICRF(order=2), epochs=1).fit([TOKENS] * 3, y)
    (expert,) = shaken(model, 1)._fitted.model.experts
    constants = expert.terms["labels"].constants()

    def score(window):
        rows = [1 + 5 * place + "abc<>".index(label) for place, label in enumerate(window)]
        return np.logaddexp(0, constants[[0, *rows]].sum(axis=0)).sum()

    windows = {"aab": "<<a <aa aab ab> b>>", "bca": "<<b <bc <ca <a> a>>"}  # bc and ca are new
    X, y = [TOKENS] * 2, list(map(list, windows))
    found = model.log_likelihood(X, y) - model.base_.log_likelihood(X, y)
    expected = [sum(map(score, each.split())) for each in windows.values()]
    assert found[0] - found[1] == pytest.approx(expected[0] - expected[1])


@pytest.mark.parametrize("base", [CRF(), CRF(order=2), ICRF(field_states=True)], ids=str)
def test_summed_and_sampled_groups_together(base):
    groups = [LabelFeatures(2, [0, 1, 3]), LabelFeatures(3, [0, 1], [1])]
    model = RBMCRF(groups, base=base, epochs=1, n_chains=4, n_sweeps=10_000).fit(X, Y)
    assert [each.shape[0] for each in model.label_weights_] == [2, 3]
    assert not hasattr(model, "log_likelihood")
    expected = marginals_of(summed_logs(shaken(model, 1), TOKENS), 3)
    np.testing.assert_allclose(model.predict_marginals([TOKENS])[0], expected, atol=0.01)


@pytest.mark.parametrize("group", [LAYERED, COLLAPSED])
def test_layered_frequencies_match_the_joint(group):
    model = shaken(RBMCRF([group], epochs=20).fit(X, Y), 1.5)
    model.set_params(n_chains=4, n_sweeps=20_000)
    lower, upper = model._fitted.model.experts
    expected = marginals_of(layered_logs(model, TOKENS, (lower, upper)), 3)
    without = marginals_of(layered_logs(model, TOKENS, (lower, stages._at_zero(upper))), 3)
    assert np.abs(expected - without).max() > 0.05
    np.testing.assert_allclose(model.predict_marginals([TOKENS])[0], expected, atol=0.01)


def test_layered_contrastive_divergence_approaches_the_mean_field_gradient():
    group = LabelFeatures(2, [0], above=LabelFeatures(1, [0, 1]))
    model = shaken(RBMCRF([group], epochs=20).fit(X, Y), 1.5, seed=3)
    tokens, truth, n = TOKENS[:2], 5, 20_000
    experts, scorer = model._fitted.model.experts, model._fitted.model.base.scorer
    data = encoded(model, [tokens] * n, [labellings(2)[truth]] * n)
    problem, buffers = scorer.problem(data.rows, data.targets), [e.weights for e in experts]
    kernel = BoundProduct(scorer, problem, data.rows, experts, buffers).sampler(1, 1).new_kernel()
    kernel.contrast(np.arange(n), 0, 20, data.sample_weight, data.survey.rounder, False)

    chances = softmax(layered_logs(model, tokens, experts))
    by_labels = [mean_field_counts(model, tokens, labels) for labels in labellings(2)]
    for number, expert in enumerate(experts):
        counts = np.array([each[number] for each in by_labels])
        expected = chances @ counts - counts[truth]
        assert np.abs(expected).max() > 0.05
        found = kernel.experts[number].gradient[expert.layout.slots] / n
        np.testing.assert_allclose(found, expected, atol=0.02)


def test_layers_that_do_not_fit_are_refused(tmp_path):
    model = RBMCRF([LAYERED], **QUICK_RBM).fit(X, Y)
    forged = replace(model._fitted.model, experts=model._fitted.model.experts[::-1])
    model._fitted = replace(model._fitted, model=forged)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="do not fit each other"):
        load(tmp_path / "model")


def test_features_that_harm_are_left_at_zero_with_a_warning():
    model = RBMCRF([LabelFeatures(20, range(3))], epochs=3, learning_rate=50)
    with pytest.warns(UserWarning, match="made the model worse"):
        model.fit(*labelled(200))
    np.testing.assert_allclose(
        model.predict_marginals([TOKENS]), model.base_.predict_marginals([TOKENS])
    )


def test_induction_finds_the_long_pattern(monkeypatch, tmp_path):
    monkeypatch.setattr(stages, "_MOST_ITERATIONS", 10)
    monkeypatch.setattr(induction, "_SPANS", (3, 6))
    monkeypatch.setattr(induction, "_MOST_WIDTH", 16)
    RBMCRF("induce", base=ICRF(), epochs=40, batch_size=5).fit(*make_toy1(40, 0)).save(
        tmp_path / "model"
    )
    model = load(tmp_path / "model")
    assert [len(group.offsets) >= 6 for group in model.groups_] == [True]
    assert model.score(*make_toy1(30, 1)) > 0.999
    kept = [each["loss"] for each in model.proposals_ if each["kept"]]
    assert kept == sorted(kept, reverse=True) and len(kept) < len(model.proposals_)


def test_induction_adds_nothing_to_noise():
    rng = np.random.default_rng(0)
    y = [rng.choice(list("abc"), len(tokens)).tolist() for tokens in X]
    model = RBMCRF("induce", epochs=10).fit(X, y)
    assert model.groups_ == [] and model.predict(X) == model.base_.predict(X)
    assert model.fit(X[:9], y[:9]).groups_ == []
    with pytest.raises(ValueError, match="more than one short sequence"):
        model.fit(X[:1], y[:1])
