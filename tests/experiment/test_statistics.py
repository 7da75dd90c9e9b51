import numpy as np
import pytest
from scipy import stats

from structseq.experiment.reporting.statistics import (
    RunScores,
    SplitDesign,
    best,
    difference,
    estimate,
    total,
    worst_runs,
)

A, B = np.random.default_rng(0).normal([[0], [0.5]], [[1], [2]], (2, 7)).tolist()
INDEPENDENT, ONE_TEST = (
    SplitDesign(same_test=False, overlap=0),
    SplitDesign(same_test=True, overlap=0),
)


def test_the_standard_error_is_scipys():
    assert estimate(A) == pytest.approx({"mean": np.mean(A), "stderr": stats.sem(A), "n": 7})
    assert estimate([1.0])["stderr"] is None


def test_errors_of_a_sum_add_in_quadrature():
    parts = [{"mean": 1, "stderr": 3, "n": 5}, {"mean": 2, "stderr": 4, "n": 7}]
    assert total(parts) == {"mean": 3, "stderr": 5, "n": 5}


def runs(scores, influence=np.zeros(50)):  # noqa: B008
    return RunScores(dict(enumerate(scores)), dict.fromkeys(range(len(scores)), influence))


def test_without_overlap_p_values_are_scipys():
    paired = difference(runs(A), runs(B), INDEPENDENT)
    assert paired.p == pytest.approx(stats.ttest_rel(A, B).pvalue)
    assert paired[1:3] == pytest.approx(stats.ttest_rel(A, B).confidence_interval())
    welch = stats.ttest_ind(A, B[:6], equal_var=False)
    assert difference(runs(A), runs(B[:6]), ONE_TEST).p == pytest.approx(welch.pvalue)


def test_overlapping_splits_get_nadeau_and_bengios_correction():
    t = stats.ttest_rel(A, B).statistic / np.sqrt(1 + 7 * 0.25)
    found = difference(runs(A), runs(B), SplitDesign(same_test=False, overlap=0.25))
    assert found.p == pytest.approx(2 * stats.t.sf(abs(t), 6))


def test_repeats_on_one_test_file_do_not_make_one_token_significant(run, write):
    words = [f"w{n} {'AB'[n % 2]}\n\n" for n in range(40)]
    write("".join(words) * 2 + "x B\nw0 A\n\nw1 B\nx A\n\nx A\nw1 B\n", "a.conll")
    write("".join(words) + "x B\nw0 A\n", "b.conll")
    results = run("""
        data: {train: a.conll, test: b.conll}
        repeats: 3
        metrics: [accuracy]
        compare: [[wide, alone]]
        models:
          wide: {type: LogisticRegression, c2: 0.01, features: {type: Template}}
          alone: {type: LogisticRegression, c2: 0.01, features: null}
    """)
    found = results["comparisons"][0]["metrics"]["accuracy"]
    assert found["differences"] == pytest.approx([1 / 42] * 3)
    assert found["p"] > 0.3
    assert not any(row["best"] for row in results["summary"])


@pytest.mark.parametrize(("n", "share", "count"), [(10, 0.3, 3), (9, 0.3, 2), (1, 0.9, 0)])
def test_the_lowest_runs_are_the_worst(n, share, count):
    assert worst_runs({run: -run for run in range(n)}, share) == [*range(n)][::-1][:count]


def test_pairing_finds_a_small_steady_gain():
    rows = {"base": runs([1, 5, 9]), "gain": runs([1.1, 5.11, 9.1])}
    assert best(rows, 1, INDEPENDENT) == ["gain"]
    assert best(rows, -1, INDEPENDENT) == ["base"]
    assert best(rows, 1, ONE_TEST) == []


def test_what_the_runs_cannot_show_is_not_marked():
    assert best({"a": runs([0.45, 0.52]), "b": runs([0.61, 0.594])}, 1, INDEPENDENT) == []
    assert best({"a": runs([1]), "b": runs([2])}, 1, INDEPENDENT) == []
