"""The n-gram, the HMM and the mixture, against their definitions."""

from collections import Counter
from itertools import product

import numpy as np
import pytest

from structseq import HMMPredictor, MixturePredictor, NGramPredictor
from structseq.datasets import make_automaton

AUTOMATON = make_automaton("hmm", 3, 4, 0)
TRAIN, TEST = AUTOMATON.sample(1500, 0), AUTOMATON.sample(500, 1)


def test_bigrams_are_kneser_neys():
    sequences = [[0, 1, 1], [1, 0], [2], [0, 1, 2, 2], [0, 1]]
    model = NGramPredictor(order=2).fit(sequences)
    pairs = Counter(pair for s in sequences for pair in zip([4, *s], [*s, 4], strict=True))

    def smoothed(counts, discounts, fallback):
        taken = np.append(0, discounts)[np.minimum(counts, 3)]
        return (counts - taken + taken.sum() * fallback) / counts.sum()

    even = np.array([1, 1, 1, 0.005, 1]) / 4.005
    contexts = np.array([sum(second == a for _, second in pairs) for a in range(5)])
    unigram = smoothed(contexts, model.discounts_[0], even)
    expected = smoothed(np.array([pairs[1, a] for a in range(5)]), model.discounts_[1], unigram)
    np.testing.assert_allclose(model.predict_proba([[2, 1]])[0], expected)


def test_the_order_is_chosen_by_held_out_sequences():
    rng = np.random.default_rng(0)
    echoes = [rng.integers(3, size=3).tolist() * 8 for _ in range(300)]
    assert NGramPredictor().fit(echoes).order_ >= 4
    assert (
        NGramPredictor().fit([rng.integers(3, size=n) for n in rng.geometric(0.1, 2000)]).order_
        <= 2
    )


def test_an_hmm_sums_over_its_paths():
    model, codes = HMMPredictor(3).fit(TRAIN[:200]), [1, 0, 2, -1]
    total = sum(
        model.start_[path[0]]
        * model.transitions_[path[:-1], path[1:]].prod()
        * model.emissions_[path, codes].prod()
        for path in product(range(3), repeat=4)
    )
    symbols = [model.symbols_[code] for code in codes[:-1]]
    assert model.log_likelihood([symbols])[0] == pytest.approx(np.log(total))


def test_a_mixture_is_a_weighted_mean_that_comes_near_the_generator():
    model = MixturePredictor([NGramPredictor(1), HMMPredictor(6)]).fit(TRAIN)
    assert model.weights_.sum() == pytest.approx(1) and model.weights_[1] > 0.8
    members = [member.predict_proba(TEST) for member in model.predictors_]
    np.testing.assert_allclose(model.predict_proba(TEST), np.tensordot(model.weights_, members, 1))
    assert model.log_likelihood(TEST).sum() == pytest.approx(
        AUTOMATON.log_likelihood(TEST).sum(), rel=0.01
    )


def test_an_hmm_says_why_it_stopped(monkeypatch):
    sequences = [["a", "b"] * (1 + n % 3) for n in range(60)]
    model = HMMPredictor(2).fit(sequences)
    assert (model.stop_reason_, model.size_reason_) == ("converged", "given")
    monkeypatch.setattr("structseq.predictors.training.baum_welch._WORK", 0)
    monkeypatch.setattr("structseq.predictors.hmm._SIZES", (1, 2))
    model = HMMPredictor().fit(sequences)
    assert (model.stop_reason_, model.size_reason_) == ("budget", "limit")


def test_an_hmm_filters_across_the_runs_that_it_works_in(monkeypatch):
    sequences = [list("abcabba" * n) for n in (3, 0, 1, 2)] + [["a"]] * 5
    model = HMMPredictor(3, n_init=1).fit(sequences)
    expected = model.log_likelihood(sequences), model.predict_proba(sequences)
    monkeypatch.setattr("structseq.predictors.models.hmm._RUN", 4)
    np.testing.assert_allclose(model.log_likelihood(sequences), expected[0])
    np.testing.assert_allclose(model.predict_proba(sequences), expected[1])
