"""Exports of annotation tools, through the commands: what is read, and what comes back."""

import json
import re
import shutil
import threading
from pathlib import Path

import pytest

import structseq
from structseq.formats import read_spans
from structseq.formats.spans.brat import write_brat
from structseq.formats.spans.entry import Entry, Tagged

CASES = Path(__file__).parents[1] / "spans" / "cases"
TEXT = "Nora Quill left Oakmere."
PER, LOC = [0, 10, "PER"], [16, 23, "LOC"]

pytestmark = pytest.mark.filterwarnings("ignore::structseq._util.errors.DataWarning")


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("spans") / "model"
    structseq.train(CASES / "train.jsonl", out=path, set={"bonus": 0}, no_calibration=True)
    return path


@pytest.fixture
def run(run, model_file):
    shutil.copytree(CASES, ".", dirs_exist_ok=True)
    shutil.copy(model_file, "model")
    return run


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def records(output):
    return [json.loads(line) for line in output.out.splitlines()]


def marked(path, **options):
    texts, spans = read_spans(path, **options)
    return [[text[a:b] for a, b, _ in own] for text, own in zip(texts, spans, strict=True)]


def counts(run, line, **files):
    facts = json.loads(run(f"check {line} --json", **files).out)
    return facts["sequences"], facts["labels"]


def remedies(message):
    return re.findall(r"--[a-z]+ [\w,.=-]*\w", message.replace("'", ""))


@pytest.mark.parametrize(
    "name",
    [
        "crlf.jsonl",
        "inclusive-ends.jsonl",
        "dataturks.json",
        "argilla.jsonl",
        "webanno.tsv",
        "own-keys.json",
        "own-names.json",
    ],
)
def test_each_export_gives_the_spans_of_the_clean_file(run, name):
    assert marked(name) == marked("train.jsonl")[:12]
    assert counts(run, name) == (12, {"PER": 12, "LOC": 12})


def test_a_few_spans_that_stop_short_do_not_make_ends_inclusive():
    ends = [4] * 20 + [3] * 2
    texts = [{"text": f"Nora saw {n} .", "spans": [[0, end, "PER"]]} for n, end in enumerate(ends)]
    found = read_spans(texts)
    assert [spans[0][1] for spans in found.spans] == ends and not found.warnings


def test_emoji_count_twice_in_a_browser(run):
    assert marked("emoji-chinese.jsonl") == [["林小禾", "青川"], ["周雨", "石桥"]]
    found = marked("emoji-inside-words.json")
    assert (len(found), sum(map(len, found)), found[-1]) == (6, 12, ["12x", "40kg"])


def test_where_two_counts_fit_the_message_names_both_and_each_works(run):
    message = run("check crlf-chinese.jsonl", status=2).err
    assert remedies(message) == ["--offsets characters", "--offsets crlf-as-one"]
    assert "'昨天林'" in message and "'林小禾'" in message
    assert marked("crlf-chinese.jsonl", offsets="crlf-as-one") == [["林小禾"], ["白鹭湾"]]
    assert marked("crlf-chinese.jsonl", offsets="characters")[0] == ["昨天林"]
    run("train crlf-chinese.jsonl --offsets crlf-as-one --out chinese")
    assert json.loads(run("evaluate chinese crlf-chinese.jsonl --json").out)["span_f1"] == 1


def test_prodigys_passes_are_merged(run):
    assert marked("prodigy-passes.jsonl") == [["Nora Quill", "Oakmere"], ["Ivo", "Port Sorrel"]]


def test_a_model_remembers_its_key(run):
    tasks = [
        each | {"spans": [[0, 1, "X"]]} for each in json.loads(Path("own-keys.json").read_text())
    ]
    run("train both --label ner --out own", both=json.dumps(tasks))
    for name in "own-keys.json", "both":
        assert json.loads(run(f"evaluate own {name} --json").out)["span_f1"] == 1


def test_label_studios_tasks_get_the_projects_own_names(run):
    run("train own-names.json --out own")
    for model, data in ("own", "new"), ("model", "own-names.json"):
        task = json.loads(run(f"tag {model} {data} --to label-studio", new=TEXT).out)[0]
        result = task["predictions"][0]["result"][0]
        assert (list(task["data"]), result["from_name"], result["to_name"]) == (
            ["body"],
            "ner",
            "body",
        )


