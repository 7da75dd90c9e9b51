"""The commands, on files as users have them."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from structseq import END, NGramPredictor, formats, load
from structseq.commands.main import main

WORDS = [["Ada", "met", "Alan", "Turing"], ["we", "met", "Ada"], ["[red]", "#", "Grace"]] * 5
TAGS = [["B-PER", "O", "B-PER", "I-PER"], ["O", "O", "B-PER"], ["O", "O", "B-PER"]] * 5
REFERENCE = "<author> A. Turing. </author> <title> On numbers. </title> <date> 1936. </date>\n"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command in a folder that holds `data` and its `model`, and return its output."""

    def command(line, status=0):
        assert main(line.split()) == status
        output = capsys.readouterr()
        return output.err if status else output.out

    monkeypatch.chdir(tmp_path)
    formats.write_conll("data", WORDS, TAGS)
    assert command("train data --out model") == ""
    return command


@pytest.mark.parametrize("format", ["conll", "conllu", "jsonl", "crfsuite"])
def test_train_tag_and_evaluate(command, format):
    X = [[[f"w={word}"] for word in words] for words in WORDS] if format == "crfsuite" else WORDS
    formats.write_labelled("file", X, TAGS, format)
    command("train file --out model")
    scores = json.loads(command("evaluate model file --json"))
    assert scores["accuracy"] == scores["span_f1"] == 1
    Path("tagged").write_text(command("tag model file"))
    assert formats.read_labelled("tagged", format).y == TAGS
    assert "all spans" in command("evaluate model file")


@pytest.mark.parametrize(
    "model",
    [
        "logisticregression",
        "MEMM",
        "imemm",
        "icrf",
        "iohmm --set n_init=1",
        "HRF --set n_init=1",
        "rbmcrf --set epochs=5",
        "producttagger --set n_init=1",
    ],
)
def test_every_tagger_takes_raw_words_afterwards(command, model):
    command(f"train data --out model --model {model}")
    assert load("model").predict(WORDS[:1]) == TAGS[:1]
    assert "B-PER" in command("inspect model")


def test_plain_text_confidences_and_nbest(command):
    Path("text").write_text("we met Ada\nAda met Alan Turing\n")
    assert command("tag model text").split()[:6] == ["we", "O", "met", "O", "Ada", "B-PER"]
    chance = load("model").predict_marginals(WORDS[1:2])[0][0, 2]
    assert command("tag model text --confidence").split()[:3] == ["we", "O", f"{chance:.4f}"]
    assert command("tag model text --nbest 3").split().count("Turing") == 3


def test_references_in_and_out(command):
    Path("references").write_text(REFERENCE * 3)
    command("train references --out model")
    Path("text").write_text("A. Turing. On numbers. 1936.\n")
    assert command("tag model text") == REFERENCE


def test_a_template_with_edge_features(command):
    Path("template").write_text("U0:%x[0,0]\nB1:%x[-1,0]\nB\n")
    command("train data --out model --template template")
    model = load("model")
    on_edges = {
        model.attributes_[row - 1][:2] for row in model._fitted.model.terms["edges"].rows if row
    }
    assert on_edges == {"B1"} and {model.attributes_[r][:2] for r in model.coef_.nonzero()[0]} == {
        "U0"
    }


def test_tag_answers_a_pipe_before_it_closes(command):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-m", "structseq", "tag", "model", "-"], **pipes) as tag:
        print("we met Ada", file=tag.stdin, flush=True)
        assert tag.stdout.readline() == "we\tO\n"


def test_tag_does_not_wait_for_libraries_that_it_has_no_use_for(command):
    line = [sys.executable, "-v", "-m", "structseq", "tag", "model", "data"]
    imports = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    assert "import 'numpy'" in imports
    assert "import 'scipy'" not in imports and "import 'sklearn'" not in imports
    assert "import 'numpy.random'" not in imports or np.__version__ < "2"  # which loads it itself


def test_predictors(command):
    formats.write_spice("symbols", [[0, 1, 2], [0, 1, 2], [0, 1], []] * 5)
    formats.write_spice("prefixes", [[0], [0, 1, 2], [7, 0]])
    formats.write_targets("targets", [1, END, 1])
    command("train symbols --out model --model ngrampredictor")
    assert isinstance(load("model"), NGramPredictor)
    assert command("predict model prefixes -k 1").split() == ["1", "-1", "1"]
    assert json.loads(command("evaluate model prefixes --targets targets --json"))["ndcg5"] == 1
    assert "order used" in command("inspect model")
    load("model").stream().save("stream")
    assert "not a trained model" in command("inspect stream", status=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train missing --out model", "missing: No such file"),
        ("train data --out nowhere/model", "folder that exists"),
        ("train data --out data", "would overwrite"),
        ("train data --out model --model cfr", "Did you mean 'CRF'"),
        ("train data --out model --set c2=-1", "c2 must be"),
        ("train ragged --out model", "ragged, line 3"),
        ("train latin --out model", "--encoding"),
        ("tag data data", "not a structseq model"),
        ("predict model data", "structseq tag"),
    ],
)
def test_a_mistake_is_named_and_the_model_kept(command, line, message):
    Path("ragged").write_text("a O\nb O\nc d O\ne O\n")
    Path("latin").write_bytes("café O\n".encode("latin-1"))
    before = Path("model").read_bytes()
    assert message in command(line, status=2)
    assert Path("model").read_bytes() == before
