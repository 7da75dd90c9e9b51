import pytest

from structseq import formats
from structseq.data.symbols import END
from structseq.formats import FormatError, read_sequences
from structseq.metrics import Target


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.txt"


@pytest.mark.parametrize(
    "text",
    [
        "3 4\n2 3 0\n0\n1 1\n",
        "\ufeff3 4\r\n2 3 0 \r\n0  \r\n1\t1",
        "4 4\n2 3 0\n0\n1 1\n",
        "2 9\n\n2 3 0\n0\n1 1\n\n\n",
    ],
)
def test_spice_as_people_save_it(path, text):
    path.write_bytes(text.encode())
    assert read_sequences(path) == [[3, 0], [], [1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 4\n2 3 0\n2 1\n0\n", "line 3: the line states a length of 2 and has 1"),
        ("3 4\n2 3 0\n1 x\n0\n", "line 3: 'x' is not a whole number"),
        ("90 4\n2 3 0\n0\n", "line 1: the header announces 90 sequences and the file has 2"),
    ],
)
def test_spice_faults(path, text, message):
    path.write_text(text)
    with pytest.raises(FormatError, match=f"data.txt, {message}"):
        read_sequences(path)
    with pytest.warns(UserWarning, match=f"Skipped 1 faulty record:\n.*{message}"):
        assert read_sequences(path, skip_bad=True) == [[3, 0], []]


def test_skipping_most_of_a_file_is_refused(path):
    path.write_text("4 4\n2 3 0\n2 1\n2 1\n2 1\n")
    with pytest.raises(FormatError, match="would drop too much"):
        read_sequences(path, "spice", skip_bad=True)


def test_lengths_without_a_header_are_not_taken_for_symbols(path):
    path.write_text("2 3 0\n0\n1 1\n")
    with pytest.raises(FormatError, match="opens with two numbers"):
        read_sequences(path)
    assert read_sequences(path, "symbols")[0] == ["2", "3", "0"]


def test_plain_symbols(path):
    path.write_text("a b\n\n7 c\n\n\n")
    assert read_sequences(path) == [["a", "b"], [], ["7", "c"]]


def test_minus_one_is_the_end(path):
    path.write_text("0.9 3 0.75 -1 0.25\n")
    assert formats.read_targets(path) == [Target(0.9, {3: 0.75, END: 0.25})]
    formats.write_rankings(path, [[3, END]])
    assert path.read_text() == "3 -1\n"
    with pytest.raises(ValueError, match="-1 is the end"):
        formats.write_rankings(path, [[-1]])


@pytest.mark.parametrize("line", ["1.0 3", "1.0 3 x", "0 3 1", "1 3 nan", "1 3 0.5 3 0.5"])
def test_a_bad_target_names_its_line(path, line):
    path.write_text(f"1 0 1\n{line}\n")
    with pytest.raises(FormatError, match="line 2"):
        formats.read_targets(path)