def test_our_predictions_are_scored_by_their_labelling_and_are_no_truth(run):
    output = run("tag model new --to label-studio", new=f"{TEXT}\nzq xv\n").out
    sure, empty = (task["predictions"][0] for task in json.loads(output))
    (tokens,) = structseq.runtime.load("model").token_marginals(["zq xv"])
    # Two tokens are both outside at least this often, and at most as often as either is.
    assert 1 - tokens.inside.sum() - 1e-4 <= empty["score"] <= 1 - tokens.inside.max() + 1e-4 < 1
    assert not empty["result"]
    assert 0 < sure["score"] <= min(result["score"] for result in sure["result"])
    for command in "evaluate model tasks", "train tasks --out other":
        assert "own predictions" in run(command, status=2, tasks=output).err


def test_every_column_comes_back_in_every_output(run):
    first = records(run("tag model clash.csv --spans --columns body"))[0]
    assert first["text"].startswith("Ivo Marsh") and len(first["spans"]) == 2
    assert (first["id"], first["input_text"]) == ("0", "Headline 0")
    task = json.loads(run("tag model clash.csv --columns body --to label-studio").out)[0]
    assert task["data"] == {key: value for key, value in first.items() if key != "spans"}
    run("tag model clash.csv --columns body --to brat --out folder")
    assert Path("folder/0.txt").read_text() == first["text"]
    assert records(run("tag model folder"))[0] == first


def test_offsets_index_the_users_own_cells(run):
    lines = records(run("tag model cells.csv --spans --columns body"))
    texts = ["   " + TEXT, "Hello,\r\nIvo Marsh is in Oakmere, sadly", ""]
    assert [(line["ref"], line["text"]) for line in lines] == list(
        zip(["1", "#2", "3"], texts, strict=True)
    )
    assert lines[0]["spans"][0]["start"] == 3


def test_a_records_other_keys_come_back_and_its_old_spans_do_not(run):
    other = {"id": 7, "source": {"page": 3}, "answer": "yes", "data": {"a": 1}, "labels": ["news"]}
    other["entities"] = {"hashtags": [{"start": 0, "end": 4, "tag": "Nora"}]}
    (line,) = records(run("tag model new", new=jsonl({"text": TEXT, "label": [PER]} | other)))
    assert {key: line[key] for key in line.keys() - {"text", "spans"}} == other
    assert marked("new") == [["Nora Quill"]]


def test_brats_names_and_labels_come_back(run):
    labels = ["Full Name", "Full/Name", "人名", "Straße|é"]
    spans = [structseq.TextSpan(n, n + 1, label, "x", 1.0) for n, label in enumerate(labels)]
    write_brat("in", [Tagged(Entry("abcd", "", name="letters/to Ivo"), spans)])
    types = re.findall(r"^T\d\t(\S+) ", Path("in/letters/to Ivo.ann").read_text("utf-8"), re.M)
    assert len(set(types)) == 4 and all(re.fullmatch(r"[\w-]+", each, re.A) for each in types)
    assert read_spans("in").spans == [[span[:3] for span in spans]]
    assert records(run("tag model in"))[0]["id"] == "letters/to Ivo"
    assert (
        json.loads(run("tag model in --to label-studio").out)[0]["data"]["id"] == "letters/to Ivo"
    )
    assert "letters/to Ivo" in run("tag model in --to csv").out
    run("tag model in --to brat --out out")
    assert Path("out/letters/to Ivo.txt").read_text() == "abcd"


def test_a_folder_has_one_writer_and_a_failure_frees_it(run):
    has_started, may_fail = threading.Event(), threading.Event()

    def slow():
        has_started.set()
        may_fail.wait(20)
        yield Tagged(Entry(TEXT, ""), [])
        raise KeyError

    writer = threading.Thread(target=pytest.raises, args=(KeyError, write_brat, "folder", slow()))
    writer.start()
    has_started.wait(20)
    assert "new folder" in run("tag model train.jsonl --to brat --out folder", status=2).err
    may_fail.set()
    writer.join()
    run("tag model train.jsonl --to brat --out folder")
    assert len(read_spans("folder").texts) == 24


