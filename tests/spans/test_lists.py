"""Lists of terms and of patterns, in a model and from files."""

import itertools
import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import structseq as ss
from structseq import SpanTagger, runtime
from structseq.data.lists import ListedTerm
from structseq.formats.lists import read_patterns, read_terms
from structseq.spans import patterns

WORDS = ["a", "B", "b", "straße", "STRASSE", "é", "e\u0301", "東", "-"]
PHRASES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=3)
MAIL = r"[\w.]+@\w+\.\w+"


def found(model, text):
    return [(span.text, span.label) for span in model.predict([text])[0]]


def listed(terms, **more):
    return SpanTagger(terms=terms, **more).fit([])


def folded(words):
    return tuple(word.casefold().replace("e\u0301", "é") for word in words)


@given(terms=st.lists(PHRASES, min_size=1, max_size=6), words=st.lists(st.sampled_from(WORDS)))
def test_matches_are_the_leftmost_longest_as_brute_force_finds_them(terms, words):
    ids, expected, first = {}, [], 0
    for number, term in enumerate(terms):
        ids.setdefault(folded(term), number)
    while first < len(words):
        stops = [s for s in range(first + 1, len(words) + 1) if folded(words[first:s]) in ids]
        if stops:
            start = sum(len(word) + 1 for word in words[:first])
            match = words[first : stops[-1]]
            expected.append((start, " ".join(match), ids[folded(match)]))
        first = max(stops, default=first + 1)
    # One term in lower case shows that the others' capitals are no acronyms.
    entries = [("  ".join(term).lower(), "X", number) for number, term in enumerate(terms)]
    (spans,) = listed(entries).predict([" ".join(words)])
    assert [(span.start, span.text, span.id) for span in spans] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("GOUT, gouty and regout", ["GOUT"]),
        ("Crohn\u2019s  disease", ["Crohn\u2019s  disease"]),
        ("他有糖尿病了", ["糖尿病"]),
        ("It was WAS, not G6PD", ["WAS"]),
        ("Wilson\n\ndisease", []),
        ("WD is rare. Wilson disease (WD)", ["WD", "Wilson disease", "WD"]),
        ("The pupil diameter (PD) was PD", []),
    ],
)
def test_what_a_list_alone_finds(text, expected):
    model = listed({"D": ["gout", "Crohn's disease", "糖尿病", "WAS", "PD", "Wilson disease"]})
    assert [span for span, _ in found(model, text)] == expected


def test_a_span_has_its_terms_id_and_still_unpacks(tmp_path):
    model = listed([("Wilson disease", "D", "D006527"), ("gout", "D")])
    model.save(tmp_path / "m")
    for each in model, runtime.load(tmp_path / "m"), ss.load(tmp_path / "m"):
        (spans,) = pickle.loads(pickle.dumps(each.predict(["Wilson disease (WD), gout"])))
        assert [span.id for span in spans] == ["D006527", "D006527", None]
        assert spans[0] == (0, 14, "D", "Wilson disease", pytest.approx(0.7, abs=0.01))


def test_with_labels_a_match_is_evidence():
    names = [a + b + c for a in "bdfgk" for b in ("ar", "el", "im", "os") for c in "lmnp"]
    drugs = names[::3]
    texts = [f"He took {name} today" for name in names]
    spans = [[(8, 12, "DRUG")] if name in drugs else [] for name in names]
    texts, spans = [*texts, "He took water today"], [*spans, []]
    model = SpanTagger(terms={"DRUG": [*drugs, "zzzz", "today"]}).fit(texts, spans)
    assert found(model, "He took zzzz today") == [("zzzz", "DRUG")]
    assert found(model, "He took yyyy today") == []


def test_a_first_few_labels_do_not_spoil_what_the_list_found():
    terms = {"D": ["gout", "Wilson disease", "asthma", "type 2 diabetes", "flu"]}
    texts = ["He has gout.", "Wilson disease is rare", "Was it asthma or not?", "No, a cold."]
    spans = [[(7, 11, "D")], [(0, 14, "D")], [(7, 13, "D")], [(6, 10, "COLD")]]
    for n in 1, 4:
        model = SpanTagger(terms=terms).fit(texts[:n], spans[:n])
        expected = {("type 2 diabetes", "D"), ("flu", "D")}
        assert set(found(model, "With type 2 diabetes and flu she stayed in bed")) >= expected


