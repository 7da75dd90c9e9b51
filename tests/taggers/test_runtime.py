"""Predicting without the training stack, and what a model's file keeps."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from promises import fingerprint
from samples import INPUTS, NAMED, QUICK_RBM, TAGGERS, WORDS, labelled

import structseq
from structseq import CRF, ICRF, RBMCRF, LabelFeatures, NGramPredictor, catalog, runtime
from structseq.encoding.lexicon import LEXICON
from structseq.features import ReferenceFeatures, WordFeatures
from structseq.storage import FORMAT_VERSION

X, Y = labelled()
STORED = Path(__file__).parents[1] / "stored" / "format1"
QUERIES = {
    "predict": (X[:3],),
    "predict_marginals": (X[:3],),
    "predict_nbest": (X[:3], 2),
    "predict_states": (X[:3],),
    "predict_state_marginals": (X[:3],),
    "log_likelihood": (X[:3], Y[:3]),
    "span_probability": (X[0], 0, Y[0][:1]),
    "explain": (X[0], 0),
}


@pytest.mark.parametrize("name", TAGGERS)
def test_it_has_the_estimators_queries_and_no_fit(name, tmp_path):
    model = TAGGERS[name]().fit(X, Y)
    model.save(tmp_path / "model")
    fitted = runtime.load(tmp_path / "model")
    assert not hasattr(fitted, "fit")
    assert (fitted.classes_, fitted.attributes_) == (model.classes_, model.attributes_)
    for query, arguments in QUERIES.items():
        assert hasattr(fitted, query) == hasattr(model, query)
        if hasattr(model, query):
            found, expected = (getattr(each, query)(*arguments) for each in (fitted, model))
            np.testing.assert_equal(found, expected)


def test_no_stored_tagger_needs_scipy_or_scikit_learn():
    program = f"""
import json, pathlib, sys
from numpy import array
from structseq.runtime import load
inputs, folder = {INPUTS!r}, pathlib.Path({str(STORED)!r})
for name, stored in json.loads((folder / "answers.json").read_text()).items():
    if stored["input"] not in ("symbols", "extractor", "unfitted"):
        assert str(load(folder / name).predict(inputs[stored["input"]])) == stored["best"], name
print(sorted({{"scipy", "sklearn", "numpy"}} & set(sys.modules)))
"""
    found = subprocess.check_output([sys.executable, "-"], input=program.encode())
    assert found.decode().strip() == "['numpy']"


@pytest.mark.parametrize("model", [ICRF(), NGramPredictor(), WordFeatures()], ids=repr)
def test_other_files_are_sent_to_load(model, tmp_path):
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match=r"not a trained model. Use structseq\.load"):
        runtime.load(tmp_path / "model")


def test_a_predictor_opens_without_its_estimator(tmp_path):
    model = NGramPredictor().fit(Y)
    model.save(tmp_path / "model")
    fitted = runtime.load(tmp_path / "model")
    assert fitted.symbols_ == model.symbols_ and not hasattr(fitted, "fit")
    np.testing.assert_array_equal(fitted.predict_proba(Y), model.predict_proba(Y))


def test_settings_for_predicting_are_saved_as_they_are_now(tmp_path):
    model = RBMCRF(**QUICK_RBM).fit(X, Y)
    before = model.predict_marginals(X[:1])
    model.set_params(n_sweeps=50).save(tmp_path / "model")
    after = runtime.load(tmp_path / "model").predict_marginals(X[:1])
    np.testing.assert_array_equal(after, model.predict_marginals(X[:1]))
    assert not np.array_equal(after, before)


def test_attributes_without_weights_are_not_kept():
    attributes = WordFeatures().transform(WORDS)
    model = ICRF(c1=0.8).fit(attributes, NAMED)
    assert 0 < len(model.attributes_) < len(ICRF().fit(attributes, NAMED).attributes_) / 2
    assert np.diff(model.coef_.indptr).min() > 0
    weights = dict(zip(model.attributes_, model.coef_.toarray(), strict=True))
    explanation = model.explain(attributes[0][:1], 0)
    ours, rival = map(model.classes_.index, explanation[:2])
    named = [each for each in explanation.evidence if each.feature in weights]
    assert named and all(
        e.weight == weights[e.feature][ours] - weights[e.feature][rival] for e in named
    )


def test_an_attribute_that_only_a_label_feature_reads_is_kept():
    model = RBMCRF([LabelFeatures(2, [0], [0])], base=CRF(c1=1e6), **QUICK_RBM).fit(X, Y)
    assert model.base_.coef_.nnz == 0 and "word:a" in model.attributes_


def test_the_lexicon_never_changes():
    digest = fingerprint({name: sorted(words) for name, words in LEXICON.items()})
    assert digest.startswith("f1117e4788f0")


@pytest.mark.parametrize("load", [structseq.load, runtime.load])
def test_a_newer_extractor_is_refused(load, tmp_path):
    ICRF(features=ReferenceFeatures()).fit(WORDS, NAMED).save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as old, zipfile.ZipFile(tmp_path / "new", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'"version": \d+', b'"version": 99', old.read(name)))
    with pytest.raises(ValueError, match="version 99 of ReferenceAttributes, from a newer"):
        load(tmp_path / "new")


def test_what_two_parts_share_is_stored_once(tmp_path):
    RBMCRF(**QUICK_RBM).fit(X, Y).save(tmp_path / "model")
    index = zipfile.Path(tmp_path / "model", "model.json").read_text()
    assert json.loads(index)["format"] == FORMAT_VERSION and index.count('"ChainModel"') == 1


def test_type_checkers_see_every_public_name():
    source = Path(structseq.__file__).read_text()
    imports = source[source.index("if TYPE_CHECKING:") : source.index("def __getattr__")]
    names = {"TYPE_CHECKING": True}
    exec(imports, names)
    assert set(structseq.__all__) == set(catalog.TOP_LEVEL)
    assert all(names[name] is getattr(structseq, name) for name in structseq.__all__)