def test_texts_that_nobody_annotated(run):
    clean = Path("train.jsonl").read_text()
    texts = [{"text": f"Ivo Marsh wrote {n} letters"} for n in range(24)]
    assert counts(run, "keyless", keyless=clean + jsonl(*texts))[0] == 24
    assert counts(run, "keyless --unannotated empty")[0] == 48
    empty = jsonl(*(text | {"label": []} for text in texts))
    message = run("check padded", status=2, padded=clean + empty).err
    assert "line 25" in message
    assert [counts(run, f"padded {remedy}")[0] for remedy in remedies(message)] == [24, 48]
    assert "--unannotated" in run("train train.jsonl empty --out new", status=2, empty=empty).err
    mixed = "".join(map(str.__add__, clean.splitlines(True), empty.splitlines(True)))
    assert counts(run, "mixed", mixed=mixed)[0] == 48


@pytest.mark.parametrize("ids", [(1, 1), (None, None), (1, 2), (None, 1)])
def test_a_later_file_corrects_an_earlier(run, ids):
    old = {"id": ids[0], "text": TEXT, "label": [PER, [11, 15, "ACT"]]}
    new = {"id": ids[1], "text": TEXT, "label": [PER, LOC]}
    assert "1 sequence" in run("train old new --out m", old=jsonl(old), new=jsonl(new)).err
    assert structseq.load("m").classes_ == ["LOC", "PER"]


@pytest.mark.parametrize("shift", [0, 100])
def test_a_file_for_each_label_is_a_pass(run, shift):
    for number, label in enumerate(["PER", "LOC"]):
        lines = [
            {"id": n + number * shift, "text": text, "label": [s for s in spans if s[2] == label]}
            for n, (text, spans) in enumerate(zip(*read_spans("train.jsonl"), strict=True))
        ]
        Path(label).write_text(jsonl(*lines))
    run("train PER LOC --no-calibration --set bonus=0 --out m")
    assert json.loads(run("evaluate m train.jsonl --json").out)["span_f1"] == 1


def test_annotators_may_have_a_file_a_key_or_a_folder_each(run):
    marks = {"ann": [PER, LOC], "bo": [PER, LOC], "cy": [PER]}
    lines = [{"id": 1, "user": user, "text": TEXT, "label": own} for user, own in marks.items()]
    for line in lines:
        Path(line["user"]).write_text(jsonl(line))
        spans = [structseq.TextSpan(*span, "", 1.0) for span in line["label"]]
        Path("brat").mkdir(exist_ok=True)
        write_brat(f"brat/{line['user']}", [Tagged(Entry(TEXT, "", name="letter"), spans)])
    (remedy,) = remedies(run("train ann bo cy --out m").err)
    assert structseq.load("m").classes_ == ["PER"]
    run(f"train ann bo cy {remedy} --out m")
    assert structseq.load("m").classes_ == ["LOC", "PER"]
    for given in "brat", "all --annotator user":
        assert counts(run, given, all=jsonl(*lines)) == (1, {"PER": 1, "LOC": 1})
    assert "no key 'who'" in run("check all --annotator who", status=2).err


def test_a_table_with_spans_in_its_cells_is_trained_on_and_tagged(run):
    pandas = pytest.importorskip("pandas")
    texts, spans = read_spans("train.jsonl")
    pandas.DataFrame({"body": texts, "entities": spans}).to_csv("saved.csv")
    run("train saved.csv --no-calibration --set bonus=0 --out m")
    assert json.loads(run("evaluate m saved.csv --json").out)["span_f1"] == 1
    assert [line["text"] for line in records(run("tag m saved.csv"))] == texts
    assert not run("suggest m train.jsonl --exclude saved.csv").out


