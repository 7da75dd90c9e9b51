import re

import numpy as np
import pytest

from structseq.datasets import make_toy1, make_toy2, make_toy3, toy2_posterior
from structseq.datasets.named import NAMED


def as_text(X, y):
    return [
        ("".join(t for (t,) in tokens), "".join(labels))
        for tokens, labels in zip(X, y, strict=True)
    ]


@pytest.mark.parametrize(("make", "length"), [(make_toy1, 50), (make_toy2, 30), (make_toy3, 50)])
def test_shape_and_seed(make, length):
    X, y = make(random_state=0)
    assert np.shape(X) == (100, length, 1) and np.shape(y) == (100, length)
    assert (X, y) == make(random_state=0) != make(random_state=1)


def test_toy1():
    pairs = as_text(*make_toy1(500, random_state=0))
    for seen, labels in pairs:
        assert re.fullmatch("(Q|ABBBBD|CBBBBE)*", labels)
        assert seen == labels.translate(str.maketrans("ABCQDE", "123455"))
    steps = [m[0] for _, labels in pairs for m in re.finditer("[QAC]", labels[:45])]
    assert steps.count("Q") / len(steps) == pytest.approx(0.925, abs=0.006)


def test_toy2_structures():
    for seen, labels in as_text(*make_toy2(500, random_state=0)):
        assert re.fullmatch("(O(A{6}|B{6}|BBB|AA|BA)?)*(OA{0,5}|OB{0,5})?", labels)
        assert all(s == "5" for s, label in zip(seen, labels, strict=True) if label == "O")


def test_toy2_posterior_is_calibrated():
    X, y = make_toy2(3000, random_state=0)
    posterior, truth = np.concatenate(toy2_posterior(X)), np.equal.outer(np.ravel(y), [*"ABO"])
    assert np.allclose(posterior.sum(axis=1), 1)
    for low in np.arange(0, 1, 0.2):
        chosen = (low < posterior) & (posterior <= low + 0.2)
        assert truth[chosen].mean() == pytest.approx(posterior[chosen].mean(), abs=0.03)


def test_toy3():
    for seen, labels in as_text(*make_toy3(random_state=0)):
        assert seen[0] in "AB"
        for position, observation in enumerate(seen):
            past = seen[: position + 1]
            last = "AB".index(past.rstrip("RI")[-1])
            assert int(labels[position]) == (past.count("I") % 2 if observation == "I" else last)


def test_named_toys_test_on_fresh_sequences():
    split = NAMED["toy3"].load(0, n_train=5, n_test=5)
    assert not any(tokens in split.X_train for tokens in split.X_test)
    assert (
        split.X_test
        == NAMED["toy3"].load(0, n_test=5).X_test
        != NAMED["toy3"].load(1, n_test=5).X_test
    )
