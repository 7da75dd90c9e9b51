"""Frames, lists and Parquet files as sources; quotes; JSON; and the limits on what is read."""

import gzip
import json
import os
import threading
from contextlib import contextmanager
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import structseq
from structseq.data.findings import BadRecord, Findings
from structseq.formats import FormatError, read_labelled
from structseq.formats.io import decoding, json_values
from structseq.formats.io.source import open_source, read_text
from structseq.formats.io.table import Table

pd = pytest.importorskip("pandas")

NOON = datetime(2024, 5, 1, 12)
RECORDS = [
    {"code": "007", "amount": 1.25, "paid": True, "when": NOON, "note": 'a "b"\tc\r\nd'},
    {"code": "NA", "amount": None, "paid": False, "when": None, "note": "# e"},
]
SENTENCES = [
    (["Nora", "Quill", "left", "Oakmere"], ["B-PER", "I-PER", "O", "B-LOC"]),
    (["Then", "Ivo", "saw", "Yarrowby"], ["O", "B-PER", "O", "B-LOC"]),
] * 4


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data"


@pytest.fixture(params=["records", "frame", "parquet"])
def held(request, tmp_path):
    """Turns records into each kind of typed source."""

    def convert(records):
        if request.param == "records":
            return records
        if request.param == "frame":
            return pd.DataFrame(records)
        pytest.importorskip("pyarrow")
        pd.DataFrame(records, index=range(0, 2 * len(records), 2)).to_parquet(
            tmp_path / "a.parquet"
        )
        return tmp_path / "a.parquet"

    return convert


def test_types_survive(held):
    with open_source(held(RECORDS)) as source:
        table = Table(source, exact=True)
        rows = [dict(zip(table.header, cells, strict=True)) for _, cells in table.values()]
        assert list(source.types.values()) == ["text", "number", "boolean", "time", "text"]
    assert rows == RECORDS
    assert rows[0]["paid"] is True


def test_lists_in_cells_are_records(held):
    records = [{"tokens": ["a b", "c"], "id": 7, "when": NOON}]
    with open_source(held(records)) as source:
        assert [value for _, value in json_values.json_values(source, Findings())] == records


def test_numpy_and_pandas_values_become_plain():
    frame = pd.DataFrame(
        {"n": pd.array([1, None], "Int64"), "list": [np.arange(2), (np.float32(0.1), np.nan)]},
        index=pd.Index(["a", "b"], name="case"),
    )
    with open_source(frame) as source:
        assert list(map(json.loads, source)) == [
            {"case": "a", "n": 1, "list": [0, 1]},
            {"case": "b", "n": None, "list": [0.1, None]},
        ]


@pytest.mark.parametrize("shape", ["lists", "rows"])
def test_a_tagger_is_trained_scored_and_used_without_a_file(held, shape):
    records = [{"tokens": tokens, "labels": labels} for tokens, labels in SENTENCES]
    if shape == "rows":
        records = [
            {"sentence": number, "word": word, "label": label}
            for number, sentence in enumerate(SENTENCES)
            for word, label in zip(*sentence, strict=True)
        ]
    data = held(records)
    model = structseq.train(data)
    assert structseq.evaluate(model, data)["span_f1"] == 1
    tagged = list(structseq.tag(model, data))
    assert [record["labels"] for record in tagged] == [labels for _, labels in SENTENCES]
    assert structseq.evaluate(model, tagged)["span_f1"] == 1
    texts = [" ".join(tokens) for tokens, _ in SENTENCES]
    for inputs in texts, pd.Series(texts), [tokens for tokens, _ in SENTENCES]:
        assert [record["labels"] for record in structseq.tag(model, inputs)] == [
            labels for _, labels in SENTENCES
        ]


def test_spans_are_learnt_from_what_tag_gives(held):
    texts = ["Nora left\nOakmere", "Then Nora came"] * 4
    spans = [[{"start": t.index("N"), "end": t.index("N") + 4, "label": "PER"}] for t in texts]
    data = held([{"text": text, "spans": its} for text, its in zip(texts, spans, strict=True)])
    tagged = list(structseq.tag(structseq.train(data), texts))
    assert [record["text"] for record in tagged] == texts
    assert structseq.evaluate(structseq.train(tagged), data)["span_f1"] == 1


