"""Inside spaCy, the spans are those of the model alone."""

import os
import pickle
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import numpy as np
import pytest

import structseq

spacy = pytest.importorskip("spacy")

# spaCy makes one token of "ref_Nora", and one of "林小禾在青川".
MARKED = {
    "Nora Quill left Oakmere.  Then ref_Nora came": [
        (0, 10, "PER"),
        (16, 23, "LOC"),
        (35, 39, "PER"),
    ],
    "林小禾在青川 today": [(0, 3, "PER"), (4, 6, "LOC")],
    "nobody came": [],
    "": [],
}
TEXTS = list(MARKED)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    settings = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    target = settings["project"]["entry-points"]["spacy_factories"]["structseq"]
    EntryPoint("structseq", target, "spacy_factories").load()
    path = tmp_path_factory.mktemp("spacy") / "names.model"
    records = [{"text": text, "spans": spans} for text, spans in MARKED.items() if text] * 4
    structseq.train(records, tokenizer=r"[A-Za-z]+|\S", out=path)
    return path


@pytest.fixture
def expected(saved):
    found = structseq.load(saved).predict(TEXTS)
    assert [[span[:3] for span in spans] for spans in found] == list(MARKED.values())
    return [[(*span[:4], pytest.approx(span.confidence)) for span in spans] for spans in found]


def pipeline(model, *before, **config):
    nlp = spacy.blank("xx")
    for name in before:
        nlp.add_pipe(name)
    nlp.add_pipe("structseq", config={"model": str(model), **config})
    return nlp


def described(spans):
    return [(s.start_char, s.end_char, s.label_, s.text, s._.confidence) for s in spans]


def test_entities_have_the_models_offsets(saved, expected):
    nlp = pipeline(saved)
    assert len(nlp.make_doc(TEXTS[1])) == 2
    assert [described(nlp(text).ents) for text in TEXTS] == expected
    docs = list(nlp.pipe(TEXTS, batch_size=3, n_process=2))
    assert [described(doc.ents) for doc in docs] == expected
    assert [doc.text for doc in docs] == TEXTS
    assert set(nlp.pipe_labels["structseq"]) == {"LOC", "PER"}


def test_a_terms_id_is_the_entitys(tmp_path):
    structseq.train(terms=[("Oakmere", "LOC", "Q1")], out=tmp_path / "model")
    assert [ent.kb_id_ for ent in pipeline(tmp_path / "model")("to Oakmere").ents] == ["Q1"]


def test_a_saved_pipeline_needs_no_other_file(saved, expected, tmp_path):
    (copy := tmp_path / "copy").write_bytes(saved.read_bytes())
    nlp = pipeline(copy, spans_key="sc")
    os.remove(copy)
    nlp.to_disk(tmp_path / "nlp")
    from_bytes = spacy.blank("xx").from_config(nlp.config).from_bytes(nlp.to_bytes())
    for again in spacy.load(tmp_path / "nlp"), from_bytes, pickle.loads(pickle.dumps(nlp)):
        assert [described(doc.spans["sc"]) for doc in again.pipe(TEXTS)] == expected
    with pytest.raises(ValueError, match="there is no model at"):
        pipeline(copy)("text")


def test_what_earlier_components_found_survives_a_split(saved):
    nlp = pipeline(saved, "sentencizer")
    doc = nlp.get_pipe("sentencizer")(nlp.make_doc(TEXTS[0]))
    doc.spans["verbs"] = [doc.char_span(40, 44, "VERB")]
    doc.ents = [doc.char_span(5, 10, "PEN"), doc.char_span(40, 44, "VERB")]
    sentences = [sentence.text for sentence in doc.sents]
    nlp.get_pipe("structseq")(doc)
    assert [sentence.text for sentence in doc.sents] == sentences
    assert [(span.text, span.label_) for span in doc.spans["verbs"]] == [("came", "VERB")]
    assert [ent.text for ent in doc.ents] == ["Nora Quill", "Oakmere", "Nora", "came"]


def test_the_pieces_of_a_token_are_annotated_as_it_was(saved):
    nlp = pipeline(saved)
    given = {"tags": ["X", "VBD"], "pos": ["X", "VERB"], "ents": ["O", "B-ACT"]}
    doc = spacy.tokens.Doc(nlp.vocab, TEXTS[1].split(), sent_starts=[True, True], **given)
    nlp.get_pipe("structseq")(doc)
    assert [sentence.text for sentence in doc.sents] == TEXTS[1].split()
    assert [(token.tag_, token.pos_) for token in doc] == [("X", "X")] * 3 + [("VBD", "VERB")]


def test_a_parse_survives_a_split(saved):
    nlp = pipeline(saved)
    doc = spacy.tokens.Doc(nlp.vocab, TEXTS[1].split(), heads=[1, 1], deps=["nsubj", "ROOT"])
    nlp.get_pipe("structseq")(doc)
    assert [(token.head.i, token.dep_) for token in doc] == [
        (3, "nsubj"), (0, "dep"), (0, "dep"), (3, "ROOT")
    ]  # fmt: skip
    assert len(list(doc.sents)) == 1


def test_each_token_keeps_its_row_of_the_tensor(saved):
    nlp = pipeline(saved)
    doc = nlp.make_doc(TEXTS[1])
    doc.tensor = np.float32([[1], [2]])
    assert nlp(doc).tensor.tolist() == [[0], [0], [0], [2]]


def test_an_entity_does_not_get_the_id_of_one_that_it_replaces(saved):
    nlp = pipeline(saved, "entity_ruler")
    patterns = [{"label": "X", "pattern": word, "id": word} for word in ("Nora", "came")]
    nlp.get_pipe("entity_ruler").add_patterns(patterns)
    assert [ent.id_ for ent in nlp(TEXTS[0]).ents] == ["", "", "", "came"]


@pytest.mark.parametrize(("spans_key", "name"), [(None, "ents"), ("sc", "spans_sc")])
def test_spacy_evaluates_it(saved, spans_key, name):
    nlp, truth = pipeline(saved, spans_key=spans_key), [(0, 10, "PER")]
    annotations = {"entities": truth, "spans": {"sc": truth}}
    doc = nlp.make_doc("Nora Quill left Oakmere.")
    scores = nlp.evaluate([spacy.training.Example.from_dict(doc, annotations)])
    assert (scores[f"{name}_p"], scores[f"{name}_r"]) == pytest.approx((0.5, 1))
