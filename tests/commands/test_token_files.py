"""Files of labelled tokens as people have them: each is read rightly, or its remedy works."""

import csv
import io
import json
import re
import shutil
from pathlib import Path

import pytest

import structseq
from structseq._util.errors import DataWarning
from structseq.datasets import sources
from structseq.formats import read_labelled, read_spans
from structseq.formats.detect.recognition import ATTRIBUTE_RULES, FORMAT_RULES, FirstRows
from structseq.formats.detect.rules import first_rule
from structseq.formats.io.source import Source
from structseq.formats.options import ReadOptions

CASES = Path(__file__).parents[1] / "cases"
QUICKLY = "--out model --no-calibration --set c2=0.01"
SENTENCES = [
    [("Nora", "B-PER"), ("Quill", "I-PER"), ("left", "O"), ("Oakmere", "B-LOC"), (".", "O")],
    [("We", "O"), ("met", "O"), ("Ivo", "B-PER"), ("today", "O"), (".", "O")],
] * 3
X = [[word for word, _ in sentence] for sentence in SENTENCES]
Y = [[label for _, label in sentence] for sentence in SENTENCES]
CONLL = "\n".join("".join(f"{word}\t{label}\n" for word, label in each) for each in SENTENCES)


@pytest.fixture
def cases(run):
    shutil.copytree(CASES, ".", dirs_exist_ok=True)
    return run


def facts(run, line, **files):
    return json.loads(run(f"check {line} --json", **files).out)


def spans_of(run, line, **files):
    records = map(json.loads, run(f"tag model {line} --spans", **files).out.splitlines())
    return [(span["text"], span["label"]) for record in records for span in record["spans"]]


def remedy(error, option):
    """The option, with its value, as a message gives it."""
    return re.search(rf"--{option} \S*\w", error.replace("'", ""))[0]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("rules", [FORMAT_RULES, ATTRIBUTE_RULES], ids=["formats", "attributes"])
def test_each_rule_decides_its_example(rules):
    for rule in filter(lambda rule: rule.example, rules):
        start = FirstRows(Source(rule.example.split("\n"), "example"), ReadOptions())
        assert first_rule(rules, start).name == rule.name


@pytest.mark.parametrize(
    ("name", "sequences", "tokens", "n_labels"),
    [
        ("lists-in-cells.csv", 12, 87, 5),
        ("token-array.json", 12, 87, 5),
        ("inline-tags.iob", 12, 87, 5),
        ("dash-tags.conll", 12, 87, 5),
        ("extra-columns.conllu", 6, 43, 2),
        ("na-ids.csv", 3, 8, 3),
    ],
)
def test_sizes_and_that_what_tag_writes_reads_back(cases, name, sequences, tokens, n_labels):
    found = facts(cases, name)
    assert (found["sequences"], found["tokens"], len(found["labels"])) == (
        sequences,
        tokens,
        n_labels,
    )
    assert (found["unlabelled"] > 0) == (name == "dash-tags.conll")
    cases(f"train {name} {QUICKLY}")
    assert json.loads(cases(f"evaluate model {name} --json").out)["accuracy"] == 1
    Path(f"again-{name}").write_text(cases(f"tag model {name}").out)
    label = "--label predicted" if name.endswith("csv") else "--label 2" * name.startswith("dash")
    assert json.loads(cases(f"evaluate model again-{name} --json {label}").out)["accuracy"] == 1


def test_late_quotes():
    words = {word for words in read_labelled(CASES / "late-quotes.tsv").X for word in words}
    assert '"' in words and '""""' not in words


@pytest.mark.parametrize("name", ["suffix-tags.conll", "io-tags.conll", "other-tag.csv"])
def test_other_ways_of_marking_spans(cases, name):
    cases(f"train {name} {QUICKLY}")
    lines = cases(f"evaluate model {name}").out.splitlines()
    assert ["all", "spans", *["1.0000"] * 3, "24"] in map(str.split, lines)
    assert spans_of(cases, "new.txt") == [("Nora Quill", "PER"), ("Port Sorrel", "LOC")]


def test_bare_tags_go_to_brat_and_back(cases):
    cases(f"train bare-tags.conll {QUICKLY}")
    cases("tag model new.txt --to brat --out folder")
    assert read_spans("folder").spans == [[(0, 10, "span"), (16, 27, "span")]]


