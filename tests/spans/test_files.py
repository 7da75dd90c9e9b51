"""Files of text with spans, as annotation tools write them."""

import json
import random
import unicodedata

import pytest

from structseq.data.document import DoubtfulSpan
from structseq.data.findings import Findings
from structseq.formats import FormatError, read_labelled, read_spans
from structseq.formats.io.source import open_source
from structseq.formats.options import ReadOptions
from structseq.formats.spans.reading import read_file

TEXT = "😀 Zoë Quill left Oakmere"
SPANS = [(2, 11, "PER"), (17, 24, "LOC")]
OBJECTS = [{"start": a, "end": b, "label": label} for a, b, label in SPANS]


def spelt(*keys):
    return [dict(zip(keys, span, strict=True)) for span in SPANS]


def task(*annotations):
    return {"id": 1, "data": {"body": TEXT}, "annotations": list(annotations)}


def annotation(spans, **more):
    values = [{"start": a, "end": b, "labels": [label]} for a, b, label in spans]
    names = {"type": "labels", "from_name": "label", "to_name": "text"}
    return {"result": [names | {"value": value} for value in values], **more}


@pytest.fixture
def read(tmp_path):
    def read(*lines, **options):
        text = "".join((line if type(line) is str else json.dumps(line)) + "\n" for line in lines)
        (tmp_path / "file").write_text(text, encoding="utf-8")
        return read_spans(tmp_path / "file", **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        {"id": 7, "text": TEXT, "label": SPANS},
        {"data": TEXT, "labels": SPANS[::-1]},
        {"text": TEXT, "label": ["news"], "entities": SPANS},
        {
            "text": TEXT,
            "entities": [{"start_offset": a, "end_offset": b, "label": c} for a, b, c in SPANS],
        },
        {"text": TEXT, "tokens": [{"text": "😀"}], "spans": OBJECTS, "answer": "accept"},
        {"text": TEXT, "ents": OBJECTS},
        {
            "text": TEXT,
            "ents": [
                {"start": 1, "end": 3, "start_char": 2, "end_char": 11, "label": "PER"},
                {"start": 4, "end": 5, "start_char": 17, "end_char": 24, "label": "LOC"},
            ],
        },
        {"source": TEXT, "Entities": spelt("BeginOffset", "EndOffset", "Type")},
        {"full_text": TEXT, "spans": spelt("start_position", "end_position", "entity_type")},
        {"text": TEXT, "entities": spelt("start", "end", "entity"), "intent": "leave"},
        {"text": TEXT, "spans": {"start": [2, 17], "end": [11, 24], "label": ["PER", "LOC"]}},
        {"text": TEXT, "spans": json.dumps(SPANS)},
        {"text": TEXT, "gold": SPANS, "predicted_spans": SPANS[:1]},
        {"text": TEXT, "ner": [{"user_id": "a", "value": OBJECTS}], "ner-suggestion": OBJECTS[:1]},
        {"examples": [{"content": TEXT, "annotations": OBJECTS}]},
        f',body,entities\n0,{TEXT},"{SPANS}"',
        f'Export of May,\n,\nbody,entities\n{TEXT},"{SPANS}"',
        "label\ttext\n" + json.dumps(SPANS) + "\t" + TEXT,
        'id,label,text\n1,"' + json.dumps(OBJECTS).replace('"', '""') + '",' + TEXT,
        [TEXT, {"entities": SPANS}],
        [[TEXT, {"entities": SPANS}]],
        {"classes": ["PER", "LOC"], "annotations": [[TEXT, {"entities": SPANS}], None]},
        [task(annotation(SPANS))],
        json.dumps([task(annotation([], was_cancelled=True), annotation(SPANS))], indent=1),
        "9|t|😀 Zoë Quill  \n9|a|left Oakmere\n9\t2\t11\tZoë Quill\tPER\n9\t17\t24\tOakmere\tLOC",
        "9|t|😀 Zoë Quill\n9|a|left Oakmere\n9\t2\t11\tZoë Quill\tPER\n9\t17\t24\tOakmere\tLOC\tX1",
    ],
)
def test_each_tools_form(read, content):
    assert list(read(content)) == [[TEXT], [SPANS]]


