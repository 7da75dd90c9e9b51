"""The stand-in, beside the real python-crfsuite."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import NAMED, SAMPLED, WORDS, labelled

from structseq import CRF
from structseq.compat import pycrfsuite
from structseq.compat.pycrfsuite import ItemSequence, Tagger, Trainer
from structseq.features import WordFeatures

real = pytest.importorskip("pycrfsuite")

ALGORITHMS = "lbfgs", "l2sgd", "ap", "pa", "arow"
X, Y = labelled(40)
X = [[{"é": {"word": t["word"]}, "size": abs(t["noise"]), "no": False} for t in x] for x in X]


def trained(library, path, algorithm="lbfgs", holdout=-1, **params):
    trainer = library.Trainer(algorithm, params, verbose=False)
    for number, (xseq, yseq) in enumerate(zip(X, Y, strict=True)):
        trainer.append(xseq, yseq, number % 4)
    trainer.train(str(path), holdout)
    return trainer


def opened(library, path):
    tagger = library.Tagger()
    tagger.open(str(path))
    return tagger


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.crfsuite"
    trained(real, path)
    return path


@pytest.mark.parametrize("writer", [real, pycrfsuite], ids=["theirs", "ours"])
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_both_taggers_agree_on_the_files_of_both_trainers(writer, algorithm, tmp_path):
    trained(writer, tmp_path / "model", algorithm, max_iterations=10)
    ours, theirs = (opened(library, tmp_path / "model") for library in (pycrfsuite, real))
    assert ours.labels() == theirs.labels()
    assert vars(ours.info()) == vars(theirs.info())
    for xseq, yseq in zip(X, Y, strict=True):
        assert ours.tag(xseq) == theirs.tag(xseq) == ours.tag()
        assert ours.probability(yseq) == pytest.approx(theirs.probability(yseq), abs=1e-12)
        for position, label in enumerate(yseq):
            expected = theirs.marginal(label, position)
            assert ours.marginal(label, position) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("algorithm", "params"),
    [
        ("pa", {"type": 0, "averaging": False}),
        ("pa", {"c": 0.05, "averaging": False, "error_sensitive": False}),
        ("pa", {"type": 2, "c": 0.3, "averaging": False}),
        ("arow", {"variance": 0.5, "gamma": 2.0}),
    ],
)
def test_one_sequence_takes_the_steps_of_crfsuite(algorithm, params, tmp_path):
    xseq = [{"a": 1.0, "b": 0.3}, {"b": 1.7}, {"a": 0.2, "c": 1.1}, {"a": 0.9, "c": 0.4}]
    weights = []
    for library in pycrfsuite, real:
        trainer = library.Trainer(algorithm, params | {"max_iterations": 6}, verbose=False)
        trainer.append(xseq, ["x", "y", "z", "y"])
        trainer.train(str(tmp_path / "model"))
        info = opened(real, tmp_path / "model").info()
        weights.append(info.state_features | info.transitions)
    assert weights[0] == pytest.approx(weights[1], abs=2e-6)


def test_the_dump_is_crfsuites(path, tmp_path, capsys):
    opened(real, path).dump(str(tmp_path / "theirs"))
    with Tagger().open_inmemory(path.read_bytes()) as tagger:
        tagger.dump(tmp_path / "ours")
        tagger.dump()
    expected = (tmp_path / "theirs").read_text("utf-8")
    assert (tmp_path / "ours").read_text("utf-8") == capsys.readouterr().out == expected


@pytest.mark.parametrize("library", [real, pycrfsuite], ids=["theirs", "ours"])
def test_errors_are_of_the_same_kinds(library, path):
    tagger, trainer = opened(library, path), library.Trainer("ap")
    assert tagger.tag([]) == [] and tagger.probability([]) == tagger.marginal("a", 0) == 0
    tagger.set([["p"], ["q"]])
    mistakes = [
        (ValueError, tagger.probability, ["a"]),
        (RuntimeError, tagger.probability, ["a", "new"]),
        (RuntimeError, tagger.marginal, "new", 0),
        (ValueError, tagger.marginal, "a", 2),
        (ValueError, tagger.marginal, "a", -1),
        (FileNotFoundError, tagger.open, "no such file"),
        (ValueError, tagger.open, __file__),
        (ValueError, tagger.open_inmemory, b"lCRF"),
        (ValueError, trainer.append, [["p"]], []),
        (TypeError, trainer.append, [["p"]], [1]),
        (TypeError, trainer.append, [{"p": None}], ["a"]),
        (ValueError, trainer.select, "newton"),
        (ValueError, library.Trainer("ap").set, "c1", 1),
        (ValueError, library.Trainer("ap").help, "c1"),
        (ValueError, library.Tagger().labels),
        (RuntimeError, library.Tagger().info),
    ]
    for kind, function, *arguments in mistakes:
        with pytest.raises(kind):
            function(*arguments)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_parameters_have_the_same_names_defaults_and_types(algorithm):
    ours, theirs = (library.Trainer(algorithm.upper()) for library in (pycrfsuite, real))
    for trainer in ours, theirs:
        trainer.set_params({"feature.possible_states": "1", "max_iterations": 7.9})
    assert repr(ours.get_params()) == repr(theirs.get_params())
    assert all(map(ours.help, ours.params()))


def test_hooks_are_called_in_the_same_order(tmp_path):
    def events(library):
        seen = []
        hooks = {
            name: lambda self, log, *more, name=name: seen.append(name)
            for name in dir(real.Trainer)
            if name.startswith("on_")
        }
        trainer = type("Hooked", (library.Trainer,), hooks)(params={"max_iterations": 3})
        trainer.append(X[0], Y[0])
        trainer.train(str(tmp_path / "model"))
        return seen

    assert events(pycrfsuite) == events(real)


def test_a_holdout_group_is_scored_and_not_learnt_from(tmp_path):
    options = {"holdout": 1, "delta": 1e-10, "epsilon": 1e-8}
    ours, theirs = (
        trained(library, tmp_path / "model", **options).logparser.last_iteration
        for library in (pycrfsuite, real)
    )
    assert ours["loss"] == pytest.approx(theirs["loss"])
    for name in "scores", "item_accuracy", "instance_accuracy", "avg_precision", "avg_f1":
        assert ours[name] == theirs[name]


def test_a_refused_sequence_leaves_no_trace_and_training_can_go_on(tmp_path):
    trainer = Trainer(verbose=False)
    for number, (xseq, yseq) in enumerate(zip(X, Y, strict=True)):
        xseq = [dict(token) for token in xseq]
        trainer.append(iter(xseq), yseq)
        xseq[0].clear()
        if number % 15 == 3:
            with pytest.raises(ValueError, match="position 1"):
                trainer.append([{"junk": 2}, {"more": 1, "deep": {"x": float("nan")}}], ["a", "b"])
            trainer.append([], [])
            trainer.train("")
    trainer.train(tmp_path / "interrupted")
    trained(pycrfsuite, tmp_path / "plain")
    found, expected = (opened(real, tmp_path / name).info() for name in ("interrupted", "plain"))
    assert found.state_features == pytest.approx(expected.state_features, abs=2e-6)


def test_an_item_sequence_names_attributes_as_crfsuite_does():
    tokens = [{"a": {"b": ["c"], "d": -2}, "e": b"f", "g": False}, ("h",), {"i": 3}.keys(), {}]
    assert ItemSequence(tokens).items() == real.ItemSequence(tokens).items()
    assert repr(ItemSequence(ItemSequence(tokens))) == repr(real.ItemSequence(tokens))
    assert ItemSequence([["twice", "twice"]]).items() == [{"twice": 2.0}]


def test_threads_and_pickles_share_a_tagger(path):
    tagger = opened(pycrfsuite, path)
    expected = list(map(tagger.tag, X))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tagger.tag, X * 10)) == expected * 10
    assert list(map(pickle.loads(pickle.dumps(tagger)).tag, X)) == expected


def test_a_tagger_opens_a_structseq_model(tmp_path):
    CRF(features=WordFeatures(), c2=0.01).fit(WORDS, NAMED).save(tmp_path / "model")
    assert opened(pycrfsuite, tmp_path / "model").tag(WORDS[1]) == NAMED[1]


_INSTALLED = """
import pickle, sys
import structseq.compat
structseq.compat.install()
import pycrfsuite._logparser
from pycrfsuite import Tagger
assert pycrfsuite is structseq.compat.pycrfsuite
assert Tagger().open(sys.argv[1]).thing.tag([{"size": 1}])
assert not {"scipy", "sklearn"} & set(sys.modules)

