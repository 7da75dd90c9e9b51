"""The commands and experiments, on raw text with spans."""

import json
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

from structseq import formats, load
from structseq.experiment import run_experiment

NAMES, PLACES = ["Nora Quill", "Ivo", "Tam Lin"], ["Oakmere", "Port Sorrel"]
RECORDS = [
    {"text": f"{n} left {p}.", "label": [[0, len(n), "PER"], [len(n) + 6, len(n + p) + 6, "LOC"]]}
    for n in NAMES
    for p in PLACES
]
EXPORT = "".join(json.dumps(record) + "\n" for record in RECORDS)
HOSTILE = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"


@pytest.fixture
def trained(run):
    run("train export --out model", export=EXPORT)
    return run


def found(output):
    lines = map(json.loads, output.out.splitlines())
    return [[(span["text"], span["label"]) for span in line["spans"]] for line in lines]


def test_check_counts_spans_and_names_the_lines_of_misfits(run):
    misfit = '{"text": "Oakmere", "label": [[0, 3, "LOC"]]}\n'
    facts = json.loads(run("check export --json", export=EXPORT + misfit).out)
    assert (facts["sequences"], facts["labels"]) == (7, {"LOC": 7, "PER": 6})
    assert "cut a token: 1 (export, line 7)" in facts["warnings"][0]
    assert json.loads(run("check export --json --tokenizer characters").out)["warnings"] == []


def test_tag_answers_every_line(trained):
    output = trained("tag model text --spans", text="Ivo left  Oakmere.\n\n{Ivo\n")
    first, empty, _ = map(json.loads, output.out.splitlines())
    assert empty == {"text": "", "spans": []}
    assert 0.5 < first["spans"][1].pop("confidence") <= 1
    assert first["spans"][1] == {"start": 10, "end": 17, "label": "LOC", "text": "Oakmere"}
    assert len(found(trained("tag model text --format document"))) == 1


def test_tag_takes_texts_from_a_column_and_keeps_the_others(trained):
    Path("new.csv").write_text('Nr;Text\n7;"Ivo left\nOakmere; alas."\n8;\n')
    first, second = map(json.loads, trained("tag model new.csv --columns Text").out.splitlines())
    assert (first["Nr"], first["text"]) == ("7", "Ivo left\nOakmere; alas.")
    assert second == {"text": "", "spans": [], "Nr": "8"}
    assert "--columns" in trained("tag model new.csv", status=2).err
    assert len(found(trained("tag model new.csv --format text"))) == 4


def test_a_text_in_a_table_is_never_a_comment(trained):
    output = trained("tag model new --format csv --columns text", new="text\nIvo\n# Ivo left.\n")
    assert [json.loads(line)["text"] for line in output.out.splitlines()] == ["Ivo", "# Ivo left."]


def test_an_empty_table_is_called_empty(trained):
    assert "is empty" in trained("tag model new --format csv --columns text", new="", status=2).err


def test_a_key_that_the_texts_lack_is_refused(trained):
    assert "no key 'body'" in trained("tag model export --columns body", status=2).err


def test_one_of_several_files_may_have_no_spans(run):
    empty = '{"text": "It rained.", "label": []}\n'
    assert "7 sequences" in run("train export empty --out model", export=EXPORT, empty=empty).err
    assert "has no spans" in run("train empty --out model", status=2).err
    assert "has no spans" in run("train empty empty --out model", status=2).err


def test_inspect_shows_the_bonus_and_the_weights(trained):
    shown = trained("inspect model").out
    assert "bonus used" in shown and "word=oakmere" in shown


def test_evaluate_counts_what_no_token_fits_as_missed(trained):
    gold = '{"text": "Ivo left Oakmere.", "label": [[0, 3, "PER"], [9, 12, "LOC"], [0, 1, "LOC"]]}'
    scores = json.loads(trained("evaluate model gold --json", gold=gold).out)
    assert (scores["span_f1"], scores["share_right"]) == (0.4, 0.5)
    assert "share right" in trained("evaluate model gold").out


def test_predictions_are_written_for_correction(trained):
    tasks = json.loads(trained("tag model export --to label-studio").out)
    Path("tasks").write_text(json.dumps([t | {"annotations": t["predictions"]} for t in tasks]))
    trained("tag model export --to brat --out folder")
    for path in "tasks", "folder":
        assert list(formats.read_spans(path)) == list(formats.read_spans("export"))
    assert json.loads(trained("evaluate model folder --json").out)["span_f1"] == 1
    assert "new folder" in trained("tag model export --to brat --out folder", status=2).err


