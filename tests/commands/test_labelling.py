"""What to label next, and what to look at again."""

import json
import random
import re
import shutil
from pathlib import Path

import pytest

import structseq
from structseq.formats import read_spans

NAMES = ["Nora Quill", "Ivo Marsh", "Tam Lin", "Edda Thorn", "Osk Varn"]
PLACES = ["Oakmere", "Port Sorrel", "Yarrowby", "Cold Harbin"]
FRAMES = ["{} left {} at dawn", "We met {} near {} twice", "The ferry took {} to {} today"]


def record(frame, name, place):
    text = frame.format(name, place)
    pairs = (name, "PER"), (place, "LOC")
    return {"text": text, "label": [[text.index(s), text.index(s) + len(s), c] for s, c in pairs]}


def corpus():
    records = [record(f, n, p) for f in FRAMES for n in NAMES for p in PLACES]
    return random.Random(0).sample(records, len(records))


def jsonl(records):
    return "".join(json.dumps(each) + "\n" for each in records)


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("labelling") / "model"
    structseq.train(corpus(), out=path)
    return path


@pytest.fixture
def run(run, model_file):
    shutil.copy(model_file, "model")
    Path("done").write_text(jsonl(corpus()))
    return run


def test_suggestions_are_new_distinct_and_doubtful(run):
    known = [each["text"] for each in corpus()]
    new = ["Brin Aldous sold Wexcombe", "zq xv", "brin  aldous sold wexcombe", "", "zq xv"]
    output = run("suggest model pool --top 2", pool="\n".join(known + new))
    assert {json.loads(line)["text"] for line in output.out.splitlines()} == set(new[:2])
    output = run("suggest model pool --exclude done --to label-studio")
    assert len(json.loads(output.out)) == 2 and "only 2" in output.err
    Path("batch").write_text(output.out)
    assert not run("suggest model pool --exclude done batch").out


def test_what_prodigys_annotator_passed_over_is_not_suggested_again(run):
    export = [{"text": "Brin sold it", "answer": "ignore"}, {"text": "zq", "answer": "accept"}]
    output = run("suggest model pool --exclude db", pool="Brin sold it\nzq\nxv", db=jsonl(export))
    assert json.loads(output.out)["text"] == "xv"


def test_a_tagger_of_tokens_suggests_nothing_that_it_was_trained_on(run):
    rows = "Ivo B-PER\nleft O\n. O\n\nWe O\nmet O\nNora B-PER\n. O\n"
    run("train rows --out tokens", rows=rows)
    pool = "Ivo left.\nWe met Nora.\nTam came.\nOsk went home.\n"
    output = run("suggest tokens pool --exclude rows sent", pool=pool, sent="Osk went home.\n")
    assert json.loads(output.out)["text"] == "Tam came."


def test_a_batch_offers_every_label_and_keeps_the_terms_ids(run):
    run("train --terms terms --out listed", terms="term,label,id\nIvo,PER,P7\nOakmere,LOC,L1\n")
    run("suggest listed pool --to brat --out batch", pool="Ivo left")
    assert {"PER", "LOC"} <= set(Path("batch/annotation.conf").read_text().split())
    assert "id P7" in Path("batch/000001.ann").read_text()
    (task,) = json.loads(run("suggest listed pool --to label-studio").out)
    assert task["predictions"][0]["result"][0]["meta"] == {"text": ["P7"]}


def test_nested_spans_go_through_each_tool_the_page_and_the_audit(run):
    records = corpus()
    for each in records:
        each["label"] += [[*each["label"][1][:2], "ORG"]] * each["text"].startswith("We")
        each["label"] += [[0, each["label"][0][1], "PER"]] * each["text"].startswith("The")
    true = [sorted(map(tuple, each["label"])) for each in records]
    run("train nested --no-calibration --set bonus=0 --out m", nested=jsonl(records))
    tasks = json.loads(run("tag m nested --to label-studio").out)
    Path("tasks").write_text(json.dumps([t | {"annotations": t["predictions"]} for t in tasks]))
    Path("lines").write_text(run("tag m nested").out)
    run("tag m nested --to brat --out folder")
    assert all(read_spans(name).spans == true for name in ("tasks", "lines", "folder"))
    assert "<OVERLAP>" in Path("folder/annotation.conf").read_text()

    number = next(n for n, spans in enumerate(true) if len(spans) == 3 and spans[0][0] == 0)
    start, end, _ = records[number]["label"].pop(0)  # a person inside a person
    run("evaluate m faulty --errors page", faulty=jsonl(records))
    assert f'title="{start} to {end}">wrong' in Path("page").read_text("utf-8")
    first = json.loads(run("audit faulty --json").out)["suspects"][0]
    assert (first["record"], first["start"], first["problem"]) == (number, start, "missing")


