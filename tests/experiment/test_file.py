"""What an experiment file means, and how its mistakes are reported."""

import re
from pathlib import Path

import pytest

from structseq.experiment.runner import make_plan
from structseq.experiment.spec.yaml_file import YamlFile

LR = "models: {LR: {type: LogisticRegression}}\n"
TOY = "data: {name: toy1, n_train: 6, n_test: 3}\n"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1e-3", 0.001),
        ("010", 10),
        ("NO", "NO"),
        ("1:4", [1, 2, 3, 4]),
        ("-1:1", [-1, 0, 1]),
        ("'1:4'", "1:4"),
        ("2024-01-02", "2024-01-02"),
        ("{1: a, true: b}", {"1": "a", "true": "b"}),
        ("[&a {x: 1, y: 2}, {<<: *a, y: 3}]", [{"x": 1, "y": 2}, {"x": 1, "y": 3}]),
    ],
)
def test_plain_values_have_no_surprises(write, text, value):
    assert YamlFile(write(f"key: {text}")).contents == {"key": value}


def test_a_file_saved_on_windows_reads_the_same(write):
    text = "title: Ré\nmodels:\n  A: {c2: 1}  \n"
    windows = write("\ufeff" + text.replace("\n", "\r\n"), "windows.yaml")
    assert YamlFile(windows).contents == YamlFile(write(text)).contents


def test_an_included_file_is_found_beside_the_experiment(write):
    write("U00:%x[0,0]\n", "sub/template")
    document = YamlFile(write("features: {text: {file: template}}", "sub/a.yaml"))
    assert document.contents == {"features": {"text": "U00:%x[0,0]\n"}}


def row(text):
    return f"{TOY}models:\n  A:\n    type: ICRF\n    {text}\n"


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (TOY + LR + "repeat: 2", 3, "Did you mean 'repeats'"),
        (TOY + LR + "repeats: 0", 3, "greater than or equal to 1"),
        (TOY + LR + "repeats: true", 3, "valid integer"),
        (TOY + LR + LR, 3, "given twice"),
        (TOY + LR + "version: 2", 3, "Upgrade"),
        (TOY + LR + "metrics: [macrof1]", 3, "Did you mean 'macro_f1'"),
        (TOY + LR + "metrics: [span_f1]", 3, "does not apply"),
        (TOY + LR + "metrics: [f1(Z)]", 3, "does not apply"),
        (TOY + LR + "search_metric: seconds", 3, "no score"),
        (TOY + LR + "compare: [[LR, CRF]]", 3, "no row with a type called 'CRF'"),
        (TOY + LR + "features: WordFeatures", 3, "features: Input should be a mapping"),
        (TOY + "models: [CRF, MEMM]", 2, "as in {first: {type: CRF}, ...}"),
        (TOY + LR + "compare: [LR, CRF]", 3, "as in [[CRF, baseline]]"),
        (TOY + "models:\n  CRF:", 3, "as in {type: NAME}"),
        (TOY + LR + "features: {type: CRF}", 3, "not an extractor"),
        (TOY + LR + "features: {type: Template, text: {file: gone}}", 3, "there is no file"),
        (TOY + LR + "title: !!python/name:os.getcwd", 3, "not supported"),
        (TOY + "models:\n\tA: {}", 3, "Use spaces"),
        ("```yaml\n" + TOY + LR + "```", 1, "Remove any lines of"),
        ("title:\u00a0A\n" + TOY + LR, 2, "Line 1 has a no-break space"),
        (LR + "data: {train: a, skip_bad: no}", 2, "valid boolean"),
        (TOY + "models: {A: {type: default, c3: 1}}", 2, "has no setting 'c3'"),
        (LR + "data: coar", 2, "Did you mean 'cora'"),
        (LR + "data: spice", 2, "needs a value for problem"),
        (LR + "data: {name: toy1, ntrain: 5}", 2, "Did you mean 'n_train'"),
        (LR + "data: {name: toy1, n_train: 1000000000}", 2, "n_train must be from 1 to"),
        (LR + "data: {train: gone.conll}", 2, "there is no file"),
        (LR + "data: {train: a, test: b, folds: 3}", 2, "only one of test and folds"),
        (TOY + "models: {A: {type: CFR}}", 2, "Did you mean 'CRF'"),
        (TOY + "models: {A: {type: Ceiling}}", 2, "known only for toy2"),
        (TOY + "models: {A: {type: NGramPredictor}}", 1, "models are for prediction"),
        (TOY + "models: {A: {type: CRF}, B: {type: NGramPredictor}}", 2, "separate files"),
        (row("max_itre: 5"), 5, "Did you mean 'max_iter'"),
        (row("c2: -1"), 3, "c2 must be"),
        (row("c2: None"), 5, "write null"),
        (row("warm_start: no"), 5, "true or false"),
        (row("search: {c2: [1, -1]}"), 5, "c2 must be"),
        (row("search: {c2: []}"), 5, "at least 1 item"),
        (row("search: {c3: [1]}"), 5, "no such option"),
        (row("search: {c1: 1:200, c2: 1:200}"), 5, "10,000 combinations"),
        (row("search: {c2: [1]}\n    search_folds: 7"), 3, "cannot make 7 folds"),
        (row("published: {accuracy: 94.5}"), 5, "as a fraction"),
        (row("c2: 1:999999999"), 5, "over 200,000 values"),
        (TOY + "a: &a [*a]", 2, "nested"),
        (TOY + "a: " + "[" * 1000, 2, "nested"),
    ],
)
def test_a_mistake_is_located_before_any_work(run, text, line, message):
    with pytest.raises(ValueError, match=f"experiment.yaml, line {line}: .*{re.escape(message)}"):
        run(text)
    assert not Path("out").exists()


def test_aliases_cannot_expand_without_bound(run):
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]" for n in range(12)]
    with pytest.raises(ValueError, match="over 200,000 values"):
        run("\n".join(["a0: &a0 x", *levels]))


def test_too_many_trials_are_refused(run):
    with pytest.raises(ValueError, match="limit is 100,000"):
        run(row("search: {c2: 1:50}") + "repeats: 1000")


@pytest.mark.parametrize("text", ["", "just words", "- a list"])
def test_something_else_is_not_an_experiment(run, text):
    with pytest.raises(ValueError, match="needs the keys data and models"):
        run(text)


@pytest.mark.parametrize("name", ["toy1", "toy2", "toy2_even", "toy3", "cora", "cora_gain"])
def test_the_slides_experiments_have_a_run_of_every_row(name, request):
    if name.startswith("cora"):
        request.getfixturevalue("data_home")
    plan = make_plan(name, None, None, 1, ())
    assert {run.model for run in plan.runs} == set(plan.rows.written)