@pytest.mark.filterwarnings("ignore:the model was trained on all")
def test_a_log_scores_alike_in_every_form(held, tmp_path):
    events = [
        {"case": case, "activity": activity, "time": datetime(2024, 5, 1 + case, 9 - step)}
        for case in range(12)
        for step, activity in enumerate(["close", "pay" if case % 2 else "check", "open"])
    ]
    pd.DataFrame(events).to_csv(file := tmp_path / "log.csv", index=False)
    model = structseq.train(held(events), model="NGram")
    assert structseq.evaluate(model, held(events)) == structseq.evaluate(model, file)
    assert structseq.evaluate(structseq.train(file, model="NGram"), file) == (
        structseq.evaluate(model, file)
    )


def test_symbols_come_as_lists_as_lines_or_as_records(held, path):
    sequences = [["a", "b", "c"], ["a", "c"]] * 5
    lines = [" ".join(symbols) for symbols in sequences]
    path.write_text("\n".join(lines))
    options = {"format": "symbols", "model": "NGram"}
    expected = structseq.evaluate(structseq.train(path, **options), path)
    for data in sequences, lines, held([{"symbols": symbols} for symbols in sequences]):
        assert structseq.evaluate(structseq.train(data, model="NGram"), data) == expected


def test_a_failed_formula_is_no_label(path):
    book = pytest.importorskip("openpyxl").Workbook()
    rows = [["word", "label"], ["Ivo", "B-PER"], ["left", "#N/A"], ["#N/A", "O"], ["now", "O"]]
    for row in rows:
        book.active.append(row)
    book.save(path)
    path.with_suffix(".csv").write_text("\n".join(map(",".join, rows)))
    for file in path, path.with_suffix(".csv"):
        with pytest.warns(UserWarning):
            X, y = read_labelled(file)
        assert (X, y) == ([["Ivo", "left", "#N/A", "now"]], [["B-PER", None, "O", "O"]])


def test_a_fault_names_the_row_as_python_counts():
    rows = [{"case": 1, "activity": activity} for activity in ("a", "b", None)]
    with pytest.raises(FormatError, match="the frame, row 2: "):
        structseq.train(pd.DataFrame(rows))
    with pytest.raises(TypeError, match="item 1 of the list is 3"):
        structseq.train([rows[0], 3])


def test_a_damaged_parquet_file(path):
    pytest.importorskip("pyarrow")
    path.write_bytes(pd.DataFrame(RECORDS).to_parquet()[:-20])
    with pytest.raises(FormatError, match="damaged Parquet"), open_source(path):
        pass


@contextmanager
def piped(data):
    reading, writing = os.pipe()

    def write():
        with open(writing, "wb") as pipe:
            pipe.write(data)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)
        writer.join()


PLAIN_ROWS = "a\tO\nb\tB-X\n\n" * 400


@pytest.mark.parametrize(
    ("rows", "tokens"),
    [
        ('""""\tO\n"a,b"\tO\n', ['"', "a,b"]),
        ('"\tO\nhello\tO\n"\tO\n', ['"', "hello", '"']),
        ('"Good\tO\nmorning"\tO\n', ['"Good', 'morning"']),
        ('"hello"\tO\n""""\tO\n', ['"hello"', '""""']),
    ],
)
def test_late_quotes_in_a_file_or_a_pipe(path, rows, tokens):
    path.write_text(PLAIN_ROWS + rows)
    assert read_labelled(path).X[-1] == tokens
    if os.path.isdir("/dev/fd"):
        with piped(path.read_bytes()) as pipe:
            assert read_labelled(pipe).X[-1] == tokens


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="needs pipes with names")
def test_a_pipe_stops_where_its_quotes_contradict_themselves(path):
    path.write_text('""""\tO\n' + PLAIN_ROWS + '"\tO\n')
    with piped(path.read_bytes()) as pipe, pytest.raises(FormatError, match=r"line 1202: .*file"):
        read_labelled(pipe)
    data = read_labelled(path)
    assert (data.X[0][0], data.X[-1]) == ('""""', ['"'])


@given(
    st.lists(st.text(' a,\t"\r\n#', max_size=8).filter(lambda t: "\r\r" not in t), max_size=5),
    st.sampled_from(",\t"),
)
def test_exact_cells_are_what_pandas_wrote(tmp_path_factory, texts, separator):
    path = tmp_path_factory.getbasetemp() / "exact"
    # Between tabs, a cell whose every line is a whole row is taken for rows whose quotes are text.
    texts = [text for text in texts if not ("\t" in text and {"\r", "\n"} & set(text))]
    rows = [["#1", " first "], *(["x", text] for text in texts)]
    pd.DataFrame(rows, columns=["ref", "body"]).to_csv(
        path, sep=separator, index=False, lineterminator="\r\n"
    )
    with open_source(path) as source:
        assert [cells for _, cells in Table(source, separator, ["body"], exact=True).rows()] == rows


