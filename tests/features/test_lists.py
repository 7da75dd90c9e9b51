"""A list of extractors is the same model as their attributes joined by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import NAMED, WORDS
from sklearn.preprocessing import FunctionTransformer

from structseq import CRF, ICRF, load
from structseq.features import ReferenceFeatures, WordFeatures


def letter_codes(X, width):
    """Columns that are never 0, so that 20 of them are a dense block and 3 are not."""
    return [
        np.array([np.resize(list(map(ord, word)), width) / 99 for word in words]) for words in X
    ]


def lengths(X):
    return [[{"length": len(word) / 5} for word in words] for words in X]


@pytest.mark.parametrize("width", [3, 20])
def test_arrays_names_and_dicts_stand_side_by_side(width):
    arrays = FunctionTransformer(letter_codes, kw_args={"width": width})
    features = [WordFeatures(), arrays, FunctionTransformer(lengths)]
    by_hand = [
        [
            dict.fromkeys(names, True) | length | {f"vector:{n}": v for n, v in enumerate(row)}
            for names, row, length in zip(*sequence, strict=True)
        ]
        for sequence in zip(*(each.fit_transform(WORDS) for each in features), strict=True)
    ]
    settings = {"edge_features": ["shape=*", "vector:1"], "tol": 1e-12}
    ours = CRF(features=features, **settings).fit(iter(WORDS), NAMED)
    theirs = CRF(**settings).fit(by_hand, NAMED)
    assert sorted(ours.attributes_) == sorted(theirs.attributes_)
    assert ours.objective_ == pytest.approx(theirs.objective_, rel=1e-7)
    weights = [
        {(each.position, each.feature): each.weight for each in model.explain(X[0], 1).evidence}
        for model, X in [(ours, WORDS), (theirs, by_hand)]
    ]
    assert weights[0] == pytest.approx(weights[1], abs=1e-3)


def test_a_name_that_two_extractors_give_counts_once(tmp_path):
    once = CRF(features=WordFeatures()).fit(WORDS, NAMED)
    CRF(features=[WordFeatures(), WordFeatures()]).fit(WORDS, NAMED).save(tmp_path / "model")
    twice = load(tmp_path / "model")
    assert_allclose(twice.predict_marginals(WORDS)[0], once.predict_marginals(WORDS)[0], atol=1e-6)


def test_the_arguments_of_listed_extractors_have_names():
    model = ICRF(features=[ReferenceFeatures(), WordFeatures()]).set_params(features__1__window=1)
    assert model.features[1].window == model.get_params()["features__1__window"] == 1
    with pytest.raises(ValueError, match="Did you mean 'features__1__window'"):
        model.set_params(features__window=3)


@pytest.mark.parametrize(("features", "message"), [([], "empty"), ([WordFeatures], "such as")])
def test_a_bad_list_is_explained(features, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ICRF(features=features).fit(WORDS, NAMED)
