"""Parsing strings into fields, and fields into records."""

import csv
import json
import textwrap
from pathlib import Path

import pytest

import structseq
from structseq.data.document import TextSpan
from structseq.formats import read_labelled
from structseq.formats.records.bibliography import Bibliography
from structseq.formats.records.bibtex import render_bibtex
from structseq.formats.records.csl import citations
from structseq.formats.records.names import split_names
from structseq.formats.records.values import value_of
from structseq.formats.spans.entry import Entry, Tagged

AUTHORS = ["N. Quill and T. Lin.", "I. Marsh.", "E. Thorn, O. Varn."]
TITLES = ["On oaks & elms.", "Tides of the north.", "A study of salt."]
REFERENCES = "".join(
    f"<author> {AUTHORS[n % 3]} </author> <title> {TITLES[n // 3]} </title> "
    f"<journal> Forest Notes. </journal> <date> {1990 + n}; </date> "
    f"<volume> {n + 4}({n % 2 + 1}): </volume> <pages> {n}-{n + 9}. </pages>\n"
    for n in range(9)
)
REFERENCE = "N. Quill and T. Lin. On oaks & elms. Forest Notes. 2014;47(1):1-10."
PLACES = [
    ("12", "Oak Lane,", "Oakmere"),
    ("7", "Quay Road,", "Port Sorrel"),
    ("3", "Mill Lane,", "Elby"),
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    row = "<a>{}<number>{}</number> <street>{}</street> <town>{}</town></a>\n"
    rows = "".join(row.format(before, *place) for place in PLACES for before in ("", "Send to: "))
    for name, text in ("references", REFERENCES), ("addresses", f"<all>\n{rows}</all>"):
        (folder / "data").write_text(text)
        structseq.train(folder / "data", out=folder / name, no_calibration=True)
    return folder


def test_parse_gives_values_without_the_punctuation_between_them(models):
    expected = {"number": "3", "street": "Quay Lane", "town": "Oakmere"}
    strings = ["3 Quay Lane, Oakmere", "3 Quay Lane,Oakmere.", "Send to: 3 Quay Lane, Oakmere", ""]
    assert structseq.parse(models / "addresses", strings) == [expected] * 3 + [{}]
    (record,) = structseq.parse(
        models / "addresses", [{"id": 4, "text": strings[0]}], confidence=True
    )
    assert 0 < record.pop("confidence") <= 1 and record == expected | {"id": 4}


@pytest.mark.parametrize("options", ["", "--columns address", "--to csv", "--to csv --columns 1"])
def test_a_column_of_strings_is_parsed(run, models, options):
    Path("a.csv").write_text('id,address,town\n=1+1,"3 Quay Lane, Oakmere",-5\n2,,x\n')
    first, second = csv.DictReader(run(f"tag {models}/addresses a.csv {options}").out.splitlines())
    assert 0 < float(first.pop("confidence")) <= 1
    assert first == {
        **{"number": "3", "street": "Quay Lane", "town": "Oakmere"},
        **{"text": "3 Quay Lane, Oakmere", "id": "'=1+1", "input_town": "-5"},
    }
    assert (second["id"], second["street"]) == ("2", "")


@pytest.mark.parametrize("header", ["name,address,notes", "id,where,how"])
@pytest.mark.parametrize("name", ["a.csv", "piped"])
def test_the_longest_column_is_not_taken_for_the_strings(run, models, header, name):
    row = 'Ivo Marsh,"3 Quay Lane, Oakmere",leave it with the neighbour next door if we are out\n'
    Path(name).write_text(f"{header}\n{row * 3}")
    records = csv.DictReader(run(f"tag {models}/addresses {name}").out.splitlines())
    assert [each["town"] for each in records] == ["Oakmere"] * 3


def test_two_columns_of_addresses_are_a_question(run, models):
    Path("a.csv").write_text('home,work\n"3 Quay Lane, Oakmere","7 Oak Lane, Elby"\n')
    assert "--columns home" in run(f"tag {models}/addresses a.csv", 2).err
    assert ",Elby," in run(f"tag {models}/addresses a.csv --columns work").out


def test_a_table_without_rows(run, models):
    Path("a.csv").write_text("id,name,address\n")
    assert run(f"tag {models}/addresses a.csv").out == "number,street,town,confidence,text\n"


def test_a_series_with_gaps(models):
    series = pytest.importorskip("pandas").Series([None, "7 Oak Lane, Elby", float("nan")])
    assert [each.get("town") for each in structseq.parse(models / "addresses", series)] == [
        None,
        "Elby",
        None,
    ]


@pytest.mark.parametrize(
    ("end", "expected"),
    [
        ("", "<title> On oaks </title> <date> ( 1936 ). </date>"),
        (" Sold", "<title> On oaks </title> ( <date> 1936 </date> ). Sold"),
    ],
)
def test_stray_punctuation_becomes_no_field(run, end, expected):
    lines = (f"<title>On oaks</title> (<date>19{n}</date>).{end}\n" for n in range(10, 19))
    run("train data --out model --no-calibration", data="".join(lines))
    out = run("tag model text", text=f"On oaks (1936).{end}").out
    assert out.replace(" ", "") == expected.replace(" ", "") + "\n"


def test_text_outside_fields_stays_outside(run, models):
    out = run(f"tag {models}/addresses text", text="Send to: 7 Oak Lane,Elby").out
    assert out == "Send to: <number> 7 </number> <street> Oak Lane, </street> <town> Elby </town>\n"


def test_the_model_learns_to_cut_where_its_fields_touch(run):
    line = "<volume>{0}</volume><issue>({0})</issue>:<pages>{0}-9</pages>\n"
    run("train data --out model --no-calibration", data="".join(map(line.format, range(10, 19))))
    assert structseq.parse("model", ["12(4):1-10"]) == [
        {"volume": "12", "issue": "4", "pages": "1-10"}
    ]
    assert json.loads(run("evaluate model data --json").out)["instance_accuracy"] == 1


def test_evaluate_scores_what_tag_gives_and_shows_the_mistakes(run, models):
    truth = "<number>12</number><street>Oak Lane,</street> <town>Oakmere</town>\n"
    line = f"evaluate {models}/addresses truth --json --errors page.html"
    scores = json.loads(run(line, truth=truth).out)
    assert scores["instance_accuracy"] == 0 and scores["share_right"] == 0.5  # `12Oak` is one token
    assert "truth, line 1" in Path("page.html").read_text()


def test_xml_without_spaces_between_its_fields(run, models):
    rows = "".join(
        "<a><number>{}</number><street>{}</street><town>{}</town></a>".format(*p) for p in PLACES
    )
    scores = json.loads(run(f"evaluate {models}/addresses a --json", a=f"<all>{rows}</all>").out)
    assert scores["instance_accuracy"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "<x>3 Quay</x> <y> Lane, </y> <x> Oakmere </x>\n<x> 3 </x> <y> Quay Lane, Oakmere\n",
        "<all>\n<a>3 Quay Lane, Oakmere</a>\n<a><x>3 <y>Quay</y></x> Lane, Oakmere</a>\n</all>",
    ],
)
def test_tags_in_the_input_are_no_part_of_a_record(run, models, text):
    records = csv.DictReader(run(f"tag {models}/addresses a --to csv", a=text).out.splitlines())
    assert [each["text"] for each in records] == ["3 Quay Lane, Oakmere"] * 2


