"""Programs written against a release keep working, and what they stored still opens."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from by_command import answering
from promises import answers, keeps, signatures
from public import missing_layers

from structseq import load
from structseq.catalog import STORED
from structseq.commands.main import main
from structseq.experiment import read_results, run_experiment
from structseq.experiment.report import render
from structseq.storage import FORMAT_VERSION

HERE = Path(__file__).parent
FORMATS = sorted(HERE.glob("format*"))
MODELS = sorted(HERE.glob("format*/*.model"))
EXTRAS = {"lstm": "keras", "transformer": "transformers", "subword": "tokenizers"}
BY_COMMAND = sorted(HERE.glob("format*/commands/*.model"))


def skip_without_its_extra(path):
    for prefix, module in EXTRAS.items():
        if path.stem.startswith(prefix):
            pytest.importorskip(module)


def test_every_public_name_is_pinned_and_keeps_its_parameters():
    pinned, current = json.loads((HERE / "signatures.json").read_text()), signatures()
    absent = tuple(missing_layers())
    pinned = {name: old for name, old in pinned.items() if not name.startswith(absent)}
    broken = [
        name for name in pinned if name not in current or not keeps(current[name], pinned[name])
    ]
    assert broken == []
    assert current == pinned, "pin new names and arguments with tests/stored/make.py"


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        (["X", "k=", "more=", "*fixed=", "*other="], True),
        (["X=", "k=", "*fixed="], True),
        (["X", "more=", "k=", "*fixed="], False),
        (["X", "k", "*fixed="], False),
        (["X", "k="], False),
        (["X", "k=", "*fixed=", "*needed"], False),
    ],
)
def test_a_signature_may_only_gain_optional_parameters(new, expected):
    assert keeps(new, ["X", "k=", "*fixed="]) == expected


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_predicts_the_same(path):
    skip_without_its_extra(path)
    expected = json.loads((path.parent / "answers.json").read_text())[path.name]
    found = answers(load(path), expected["input"])
    assert found["best"] == expected["best"]
    np.testing.assert_allclose(found["probabilities"], expected["probabilities"], atol=1e-5)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_model_is_whole_when_saved_again(path, tmp_path):
    skip_without_its_extra(path)
    model = load(path)
    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    kind = json.loads((path.parent / "answers.json").read_text())[path.name]["input"]
    assert answers(again, kind) == answers(model, kind)
    assert vars(again).keys() == vars(model).keys()
    assert kind == "stream" or repr(again) == repr(model)  # a stream has no arguments to show


def assert_holds(found, stored):
    """A later release may add keys to a record, and round a number otherwise."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_holds(*pair)
    else:
        assert found == pytest.approx(stored, abs=2e-4)


@pytest.mark.parametrize("path", BY_COMMAND, ids=lambda path: f"{path.parts[-3]}/{path.stem}")
def test_a_model_that_the_command_stored_answers_its_file_the_same(path, tmp_path, capsys):
    def parsed(lines):
        return [json.loads(line) if line.startswith("{") else line for line in lines]

    stored = json.loads((path.parent / "answers.json").read_text())[path.stem]
    load(path).save(tmp_path / "again")
    for model in path, tmp_path / "again":
        assert main(answering(path.stem, model)) == 0
        found = capsys.readouterr().out.splitlines()[: len(stored)]
        assert_holds(parsed(found), parsed(stored))


def test_an_upgraded_file_keeps_what_the_command_knew():
    model = load(HERE / "format1" / "command.model")
    assert model.input_ == {"format": "conll", "columns": [0, 1], "label": 2}
    assert model.features_.n_columns_ == 2 and model.n_iter_ == len(model.history_) > 1


def test_every_class_is_stored_in_the_current_format():
    files = (HERE / f"format{FORMAT_VERSION}").rglob("*.model")
    indexes = "".join(zipfile.Path(path, "model.json").read_text() for path in files)
    assert [name for name in STORED if f'"class": "{name}"' not in indexes] == []


@pytest.mark.parametrize("folder", FORMATS, ids=lambda folder: folder.name)
def test_a_stored_experiment_gives_its_stored_results(folder, tmp_path):
    stored = read_results(folder / "results.json")
    assert "A stored experiment" in render(stored)
    fresh = run_experiment(folder / "experiment.yaml", tmp_path, report=False)
    for old, new in zip(stored["summary"], fresh["summary"], strict=True):
        assert new["model"] == old["model"]
        assert new["metrics"]["accuracy"] == pytest.approx(old["metrics"]["accuracy"], abs=2e-3)


def test_files_from_a_newer_format_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("model.json", '{"format": 1000}')
    with pytest.raises(ValueError, match="newer"):
        load(tmp_path / "model")
    results = json.loads((FORMATS[0] / "results.json").read_text())
    (tmp_path / "results.json").write_text(json.dumps(results | {"format": 1000}))
    with pytest.raises(ValueError, match="newer"):
        read_results(tmp_path)
    (tmp_path / "new.yaml").write_text("version: 1000\nsomething: new\n")
    with pytest.raises(ValueError, match="newer"):
        run_experiment(tmp_path / "new.yaml", tmp_path)


@pytest.mark.parametrize("last", [-196554, 0])
def test_row_offsets_that_run_backwards_are_refused(last, tmp_path):
    model = load(FORMATS[0] / "crf.model")
    model._fitted.model.terms["tokens"].indptr[-1] = last
    model.save(tmp_path / "forged")
    with pytest.raises(ValueError, match="out of order"):
        load(tmp_path / "forged")
