"""A large batch is tagged part by part, and that shows in nothing but the time."""

import numpy as np
import pytest

from structseq import CRF, HRF
from structseq.features import WordFeatures
from structseq.model import batches

pytestmark = pytest.mark.filterwarnings("ignore:.*stopped")

RNG = np.random.default_rng(0)
WORDS = [[f"w{n}" for n in RNG.integers(20, size=size)] for size in RNG.integers(7, size=60)]
LABELS = [[int(word[1:]) % 3 for word in words] for words in WORDS]
DICTS = [[{"word": word} for word in words] for words in WORDS]


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(batches, "PART_TOKENS", 16)


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("kind", [CRF, HRF])
@pytest.mark.parametrize(("features", "X"), [(WordFeatures(), WORDS), (None, DICTS)])
def test_the_labels_are_those_of_each_sequence_alone(kind, features, X, n_jobs):
    model = kind(features=features, max_iter=5, random_state=0, n_jobs=n_jobs).fit(X, LABELS)
    assert len(batches.cut_into_parts(X, model._fitted.vectorizer, 3)) > 4
    assert model.predict(X) == [model.predict([sequence])[0] for sequence in X]


def test_an_error_counts_sequences_from_the_start_of_the_batch():
    model = CRF(features=WordFeatures(), max_iter=1).fit(WORDS, LABELS)
    with pytest.raises(TypeError, match="sequence 60, token 1"):
        model.predict([*WORDS, ["w1", None]])
