"""`tag` reads many sequences at once and cuts plain rows quickly. Neither changes its output."""

from pathlib import Path

import pytest

from structseq._ext.cells import PlainRows
from structseq.formats import read_labelled
from structseq.formats.io import table
from structseq.formats.tokens import base, conllu
from structseq.tasks.tokens import writing

SENTENCES = [
    [("Ivo", "N", "B-PER"), ("left", "V", "O"), ("#", "S", "O"), ("Öland", "N", "B-LOC")],
    [("#tag", "S", "O")],
    [("東京", "N", "B-LOC"), ("-", "S", "O"), ("Ivo", "N", "B-PER")],
] * 3


def columns(separator, between="\n", first=""):
    blocks = ["".join(separator.join(row) + "\n" for row in rows) for rows in SENTENCES]
    return first + between.join(blocks)


def trees():
    return "\n".join(
        "# text = a\n1-2\tab"
        + "\t_" * 8
        + "\n"
        + "".join(
            f"{n}\t{word}\t_\t{label}\t{tag}\t_\t0\t_\t_\t{'_' if n % 2 else 'Gloss=a b'}\n"
            for n, (word, tag, label) in enumerate(rows, 1)
        )
        for rows in SENTENCES
    )


FILES = {
    "spaces": columns(" "),
    "tabs": columns("\t", "\n\n \n-DOCSTART-\t-X-\tO\n\n# sent_id = 1\n"),
    "padded": columns(" ").replace("left ", "left   ").replace("V O", "V O "),
    "header": columns("\t", "\nword\tpos\tlabel\n", "word\tpos\tlabel\n"),
    "csv": columns(",", ",,\n", "word,pos,label\n").replace("left", '"left, then"'),
    "conllu": trees(),
}


@pytest.mark.parametrize("options", ["", "--confidence --keep-labels"])
@pytest.mark.parametrize("name", FILES)
def test_the_output_is_that_of_one_careful_row_at_a_time(run, monkeypatch, name, options):
    run("train data --out model --set max_iter=5", data=FILES[name])
    with monkeypatch.context() as patch:
        for module in table, conllu:
            patch.setattr(module, "PlainRows", no_row_is_plain)
        expected = run(f"tag model data --skip-bad {options}").out  # which reads no passages
    assert expected.count("\n") == FILES[name].count("\n")
    for size in 1, 7, 1000:
        monkeypatch.setattr(writing, "_BATCH_TOKENS", size)
        assert run(f"tag model data {options}").out == expected


def no_row_is_plain(separator, width, doubtful, openings, numbered=False):
    return PlainRows(separator, width, "".join(map(chr, range(128))), openings)


def test_faults_in_a_passage_are_located(run, monkeypatch):
    run("train data --out model --set max_iter=1", data=FILES["spaces"])
    faulty = FILES["spaces"] + "\none two three four five\n"
    assert "line 34" in run("tag model faulty", status=2, faulty=faulty).err
    monkeypatch.setattr(base, "MAX_SEQUENCE_TOKENS", 4)
    long = FILES["spaces"] + "\n" + "a N O\n" * 5
    assert "line 34: the sequence" in run("tag model long", status=2, long=long).err


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("size", range(12))
def test_lines_do_not_depend_on_where_a_chunk_ends(tmp_path, monkeypatch, end, size):
    monkeypatch.setattr("structseq.formats.io.decoding._CHUNK_CHARACTERS", size)
    path = Path(tmp_path, "data")
    path.write_bytes(FILES["spaces"].replace("\n", end).encode())
    assert read_labelled(path).y == [[row[-1] for row in rows] for rows in SENTENCES]
