"""An experiment's figures are those of the same steps taken by hand."""

import json
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

import structseq
from structseq import formats, metrics
from structseq.commands.main import main
from structseq.datasets import Split
from structseq.datasets.named import NAMED
from structseq.experiment import read_results


def trials(results, role="final", **fields):
    fields["role"] = role
    return [t for t in results["trials"] if all(t[key] == fields[key] for key in fields)]


def split_of(trial):
    training, test = (data.collect() for data in trial.part.unpack()[2:4])
    return Split(training.X, training.y, test.X, test.y)


@pytest.fixture
def sentences():
    X = [[f"w{n}", "in", ["Paris", "Rome"][n % 2]] for n in range(20)]
    formats.write_conll("all.conll", X, [["O", "O", "B-LOC"]] * 20)
    return X


@pytest.fixture
def language():
    random = np.random.default_rng(0)
    sequences = [np.cumsum(random.integers(2, size=n)).tolist() for n in range(1, 9)] * 5
    formats.write_spice("a.train", sequences)
    return sequences


def test_scores_are_those_of_the_model_fitted_by_hand(run):
    results = run("""
        data: {name: toy3, n_train: 10, n_test: 10}
        repeats: 2
        metrics: [accuracy, f1(1), error(R)]
        models: {M: {type: ICRF, c2: 0.5, published: {accuracy: 0.9}}}
    """)
    by_hand = []
    for repeat in range(2):
        X, y, X_test, y_test = NAMED["toy3"].load(repeat, n_train=10, n_test=10)
        guesses = structseq.ICRF(c2=0.5).fit(X, y).predict(X_test)
        wrong, on_r = np.array(guesses) != np.array(y_test), np.array(X_test)[..., 0] == "R"
        f1 = {str(k): s.f1 for k, s in metrics.label_scores(y_test, guesses).items()}["1"]
        by_hand.append([1 - wrong.mean(), f1, wrong[on_r].mean()])
    (row,) = results["summary"]
    assert (row["data"], row["model"]) == ("toy3", "M")
    for metric, (first, second) in zip(results["metrics"], np.transpose(by_hand), strict=True):
        expected = {"mean": (first + second) / 2, "stderr": abs(first - second) / 2, "n": 2}
        assert row["metrics"][metric] == pytest.approx(expected)
    assert {"macro_f1", "mean_accuracy", "instance_accuracy"} < row["metrics"].keys()
    assert read_results("out") == results


def test_a_search_stays_inside_the_training_part_and_takes_the_best(run, trained):
    results = run(models=["CRF"], repeats=1)
    whole = NAMED["toy2"].load(0, n_train=30, n_test=20)
    *inner, last = (split_of(trial) for trial in trained)
    assert last == whole
    for fold in inner:
        assert sorted(fold.X_train + fold.X_test) == sorted(whole.X_train)
    assert sorted(x for fold in inner for x in fold.X_test) == sorted(whole.X_train * 2)
    first = results["metrics"][0]
    means = {
        c2: fmean(t["metrics"][first] for t in trials(results, "search", values={"c2": c2}))
        for c2 in (0.1, 10)
    }
    assert len(set(means.values())) == 2
    assert trained[-1].settings["c2"] == max(means, key=means.get)


def test_a_sweep_shares_its_trials_with_the_search_and_a_ceiling_is_no_rival(run, trained):
    results = run("""
        data: {name: toy2, n_train: 12, n_test: 100}
        repeats: 5
        metrics: [accuracy]
        compare: [[Top, M]]
        models:
          M: {type: ICRF, search: {c2: &c2 [1000, 0.1]}, sweep: {c2: *c2}}
          Flat: {type: LogisticRegression, c2: 100000}
          Top: {type: Ceiling}
    """)
    assert len(trained) == 5 * (2 * 3 + 2 + 2)
    stiff, loose = results["sweeps"][0]["points"]
    ours, _, ceiling = results["summary"]
    assert (stiff["chosen"], loose["chosen"]) == (0, 5)
    assert loose["test"] == ours["metrics"]["accuracy"]
    assert loose["training"]["mean"] > stiff["training"]["mean"]
    assert (ours["best"], ceiling["best"]) == (["accuracy"], [])
    gain = ceiling["metrics"]["accuracy"]["mean"] - loose["test"]["mean"]
    assert results["comparisons"][0]["metrics"]["accuracy"]["mean"] == pytest.approx(gain)
    assert gain > 0


