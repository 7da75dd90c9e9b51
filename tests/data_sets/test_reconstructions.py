"""The options by which the generators and features come near those of the two papers."""

import re

import numpy as np
import pytest

from structseq.datasets import make_subregular, make_toy2, toy2_posterior
from structseq.features import ReferenceFeatures

FITTED = {"interior": 0.75, "rate": 0.17}


def test_the_fitted_toy2_has_the_slides_share_of_labels_and_an_honest_posterior():
    X, y = make_toy2(2000, 0, length=20, **FITTED)
    labels = np.array(y)
    assert np.mean(labels != "O") == pytest.approx(0.35, abs=0.02)
    chances = np.array(toy2_posterior(X, **FITTED))[..., 0]
    for band in (chances > 0.1) & (chances < 0.5), (chances > 0.5) & (chances < 0.9):
        assert np.mean(labels[band] == "A") == pytest.approx(chances[band].mean(), abs=0.04)


@pytest.mark.parametrize(
    ("language", "yes"),
    [
        ("sp2", ".*a.*"),
        ("sp3", ".*a.*b.*"),
        ("local", r".*(.)\1:"),
        ("parity", "[^a]*a([^a]*a[^a]*a)*[^a]*"),
    ],
)
def test_a_language_keeps_its_rule(language, yes):
    train, _, prefixes, targets = make_subregular(language, 4, 150, 50, random_state=0)
    sequences = train + [[*prefix, last] for prefix, last in zip(prefixes, targets, strict=True)]
    answers = [bool(re.fullmatch(yes, "".join(each[:-1]))) for each in sequences]
    assert answers == [each[-1] == "Y" for each in sequences]
    assert 80 < sum(answers) < 120


def test_the_slides_features_take_the_commonest_words():
    X = [["b", "B.", "a", "c", "b", "c"]]
    found = [ReferenceFeatures("slides", n).fit(X).vocabulary_ for n in (None, 1, 9)]
    assert found == [["b", "c"], ["b"], ["a", "b", "c"]]


def test_no_threshold_on_the_count_solves_parity():
    train = make_subregular("parity", 2, 1000, 1, random_state=0).X_train
    counts, odd = np.array([(each.count("a"), each[-1] == "Y") for each in train]).T
    for least in range(7):
        assert 0.2 < np.mean((counts >= least) == odd) < 0.8
