"""`SpanTagger`, its tokeniser, and the probability of a span."""

import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from samples import QUICK_RBM
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

import structseq as ss
from structseq import SpanTagger, runtime
from structseq.data.document import DoubtfulSpan
from structseq.data.findings import Findings
from structseq.encoding.extraction import field_of
from structseq.encoding.plain import INVISIBLE
from structseq.encoding.tokenizer import Tokenizer
from structseq.features import WordFeatures
from structseq.model.runs import Marking
from structseq.spans import windows
from structseq.spans.examples import examples_of
from structseq.spans.inputs import marked_inputs

NAMES = ["Nora Quill", "Ivo", "Zoe\u0308 O'Dell", "Tam Lin-Oak"]
PLACES = ["Oakmere", "Port Sorrel", "東京"]
AWKWARD = st.text(
    st.sampled_from([*"aZ7 .-'#\r\n\t\u00a0\u0301\u200d\ufe0f\u0600👩💻🇫🇷東กำ한\u1100\u1161ßकि्"]),
    max_size=25,
)


def sentence(name, place, opening="😀 "):
    text = f"{opening}{name} went to {place}, by train."
    at = text.index(place)
    return text, [(len(opening), len(opening + name), "PER"), (at, at + len(place), "LOC")]


TEXTS, SPANS = zip(*(sentence(n, p) for n in NAMES for p in PLACES), strict=True)


@pytest.fixture(scope="module")
def model():
    return SpanTagger().fit(TEXTS, SPANS)


def offsets(found):
    return [[span[:3] for span in spans] for spans in found]


@pytest.mark.parametrize(
    ("rule", "tokens"),
    [
        ("words", "Zoe\u0308 ' s IL - 2 , 3 . 5 東 京 👩\u200d💻 # tag"),
        ("compounds", "Zoe\u0308 's IL-2 , 3.5 東 京 👩\u200d💻 #tag"),
        ("whitespace", "Zoe\u0308's IL-2, 3.5 東京👩\u200d💻 #tag"),
        ("[A-Za-z]+", "Zoe\u0308 s IL tag"),
    ],
)
def test_tokens(rule, tokens):
    text = "Zoe\u0308's IL-2,\r\n3.5 東京👩\u200d💻 #tag"
    assert Tokenizer(rule).split(text).words() == tokens.split(" ")


@pytest.mark.parametrize("rule", ["words", "compounds", "whitespace", "characters", r"\S"])
@given(text=AWKWARD)
def test_tokens_are_whole_graphemes_and_lose_only_white_space(rule, text):
    document = Tokenizer(rule).split(text)
    hidden = [match.start() for match in INVISIBLE.finditer(text)]
    visible = "".join(character for at, character in enumerate(text) if at not in hidden)
    starts, stops = (at - np.searchsorted(hidden, at) for at in (document.starts, document.stops))
    assert {*starts, *stops} <= {0, *(match.end() for match in regex.finditer(r"\X", visible))}
    words = [visible[start:stop] for start, stop in zip(starts, stops, strict=True)]
    assert "".join("".join(words).split()) == "".join(visible.split())


@given(opening=AWKWARD)
def test_offsets_index_the_given_string(model, opening):
    text, spans = sentence("Nora Quill", "Oakmere", opening + "\r\n😀 ")
    (found,) = model.predict([text])
    assert set(spans) <= {span[:3] for span in found}
    assert all(text[span.start : span.end] == span.text for span in found)


@pytest.mark.parametrize(
    "tagger",
    [
        ss.LogisticRegression(),
        ss.MEMM(),
        ss.CRF(features=WordFeatures()),
        ss.HRF(10, n_init=1, c2=0.01),
        ss.RBMCRF(**QUICK_RBM),
    ],
    ids=lambda tagger: type(tagger).__name__,
)
def test_any_tagger_can_be_wrapped(tagger):
    before = repr(tagger)
    wrapped = SpanTagger(tagger, calibrate=False).fit(TEXTS, SPANS)
    assert wrapped.score(TEXTS, SPANS) > 0.9 and repr(tagger) == before
    assert all(0 < span.confidence <= 1 for span in wrapped.predict(TEXTS)[0])