from sklearn_crfsuite.metrics import flat_f1_score
import sklearn_crfsuite
structseq.compat.install()
with open(sys.argv[2], "rb") as file:
    model, X, expected = pickle.load(file)
assert type(model) is sklearn_crfsuite.CRF is structseq.compat.sklearn_crfsuite.CRF
assert pickle.loads(pickle.dumps(model)).predict(X) == expected
assert model.c1 == 0.1 and model.training_log_.last_iteration["scores"]["a"].ref > 0
assert model.fit(X, expected).score(X, expected) > 0.9
"""


def test_after_install_imports_and_old_pickles_give_the_stand_ins(path, tmp_path):
    model = pytest.importorskip("sklearn_crfsuite").CRF(c1=0.1).fit(X, Y, X, Y)
    (tmp_path / "old").write_bytes(pickle.dumps((model, X, model.predict(X).tolist())))
    subprocess.run([sys.executable, "-c", _INSTALLED, path, tmp_path / "old"], check=True)


def test_a_model_with_label_features_tags_but_has_no_dump(tmp_path):
    SAMPLED["summed RBMCRF"]().fit(X, Y).save(tmp_path / "model")
    with Tagger().open(tmp_path / "model") as tagger:
        assert len(tagger.tag(X[0])) == len(X[0])
        with pytest.raises(ValueError, match="CRFsuite cannot express"):
            tagger.info()