def test_labels_are_mapped_and_the_model_remembers(run):
    assert counts(run, "train.jsonl --map PER=X,LOC=X")[1] == {"X": 48}
    assert counts(run, "train.jsonl --map LOC=O")[1] == {"PER": 24}
    assert counts(run, "train.jsonl --outside PER")[1] == {"LOC": 24}
    run("train train.jsonl --map PER=X,LOC=X --out merged")
    assert json.loads(run("evaluate merged train.jsonl --json").out)["span_f1"] == 1


def test_labels_that_differ_by_a_slip_are_one(run):
    slips = (
        Path("train.jsonl").read_text().replace('"PER"', '"per"', 1).replace('"PER"', '"PER."', 1)
    )
    facts = json.loads(run("check slips --json", slips=slips).out)
    assert facts["labels"] == {"PER": 24, "LOC": 24}
    (remedy,) = remedies(facts["warnings"][0])
    assert counts(run, f"slips {remedy}")[1] == {"PER": 23, "LOC": 24, "per": 1}
    lower = Path("train.jsonl").read_text().replace("PER", "per")
    assert json.loads(run("evaluate model lower --json", lower=lower).out)["span_f1"] == 1


def test_loose_truth_is_trimmed_for_scores(run):
    loose = jsonl(
        {"text": "Ivo Marsh left Oakmere at dawn", "label": [[0, 10, "PER"], [14, 23, "LOC"]]}
    )
    scores = json.loads(run("evaluate model loose --json", loose=loose).out)
    assert scores["span_f1"] == scores["share_right"] == 1


def region(name, target, span):
    value = {"start": span[0], "end": span[1], "labels": [span[2]]}
    return {"from_name": name, "to_name": target, "type": "labels", "value": value}


TWO_TEXTS = {
    "data": {"title": TEXT, "body": TEXT},
    "annotations": [{"result": [region("a", "title", PER), region("b", "body", LOC)]}],
}
TWO_LAYERS = (
    "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Who|kind\n#T_SP=webanno.custom.Where|kind\n\n"
    "#Text=Ivo Oakmere\n1-1\t0-3\tIvo\tPER\t_\n1-2\t4-11\tOakmere\t_\tLOC\n"
)


@pytest.mark.parametrize(
    "content",
    [jsonl({"text": TEXT, "who": [PER], "where": [LOC]}), json.dumps([TWO_TEXTS]), TWO_LAYERS],
)
def test_each_label_that_a_message_offers_works(run, content):
    offered = remedies(run("check file", status=2, file=content).err)
    assert [counts(run, f"file {remedy}")[1] for remedy in offered] == [{"PER": 1}, {"LOC": 1}]


def test_the_other_remedies_work(run):
    both = jsonl({"text": TEXT, "spans": [PER], "ents": [LOC]})
    assert counts(run, "both " + remedies(run("check both", 2, both=both).err)[0])[1] == {"PER": 1}
    (remedy,) = remedies(run("check train.jsonl --label ner", status=2).err)
    assert counts(run, f"train.jsonl {remedy}")[0] == 24
    two = jsonl({"title": "News", "body": TEXT, "label": [PER]})
    assert "--columns" in run("check two", status=2, two=two).err
    assert counts(run, "two --columns body") == (1, {"PER": 1})


def test_brats_triggers_are_no_entities(run):
    Path("events").mkdir()
    Path("events/a.txt").write_text(TEXT)
    Path("events/a.ann").write_text(
        "T1\tPER 0 10\tNora Quill\nE1\tMove:T2 Who:T1\nT2\tMove 11 15\tleft\n"
    )
    facts = json.loads(run("check events --json").out)
    assert facts["labels"] == {"PER": 1}
    assert counts(run, "events " + remedies(facts["warnings"][0])[0])[1] == {"Move": 1}


@pytest.mark.parametrize(
    ("length", "span", "n_spans"),
    [(3, [0, 3, "A"], 200_001), (5000, [0, 5000, "A"], 101), (5_000_001, [0, 3, "A"], 1)],
)
def test_limits(run, length, span, n_spans):
    huge = jsonl({"text": "x" * length, "label": [span] * n_spans})
    assert (
        "line 1" in (message := run("check huge", status=2, huge=huge).err) and "limit" in message
    )


