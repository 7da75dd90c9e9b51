"""What is written reads back the same. Writers may refuse awkward text, but never change it."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from structseq import formats
from structseq.data.symbols import END
from structseq.metrics import Target

pytestmark = pytest.mark.filterwarnings("ignore::structseq._util.errors.DataWarning")

PLAIN = st.text("abéß東1#.", min_size=1, max_size=4)
PIECES = [
    *" \t\n\r\\:<>/&_#a\ufeff\u00a0\u2028\x85\x1c",
    "-DOCSTART-",
    "<a>",
    "&lt;",
    "</a>",
    "<a",
    'confidence="1">',
]
AWKWARD = st.lists(st.sampled_from(PIECES), max_size=3).map("".join) | st.text(max_size=3)
NAMES = st.sampled_from(["O", "B-X", "título"])
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
SYMBOLS = st.integers(0, 10**6) | st.just(END) | st.sampled_from(["a", "é", "007"])


def tokens_for(format, text):
    attributes = st.dictionaries(text, NUMBERS, max_size=3)
    if format == "jsonl":
        return text | attributes | st.lists(text)
    return attributes if format == "crfsuite" else text


def labelled(tokens, labels):
    sequences = st.lists(st.lists(st.tuples(tokens, labels), min_size=1, max_size=3), max_size=3)
    return sequences.map(
        lambda s: tuple([[p[side] for p in pairs] for pairs in s] for side in (0, 1))
    )


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("round_trips") / "data"


each_format = pytest.mark.parametrize(
    "format", ["conll", "conllu", "references", "crfsuite", "jsonl"]
)


@each_format
@given(data=st.data())
def test_plain_text_is_always_written(path, format, data):
    X, y = data.draw(labelled(tokens_for(format, PLAIN), NAMES))
    getattr(formats, f"write_{format}")(path, X, y)
    assert tuple(getattr(formats, f"read_{format}")(path)) == (X, y)


@pytest.mark.parametrize("format", ["csv", "tsv", "xml"])
@given(pair=labelled(PLAIN | st.sampled_from([",", '"', "NA", ";", "<a>&"]), NAMES))
def test_tables_and_xml_are_recognised_and_read_back(path, format, pair):
    formats.write_labelled(path, *pair, format)
    assert tuple(formats.read_labelled(path)) == pair


@given(labelled(PLAIN | st.sampled_from(["None", "NA", '"', "007", "a b"]), NAMES))
def test_workbooks(path, pair):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["Sentence", "Word", "Label"])
    for number, sequence in enumerate(zip(*pair, strict=True)):
        for word, label in zip(*sequence, strict=True):
            book.active.append([number, word, label])
    book.save(path)
    assert tuple(formats.read_labelled(path)) == pair


@given(labelled(PLAIN, NAMES))
def test_conllu_plus_and_keys_inside_misc(path, pair):
    lines = ["# global.columns = ID FORM MISC NE"]
    for sequence in zip(*pair, strict=True):
        for number, (word, label) in enumerate(zip(*sequence, strict=True), 1):
            lines.append(f"{number}\t{word}\tSpaceAfter=No|name={label}\t{label}")
        lines.append("")
    path.write_text("\n".join(lines), encoding="utf-8")
    for label in "NE", "misc.name":
        assert tuple(formats.read_labelled(path, label=label)) == pair


@pytest.mark.parametrize(
    "format", ["conll", "csv", "tsv", "conllu", "references", "xml", "crfsuite", "jsonl"]
)
@given(data=st.data())
def test_awkward_text_is_kept_or_refused(path, format, data):
    X, y = data.draw(labelled(tokens_for(format, PLAIN | AWKWARD), NAMES | AWKWARD | st.none()))
    try:
        formats.write_labelled(path, X, y, format)
    except ValueError as error:
        assert format != "jsonl"
        assert "cannot be written" in str(error)
    else:
        assert tuple(formats.read_labelled(path, format)) == (X, y)


@given(labelled(st.lists(PLAIN, min_size=3, max_size=3), NAMES))
@example(([[["New York", "a b", "c"]] * 2], [["O", "O"]]))
def test_conll_columns(path, pair):
    formats.write_conll(path, *pair)
    assert tuple(formats.read_conll(path)) == pair


@given(labelled(PLAIN, st.integers() | st.none() | st.sets(NAMES, min_size=1)))
def test_jsonl_keeps_integers_and_choices(path, pair):
    formats.write_jsonl(path, *pair)
    assert tuple(formats.read_labelled(path)) == pair


@given(st.lists(st.lists(st.integers(0, 10**6))))
def test_spice(path, sequences):
    formats.write_spice(path, sequences)
    assert formats.read_spice(path) == sequences


@given(st.lists(st.lists(SYMBOLS, min_size=1)))
def test_rankings(path, rankings):
    formats.write_rankings(path, rankings)
    assert formats.read_rankings(path) == rankings


@given(
    st.lists(
        st.builds(Target, st.floats(0.01, 1), st.dictionaries(SYMBOLS, st.floats(0, 1), min_size=1))
    )
)
def test_targets(path, targets):
    formats.write_targets(path, targets)
    assert formats.read_targets(path) == targets
