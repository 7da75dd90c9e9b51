"""`check` refuses what `train` would, and the option that a refusal names works."""

import json
import re
from pathlib import Path

import pytest

NAMES = "Ivo B-PER\nleft O\nOakmere B-LOC\n\n" * 4
WIDE_LOG = "case:concept:name,concept:name," + ",".join(f"c{n}" for n in range(1001))
WIDE_LOG += "".join(f"\n1,a{n}" + f",{n}" * 1001 for n in range(2))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ('{"tokens": ["a"], "labels": ["x"]}\n{"tokens": [{"w": 1}], "labels": ["y"]}\n', ""),
        ('{"tokens": [{"w": 1e200}, {"w": 1}], "labels": ["x", "y"]}\n', ""),
        ("A\tw=a\tn:1e200\nB\tw=b\tn:1\n", ""),
        ("@weight:0\nA\tw=x\nB\tw=y\n", ""),
        ("2 3\n0\n0\n", ""),
        (NAMES, "--outside NONE"),
        ("".join(f"w B-{n}\n" for n in range(70_000)), "--label 1"),
        ('{"text": "a b", "spans": []}\n', ""),
        ("case,activity\n", ""),
        (WIDE_LOG, ""),
    ],
    ids=range(10),
)
def test_check_refuses_what_train_would(run, text, options):
    run(f"train data --out model {options}", 2, data=text)
    run(f"check data {options}", 2)


def offered(error):
    """Each option that has a value in a message."""
    return list(map(" ".join, re.findall(r"(--[a-z-]+) '?([^\s']*[^\s'.,;:]|[,;](?='))", error)))


def facts(run, line):
    found = json.loads(run(f"check {line} --json").out)
    return found["sequences"], found["tokens"], sorted(found["labels"])


@pytest.mark.parametrize(
    ("text", "options", "readings"),
    [
        (
            "a,b x\nc,d y\n",
            "",
            {"--separator space": (1, 2, ["x", "y"]), "--separator ,": (1, 2, ["b x", "d y"])},
        ),
        (
            "noun\tw=a\nverb\tw=b\n",
            "",
            {
                "--format crfsuite": (1, 2, ["noun", "verb"]),
                "--format conll": (1, 2, ["w=a", "w=b"]),
            },
        ),
        (
            "".join(f"{'NV'[n % 2]}x word{n}\n".lower() for n in range(40)),
            "",
            {"--label 0": (1, 40, ["nx", "vx"])},
        ),
        (
            "word,label\nIvo,B-PER\nleft,\nus,\n",
            "",
            {"--empty-label O": (1, 3, ["B-PER", "O"]), "--empty-label _": (1, 3, ["B-PER"])},
        ),
        ("2 7 7\n1 8\n3 7 8 7\n", "", {"--format symbols": (3, 9, ["1", "2", "3", "7", "8"])}),
        ("a b\nb a b\na\nb a b a\na b b\n", "", {"--format symbols": (5, 13, ["a", "b"])}),
        ("a,b\nb,a\na,a\n", "--model NGram", {"--format symbols": (3, 3, ["a,a", "a,b", "b,a"])}),
    ],
    ids=["separator", "labels first", "words last", "gaps", "lengths", "symbols", "commas"],
)
def test_the_remedy_for_a_file_to_train_on(run, text, options, readings):
    assert set(readings) <= set(offered(run(f"check data {options}", 2, data=text).err))
    for remedy, reading in readings.items():
        assert facts(run, f"data {options} {remedy}") == reading


@pytest.mark.parametrize(
    ("text", "n_tokens"),
    [
        ("Ivo\nleft\nNew York\n\nWe\nleft\n", {"--format text": 6, "--separator tab": 5}),
        ("Ivo NNP\nleft VBD\nus PRP\n", {"--format text": 6, "--format conll": 3}),
        ("Ivo left us\t7\nWe left it\t8\n", {"--format text": 8}),
    ],
    ids=["a token with a space", "codes", "sentences in cells"],
)
def test_the_remedy_for_a_file_to_tag(run, text, n_tokens):
    run("train names --out model --no-calibration", names=NAMES)
    assert set(n_tokens) <= set(offered(run("tag model new", 2, new=text).err))
    for remedy, expected in n_tokens.items():
        assert len(list(filter(None, run(f"tag model new {remedy}").out.split("\n")))) == expected


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_remedy_for_another_encoding(run, encoding):
    Path("data").write_text("Zoë B-PÉR\nleft O\n", encoding)
    error = run("check data", 2).err
    assert "--encoding" in error and encoding in error
    assert facts(run, f"data --encoding {encoding}") == (1, 2, ["B-PÉR", "O"])


def test_json_in_a_code_fence_is_explained_as_json(run):
    fenced = {"a.json": '```json\n[\n {\n  "tokens": ["a"],\n  "labels": ["x"]\n }\n]\n```\n'}
    assert "line 1: the JSON is faulty" in run("check a.json", 2, **fenced).err
