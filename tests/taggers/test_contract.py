"""What every tagger promises."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import TAGGERS, as_arrays, labelled
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from structseq import ICRF, load
from structseq.engine import inference
from structseq.features import WordFeatures
from structseq.training import optimize

X, Y = labelled()


@pytest.fixture(params=TAGGERS, scope="module")
def new(request):
    return TAGGERS[request.param]


@pytest.fixture(scope="module")
def model(new):
    return new().fit(X, Y)


def same(first, second, X=X):
    pairs = zip(first.predict_marginals(X), second.predict_marginals(X), strict=True)
    return all(np.array_equal(*pair) for pair in pairs)


def test_it_learns(model):
    assert model.classes_ == ["a", "b", "c"]
    assert model.score(*labelled(seed=1)) > 0.75


def test_predictions_are_always_lists(model):
    for some in [X[0], X[0]], [X[0], []], [[]], []:
        predicted = model.predict(iter(some))
        assert isinstance(predicted, list) and all(type(each) is list for each in predicted)
        assert list(map(len, predicted)) == list(map(len, some))
        assert [each.shape for each in model.predict_marginals(some)] == [(len(s), 3) for s in some]


def test_marginals_are_distributions_whatever_the_batch(model):
    together = model.predict_marginals(X)
    np.testing.assert_allclose(np.concatenate(together).sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict_marginals(X[7:8])[0], together[7])


def test_unseen_features_are_ignored(model):
    noisy = [[token | {"new": "thing"} for token in tokens] for tokens in X]
    assert model.predict(noisy) == model.predict(X)


def test_a_label_seen_only_in_the_test_data_is_an_error_of_the_model(model):
    assert model.score(X[:1], [["z"] * len(X[0])]) == 0


def test_fixed_labels_are_kept(model):
    fixed = [["c", *[None] * (len(tokens) - 1)] for tokens in X]
    assert {labels[0] for labels in model.predict(X, fixed=fixed)} == {"c"}
    np.testing.assert_allclose(
        [m[0] for m in model.predict_marginals(X, fixed=fixed)], [[0, 0, 1]] * 30
    )
    with pytest.raises(ValueError, match="sequence 0, position 0: the model has no label 'z'"):
        model.predict([X[0][:1]], fixed=[["z"]])


def test_clone_and_pickle(model):
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    assert same(clone(model).fit(X, Y), model)
    assert same(pickle.loads(pickle.dumps(model)), model)


def test_the_same_bits_for_any_number_of_threads(new, monkeypatch):
    monkeypatch.setattr(inference, "_BLOCK_WORK", 50)
    assert same(new(n_jobs=1).fit(X, Y), new(n_jobs=3).fit(X, Y))


@pytest.mark.parametrize("c1", [0, 0.001])
def test_the_same_bits_when_threads_share_the_weights(c1, monkeypatch):
    monkeypatch.setattr(optimize, "_CHUNK", 1024)
    rng = np.random.default_rng(0)
    wide = [[token | {"id": str(rng.integers(3000))} for token in tokens] for tokens in X * 20]
    alone, shared = (ICRF(c1=c1, c2=0.1, n_jobs=n).fit(wide, Y * 20) for n in (1, 3))
    assert alone.coef_.nnz > 2048 and same(alone, shared, wide)


def test_a_sequence_alone_gets_the_labels_that_it_has_in_a_batch(model):
    some = [*X, X[0] * 33, X[0] * 34, []]
    assert [model.predict([tokens])[0] for tokens in some] == model.predict(some)


def test_prediction_from_many_threads(model):
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda tokens: model.predict([tokens])[0], X * 3))
    assert found == model.predict(X) * 3


def test_integer_labels_come_back_as_integers(new):
    y = [np.array([ord(label) for label in labels]) for labels in Y]
    predicted = new().fit([*X, []], [*y, []]).predict(X)
    assert {(type(label), label) for labels in predicted for label in labels} == {
        (int, 97),
        (int, 98),
        (int, 99),
    }


@pytest.mark.parametrize("n_noise", [0, 12])
def test_arrays_and_sparse_matrices_give_one_model(new, n_noise):
    arrays = as_arrays(X, n_noise)
    matrices = list(map(csr_matrix, arrays))
    model = new().fit(arrays, Y)
    assert model.attributes_ is None and model.score(arrays, Y) > 0.75
    of_arrays, of_matrices = (
        np.concatenate(model.predict_marginals(x)) for x in (arrays, matrices)
    )
    np.testing.assert_allclose(of_arrays, of_matrices, atol=1e-9)


def test_one_label(new):
    assert new().fit([[["x"], ["y"]]], [["a", "a"]]).predict([[["z"]]]) == [["a"]]


def test_tokens_without_attributes(new):
    assert new().fit([[[], {}]] * 9 + [[[]]], [["a", "a"]] * 9 + [["b"]]).predict([[[], []]]) == [
        ["a", "a"]
    ]


def test_a_failed_fit_leaves_the_model(new):
    model = new().fit(X, Y)
    before = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError):
        model.fit([[["other"]]], [["z", "z"]])
    assert same(model, before) and model.classes_ == before.classes_


def test_saved_models_predict_the_same_in_a_new_process(tmp_path):
    words = [[token["word"] for token in tokens] for tokens in X]
    expected = []
    for number, new in enumerate(TAGGERS.values()):
        model = new(features=WordFeatures(window=1)).fit(words, Y)
        model.save(tmp_path / str(number))
        assert repr(load(tmp_path / str(number))) == repr(model)
        expected.append(model.predict_marginals(words[:1])[0].tolist())
    program = (
        f"import structseq as s; print([s.load(str(n)).predict_marginals({words[:1]})[0].tolist()"
        f" for n in range({len(TAGGERS)})])"
    )
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output.strip() == str(expected)


def test_the_tools_of_scikit_learn():
    words = [[token["word"] for token in tokens] for tokens in X]
    assert cross_val_score(make_pipeline(WordFeatures(), ICRF()), words, Y, cv=3).min() > 0.7
    search = GridSearchCV(
        ICRF(features=WordFeatures()), {"c2": [1e6, 0.1], "features__window": [1]}
    )
    assert search.fit(words, Y).best_params_["c2"] == 0.1
