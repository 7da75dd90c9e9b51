import gc
import json

import pytest

from structseq import formats
from structseq._util.memory import seldom_collecting
from structseq.formats import FormatError, read_labelled
from structseq.formats.tokens import base

pytestmark = pytest.mark.filterwarnings("ignore::structseq._util.errors.DataWarning")

WORDS = [["Zoë", "#", "東京"], ["Ça", "va"]]
LABELS = [["B-PER", "O", "B-LOC"], ["O", "O"]]
CONLL = "Zoë B-PER\n# O\n東京 B-LOC\n\nÇa O\nva O\n\n"


def conllu_row(number, form, upos="_"):
    return "\t".join([str(number), form, form.lower(), upos, *"______"]) + "\n"


CLEAN = {
    "conll": (CONLL, WORDS),
    "conllu": (
        "".join(
            "# text = a comment\n" + "".join(map(conllu_row, "123", words, labels)) + "\n"
            for words, labels in zip(WORDS, LABELS, strict=True)
        ),
        WORDS,
    ),
    "references": (
        "<B-PER> Zoë </B-PER> <O> # </O> <B-LOC> 東京 </B-LOC>\n<O> Ça va </O>\n",
        WORDS,
    ),
    "crfsuite": (
        "B-PER\tw=Zoë\nO\tw=#\nB-LOC\tw=東京\n\nO\tw=Ça\nO\tw=va\n\n",
        [[{f"w={word}": 1} for word in words] for words in WORDS],
    ),
    "jsonl": (
        "".join(
            json.dumps({"tokens": words, "labels": labels}, ensure_ascii=False) + "\n"
            for words, labels in zip(WORDS, LABELS, strict=True)
        ),
        WORDS,
    ),
}

SAVED_AS = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "no last line end": str.rstrip,
    "more blank lines": lambda text: "\n\n" + text.replace("\n\n", "\n\n\n\n") + "\n\n",
    "white separators": lambda text: text.replace("\n\n", "\n\t\n") + " \n",
}


@pytest.fixture
def file(tmp_path):
    def write(text, encoding="utf-8"):
        (path := tmp_path / "data.txt").write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("format", CLEAN)
def test_files_as_people_save_them(file, format, form):
    text, X = CLEAN[format]
    data = read_labelled(file(SAVED_AS[form](text)))
    assert (data.format, data.X, data.y) == (format, X, LABELS)


@pytest.mark.parametrize(
    "text",
    [
        CONLL.replace(" ", "\t"),
        CONLL.replace(" ", "   "),
        CONLL.replace(" ", " \t", 2),
        "-DOCSTART- -X- O O\n\n" + CONLL.replace("\n\n", "\n\n-DOCSTART-\n\n"),
        "-DOCSTART- O\n" + CONLL,
    ],
)
def test_conll_separators_and_document_marks(file, text):
    assert tuple(read_labelled(file(text))) == (WORDS, LABELS)


def test_spaces_inside_tokens(file):
    X, _ = read_labelled(file("New York\tLOC\n1\u00a0000\tO\nis\tO\n"))
    assert X == [["New York", "1\u00a0000", "is"]]


def test_conll_columns_can_be_chosen(file):
    path = file("a b c d\n")
    assert tuple(read_labelled(path)) == ([[["a", "b", "c"]]], [["d"]])
    assert tuple(read_labelled(path, columns=[2], label=0)) == ([["c"]], [["a"]])
    with pytest.raises(FormatError, match="numbered 0 to 3"):
        read_labelled(path, label=4)
    with pytest.raises(FormatError, match="both input and label"):
        read_labelled(path, columns=[3])


def test_conllu_ranges_and_empty_nodes_are_not_words(file):
    rows = [("1-2", "Du"), (1, "De", "ADP"), (2, "le", "DET"), ("2.1", "x", "X"), (3, "#")]
    path = file("".join(conllu_row(*row) for row in rows))
    assert tuple(read_labelled(path)) == ([["De", "le", "#"]], [["ADP", "DET", None]])
    assert read_labelled(path, columns=["form", "lemma"]).X[0][0] == ["De", "de"]


def test_words_outside_tags_are_outside_and_stray_punctuation_is_unlabelled(file):
    X, y = read_labelled(
        file("<NEWREFERENCE>\n[1] <author>A. B</author>. <title> x<y </title> <end>\n")
    )
    assert X == [["[1]", "A.", "B", ".", "x<y"]]
    assert y == [["O", "author", "author", None, "title"]]


def test_tags_as_tokens_are_still_conll(file):
    assert read_labelled(file("<b> O\nbold O\n</b> O\n")).X == [["<b>", "bold", "</b>"]]


def test_crfsuite_escapes_and_repeats(file):
    X, _ = formats.read_crfsuite(file("A\ta\\:b:2.5\tc\\\\\tn:-1\tn\tn\n"))
    assert X == [[{"a:b": 2.5, "c\\": 1, "n": 1}]]


