"""One small corpus, laid out as published corpora and exports are."""

import csv
import gzip
import io

import pytest

from structseq.data.examples import Examples
from structseq.formats import FormatError, read_labelled
from structseq.tasks.tokens.defaults import usual_features

pytestmark = pytest.mark.filterwarnings("ignore::structseq._util.errors.DataWarning")

X = [
    ["Nora", "Quill", "said", ",", '"', "#", "3"],
    ["#fun", "in", "Oakmere"],
    ["word", "tag", "NA"],
]
Y = [["B-PER", "I-PER", "O", "O", "O", "O", "O"], ["O", "O", "B-LOC"], ["O", "O", "B-ORG"]]


def laid_out(row, head="", before="", after="\n", separator=None):
    """With a `separator`, `row` has spaces between its cells, and `csv` writes them."""
    text = io.StringIO(head)
    text.seek(len(head))
    for sentence, pair in enumerate(zip(X, Y, strict=True), 1):
        text.write(before)
        for n, (word, label) in enumerate(zip(*pair, strict=True), 1):
            inner = "B-LOC" if word == "Quill" else "O"
            line = row.format(s=sentence, n=n, w=word, y=label, inner=inner)
            if separator:
                csv.writer(text, delimiter=separator).writerow(line.split(" "))
            else:
                text.write(line + "\n")
        text.write(after)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "data.gz").write_bytes(gzip.compress(text.encode()))
        return read_labelled(tmp_path / "data.gz", **options)

    return read


def words_and_labels(data):
    return [[t if isinstance(t, str) else t[0] for t in tokens] for tokens in data.X], data.y


LAYOUTS = {
    "fillers": laid_out("{w} _ _ {y}", before="# id 5239d808\tdomain=train\n"),
    "label among others": laid_out("{w}\t{y}\t_", "TOKEN\tNE-COARSE\tMISC\n", "# language = fr\n"),
    "abstract marks": laid_out("{w}\t{y}", before="###MEDLINE:1\n\n"),
    "label first": laid_out("{y} {w}"),
    "offsets before the word": laid_out("{y}\t{n}0\t{n}4\t{w}"),
    "numbered": laid_out("{n} {w} {y}"),
    "pandas": laid_out("{s}{n} {s} {w} {y}", ",sentence_id,words,labels\n", "", "", ","),
    "quoted tabs": laid_out("{s} {w} {y}", "sentence\tword\tlabel\n", "", "", "\t"),
    "spreadsheet": laid_out("{w} {y}", "Namen 2024;\n;\nWort;Klasse\n", "", ";\n", ";"),
    "no header": laid_out("{w} {y}", separator=","),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_that_show_what_they_are(read, layout):
    assert words_and_labels(read(LAYOUTS[layout])) == (X, Y)


@pytest.mark.parametrize(
    ("text", "advice", "options"),
    [
        (laid_out("{n}\t{w}\t{y}\t{inner}"), "label=2", {"label": 2}),
        (
            laid_out("{s} {w} {y}", "Satz,Wort,Klasse\n", "", "", ","),
            "sequence=0",
            {"sequence": 0},
        ),
    ],
    ids=["nested spans", "unknown header"],
)
def test_doubt_names_the_option_that_settles_it(read, text, advice, options):
    with pytest.raises(FormatError, match=advice):
        read(text)
    assert words_and_labels(read(text, **options)) == (X, Y)


def test_rows_of_whole_sentences_are_refused_until_named(read):
    text = "text,label\nthe mill closed at last,sad\nwe went to the sea,glad\n"
    with pytest.raises(FormatError, match=r"whole sentence in each row.*columns="):
        read(text)
    assert read(text, columns=["text"]).y == [["sad", "glad"]]


def test_a_spreadsheets_error_is_no_comment(read):
    data = read("sentence,word,label\n#N/A,The,DET\n1,mill,NOUN\n1,closed,VERB\n")
    assert data.X == [["The"], ["mill", "closed"]]


@pytest.mark.parametrize("slip", ["noun", "NOUN.", "\uff2eOUN"])
def test_a_label_spelt_two_ways_gets_a_warning(read, slip):
    (warning,) = read(f"mill\tNOUN\nsea\tNOUN\nran\tVERB\nquay\t{slip}\n").warnings
    assert "line 4" in warning and "is spelt 'NOUN' elsewhere" in warning


def test_empty_cells_in_place_of_o_are_refused(read):
    with pytest.raises(FormatError, match=r"line 3.*empty_label='O'"):
        read("word,label\nIvo,B-PER\nleft,\nOakmere,B-LOC\n")
    assert len(read("word,label\nIvo,B-PER\nleft,O\nOakmere,\n").warnings) == 1


def test_the_csv_export_of_label_studio_is_not_read_as_tokens(read):
    spans = '"[{""start"": 0, ""end"": 3, ""labels"": [""PER""]}]"'
    with pytest.raises(FormatError, match="read_spans"):
        read(f"annotator,id,label,text\n1,7,{spans},Ivo left.\n1,8,,Nobody left.\n")


def test_a_sheet_of_notes_is_passed_over(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Read me"])
    book.create_sheet("Names").append(["Ivo", "B-PER"])
    book.save(tmp_path / "data.xlsx")
    with pytest.warns(UserWarning, match="only 'Names' is read"):
        assert read_labelled(tmp_path / "data.xlsx").X == [["Ivo"]]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("uner_english_ewt/en_ewt-ud-dev.iob2", (2001, 25149)),
        ("anystyle/core.xml", (1514, 34778)),
        ("usaddress/training.xml", (1513, 10722)),
    ],
)
def test_real_files(data_home, name, sizes):
    if not (data_home / name).exists():
        pytest.skip(f"{name} has not been downloaded")
    words, _ = read_labelled(data_home / name)
    assert (len(words), sum(map(len, words))) == sizes
    assert isinstance(words[0][0], str)


@pytest.mark.parametrize(
    ("token", "label", "format", "features"),
    [
        ("Ivo", "author", "xml", "references"),
        ("12", "AddressNumber", "xml", "words"),
        (["Ivo", "NNP"], "O", "jsonl", "words"),
        (["word=Ivo", "length=3"], "O", "jsonl", "none"),
        ({"Ivo": 1.0}, "O", "crfsuite", "none"),
    ],
)
def test_the_usual_extractor(token, label, format, features):
    assert usual_features(Examples([[token]], [[label]]), format) == features