def test_it_is_an_estimator_that_is_saved_whole(model, tmp_path):
    texts = [*TEXTS, "", " \n"]
    model.save(tmp_path / "m")
    for again in ss.load(tmp_path / "m"), runtime.load(tmp_path / "m"):
        assert again.predict(texts) == model.predict(texts) and again.classes_ == ["LOC", "PER"]
    assert pickle.loads(pickle.dumps(model)).predict(texts) == model.predict(texts)
    code = "import sys, structseq.runtime as r; r.load(sys.argv[1]).predict(['Ivo went'])\n"
    code += "assert not {'scipy', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, tmp_path / "m"], check=True)
    search = GridSearchCV(SpanTagger(ss.ICRF()), {"tagger__c2": [1e6, 0.1]}, cv=2)
    assert search.fit(TEXTS, SPANS).best_params_ == {"tagger__c2": 0.1}


@pytest.mark.parametrize("labels", ["abc", ["O", "B-x", "I-x"], ["O", "B-x", "E-x", "S-x"]])
@pytest.mark.parametrize(
    "tagger",
    [ss.CRF(c2=0.1), ss.MEMM(), ss.ICRF(field_states=True), ss.LogisticRegression()],
    ids=lambda tagger: type(tagger).__name__,
)
def test_a_spans_probability_is_the_sum_over_the_labellings_that_have_it(tagger, labels):
    rng, labels = np.random.default_rng(0), list(labels)
    X = list(rng.normal(size=(8, 5, 3)))
    fitted = tagger.fit(X, rng.choice(labels, (8, 5)).tolist())._fitted_model()

    def spans_of(y):
        if labels[0] == "O":
            return {(span.start, span.stop) for span in ss.metrics.spans(y)}
        return set(itertools.pairwise([0, *(t for t in range(1, 5) if y[t] != y[t - 1]), 5]))

    everything = list(itertools.product(labels, repeat=5))
    expected = []
    for x, best in zip(X[:3], tagger.predict(X[:3]), strict=True):
        chances = np.exp(tagger.log_likelihood([x] * len(everything), everything))
        for a, b in sorted(spans_of(best)):
            has = [y[a:b] == tuple(best[a:b]) and (a, b) in spans_of(y) for y in everything]
            expected.append(chances[has].sum())
    rows, marking = fitted.vectorizer.encode(X[:3]), Marking(fitted.classes_)
    posterior = fitted.posterior(rows)
    best = posterior.best()
    found = marking.probabilities(posterior, best, marking.runs(best, rows.batch), rows.batch)
    assert len(expected) > 2
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_calibration_corrects_a_margin_and_changes_no_span():
    rng = np.random.default_rng(0)
    texts = [f"we saw {name} there" for name in rng.choice(["Ivo", "Tam"], 500)]
    spans = [[(7, 10, "PER")] if rng.random() < 0.7 else [] for _ in texts]
    found = [
        SpanTagger(ss.ICRF(margin=5), calibrate=calibrate).fit(texts, spans).predict(texts[:1])
        for calibrate in (False, "auto")
    ]
    assert offsets(found[0]) == offsets(found[1])
    assert found[0][0][0].confidence > 0.9
    assert found[1][0][0].confidence == pytest.approx(0.7, abs=0.05)


def test_a_long_text_gives_the_spans_of_its_parts(model):
    text, expected = "", []
    for part, spans in zip(TEXTS * 60, SPANS * 60, strict=True):
        expected += [(start + len(text), end + len(text), label) for start, end, label in spans]
        text += part + " "
    assert len(Tokenizer("words").split(text)) > 3 * windows.WINDOW
    assert offsets(model.predict([text])) == [expected]
    assert SpanTagger().fit([text], [expected]).score(TEXTS, SPANS) == 1


def test_a_span_longer_than_a_window_is_not_cut():
    texts = [f"see {'ha ' * n}ha now" for n in range(12)]
    fitted = SpanTagger().fit(texts, [[(4, len(text) - 4, "laugh")] for text in texts])
    text = f"see {'ha ' * 2 * windows.WINDOW}ha now"
    assert offsets(fitted.predict([text])) == [[(4, len(text) - 4, "laugh")]]