def test_unlabelled_texts_teach_what_the_list_misses():
    organs = [a + b for a in ("ren", "hep", "card", "neur", "derm") for b in ("al", "ic", "ine")]
    terms = [f"{organ} {head}" for organ in organs for head in ("cyst", "failure", "tumour")]
    terms += ["gout", "asthma", *(f"familial {term}" for term in terms[::2])]
    things = ["gout", "asthma", "familial gout", "renal cyst", "hepic failure", "no rest", "a fall"]
    texts = [
        f"{who} of ward {n} came in with {thing} and was sent home on the same day."
        for n, (who, thing) in enumerate(itertools.product(["A man", "A girl", "One"] * 9, things))
    ]
    texts = [text for n, text in enumerate(texts) if n < 7 or n % 7 != 2]
    new = "A boy came in with familial asthma, and later with a cough and gout."
    assert [span for span, _ in found(listed({"D": terms}), new)] == ["asthma", "gout"]
    model = SpanTagger(terms={"D": terms}).fit(texts)
    assert [span for span, _ in found(model, new)] == ["familial asthma", "gout"]
    with pytest.warns(UserWarning, match="no term occurs"):
        SpanTagger(terms={"D": terms}).fit(["Nothing here."])

    uncalibrated = SpanTagger(terms={"D": terms}, calibrate=False).fit(texts)
    (raw,), (usual,) = (each.predict(texts[:1])[0] for each in (uncalibrated, model))
    assert raw.confidence > 0.95 and 0.6 < usual.confidence < 0.85


def test_a_list_is_trusted_as_far_as_validation_texts_bear_it_out():
    texts = [f"Case {n} has gout today" for n in range(100, 200)]

    def confidence(n_right):
        spans = [[(13, 17, "D")] if n < n_right else [] for n in range(100)]
        model = SpanTagger(terms={"D": ["gout"]}).fit([], X_val=texts, y_val=spans)
        return model.predict(["gout"])[0][0].confidence

    assert confidence(98) == pytest.approx(0.98, abs=0.02)
    assert confidence(30) == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("kind", ["patterns", "list", "unlabelled", "labelled", "nested"])
def test_every_kind_of_model_answers_every_query_on_awkward_texts(kind, tmp_path):
    texts = [f"In week {n} he had {name}." for n, name in enumerate(["gout", "a flu"] * 4)]
    spans = [[(17, len(text) - 1, "D")] for text in texts]
    if kind == "nested":
        spans = [[*own, (10, own[0][1], "CASE")] for own in spans]
    terms = None if kind == "patterns" else [("gout", "D", 1), ("gout", "X", 2), ("flu", "D", 3)]
    data = {"unlabelled": (texts,), "labelled": (texts, spans), "nested": (texts, spans)}
    SpanTagger(terms=terms, patterns={"MAIL": MAIL}).fit(*data.get(kind, ([],))).save(
        tmp_path / "m"
    )
    model, long = ss.load(tmp_path / "m"), " ".join(texts * 50)
    awkward = ["", " \n", "(", "a\0b", "gout\n\ngout (G)", "a@b.c", long]
    for threshold in None, 0.1:
        together = model.predict(awkward, threshold=threshold)
        for text, own in zip(awkward, together, strict=True):
            (alone,) = model.predict([text], threshold=threshold)
            assert [span[:4] for span in own] == [span[:4] for span in alone]
            assert all(text[span.start : span.end] == span.text for span in own)
    gouts = [span.id for span in model.predict([long])[0] if span.text == "gout"]
    assert gouts == ([] if kind == "patterns" else [1] * 200)
    assert sorted(model.rank_for_labelling(awkward)) == list(range(len(awkward)))
    assert (model.explain(texts[0], 17, 21).log_odds > 0) == (kind != "patterns")
    assert model.explain(texts[0], 0, 2).log_odds < 0


