"""A killed fit goes on from its checkpoint, to the same bits."""

import errno

import numpy as np
import pytest
from samples import EXACT, labelled, trained_bits

from structseq import CRF, ICRF
from structseq._util import sealed
from structseq.training.chain.likelihood import Likelihood

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = labelled()


@pytest.fixture
def passes(monkeypatch):
    """Counts the passes over the data, and interrupts the one whose number is `fatal`."""

    class Passes:
        count, fatal = 0, None

    evaluate = Likelihood._evaluate

    def counting(*arguments):
        Passes.count += 1
        if Passes.count == Passes.fatal:
            raise KeyboardInterrupt
        return evaluate(*arguments)

    monkeypatch.setattr(Likelihood, "_evaluate", counting)
    return Passes


@pytest.mark.parametrize(
    ("name", "settings", "more"),
    [
        ("CRF", {"c1": 0.1}, {"X_val": X[:9], "y_val": Y[:9]}),
        ("ICRF", {"optimizer": "L-BFGS-B"}, {}),
        ("HRF", {"n_jobs": 1, "tol": 1e-2}, {}),
    ],
)
def test_no_pass_is_made_twice(name, settings, more, passes, tmp_path):
    whole = EXACT[name](**settings).fit(X, Y, **more)
    needed, passes.count = passes.count, 0
    passes.fatal = 2 * needed // 3
    with pytest.raises(KeyboardInterrupt):
        EXACT[name](**settings).fit(X, Y, checkpoint=tmp_path, **more)
    resumed = EXACT[name](max_memory="10MB", **settings).fit(X, Y, checkpoint=tmp_path, **more)
    assert trained_bits(resumed) == trained_bits(whole)
    assert passes.count <= needed + 3  # the interrupted pass, and a check of the data in each run


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        (ICRF(max_iter=3, c2=2.0), (X, Y), r"other settings \(c2 was 1.0, not 2.0\)"),
        (CRF(max_iter=3), (X, Y), r"other settings \(model was ICRF, not CRF\)"),
        (ICRF(max_iter=3), (X[1:], Y[1:]), "other data"),
        (
            ICRF(max_iter=3),
            (X, [["c" if Y[0][0] == "a" else "a", *Y[0][1:]], *Y[1:]]),
            "other data",
        ),
        (ICRF(max_iter=3), (X, Y, np.linspace(1, 2, len(X))), "other data"),
    ],
)
def test_another_fit_is_refused(model, data, message, tmp_path):
    ICRF(max_iter=3).fit(X, Y, checkpoint=tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=message):
        model.fit(*data, checkpoint=tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_damaged_evaluations_are_made_again(tmp_path):
    whole = ICRF(max_iter=5).fit(X, Y, checkpoint=tmp_path)
    files = sorted(tmp_path.glob("*.bin"))
    for path, place in zip(files, (0, 20, 64), strict=False):
        path.write_bytes(path.read_bytes()[:place])
    flipped = bytearray(files[3].read_bytes())
    flipped[64] ^= 1
    files[3].write_bytes(flipped)
    files[4].write_bytes(files[5].read_bytes())
    assert trained_bits(ICRF(max_iter=5).fit(X, Y, checkpoint=tmp_path)) == trained_bits(whole)


def test_evaluations_of_other_data_are_not_believed(tmp_path):
    ours, theirs = tmp_path / "ours", tmp_path / "theirs"
    whole = ICRF(max_iter=5).fit(X, Y, checkpoint=ours)
    ICRF(max_iter=5).fit(X + X, Y + Y, checkpoint=theirs)
    for path in theirs.glob("*.bin"):
        path.replace(ours / path.name)
    assert trained_bits(ICRF(max_iter=5).fit(X, Y, checkpoint=ours)) == trained_bits(whole)


def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(sealed, "_digest", fail)
        with pytest.raises(OSError, match=r"^there is no room for the checkpoint"):
            ICRF().fit(X, Y, checkpoint=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.json"]
    assert trained_bits(ICRF().fit(X, Y, checkpoint=tmp_path)) == trained_bits(ICRF().fit(X, Y))


def test_what_is_no_checkpoint(tmp_path):
    (tmp_path / "checkpoint.json").write_text("[1]")
    with pytest.raises(ValueError, match="is not structseq's"):
        ICRF().fit(X, Y, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="is a file"):
        ICRF().fit(X, Y, checkpoint=tmp_path / "checkpoint.json")
    with pytest.raises(ValueError, match="only training by L-BFGS"):
        ICRF(optimizer="perceptron").fit(X, Y, checkpoint=tmp_path / "new")
