"""CRFsuite's binary files: reading them, refusing damaged ones, and `to_crfsuite`."""

import numpy as np
import pytest
from samples import as_arrays, labelled

import structseq
from structseq import CRF, ICRF, IMEMM, LogisticRegression, runtime
from structseq.compat.pycrfsuite import Tagger
from structseq.storage.crfsuite import Header, SuiteFile

real = pytest.importorskip("pycrfsuite")

X, Y = labelled(30)
NEW_X, _ = labelled(10, seed=1)


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    """A file from CRFsuite, with names of every length that its hash treats differently."""
    path, trainer = tmp_path_factory.mktemp("models") / "model", real.Trainer(verbose=False)
    for n, (xseq, yseq) in enumerate(zip(X, Y, strict=True)):
        trainer.append([token | {"x" * n: 1, "é" * n + "!": 1} for token in xseq], yseq)
    trainer.train(str(path))
    return path.read_bytes()


def assert_same_in_crfsuite(model, path, inputs, their_inputs=None):
    tagger = real.Tagger()
    tagger.open(str(path))
    assert tagger.labels() == model.classes_
    both = model.predict(inputs), model.predict_marginals(inputs)
    for xseq, labels, marginals in zip(their_inputs or inputs, *both, strict=True):
        assert tagger.tag(xseq) == labels
        found = [[tagger.marginal(c, t) for c in model.classes_] for t in range(len(xseq))]
        np.testing.assert_allclose(found, marginals, rtol=0, atol=1e-11)


def marked(inputs, name, place):
    def has_it(t, n):
        return {"every": True, "first": t == 0, "last": t == n - 1}[place]

    return [[token | {name: has_it(t, len(x))} for t, token in enumerate(x)] for x in inputs]


def test_a_file_is_written_again_byte_for_byte(contents):
    assert SuiteFile.read(contents).to_bytes() == contents


def test_a_file_opens_wherever_ours_do(contents, tmp_path):
    (path := tmp_path / "model.crfsuite").write_bytes(contents)
    model = structseq.load(path)
    model.save(tmp_path / "saved")
    for each in model, runtime.load(path), structseq.load(tmp_path / "saved"):
        assert_same_in_crfsuite(each, path, NEW_X)
    model.to_crfsuite(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == contents
    assert model.partial_fit([[["new"]]] * 20, [["d"]] * 20).predict([[["new"]]]) == [["d"]]
    assert model.fit(X, Y).score(X, Y) > 0.85


def test_damage_is_refused_or_changes_only_a_weight(contents):
    header, rng = Header.read(contents), np.random.default_rng(0)
    whole, n_refused = SuiteFile.read(contents), 0
    for place in [*range(64), *rng.choice(np.flatnonzero(list(contents)), 500)]:
        damaged = bytearray(contents)
        damaged[place] ^= 1 << int(rng.integers(8))
        try:
            found = SuiteFile.read(bytes(damaged))
        except ValueError:
            n_refused += 1
            continue
        assert (found.labels, found.attributes) == (whole.labels, whole.attributes)
        if not header.off_features < place < header.off_labels:
            assert found.to_bytes() == contents
    assert n_refused > 300


def test_a_file_that_was_cut_short_is_named(contents, tmp_path):
    for size in 4, 47, 48, 3000, len(contents) - 1:
        (tmp_path / "cut").write_bytes(contents[:size])
        for read in structseq.load, runtime.load, Tagger().open:
            with pytest.raises(ValueError, match="cut is damaged"):
                read(tmp_path / "cut")


@pytest.mark.parametrize("place", ["every", "first", "last"])
@pytest.mark.parametrize(
    "model", [ICRF(), ICRF(c1=0.5), LogisticRegression(), CRF(edge_features=[])], ids=repr
)
def test_a_flag_carries_the_bias_start_and_end(model, place, tmp_path):
    flag = {"every": "bias", "first": "BOS", "last": "__eos__"}[place]
    model.fit(marked(X, flag, place), Y).save(tmp_path / "saved")
    structseq.load(tmp_path / "saved").to_crfsuite(tmp_path / "model")
    assert_same_in_crfsuite(model, tmp_path / "model", marked(NEW_X, flag, place))


@pytest.mark.parametrize(("flag", "place"), [("bias", "every"), ("BOS", "first"), ("EOS", "last")])
def test_crfsuite_keeps_to_the_scheme_too(flag, place, tmp_path):
    y = [["O"] if len(x) == 1 else ["B-x", *["I-x"] * (len(x) - 2), "E-x"] for x in X]
    model = ICRF(c2=100).fit(marked(X, flag, place), y)
    assert model.scheme_ == "bioes"
    model.to_crfsuite(tmp_path / "model")
    assert_same_in_crfsuite(model, tmp_path / "model", marked(NEW_X, flag, place))


def test_a_flag_is_trusted_by_its_name_alone_while_it_lasts(tmp_path):
    few = marked(X[:3], "title", "first")
    with pytest.raises(ValueError, match="bias, start and end"):
        ICRF().fit(marked(X, "lower", "every"), Y).to_crfsuite(tmp_path / "model")
    model = ICRF().fit(marked(few, "__EOS__", "last"), Y[:3])
    model.partial_fit(marked(X, "__EOS__", "last"), Y).to_crfsuite(tmp_path / "model")
    assert_same_in_crfsuite(model, tmp_path / "model", marked(NEW_X, "__EOS__", "last"))
    with pytest.raises(ValueError, match="bias, start and end"):
        model.partial_fit(X, Y).to_crfsuite(tmp_path / "model")


def test_a_new_attribute_carries_them_and_columns_are_named_by_number(tmp_path):
    model, arrays = ICRF().fit(as_arrays(X), Y), as_arrays(NEW_X)
    model.to_crfsuite(tmp_path / "model", bias="one")
    named = [[{str(n): v for n, v in enumerate(row)} | {"one": 1} for row in x] for x in arrays]
    assert_same_in_crfsuite(model, tmp_path / "model", arrays, named)


@pytest.mark.parametrize(
    ("model", "inputs", "fault"),
    [
        (ICRF(), X, "bias, start and end weights"),
        (ICRF(), marked(X, "word=by chance", "first"), "bias, start and end weights"),
        (CRF(), X, r"\d+ weights of attributes on transitions"),
        (IMEMM(), X, "normaliser"),
        (ICRF(field_states=True), X, "field_states"),
        (ICRF(), marked(X, "first", "every"), "bias, start and end weights"),
        (ICRF(), marked(marked(X, "bias", "every"), "a\0b", "every"), "NUL"),
    ],
)
def test_what_crfsuite_cannot_express_is_refused_by_name(model, inputs, fault, tmp_path):
    with pytest.raises(ValueError, match=fault):
        model.fit(inputs, Y).to_crfsuite(tmp_path / "model")
    assert not list(tmp_path.iterdir())
