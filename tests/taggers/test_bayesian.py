"""`BayesianTagger`, against numerical integration."""

from itertools import islice, pairwise

import numpy as np
import pytest
from samples import QUICK_RBM, TAGGERS, labelled
from scipy.special import entr, expit, log_expit, softmax

from structseq import CRF, ICRF, RBMCRF, BayesianTagger, LogisticRegression, NGramPredictor, load
from structseq.training.chain.langevin import langevin_draws

X, Y = labelled()
ERROR = 0.02  # three standard errors of 3,000 draws, whose autocorrelation is about 0.3


def test_against_numerical_integration():
    inputs, labels, c2 = np.array([-1.0, 0.5, 2.0, 1.0]), np.array([0, 1, 1, 1]), 0.25
    tagger = BayesianTagger(LogisticRegression(c2=c2), n_draws=3000)
    tagger.fit([inputs[:, None]], [labels])
    # Only the differences of the two labels' weights matter, and their prior variance is 1 / c2.
    slope, bias = np.reshape(np.meshgrid(*[np.linspace(-12, 12, 241)] * 2), (2, -1, 1))
    logs = log_expit((2 * labels - 1) * (slope * inputs + bias)).sum(axis=1)
    posterior = softmax(logs - c2 / 2 * (slope**2 + bias**2)[:, 0])
    tests = np.array([-3.0, 0.0, 1.5])
    chances = expit(slope * tests + bias)
    mean, noise = posterior @ chances, posterior @ (entr(chances) + entr(1 - chances))

    assert np.abs(chances[posterior.argmax()] - mean).max() > 2 * ERROR  # the mode is no answer
    np.testing.assert_allclose(
        tagger.predict_marginals([tests[:, None]])[0][:, 1], mean, atol=ERROR
    )
    (found,) = tagger.predict_uncertainty([tests[:, None]])
    np.testing.assert_allclose(found.noise, noise, atol=ERROR)
    np.testing.assert_allclose(found.ignorance, entr(mean) + entr(1 - mean) - noise, atol=ERROR)
    together = np.exp(tagger.log_likelihood([tests[:2, None]], [[1, 1]]))
    np.testing.assert_allclose(together, posterior @ chances[:, :2].prod(axis=1), atol=ERROR)


def test_the_sampler_on_a_skewed_density():
    def log_gamma(x):  # x is the log of a Gamma(2) variable
        return float(np.exp(x[0]) - 2 * x[0]), np.exp(x) - 2

    draws = langevin_draws(log_gamma, np.log([2.0]), np.random.default_rng(0))
    found = np.exp(list(islice(draws, 4000)))
    assert found.mean() == pytest.approx(2, abs=0.1) and found.var() == pytest.approx(2, abs=0.3)


def test_a_rare_word_is_ignorance_and_an_ambiguous_one_is_noise():
    words = ["sure"] * 60 + ["either"] * 60 + ["rare"] * 2
    labels = ["a"] * 60 + ["a", "b"] * 31
    tagger = BayesianTagger(LogisticRegression(c2=0.05), n_draws=100)
    tagger.fit([[[word]] for word in words], [[label] for label in labels])
    pool = [[["either"]], [], [["rare"]]]
    either, _, rare = tagger.predict_uncertainty(pool)
    assert either.noise > 0.65 and rare.ignorance > 5 * either.ignorance
    assert tagger.rank_for_labelling(pool) == [2, 0, 1]


@pytest.mark.parametrize("name", ["MEMM", "CRF with fields", "IOHMM", "product", "summed RBMCRF"])
def test_it_wraps_other_taggers(name, tmp_path):
    BayesianTagger(TAGGERS[name]().set_params(c2=0.5), n_draws=3, calibrate=False).fit(X, Y).save(
        tmp_path / "model"
    )
    tagger = load(tmp_path / "model")
    assert tagger.score(*labelled(seed=1)) > 0.75
    assert max(each.ignorance.max() for each in tagger.predict_uncertainty(X)) > 0.01


def test_a_sampled_tagger_has_no_likelihood():
    tagger = BayesianTagger(RBMCRF(**QUICK_RBM), n_draws=2).fit(X, Y)
    assert tagger.score(X, Y) > 0.75 and not hasattr(tagger, "log_likelihood")


def test_the_average_keeps_to_constraints():
    y = [list("aab"), list("bba"), list("acc")] * 3
    tagger = BayesianTagger(ICRF(constraints=[("b", "c"), ("c", "b")]), n_draws=5)
    tagger.fit([[[label] for label in labels] for labels in y], y)
    tokens = [[{"b": 3}, {"c": 3}], [{"c": 2}, {"b": 2}]]
    assert not {("b", "c"), ("c", "b")} & {p for y in tagger.predict(tokens) for p in pairwise(y)}


def test_draws_are_calibrated_for_weights_that_the_data_leaves_open():
    rng = np.random.default_rng(0)
    noise = [rng.normal(size=(3, 80)) for _ in range(40)]
    y = rng.integers(2, size=(40, 3))
    tagger = BayesianTagger(LogisticRegression(c2=0.1), n_draws=5)

    def loss():
        return -tagger.fit(noise[:30], y[:30]).log_likelihood(noise[30:], y[30:]).mean() / 3

    calibrated = loss()
    assert tagger.temperature_ > 1
    tagger.set_params(calibrate=False)
    assert loss() > 1.2 * calibrated and tagger.spread_ == tagger.temperature_ == 1


@pytest.mark.parametrize(
    ("tagger", "error", "message"),
    [
        (BayesianTagger(NGramPredictor()), TypeError, "such as CRF"),
        (BayesianTagger(CRF(c2=0)), ValueError, "needs a prior"),
        (BayesianTagger(n_draws=0), ValueError, "n_draws"),
        (BayesianTagger(calibrate="best"), ValueError, "calibrate"),
        (BayesianTagger(RBMCRF(), calibrate=True), ValueError, "cannot be calibrated"),
    ],
)
def test_bad_arguments(tagger, error, message):
    with pytest.raises(error, match=message):
        tagger.fit(X, Y)
