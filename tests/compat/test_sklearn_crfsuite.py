"""The stand-in, beside the real sklearn-crfsuite."""

import pickle

import numpy as np
import pytest
from samples import labelled
from sklearn.metrics import make_scorer
from sklearn.model_selection import RandomizedSearchCV

from structseq.compat import sklearn_crfsuite
from structseq.compat.sklearn_crfsuite import CRF, metrics, scorers

X, Y = labelled(60)
X = [
    [
        {
            "word": t["word"],
            "size": abs(t["noise"]),
            "up": t["noise"] > 0 and t["word"] == "a",
            "in": {"set": {"p", "q"}, "n": n % 7 * "x"},
        }
        for t in tokens
    ]
    for n, tokens in enumerate(X)
]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"c1": 0.3, "c2": 0.1, "all_possible_transitions": True},
        {"all_possible_states": True, "c2": 0.2},
        {"algorithm": "lbfgs", "min_freq": 8, "linesearch": "Backtracking", "num_memories": 3},
    ],
)
def test_it_fits_the_model_of_crfsuite(options):
    real = pytest.importorskip("sklearn_crfsuite")
    inputs = X if "min_freq" not in options else [[t | {"size": 1} for t in tokens] for tokens in X]
    options = options | {"delta": 1e-10, "epsilon": 1e-7}
    ours, theirs = (kind(**options).fit(inputs, Y) for kind in (CRF, real.CRF))
    assert ours.classes_ == theirs.classes_
    assert sorted(ours.attributes_) == sorted(theirs.attributes_)
    assert ours.num_attributes_ == theirs.num_attributes_ and ours.size_ > 0
    assert ours.state_features_ == pytest.approx(theirs.state_features_, abs=1e-3)
    assert ours.transition_features_ == pytest.approx(theirs.transition_features_, abs=1e-3)
    losses = [model.training_log_.last_iteration["loss"] for model in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-6)
    assert ours.predict(inputs) == [list(labels) for labels in theirs.predict(inputs)]
    marginals = (model.predict_marginals_single(inputs[0]) for model in (ours, theirs))
    for found, expected in zip(*marginals, strict=True):
        assert found == pytest.approx(expected, abs=1e-3)


def test_before_and_after_fit(tmp_path, capsys):
    model = sklearn_crfsuite.CRF(model_filename=None, verbose=True)
    assert model.classes_ is model.state_features_ is model.size_ is model.attributes_ is None
    model.set_params(model_filename=tmp_path / "model").fit(
        X, Y, X_dev=X[:1], y_dev=[["z"] * len(X[0])]
    )
    assert "accuracy=0.0000" in capsys.readouterr().out
    assert model.state_features_ == CRF().fit(X, Y).state_features_
    for copy in pickle.loads(pickle.dumps(model)), CRF(model_filename=tmp_path / "model"):
        assert copy.predict_single(X[3]) == model.predict(X)[3]
    assert model.fit([[["new"], ["other"]]], [["p", "q"]]).attributes_ == ["new", "other"]


def test_searches_and_metrics():
    scorer = make_scorer(metrics.flat_f1_score, average="weighted", labels=["a", "b"])
    search = RandomizedSearchCV(CRF(), {"c1": [1e4, 0.1]}, n_iter=2, cv=2, scoring=scorer).fit(X, Y)
    assert search.best_params_ == {"c1": 0.1}
    assert scorers.flat_accuracy(search.best_estimator_, X, Y) == search.best_estimator_.score(X, Y)
    true, predicted = [["a", "b"], ["a", "a"]], np.array([["a", "b"], ["b", "a"]])
    assert metrics.sequence_accuracy_score(true, predicted) == 0.5
    assert metrics.flat_precision_score(true, predicted, pos_label="b") == 0.5
    assert "0.667" in metrics.flat_classification_report(true, predicted, digits=3)
    with pytest.raises(ValueError, match="sequence 0 differs in length"):
        metrics.flat_accuracy_score([["a"], ["a", "a"]], [["a", "a"], ["a"]])


def test_each_algorithm_works_or_is_refused_by_name():
    assert CRF("l2sgd").fit(X, Y).state_features_ == CRF().fit(X, Y).state_features_
    for name in "ap", "pa", "arow":
        with pytest.raises(ValueError, match=f"'{name}' is not offered. Use 'lbfgs'"):
            CRF(name).fit(X, Y)
    with pytest.raises(ValueError, match="gamma cannot be used"):
        CRF(gamma=1).fit(X, Y)