def test_outside_names_the_label_that_marks_no_span(run):
    plain = re.sub(r"\t[BI]-", "\t", CONLL).replace("\tO\n", "\tnichts\n")
    assert "no token has that label" in run(f"train data {QUICKLY} --outside x", 2, data=plain).err
    run(f"train data {QUICKLY} --outside nichts")
    assert json.loads(run("evaluate model data --json").out)["span_f1"] == 1
    assert spans_of(run, "text", text="We met Nora Quill today.") == [("Nora Quill", "PER")]


def test_parts_of_speech_with_an_o_mark_no_spans(run):
    run(f"train data {QUICKLY}", data="I O\nsaw V\ndogs N\n\nCats N\nchase V\nmice N\n")
    assert "span_f1" not in json.loads(run("evaluate model data --json").out)


def test_an_empty_label_for_o_is_refused_and_then_remembered(cases):
    error = cases("train blank-for-o.csv --out model", 2).err
    assert cases("check blank-for-o.csv", 2).err == error.replace("train", "check")
    cases(f"train blank-for-o.csv {QUICKLY} {remedy(error, 'empty-label')}")
    assert json.loads(cases("evaluate model blank-for-o.csv --json").out)["span_f1"] == 1
    assert "O" in structseq.load("model").classes_
    assert "--empty-label _" in error
    assert facts(cases, "blank-for-o.csv --empty-label _")["unlabelled"] == 4


def test_an_empty_token_costs_no_sentence(cases):
    found = facts(cases, "empty-token.conll")
    assert found["sequences"] == 12 and "line 17" in found["warnings"][0]
    cases(f"train empty-token.conll {QUICKLY}")
    lines = cases("tag model empty-token.conll").out.splitlines()
    assert {line.count("\t") for line in lines if line} == {2}


def test_a_column_that_gives_the_label_away(cases):
    error = cases("train label-twice.csv --out model", 2).err
    assert "'kind'" in error and "'kind'" in cases("check label-twice.csv", 2).err
    cases(f"train label-twice.csv {QUICKLY} {remedy(error, 'columns')}")
    assert structseq.load("model").input_ == {"format": "csv", "columns": [1], "label": 3}
    assert facts(cases, "label-twice.csv --columns word,kind")["tokens"] == 60


def test_numbers_for_the_labels_give_them_away_too(run):
    number = {"O": 0, "B-PER": 1, "I-PER": 2, "B-LOC": 3}
    data = re.sub(r"\t(.+)", lambda label: f"\t{number[label[1]]}\t{label[1]}", CONLL)
    assert remedy(run("check data", 2, data=data).err, "columns") == "--columns 0"


@pytest.mark.parametrize("flag", ["--spans", ""])
def test_a_model_of_columns_says_how_to_tag_text(cases, flag):
    cases(f"train with-pos.csv {QUICKLY}")
    option = remedy(cases(f"tag model new.txt {flag}", 2).err, "columns")
    assert option == "--columns Word"
    cases(f"train with-pos.csv {QUICKLY} {option}")
    assert "B-PER" in cases("tag model new.txt").out


@pytest.mark.parametrize(
    "write",
    [
        repr,
        json.dumps,
        lambda items: repr(items).replace("', '", "'\n '"),  # NumPy
        " ".join,
    ],
    ids=["python", "json", "numpy", "spaces"],
)
def test_lists_in_cells(write, tmp_path):
    words = [[*each[:-1], "it's"] for each in X]
    rows = [[n, write(a), write(b)] for n, (a, b) in enumerate(zip(words, Y, strict=True))]
    (tmp_path / "a.csv").write_text(as_csv([["id", "sentence", "tags"], *rows]))
    assert tuple(read_labelled(tmp_path / "a.csv")) == (words, Y)


@pytest.mark.parametrize("item", ["{w}/{y}", "{w}_{y}", "{w}|NN|{y}"])
def test_inline_tags(item, tmp_path):
    lines = [" ".join(item.format(w=w.replace("met", "1/2"), y=y) for w, y in s) for s in SENTENCES]
    (tmp_path / "a").write_text("\n".join(lines))
    data = read_labelled(tmp_path / "a", columns=[0])
    assert (data.format, data.X[1][:2], data.y) == ("inline", ["We", "1/2"], Y)


def test_map_renames_labels_and_is_remembered(run):
    data = CONLL.replace("B-PER", "B-per", 1).replace("\tO", "\t0", 1)
    warnings = " ".join(facts(run, "data", data=data)["warnings"])
    pairs = ",".join(re.findall(r"--map '(\S+)'", warnings))
    assert facts(run, f"data --map {pairs}")["warnings"] == []
    run(f"train data {QUICKLY} --map {pairs},LOC=O")
    assert sorted(structseq.load("model").classes_) == ["B-PER", "I-PER", "O"]
    assert json.loads(run("evaluate model data --json").out)["accuracy"] == 1


