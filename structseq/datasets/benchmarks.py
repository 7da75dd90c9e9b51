"""Other people's data sets, each cut into a training and a test part."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from structseq._util.checks import check_choice, check_integer
from structseq._util.errors import InputError
from structseq.datasets.cache import fetch
from structseq.formats import (
    read_conll,
    read_conllu,
    read_references,
    read_spans,
    read_spice,
    read_targets,
)

_CORA_TRAINING_SIZE = 350
_OCR_FOLDS = 10
_OCR_ROW = np.dtype([("letter", "U1"), ("next", int), ("fold", int), ("pixels", np.uint8, 128)])
_OCR_COLUMNS = 1, 2, 5, *range(6, 134)


class Split(NamedTuple):
    """Training and test sequences with their labels.

    For raw text, they are texts and their spans. For next symbols, `y_train` is None,
    `X_test` holds prefixes and `y_test` their targets. If `y_test` is None too, `X_test` holds
    whole sequences, of which every prefix is scored.
    """

    X_train: list[Any]
    y_train: Any
    X_test: list[Any]
    y_test: Any

    def __repr__(self) -> str:
        return f"<Split of {len(self.X_train):,} training and {len(self.X_test):,} test sequences>"


def load_cora(split: int = 0) -> Split:
    """Andrew McCallum's 500 references, with 13 fields. A token is a word.

    The first 350 of `numpy.random.RandomState(split).permutation(500)` are the training part.
    """
    check_integer("split", split, low=0, high=2**32 - 1)
    X, y = read_references(fetch("cora/tagged_references.txt"))
    order = np.random.RandomState(split).permutation(len(X))
    parts = order[:_CORA_TRAINING_SIZE], order[_CORA_TRAINING_SIZE:]
    return Split(*([column[index] for index in part] for part in parts for column in (X, y)))


def load_conll2000() -> Split:
    """Chunking (Tjong Kim Sang and Buchholz 2000). A token is `[word, part of speech]`."""
    train, test = (read_conll(fetch(f"conll2000/{part}.txt")) for part in ("train", "test"))
    return Split(train.X, train.y, test.X, test.y)


def load_wnut17(test: str = "test") -> Split:
    """Named entities in social media (Derczynski et al. 2017). `test` is "test" or "dev"."""
    files = {"test": "emerging.test.annotated", "dev": "emerging.dev.conll"}
    check_choice("test", test, files)
    train, held = (read_conll(fetch(f"wnut17/{n}")) for n in ("wnut17train.conll", files[test]))
    return Split(train.X, train.y, held.X, held.y)


def load_ewt() -> Split:
    """Parts of speech in Universal Dependencies English-EWT, trained on its development part."""
    train, test = (
        read_conllu(fetch(f"ud_english_ewt/en_ewt-ud-{part}.conllu")) for part in ("dev", "test")
    )
    return Split(train.X, train.y, test.X, test.y)


def load_ncbi(test: str = "test", types: bool = False) -> Split:
    """Diseases in abstracts (Doğan, Leaman and Lu 2014), as texts and their spans.

    `test` is "test" or "dev". As in published scores, every span is a "Disease", unless `types`
    asks for the corpus's four.
    """
    files = {"test": "test", "dev": "develop"}
    check_choice("test", test, files)
    parts: list[Any] = []
    for part in "train", files[test]:
        texts, spans = read_spans(fetch(f"ncbi_disease/NCBI{part}set_corpus.txt"))
        if not types:
            spans = [[(start, end, "Disease") for start, end, _ in own] for own in spans]
        parts += [texts, spans]
    return Split(*parts)


def load_ocr(fold: int = 0, new_words: bool = False) -> Split:
    """6,877 handwritten words (Kassel 1995, prepared by Ben Taskar). A token is a letter's pixels.

    One of the ten folds is the test part. The file's folds share the same 55 words. With
    `new_words`, those are dealt out to the folds in alphabetical order, so that none is shared.
    """
    check_integer("fold", fold, low=0, high=_OCR_FOLDS - 1)
    check_choice("new_words", new_words, (False, True))
    path = fetch("ocr/letter.data.gz")
    try:
        letters = np.loadtxt(path, _OCR_ROW, usecols=_OCR_COLUMNS)
    except (OSError, EOFError, ValueError, zlib.error) as error:  # no hash has vouched for it
        raise InputError(f"{path} is damaged ({error}). Delete it, and try again.") from error
    words = np.split(letters, np.flatnonzero(letters["next"] == -1) + 1)[:-1]
    X, y = [word["pixels"].copy() for word in words], [word["letter"].tolist() for word in words]
    if new_words:
        _, ranks = np.unique(["".join(spelling) for spelling in y], return_inverse=True)
        folds = ranks % _OCR_FOLDS
    else:
        folds = np.array([word["fold"][0] for word in words])
    parts = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
    return Split(*([column[index] for index in part] for part in parts for column in (X, y)))


def load_spice(problem: int, test: str = "public") -> Split:
    """Problem 0 to 15 of the SPiCe competition (Balle et al. 2016). Symbols are integers.

    `test` is "public" or "private". Problem 0, which was for practice, has no private set.
    """
    check_integer("problem", problem, low=0, high=15)
    check_choice("test", test, ("public", "private") if problem else ("public",))
    sequences = read_spice(fetch(f"spice/train/{problem}.spice.train"))
    prefixes = read_spice(fetch(f"spice/prefixes/{problem}.spice.prefix.{test}"))
    targets = read_targets(fetch(f"spice/targets/{problem}.spice.target.{test}"))
    # Problem 4 has a target after its last prefix.
    return Split(sequences, None, prefixes, targets[: len(prefixes)])