def test_csl_json(run, models):
    out = run(f"tag {models}/references text --to csl-json", text=f"{REFERENCE}\n\n{REFERENCE}").out
    first, second = json.loads(out)
    assert 0 < first.pop("custom")["confidence"] <= 1
    assert first == {
        "id": "quill2014oaks",
        "type": "article-journal",
        "author": [{"family": "Quill", "given": "N."}, {"family": "Lin", "given": "T."}],
        "title": "On oaks & elms",
        "container-title": "Forest Notes",
        "issued": {"date-parts": [[2014]]},
        **{"volume": "47", "issue": "1", "page": "1-10"},
    }
    assert second["id"] != first["id"]
    assert "author and title" in run(f"tag {models}/addresses text --to csl-json", 2).err


def test_bibtex_is_read_by_a_parser(run, models):
    database = pytest.importorskip("pybtex.database")
    text = f"{REFERENCE}\n{REFERENCE.replace('oaks', '{50%')}\n"
    out = run(f"tag {models}/references text --to bibtex", text=text).out
    first, second = database.parse_string(out, "bibtex").entries.values()
    assert [str(each) for each in first.persons["author"]] == ["Quill, N.", "Lin, T."]
    assert (first.type, first.fields["pages"], first.fields["number"]) == ("article", "1--10", "1")
    assert second.fields["title"] == r"On \textbraceleft{}50\% \& elms"


def pasted(references, marker="", indent="", gap="", width=40):
    numbered = (marker.format(n) + text for n, text in enumerate(references, 1))
    filled = (textwrap.fill(text, width, subsequent_indent=indent) for text in numbered)
    return "References\n\n" + "".join(f"{text}\n{gap}" for text in filled)


@pytest.mark.parametrize(
    "layout", [{"marker": "[{}] "}, {"marker": "{}. "}, {"indent": "    "}, {"gap": "\n"}, {}]
)
def test_a_pasted_bibliography_is_split(run, models, layout):
    text = pasted([REFERENCE] * 3, **layout)
    records = structseq.parse(models / "references", text)
    assert [(each["title"], each["pages"]) for each in records] == [("On oaks & elms", "1-10")] * 3
    assert run(f"tag {models}/references text", text=text).out.count("<author>") == 3


