"""What each option changes, and how `tag` tells text from columns."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from structseq import CRF, load
from structseq.features import WordFeatures
from structseq.formats import read_labelled
from structseq.tasks.tokens import scoring

NAMES = "Ada B-PER\nLovelace I-PER\nleft O\nLondon B-LOC\n\nIvo B-PER\nleft O\nOakmere B-LOC\n\n"
WITH_POS = "Ada NNP B-PER\nleft VBD O\nLondon NNP B-LOC\n\nIvo NNP B-PER\nstayed VBD O\n\n"


@pytest.fixture
def names(run):
    run("train names --out model", names=NAMES * 3)
    return run


def rows(output):
    return [line.split() for line in output.out.splitlines() if line]


@pytest.mark.parametrize(
    "text",
    [
        "Ada left London",
        "Ada left\nIvo left\n",
        "Ada left London\nIvo left Oakmere\n" * 5,
        "Ada left London\n\nIvo left Oakmere\n\n" * 5,
        "Ada, Ivo, London\nIvo, Ada, Oakmere\n",
        "Yes\nNo\nAda left London\nWell\n",
        "Ada left .\nIvo left .\nThey left .\n",
        "12 Mill Lane flat 3 near the old Oakmere quay",
        "# Ada left London",
        "Take the B-52 home",
        "\tAda left London\t\n",
    ],
)
def test_sentences_are_split_into_tokens(names, text):
    tokens = [row[0] for row in rows(names("tag model text", text=text))]
    assert tokens == text.replace(",", " ,").split()


@pytest.mark.parametrize(
    "text",
    [
        "Ada\nleft\nLondon\n",
        "Ada B-PER\n",
        "Ada O\nleft O\nLondon O\n",
        "Ada B-NAME\nleft O\nLondon B-CITY\n",
        "Ada _\nleft _\nLondon _\n",
        "Ada\tNNP\nleft\tVBD\nLondon\tNNP\n",
        "Ada NNP\nleft VBD\nLondon NNP\n\n",
        "B-PER Ada\nO left\nB-LOC London\n",
    ],
)
def test_rows_stay_rows(names, text):
    tagged = rows(names("tag model text", text=text))
    assert [row[:-1] for row in tagged] == [line.split() for line in text.splitlines() if line]
    assert [row[-1] for row in tagged] == ["B-PER", "O", "B-LOC"][: len(tagged)]


@pytest.mark.parametrize(
    ("text", "message", "option"),
    [
        ("Ada NNP\nleft VBD\nLondon NNP\n", "sentence on each line, or a token", "--format conll"),
        ("Ada\nleft\nNew York\n\nIvo\nleft\n", "--separator tab", "--separator tab"),
        ("1\tAda left London\n2\tIvo left Oakmere\n", "whole sentence", "--format conll"),
        ("我们今天去了青石镇看河\n", "whole sentence", "--format conll"),
    ],
)
def test_doubt_names_an_option_that_works(names, text, message, option):
    assert message in names("tag model text", status=2, text=text).err
    n_rows = len(list(filter(None, text.splitlines())))
    assert len(rows(names(f"tag model text {option}"))) == n_rows


@pytest.mark.parametrize("from_python", [False, True])
def test_a_sentence_is_not_a_token_of_several_columns(run, from_python):
    run("train data --out model", data=WITH_POS)
    if from_python:  # which leaves the model no note of a file
        CRF(features=WordFeatures()).fit(*read_labelled("data")).save("model")
    assert "words alone" in run("tag model text", status=2, text="Ivo left Oakmere\n").err
    assert "words alone" in run("tag model text", status=2, text="Ivo left\n").err
    assert rows(run("tag model text", text="Ivo NNP\n")) == [["Ivo", "NNP", "B-PER"]]


@pytest.mark.parametrize(
    "gaps",
    [
        "Ada B-LOC\nleft _\nLondon _\n",
        "Ada\tB-LOC\nleft\t\nLondon\t\n",
        "Ada\tB-LOC\nleft\nLondon\n",
        "Ada B-LOC\nleft\nLondon \n",
        "word,label\nAda,B-LOC\nleft,\nLondon,\n",
    ],
)
def test_keep_labels_fills_only_the_gaps(names, gaps):
    out = names("tag model gaps --keep-labels --confidence", gaps=gaps).out
    tagged = [line.replace(",", " ").split()[-2:] for line in out.splitlines()[-3:]]
    model = load("model")
    chances = model.predict_marginals([["Ada", "left", "London"]], fixed=[["B-LOC", None, None]])
    assert tagged[0] == ["B-LOC", "1.0000"]
    assert tagged[1] == ["O", f"{chances[0][1, model.classes_.index('O')]:.4f}"]
    assert tagged[2][0] == "B-LOC"


def test_a_sheet_of_words_alone_keeps_its_header(names):
    Path("words.csv").write_text("token\nAda\nleft\n")
    assert rows(names("tag model words.csv"))[:2] == [["token", "predicted"], ["Ada", "B-PER"]]


def test_a_label_that_cannot_be_kept_is_named(names):
    error = names("tag model gaps --keep-labels", status=2, gaps="Ada B-PER\nleft B-ORG\n").err
    assert "line 2: the model has no label 'B-ORG'" in error


def test_labels_cannot_break_the_output(run):
    entry = {"tokens": ["a", "b"], "labels": ["x\ty\nz", "\x1b[2J</p>"]}
    run("train data --out model", data=json.dumps(entry))
    assert run("tag model text", text="a b").out == "a\tx\\ty\\nz\nb\t\\x1b[2J</p>\n\n"
    xml = run("tag model xml", xml="<?xml version='1.0'?><d><s>a b</s></d>").out
    assert [field.text for field in ElementTree.fromstring(xml)[0]] == ["a", "b"]


def test_columns_choose_the_input_and_the_model_remembers(run):
    run("train data --out model --columns 1", data=WITH_POS)
    assert load("model").predict([["NNP", "VBD"]]) == [["B-PER", "O"]]
    assert not any("ada" in name for name in load("model").attributes_)
    assert rows(run("tag model new", new="left NNP\nAda VBD\n"))[1] == ["Ada", "VBD", "O"]


@pytest.mark.parametrize(
    ("option", "extractor"),
    [
        ("", "WordFeatures"),
        ("--features references", "ReferenceFeatures"),
        ("--features none --columns 0,1", "NoneType"),
    ],
)
def test_features_choose_the_extractor(run, option, extractor):
    data = WITH_POS if "columns" in option else NAMES
    run(f"train data --out model {option}", data=data)
    assert type(load("model").features).__name__ == extractor
    assert json.loads(run("evaluate model data --json").out)["accuracy"] == 1


def test_validation_is_read_as_the_training_file_and_stops_the_fit(run):
    first = "".join(" ".join(line.split()[::-1]) + "\n" for line in NAMES.splitlines())
    line = "train data --out model --validation held --set patience=1 --set c2=0.0001"
    # The first steps label everything O, which is right here, and the later ones clearly do not.
    run(line, data=first + "O left\n" * 100, held="O Lovelace\nO left\nO London\n\n" * 100)
    assert load("model").stop_reason_ == "validation"
    assert max(step["validation"] for step in load("model").history_) == 1
    assert "held, line 3" in run(line, status=2, held="O a\nO b\nO c d\nO e\n").err


def test_strict_counts_only_well_formed_spans(run):
    run("train data --out model", data="a I-X\nb O\nc B-X\n")
    truth = "a B-X\nb O\nc B-X\n"
    assert json.loads(run("evaluate model truth --json", truth=truth).out)["span_f1"] == 1
    assert json.loads(run("evaluate model truth --json --strict").out)["span_f1"] == 2 / 3
    assert "chunk tags" in run("evaluate model data --strict", 2, data="a NN\nb VB\nc DT\nd IN").err


def test_evaluate_takes_a_batch_at_a_time(names, monkeypatch):
    sizes, pair_up = [], scoring.pair_up
    monkeypatch.setattr(scoring, "pair_up", lambda y, p: sizes.append(len(y)) or pair_up(y, p))
    wrong = "Ivo B-LOC\nleft O\n\n"
    scores = json.loads(names("evaluate model big --json", big=NAMES * 1000 + wrong * 500).out)
    assert sum(sizes) == 2500 and max(sizes) < 1500
    assert scores["accuracy"] == 7500 / 8000
    assert scores["span_f1"] == 4000 / 4500


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--set margn=1", "Did you mean 'margin'"),
        ("--set c2=-1", "c2 must be"),
        ("--set features.widow=1", "Did you mean 'features.window'"),
        ("--separator ab", "one character"),
        ("--validation missing", "missing: No such file"),
        ("--template missing", "missing: No such file"),
    ],
)
def test_options_are_refused_before_the_file_is_read_through(run, option, message):
    data = NAMES * 1000 + "a faulty row\n"
    assert message in run(f"train data --out model {option}", status=2, data=data).err
    assert not Path("model").exists()