@pytest.mark.parametrize("cell", ["#N/A", "#NV", "#N/D", "#WERT!", "#SPILL!", "Err:502", "<NA>"])
def test_a_spreadsheets_error_is_no_label(run, cell):
    found = facts(run, "data", data=CONLL.replace("B-LOC", cell, 1))
    assert found["unlabelled"] == 1 and cell not in found["labels"]


def test_interleaved_ids_are_gathered_and_tag_keeps_the_order(run):
    rows = [[s, X[s][t], Y[s][t]] for t in range(5) for s in range(6)]
    Path("a.csv").write_text(as_csv([["sentence", "word", "label"], *rows]))
    assert tuple(read_labelled("a.csv")) == (X, Y)
    run(f"train a.csv {QUICKLY}")
    tagged = list(csv.reader(run("tag model a.csv").out.splitlines()))[1:]
    assert tagged == [[str(s), word, label, label] for s, word, label in rows]


def test_an_id_is_one_in_any_spelling(run):
    rows = "sentence,word,label\n1,a,O\n1.0,b,B-X\nn/a,c,O\n\uff12,d,O\n2,e,B-X\n#NV,f,O\n"
    assert facts(run, "data", data=rows)["sequences"] == 2


def test_ids_that_are_numbered_afresh_start_new_sequences(tmp_path):
    rows = [[s % 2, *pair] for s, sentence in enumerate(SENTENCES) for pair in sentence]
    (tmp_path / "a.csv").write_text(as_csv([["sentence", "word", "label"], *rows]))
    with pytest.warns(DataWarning, match="line 12: the id '0' comes again"):
        assert tuple(read_labelled(tmp_path / "a.csv")) == (X, Y)


@pytest.mark.parametrize(
    "text",
    [
        "-DOCSTART- O\n\na O\n\nb B-X\n\n-DOCSTART- O\n\nc O\n",
        "# newdoc id = 1\na\tO\n\nb\tB-X\n\n# newdoc id = 2\nc\tO\n",
        "doc,sentence,word,label\n1,1,a,O\n1,2,b,B-X\n2,1,c,O\n",
        "".join(
            json.dumps({"doc_id": doc, "tokens": [word], "labels": [label]}) + "\n"
            for doc, word, label in [(0, "a", "O"), (0, "b", "B-X"), (1, "c", "O")]
        ),
    ],
)
def test_documents(text, tmp_path):
    (tmp_path / "a").write_text(text)
    first, second, third = read_labelled(tmp_path / "a").groups
    assert first == second != third and first and third


def test_a_model_remembers_how_values_were_spelt(run):
    def table(yes, no, half):
        rows = [f"x;{yes};{half};A", f"x;{no};{half};B", f"x;{no};2;C", f"x;{yes};2;D"]
        return "word;flag;size;label\n" + "\n\n".join(rows * 2) + "\n"

    run(f"train a {QUICKLY} --columns word,flag,size", a=table("TRUE", "FALSE", "0,5"))
    scores = run("evaluate model b --json", b=table("true", "false", "0.50")).out
    assert scores == run("evaluate model a --json").out
    assert scores == run("evaluate model b --json", b=table("1", "0", "0.5")).out


def test_a_model_remembers_its_keys_and_ids_come_back():
    records = [
        {"id": n, "w": a, "ne": b, "pos_tags": b} for n, (a, b) in enumerate(zip(X, Y, strict=True))
    ]
    model = structseq.train(records, columns=["w"], label="ne", no_calibration=True)
    assert structseq.evaluate(model, records)["accuracy"] == 1
    (tagged,) = structseq.tag(model, [{"id": 7, "w": X[0]}])
    assert (tagged["id"], tagged["labels"]) == (7, Y[0])
    rows = [{"sentence": "s1", "word": word, "index": n} for n, word in enumerate(X[0])]
    (tagged,) = structseq.tag(model, rows)
    assert (tagged["sentence"], tagged["index"], tagged["labels"]) == ("s1", list("01234"), Y[0])


def test_conllu_features_stay_sorted(run):
    row = "1\t{}\t_\t_\t_\t{}\t_\t_\t_\t_\n\n"
    data = row.format("Ivo", "Case=Nom") + row.format("him", "Case=Acc")
    run(f"train data {QUICKLY} --label feats.Case", data=data)
    out = run("tag model new", new=row.format("him", "Animacy=Anim|Number=Sing")).out
    assert out.split("\t")[5] == "Animacy=Anim|Case=Acc|Number=Sing"


