import numpy as np
import pytest
from scipy import stats

from structseq.experiment.reporting.statistics import best, estimate, p_value, total, worst_runs

A, B = np.random.default_rng(0).normal([[0], [0.5]], [[1], [2]], (2, 7)).tolist()


def test_the_standard_error_is_scipys():
    assert estimate(A) == pytest.approx({"mean": np.mean(A), "stderr": stats.sem(A), "n": 7})
    assert estimate([1.0])["stderr"] is None


def test_errors_of_a_sum_add_in_quadrature():
    parts = [{"mean": 1, "stderr": 3, "n": 5}, {"mean": 2, "stderr": 4, "n": 7}]
    assert total(parts) == {"mean": 3, "stderr": 5, "n": 5}


def test_p_values_are_scipys():
    first, second = dict(enumerate(A)), dict(enumerate(B))
    assert p_value(first, second, paired=True) == pytest.approx(stats.ttest_rel(A, B).pvalue)
    del second[6]
    welch = stats.ttest_ind(A, B[:6], equal_var=False)
    assert p_value(first, second, paired=False) == pytest.approx(welch.pvalue)


@pytest.mark.parametrize(("n", "share", "count"), [(10, 0.3, 3), (9, 0.3, 2), (1, 0.9, 0)])
def test_the_lowest_runs_are_the_worst(n, share, count):
    assert worst_runs({run: -run for run in range(n)}, share) == [*range(n)][::-1][:count]


def test_pairing_finds_a_small_steady_gain():
    samples = {"base": {0: 1, 1: 5, 2: 9}, "gain": {0: 1.1, 1: 5.11, 2: 9.1}}
    assert best(samples, paired=True) == ["gain"]
    assert best(samples, paired=False) == ["base", "gain"]


def test_single_runs_are_not_marked():
    assert best({"a": {0: 1}, "b": {0: 2}}, paired=True) == []
