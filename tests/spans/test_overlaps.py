"""Nested spans, every span above a threshold, and the reasons for a span."""

import itertools
from collections import Counter

import numpy as np
import pytest

import structseq as ss
from structseq import SpanTagger, runtime
from structseq.model.runs import ScoredSpans
from structseq.spans import nested

NAMES = "Ivo", "Tam", "Eli", "Ada"
TEXTS = [f"We met {a} of {b} Hall today" for a in NAMES for b in ("Oak", "Elm", "Ash")]
# A label inside itself, one range with two labels, and two spans that cross.
NESTED = [(7, 22, "PER"), (7, 10, "PER"), (14, 22, "LOC"), (14, 22, "ORG"), (18, 28, "X")]


@pytest.fixture(scope="module")
def unsure():
    rng = np.random.default_rng(0)
    choices = [[], [(7, 10, "A")], [(7, 22, "A")], [(7, 10, "B"), (14, 22, "A")], [(3, 13, "B")]]
    spans = [choices[k] for k in rng.integers(len(choices), size=len(TEXTS) * 4)]
    return SpanTagger(ss.ICRF(c2=1), bonus=0, calibrate=False).fit(TEXTS * 4, spans)


def test_spans_overlap_if_they_did_in_training(tmp_path, recwarn):
    model = SpanTagger().fit(TEXTS, [NESTED] * len(TEXTS))
    model.save(tmp_path / "m")
    for each in model, runtime.load(tmp_path / "m"):
        (found,) = each.predict(["We met Ada of Fir Hall today"])
        assert sorted(span[:3] for span in found) == sorted(NESTED)
    assert model.score(TEXTS, [NESTED] * len(TEXTS)) == 1 and not recwarn
    assert model.explain(TEXTS[0], 7, 10).log_odds > 0


def test_a_nested_span_is_likelier_if_its_words_are_one_elsewhere_in_the_text():
    model = SpanTagger(bonus=0, calibrate=False).fit(TEXTS, [NESTED[:3]] * len(TEXTS))
    texts = [f"We met {name} of Oak Hall today and so then Uma ran" for name in ("Uma", "Una")]
    same, other = (
        next(span.confidence for span in spans if span[:3] == (41, 44, "PER"))
        for spans in model.predict(texts, threshold=1e-6)
    )
    assert same / (1 - same) > 5 * other / (1 - other)
    assert model.predict(["", "."], threshold=0.9) == [[], []]


def test_spans_cross_or_share_a_range_only_if_they_did_in_training():
    assert nested.form_trees([NESTED[:3]])
    assert not nested.form_trees([NESTED[:4]]) and not nested.form_trees([NESTED[::4]])
    rows = [(0, 9, 0, 0.6), (0, 3, 0, 0.9), (2, 5, 0, 0.8), (4, 7, 0, 0.7), (4, 7, 1, 0.6)]
    kept = nested._without_clashes(ScoredSpans(*map(np.array, zip(*rows, strict=True))))
    assert list(zip(*kept, strict=True)) == [rows[0], rows[1], rows[3]]


def test_overlap_can_be_turned_off():
    with pytest.warns(UserWarning, match="overlap a longer"):
        model = SpanTagger(overlap=False).fit(TEXTS, [NESTED] * len(TEXTS))
    assert [span[:3] for span in model.predict(TEXTS)[0]] == [(7, 22, "PER")]


def labellings(model, text):
    """Every set of spans that do not overlap, with its probability."""
    document = model._fitted._tokenizer.split(text)
    tokens = model._fitted.finder.form.tokens([document])
    every = list(itertools.product(model.tagger_.classes_, repeat=len(document)))
    chances = np.exp(model.tagger_.log_likelihood(tokens * len(every), every))
    return [
        ({(document.starts[a], document.stops[b - 1], c) for c, a, b in spans_of(y)}, chance)
        for y, chance in zip(every, chances, strict=True)
        if chance
    ]


def spans_of(tags):
    return [(span.type, span.start, span.stop) for span in ss.metrics.spans(tags)]


@pytest.mark.parametrize("threshold", [0.3, 0.02, 1e-4])
def test_a_threshold_gives_the_spans_whose_labellings_add_up_to_it(unsure, threshold):
    text, marginals = "Ivo of Oak Hall", Counter()
    for spans, chance in labellings(unsure, text):
        marginals.update(dict.fromkeys(spans, chance))
    expected = {span: chance for span, chance in marginals.items() if chance >= threshold}
    (found,) = unsure.predict([text], threshold=threshold)
    assert {span[:3]: span.confidence for span in found} == pytest.approx(expected, rel=1e-4)
    assert threshold > 0.1 or len(found) > 3


def test_a_threshold_for_one_label_leaves_the_others_as_they_were(unsure):
    usual, low, mixed = (unsure.predict(TEXTS, threshold=t)[0] for t in (None, 0.01, {"B": 0.01}))
    assert set(mixed) == {s for s in usual if s.label == "A"} | {s for s in low if s.label == "B"}
    for bad in 0, 1.5, {"C": 0.5}:
        with pytest.raises(ValueError, match="threshold"):
            unsure.predict(TEXTS, threshold=bad)


@pytest.mark.parametrize("span", [(0, 3, "A"), (0, 15, "A"), (4, 10, "B")])
def test_an_explanation_sets_the_best_labelling_with_a_span_against_the_best_without(unsure, span):
    text = "Ivo of Oak Hall"
    every = labellings(unsure, text)
    having, lacking = (max(p for own, p in every if (span in own) == has) for has in (True, False))
    why = unsure.explain(text, *span)
    assert why.log_odds == pytest.approx(np.log(having / lacking), abs=1e-4)
    assert sum(each.weight for each in why.evidence) == pytest.approx(why.log_odds, abs=1e-4)
    with pytest.raises(ValueError, match="does not begin and end"):
        unsure.explain(text, 1, 3)