def test_the_reader_of_tokens_points_to_that_of_spans(read, tmp_path):
    read({"text": TEXT, "label": SPANS})
    with pytest.raises(FormatError, match="read_spans"):
        read_labelled(tmp_path / "file")


def test_only_accepted_answers_are_read(read):
    lines = [{"text": TEXT, "spans": OBJECTS, "answer": each} for each in ("reject", "ignore")]
    with pytest.warns(UserWarning, match="or discarded: 2 .*line 1"):
        assert list(read(*lines, {"text": "Nobody", "answer": "accept"})) == [["Nobody"], [[]]]


def test_the_ground_truth_is_chosen_among_annotations(read):
    with pytest.warns(UserWarning, match="not annotated: 1"):
        data = read([task(annotation(SPANS, ground_truth=True), annotation([])), task()])
    assert data.spans == [SPANS]


@pytest.mark.parametrize(
    ("codec", "size", "name"), [("utf-16-le", 2, "UTF-16"), ("utf-8", 1, "bytes")]
)
def test_other_units_are_recognised_from_the_quoted_text(read, codec, size, name):
    def count(offset):
        return len(TEXT[:offset].encode(codec)) // size

    quoted = [
        {"start": count(a), "end": count(b), "label": c, "text": TEXT[a:b]} for a, b, c in SPANS
    ]
    with pytest.warns(UserWarning, match=name):
        assert read({"text": TEXT, "spans": quoted}).spans == [SPANS]


WORDS = "Zoë 😀\r\nwrote: Åsa Quill left Oakmere 😀 for Port Sorrel today"
NAMES = [
    (WORDS.index(n), WORDS.index(n) + len(n), "X") for n in ("Åsa Quill", "Oakmere", "Port Sorrel")
]
COUNTS = {
    "characters": len,
    "utf-16": lambda text: len(text.encode("utf-16-le")) // 2,
    "bytes": lambda text: len(text.encode()),
    "crlf-as-one": lambda text: len(text.replace("\r\n", "\n")),
    "from-1": lambda text: len(text) + 1,
}


@pytest.mark.filterwarnings("ignore:Files whose offsets")
@pytest.mark.parametrize("unit", COUNTS)
@pytest.mark.parametrize("inclusive", [0, 1])
def test_without_quotations_the_whole_file_shows_how_it_counts(read, unit, inclusive):
    def record(text, spans):
        count = COUNTS[unit]
        return {
            "text": text,
            "label": [[count(text[:a]), count(text[:b]) - inclusive, c] for a, b, c in spans],
        }

    # Alone, the last text would fit any count.
    spans = [NAMES, [(0, 3, "X"), (9, 12, "X")], [(4, 7, "X")]]
    lines = list(map(record, [WORDS, "Ivo left Åre again", "😀\r\n昨林小禾去了青川开会"], spans))
    assert read(*lines).spans == spans
    assert read(*lines, offsets=unit + ",inclusive" * inclusive).spans == spans


def test_names_that_recur_show_the_count_where_words_cannot(read):
    lines = [
        {"text": text, "label": [[a, a + 3, "X"]]}
        for text, a in [("林小禾去了", 0), ("😀林小禾去了", 2)]
    ]
    with pytest.raises(FormatError, match=r"offsets='characters'.*offsets='utf-16'"):
        read(lines[1])
    with pytest.warns(UserWarning, match="UTF-16"):
        assert read(*lines).spans[1] == [(1, 4, "X")]


def test_a_text_that_counts_otherwise_than_its_file_is_a_fault(read):
    plain, shifted = (
        {"text": TEXT, "spans": [{"start": 7 + n, "end": 10 + n, "label": "X", "text": "uil"}]}
        for n in (0, 1)
    )
    with pytest.raises(FormatError, match=r"line 3: .*offsets='utf-16'"):
        read(plain, plain, shifted)


