import pickle
import unicodedata
from collections.abc import Iterator

import pytest
from sklearn.base import clone

from structseq import CRF, load
from structseq.features import ReferenceFeatures, Template, WordFeatures

REFERENCE = [
    "A.",
    "Müller",
    "and",
    "B.",
    "Ng.",
    '"Made',
    "up,",
    'again,"',
    "in",
    "Proc.",
    "Nowhere",
    "(Paris),",
    "pp.",
    "1-9,",
    "May",
    "1999.",
]
EXTRACTORS = [
    WordFeatures(),
    WordFeatures(0, 0),
    ReferenceFeatures(),
    ReferenceFeatures("slides"),
    Template(),
]
each_extractor = pytest.mark.parametrize("extractor", EXTRACTORS, ids=repr)


@each_extractor
def test_copies_give_the_same_attributes(extractor, tmp_path):
    X = [REFERENCE, [], ["", "Ng"]]
    extractor = clone(extractor)
    attributes = extractor.fit_transform(iter(X))
    assert list(map(len, attributes)) == list(map(len, X))
    extractor.save(tmp_path / "extractor")
    for copy in load(tmp_path / "extractor"), pickle.loads(pickle.dumps(extractor)):
        assert copy.transform(X) == attributes
    assert extractor.transform([[[word] for word in REFERENCE]]) == attributes[:1]


@each_extractor
@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (["It", "rains"], TypeError, r"as in \[\['It'"),
        ([["a"], ["b", None]], TypeError, "sequence 1, token 1"),
        ([[{"w": "a"}]], TypeError, "features already"),
        ([["a"], [["b", "X"]]], ValueError, "sequence 1, token 0 has 2 column"),
        ([[]], ValueError, "no tokens"),
    ],
)
def test_wrong_shapes_are_located(extractor, X, error, message):
    with pytest.raises(error, match=message):
        clone(extractor).fit(X)


def test_words_and_their_context():
    _, word, _ = WordFeatures().transform([[["in", "IN"], ["McKay-2000", "NNP"], [".", "."]]])[0]
    expected = {"word=mckay-2000", "shape=XxXx-d", "prefix=mcka", "suffix=000", "word[-1]=in"}
    assert expected | {"outside[2]", "column1[-1:1]=IN|NNP|."} <= set(word)


def test_shapes_tell_scripts_apart():
    words = ["Москва", "Athens", "東京", "とうきょう", "トウキョウ", "दिल्ली"]
    shapes = [
        [n for n in names if n.startswith("shape=")]
        for names in WordFeatures().transform([words])[0]
    ]
    assert shapes[0] == shapes[1] == ["shape=Xx"]
    assert len({shape for (shape,) in shapes}) == 5


@pytest.mark.parametrize("extractor", [WordFeatures(), ReferenceFeatures()], ids=repr)
def test_an_accent_may_be_typed_apart(extractor):
    decomposed = [unicodedata.normalize("NFD", word) for word in REFERENCE]
    assert extractor.transform([decomposed]) == extractor.transform([REFERENCE])


def test_slides_vocabulary_comes_from_training():
    extractor = ReferenceFeatures("slides").fit([["Nets,", "nets", "once"]])
    assert extractor.transform([["once", "(NETS)", "May"]])[0][1] == [
        "is[-1]=lower case", "is=capitals", "is=opens bracket", "is=closes bracket", "word=nets",
        "is[1]=capitalised", "is[1]=month",
    ]  # fmt: skip


def test_rich_features_follow_quotations_brackets_and_segments():
    attributes = ReferenceFeatures().transform([REFERENCE])[0]

    def having(name):
        return " ".join(w for w, names in zip(REFERENCE, attributes, strict=True) if name in names)

    assert having("quoted") == '"Made up, again,"'
    assert having("bracketed") == "(Paris),"
    assert having("segment has=month") == "May 1999."


def test_typographic_punctuation_reads_as_plain():
    plain, typeset = ReferenceFeatures().transform([['"A"', "1-9"], ["\u201cA\u201d", "1\u20139"]])
    assert plain == typeset


def test_bad_settings():
    with pytest.raises(ValueError, match="Did you mean 'slides'"):
        ReferenceFeatures("slide").fit([REFERENCE])
    with pytest.raises(ValueError, match="window must be from 0 to 10"):
        WordFeatures(window=-1).fit([REFERENCE])


def test_one_string_in_place_of_X_is_not_told_to_add_an_extractor():
    model = CRF(features=WordFeatures()).fit([["Ada", "left"]], [["name", "verb"]])
    with pytest.raises(TypeError, match="a list of tokens for each sequence"):
        model.predict("Ada left")


def test_a_ranking_reads_each_generator_of_tokens_once():
    model = CRF(features=WordFeatures()).fit([["Ivo", "left"]], [["PER", "O"]])
    pool = [["Ivo"], ["Ivo"], ["Ulf", "came", "back"]]
    assert model.rank_for_labelling(map(iter, pool)) == model.rank_for_labelling(pool)


def test_a_model_with_an_extractor_asks_for_words_and_not_for_features():
    model = CRF(features=WordFeatures()).fit([["Ivo", "left"]], [["PER", "O"]])
    for query in model.predict, model.rank_for_labelling, model.explain:
        with pytest.raises(TypeError, match="a list of tokens for each sequence"):
            query("Ivo left")


def test_what_an_extraction_gives_says_that_it_can_be_read_only_once():
    extracted = WordFeatures()._extraction().extract([["Ivo"], ["left"]])
    assert isinstance(extracted, Iterator)
    assert [next(extracted), *extracted] == WordFeatures().transform([["Ivo"], ["left"]])
