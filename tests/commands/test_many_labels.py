"""The default of `train` adapts to the number of labels."""

import pytest

from structseq import load
from structseq.commands.main import main


def trained(labels, tmp_path, *options):
    lines = [f"word{n} {label}\n" + "\n" * (n % 4 == 3) for n, label in enumerate(labels)]
    (tmp_path / "train.conll").write_text("".join(lines * 8))
    out = tmp_path / "out.model"
    arguments = [tmp_path / "train.conll", "--out", out, "--no-calibration", *options]
    assert main(["train", *map(str, arguments)]) == 0
    return load(out)


@pytest.mark.parametrize(
    ("labels", "kind", "has_parts"),
    [
        ([f"T{n}" for n in range(8)], "CRF", False),
        ([f"T{n}" for n in range(60)], "ICRF", False),
        ([f"T{n}" for n in range(120)], "ICRF", False),
        ([f"T{n % 10}+Case={n // 10}" for n in range(120)], "ICRF", True),
    ],
)
def test_the_default_follows_the_labels(labels, kind, has_parts, tmp_path, capsys):
    model = trained(labels, tmp_path)
    assert (type(model).__name__, model.label_parts) == (kind, has_parts)
    assert (f"With {len(labels)} labels" in capsys.readouterr().err) == (kind == "ICRF")
    assert model.predict([["word0", "word1", "word2", "word3"]]) == [labels[:4]]


def test_many_chunk_tags_are_still_learnt_in_any_case(tmp_path):
    features = trained([f"B-T{n}" for n in range(120)], tmp_path).features_
    assert (features.window, features.any_case) == (1, True)


def test_settings_that_suit_the_usual_default_still_work(tmp_path):
    labels = [f"T{n % 10}+Case={n // 10}" for n in range(120)]
    model = trained(labels, tmp_path, "--set", "edge_features=null", "--set", "max_iter=3")
    assert type(model).__name__ == "CRF"


def test_too_many_labels_are_refused_before_any_training(run, monkeypatch):
    monkeypatch.setattr("structseq._util.checks.memory_limit", lambda: 2**24)
    words = "".join(f"word{n} O\n" + "\n" * (n % 4 == 3) for n in range(1000))
    error = run("train words --label 0 --out model", status=2, words=words).err
    assert "There are 1,000 labels" in error and "Training ICRF" not in error