@pytest.mark.parametrize("options", ["--nbest 2", "--confidence"])
def test_conllu_plus_declares_its_columns_first(run, options):
    data = "# global.columns = ID FORM NE\n1\tIvo\tB-PER\n2\tleft\tO\n\n"
    run(f"train data {QUICKLY}", data=data)
    new = "# global.columns = ID FORM\n1-2\tIvoleft\n1\tIvo\n2\tleft\n\n"
    first, *lines = run(f"tag model new {options}", new=new).out.splitlines()
    names = first.removeprefix("# global.columns = ").split()
    rows = [line.split("\t") for line in lines if line[:1].isdigit()]
    assert names[:3] == ["ID", "FORM", "NE"] and rows[1][2] == "B-PER"
    assert {len(row) for row in rows} == {len(names)}


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ('{"tokens": ["a"], "pos_tags": ["N"], "ner_tags": ["B-X"]}', "label"),
        ("Ivo\tB-PER\tNNP\nleft\tO\tVBD\n", "label"),
        ("Ivo N _\nleft V _\nus N x\n", "label"),
        ("noun\tw=a\nverb\tw=b\n", "format"),
        ("<a> x <b> y </b> </a> <c> z </c>", "label"),
        ("s1\tIvo\tB-PER\ns1\tleft\tO\ns2\tWe\tO\ns2\tleft\tO\n", "sequence"),
    ],
)
def test_the_option_that_a_refusal_names_works(run, text, option):
    error = run("check data", 2, data=text).err
    assert facts(run, f"data {remedy(error, option)}")["labels"]


def test_plain_text_is_cut_as_the_training_data_was(run):
    more = "\nMr.\tO\nIvo\tB-PER\ndid\tO\nn't\tO\n,\tO\n.\tO\n"
    run(f"train data {QUICKLY}", data=CONLL + more)
    out = run("tag model text", text="Mr. Ivo didn't leave Oakmere, Nora Quill did.").out
    tagged = [line.split("\t") for line in out.splitlines() if line]
    assert (
        " ".join(word for word, _ in tagged) == "Mr. Ivo did n't leave Oakmere , Nora Quill did ."
    )
    assert ["Oakmere", "B-LOC"] in tagged
    assert "Calif.\t" in run("tag model text", text="Ivo left Calif. today .").out

    run(f"train data {QUICKLY}", data="Ivo B-PER\nleft O\nOakmere, B-LOC\ntoday. O\n")
    assert "Oakmere,\tB-LOC" in run("tag model text", text="Ivo left Oakmere, today.").out


def test_a_model_of_chinese_words_finds_whole_names(run):
    data = "林小禾 B-PER\n去 O\n了 O\n青川 B-LOC\n。 O\n\n我们 O\n去 O\n青川 B-LOC\n。 O\n\n"
    run(f"train data {QUICKLY}", data=data * 3)
    assert spans_of(run, "text", text="林小禾去了青川。") == [("林小禾", "PER"), ("青川", "LOC")]


def test_a_bio_model_is_right_on_other_schemes_and_across_gaps(run):
    run(f"train data {QUICKLY}", data=CONLL.replace("Quill\tI-PER", "B.\tI-PER\nQuill\tI-PER"))
    for name in "I-PER I-PER I-PER", "B-PER I-PER E-PER", "B-PER - I-PER":
        rows = zip(
            ["Nora", "B.", "Quill", "left", "Oakmere"], [*name.split(), "O", "I-LOC"], strict=True
        )
        truth = "".join(f"{word}\t{label}\n" for word, label in rows)
        scores = json.loads(run("evaluate model truth --json", truth=truth).out)
        assert scores["span_f1"] == scores["share_right"] == 1


@pytest.mark.parametrize(
    "tags",
    [
        "I-PER I-PER O I-LOC O",
        "B-PER L-PER O U-LOC O",
        "I-PER E-PER O E-LOC O",
        "PER-B PER-I O LOC-B O",
        "PER PER O LOC O",
    ],
)
def test_every_score_is_right_in_another_scheme(run, tags):
    run(f"train data {QUICKLY}", data=CONLL)
    truth = "".join(f"{word}\t{tag}\n" for word, tag in zip(X[0], tags.split(), strict=True))
    scores = json.loads(run("evaluate model truth --strict --json", truth=truth).out)
    names = "accuracy", "instance_accuracy", "macro_f1", "span_f1", "share_right"
    assert [scores[name] for name in names] == [1] * 5
    wrong = json.loads(run("evaluate model truth --json", truth=truth.replace("LOC", "PER")).out)
    assert (wrong["accuracy"], wrong["span_f1"]) == (0.8, 0.5)


