"""The splitter keeps documents and copies on one side."""

import numpy as np
import pytest
from scipy import sparse

from structseq.data.examples import Examples
from structseq.data.splitting import Splitter, fingerprint


def labelled(X, groups=None):
    return Examples(X, [["O"]] * len(X), groups=groups)


def every_fold(examples):
    splitter = Splitter.of(examples)
    return [splitter.hold_out(7, 1), *splitter.folds(3, 2), *splitter.folds_of_neighbours(5)]


def test_distinct_sequences_are_cut_from_a_seeded_permutation():
    splitter = Splitter.of(labelled([[str(number)] for number in range(23)]))
    order = np.random.RandomState(4).permutation(23).tolist()
    assert splitter.hold_out(5, 4) == (sorted(order[5:]), sorted(order[:5]))
    held_out = [fold.held_out for fold in splitter.folds(3, 4)]
    assert held_out == [sorted(order[:7]), sorted(order[7:15]), sorted(order[15:])]


@pytest.mark.parametrize(
    "make",
    [
        str,
        lambda n: ["a", str(n)],
        lambda n: [{"word": str(n), "parts": ["a", {"b": n}]}],
        lambda n: np.full((2, 3), n),
        lambda n: sparse.csr_array(np.full((2, 3), n + 1)),
    ],
)
def test_copies_stay_together(make):
    assert fingerprint(make(3)) != fingerprint(make(4))
    for training, held_out in every_fold(labelled([make(number % 15) for number in range(30)])):
        assert len(training) + len(held_out) == 30
        assert not {n % 15 for n in training} & {n % 15 for n in held_out}


@pytest.mark.parametrize("stock_phrase", [False, True])
def test_documents_stay_whole_and_no_copy_crosses(stock_phrase):
    X = [["Reuters"] if stock_phrase and n % 4 == 0 else [str(n % 38)] for n in range(40)]
    for training, held_out in every_fold(labelled(X, groups=[n // 4 for n in range(40)])):
        assert len(training) > 15
        assert len(held_out) >= 4
        assert not {n // 4 for n in training} & {n // 4 for n in held_out}
        assert not {X[n][0] for n in training} & {X[n][0] for n in held_out}


def test_a_lone_document_is_cut():
    examples = labelled([[str(number)] for number in range(10)], groups=["only"] * 10)
    assert len(Splitter.of(examples).hold_out(3, 0).held_out) == 3


def test_a_repeat_of_symbols_is_a_fair_sample():
    assert len(Splitter.of(Examples([["a", "b"]] * 10)).hold_out(3, 0).held_out) == 3


def test_too_few_distinct_sequences_are_refused():
    with pytest.raises(ValueError, match="count as 2"):
        Splitter.of(labelled([["a"], ["b"]] * 5)).folds(3, 0)
