"""The sampler and contrastive divergence, against the enumerated joint."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from oracle import numerical_gradient
from samples import QUICK_RBM, labelled
from scipy.special import log_softmax, softmax
from sklearn.frozen import FrozenEstimator

from structseq import CRF, HRF, RBMCRF, LabelFeatures, LogisticRegression, ProductTagger, load
from structseq.datasets import make_toy1
from structseq.model.chain.terms import with_values
from structseq.model.product.model import BoundProduct
from structseq.taggers import product as product_module
from structseq.training.corpus.survey import encode_training_set
from structseq.training.product import first_weights, stages

X, Y = labelled()
TOKENS = [{"word": "?", "noise": 0.5}, {"word": "a", "noise": -1.0}, {"word": "?", "noise": 2.0}]
PATHS = np.array(list(product(range(3), repeat=3)))
LABELLINGS = [["abc"[code] for code in path] for path in PATHS]
OFFSETS, OBSERVED = [-1, 1], [0, 1]
GROUP = LabelFeatures(2, OFFSETS, OBSERVED)
LONG = {"n_chains": 4, "burn_in": 20, "n_sweeps": 10_000}


def feature_scores(weights, names):
    """log sum_h exp(h . input) of each labelling, for GROUP with one flat vector of weights."""
    bias, by_label, theta = (
        weights[:2],
        weights[2:22].reshape(2, 5, 2),
        weights[22:].reshape(2, -1, 2),
    )
    x = np.array([[t.get(n, n == f"word:{t['word']}") for n in names] for t in TOKENS])
    scores = np.zeros(len(PATHS))
    for (number, path), t in product(enumerate(PATHS), range(-1, 4)):
        drive = bias.copy()
        for j, at in enumerate(np.add(t, OFFSETS)):
            drive += by_label[j, 3 if at < 0 else 4 if at > 2 else path[at]]
        for j, at in enumerate(np.add(t, OBSERVED)):
            drive += x[at] @ theta[j] if 0 <= at <= 2 else 0
        scores[number] += np.logaddexp(0, drive).sum()
    return scores


def expert_of(tagger):
    (expert,) = tagger._fitted.model.experts
    return expert


def change_model(tagger, **fields):
    tagger._fitted = replace(tagger._fitted, model=replace(tagger._fitted.model, **fields))


def shake(model, size=1.0):
    """Give the experts random weights, and return them."""
    expert = expert_of(model)
    weights = np.random.default_rng(0).normal(0, size, len(expert.layout.slots))
    change_model(model, experts=(expert.with_terms(with_values(expert.terms, weights)),), seed=0)
    return weights


def base_logs(base):
    return base.log_likelihood([TOKENS] * len(PATHS), LABELLINGS)


def marginals_of(logs):
    return np.tensordot(softmax(logs), np.equal.outer(PATHS, range(3)), 1)


@pytest.fixture(params=[LogisticRegression, CRF])
def model(request):
    return RBMCRF([GROUP], base=request.param(), epochs=1, **LONG).fit(X, Y)


def test_zero_weights_give_the_base(model):
    shake(model, 0)
    np.testing.assert_allclose(
        model.predict_marginals([TOKENS]), model.base_.predict_marginals([TOKENS])
    )


def test_gibbs_frequencies_match_the_joint(model):
    logs = base_logs(model.base_) + feature_scores(shake(model), model.attributes_)
    assert np.abs(marginals_of(logs) - marginals_of(base_logs(model.base_))).max() > 0.1
    np.testing.assert_allclose(model.predict_marginals([TOKENS])[0], marginals_of(logs), atol=0.01)
    found = model.predict_marginals([TOKENS], fixed=[["b", None, None]])[0]
    np.testing.assert_allclose(
        found, marginals_of(np.where(PATHS[:, 0] == 1, logs, -np.inf)), atol=0.01
    )


def test_contrastive_divergence_approaches_the_gradient(model):
    weights, base, n, truth = shake(model, 2.0), model.base_, 20_000, 5
    exact = numerical_gradient(
        lambda w: -log_softmax(base_logs(base) + feature_scores(w, base.attributes_))[truth],
        weights,
    )
    vectorizer, scorer, expert = (
        base._fitted.vectorizer,
        base._fitted.model.scorer,
        expert_of(model),
    )
    data = encode_training_set(
        vectorizer, [TOKENS] * n, [LABELLINGS[truth]] * n, None, base.classes_
    )
    problem, errors = scorer.problem(data.rows, data.targets), []
    for n_steps in 1, 30:
        sampler = BoundProduct(scorer, problem, data.rows, [expert], [expert.weights]).sampler(1, 1)
        kernel = sampler.new_kernel()
        kernel.contrast(np.arange(n), 7, n_steps, data.sample_weight, data.survey.rounder, False)
        found = kernel.experts[0].gradient[expert.layout.slots] / n
        errors.append(np.abs(found - exact).max())
    assert errors[1] < 0.02 < errors[0] / 3


@pytest.mark.parametrize("kind", [LogisticRegression, CRF])
def test_a_joint_base_without_features_to_help_reaches_its_own_optimum(kind, monkeypatch):
    monkeypatch.setattr(first_weights, "_DEVIATION", 0)
    model = RBMCRF(
        [LabelFeatures(1, [0, 2])], base=kind(), base_training="joint", c2=1e9, epochs=300
    )
    found, expected = (
        m.predict_marginals([TOKENS]) for m in (model.fit(X, Y).base_, kind().fit(X, Y))
    )
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_label_features_find_the_long_pattern():
    model = RBMCRF([LabelFeatures(4, range(6))], base=LogisticRegression()).fit(*make_toy1(100, 0))
    assert model.score(*make_toy1(30, 1)) > 0.999
    assert model.label_weights_[0].shape == (4, 6, 6)


def test_a_frozen_base_is_kept(tmp_path):
    base = CRF().fit(*labelled(seed=5))
    before = base.predict_marginals([TOKENS])
    RBMCRF(base=FrozenEstimator(base), **QUICK_RBM).fit(X, Y).save(tmp_path / "model")
    np.testing.assert_array_equal(
        load(tmp_path / "model").base_.predict_marginals([TOKENS]), before
    )


def test_partial_labels_are_refused():
    with pytest.raises(ValueError, match="sequence 0, position 1 needs exactly one label"):
        RBMCRF().fit([TOKENS], [["a", None, "b"]])


def test_a_product_with_label_features(monkeypatch, tmp_path):
    monkeypatch.setattr(stages, "_UPDATES", 10)
    model = ProductTagger([HRF(2), GROUP, HRF(2)], n_init=1, c2=1, **LONG).fit(X, Y)
    exact = ProductTagger(n_init=1, c2=1).fit(X, Y)
    logs = base_logs(exact) + feature_scores(shake(model), model.attributes_)
    model.save(tmp_path / "model")
    found = load(tmp_path / "model").predict_marginals([TOKENS])[0]
    np.testing.assert_allclose(found, marginals_of(logs), atol=0.01)


def test_a_products_penalty_holds_for_its_sampled_experts(monkeypatch):
    monkeypatch.setattr(stages, "_UPDATES", 100)
    light, heavy = (
        expert_of(ProductTagger([GROUP], n_init=1, c2=c2).fit(X, Y)).terms["labels"]
        for c2 in (0.01, 100)
    )
    assert np.abs(heavy.values).max() < np.abs(light.values).max() / 10


def test_a_product_that_is_too_large_is_sampled(monkeypatch, tmp_path):
    monkeypatch.setattr(product_module, "MAX_JOINT_STATES", 3)
    monkeypatch.setattr(stages, "_UPDATES", 300)
    model = ProductTagger(n_init=1, c2=1, n_sweeps=5).fit(X, Y)
    assert model.score(X, Y) > 0.85 and not hasattr(model, "log_likelihood")
    shake(model, 0.7)
    first, second = (HRF(2, n_init=1, c2=1).fit(X, Y) for _ in range(2))
    change_model(second, terms=expert_of(model).terms)
    model.set_params(**LONG).save(tmp_path / "model")
    found = load(tmp_path / "model").predict_marginals([TOKENS])[0]
    np.testing.assert_allclose(found, marginals_of(base_logs(first) + base_logs(second)), atol=0.01)