def test_plain_types_are_not_scored_against_chunk_tags(run):
    run(f"train data {QUICKLY}", data=re.sub(r"\t[BI]-", "\t", CONLL))
    option = remedy(run("evaluate model truth", 2, truth=CONLL).err, "map")
    assert json.loads(run(f"evaluate model truth --json {option}").out)["span_f1"] == 1


def test_names_do_not_overwrite_parts_of_speech(run):
    run(f"train data {QUICKLY}", data=CONLL)
    row = "1\tIvo\t_\tPROPN\t_\t_\t0\troot\t_\t"
    assert run("tag model new", new=f"{row}_\n\n").out == f"{row}NE=B-PER\n\n"


def test_unpacking_keeps_the_warnings():
    with pytest.warns(DataWarning, match="line 3: the label '0'"):
        _, _ = read_labelled(CASES / "zero-for-o.conll")


def test_train_takes_the_name_of_a_data_set(run, monkeypatch):
    Path("cache/anystyle").mkdir(parents=True)
    xml = "<d>\n<s><author>A.</author> <title>B</title></s>\n</d>"
    Path("cache/anystyle/core.xml").write_text(xml)
    monkeypatch.setenv("STRUCTSEQ_DATA", "cache")
    monkeypatch.setitem(sources.SHA256, "anystyle/core.xml", None)
    assert "core.xml as xml" in run("train anystyle --out model").err
    assert "anystyle as conll" in run("train anystyle --out model", anystyle=CONLL).err


@pytest.mark.parametrize(
    "cell",
    [
        lambda label, n: label != "O",
        lambda label, n: label[0],
        lambda label, n: "" if label == "O" else f"Q{n}",
    ],
    ids=["flag", "role", "entity"],
)
def test_a_column_that_shows_where_the_spans_are(run, cell):
    pairs = [(s, *pair) for s, sentence in enumerate(SENTENCES * 100) for pair in sentence]
    rows = [[s, word, n % 3, cell(label, n), label] for n, (s, word, label) in enumerate(pairs)]
    data = as_csv([["sentence", "word", "size", "extra", "label"], *rows])
    error = run("check data", 2, data=data).err
    assert "'extra'" in error and remedy(error, "columns") == "--columns word,size"


@pytest.mark.parametrize(
    "key",
    [
        lambda row: row[3],
        lambda row: (row[1] // 3, row[0]),
        lambda row: (row[0], -row[1]),
    ],
    ids=["by label", "in blocks", "backwards"],
)
def test_mixed_up_rows_follow_the_numbers_of_their_tokens(run, key):
    words, labels = [each + each[:1] for each in X], [each + each[:1] for each in Y]
    rows = sorted(([s, t, words[s][t], labels[s][t]] for s in range(6) for t in range(6)), key=key)
    Path("a.csv").write_text(as_csv([["sentence", "token_id", "word", "label"], *rows]))
    data = read_labelled("a.csv")
    assert sorted(zip(*data, strict=True)) == sorted(zip(words, labels, strict=True))
    run(f"train a.csv {QUICKLY}")
    tagged = list(csv.reader(run("tag model a.csv").out.splitlines()))[1:]
    assert tagged == [[*map(str, row), row[3]] for row in rows]


def test_the_codes_of_words_are_no_order(tmp_path):
    rows = [[s, 7 * len(X[s][t]) - t, X[s][t], Y[s][t]] for t in range(5) for s in range(6)]
    (tmp_path / "a.csv").write_text(as_csv([["sentence", "token_id", "word", "label"], *rows]))
    assert tuple(read_labelled(tmp_path / "a.csv")) == (X, Y)


def test_cells_and_empty_texts_come_back(run):
    run(f"train data {QUICKLY}", data=CONLL)
    row = '007,Ivo," a, b "'
    assert f"{row},B-PER" in run("tag model new", new=f"sentence,word,note\n{row}\n007,left,\n").out
    tagged = structseq.tag("model", ["We met", "", None, "Ivo"])
    assert [each["tokens"] for each in tagged] == [["We", "met"], [], [], ["Ivo"]]
