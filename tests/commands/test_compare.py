"""`structseq compare` and `structseq.show`."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

import structseq


def names(*labelled):
    return "".join(f"we O\nsaw O\n{word} {label}\nthere O\n\n" for word, label in labelled)


def as_spans(*labelled):
    records = (
        {
            "text": f"we saw {word} there",
            "spans": [[7, 7 + len(word), label[2:]]] * (label != "O"),
        }
        for word, label in labelled
    )
    return "".join(json.dumps(record) + "\n" for record in records)


def as_types(*labelled):
    return names(*labelled).replace("B-", "")


def as_tags(*labelled):
    return names(*labelled).replace("B-", "").replace(" O\n", " WORD\n").replace("we WORD", "we P")


@pytest.mark.parametrize(
    ("write", "metric", "label"),
    [
        (names, "span_f1", "PER"),
        (as_types, "span_f1", "PER"),
        (as_spans, "span_f1", "PER"),
        (as_tags, "accuracy", "PER"),
    ],
)
def test_what_was_gained_and_lost(run, write, metric, label):
    words = ["Ivo", "nora", "42", "--"]
    for name, labels in {"a": "B-PER O B-PER O", "b": "O B-PER O O"}.items():
        data = write(*zip(words, labels.split(), strict=True)) * 5
        run(f"train data --out {name}", data=data)
    Path("test").write_text(write(("Ivo", "B-PER"), ("nora", "B-PER"), ("42", "O"), ("--", "O")))
    found = json.loads(run("compare a b test --json").out)
    a, b = (structseq.evaluate(name, "test")[metric] for name in "ab")
    assert (found["metric"], found["model"], found["other"]) == (metric, a, b)
    assert found["low"] < 0 < found["difference"] == pytest.approx(b - a)
    changed = {
        name: [(item["record"], item["text"], item["label"]) for item in found[name]]
        for name in ("gained", "lost", "dropped_mistakes", "added_mistakes")
    }
    assert changed["lost"] == [(0, "Ivo", label)] and changed["gained"][0] == (1, "nora", label)
    assert changed["dropped_mistakes"] == [(2, "42", label)] * (metric == "span_f1")
    assert not changed["added_mistakes"]
    assert structseq.compare("a", "b", "test") == found
    assert "does not show that either is better" in run("compare a b test").out


def test_predictors_and_a_difference_that_is_real(run):
    run("train a.txt --out a --format symbols --model NGram", **{"a.txt": "a b c\n" * 9})
    run("train b.txt --out b --format symbols --model NGram", **{"b.txt": "a c b\n" * 9})
    assert "OTHER is better in accuracy" in run("compare a b test", test="a c b\n" * 12).out
    same = structseq.compare("b", "b", "test")
    assert (same["difference"], same["gained"], same["lost"]) == (0, [], [])


def test_only_cases_that_neither_model_learnt_from_are_compared(run):
    steps = ["open pay close"] * 4 + ["open check close"] * 12
    log = "case,activity,time\n" + "".join(
        f"{case},{step},2024-03-{case + 1:02} 0{hour}:00\n"
        for case, names in enumerate(steps)
        for hour, step in enumerate(names.split())
    )
    run("train log.csv --out a --model NGram --before 2024-03-05", **{"log.csv": log})
    run("train log.csv --out b --model NGram --before 2024-03-13")
    found = json.loads(run("compare a b log.csv --json").out)
    assert {item["record"] for item in found["gained"]} == {12, 13, 14, 15}
    assert found["other"] == json.loads(run("evaluate b log.csv --json").out)["accuracy"] == 1


def test_models_of_different_labels_are_not_compared(run):
    data = "word,pos,chunk,sentence\n" + "".join(f"we,P,X,{n}\nsaw,V,Y,{n}\n" for n in range(6))
    for label in "pos", "chunk":
        run(f"train t.csv --columns word --label {label} --out {label}", **{"t.csv": data})
    assert "different answers" in run("compare pos chunk t.csv", status=2).err
    assert "worse" not in run("compare pos pos t.csv --label pos").out


def test_show_marks_nested_and_crossing_spans_and_keeps_text_as_text():
    text = "<script>$a$ & b\x1b\nc d"
    spans = [
        (0, 15, '"><i>'),
        {"start": 8, "end": 11, "label": "X", "confidence": 0.5},
        (14, 18, "Y"),
    ]
    shown = structseq.show(text, spans)
    page = ElementTree.fromstring(shown._repr_html_())
    assert {element.tag for element in page.iter()} == {"div", "mark", "bdi"}
    for label in page.iter("bdi"):
        label.text = ""
    assert "".join(page.itertext()) == text.replace("\x1b", r"\x1b")
    assert [(mark.get("title"), "".join(mark.itertext())) for mark in page.iter("mark")] == [
        ('"><i>', "<script>$a$ & b"), ("X 0.50", "$a$"), ("Y", "b"), ("Y", "\\x1b\nc")
    ]  # fmt: skip
    assert repr(structseq.show("a b", [(2, 3, "X")])) == "a [b X]"
    with pytest.raises(ValueError, match="3 characters"):
        structseq.show("a b", [(2, 4, "X")])