def test_the_worst_runs_by_training_score_are_dropped_and_data_sets_summed(run, language):
    results = run("""
        datasets: {1: {train: a.train}, 2: {train: a.train, test_size: 0.5}}
        repeats: 10
        drop_worst: 0.3
        sum_over: all
        models: {N: {type: NGramPredictor, order: 2, published: {ndcg5: {1: 0.5, 2: 0.25}}}}
    """)
    means = []
    for data in "12":
        runs = sorted(trials(results, data=data), key=lambda trial: trial["training"]["ndcg5"])
        assert [trial.get("dropped", False) for trial in runs] == [True] * 3 + [False] * 7
        means.append(fmean(trial["metrics"]["ndcg5"] for trial in runs[3:]))
    (total,) = results["sums"]
    assert total["metrics"]["ndcg5"]["mean"] == pytest.approx(sum(means))
    assert total["published"] == {"ndcg5": 0.75}


def test_every_sequence_of_a_file_is_tested_once_and_words_get_features(run, sentences):
    results = run(
        "{data: {train: all.conll, folds: 4}, models: {M: {type: ICRF}}}", keep=["predictions"]
    )
    kept = [json.loads(Path("out", t["files"]["predictions"]).read_text()) for t in trials(results)]
    assert sorted(tokens for each in kept for tokens in each["inputs"]) == sorted(sentences)
    assert results["summary"][0]["metrics"]["span_f1"] == {"mean": 1, "stderr": 0, "n": 4}


def test_a_kept_model_gives_the_kept_predictions(run, sentences):
    text = "{data: {train: all.conll}, models: {M: {type: ICRF}}}"
    run(text)
    files = trials(run(text, keep=["models", "predictions"]))[0]["files"]
    kept = json.loads(Path("out", files["predictions"]).read_text())
    assert len(kept["inputs"]) == 4
    assert (
        structseq.load(Path("out", files["models"])).predict(kept["inputs"]) == kept["predictions"]
    )


@pytest.mark.parametrize("header", [True, False])
def test_prefixes_are_scored_against_their_targets(run, language, header):
    prefixes, targets = [[0, 1], [1], [0]], [{1: 0.75, 2: 0.25}, structseq.END, 0]
    formats.write_spice("a.prefix", prefixes)
    formats.write_targets("a.target", targets)
    if not header:  # the symbols are then words
        for name, sequences in ("a.train", language), ("a.prefix", prefixes):
            Path(name).write_text("\n".join(" ".join(map(str, each)) for each in sequences))
    results = run("""
        data: {train: a.train, prefixes: a.prefix, targets: a.target}
        models: {N: {type: NGramPredictor, order: 2}}
    """)
    rankings = structseq.NGramPredictor(order=2, random_state=0).fit(language).rank(prefixes)
    assert trials(results)[0]["metrics"]["ndcg5"] == pytest.approx(metrics.ndcg5(targets, rankings))


def test_a_test_file_with_other_columns_is_refused(run, sentences):
    Path("test.conll").write_text("in ADP O\nRome PROPN B-LOC\n")
    with pytest.raises(ValueError, match=r"line 1: data: .*test.conll.* column"):
        run("{data: {train: all.conll, test: test.conll}, models: {M: {type: ICRF}}}")


def test_a_row_can_be_for_some_of_the_data_sets(run, language):
    results = run("""
        datasets: {1: {train: a.train}, 2: {train: a.train, test_size: 0.5}}
        models: {A: {type: NGramPredictor}, B: {type: NGramPredictor, datasets: [2]}}
    """)
    assert [row["data"] + row["model"] for row in results["summary"]] == ["1A", "2A", "2B"]


def test_the_quickstart_runs_by_name(capsys):
    assert main(["run", "quickstart", "--repeats", "1", "--models", "LR", "--no-report"]) == 0
    accuracy = read_results("results/quickstart")["summary"][0]["metrics"]["accuracy"]["mean"]
    assert f" {100 * accuracy:.1f} " in capsys.readouterr().out


def test_an_unknown_subset_is_a_mistake(write, capsys):
    assert main(["run", str(write()), "--models", "CFR"]) == 2
    assert "Did you mean 'CRF'" in capsys.readouterr().err


def test_damaged_results_are_refused(run):
    run(models=["LR"])
    path = Path("out/results.json")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="damaged"):
        read_results(path)