def test_a_model_of_references_finds_fields_in_raw_text(run):
    line = "<author> A. Quill. </author> <title> On oaks. </title> <date> 1936. </date>\n"
    run("train refs --out model", refs=line * 3)
    output = run("tag model raw --spans", raw="A. Quill.  On oaks. 1936.\n")
    assert found(output) == [[("A. Quill.", "author"), ("On oaks.", "title"), ("1936.", "date")]]
    confidence = json.loads(output.out)["spans"][1]["confidence"]
    assert f'<title confidence="{confidence:.4f}">' in run("tag model raw --confidence").out


def test_a_model_of_chunk_tags_does_not_keep_punctuation_on_words(run):
    formats.write_conll("data", [["Ivo", "left", "Oakmere", "."]] * 5, [[*"OO", "B-LOC", "O"]] * 5)
    run("train data --out model")
    assert found(run("tag model raw --spans", raw="Ivo left Oakmere.")) == [[("Oakmere", "LOC")]]


def test_train_calibrates_a_margin_and_changes_no_label(run):
    rng = np.random.default_rng(0)
    X = [["we", "saw", name] for name in rng.choice(["Ivo", "Tam"], 300).tolist()]
    formats.write_conll("data", X, [["O", "O", "B-X" if rng.random() < 0.7 else "O"] for _ in X])
    scores = {}
    for option in "", "--no-calibration":
        run(f"train data --out model{option} --set margin=3 {option}")
        scores[option] = json.loads(run(f"evaluate model{option} data --json").out)
    honest, raw = scores.values()
    assert honest["mean_confidence"] == pytest.approx(honest["share_right"], abs=0.03)
    assert raw["mean_confidence"] > raw["share_right"] + 0.1
    assert load("model").predict(X) == load("model--no-calibration").predict(X)
    assert load("model").temperature_ > 1


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def errors_page(trained):
    mild = {"text": "Ivo left Oakmere.", "label": [[0, 3, "PER"]]}
    worst = {"text": f"Ivo left Oakmere. {HOSTILE}", "label": [[4, 8, HOSTILE], [18, 40, "LOC"]]}
    gold = "".join(json.dumps(each) + "\n" for each in (RECORDS[0], mild, worst))
    trained("evaluate model gold --errors page.html", gold=gold)
    return Path("page.html").resolve()


def test_the_page_of_mistakes_has_the_worst_first_and_only_text(errors_page):
    page = Page(errors_page.read_text("utf-8"))
    assert page.text.index("line 3") < page.text.index("line 2") and "line 1" not in page.text
    assert HOSTILE in page.text and not page.tags & {"script", "img"}


def test_the_page_of_mistakes_in_a_browser(errors_page, tmp_path):
    browser = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if browser is None:
        pytest.skip("neither Chromium nor Chrome is installed")
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
    options = ["--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}", *offline]
    command = [browser, *options, "--dump-dom", errors_page.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    page = Page(dom)
    assert "<title>Mistakes: gold</title>" in dom
    assert HOSTILE in page.text and not page.tags & {"script", "img"}


def test_an_experiment_scores_spans_and_draws_their_calibration(run, tmp_path):
    Path("train").write_text(EXPORT)
    Path("test").write_text('{"text": "Ivo left Oakmere.", "label": [[0, 3, "PER"]]}')
    rows = "models: {A: {type: SpanTagger, tagger: {type: CRF}}}"
    Path("e.yaml").write_text(f"data: {{train: train, test: test}}\nmetrics: [span_f1]\n{rows}")
    (trial,) = run_experiment("e.yaml", "out")["trials"]
    assert trial["metrics"]["span_f1"] == pytest.approx(2 / 3)
    assert np.sum(trial["calibration"], axis=0)[[0, 2]].tolist() == [2, 1]
    assert "Calibration: " in Path("out/report.html").read_text("utf-8")


@pytest.mark.parametrize(("name", "n_spans"), [("offsets.jsonl", 3), ("label-studio.json", 2)])
def test_exports_are_recognised(run, name, n_spans):
    shutil.copy(Path(__file__).parents[1] / "cases" / name, name)
    facts = json.loads(run(f"check {name} --json").out)
    assert (facts["sequences"], sum(facts["labels"].values())) == (2, n_spans)
