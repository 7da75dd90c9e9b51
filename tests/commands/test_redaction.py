"""Redaction hides the recall that was asked for, in the input's own format."""

import csv
import io
import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import structseq
from structseq.model.recall import HeldOutText, RecallTable

TEXT, HIDDEN = "we met Nora Quill there", "we met [PER 1] there"

pytestmark = pytest.mark.filterwarnings("ignore:Copies of a text")


def corpus(n_texts, seed):
    """After "saw", a made-up word is a name one time in five: the best labelling misses those."""
    rng, records = random.Random(seed), []
    for _ in range(n_texts):
        word = "".join(rng.choices("bdgklmnrst", k=3)) + "a"
        if rng.random() < 0.4:
            name = f"{word.title()} {rng.choice(['Quill', 'Marsh', 'Thorn'])}"
            records.append({"text": f"we met {name} there", "label": [[7, 7 + len(name), "PER"]]})
        else:
            spans = [[7, 11, "PER"]] * (rng.random() < 0.2)
            records.append({"text": f"we saw {word} there and went home", "label": spans})
    return records


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("redaction") / "model"
    structseq.train(corpus(400, 0), out=path)
    return path


@pytest.fixture
def run(run, model_file):
    shutil.copy(model_file, "model")
    return run


def test_the_recall_is_reached_where_the_best_labelling_falls_short(model_file):
    test = corpus(400, 1)
    scores = structseq.evaluate(model_file, test, recall=0.97)
    assert scores["span_recall"] < 0.9 and scores["span_tokens_leaked"] < 0.05
    texts = structseq.redact(model_file, test, recall=0.97)
    words = [
        (r["text"][a:b].split(), t)
        for r, t in zip(test, texts, strict=True)
        for a, b, _ in r["label"]
    ]
    leaked = [word in text.split() for name, text in words for word in name]
    assert np.mean(leaked) == pytest.approx(scores["span_tokens_leaked"])
    assert 0 < scores["other_tokens_hidden"] < 0.15
    assert structseq.evaluate(model_file, test, recall=0.7)["other_tokens_hidden"] < 0.01


def test_a_name_keeps_its_placeholder_throughout_its_text(model_file):
    text = f"{TEXT}\nwe met Ivo Marsh there\nand went home nora quill and went home"
    first, second = structseq.redact(model_file, [text, "we met Ivo Marsh there"], recall=0.7)
    assert first == f"{HIDDEN}\nwe met [PER 2] there\nand went home [PER 1] and went home"
    assert second == HIDDEN
    (respelt,) = structseq.redact(model_file, [f"{TEXT} and No\xadra quill went QUILL"], recall=0.7)
    assert respelt == f"{HIDDEN} and [PER 1] went [PER 2]"


def test_too_few_held_out_spans_are_refused_with_what_they_support(run):
    message = run("redact model text --recall 0.999", status=2, text=TEXT).err
    supported = message.split("at most ")[1].split(". ")[0]
    assert "[PER 1]" in run(f"redact model text {supported}").out
    more = "".join(json.dumps(each) + "\n" for each in corpus(800, 2))
    run("redact model text --recall 0.99", status=2)
    assert "Nora" not in run("redact model text --recall 0.99 --validation more", more=more).out


def test_a_threshold_keeps_the_asked_share():
    table = RecallTable.of([np.linspace(0, 1, 10_001)], n_spans=400)
    assert table.threshold(0.95) == pytest.approx(0.05, abs=1e-4) and table.highest_recall == 0.992


def test_among_unlikely_tokens_a_rare_word_is_riskier_than_a_common_one():
    rng, texts = random.Random(0), []
    for number in range(300):
        is_name = number % 3 == 0
        word = f"rare{number}" if is_name else rng.choice(["cat", "dog"])
        texts.append(HeldOutText(["a", word], np.full(2, 0.01), np.array([False, is_name])))
    table = RecallTable.learn(texts, 100)
    new, common = (table.risk.chances(["a", word], np.full(2, 0.01))[1] for word in ("x1y", "cat"))
    assert new >= table.threshold(0.95) - 1e-9 > 2 * common
    assert len(table.risk.hashes) == 4  # three words and an end mark, and none of the names