@pytest.mark.parametrize("tokenizer", ["words", r"\w+|\S"])
def test_a_subclass_of_str_is_a_text_like_any_other(tokenizer):
    texts = [f"In week {n} he had {name}." for n, name in enumerate(["gout", "fl\u00adu"] * 2)]
    spans = [[(17, len(text) - 1, "D")] for text in texts]

    def answers(kind):
        given = list(map(kind, texts))
        model = SpanTagger(tokenizer=tokenizer, terms=[(kind("gout"), "D")]).fit(given, spans)
        return model.predict(given), model.explain(given[0], 17, 21)

    assert answers(np.str_) == answers(str)


def test_patterns_win_may_cut_a_token_and_can_forbid():
    texts = [f"{name} wrote to {other}" for name in ("Ivo", "Nora") for other in ("us", "them")]
    spans = [[(0, text.index(" "), "PER")] for text in texts]
    rules = [("MAIL", MAIL), ("YEAR", r"(?<=#)\d\d"), ("O", "Nora")]
    model = SpanTagger(patterns=rules).fit(texts, spans)
    assert model.classes_ == ["MAIL", "PER", "YEAR"]
    assert found(model, "Ivo wrote to #2471") == [("Ivo", "PER"), ("24", "YEAR")]
    assert found(model, "Ivo@oak.example wrote") == [("Ivo@oak.example", "MAIL")]
    assert found(model, "Nora wrote to us") == []
    assert model.explain("Nora wrote", 0, 4).evidence[0].feature == "(pattern) Nora"


def test_a_pattern_that_backtracks_is_stopped(monkeypatch):
    monkeypatch.setattr(patterns, "_SECONDS", 0.05)
    model = SpanTagger(patterns={"X": "(a|aa)+$"}).fit([])
    with pytest.raises(ValueError, match="backtracks"):
        model.predict(["a" * 90 + "!"])
    with pytest.raises(ValueError, match="never ends"):
        SpanTagger(patterns={"X": "(?R)"}).fit([])


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("(a", "not a regular"), ("a*", "matches no text"), ("((a{99}){99}){99}", "written out")],
)
def test_a_bad_pattern_is_an_error_with_its_line(tmp_path, pattern, message):
    (tmp_path / "p.tsv").write_text(f"label\tpattern\nA\tb\nB\t{pattern}\n")
    with pytest.raises(ValueError, match=rf"p\.tsv\D+3.*{message}"):
        SpanTagger(patterns=tmp_path / "p.tsv").fit([])


@pytest.mark.parametrize(
    ("name", "content", "label", "id"),
    [
        ("t.txt", "gout, acute\n\n", "D=", None),
        ("t.tsv", "gout, acute\tD\t7\n", "", "7"),
        ("t.tsv", "doid\tName\ttype\n7\tgout, acute\tname\n", "D=", "7"),
        ("t.csv", '\ufefflabel,term\r\nD,"gout, acute"\r\n', "", None),
        ("t.jsonl", '{"term": "gout, acute", "label": "D", "id": 7}\n', "", 7),
    ],
)
def test_files_of_terms(tmp_path, name, content, label, id):
    (tmp_path / name).write_bytes(content.encode())
    assert list(read_terms(f"{label}{tmp_path / name}")) == [ListedTerm("gout, acute", "D", id)]


def test_a_pattern_in_a_file_keeps_its_commas(tmp_path):
    (tmp_path / "p.csv").write_text('label,pattern\nA,\\d{2,3}\nB,"x{1,2}"\n')
    assert [each[:2] for each in read_patterns(tmp_path / "p.csv")] == [
        ("A", r"\d{2,3}"),
        ("B", "x{1,2}"),
    ]


def test_a_model_from_files_and_no_labels(tmp_path):
    files = {"t.tsv": "gout\tD\tG1\n", "p.tsv": f"MAIL\t{MAIL}\n", "u.txt": "He has gout.\nNo.\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    terms, rules, texts = (str(tmp_path / name) for name in files)
    ss.train(terms=terms, patterns=rules, unlabelled=texts, out=tmp_path / "m")
    for name in files:
        (tmp_path / name).unlink()
    (record,) = ss.tag(tmp_path / "m", ["Gout: write to a@b.c"], spans=True, threshold=0.5)
    spans = json.loads(json.dumps(record))["spans"]
    assert [(span["label"], span.get("id")) for span in spans] == [("D", "G1"), ("MAIL", None)]
    with pytest.raises(ValueError, match="terms"):
        ss.train(unlabelled=["He has gout."])
