"""What a span model learns must not depend on accidents of how its texts came."""

import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline

import structseq as ss
from structseq import SpanTagger, runtime
from structseq.data.document import Document, TextSpan
from structseq.data.findings import Findings
from structseq.encoding.tokenizer import Tokenizer
from structseq.spans.examples import examples_of, splitter_of
from structseq.spans.inputs import marked_inputs
from structseq.spans.windows import OVERLAP, join_spans


def corpus(n_texts, seed=0):
    """Two made-up words are a name three times in four after "met", and once after "saw"."""
    rng, texts, spans = np.random.default_rng(seed), [], []
    for _ in range(n_texts):
        name = " ".join("".join(rng.choice(list("abcdefgh"), 5)).title() for _ in range(2))
        verb, chance = [("met", 0.75), ("saw", 0.25)][rng.integers(2)]
        texts.append(f"We {verb} {name} there.")
        spans.append([(7, 18, "PER")] if rng.random() < chance else [])
    return texts, spans


TEXTS, SPANS = corpus(40)
NEW = corpus(30, seed=1)[0]


@pytest.fixture(scope="module")
def model():
    return SpanTagger().fit(TEXTS, SPANS)


def quick(texts, spans):
    return SpanTagger(bonus=0, calibrate=False).fit(texts, spans)


def examples(texts, spans):
    return examples_of(texts, spans, Tokenizer("words"), Findings())


@pytest.mark.parametrize(
    ("texts", "spans"),
    [
        (TEXTS + TEXTS[:15] * 2, SPANS + SPANS[:15] * 2),
        (TEXTS + NEW, SPANS + [None] * len(NEW)),
        (TEXTS, [[(a - 1, b + 1, label) for a, b, label in own] for own in SPANS]),
        (TEXTS, [[{"start": a, "end": b, "label": c} for a, b, c in own] for own in SPANS]),
    ],
    ids=["repeated", "unannotated", "loosely marked", "dicts"],
)
def test_the_same_annotations_give_the_same_model_and_score(model, texts, spans):
    assert SpanTagger().fit(X=texts, y=spans).predict(NEW) == model.predict(NEW)
    assert model.score(X=texts, y=spans) == model.score(TEXTS, SPANS) == 1


def test_a_near_copy_is_not_looked_up_in_its_twins_spans():
    texts = TEXTS + [text.lower() + " " for text in TEXTS]
    X = marked_inputs(examples(texts, SPANS * 2)).X
    assert len(X) == 80 and not any(marks for tokens in X for _, marks in tokens)


@pytest.mark.parametrize("n_texts", [1, 2, 9])
def test_a_few_texts_are_enough_to_calibrate(n_texts):
    texts, spans = corpus(180)
    size, width = 180 // n_texts, len(texts[0]) + 1
    parts = [range(first, first + size) for first in range(0, 180, size)]
    long_texts = [" ".join(texts[n] for n in part) for part in parts]
    shifted = [
        [(a + k * width, b + k * width, c) for k, n in enumerate(part) for a, b, c in spans[n]]
        for part in parts
    ]
    assert splitter_of(examples(long_texts, shifted)).n_units >= 5
    found = SpanTagger().fit(long_texts, shifted).predict([t for t in NEW if "met" in t])
    assert np.mean([span.confidence for own in found for span in own]) == pytest.approx(
        0.7, abs=0.1
    )


def test_every_other_text_is_learnt_a_sentence_at_a_time_but_no_span_is_cut():
    texts = [f"We met Dr. Ivo in {year}. It rained. So we left." for year in (2001, 2002)]
    lengths = list(map(len, marked_inputs(examples(texts, [[(7, 14, "PER")]] * 2)).y))
    assert lengths == [15, 8, 3, 4]


@pytest.mark.parametrize("blank", ["\n\n", "\r\n \r\n", "\u2029"])
@pytest.mark.parametrize(("training", "crosses"), [("", False), ("\n\nBye", False), (None, True)])
def test_a_blank_line_ends_a_span_unless_one_crossed_it_in_training(blank, training, crosses):
    texts, spans = [text + (training or "") for text in TEXTS], [[(7, 18, "PER")]] * len(TEXTS)
    if crosses:
        texts[0], spans[0] = "We met Nora\n\nQuill there.", [(7, 18, "PER")]
    (found,) = quick(texts, spans).predict([f"We met Abcde{blank}Edcba there."])
    assert any(blank in span.text for span in found) == crosses


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r\r\n", "\r"])
def test_one_line_end_is_no_blank_line(line_end):
    model = quick(TEXTS, [[(7, 18, "PER")]] * len(TEXTS))
    ((span,),) = model.predict([f"We met Abcde{line_end}Edcba there."])
    assert span.text == f"Abcde{line_end}Edcba"


@pytest.mark.parametrize("tagger", [ss.ICRF(), ss.CRF(), ss.MEMM(), ss.LogisticRegression()])
def test_one_short_text_gets_the_answer_that_it_gets_in_a_batch(tagger):
    model = SpanTagger(tagger, calibrate=False).fit(TEXTS, [[(7, 18, "PER")]] * len(TEXTS))
    texts = [*NEW, "", "Abcde Edcba", " ".join(NEW[:9]), TEXTS[0][:18], TEXTS[0][7:]]
    together = model.predict(texts)
    assert sum(map(len, together)) > 9
    for text, spans in zip(texts, together, strict=True):
        expected = [(*span[:4], pytest.approx(span.confidence)) for span in spans]
        assert model.predict([text]) == [expected]


