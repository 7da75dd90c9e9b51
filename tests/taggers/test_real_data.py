"""A floor on accuracy for each family of models, on a part of the real data."""

import math
import warnings

import pytest

import structseq as ss
from structseq.datasets import load_cora, load_spice
from structseq.features import ReferenceFeatures

# Each floor is about two points below the accuracy that was measured.
TAGGERS = {
    "LR": (ss.LogisticRegression(), 0.825),
    "MEMM": (ss.MEMM(max_iter=40), 0.88),
    "CRF": (ss.CRF(max_iter=40), 0.92),
    "IOHMM": (ss.IOHMM(n_init=1, edge_features=None, max_iter=30), 0.9),
    "HRF": (ss.HRF(n_init=1, edge_features=None, max_iter=30), 0.88),
    "RBMCRF": (ss.RBMCRF(base=ss.ICRF(), epochs=5, n_chains=2), 0.88),
}


@pytest.fixture(scope="module")
def cora(data_home):
    split = load_cora()
    features = ReferenceFeatures("slides").fit(split.X_train[:150])
    X_train, X_test = map(features.transform, (split.X_train[:150], split.X_test))
    return X_train, split.y_train[:150], X_test, split.y_test


@pytest.mark.parametrize("name", TAGGERS)
def test_taggers_on_cora(name, cora):
    X_train, y_train, X_test, y_test = cora
    model, floor = TAGGERS[name]
    with warnings.catch_warnings(action="ignore"):
        model.fit(X_train, y_train)
    assert model.score(X_test, y_test) > floor


@pytest.mark.parametrize(
    ("model", "ceiling"),
    [(ss.NGramPredictor(), 5.9), (ss.HMMPredictor(8, n_init=1), 11.2)],
    ids=repr,
)
def test_predictors_on_spice(model, ceiling, data_home):
    sequences = load_spice(4).X_train
    model.fit(sequences[:2000])
    assert math.exp(-model.score(sequences[2000:3000])) < ceiling