def test_accents_that_were_split_later_show_without_quotations(read):
    text = unicodedata.normalize("NFD", "Zoë Quill, of Åre, left")
    with pytest.warns(UserWarning, match="accents as one"):
        assert read({"text": text, "label": [[0, 9, "A"], [14, 17, "B"]]}).spans == [
            [(0, 10, "A"), (15, 19, "B")]
        ]


def test_texts_that_gained_spaces_after_they_were_annotated_are_refused(read):
    lines = [{"text": f"  Ivo Marsh wrote {n}", "label": [[0, 9, "PER"]]} for n in range(6)]
    with pytest.raises(FormatError, match=r"line 1: .* off by -2.*offsets='characters'"):
        read(*lines)
    assert read(*lines, offsets="characters").spans[0] == [(2, 9, "PER")]


def test_brats_suffixes_may_be_in_capitals(tmp_path):
    (tmp_path / "A.TXT").write_text("Ivo left")
    (tmp_path / "A.ANN").write_text("T1\tPER 0 3\tIvo\n")
    assert read_spans(tmp_path).spans == [[(0, 3, "PER")]]


def test_prodigys_yes_or_no_answers_are_left_out(read):
    with pytest.warns(UserWarning, match="only yes or no"):
        assert not read(
            {"text": TEXT, "spans": OBJECTS[:1], "answer": "accept", "_view_id": "ner"}
        ).texts


def test_an_address_is_no_text(read):
    with pytest.raises(FormatError, match="address"):
        read(task(annotation(SPANS)) | {"data": {"text": "/data/upload/1/0f3a-letter.txt"}})


def test_label_studios_text_is_under_one_key_for_all_tasks(read):
    done = annotation(SPANS)
    done["result"][0]["value"]["text"] = "Zoë Quill"
    tasks = [{"data": {"text": "News", "body": TEXT}, "annotations": [done]}]
    tasks.append({"data": {"text": "More", "body": "It rained"}, "annotations": [annotation([])]})
    assert read(tasks).texts == [TEXT, "It rained"]


@pytest.mark.filterwarnings("ignore:Texts on which annotators disagree")
def test_annotators_vote(read):
    votes = [SPANS, [*SPANS, (12, 16, "ACT")], SPANS[:1]]
    objects = [[{"start": a, "end": b, "label": c} for a, b, c in each] for each in votes]
    studio = task(*(annotation(each, completed_by=n) for n, each in enumerate(votes)))
    prodigy = [
        {"text": TEXT, "_input_hash": 1, "_annotator_id": f"ner-{n}", "spans": each}
        for n, each in enumerate(objects)
    ]
    nested = {"fields": {"body": TEXT}, "responses": {"ner": [{"value": each} for each in objects]}}
    flat = {"body": TEXT, "ner.responses": objects, "ner.responses.users": ["a", "b", "c"]}
    rows = [{"id": n, "annotator": n, "text": TEXT, "label": each} for n, each in enumerate(votes)]
    for lines in [[studio]], prodigy, [nested], [flat], rows:
        assert list(read(*lines)) == [[TEXT], [SPANS]]


def test_prodigys_sessions_for_other_labels_are_passes(read):
    lines = [
        {"text": TEXT, "_input_hash": 1, "_session_id": each["label"], "spans": [each]}
        for each in OBJECTS
    ]
    assert read(*lines).spans == [SPANS]


@pytest.mark.parametrize("ids", [(None,) * 3, (1, 2, 3)])
def test_copies_with_other_labels_are_passes_and_those_that_differ_are_not(read, ids):
    def lines(*passes):
        return [{"id": id, "text": TEXT, "label": own} for id, own in zip(ids, passes, strict=True)]

    assert read(*lines(SPANS[1:], [], SPANS[:1])).spans == [SPANS]
    with pytest.warns(UserWarning, match="Copies"):
        assert len(read(*lines(SPANS[:1], SPANS[:1], [(2, 11, "ORG")])).spans) == 3