def test_an_audit_finds_each_kind_of_fault(run):
    records = corpus()
    missing = records[3]["label"].pop()
    records[10]["label"][0][2] = "LOC"
    records[20]["label"][0][1] = records[20]["text"].index(" ", records[20]["label"][0][0])
    text = records[30]["text"]
    records[30]["label"].append([text.rindex(" ") + 1, len(text), "PER"])
    found = json.loads(
        run("audit faulty --json --errors page", faulty=jsonl(records).replace("LOC", "<img>")).out
    )
    first = {(each["record"], each["problem"]): each for each in found["suspects"][:5]}
    assert first.keys() >= {(3, "missing"), (10, "label"), (20, "boundary"), (30, "spurious")}
    assert [first[3, "missing"][key] for key in ("start", "end", "label")] == [
        *missing[:2],
        "<img>",
    ]
    assert first[20, "boundary"]["proposal"]["text"] in NAMES and found["agreement"] is None
    page = Path("page").read_text("utf-8")
    assert "faulty, line 4" in page and "&lt;img" in page and "<img" not in page
    assert "not the page" in run("audit faulty --errors done", status=2).err


def test_an_audit_reads_tokens_with_chunk_tags(run):
    def rows(record):
        for word in re.finditer(r"\S+", record["text"]):
            at = word.start()
            tags = (f"{'IB'[a == at]}-{c}" for a, b, c in record["label"] if a <= at < b)
            yield f"{word[0]} {next(tags, 'O')}\n"

    records = corpus()
    start, end, _ = records[1]["label"].pop()
    tagged = "\n".join("".join(rows(each)) for each in records).replace("dawn O", "dawn _", 1)
    first = json.loads(run("audit tagged --json", tagged=tagged).out)["suspects"][0]
    assert [first[key] for key in ("record", "start", "end", "problem")] == [
        1,
        start,
        end,
        "missing",
    ]
    assert first["place"] == "sequence 2"
    assert (
        "NOUN" in run("audit pos", status=2, pos="Ivo NOUN\nleft VERB\n\nHe PRON\nran VERB\n").err
    )


def test_an_audit_gives_the_annotators_agreement(run):
    records = corpus()[:10]
    first = [each | {"annotator": "a"} for each in records]
    second = [each | {"annotator": "b", "label": each["label"][:1]} for each in records]
    found = json.loads(run("audit both --json", both=jsonl(second + first)).out)
    assert found["agreement"] == pytest.approx(2 / 3) and found["annotators"][0]["texts"] == 10
    assert "Agreement: 0.6667" in run("audit both").out


@pytest.mark.parametrize(
    "kind", ["CRF", "LogisticRegression", "HRF", "BayesianTagger", "SpanTagger"]
)
def test_a_ranking_spreads_out_and_puts_copies_last(kind, model_file):
    sure, doubtful = "Ivo Marsh left Oakmere at dawn", "Brin sold Wexcombe"
    pool = [sure, doubtful, doubtful, doubtful + " at dawn", "Ulf bought Hexley"]
    if kind == "SpanTagger":
        model = structseq.load(model_file)
    else:
        X = [each["text"].split() for each in corpus()]
        y = [["O" if word.islower() or word in "We The" else "X" for word in each] for each in X]
        features = structseq.features.WordFeatures()
        model = getattr(structseq, kind)(features=features).fit(X, y)
        pool = list(map(str.split, pool))
    order = model.rank_for_labelling(pool)
    assert set(order[:2]) in ({1, 4}, {3, 4}) and sorted(order) == [0, 1, 2, 3, 4]
    assert order[-1] == 2
    assert model.rank_for_labelling([]) == []
