"""The compiled extraction, against plain Python and against the encoding of ready-made names."""

import unicodedata
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from structseq.encoding import extraction
from structseq.encoding.attributes import AttributeVectorizer
from structseq.encoding.vectorizer import ExtractingVectorizer
from structseq.features import ReferenceFeatures, Template, WordFeatures

# Characters of one to four bytes, some of which change their length when folded or normalised.
WORDS = st.text('aAß\u01301.,("|\0 é\u0301\ufb01Д東\U0001f600', max_size=5) | st.just("aB" * 30)
BATCHES = st.lists(st.lists(WORDS, max_size=5), max_size=4)
EXTRACTORS = [
    WordFeatures(),
    ReferenceFeatures(),
    Template('U:%x[-2,0]/%X[@-1,0]\nB:%m[1,0,"^.?.?"]\nU\nU:%t[0,0,"\\u"]'),
]
each_extractor = pytest.mark.parametrize("extractor", EXTRACTORS, ids=lambda e: type(e).__name__)


def plain_shape(word, run):
    def kind(character):
        category = unicodedata.category(character)
        kinds = {"Lu": "X", "Ll": "x", "Nd": "d", "So": "\u263a", "Mn": "", "Lo": "cjk_"}
        return kinds.get(category, character)

    return "".join(key * min(run, len(list(same))) for key, same in groupby(map(kind, word[:40])))


@given(WORDS | st.just("a\ud800"), st.integers(0, 5))
def test_a_word_is_spelt_as_python_spells_it(word, affix_length):
    exact = unicodedata.normalize("NFKC", word)
    form = exact.casefold()
    lengths = range(1, min(affix_length, len(form)) + 1)
    assert WordFeatures(0, affix_length).transform([[word]])[0][0] == [
        f"word={form}",
        f"shape={plain_shape(exact, 1)}",
        f"exact={exact}",
        f"long shape={plain_shape(exact, 4)}",
        *(f"prefix={form[:n]}" for n in lengths),
        *(f"suffix={form[-n:]}" for n in lengths),
    ]


@given(BATCHES, st.integers(-6, 6), st.integers(-6, 6))
def test_a_template_reads_within_the_sequence(X, offset, place):
    def cell(words, row):
        if row < 0:
            return f"_B{row}"
        return words[row] if row < len(words) else f"_B+{row - len(words) + 1}"

    expected = []
    for words in X:
        fixed = cell(words, len(words) + place if place < 0 else place - 1)
        expected.append([[f"U{cell(words, t + offset)}/{fixed}"] for t in range(len(words))])
    assert Template(f"U%x[{offset},0]/%x[@{place},0]").transform(X) == expected


@each_extractor
@given(BATCHES)
def test_a_sequence_is_not_affected_by_its_batch(extractor, X):
    assert extractor.transform(X) == [extractor.transform([words])[0] for words in X]


def assert_same_rows(a, b):
    assert a.batch.offsets.tolist() == b.batch.offsets.tolist()
    assert a.sparse.indptr.tolist() == b.sparse.indptr.tolist()
    assert a.sparse.ids.tolist() == b.sparse.ids.tolist()


@each_extractor
@given(BATCHES, BATCHES, st.sampled_from([1, 4, 1000]))
def test_raw_tokens_are_encoded_as_their_names_are(extractor, X, other, batch_tokens):
    of_names = AttributeVectorizer().learn(extractor.transform(X))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(extraction, "_BATCH_TOKENS", batch_tokens)
        of_tokens = ExtractingVectorizer(extractor._extraction(), AttributeVectorizer()).learn(X)
        other_rows = of_tokens.vectorizer.encode(other)
    assert of_tokens.vectorizer.names() == of_names.vectorizer.names()
    assert_same_rows(of_tokens.rows, of_names.rows)
    assert_same_rows(other_rows, of_names.vectorizer.encode(extractor.transform(other)))


def test_more_pairs_of_words_than_a_rule_remembers():
    words = list(map(str, np.random.default_rng(0).integers(150, size=20_000)))
    (names,) = Template("U%x[0,0] %x[1,0]").transform([words])
    assert names == [[f"U{a} {b}"] for a, b in zip(words, [*words[1:], "_B+1"], strict=True)]


@each_extractor
def test_threads_share_a_vectorizer(extractor):
    X = [[f"{chr(0x400 + n)}{n % 7}.", f"w{n}", "(May)"] for n in range(300)]
    vectorizer = (
        ExtractingVectorizer(extractor._extraction(), AttributeVectorizer())
        .learn(X[::2])
        .vectorizer
    )
    with ThreadPoolExecutor(4) as pool:
        for rows in pool.map(vectorizer.encode, [X] * 8):
            assert_same_rows(rows, vectorizer.encode(X))


def test_only_so_many_short_words_are_remembered(monkeypatch):
    monkeypatch.setattr(extraction, "_MOST_REMEMBERED", 2)
    asked = []
    function = extraction.with_word_cache(asked.append)
    long = "x" * 1000
    for word in "a", "a", "b", "c", "a", long, long:
        function(word)
    assert asked == ["a", "b", "c", "a", long, long]
