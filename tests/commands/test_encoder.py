import json

import pytest

from structseq import load

pytest.importorskip("transformers")

NAMES = "Ada B-PER\nleft O\nRome B-LOC\n\nAlan B-PER\nleft O\nKent B-LOC\n"


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ("--validation names --set features.1.layers=[1]", "CRF"),
        ("--features none --model LogisticRegression --set c2=0.01", "LogisticRegression"),
        ("--fine-tune --validation names --set learning_rate=0.01", "TransformerCRF"),
    ],
)
def test_train_and_evaluate(run, options, kind):
    run(f"train names --out model --encoder FacebookAI/roberta-base {options}", names=NAMES)
    assert type(load("model")).__name__ == kind
    assert json.loads(run("evaluate model names --json").out)["span_f1"] == 1
    assert "roberta-base" in run("inspect model").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--fine-tune", "needs --encoder"),
        ("--fine-tune --encoder . --model CRF", "not a CRF"),
        ("--fine-tune --encoder . --features words", "no other features"),
        ("--encoder .", "needs config.json"),
    ],
)
def test_mistakes_are_explained(run, options, message):
    assert message in run(f"train names --out model {options}", status=2, names=NAMES).err


def test_many_labels_do_not_change_what_is_fine_tuned(run):
    rows = "".join(f"word{n % 90} T{n % 60}\n" + "\n" * (n % 4 == 3) for n in range(360))
    error = run("train rows --out model --fine-tune --encoder .", status=2, rows=rows).err
    assert "Training TransformerCRF" in error


@pytest.mark.parametrize("options", ["", "--fine-tune --set learning_rate=0.01 --set epochs=15"])
def test_raw_text_in_and_spans_out(run, options):
    texts = ["Ada left Rome.", "Bo left (Kent)"]
    lines = [json.dumps({"text": text, "label": [[0, text.index(" "), "PER"]]}) for text in texts]
    files = {"names.jsonl": "\n".join(lines)}
    data = "names.jsonl --validation names.jsonl"
    run(f"train {data} --out model --encoder FacebookAI/roberta-base {options}", **files)
    assert "roberta-base" in repr(load("model").get_params())
    assert json.loads(run("evaluate model names.jsonl --json").out)["span_f1"] == 1
