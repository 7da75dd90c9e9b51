"""What scikit-learn, NumPy, pandas and `multiprocessing` expect, of every public estimator."""

import multiprocessing
import pickle
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
import sklearn
from samples import QUICK_RBM, as_arrays, labelled
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline

import structseq as ss
from structseq import catalog, features, metrics
from structseq.compat import sklearn_crfsuite
from structseq.predictors.base import Predictor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DICTS, LABELS = labelled(12)
WORDS = [[token["word"] for token in tokens] for tokens in DICTS]
NAMES = ["Ada", "Bob", "Eve", "Ivo", "Kim", "Lea"]
TEXTS = [f"{name} {verb}" for name in NAMES for verb in ("left", "came in")]
SPANS = [[(0, 3, "who")]] * len(TEXTS)
TOKENS, RAW, SYMBOLS = (DICTS, LABELS), (WORDS, LABELS), (LABELS, None)
ENCODER = "FacebookAI/roberta-base"  # for which the tests have a tiny stand-in


class Case(NamedTuple):
    make: Callable[[], Any]
    data: tuple[list[Any], list[Any] | None]
    grid: dict[str, list[Any]]
    needs: str = "numpy"


def with_extractor(name, *arguments, needs="numpy"):
    def make():
        return ss.ICRF(features=catalog.find_class(name)(*arguments), tol=0.1)

    return Case(make, RAW, C2, needs)


C2 = {"c2": [0.1, 1.0]}
CASES = {
    **{
        name: Case(catalog.find_class(name), TOKENS, C2)
        for name in ("LogisticRegression", "MEMM", "IMEMM", "CRF", "ICRF")
    },
    "IOHMM": Case(lambda: ss.IOHMM(2, n_init=1, tol=0.1), TOKENS, C2),
    "HRF": Case(lambda: ss.HRF(2, n_init=1, tol=0.1), TOKENS, C2),
    "ProductTagger": Case(lambda: ss.ProductTagger(n_init=1, tol=0.1), TOKENS, C2),
    "RBMCRF": Case(lambda: ss.RBMCRF(**QUICK_RBM | {"epochs": 1}), TOKENS, {"base__c2": [1, 2]}),
    "BayesianTagger": Case(
        lambda: ss.BayesianTagger(n_draws=2, calibrate=False), TOKENS, {"tagger__c2": [1, 2]}
    ),
    "TransformerCRF": Case(lambda: ss.TransformerCRF(epochs=1), RAW, {"epochs": [1, 2]}, "torch"),
    "StudentCRF": Case(lambda: ss.StudentCRF(epochs=1), RAW, {"epochs": [1, 2]}),
    "SpanTagger": Case(
        lambda: ss.SpanTagger(bonus=0, calibrate=False), (TEXTS, SPANS), {"tagger__c2": [1, 2]}
    ),
    "NGramPredictor": Case(ss.NGramPredictor, SYMBOLS, {"order": [1, 2]}),
    "HMMPredictor": Case(lambda: ss.HMMPredictor(2, random_state=0), SYMBOLS, {"n_states": [1, 2]}),
    "BoostedPredictor": Case(
        lambda: ss.BoostedPredictor(random_state=0), SYMBOLS, {"random_state": [0]}
    ),
    "MixturePredictor": Case(
        lambda: ss.MixturePredictor([ss.NGramPredictor(1), ss.NGramPredictor(2)], random_state=0),
        SYMBOLS,
        {"random_state": [0, 1]},
    ),
    "LSTMPredictor": Case(
        lambda: ss.LSTMPredictor(epochs=1, random_state=0),
        SYMBOLS,
        {"random_state": [0]},
        "tensorflow",
    ),
    "sklearn_crfsuite.CRF": Case(sklearn_crfsuite.CRF, TOKENS, C2),
    "WordFeatures": with_extractor("WordFeatures"),
    "ReferenceFeatures": with_extractor("ReferenceFeatures"),
    "TextFeatures": with_extractor("TextFeatures"),
    "Template": with_extractor("Template", "U:%x[0,0]\nB"),
    "WordVectors": with_extractor("WordVectors", ENCODER, needs="torch"),
    "Pretrained": with_extractor("Pretrained", ENCODER, needs="torch"),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    case = CASES[request.param]
    if find_spec(case.needs) is None:
        pytest.skip(f"needs {case.needs}")
    return case


@pytest.fixture(scope="module")
def fitted(case):
    return case.make().fit(*case.data)


def answers(model, X):
    return model.rank(X) if isinstance(model, Predictor) else model.predict(X)


def test_every_public_estimator_has_a_case():
    assert CASES.keys() >= {*catalog.MODELS, *filter(catalog.CLASSES.get, features.__all__)}


def test_a_clone_takes_keywords_and_a_pickle_answers_the_same(case, fitted):
    X, y = case.data
    copy = clone(fitted)
    assert not [name for name in vars(copy) if name.endswith("_")]
    for twin in copy.fit(X=X, y=y) if y else copy.fit(X), pickle.loads(pickle.dumps(fitted)):
        assert answers(twin, X) == answers(fitted, X)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_a_forked_child_predicts_or_refuses_at_once(case, fitted):
    X, context = case.data[0], multiprocessing.get_context("fork")
    expected, (receiver, sender) = answers(fitted, X), context.Pipe(duplex=False)

    def answer():
        try:
            sender.send(answers(fitted, X))
        except RuntimeError as error:
            sender.send(str(error))

    child = context.Process(target=answer, daemon=True)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of our threads
        child.start()
    try:
        assert receiver.poll(60)
        if type(fitted).__name__ == "LSTMPredictor":  # TensorFlow's threads do not survive a fork
            assert "Load the model in each worker" in receiver.recv()
        else:
            assert receiver.recv() == expected
    finally:
        child.kill()


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipeline_is_searched_and_scored(case, routing):
    grid = {f"model__{name}": values for name, values in case.grid.items()}
    with sklearn.config_context(enable_metadata_routing=routing):
        pipeline = Pipeline([("model", case.make())])
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*case.data)
        assert np.isfinite([*search.cv_results_["mean_test_score"], search.score(*case.data)]).all()


