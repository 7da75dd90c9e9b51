"""Scores as sums over sequences, and tests of their differences."""

import numpy as np
import pytest
from scipy import stats

from structseq import metrics
from structseq.metrics.offsets import span_scores
from structseq.metrics.resampling import Ratio, offset_ratios, paired_difference, tagging_ratios


def labellings(seed, n=12):
    random = np.random.default_rng(seed)
    return [random.choice(["O", "B-X", "I-X", "B-Y"], 1 + k % 5).tolist() for k in range(n)]


def accuracy(right):
    return Ratio.of((each, 1) for each in right)


def test_the_influence_of_a_sequence_is_the_change_without_it():
    true, predicted = labellings(0), labellings(1)
    true[3][0], true[4][1] = "B-RARE", None
    ratios = tagging_ratios(true, predicted, spans=True)
    without = [
        metrics.tagging_scores(true[:n] + true[n + 1 :], predicted[:n] + predicted[n + 1 :])
        for n in range(len(true))
    ]
    for name, score in metrics.tagging_scores(true, predicted).items():
        scores = np.array([each[name] for each in without])
        assert ratios[name].score() == pytest.approx(score)
        np.testing.assert_allclose(ratios[name].influence(), scores.mean() - scores, atol=1e-12)
    for label, score in metrics.label_scores(true, predicted).items():
        assert ratios[f"f1({label})"].score() == pytest.approx(score.f1)


def test_ratios_of_offsets_give_their_scores():
    true = [[(0, 1, "A"), (2, 3, "B")], [], [(0, 4, "A")]]
    predicted = [[(0, 1, "A")], [(1, 2, "B"), (3, 4, "B")], [(0, 4, "A")]]
    scores = {name: ratio.score() for name, ratio in offset_ratios(true, predicted).items()}
    assert scores == pytest.approx(span_scores(true, predicted) | {"f1(A)": 1, "f1(B)": 0})


@pytest.mark.parametrize(("n_wins", "n"), [(1, 500), (4, 500), (7, 500), (3, 3), (8, 8), (1, 1)])
def test_a_few_wins_show_what_a_sign_test_shows(n_wins, n):
    found = paired_difference(accuracy([0] * n), accuracy([1] * n_wins + [0] * (n - n_wins)))
    is_shown = stats.binomtest(n_wins, n_wins).pvalue < 0.05
    assert found.difference == pytest.approx(n_wins / n)
    assert (found.p < 0.05) == (found.low > 0) == is_shown


def test_equal_models_are_told_apart_one_time_in_twenty():
    draws = np.random.default_rng(0).random((600, 2, 100)) < 0.8
    p_values = [paired_difference(*map(accuracy, pair)).p for pair in draws]
    assert 0.02 < np.mean(np.less(p_values, 0.05)) < 0.07


def test_copies_are_no_further_evidence():
    first, second = np.random.default_rng(0).random((2, 40)) < [[0.6], [0.7]]
    once = paired_difference(accuracy(first), accuracy(second))
    copied = (accuracy(np.tile(each, 10)) for each in (first, second))
    assert paired_difference(*copied, np.tile(range(40), 10)).p == pytest.approx(once.p, abs=0.02)
