"""Raw text: the compiled tokeniser and phrases against plain definitions, and text as typed."""

import unicodedata

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from structseq import ICRF, SpanTagger
from structseq.data.examples import Examples
from structseq.data.packed import PackedSequences
from structseq.encoding.caseless import with_caseless_copies
from structseq.encoding.extraction import field_of
from structseq.encoding.known import KnownSpans
from structseq.encoding.phrases import LabelledPhrases, Phrases
from structseq.encoding.plain import plain_form
from structseq.encoding.tokenizer import RULES, UNSPACED, Tokenizer
from structseq.features import ReferenceFeatures, TextFeatures, WordFeatures
from structseq.taggers.features import with_copies_for

JOINS = r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]"
LETTER = rf"[\p{{L}}--{UNSPACED}]"
IN_WORD = rf"[{LETTER}{JOINS}\u00ad]"
ALPHANUMERIC = rf"[{LETTER}\d]"
OPENS = rf"(?:{ALPHANUMERIC}|[#@](?={ALPHANUMERIC})|(?<={IN_WORD})['\u2019](?={LETTER}))"
CONTINUES = rf"[{IN_WORD}\d_]|[-.&/](?={ALPHANUMERIC})|(?<=\d)[,:](?=\d)"
VISIBLE = rf"(?:(?=\S|\p{{Zs}}{JOINS})\X)"
PATTERNS = {
    "words": rf"(?:{LETTER}{IN_WORD}*(?={LETTER})|\d+(?=\d))?{VISIBLE}",
    "compounds": rf"(?:{OPENS}(?:{CONTINUES})*(?={ALPHANUMERIC}))?{VISIBLE}",
    "whitespace": rf"{VISIBLE}++",
    "characters": VISIBLE,
}
CHARACTERS = "aaZ77 .,-'_#\r\n\t\xa0\xad\u2019\u0301\u200b\u200d"
CHARACTERS += "\ufe0f\u0600👩💻🇫🇷東กำ한\u1100\u1161ßकि्\ud800"
AWKWARD = st.text(st.sampled_from(CHARACTERS), max_size=25)


def full_width(text):
    return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)


TYPINGS = {
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "soft hyphens": "\xad".join,
    "spaces without width": "\u200b".join,
    "joiners": lambda text: "\u200d".join(text).replace("\u200d ", "\u2060\u200c "),
    "marks of direction": lambda text: "\ufeff" + text.replace(" ", "\u200e \u200f"),
    "full width": full_width,
    "curly": lambda text: text.replace("'", "\u2019").replace("-", "\u2011"),
}
each_typing = pytest.mark.parametrize("typed", TYPINGS.values(), ids=list(TYPINGS))
SENTENCE = "Zoé O'Dell's IL-22 (IL) left Müller, 3.5 한국 #tag"


@pytest.mark.parametrize("rule", RULES)
@given(text=AWKWARD)
def test_the_first_tokenizer_cuts_as_its_pattern(rule, text):
    document = Tokenizer(rule, version=1).split(text)
    matches = regex.finditer(PATTERNS[rule], text, regex.VERSION1)
    assert list(zip(document.starts, document.stops, strict=True)) == [m.span() for m in matches]


@pytest.mark.parametrize("rule", ["words", r"\S"])
@given(text=AWKWARD, size=st.integers(2, 5))
def test_windows_hold_every_token(rule, text, size):
    first, *later = (window.words() for window in Tokenizer(rule).windows(text, size, 1))
    assert first + [w for words in later for w in words[1:]] == Tokenizer(rule).split(text).words()


@each_typing
@pytest.mark.parametrize("rule", RULES)
def test_a_text_is_cut_as_its_plain_form(rule, typed):
    words = Tokenizer(rule).split(typed(SENTENCE)).words()
    assert list(map(plain_form, words)) == Tokenizer(rule).split(SENTENCE).words()


@each_typing
@pytest.mark.parametrize("extractor", [WordFeatures(), TextFeatures(), ReferenceFeatures()])
def test_a_word_has_the_attributes_of_its_plain_form(extractor, typed):
    words = SENTENCE.split()
    assert extractor.transform([list(map(typed, words))]) == extractor.transform([words])


@pytest.mark.parametrize("word", ["می\u200cروم", "क्\u200dष", "👩\u200d💻"])
def test_joiners_stay_where_they_change_a_word(word):
    assert plain_form(word) == word and Tokenizer("words").split(word).words() == [word]


@each_typing
def test_spans_are_the_same_and_index_the_text_as_typed(typed):
    names = ["Zoé O'Dell", "Tam Lin-Oak", "Ivo Müller"]
    texts = [f"We met {name} at {hour}." for name in names for hour in (9, 11)]
    model = SpanTagger().fit(texts, [[(7, text.index(" at "), "PER")] for text in texts])
    text = typed("They met Zoé O'Dell at 10.")
    (plain,), (span,) = model.predict([plain_form(text), text])
    assert plain_form(text[span.start : span.end]) == plain.text == "Zoé O'Dell"
    assert span.confidence == plain.confidence