def test_spans_that_do_not_fit_are_reported_and_count_as_missed():
    text = "Nora Quill left Oakmere and Port Sorrel"
    spans = [(0, 10, "PER"), (0, 4, "FIRST"), (16, 19, "LOC"), DoubtfulSpan(28, 39, "LOC")]
    with pytest.warns(UserWarning) as caught:
        fitted = SpanTagger(overlap=False).fit([text] * 3, [spans] * 3)
    messages = " ".join(str(each.message) for each in caught)
    assert "cut a token: 1 (text 0, 'Oak'" in messages and "earlier one: 1" in messages
    (found,) = offsets(fitted.predict([text]))
    assert found[:2] == [(0, 10, "PER"), (16, 23, "LOC")]
    assert fitted.score([text], [spans]) == pytest.approx(2 / (len(found) + 4))


def test_a_model_that_saw_only_whole_spans_tags_any_length():
    fitted = SpanTagger().fit(["東京大阪"], [[(0, 2, "word"), (2, 4, "word")]])
    assert offsets(fitted.predict(["東", "東京"])) == [[], [(0, 2, "word")]]


@pytest.mark.parametrize(
    ("texts", "spans", "error", "message"),
    [
        ("Ivo", [[]], TypeError, "list of strings"),
        ([["Ivo"]], [[]], TypeError, "not a string"),
        (["Ivo"], [(0, 3, "PER")], TypeError, "has the span 0"),
        (["Ivo"], [[(0, 4, "PER")]], ValueError, "3 characters"),
        (["Ivo"], [[(2, 2, "PER")]], ValueError, "after its start"),
        (["Ivo"], [[], []], ValueError, "1 texts and 2"),
        (["Ivo"], [[]], ValueError, "no span"),
    ],
)
def test_bad_input(texts, spans, error, message):
    fresh = SpanTagger()
    with pytest.raises(error, match=message):
        fresh.fit(texts, spans)
    with pytest.raises(NotFittedError):
        fresh.predict(["Ivo"])


@pytest.mark.parametrize(("rule", "message"), [("word", "mean 'words'"), ("(", "not a regular")])
def test_bad_tokenizer(rule, message):
    with pytest.raises(ValueError, match=message):
        SpanTagger(tokenizer=rule).fit(TEXTS, SPANS)


def test_a_bonus_finds_spans_that_are_less_likely_than_not():
    rng = np.random.default_rng(0)
    texts = ["we saw Ivo there"] * 300
    spans = [[(7, 10, "PER")] if rng.random() < 0.3 else [] for _ in texts]
    assert SpanTagger(bonus=0, calibrate=False).fit(texts, spans).predict(texts[:1]) == [[]]
    ((span,),) = SpanTagger().fit(texts, spans).predict(texts[:1])
    assert span.text == "Ivo" and span.confidence == pytest.approx(0.3, abs=0.06)


def test_training_texts_are_not_looked_up_in_their_own_spans():
    texts, spans = ["Port Sorrel", "port sorrel!", "Ivo"], [[(0, 11, "L")], [], [(0, 3, "P")]]
    X, _, _, form = marked_inputs(examples_of(texts, spans, Tokenizer("words"), Findings()))
    assert [[mark for _, mark in tokens] for tokens in X] == [["", ""], ["B2 L", "E2 L", ""], [""]]
    assert form.known.marks(field_of([["ivo", "Port", "IVO"]])).between(0, 3) == ["S P", "", ""]


def test_a_line_end_is_a_space_unless_training_showed_otherwise(model):
    spaced, broken = (model.predict([f"Ivo went to{gap}Oakmere, by train."]) for gap in " \n")
    assert spaced == broken
    texts = ["to\nOakmere now", "to Oakmere now"] * 3
    fitted = SpanTagger().fit(texts, [[(3, 10, "LOC")], []] * 3)
    assert offsets(fitted.predict(texts[:2])) == [[(3, 10, "LOC")], []]