def test_no_text_is_lost_from_a_single_column(path):
    frame = pd.DataFrame({"body": ["a, b", "", "body", "# c", "-DOCSTART-"]})
    frame.to_csv(path, index=False)
    for data in frame, path:
        with open_source(data) as source:
            rows = Table(source, ",", ["body"], exact=True).rows()
            assert [text for _, (text,) in rows] == list(frame.body)


def test_a_table_follows_its_layout_and_comes_in_batches(path):
    path.write_text('title\ncase;step\n1;"a;\nb"\n\n2; c d \n3\n4;e f\n')
    with open_source(path) as source, source.reopen() as again:
        table = Table(again, layout=Table(source, names=["step"]).layout)
        findings = Findings(skip_bad=True)
        assert list(table.batches([1], findings)) == [([3, 6, 8], {1: ["a;\nb", "c d", "e f"]})]
    assert findings.skipped == [f"{path}, line 7: this row has 1 column, others 2"]


def test_a_whole_text_keeps_its_line_ends(path):
    text = "a\r\nb\r\r\n\rc\n" * 10_000
    path.write_bytes(text.encode("utf-8-sig"))
    assert read_text(path) == text
    path.write_bytes(b"a\n" * 20_000 + b"Zo\xeb\n")
    with pytest.raises(FormatError, match=r"line 20001\).* encoding="):
        read_text(path)


def values_of(path):
    with open_source(path) as source:
        return list(json_values.json_values(source, Findings()))


@pytest.mark.parametrize("indent", [None, 1])
def test_one_long_list_is_read_an_item_at_a_time(path, monkeypatch, indent):
    monkeypatch.setattr(json_values, "_PIECE_CHARACTERS", 3)
    items = [{"text": "é\n" * n, "n": -1.5e-7 * n, "is": [True, None]} for n in range(30)] + [12345]
    path.write_text(json.dumps(items, indent=indent))
    places, values = zip(*values_of(path), strict=True)
    assert list(values) == items
    assert places[1] == f"{path}, line {10 if indent else 1}, item 2"


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ('{"a": 1, "a": 2}', "same key twice"),
        ('{"a": "\\ud800"}', "surrogate"),
        ('{"a": ' + "[" * 30 + "]" * 30 + "}", "limit of 20 levels"),
        ('{"a": ' + "[" * 100_000 + "}", "limit of 20 levels"),
        ('{"a": ' + "9" * 5000 + "}", "too many digits"),
        ('{"a": [' + "[]," * 2_200_000 + "1]}", "limit of 6,500,000 values"),
        ('{"a": nope}', "JSON is faulty"),
    ],
    ids=range(7),
)
def test_json_has_the_same_limits_in_lines_and_in_a_list(path, record, message):
    with pytest.raises(BadRecord, match=message):
        json_values.load_json(record)
    path.write_text(f'[{{"a": 1}},\n{record}]')
    with pytest.raises(FormatError, match=f"line 2: in item 2, .*{message}"):
        values_of(path)


def test_gzip_may_expand_only_so_far(path, monkeypatch):
    monkeypatch.setattr(decoding, "_ALWAYS_UNPACKED", 100_000)
    path.write_bytes(gzip.compress((b"a" * 5000 + b" O\n") * 500))
    with pytest.raises(FormatError, match="limit of 100 times"), open_source(path):
        pass
    if os.path.isdir("/dev/fd"):
        with piped(path.read_bytes()) as pipe, pytest.raises(FormatError, match="100 times"):
            read_text(pipe)
    honest = "".join(f"w{number} O\n" for number in range(50_000))
    path.write_bytes(gzip.compress(honest.encode()))
    assert read_text(path) == honest


def test_a_long_run_of_blanks_is_refused(path):
    path.write_text("a O\n" + " \n" * 600_000)
    with pytest.raises(FormatError, match="limit of 1,000,000 blank"):
        read_text(path)


def test_a_damaged_parquet_page_cannot_claim_gigabytes(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    content = pd.DataFrame({"word": ["Ivo"], "label": ["PER"]}).to_parquet(compression=None)
    two_gigabytes = b"\xf8\xff\xff\xff\x0f"  # in place of the size of the first page
    (tmp_path / "a.parquet").write_bytes(content[:9] + two_gigabytes + content[10:])
    with pytest.raises(ValueError, match=r"damaged Parquet file.*2147483644"):
        structseq.train(tmp_path / "a.parquet")
    assert pyarrow.default_memory_pool().max_memory() < 2**30
