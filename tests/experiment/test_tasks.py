"""An experiment reads, trains and scores as the command and `structseq.train` do."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from tiny_encoder import FOLDER

import structseq
from structseq.commands.main import main
from structseq.experiment.reporting.tables import score_tables
from structseq.experiment.runner import make_plan

NAMES, PLACES = ["Nora", "Ivo", "Tam", "Rome", "Ada"], ["Oakmere", "Rome", "Ada", "Leeds"]


def tokens(random, n):
    pairs = zip(random.choice(NAMES, n), random.choice(PLACES, n), strict=True)
    forms = "{} B-PER\nleft O\n{} B-LOC\n", "{} B-PER\nand O\n{} B-PER\n", "{} O\nand O\n{} B-LOC\n"
    return "\n".join(random.choice(forms).format(*pair) for pair in pairs)


def weighted(random, n):
    lines = []
    for label in random.choice(["A", "A", "B"], n):
        weight = 9 if label == "B" else 1
        lines.append(f"@weight:{weight}\n{label}\tw={random.integers(3)}\tx\nC\tend\n")
    return "\n".join(lines)


def spans(random, n):
    lines = []
    for name, place in zip(random.choice(NAMES, n), random.choice(PLACES, n), strict=True):
        text = f"{name} left {place} on day {random.integers(99)}."
        found = [[0, len(name), "PER"], [len(name) + 6, len(name + place) + 6, "LOC"]]
        lines.append(json.dumps({"text": text, "label": found[: random.integers(1, 3)]}))
    return "\n".join(lines)


def symbols(random, n):
    rows = [f"4 {' '.join(map(str, random.integers(2, size=4).cumsum()))}" for _ in range(n)]
    return "\n".join([f"{n} 5", *rows])


def events(random, n):
    rows = [
        f"c{case},step {step},2020-01-01 {case % 24:02}:{minute:02}"
        for case in range(n)
        for minute, step in enumerate(random.integers(2, size=4).cumsum())
    ]
    return "\n".join(["case,activity,timestamp", *rows])


@pytest.mark.parametrize("make", [tokens, weighted, spans, symbols, events])
def test_the_command_python_and_an_experiment_give_the_same_scores(
    run, write, capsys, monkeypatch, make
):
    monkeypatch.setitem(sys.modules, "tensorflow", None)  # a default network would take a minute
    random = np.random.default_rng(0)
    write(make(random, 30), "train")
    write(make(random, 12).replace("\nc", "\nnew c"), "test")  # a log's cases have other names
    assert main(["train", "train", "--out", "model"]) == 0
    capsys.readouterr()
    assert main(["evaluate", "model", "test", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert structseq.evaluate(structseq.train("train"), "test") == printed
    metrics = ["edit_similarity"] if make is events else ["seconds"]
    experiment = {"data": {"train": "train", "test": "test"}, "metrics": metrics}
    (trial,) = run(json.dumps(experiment | {"models": {"A": {"type": "default"}}}))["trials"]
    assert {name: trial["metrics"][name] for name in printed} == printed


def test_weights_count_in_any_row(run, write):
    write("@weight:9\nB\tx\n\nA\tx\n\nA\tx\n", "train")
    write("B\tx\n", "test")
    data = "{train: train, test: test, format: crfsuite}"
    (trial,) = run(f"{{data: {data}, models: {{A: {{type: ICRF}}}}}}")["trials"]
    assert trial["metrics"]["accuracy"] == 1


def test_folds_keep_copies_and_documents_together(run, write, trained):
    sentences = [f"w{n} {'AB'[n % 2]}\n\n" for n in range(24)]
    write("".join(sentences * 2), "twice")
    write("".join("-DOCSTART- O\n\n" * (n % 4 == 0) + s for n, s in enumerate(sentences)), "docs")
    run("""
        datasets: {twice: {train: twice, folds: 3}, docs: {train: docs, test_size: 0.3}}
        models: {A: {type: LogisticRegression, search: {c2: [1]}, search_folds: 2}}
    """)
    assert len(trained) == 12
    for trial in trained:
        training, test = trial.part.unpack()[2:4]
        size = 4 if training.name == "docs" else 1
        seen, new = ({int(x[0][1:]) // size for x in d.collect().X} for d in (training, test))
        assert seen
        assert new
        assert not seen & new


def test_the_table_names_the_features_and_null_is_the_token_alone(run, write):
    write("".join(f"{word} O\nx {word.upper()}\n\n" for word in "ab" * 5), "a.conll")
    results = run("""
        data: {train: a.conll, test: a.conll}
        models:
          usual: {type: LogisticRegression, c2: 0.01}
          alone: {type: LogisticRegression, c2: 0.01, features: null}
    """)
    assert [trial["metrics"]["accuracy"] for trial in results["trials"]] == [1, 0.75]
    assert "WordFeatures for usual; the token alone for alone" in score_tables(results)[0].note


@pytest.mark.parametrize(
    ("metric", "choose"), [("log_loss", min), ("f1(B)", max), ("error(3)", min)]
)
def test_a_search_goes_by_the_first_metric(run, write, metric, choose):
    write(symbols(np.random.default_rng(0), 30), "a.train")
    data, row = "{name: toy2, n_train: 30, n_test: 9}", "{type: ICRF, search: {c2: [30, 0.1]}}"
    if metric == "log_loss":
        data, row = "{train: a.train}", "{type: NGramPredictor, search: {order: [1, 2, 6]}}"
    *tried, final = run(f"{{data: {data}, metrics: [{metric}], models: {{A: {row}}}}}")["trials"]
    means = np.reshape([trial["metrics"][metric] for trial in tried], (-1, 3)).mean(axis=1).tolist()
    assert final["search_metric"] == metric
    assert final["values"] == tried[3 * means.index(choose(means))]["values"] != tried[0]["values"]


def test_a_change_in_an_encoders_weights_changes_the_trials(write):
    def keys():
        return [run.trial.key for run in make_plan("experiment.yaml", None, None, None, ()).runs]

    shutil.copytree(FOLDER, "encoder")
    write("a A\nb B\n", "a.conll")
    write("""
        data: {train: a.conll, test: a.conll}
        models:
          frozen: {type: ICRF, features: [{type: WordFeatures}, {type: Pretrained, name: encoder}]}
          tuned: {type: TransformerCRF, name: encoder}
          default: {type: default, encoder: encoder}
    """)
    before = keys()
    assert keys() == before
    (weights,) = Path("encoder").glob("*.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + b"1234")
    assert not set(keys()) & set(before)
