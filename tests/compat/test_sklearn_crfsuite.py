"""The stand-in, beside the real sklearn-crfsuite."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from samples import labelled
from sklearn.base import clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import RandomizedSearchCV, cross_val_predict

from structseq import ICRF
from structseq.compat import pycrfsuite, sklearn_crfsuite
from structseq.compat.sklearn_crfsuite import CRF, metrics, scorers
from structseq.taggers.predictions import Predictions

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
    options = options | {"delta": 1e-10, "epsilon": 1e-7}
    ours, theirs = (kind(**options).fit(X, Y) for kind in (CRF, real.CRF))
    assert ours.classes_ == theirs.classes_
    assert sorted(ours.attributes_) == sorted(theirs.attributes_)
    assert ours.num_attributes_ == theirs.num_attributes_ and ours.size_ > 0
    assert ours.state_features_ == pytest.approx(theirs.state_features_, abs=1e-3)
    assert ours.transition_features_ == pytest.approx(theirs.transition_features_, abs=1e-3)
    losses = [model.training_log_.last_iteration["loss"] for model in (ours, theirs)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-6)
    assert ours.predict(X) == [list(labels) for labels in theirs.predict(X)]
    marginals = (model.predict_marginals_single(X[0]) for model in (ours, theirs))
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


@pytest.mark.parametrize("algorithm", ["lbfgs", "l2sgd", "ap", "pa", "arow"])
def test_each_algorithm_learns_and_logs_as_crfsuite_does(algorithm):
    real = pytest.importorskip("sklearn_crfsuite")
    ours, theirs = (
        kind(algorithm, max_iterations=40).fit(X[:45], Y[:45], X[45:], Y[45:])
        for kind in (CRF, real.CRF)
    )
    assert ours.score(X, Y) > theirs.score(X, Y) - 0.03
    assert ours.state_features_ == clone(ours).fit(X[:45], Y[:45]).state_features_
    last = ours.training_log_.last_iteration
    assert set(last) >= set(theirs.training_log_.last_iteration)
    assert last["item_accuracy_float"] == pytest.approx(ours.score(X[45:], Y[45:]))
    f1 = metrics.flat_f1_score(Y[45:], ours.predict(X[45:]), average="macro")
    assert last["avg_f1"] == pytest.approx(f1, abs=1e-6)
    with pytest.raises(ValueError, match=f"c1? cannot be used with algorithm='{algorithm}'"):
        CRF(algorithm, c1=1, c=1).fit(X, Y)


def test_the_log_has_the_norms_of_the_weights_and_the_gradient():
    real = pytest.importorskip("sklearn_crfsuite")
    for options in {}, {"c1": 0.5}:
        ours, theirs = (
            kind(delta=1e-12, **options).fit(X, Y).training_log_ for kind in (CRF, real.CRF)
        )
        assert ours.featgen_num_features == theirs.featgen_num_features
        for name in "feature_norm", "active_features":
            assert ours.last_iteration[name] == pytest.approx(theirs.last_iteration[name], rel=1e-3)
        assert ours.last_iteration["error_norm"] < 0.01 < ours.iterations[0]["error_norm"]


@pytest.mark.parametrize("options", [{"max_iterations": 0}, {"period": 0}, {"min_freq": -1}])
def test_values_that_switch_a_rule_off(options):
    expected = CRF().fit(X, Y).state_features_
    assert CRF(**options).fit(X, Y).state_features_ == pytest.approx(expected, abs=1e-2)


def test_min_freq_sums_absolute_values():
    tokens = [{"small": 0.1, "centred": 1.0}, {"small": 0.1, "centred": -1.5}, {"large": 2.0}]
    model = CRF(min_freq=2).fit([tokens, [{}]], [["a", "a", "b"], ["b"]])
    assert set(model.state_features_) == {("centred", "a"), ("large", "b")}


def test_its_file_and_its_tagger_give_its_answers(tmp_path):
    real = pytest.importorskip("pycrfsuite")
    assert CRF().tagger_ is CRF().modelfile.name is CRF().training_log_ is None
    model = CRF().fit(map(pycrfsuite.ItemSequence, X), Y)
    assert model.state_features_ == pytest.approx(CRF().fit(X, Y).state_features_)
    named = CRF(model_filename=tmp_path / "named").fit(X, Y)
    for path in model.modelfile.name, named.modelfile.name:
        tagger = real.Tagger()
        tagger.open(str(path))
        assert [tagger.tag(x) for x in X] == [model.tagger_.tag(x) for x in X] == model.predict(X)
    temporary = Path(model.modelfile.name)
    assert temporary.stat().st_size == model.size_
    assert pickle.loads(pickle.dumps(model)).tagger_.labels() == model.classes_
    model.fit(X[:5], Y[:5])
    assert not temporary.exists()


def test_a_named_file_keeps_integer_labels(tmp_path):
    numbers = [[ord(label) for label in labels] for labels in Y]
    model = CRF(model_filename=tmp_path / "model").fit(X, numbers)
    assert CRF(model_filename=tmp_path / "model").predict(X) == model.predict(X)


def test_a_trainer_class_gets_every_call():
    calls = []

    class Recording(pycrfsuite.Trainer):
        def append(self, xseq, yseq, group=0):
            calls.append(group)
            super().append(xseq, yseq, group)

        def on_iteration(self, log, info):
            calls.append(info)

    model = CRF(trainer_cls=Recording, verbose=True).fit(X, Y, X[:2], Y[:2])
    assert calls == [0] * len(X) + [1, 1, *model.training_log_.iterations]
    assert model.state_features_ == CRF().fit(X, Y).state_features_


@pytest.mark.parametrize("kind", [CRF, ICRF])
@pytest.mark.parametrize("n_folds", [3, 9])
def test_cross_val_predict_takes_sequences_of_different_lengths(kind, n_folds):
    inputs, labels, size = X[:9], Y[:9], 9 // n_folds
    predicted = cross_val_predict(kind(), inputs, labels, cv=n_folds)
    assert list(map(len, predicted)) == list(map(len, labels))
    first_fold = kind().fit(inputs[size:], labels[size:]).predict(inputs[:size])
    assert list(predicted[:size]) == first_fold


def test_answers_are_lists():
    model = CRF().fit(X, Y)
    for answers in model.predict(X), model.predict_marginals(X):
        assert json.loads(json.dumps(answers)) == answers


def test_numpy_treats_predictions_as_the_lists_that_they_are():
    predicted = Predictions(ICRF().fit(X, Y).predict([X[0], X[0]]))
    assert np.array(predicted).shape == np.shape(predicted) == (2, len(X[0]))
    assert np.concatenate(predicted).tolist() == predicted[0] * 2
    assert np.concatenate([predicted, predicted], axis=1).tolist() == [predicted[0] * 2] * 2
