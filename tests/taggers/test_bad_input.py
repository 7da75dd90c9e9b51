"""Input that breaks other tools gives a good model or a short, located error."""

import json
import pickle
import zipfile

import numpy as np
import pytest
from samples import TAGGERS, labelled
from scipy.sparse import csr_array

from structseq import (
    CRF,
    HRF,
    ICRF,
    RBMCRF,
    LabelFeatures,
    LogisticRegression,
    ProductTagger,
    load,
)

X, Y = labelled()
GOOD, ONE = [{"a": 1}], np.ones((1, 2))


@pytest.mark.parametrize("name", ["CRF", "HRF", "joint RBMCRF"])
@pytest.mark.parametrize(
    "extra",
    [
        lambda n: {"year": 2024},
        lambda n: {"one": 720 * (n == 0)},
        lambda n: {"big": 1e90 * (n % 3 - 1)},
    ],
)
def test_values_of_any_size(name, extra):
    inputs = [[token | extra(number) for token in tokens] for number, tokens in enumerate(X)]
    model = TAGGERS[name]().fit(inputs, Y)
    assert model.score(inputs, Y) > 0.85
    huge = [[token | {"noise": 1e100} for token in X[0]]]
    np.testing.assert_allclose(model.predict_marginals(huge)[0].sum(axis=1), 1)


def test_negative_values_and_vectors_count():
    inputs = [[{"v": [-1.0, -0.1]}, {"v": np.array([-0.1, -1.0])}]] * 5
    model = LogisticRegression(min_count=10).fit(inputs, [["a", "b"]] * 5)
    assert model.attributes_ == ["v:0", "v:1"] and model.predict(inputs[:1]) == [["a", "b"]]


@pytest.mark.parametrize("name", ["CRF", "HRF", "RBMCRF", "product"])
@pytest.mark.parametrize(
    ("inputs", "y", "error", "message"),
    [
        (
            [GOOD, [{}, {"f": np.nan}]],
            [],
            ValueError,
            "sequence 1, position 1: the feature 'f' is nan",
        ),
        (
            [[{"f": [1, np.inf]}]],
            [],
            ValueError,
            "sequence 0, position 0: the feature 'f:1' is inf",
        ),
        ([[{"f": None}]], [], TypeError, "sequence 0, position 0: the feature 'f' is None"),
        (
            [ONE, np.array([[1, 1], [1, np.nan]])],
            [],
            ValueError,
            "sequence 1, position 1: the feature 1",
        ),
        ([csr_array([[0, -np.inf]])], [], ValueError, "sequence 0, position 0: the feature 1"),
        ([ONE, np.ones((1, 3))], [], ValueError, "3 features, not 2"),
        ([ONE, GOOD], [], TypeError, "same form"),
        ([GOOD, ONE], [], TypeError, "same form"),
        (ONE, [], TypeError, r"write \[array\]"),
        ([GOOD] * 2, [["a"]], ValueError, "X has 2 sequences and y has 1"),
        ([GOOD], [["a", "b"]], ValueError, "1 tokens in X and 2 labels in y"),
        ([["Dogs", "bark"]], [["a", "b"]], TypeError, "features=WordFeatures"),
        (GOOD, ["a"], TypeError, "X is a list of sequences"),
        ([GOOD], ["a"], TypeError, "list of labels for each sequence"),
        ([GOOD], [[0.5]], TypeError, "sequence 0, position 0: a label is a string or an integer"),
        ([GOOD], [[set()]], ValueError, "an empty set"),
        ([GOOD], [[None]], ValueError, "no labels"),
        ([], [], ValueError, "no tokens"),
        (iter([]), [["a"]], ValueError, "generator that was already used"),
    ],
)
def test_bad_data(name, inputs, y, error, message):
    with pytest.raises(error, match=message):
        TAGGERS[name]().fit(inputs, y)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (CRF(c2=-1), ValueError, "c2 must be a finite number, from 0"),
        (CRF(c1="1e-3"), TypeError, "c1 must be a number"),
        (CRF(optimizer="lbgfs"), ValueError, "Did you mean 'lbfgs'"),
        (CRF(constraints="iob"), ValueError, "bio, iob1, ioe2, ioe1, bioes"),
        (CRF(constraints=[("a", "z")]), ValueError, "'z', which is not a label"),
        (CRF(edge_features="word"), ValueError, "Or give a list"),
        (CRF(n_jobs=0), ValueError, "n_jobs=0"),
        (CRF(features="words"), TypeError, "extractor"),
        (HRF(0), ValueError, "n_states must be at least 1"),
        (HRF(10**6), ValueError, "fewer hidden states"),
        (HRF(solver="EM"), ValueError, "Did you mean 'em'"),
        (RBMCRF([LabelFeatures(2, [])]), ValueError, "offsets is empty"),
        (RBMCRF([LabelFeatures(2, [0, 1, 0])]), ValueError, "has a repeat"),
        (RBMCRF([LabelFeatures(2, range(10**12))]), ValueError, "from -10000 to 10000"),
        (RBMCRF([LabelFeatures(10**12)]), ValueError, "fewer label features"),
        (RBMCRF(base=HRF()), TypeError, "base must be"),
        (ProductTagger([HRF(2, c2=5)]), ValueError, "give c2 to the ProductTagger"),
    ],
)
def test_bad_options(model, error, message):
    with pytest.raises(error, match=message):
        model.fit(X, Y)


@pytest.mark.parametrize("weights", [[1], [-1] * 30, [np.nan] * 30, [0] * 30])
def test_bad_sample_weights(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        ICRF().fit(X, Y, sample_weight=weights)


def test_too_many_edge_weights_are_refused_with_the_remedy():
    inputs, y = [[[f"w{n}"] for n in range(50_000)]], [[n % 2000 for n in range(50_000)]]
    with pytest.raises(ValueError, match="fewer edge_features"):
        CRF(edge_features="all", all_pairs=True, min_count=1).fit(inputs, y)


def test_damaged_files_and_failed_saves(tmp_path):
    model, path = ICRF().fit(X, Y), tmp_path / "model"
    model.save(path)
    whole = path.read_bytes()
    with pytest.raises(OSError):
        model.save(tmp_path / "missing" / "model")
    with pytest.raises(TypeError, match="cannot be saved"):
        ICRF(features=object()).save(path)
    assert path.read_bytes() == whole and list(tmp_path.iterdir()) == [path]
    middle = len(whole) // 4
    for damaged in b"", whole[:-30], whole[:middle] + b"x" + whole[middle + 1 :]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            load(path)
    path.write_bytes(pickle.dumps(model))
    with pytest.raises(ValueError, match="is a pickle"):
        load(path)


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, change(name, data))


@pytest.mark.parametrize("name", ["CRF", "product", "RBMCRF"])
def test_arrays_that_were_rewritten_with_valid_checksums_are_refused(name, tmp_path):
    model, path = TAGGERS[name]().fit(X, Y), tmp_path / "model"
    model.save(path)
    for member in zipfile.ZipFile(path).namelist()[1:]:
        model.save(path)
        rewrite(
            path, lambda name, data, member=member: b"\xff" * len(data) if name == member else data
        )
        with pytest.raises(ValueError, match="damaged"):
            load(path)


def test_a_newer_format_is_named(tmp_path):
    ICRF().save(path := tmp_path / "model")
    rewrite(path, lambda name, data: json.dumps(json.loads(data) | {"format": 99}))
    with pytest.raises(ValueError, match="format version 99, from a newer structseq"):
        load(path)
