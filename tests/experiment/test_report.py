"""The report, the tables and the plots show the results, and users' text stays text."""

import base64
import csv
import html
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

import structseq
from structseq import ICRF, LogisticRegression, metrics
from structseq.datasets import make_toy2
from structseq.experiment import plots, read_results, run_experiment
from structseq.experiment.reporting.tables import all_tables, print_tables

SCRIPT = "<script>document.title='run'</script>"
WORDS = [SCRIPT, "$x_", "$x_$", "[red]", "=1+1", "a_b%", "\x1b[2J", "中文|"]
SHOWN = [word.replace("\x1b", "\\x1b") for word in WORDS]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """The output of an experiment whose every name is awkward."""
    folder = tmp_path_factory.mktemp("awkward")
    for name, labels in ("train", WORDS), ("test", WORDS[::-1]):
        line = json.dumps({"tokens": WORDS, "labels": labels})
        (folder / f"{name}.jsonl").write_text(f"{line}\n" * 3)
    experiment = {
        "title": SCRIPT,
        "datasets": {"=1+1": {"train": "train.jsonl", "test": "test.jsonl"}},
        "metrics": ["accuracy", "f1($x_$)"],
        "repeats": 2,
        "models": {word: {"published": {"accuracy": 0.5}} for word in WORDS}
        | {SCRIPT: {"type": "ICRF", "sweep": {"c2": [0.1, 1]}}},
    }
    (folder / "a.yaml").write_text(json.dumps(experiment))
    run_experiment(folder / "a.yaml", folder)
    return folder


def test_a_browser_shows_awkward_text_as_text(out):
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    options = "--headless", "--no-sandbox", "--disable-background-networking", "--no-first-run"
    command = browser, *options, f"--user-data-dir={out / 'profile'}", "--dump-dom"
    page = (out / "report.html").as_uri()
    dom = subprocess.run([*command, page], capture_output=True, check=True, timeout=120).stdout
    assert b"<script" not in dom
    tokens = re.findall(r'<span class="wrong">([^<]*)<small>', dom.decode())
    assert list(map(html.unescape, tokens[: len(WORDS)])) == SHOWN
    assert f"<title>{html.escape(SCRIPT, quote=False)}</title>".encode() in dom


def test_the_report_needs_nothing_else_and_its_figures_keep_the_labels(out):
    page = (out / "report.html").read_text(encoding="utf-8")
    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(link.startswith(("#", "data:")) for link in links)
    figures = [base64.b64decode(link.split(",")[1]) for link in links if link.startswith("data:")]
    texts = [set(ElementTree.fromstring(figure).itertext()) for figure in figures]
    assert sum(set(SHOWN[1:]) <= each for each in texts) == 3  # scores, confusion, transitions
    assert any("Training objective" in each for each in texts)
    assert any({"Training", "Test", "c2"} <= each for each in texts)


def test_csv_has_the_figures_and_no_formula(out):
    with (out / "tables/scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row["data"] for row in rows} == {"'=1+1"}
    assert {row["model"] for row in rows} == {*SHOWN, "'=1+1"} - {"=1+1"}
    measured = read_results(out)["summary"][0]["metrics"]
    assert {row["metric"]: float(row["mean"]) for row in rows[: len(measured)]} == {
        metric.replace("\x1b", "\\x1b"): each["mean"] for metric, each in measured.items()
    }


def test_latex_and_markdown_escape_their_own_markup(out):
    latex = (out / "tables/scores.tex").read_text(encoding="utf-8")
    assert r"a\_b\% & (50.0) &  \\" in latex
    assert r"{[}red] &" in latex
    assert r"F1(\$x\_\$)" in latex
    markdown = (out / "tables/scores.md").read_text(encoding="utf-8")
    assert r"| 中文\| | (50.0) |  |" in markdown
    assert r"\<script\>" in markdown


def test_the_terminal_table_has_no_markup(out, capsys):
    print_tables(all_tables(read_results(out)))
    printed = capsys.readouterr().out
    assert all(word in printed for word in SHOWN)


def test_plots_draw_a_models_own_numbers():
    X, y = make_toy2(10, random_state=0)
    model = ICRF().fit(X, y)
    drawn = plots.plot_transitions(model).axes[0].images[0].get_array()
    np.testing.assert_allclose(drawn, model.transitions_, atol=1e-3)
    curve = plots.plot_learning_curves(model).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(curve, [step["objective"] for step in model.history_], rtol=1e-5)
    with pytest.raises(ValueError, match="no transitions"):
        plots.plot_transitions(LogisticRegression().fit(X, y))


def test_an_hmms_curve_runs_over_its_sizes():
    (axes,) = plots.plot_learning_curves(structseq.HMMPredictor(8).fit([[0, 1, 2, 0]] * 9)).axes
    assert axes.get_xlabel() == "Hidden states"
    assert list(axes.lines[0].get_xdata()) == [2, 4, 8]


def test_a_confusion_matrix_has_true_labels_down_the_side():
    axes = plots.plot_confusion(*metrics.confusion([["a", "a"]], [["b", "b"]])).axes[0]
    assert [(text.get_position(), text.get_text()) for text in axes.texts] == [((1, 0), "2")]


def test_plots_of_results_draw_the_summary(run):
    results = run()
    axes = plots.plot_scores(results, "accuracy").axes[0]
    drawn = [bar.lines[0].get_xdata()[0] for bar in axes.containers]
    assert drawn == [100 * row["metrics"]["accuracy"]["mean"] for row in results["summary"]]
    with pytest.raises(ValueError, match="no sweep"):
        plots.plot_sweep(results, "LR")
