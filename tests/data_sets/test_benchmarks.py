import numpy as np
import pytest

from structseq import datasets
from structseq.datasets.named import NAMED
from structseq.formats import read_references


def test_cora_splits(data_home):
    X, y = read_references(data_home / "cora" / "tagged_references.txt")
    assert (sum(map(len, X)), len({label for labels in y for label in labels})) == (11_609, 13)
    order, split = np.random.RandomState(3).permutation(500), datasets.load_cora(3)
    assert split.X_train == [X[index] for index in order[:350]]
    assert split.y_test == [y[index] for index in order[350:]]


@pytest.mark.parametrize(
    ("name", "options", "file", "sizes"),
    [
        ("conll2000", {}, "conll2000/test.txt", (8936, 2012)),
        ("wnut17", {}, "wnut17/emerging.test.annotated", (3394, 1287)),
        ("ewt", {}, "ud_english_ewt/en_ewt-ud-test.conllu", (2001, 2077)),
        ("spice", {"problem": 4}, "spice/targets/4.spice.target.public", (5987, 748)),
    ],
)
def test_sizes(data_home, name, options, file, sizes):
    if not (data_home / file).exists():
        pytest.skip(f"{file} has not been downloaded")
    split = NAMED[name].load(0, **options)
    assert (len(split.X_train), len(split.X_test)) == sizes
    assert len(split.y_test) == len(split.X_test)


def test_ocr_folds(data_home):
    if not (data_home / "ocr" / "letter.data.gz").exists():
        pytest.skip("the OCR letters have not been downloaded")
    for new_words, n_shared in (False, 55), (True, 0):
        split = NAMED["ocr"].load(0, new_words=new_words)
        assert len(split.X_train) + len(split.X_test) == 6877
        assert sum(map(len, split.y_train + split.y_test)) == 52_152
        assert split.X_test[0].shape == (len(split.y_test[0]), 128)
        assert len({*map(tuple, split.y_train)} & {*map(tuple, split.y_test)}) == n_shared