def test_a_model_of_chunk_tags_redacts_too():
    def tagged(record):
        tokens, n_inside = (
            record["text"].split(),
            sum(1 + (b - a > 4) for a, b, _ in record["label"]),
        )
        labels = ["O", "O", *["B-PER", "I-PER"][:n_inside]]
        return {"tokens": tokens, "labels": labels + ["O"] * (len(tokens) - len(labels))}

    model = structseq.train(list(map(tagged, corpus(300, 0))))
    assert structseq.redact(model, [TEXT, "we saw zzza there and went home"]) == [
        HIDDEN,
        "we saw [PER 1] there and went home",
    ]


def test_each_format_stays_itself_and_keeps_no_name(run):
    def redacted(name, content, options=""):
        Path(name).write_text(content)
        output = run(f"redact model {name} --recall 0.7 {options}").out
        assert "Nora" not in output
        return output

    assert redacted("a.txt", f"{TEXT}\n\n{TEXT}\n") == f"{HIDDEN}\n\n{HIDDEN}\n"
    table = redacted("a.csv", f'id;body\n1;"{TEXT};\nand went home"\n', "--columns body")
    rows = list(csv.reader(io.StringIO(table), delimiter=";"))
    assert rows == [["id", "body"], ["1", f"{HIDDEN};\nand went home"]]
    span = {"start": 7, "end": 17, "label": "PER", "text": "Nora Quill"}
    record = {"id": 4, "content": TEXT, "ner": [span], "tokens": [{"text": "Nora"}]}
    assert json.loads(redacted("a.jsonl", json.dumps(record))) == {"id": 4, "content": HIDDEN}
    cell = json.dumps([span]).replace('"', '""')
    table = redacted("b.csv", f'ner,body,tags\n"{cell}",{TEXT},[1]\n', "--columns body")
    assert table == f"ner,body,tags\n,{HIDDEN},[1]\n"
    task = {"id": 4, "data": {"body": TEXT}, "annotations": [{"result": [{"value": span}]}]}
    assert json.loads(redacted("a.json", json.dumps([task]))) == [
        {"id": 4, "data": {"body": HIDDEN}}
    ]
    article = f"9|t|{TEXT}\n9|a|{TEXT}\n9\t7\t17\tNora Quill\tPER\n"
    assert redacted("a.pub", article) == f"9|t|{HIDDEN}\n9|a|{HIDDEN}\n\n"
    Path("in").mkdir()
    Path("in/letter.txt").write_text(TEXT)
    run("redact model in --recall 0.7 --out out")
    assert Path("out/letter.txt").read_text() == HIDDEN


def test_many_files(run):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    pandas.DataFrame({"n": [1], "body": [TEXT]}).to_parquet("a.parquet")
    Path("b.csv").write_text(f"n,body\n2,{TEXT}\n")
    run("redact model a.parquet b.csv --columns body --recall 0.7 --out out")
    assert pandas.read_parquet("out/a.parquet").to_dict("list") == {"n": [1], "body": [HIDDEN]}
    assert Path("out/b.csv").read_text() == f"n,body\n2,{HIDDEN}\n"
    pandas.DataFrame({"text": [TEXT], "tokens": [TEXT.split()]}).to_parquet("c.parquet")
    assert "may quote" in run("redact model c.parquet --out other", status=2).err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", '{"text": "we met"}\n{"text": ["Nora Quill"]}\n'),
        ("a.jsonl", '{"text": "we met"}\n{"Nora Quill": 1}\n'),
        ("a.csv", "Nora Quill,7\nIvo Marsh,8\n"),
    ],
)
def test_no_message_quotes_the_input(run, name, content):
    Path(name).write_text(content)
    message = run(f"redact model {name} --columns text", status=2).err
    assert name in message and "Nora" not in message
    if name == "a.jsonl":
        assert "Nora" not in run(f"redact model {name} --skip-bad").err