@pytest.mark.parametrize(
    ("format", "line", "fault", "message"),
    [
        ("conll", 2, "alone", "1 column, others 2"),
        ("conll", 2, "a b c", "3 columns, others 2"),
        ("conllu", 3, "2\tword\tNOUN", "3 columns"),
        ("references", 1, "<author> A. <title> B </title>", "<author> is not closed"),
        ("references", 1, "<author> A. </author> B </title>", "was not opened"),
        ("references", 1, "<author> A. </author> <title> B", "<title> is not closed"),
        ("crfsuite", 2, "O\tw=x:nan", "not a finite number"),
        ("jsonl", 1, '{"tokens": ["a"], "labels": []}', "1 items and 'labels' has 0"),
        ("jsonl", 1, '{"tokens": ["a"', "the JSON is faulty"),
        ("jsonl", 1, '{"tokens": [{"a": NaN}]}', "not a finite number"),
        ("jsonl", 1, '{"tokens": [], "tokens": []}', "same key twice"),
        pytest.param("jsonl", 1, '{"tokens": ' + "[" * 10**5, "limit of 20 levels", id="deep"),
    ],
)
def test_a_fault_names_its_line_and_can_be_skipped(file, format, line, fault, message):
    text, X = CLEAN[format]
    lines = text.split("\n")
    lines[line - 1] = fault
    path = file("\n".join(lines))
    with pytest.raises(FormatError, match=f"data.txt, line {line}: .*{message}.*skip_bad=True"):
        read_labelled(path)
    data = read_labelled(path, skip_bad=True)
    assert (data.X, len(data.skipped)) == (X[1:], 1)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(file, encoding):
    path = file("Zoë B-PER\n", encoding)
    with pytest.raises(FormatError, match=r"data\.txt .* encoding="):
        read_labelled(path)
    assert read_labelled(path, encoding=encoding).X == [["Zoë"]]


def test_limits(file, monkeypatch):
    monkeypatch.setattr(base, "MAX_SEQUENCE_TOKENS", 3)
    assert read_labelled(file(CONLL)).X == WORDS
    with pytest.raises(FormatError, match=r"line 1: the sequence .* longer than the limit"):
        read_labelled(file("a O\n" + CONLL))
    monkeypatch.setattr("structseq.formats.io.decoding.MAX_LINE_CHARACTERS", 8)
    with pytest.raises(FormatError, match=r"line 1: .* limit of 8 characters"):
        read_labelled(file(CONLL))


@pytest.mark.parametrize("format", ["conll", "conllu", "references", "crfsuite"])
def test_a_failed_write_leaves_the_file(file, format):
    path = file("earlier")
    with pytest.raises(ValueError, match="sequence 0 cannot be written"):
        formats.write_labelled(path, [["a\nb"]], [["A"]], format)
    assert path.read_text() == "earlier"


@pytest.mark.parametrize(
    ("name", "format", "n_sequences", "bad_line"),
    [
        ("cora/tagged_references.txt", "references", 500, None),
        ("parscit/cora.tagged.txt", "references", 500, None),
        ("parscit/iconip.tagged.txt", "references", 73, 69),
        ("parscit/en-humanities.tagged.txt", "references", 176, 51),
        ("conll2000/train.txt", "conll", 8936, None),
        ("conll2000/test.txt", "conll", 2012, None),
        ("wnut17/wnut17train.conll", "conll", 3394, None),
        ("wnut17/emerging.dev.conll", "conll", 1009, None),
        ("wnut17/emerging.test.annotated", "conll", 1287, None),
        ("ud_english_ewt/en_ewt-ud-dev.conllu", "conllu", 2001, None),
        ("ud_english_ewt/en_ewt-ud-test.conllu", "conllu", 2077, None),
    ],
)
def test_real_files(data_home, name, format, n_sequences, bad_line):
    if not (path := data_home / name).exists():
        pytest.skip(f"{name} has not been downloaded")
    if bad_line:
        with pytest.raises(FormatError, match=f"line {bad_line}:"):
            read_labelled(path)
    data = read_labelled(path, skip_bad=bool(bad_line))
    assert (data.format, len(data.X), len(data.skipped)) == (format, n_sequences, bool(bad_line))


@pytest.mark.parametrize("gap", ["", "\n"])
def test_one_json_array(gap, tmp_path):
    (tmp_path / "data").write_text(gap.join(["[", "{", '"tokens": ["a"],', '"labels": ["A"]}]']))
    assert tuple(read_labelled(tmp_path / "data")) == ([["a"]], [["A"]])


def test_a_warning_has_the_line_of_a_row_among_mixed_up_ones(tmp_path):
    path = tmp_path / "rows.csv"
    rows = [f"{n % 4},{'' if n == 9 else 'word'},O" for n in range(20)]
    path.write_text("\n".join(["sentence,word,label", *rows]))
    assert "rows.csv, line 11)" in "".join(read_labelled(path).warnings)


def test_reads_that_overlap_leave_the_garbage_collector_as_it_was():
    usual, first, second = gc.get_threshold(), seldom_collecting(), seldom_collecting()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
    assert gc.get_threshold() == usual


def test_a_last_column_called_word_is_not_taken_for_the_labels(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("sentence,kind,word\n1,name,Ada\n1,verb,left\n")
    with pytest.raises(FormatError, match=r"ends with its words, in column 2 \(word\)"):
        read_labelled(path)
    assert list(read_labelled(path, label="kind")) == [[["Ada", "left"]], [["name", "verb"]]]