def test_annotators_with_labels_of_their_own_do_not_outvote_each_other(read):
    lines = [
        {"text": f"{TEXT} {n}", "annotator": span[2], "label": [span]}
        for span in SPANS
        for n in range(10)
    ]
    assert read(*lines).spans == [SPANS] * 10


def test_label_studios_short_export_leaves_out_the_key_of_a_text_without_spans(read):
    lines = {"text": TEXT, "annotation_id": 1, "label": OBJECTS}, {"text": "Hi", "annotation_id": 2}
    assert read(*lines).spans == [SPANS, []]


def test_a_span_without_a_label_is_left_out(read):
    points = [{"start": 2, "end": 10, "text": "Zoë Quill"}]
    marks = [{"label": labels, "points": points} for labels in (["PER"], [])]
    with pytest.warns(UserWarning, match="labels is empty: 1"):
        assert read({"content": TEXT, "annotation": marks}).spans == [SPANS[:1]]


def test_unseen_marks_are_trimmed_as_spaces_are(read):
    assert read({"text": "\u200eIvo\u200b left", "label": [[0, 6, "X"]]}).spans == [[(1, 4, "X")]]


def test_scattered_texts_with_unmarked_names_are_a_question(read):
    def lines(word):
        for n in range(60):
            marked = {"text": f"Name{n % 12} wrote {n}", "label": [[0, 5 + (n % 12 > 9), "PER"]]}
            yield from (marked, {"text": f"{word}{n % 12} read {n}", "label": []})

    assert len(read(*lines("Thing")).texts) == 120
    with pytest.raises(FormatError, match=r"line 2: .*unannotated='skip'.*'Name0'"):
        read(*lines("Name"))
    assert len(read(*lines("Name"), unannotated="skip").texts) == 60


def test_names_that_were_marked_once_show_unannotated_texts_among_many_empty_ones(read):
    marked = [{"text": f"Name{n:02} wrote", "label": [[0, 6, "PER"]]} for n in range(80)]
    empty = [{"text": f"nobody wrote {n}", "label": []} for n in range(80)]
    forgotten = [{"text": f"Name{n:02} read", "label": []} for n in range(30)]
    lines = random.Random(0).sample(marked + empty + forgotten, 190)
    with pytest.raises(FormatError, match=r"109 others have no spans.*This text has 'Name"):
        read(*lines)
    # The same words have a second meaning if annotated texts leave them unmarked as often.
    both = [{"text": f"Ivo Name{n:02}", "label": [[0, 3, "PER"]]} for n in range(30, 60)]
    assert len(read(*random.Random(0).sample(lines + both, 220)).texts) == 220


def test_a_webanno_sentence_keeps_its_id(tmp_path):
    path = tmp_path / "one.tsv"
    header = "#FORMAT=WebAnno TSV 3.3\n#T_SP=webanno.custom.Name|value\n\n"
    path.write_text(header + "#Sentence.id=s7\n#Text=Ivo\n1-1\t0-3\tIvo\tPER[1]\n")
    with open_source(path) as source:
        (entry,) = read_file(source, ReadOptions(), None, Findings()).entries
    assert (entry.name, list(entry.spans)) == ("s7", [(0, 3, "PER")])


def test_webanno_has_stacks_escapes_and_parts_of_tokens(read):
    (text,), (spans,) = read(
        "#FORMAT=WebAnno TSV 3.3",
        "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue",
        "#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value",
        "",
        "#Text=😀 Oakmere",
        "#Text=A\\_B anti-Ivo",
        "1-1\t10-12\t😀\tX\t_\t_\t",
        "1-2\t13-20\tOakmere\tN\t*[1]|*\tMY\\_ORG[1]|LOC\t",
        "1-3\t21-24\tA\\_B\tN\t*[1]\tMY\\_ORG[1]\t",
        "1-4\t25-33\tanti-Ivo\tA\t_\t_\t",
        "1-4.1\t30-33\tIvo\t_\t*\tPER\t",
    )
    found = [(text[a:b], label) for a, b, label in spans]
    assert found == [("Oakmere", "LOC"), ("Oakmere\nA_B", "MY_ORG"), ("Ivo", "PER")]