@pytest.mark.parametrize(
    "text",
    [
        " ".join(f"[{n}] {REFERENCE}" for n in (1, 2, 3)),
        pasted([REFERENCE] * 3, "[{}] ").replace("\n[2]", "\n\n12\n\f\n[2]"),
        f"{textwrap.fill(REFERENCE, 40, initial_indent='  ')}\n" * 3,
    ],
    ids=["one line", "a page number", "indented first lines"],
)
def test_other_layouts_of_a_bibliography(text):
    lines = text.split("\n")
    assert [each.text for each in Bibliography(lines).split(lines)] == [REFERENCE] * 3


def item_of(*references):
    """The last one's item, and all as BibTeX, from fields such as `date=1936|pages=1-9`."""
    parsed = []
    for reference in references:
        fields = [field.split("=") for field in reference.split("|")]
        spans = [TextSpan(0, 0, label, text, 1.0) for label, text in fields]
        entry = Entry(" ".join(text for _, text in fields), "", fields={"Row id": 7})
        parsed.append(Tagged(entry, spans))
    items = list(citations(parsed))
    return items[-1], "".join(render_bibtex(items))


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            "date=2014 Mar|volume=5;47(1):",
            {"issued": {"date-parts": [[2014, 3, 5]]}, "volume": "47"},
        ),
        ("date=2014|volume=12;1-10", {"volume": "12"}),
        ("date=(2014-03-05).", {"issued": {"date-parts": [[2014, 3, 5]]}, "note": None}),
        ("date=Marburg 1974.", {"issued": {"date-parts": [[1974]]}, "note": "Marburg 1974"}),
        (
            "volume=Vol. 2, Nos. 1-4,|pages=pages 3--9",
            {"issue": "1-4", "page": "3-9", "note": None},
        ),
        ("pages=pp. xi--xv.", {"page": "xi-xv", "note": None}),
        ("pages=12a-15a", {"page": "12a-15a"}),
        ("tech=Report|number=No. TR-95-12", {"number": "TR-95-12", "issue": None}),
        ("booktitle=Hermes|volume=115", {"type": "article-journal"}),
        ("booktitle=In Oaks,|volume=2", {"type": "chapter", "container-title": "Oaks"}),
        ("author=\u2014\u2014\u2014.|title=Elms", {"author": [{"family": "Lin", "given": "T."}]}),
    ],
)
def test_variables(fields, expected):
    item, _ = item_of("author=T. Lin|title=Oaks", fields)
    assert {name: item.get(name) for name in expected} == expected


def test_bibtex_follows_its_conventions():
    _, text = item_of("author=Quill NT, Lin T.J., et al.|title=Oaks|date=March 2014")
    assert "author = {Quill, N. T. and Lin, T. J. and others}," in text
    assert "month = mar," in text and "input_row_id = {7}," in text
    _, text = item_of("author=Émile Zola and Øystein Å. Lin|title=a < b|tech=Report|number=7b")
    assert r"{Zola, {\'{E}}mile and Lin, {\O}ystein {\r{A}}.}" in text
    assert r"{a \textless{} b}" in text and "number = {7b}," in text


@pytest.mark.parametrize("marker", ["[{}] ", "{}. "])
def test_cora_splits_into_its_references(data_home, marker):
    if not (path := data_home / "cora/tagged_references.txt").exists():
        pytest.skip("Cora has not been downloaded")
    references = list(map(" ".join, read_labelled(path).X))
    lines = pasted(references, marker, width=80).splitlines()
    found = [each.text.replace(" ", "") for each in Bibliography(lines[:300]).split(lines)]
    assert found == [text.replace(" ", "") for text in references]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("A. Cau, R. Kuiper, and W.-P. de Roever.", "Cau/A.; Kuiper/R.; de Roever/W.-P."),
        ("Quill, N. T., Lin, T., & Marsh, I.", "Quill/N. T.; Lin/T.; Marsh/I."),
        ("Quill NT, de la Mar J, Lin T, et al.", "Quill/N. T.; de la Mar/J.; Lin/T."),
        ("LEE, IAN; Lin, T.J.", "LEE/IAN; Lin/T. J."),
        ("Quill, Nora, and Ivo T. Marsh", "Quill/Nora; Marsh/Ivo T."),
        ("In N. Quill & Lin, T., Jr. (Eds.),", "Quill/N.; Lin/T./Jr."),
        ("Nora Quill, Ed Marsh", "Quill/Nora; Marsh/Ed"),
        ("Oak and Elm Society.", "Oak and Elm Society"),
    ],
)
def test_names(text, names):
    assert "; ".join("/".join(name.values()) for name in split_names(text)) == names


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ('"On oaks,"', "On oaks"),
        ("(1936).", "1936"),
        ("Quill, N.,", "Quill, N."),
        ("47(1):", "47(1)"),
        ("Why oaks?", "Why oaks?"),
        ("pp. 1-9).", "pp. 1-9"),
        ("(a) and (b).", "(a) and (b)"),
    ],
)
def test_values(field, value):
    assert value_of(field) == value