def test_frames_and_records_go_in_and_out(model_file):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"body": [TEXT, None], "year": [1936, 1937]})
    first, second = structseq.tag(model_file, frame, columns=["body"])
    assert (first["year"], second) == (1936, {"text": "", "spans": [], "year": 1937})
    assert structseq.evaluate(model_file, pandas.DataFrame([first]))["span_f1"] == 1
    assert next(structseq.tag(model_file, [TEXT]))["spans"] == first["spans"]
    assert next(structseq.tag(model_file, [{"text": TEXT, "year": 1936}])) == first


def test_an_unknown_answer_is_no_rejection():
    record = {"text": "Ivo", "spans": [[0, 3, "PER"]], "_input_hash": 1, "answer": "Accept"}
    with pytest.raises(ValueError, match="accept, reject or ignore, not 'Accept'"):
        read_spans([record])


def test_a_term_with_a_number_for_its_id_goes_to_brat(run):
    structseq.train(terms=[("Ivo", "PER", 7)], out="terms.model")
    run("tag terms.model a.txt --to brat --out ids", **{"a.txt": "Ivo left"})
    assert ", id 7" in next(Path("ids").glob("*.ann")).read_text()


SPAN_ROWS = f"""doc,sentence,text,Start,End,Type
1,{TEXT},Nora Quill,0,10,PER
2,Nobody left.,,,,
1,{TEXT},Oakmere,16,23,LOC
"""


def test_a_table_may_have_a_span_in_each_row(run):
    Path("rows.csv").write_text(SPAN_ROWS)
    texts, spans = read_spans("rows.csv")
    assert (texts, spans) == ([TEXT, "Nobody left."], [[tuple(PER), tuple(LOC)], []])
    assert "as spans: 2 sequences" in run("train rows.csv --out own --no-calibration").err
    assert json.loads(run("evaluate own rows.csv --json").out)["span_f1"] == 1
    Path("new.txt").write_text(f"{TEXT}\nIvo stayed.\n")
    (record,) = records(run("suggest own new.txt --exclude rows.csv"))
    assert record["text"] == "Ivo stayed."


def test_rows_of_spans_are_checked_and_voted_on(run):
    Path("rows.csv").write_text(SPAN_ROWS.replace("0,10", "0,9").replace("16,23", "16,22"))
    assert read_spans("rows.csv").spans[0] == [tuple(PER), tuple(LOC)]
    Path("rows.csv").write_text(SPAN_ROWS + SPAN_ROWS.splitlines()[1].replace(TEXT, ""))
    assert "line 5: this span has no text" in run("check rows.csv", 2).err
    rows = [{"text": TEXT, "start": 0, "end": 10, "label": "PER", "annotator": n} for n in "abc"]
    rows.append(rows[0] | {"start": 16, "end": 23})
    assert read_spans(rows_as_table(rows)).spans == [[tuple(PER)]]


def rows_as_table(rows):
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    Path("rows.tsv").write_text("".join("\t".join(map(str, line)) + "\n" for line in lines))
    return "rows.tsv"


def test_tokens_with_their_offsets_are_no_rows_of_spans(run):
    Path("words.csv").write_text("id,word,start,end,label\ns1,Ivo,0,3,B-PER\ns1,left,4,8,O\n")
    assert "as csv: 1 sequence, 2 tokens" in run("check words.csv --sequence id").out
    rows = "sentence,piece,start,end,label\nIvo left,Ivo,0,3,B-PER\nIvo left,left,4,8,O\n"
    assert "2 tokens" in run("check words --columns piece", words=rows).out
    assert "as spans" not in run("check words --columns sentence").out


def test_check_accounts_for_repeated_records(run):
    first, other = {"text": TEXT, "spans": [PER]}, {"text": "Ivo left.", "spans": [[0, 3, "PER"]]}
    out = run("check one two", one=jsonl(first, first, other), two=jsonl(other)).out
    assert "3 sequences" in out and "4, with 1 left out or merged" in out
    assert re.search("copies +1 of earlier texts", out)


def test_no_folder_is_made_where_a_file_was_meant(run):
    assert "> tagged.jsonl" in run("tag model train.jsonl --out tagged.jsonl", 2).err
    assert not Path("tagged.jsonl").exists()