def test_a_region_of_another_type_is_reported(read):
    done = annotation(SPANS)
    done["result"][0]["type"] = "taxonomy"
    with pytest.warns(UserWarning, match='not "labels": 1'):
        assert read([task(done)]).spans == [SPANS[1:]]


@pytest.mark.filterwarnings("ignore:.*accents as one")
@pytest.mark.parametrize("respelt", ["a.txt", "a.ann"])
def test_brat_files_may_differ_in_how_they_spell_accents(tmp_path, respelt):
    files = {"a.txt": "Zoë left Åre", "a.ann": "T1\tPER 0 3\tZoë\nT2\tLOC\xa09\xa012\tÅre\n"}
    files[respelt] = unicodedata.normalize("NFD", files[respelt])
    for name, content in files.items():
        (tmp_path / name).write_text(content, "utf-8")
    (text,), (spans,) = read_spans(tmp_path)
    assert [text[a:b] for a, b, _ in spans] == text.split()[::2]
    assert not any(isinstance(span, DoubtfulSpan) for span in spans)


def test_a_brat_folder_keeps_its_line_ends(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Ivo and\r\nNora Quill left")
    lines = "T1\tPER 9 19\tNora Quill\nR1\tKnows Arg1:T1 Arg2:T2\nT2\tPER 0 3;14 19\tIvo Quill\n"
    (tmp_path / "a.ann").write_text(lines + "T3\tACT 20 24\tstay\n")
    with pytest.warns(UserWarning):
        (text,), (spans,) = data = read_spans(tmp_path)
    assert [text[a:b] for a, b, _ in spans] == ["Ivo and\r\nNora Quill", "Nora Quill", "left"]
    assert [isinstance(span, DoubtfulSpan) for span in spans] == [True, False, True]
    discontinuous, misquoted = data.warnings
    assert "a.ann, line 3" in discontinuous and "'left' is quoted as 'stay'" in misquoted


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"text": "Ivo", "label": [[0, 9, "PER"]]}, "outside the text's 3 characters"),
        ({"text": "Ivo", "label": [[-1, 2, "PER"]]}, "outside"),
        ({"text": "Ivo", "label": [[2, 1, "PER"]]}, "must come after"),
        ({"text": "Ivo", "label": [[0, 1.5, "PER"]]}, "whole number"),
        ({"text": "Ivo", "label": [[0, 3, None]]}, "must be a name"),
        ({"text": "Ivo", "spans": [{"start": 0, "label": "PER"}]}, "no 'end'"),
        ({"text": "Ivo", "spans": [[0, 3, "A"]], "ents": [[0, 3, "B"]]}, "choose with label="),
        ({"body": "Ivo"}, "no key 'text'"),
        ('{"text": "Ivo"', "JSON is faulty"),
    ],
)
def test_a_fault_names_its_line_or_is_skipped(read, line, message):
    good = {"text": TEXT, "label": SPANS}
    with pytest.raises(FormatError, match=f"line 2: .*{message}"):
        read(good, line)
    with pytest.warns(UserWarning, match="Skipped 1 faulty record"):
        data = read(good, line, skip_bad=True)
    assert data.spans == [SPANS] and len(data.skipped) == 1


def test_skipping_most_of_a_file_is_refused(read):
    lines = [{"text": "Ivo", "label": [[0, end, "PER"]]} for end in range(3, 12)]
    with pytest.raises(FormatError, match="too much"):
        read(*lines, skip_bad=True)


def test_the_two_forms_of_ncbi_agree(data_home):
    folder = data_home / "ncbi_disease"
    if not (folder / "brat_test").is_dir():
        pytest.skip("the brat form of NCBI is not there")
    pubtator, brat = (
        sorted([(text[a:b], a) for a, b, _ in spans] for text, spans in zip(*data, strict=True))
        for data in (
            read_spans(folder / "NCBItestset_corpus.txt"),
            read_spans(folder / "brat_test"),
        )
    )
    assert pubtator == brat and sum(map(len, brat)) == 960
