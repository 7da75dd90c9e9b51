"""What a tagger gets right unasked: well-formed tags, and probabilities that are honest."""

from itertools import chain

import numpy as np
import pytest
from samples import TAGGERS, labelled, trained_bits

from structseq import CRF, ICRF, RBMCRF, BayesianTagger, SpanTagger, load
from structseq.compat import sklearn_crfsuite
from structseq.model.confidence import predict_and_judge
from structseq.taggers import markov

X, Y = labelled(150)
TEST_X, TEST_Y = labelled(600, seed=1)


def tagged(*sequences, copies=5):
    """Tokens that give their tags away."""
    y = [tags.split() for tags in sequences] * copies
    return [[[f"tag={tag}"] * 3 for tag in tags] for tags in y], y


BIO = tagged("O B-x I-x O", "B-y I-y I-y", "B-x O B-y", "O O")
STRAY, _ = tagged("O I-x", "I-y O", "B-x I-y", copies=1)


def is_bio(tags):
    steps = zip(["O", *tags], tags, strict=False)
    return all(tag[0] != "I" or before[2:] == tag[2:] for before, tag in steps)


@pytest.mark.parametrize("name", TAGGERS)
def test_chunk_tags_come_out_well_formed(name, tmp_path):
    TAGGERS[name]().fit(*BIO).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert all(map(is_bio, model.predict(STRAY))) and model.score(*BIO) == 1


def test_without_the_scheme_they_do_not():
    for model in ICRF(constraints=None), sklearn_crfsuite.CRF():
        assert not all(map(is_bio, model.fit(*BIO).predict(STRAY)))


@pytest.mark.parametrize(
    ("sequences", "scheme"),
    [
        (["O B-x I-x"] * 20 + ["O I-x"], "bio"),  # one slip
        (["O B-x I-x", "O I-x"], None),
        (["O I-x B-x", "I-x I-x O"], "iob1"),
        (["O I-x E-x", "E-x O"], "ioe2"),
        (["B M E S", "S B E"], "bioes"),
        (["B-x E-x", "B-x I-x E-x"], None),  # a single token would have no labelling
        (["I I E", "E I E"], None),  # introns and exons
        (["O I-x", "I-y I-x"], None),
    ],
)
def test_the_scheme_is_the_one_that_training_follows(sequences, scheme):
    assert ICRF().fit(*tagged(*sequences)).scheme_ == scheme


def test_partial_fit_finds_the_scheme_over_all_batches():
    model = ICRF(random_state=0).partial_fit(*BIO).partial_fit(*tagged("O I-x", copies=1))
    assert model.scheme_ == "bio" and all(map(is_bio, model.predict(STRAY)))


def gap(model):
    _, answers = predict_and_judge(model._fitted, TEST_X, TEST_Y)
    return answers.confidences.mean() - answers.right.mean()


def test_a_margin_is_calibrated_away_without_changing_a_label():
    raw, model = (
        ICRF(margin=8, c2=0.1, calibrate=np.False_).fit(X, Y),
        ICRF(margin=8, c2=0.1).fit(X, Y),
    )
    assert gap(raw) > 0.04 and abs(gap(model)) < 0.02
    assert model.predict(TEST_X) == raw.predict(TEST_X)
    assert "temperature_" not in vars(raw) | vars(model.set_params(margin=0).fit(X, Y))


def test_copies_and_documents_do_not_flatter_the_folds():
    rng = np.random.default_rng(0)
    inputs = [[[f"word {n} {t}"] for t in range(5)] for n in range(60)]
    noise = rng.choice(["a", "b"], (60, 5)).tolist()
    model = ICRF(calibrate=True, c2=0.1).fit(inputs * 2, noise * 2)
    assert model.temperature_ > 0.5  # with copies on both sides, all would be right
    variants = [[[*token, "again"] for token in tokens] for tokens in inputs]
    both, groups = (inputs + variants[::-1], noise + noise[::-1]), [*range(60), *range(60)[::-1]]
    assert model.fit(*both).temperature_ < model.fit(*both, groups=groups).temperature_ / 3
    assert model.temperature_ > 0.5


@pytest.mark.parametrize("n_sequences", [1, 3, 9, 10])
def test_a_few_long_sequences_calibrate_as_well(n_sequences):
    def joined(parts):
        return [list(chain(*parts[start::n_sequences])) for start in range(n_sequences)]

    assert abs(gap(ICRF(margin=8, c2=0.1).fit(joined(X), joined(Y)))) < 0.03


def test_calibration_is_the_same_on_disk(monkeypatch):
    monkeypatch.setattr("structseq.training.corpus.pieces.SHARD_TOKENS", 100)
    in_memory, on_disk = (
        CRF(margin=2, min_count=2, max_memory=size).fit(X, Y) for size in (None, "10MB")
    )
    assert trained_bits(in_memory) == trained_bits(on_disk)


def test_only_the_outermost_estimator_tunes(monkeypatch):
    monkeypatch.delattr(markov, "trials_on_folds")
    inner = ICRF(margin=1)
    BayesianTagger(inner, n_draws=2).fit(X, Y)
    RBMCRF(base=inner, epochs=1).fit(X, Y)
    SpanTagger(inner).fit(["Ada left", "Bob came"], [[(0, 3, "who")]] * 2)
    with pytest.raises(NameError):
        inner.fit(X, Y)


def test_new_words_are_less_known_than_those_of_training():
    inputs = [[{"word": word} for word in labels] for labels in Y]
    model = BayesianTagger(ICRF(), n_draws=20).fit(inputs, Y)
    new = [[{"word": f"new {t}"} for t in range(len(tokens))] for tokens in inputs[:10]]
    known, unknown = (
        np.concatenate([each.ignorance for each in model.predict_uncertainty(some)])
        for some in (inputs[:10], new)
    )
    assert unknown.min() > 3 * known.max()
