"""Experiments with predictors, on whole sequences and on event logs."""

from pathlib import Path

import pytest

from structseq import NGramPredictor, datasets
from structseq.experiment import run_experiment


def scores_of(text, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    (trial,) = run_experiment(tmp_path / "a.yaml", tmp_path / "out", keep=["predictions"])["trials"]
    return trial["metrics"]


def test_a_log_is_tested_on_every_prefix_of_its_latest_cases(tmp_path):
    sequences = [list("abc"[: 1 + day % 3]) for day in range(1, 21)]
    sequences[-1] = list("cab")
    rows = [f"{n},{s},2020-01-{n:02}" for n, each in enumerate(sequences, 1) for s in each]
    rows.sort(key=lambda row: int(row.split(",")[0]) % 7)
    Path(tmp_path, "log.csv").write_text("\n".join(["id,step,when", *rows]))
    text = """
    data: {train: log.csv, sequence: id, symbol: step, time: when, test_size: 0.25}
    metrics: [accuracy, log_loss, edit_similarity]
    models: {N: {type: NGramPredictor, order: 2}}
    """
    expected = NGramPredictor(2).fit(sequences[:15]).evaluate(sequences[15:])
    found = scores_of(text, tmp_path)
    assert found.pop("top1_accuracy") == expected["accuracy"] < 1
    assert found == pytest.approx(expected)
    assert "edit_similarity" not in scores_of(text.replace(", edit_similarity", ""), tmp_path)


def test_a_report_draws_the_states_of_an_hmm(run):
    data = "data: {name: long_distance, distance: 0, n_test: 20}"
    results = run(data + "\nmodels: {H: {type: HMMPredictor, n_states: 2, n_init: 1}}", report=True)
    assert results["trials"][0]["transitions"]["states"] == ["1", "2"]
    assert "Learnt transitions" in Path("out/report.html").read_text(encoding="utf-8")


def test_the_named_logs(data_home):
    train, _, test, _ = datasets.load_event_log("helpdesk")
    assert (len(train), len(test), sum(map(len, train + test))) == (2536, 1268, 13710)
    assert max(case.start for case in train) <= min(case.start for case in test)
    assert list(map(len, datasets.load_hdfs())) == [4855, 16838]


@pytest.mark.parametrize(
    ("data", "score"),
    [
        ("name: long_distance, distance: 0", "ndcg5"),
        ("name: subregular, language: local", "top1_accuracy"),
    ],
)
def test_generated_languages_are_scored_against_their_targets(tmp_path, data, score):
    text = f"{{data: {{{data}, n_test: 50}}, models: {{N: {{type: NGramPredictor}}}}}}"
    assert scores_of(text, tmp_path)[score] > 0.8
