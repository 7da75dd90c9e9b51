"""Models and extractors of the user's own."""

import re
import sys
from pathlib import Path

import pytest

import structseq
from structseq.commands.main import main
from structseq.experiment import read_results

CODE = """
from collections import Counter
from sklearn.linear_model import LogisticRegression  # which is not the type of that name
from helper import lookup

class Commonest:
    def __init__(self, width=1):
        self.width = width

    def fit(self, X, y):
        pairs = (pair for x, labels in zip(X, y) for pair in zip(self.keys(x), labels))
        self.best = {key: label for (key, label), _ in Counter(pairs).most_common()[::-1]}

    def keys(self, x):
        return [str(x[max(0, t + 1 - self.width) : t + 1]) for t in range(len(x))]

    def predict(self, X):
        return [[lookup(self.best, key) for key in self.keys(x)] for x in X]
"""
HELPER = "def lookup(table, key):\n    return table.get(key, '0')\n"
TOY = "data: {name: toy3, n_train: 20, n_test: 10}\nmetrics: [accuracy]\n"
STUDY = TOY + "models: {LR: {type: LogisticRegression}, M: {type: Commonest, search: {width: 1:2}}}"
FITS = []


@pytest.fixture
def code(write, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write(HELPER, "code/helper.py")
    yield write(CODE, "code/mine.py")
    sys.modules.pop("helper", None)


class Constant:
    def __init__(self, label):
        self.label = label

    def fit(self, X, y):
        FITS.append(self.label)

    def predict(self, X):
        return [[self.label] * len(x) for x in X]


class Previous:
    def fit(self, X, y=None):
        return self

    def get_params(self, deep=True):
        return {}

    def transform(self, X):
        return [[[x[t][0], f"{x[t - 1][0]}{x[t][0]}"] for t in range(len(x))] for x in X]


def test_a_class_is_searched_on_workers_and_reported(code, write, run):
    assert main(["run", str(write(STUDY)), "--code", str(code), "--jobs", "2", "--out", "two"]) == 0
    results = read_results("two")
    lr, mine = (row["metrics"]["accuracy"]["mean"] for row in results["summary"])
    assert mine > lr + 0.05
    assert results["trials"][-1]["values"] == {"width": 2}
    assert "--code" in Path("two/report.html").read_text("utf-8")
    assert run(STUDY, code=code)["summary"] == results["summary"]


def test_an_edit_runs_only_the_rows_of_that_code_again(code, write, run, trained):
    def n_trained():
        trained.clear()
        sys.modules.pop("helper", None)
        run(STUDY, code=code)
        return len(trained)

    assert [n_trained(), n_trained()] == [8, 0]
    write(CODE.replace("[::-1]", ""), "code/mine.py")
    assert n_trained() == 7
    write(HELPER.replace("'0'", "'1'"), "code/helper.py")
    assert [n_trained(), n_trained()] == [7, 0]


def test_a_file_alone_runs_no_code(code, run):
    for kind in "Commonest", "code.mine.Commonest":
        with pytest.raises(ValueError, match="A class of your own needs"):
            run(TOY + f"models: {{M: {{type: {kind}}}}}")
    assert "helper" not in sys.modules


def test_objects_are_rows_and_are_keyed_on_their_state(run, trained):
    text = TOY + "compare: [[one, LR]]\nmodels: {LR: {type: LogisticRegression}}"
    rows = {"one": Constant("1"), "zero": Constant("0")}
    _, one, zero = (row["metrics"]["accuracy"]["mean"] for row in run(text, rows=rows)["summary"])
    assert one + zero == pytest.approx(1)
    run(text, rows=rows)
    assert len(trained) == 3
    rows["zero"].label = "2"
    assert run(text, rows=rows)["summary"][2]["metrics"]["accuracy"]["mean"] == 0


def test_code_that_has_no_file_is_keyed_on_its_constants(run, trained):
    cell = {"__name__": "__main__", "LABEL": "0"}
    exec(
        "class Mine:\n"
        "    def fit(self, X, y): pass\n"
        "    def predict(self, X): return [[LABEL for _ in x] for x in X]",
        cell,
    )
    for cell["LABEL"] in "001":
        run(TOY, rows={"mine": cell["Mine"]()})
    assert len(trained) == 2


def test_an_extractor_of_ones_own_goes_in_a_tagger_of_ours(run):
    model = structseq.LogisticRegression(features=Previous())
    row = {"type": model, "search": {"c2": [1000, 0.1]}}
    results = run(TOY + "models: {LR: {type: LogisticRegression}}", rows={"mine": row})
    lr, mine = (row["metrics"]["accuracy"]["mean"] for row in results["summary"])
    assert mine > lr + 0.05
    assert (results["trials"][-1]["features"], results["trials"][-1]["values"]) == (
        "Previous",
        {"c2": 0.1},
    )


def test_a_predictor_needs_only_to_rank(run, write):
    class Wrapped:
        def fit(self, sequences):
            self.inner = structseq.NGramPredictor(2).fit(sequences)

        def rank(self, prefixes):
            return self.inner.rank(prefixes)

    write("a b c\na c\nb c a\na b\nc c b\n", "a.txt")
    text = "{data: {train: a.txt, test: a.txt}, models: {N: {type: NGramPredictor, order: 2}}}"
    ours, theirs = (trial["metrics"] for trial in run(text, rows={"W": Wrapped()})["trials"])
    assert theirs == pytest.approx({name: ours[name] for name in theirs})
    assert {"ndcg5", "accuracy"} <= theirs.keys()


class WithHistory(Constant):
    history_ = (0.5, 0.25)


def test_an_own_model_is_scored_on_spans_of_plain_types_whatever_else_it_has(run, write):
    write("Ada PER\nleft none\n\nIvo PER\n", "names.conll")
    text = "data: {train: names.conll, test: names.conll, outside: none}\nmetrics: [span_f1]"
    (trial,) = run(text, rows={"mine": WithHistory("PER")})["trials"]
    assert trial["metrics"]["span_f1"] == 0.5


def test_the_reports_command_names_each_file_of_code(run, write, code):
    run(STUDY, code=[code, write("", "more.py")], models=["LR"], report=True)
    page = Path("out/report.html").read_text(encoding="utf-8")
    (command,) = re.findall("<pre>structseq (run .*?)</pre>", page)
    assert command.count("--code") == 2 and main([*command.split(), "--dry-run"]) == 0