def test_cross_val_predict_gives_each_fold_its_own_answers(case):
    (X, y), half = case.data, len(case.data[0]) // 2
    if y is None:
        pytest.skip("a predictor ranks, and has no predict")
    found = cross_val_predict(case.make(), X, y, cv=2)
    expected = case.make().fit(X[half:], y[half:]).predict(X[:half])
    assert len(found) == len(X) and list(found[:half]) == list(expected)


def as_array(values):
    return np.fromiter(values, object, len(values))


def as_series(values):
    return pd.Series(values, index=range(len(values), 0, -1))


def as_frame(values):
    return as_series(values).to_frame("column")


@pytest.mark.parametrize("container", [tuple, as_array, as_series, as_frame])
def test_any_container_is_read_as_the_list(case, fitted, container):
    X, y = case.data
    if y is None and container is as_frame:
        pytest.skip("to a predictor a frame is an event log")
    given = container(X), y and container(y)
    assert answers(fitted, given[0]) == answers(fitted, X)
    assert fitted.score(*given) == fitted.score(X, y)
    if case.needs == "numpy":
        assert answers(case.make().fit(*given), X) == answers(fitted, X)


def test_a_frame_of_several_columns_is_refused(case, fitted):
    X, y = case.data
    frame = as_frame(X).assign(other=1)
    for call in lambda: answers(fitted, frame), lambda: case.make().fit(frame, y):
        with pytest.raises((TypeError, ValueError), match="column"):
            call()


def test_a_sequence_may_be_a_frame_with_a_row_for_each_token():
    frames = [pd.DataFrame(tokens) for tokens in DICTS]
    labels = [pd.DataFrame({"label": each}) for each in LABELS]
    assert ss.CRF().fit(frames, labels).objective_ == ss.CRF().fit(DICTS, LABELS).objective_
    pipeline = make_pipeline(features.WordFeatures(), ss.ICRF())
    expected = pipeline.fit(WORDS, LABELS).predict(WORDS)
    words = [frame[["word"]] for frame in frames]
    assert pipeline.fit(words, LABELS).predict(words) == expected


def test_metrics_read_a_frames_rows_or_refuse_it():
    truth, wrong = as_frame([["B-x"], ["O"]]), as_frame([["O"], ["B-x"]])
    for metric in metrics.accuracy, metrics.macro_f1, metrics.span_f1:
        assert metric(truth, wrong) == 0
        assert metric([pd.DataFrame({"y": ["B-x", "O"]})], [pd.DataFrame({"y": ["O", "B-x"]})]) == 0
        with pytest.raises(TypeError, match="2 columns"):
            metric(truth.assign(other=1), wrong.assign(other=1))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize("n_noise", [0, 20])
@pytest.mark.parametrize("kind", [np.matrix, np.ma.masked_invalid])
def test_numpys_subclasses_are_arrays(kind, n_noise):
    arrays = as_arrays(DICTS, n_noise)
    model = ss.ICRF().fit(list(map(kind, arrays)), LABELS)
    assert model.objective_ == ss.ICRF().fit(arrays, LABELS).objective_
    with pytest.raises(ValueError, match="sequence 0 has masked entries"):
        model.predict([np.ma.masked_greater(arrays[0], 0)])


@pytest.mark.parametrize("seed", [np.random.RandomState(0), np.random.default_rng(0)])
def test_numpys_booleans_and_generators_are_arguments(seed, tmp_path):
    model = ss.ICRF(field_states=np.True_, optimizer="pa", max_iter=2, random_state=seed)
    model.fit(DICTS, LABELS).save(tmp_path / "model")
    loaded = ss.load(tmp_path / "model")
    assert loaded.field_states is True and loaded.predict(DICTS) == model.predict(DICTS)
    assert loaded.fit(DICTS, LABELS).history_ == model.fit(DICTS, LABELS).history_