def people(n):
    """Sentences in which a capital marks a name, and the words around it do so less well."""
    rng = np.random.default_rng(n)
    X, y = [], []
    for _ in range(n):
        name = "".join(rng.choice(list("bdklmaeiou"), 5))
        verb = rng.choice(["met", "saw", "bought"], p=[0.45, 0.1, 0.45])
        is_name = verb == "met" or (verb == "saw" and rng.random() < 0.5)
        X.append(["We", str(verb), name.title() if is_name else name, "today"])
        y.append(["O", "O", "B-PER" if is_name else "O", "O"])
    return X, y


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_a_tagger_for_any_case_goes_by_context_only_where_there_is_no_case(case):
    model = ICRF(features=WordFeatures(any_case=True), c2=0.1).fit(*people(200))
    cased = [["We", "saw", "Yxw", "today"], ["We", "saw", "yxw", "today"]]
    caseless = [list(map(case, ["we", verb, "yxw", "today"])) for verb in ("met", "bought")]
    assert [labels[2] for labels in model.predict(cased + caseless)] == ["B-PER", "O"] * 2
    assert model.predict_marginals(caseless[:1])[0][2].max() > 0.9


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_a_known_span_is_found_in_one_case(case):
    known = KnownSpans.of([(["WHO"], "ORG")])
    words = field_of([["Ask", "who"], ["Ask", "WHO"], [case("ask"), case("who")]])
    assert known.marks(words).between(0, 6)[1::2] == ["", "S ORG", "S ORG"]


def test_copies_in_lower_case_stay_with_their_originals():
    X = [[("Ivo", "NNP")], [("ivo", "NN")], [("IVO", "NN")], [("Oak", "NN"), ("東", "X")]]
    examples = with_caseless_copies(Examples(X, [[1], [2], [3], [4, 5]], [1, 2, 3, 4]))
    assert list(examples.X)[4:] == [[("ivo", "NNP")], [("oak", "NN"), ("東", "X")]]
    assert (list(examples.y)[4:], examples.weights[4:]) == ([[1], [4, 5]], [1, 4])
    assert examples.groups[4:] == [examples.groups[0], examples.groups[3]]
    with pytest.raises(ValueError, match="X has 4 sequences and y has 1"):
        ICRF(features=WordFeatures(any_case=True)).fit(X, [[1]])


def test_a_token_learns_from_the_rest_of_its_text():
    tokens = [" Wilson", " disease", " (", "WD", "2", ")", ":", " wd", " or", " WD", " 东", "东"]
    names = TextFeatures().transform([tokens])[0]
    assert "long form=first" in names[0] and "long form=later" in names[1]
    assert {"written=wd0", "written shape=Xd"} <= {*names[3]} & {*names[4]}
    assert {"stands for=wilson", "also lower case", "once after=("} <= {*names[9]}
    assert "same as[1]" in names[10] and "same as[-1]" in names[11]


KEYS = st.lists(st.sampled_from(["a", "b", "é", ""]), max_size=6)


@given(st.lists(KEYS.filter(len), max_size=6), st.lists(KEYS, max_size=3))
def test_phrases_are_found_wherever_they_stand(phrases, sequences):
    expected, marks, offset = [], [], 0
    for keys in sequences:
        own = [set() for _ in keys]
        for first in range(len(keys)):
            for stop in range(first + 1, len(keys) + 1):
                if keys[first:stop] in phrases:
                    number, length = phrases.index(keys[first:stop]), min(stop - first, 4)
                    expected.append((offset + first, offset + stop, number))
                    inside = ["I"] * (stop - first - 2)
                    places = ["S"] if length == 1 else [f"B{length}", *inside, f"E{length}"]
                    for t, place in enumerate(places, first):
                        own[t].add(f"{place} {number % 2}")
        marks.append(["\t".join(sorted(each)) for each in own])
        offset += len(keys)
    joined, labels = list(map("\0".join, phrases)), [str(n % 2) for n in range(len(phrases))]
    assert list(zip(*Phrases(joined).matches(field_of(sequences)), strict=True)) == expected
    found = LabelledPhrases(joined, labels).marks(field_of(sequences))
    assert found.sequences(found.values()) == marks


def test_copies_of_raw_text_weigh_at_most_a_quarter_of_the_texts():
    given = Examples([["Ada"], ["Bob"], ["eve"], ["dan"]], [[1]] * 4, weights=[1, 2, 3, 4])
    assert with_copies_for(TextFeatures(), given, in_memory=True).weights == [1, 2, 3, 4, 0.5, 1]
    of_tokens = with_copies_for(WordFeatures(any_case=True), given, in_memory=True)
    assert of_tokens.weights == [1, 2, 3, 4, 1, 2]


def test_copies_of_a_packed_corpus_are_those_of_its_lists_and_leave_it_packed():
    lists, packed = people(20), (PackedSequences(), PackedSequences())
    for sequences, target in zip(lists, packed, strict=True):
        for each in sequences:
            target.append(each)
    features = WordFeatures(any_case=True)
    held, lazy = (with_copies_for(features, Examples(*each), True) for each in (lists, packed))
    assert not isinstance(lazy.X, list) and len(held.X) > len(lists[0])
    assert (list(lazy.X), list(lazy.y), lazy.groups) == (held.X, held.y, held.groups)