def test_texts_between_blank_lines_are_tagged_as_they_are_alone(model):
    alone = [span[2:] for own in model.predict(NEW) for span in own]
    assert [span[2:] for span in model.predict(["\n\n".join(NEW)])[0]] == alone != []


def test_a_bonus_changes_without_a_refit_and_keeps_the_confidences(tmp_path):
    model = SpanTagger().fit(TEXTS, SPANS)
    usual = model.predict(NEW)
    more = model.set_params(bonus=model.bonus_ + 3).predict(NEW)
    assert {span for own in usual for span in own} < {span for own in more for span in own}
    model.save(tmp_path / "model")
    assert runtime.load(tmp_path / "model").predict(NEW) == more
    assert ss.load(tmp_path / "model").set_params(bonus="auto").predict(NEW) == usual
    local = SpanTagger(ss.MEMM(), calibrate=False).fit(TEXTS, SPANS)
    with pytest.raises(ValueError, match="bonus acts on"):
        local.set_params(bonus=2).predict(NEW)


@pytest.mark.parametrize(("min_count", "is_stored"), [(1, True), (2, False)])
def test_min_count_prunes_every_stored_word(tmp_path, min_count, is_stored):
    text = "We met Zyxwv-Quorn (ZQ) there, and ZQ met ZQ."
    model = SpanTagger(ss.ICRF(min_count=min_count), calibrate=False)
    model.fit([*TEXTS, text, text], SPANS + [[(7, 18, "PER")]] * 2).save(tmp_path / "model")
    stored = (tmp_path / "model").read_bytes().lower()
    assert (b"zyxw" in stored) == (b"quorn" in stored) == is_stored


def test_min_count_keeps_what_copies_in_lower_case_teach():
    model = SpanTagger(ss.ICRF(min_count=2), bonus=0, calibrate=False).fit(TEXTS, SPANS)
    assert "caseless word=met" in model.tagger_.attributes_


def mean_confidence(model, texts, _):
    return np.mean([span.confidence for own in model.predict(texts) for span in own])


def test_it_works_in_scikit_learns_tools(model):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"text": TEXTS, "spans": SPANS}, index=range(40, 0, -1))
    assert model.predict(frame[["text"]]) == model.predict(TEXTS)
    with pytest.raises(TypeError, match="2 columns"):
        model.predict(frame)
    fresh = SpanTagger(bonus=0, calibrate=False)
    found = cross_val_predict(fresh, frame[["text"]], frame["spans"], cv=2)
    assert list(found[:20]) == quick(TEXTS[20:], SPANS[20:]).predict(TEXTS[:20])
    search = GridSearchCV(fresh, {"tagger__c2": [1e6, 0.1]}, cv=2, scoring=mean_confidence)
    search.fit(TEXTS, [[(7, 18, "PER")]] * len(TEXTS))
    assert search.best_estimator_.tagger_.c2 == 0.1 and fresh.tagger is None
    with sklearn.config_context(enable_metadata_routing=True):
        assert make_pipeline(fresh).fit(TEXTS, SPANS).score(TEXTS, SPANS) == 1


def test_a_text_counts_in_the_score_by_its_weight(model):
    text = TEXTS[SPANS.index([(7, 18, "PER")])]
    truths = [[(7, 18, "PER")], [(0, 2, "PER")]]
    assert model.score([text] * 2, truths, sample_weight=[3, 1]) == 0.75


def test_windows_are_joined_though_their_spans_overlap():
    text, tokens = "x" * 1000, np.arange(1000)

    def window(first, stop, *spans):
        found = [TextSpan(a, b, label, text[a:b], 1.0) for a, b, label in spans]
        return Document(text, tokens[first:stop], tokens[first:stop] + 1), found

    shared = [(440, 560, "b"), (495, 505, "c"), (500, 510, "c")]
    left = window(0, 400 + OVERLAP, (10, 600, "a"), (20, 30, "b"), *shared)
    right = window(400, 1000, (400, 900, "a"), *shared, (700, 710, "b"))
    expected = [(10, 900, "a"), (20, 30, "b"), *shared, (700, 710, "b")]
    assert [span[:3] for span in join_spans(left[1], [right], disjoint=False)] == expected


def test_token_marginals_cover_a_long_text_once():
    model = quick(TEXTS, SPANS)
    text = " ".join(TEXTS * 20)
    (found,) = model._fitted.token_marginals([text])
    assert found.document.words() == Tokenizer("words").split(text).words()
    (spans,) = model.predict([text])
    firsts = found.document.starts.searchsorted([span.start for span in spans])
    assert found.inside[firsts].min() > 0.1 > found.inside[::6].max()


def test_the_last_fit_starts_from_a_fold_and_ends_where_a_fit_from_zero_does():
    def history(**settings):
        model = SpanTagger(**settings).set_params(tagger__tol=1e-8).fit(TEXTS, SPANS)
        return [step["objective"] for step in model.tagger_.history_]

    from_fold, from_zero = history(), history(bonus=0)
    assert from_fold[0] < from_zero[0] / 2
    assert from_fold[-1] == pytest.approx(from_zero[-1], rel=1e-6)
