"""Tables, however they were saved, and the sources and XML under them."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from structseq.data.findings import Findings
from structseq.formats import FormatError
from structseq.formats.detect.comments import COMMENT_RULES, HashLine
from structseq.formats.detect.rules import first_rule
from structseq.formats.io.markup import XmlFile
from structseq.formats.io.source import Source, open_source
from structseq.formats.io.table import Table

HEADER = ["case", "activity", "note"]
ROWS = [["1", "open", "NA"], ["1", "check, twice", ""], ["2", 'say "no"', "a; b"], ["2", "x", "y"]]


def saved(rows=(HEADER, *ROWS), **options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def read(path, **options):
    with open_source(path) as source:
        table = Table(source, **options)
        return table.header, [row.cells for row in table.rows()]


@pytest.mark.parametrize(
    "text",
    [
        saved(),
        saved(delimiter=";"),
        saved(delimiter="\t"),
        saved(delimiter="|"),
        saved(quoting=csv.QUOTE_ALL),
        saved(delimiter="\t", quoting=csv.QUOTE_ALL),
        saved(lineterminator="\r\r\n"),
        "sep=;\n" + saved(delimiter=";"),
        "My export\n\n" + saved(),
        "My export,,\nMade on,Monday,\n,,\n" + saved() + ",,\n,,\n",
        "# exported on Monday\n" + saved(),
        saved() + saved([HEADER]),
        saved([[*row, "", ""] for row in (HEADER, *ROWS)]),
    ],
)
def test_a_table_as_people_save_it(path, text):
    path.write_bytes(text.encode())
    assert read(path) == (HEADER, ROWS)


@pytest.mark.parametrize("rule", COMMENT_RULES, ids=lambda rule: rule.name)
def test_each_rule_on_comments_decides_its_example(rule):
    row, line = rule.example.splitlines()
    table = Table(Source([row, row, line, row], "example"))
    assert first_rule(COMMENT_RULES, HashLine(line, table._shape)) is rule
    assert len(list(table.rows())) == 4 - rule.verdict


def test_gzip_is_known_by_its_content(path):
    path.write_bytes(gzip.compress(saved().encode()))
    assert read(path) == (HEADER, ROWS)
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(FormatError, match="incomplete gzip"):
        read(path)


def test_a_workbook(path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["My export"], [], HEADER, *([int(n), a, b or None] for n, a, b in ROWS)]:
        book.active.append(row)
    book.save(path)
    assert read(path) == (HEADER, ROWS)
    with open_source(path) as source:
        assert [row.line for row in Table(source).rows()] == [4, 5, 6, 7]


def test_a_workbooks_formulas_give_their_results_or_are_refused(path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in ["word", "label"], ["Ivo_x000D_", "O"], ["=A9", "=B9"], ["left", "O"]:
        book.active.append(row)
    book.save(path)
    with pytest.raises(FormatError, match="cell A3 holds the formula '=A9', and not its result"):
        read(path)

    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:  # as a spreadsheet program would save it
        for name, data in members.items():
            data = re.sub(rb"><f>A9</f><v[^c]*", b' t="str"><f>A9</f><v>Nora</v></', data)
            archive.writestr(name, data.replace(b"><f>B9", b' t="str"><f>B9'))
    assert read(path) == (["word", "label"], [["Ivo", "O"], ["Nora", ""], ["left", "O"]])


def test_a_workbook_that_is_a_bomb_or_damaged(path):
    pytest.importorskip("openpyxl")
    for text, message in (" " * 10**7, "limit of 100 times"), ("<", "damaged workbook"):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("xl/workbook.xml", text)
        with pytest.raises(FormatError, match=message):
            read(path)


@pytest.mark.parametrize(
    "data",
    [bz2.compress(b"a O\n"), lzma.compress(b"a O\n"), b"PK\x03\x04\x14\0", b"\x89PNG\r\n\x1a\n"],
)
def test_what_is_not_text_is_refused(path, data):
    path.write_bytes(data)
    with pytest.raises(FormatError, match=r"not utf-8 text .* unpack an archive"):
        read(path)


def test_a_cell_over_several_lines_keeps_the_line_numbers(path):
    path.write_text('case,activity\n1,"a\n\nb"\n1,c\n2,d\n2,e\n2,f,g\n')
    findings = Findings(skip_bad=True)
    with open_source(path) as source:
        rows = list(Table(source).rows(findings))
    assert rows[:2] == [(2, ["1", "a\n\nb"]), (5, ["1", "c"])]
    assert findings.skipped == [f"{path}, line 8: this row has 3 columns, others 2"]
    path.write_text('case,activity\n1,a\n1,"b\n1,c\n')
    with pytest.raises(FormatError, match="line 3: a quote opens here"):
        read(path)


def test_names_find_the_header_and_its_columns(path):
    path.write_text("Fall;Schritt\nA;auf\nA;zu\n")
    with open_source(path) as source:
        table = Table(source, names=["schritt"])
    assert table.column("schritt") == table.column(-1) == 1
    with pytest.raises(FormatError, match="Did you mean 'Fall'"):
        table.column("Fal")


@given(
    st.lists(st.lists(st.text('a,;"\n é#', min_size=1), min_size=3, max_size=3), min_size=1),
    st.sampled_from(",;"),
)
def test_what_csv_writes_is_read_back(tmp_path_factory, rows, separator):
    rows = [[f"x{cell}x" for cell in row] for row in rows]
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(saved([HEADER, *rows], delimiter=separator).encode())
    assert read(path, separator=separator) == (HEADER, rows)


def elements(path):
    with open_source(path) as source:
        return list(XmlFile(source))


def test_xml_comes_a_child_of_the_root_at_a_time(path):
    text = '\n<r>\n<x:a k="1">one <b>é &amp;</b></x:a>\n<a/></r>'
    path.write_bytes(f'<?xml version="1.0" encoding="ISO-8859-1"?>{text}'.encode("latin-1"))
    first, second = elements(path)
    assert (first.name, first.attributes, first.line, second.line) == ("a", {"k": "1"}, 3, 4)
    assert (first.content[0], first.children[0].content) == ("one ", ["é &"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE r [\n<!ENTITY a "aa">]><r><s>&a;</s></r>', "line 2: the entity 'a'"),
        ('<!DOCTYPE r [<!ENTITY a SYSTEM "table">]><r><s>&a;</s></r>', "the entity 'a'"),
        ('<!DOCTYPE r SYSTEM "r.dtd"><r><s>&a;</s></r>', "the entity 'a'"),
        ("\n<r>\n<s>A & B</s></r>", "line 3: this is not well-formed"),
        ("<r><s></s>", "not well-formed"),
        ("<a>" * 100, "limit of 50 levels"),
        ('<r a="' + "x" * 2_000_000, "longer than the limit"),
    ],
    ids=range(7),
)
def test_xml_that_is_refused(path, text, message):
    path.write_text(text)
    with pytest.raises(FormatError, match=message):
        elements(path)


def test_lines_that_may_be_sentences_get_a_hint(path):
    path.write_text("It/P rains/V\nIvo/N left/V early/A\nWe/P all/D went/V home/N\n")
    with pytest.raises(FormatError, match="If each line is a sentence"):
        read(path)
    path.write_text("It O\nrains O\nin O\nPort Sorrel B-LOC\n")
    with pytest.raises(FormatError, match=r"others 2\. Mend"):
        read(path)
