"""A corpus in shards on disk gives the model that it gives in memory, to the last bit."""

import errno
import tempfile
import tracemalloc
import weakref

import numpy as np
import pytest
from samples import EXACT, NAMED, WORDS, as_arrays, labelled, trained_bits
from scipy.sparse import csr_array
from sklearn.preprocessing import FunctionTransformer

from structseq import CRF, ICRF, IOHMM
from structseq._util.spill import Spill
from structseq.engine import inference
from structseq.features import ReferenceFeatures, Template, WordFeatures
from structseq.training.chain import support
from structseq.training.corpus import merging, pieces
from structseq.training.corpus.resources import Resources

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X, Y = labelled(60)
PARTIAL = [
    [None if t == 1 else {label, "a"} if t == 2 else label for t, label in enumerate(labels)]
    for labels in Y
]
_rng = np.random.default_rng(0)
RARE = [
    [token | {"id": str(_rng.zipf(1.3)), "no": False, "": 1} for token in tokens] for tokens in X
]
# Only the last shards have a value other than 1, or the label "z".
LATE = [[{"word": token["word"], "size": 1 + 4 * (n > 50)} for token in X[n]] for n in range(60)]
LATE_Y = [*Y[:-1], ["z"] * len(Y[-1])]


def assert_same(make, *data, **more):
    in_memory = make(max_iter=15).fit(*data, **more)
    assert trained_bits(make(max_iter=15, max_memory="10MB").fit(*data, **more)) == trained_bits(
        in_memory
    )


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("y", [Y, PARTIAL], ids=["complete", "partial"])
def test_every_exact_tagger(name, y):
    assert_same(EXACT[name], X, y, np.linspace(0, 2, len(X)))


@pytest.mark.parametrize("min_count", [1, 3])
@pytest.mark.parametrize("all_pairs", ["auto", False])
@pytest.mark.parametrize("name", ["CRF", "CRF with fields"])
def test_rare_attributes(name, min_count, all_pairs, monkeypatch):
    monkeypatch.setattr(support, "_FEW_WEIGHTS", 0)
    monkeypatch.setattr(merging, "_GROWTH", 1000)  # so that counting takes several passes
    settings = {"min_count": min_count, "all_pairs": all_pairs, "c1": 0.1}
    assert_same(lambda **more: EXACT[name](**settings, **more), RARE, Y)


@pytest.mark.parametrize(
    ("inputs", "y"),
    [
        (LATE, LATE_Y),
        ([[]] * 50 + X + [[]] * 50, [[]] * 50 + Y + [[]] * 50),
        (as_arrays(X), Y),
        ([[]] * 50 + as_arrays(X), [[]] * 50 + Y),
        (list(map(csr_array, as_arrays(X))), Y),
    ],
    ids=["late news", "empty sequences", "arrays", "empty before arrays", "sparse matrices"],
)
def test_shards_that_differ(inputs, y):
    assert_same(CRF, inputs, y, X_val=inputs[:70], y_val=y[:70])


def test_wide_arrays_of_which_some_shards_are_sparse():
    arrays = [
        array * (np.arange(25) < (4 if n < 30 else 25)) for n, array in enumerate(as_arrays(X, 20))
    ]
    one, many = (CRF(tol=1e-10, max_memory=size).fit(arrays, Y) for size in (None, "10MB"))
    assert many.objective_ == pytest.approx(one.objective_, rel=1e-8)


@pytest.mark.parametrize(
    "features",
    [
        WordFeatures(),
        Template(),
        ReferenceFeatures("slides"),
        FunctionTransformer(lambda X: [[[word] for word in X[n]] for n in range(len(X))]),
    ],
)
def test_extractors(features):
    assert_same(lambda **more: CRF(features=features, **more), WORDS * 9, NAMED * 9)


def test_names_beside_arrays():
    lengths = FunctionTransformer(lambda X: [np.array([[len(w)] for w in words]) for words in X])
    one, many = (
        CRF(features=[WordFeatures(), lengths], min_count=10, tol=1e-9, max_memory=size).fit(
            WORDS * 9, NAMED * 9
        )
        for size in (None, "10MB")
    )
    assert many.attributes_ == one.attributes_ and "vector:0" in one.attributes_
    np.testing.assert_allclose(many.coef_.toarray(), one.coef_.toarray(), atol=1e-4)


def test_a_warm_start_keeps_its_columns():
    models = [
        ICRF(warm_start=True, min_count=2, max_iter=9).fit(RARE[:20], Y[:20]) for _ in range(2)
    ]
    models[1].set_params(max_memory="10MB")
    one, many = (trained_bits(model.fit(RARE[20:], LATE_Y[20:])) for model in models)
    assert one == many


@pytest.mark.parametrize("max_memory", [None, "10MB"])
def test_a_stream_is_not_held(max_memory, monkeypatch):
    monkeypatch.setattr(pieces, "SHARD_TOKENS", 5000)

    class Tokens(list):
        pass

    alive, most = weakref.WeakValueDictionary(), 0

    def sequences():
        nonlocal most
        for number in range(12_000):
            alive[number] = tokens = Tokens(WORDS[number % 2])
            most = max(most, len(alive))
            yield tokens

    model = ICRF(features=WordFeatures(), max_memory=max_memory, max_iter=4)
    assert model.fit(sequences(), NAMED * 6000).predict(WORDS) == NAMED
    assert most < 5000  # the extractor looks at one batch before the fit starts


def broken(items, number, item):
    return [*items[:number], item, *items[number + 1 :]]


@pytest.mark.parametrize(
    ("inputs", "y", "error", "message"),
    [
        (broken(X, 41, [{"f": np.nan}]), Y, ValueError, "^sequence 41, position 0: the feature"),
        (X, broken(Y, 41, ["a"] * 9), ValueError, "^sequence 41 has . tokens in X and 9 labels"),
        (X, broken(Y, 41, "a"), TypeError, r"^y\[41\] is 'a'"),
        (X, Y[:41], ValueError, "X has 60 sequences and y has 41"),
        (X[:41], Y, ValueError, "X has 41 sequences and y has 60"),
        (X, None, TypeError, "y is None"),
        ([], [], ValueError, "no tokens"),
        ([[[]] * 40, np.ones((1, 2))], [["a"] * 40, ["b"]], TypeError, "sequence 1 .* same form"),
        ([np.ones((40, n)) for n in (2, 3)], [["a"] * 40] * 2, ValueError, "3 features, not 2"),
    ],
)
def test_faults_are_located_in_the_whole_corpus(inputs, y, error, message):
    with pytest.raises(error, match=message):
        CRF(max_memory="10MB").fit(inputs, y)


@pytest.mark.parametrize("last", ["I-x", {"I-x", "I-y"}])
def test_broken_constraints_are_located(last):
    y = [["B-x", "I-x"]] * 50 + [["B-y", "I-y"], ["O", last]]
    with pytest.raises(ValueError, match=r"^sequence 51\b"):
        ICRF(constraints="bio", max_memory="10MB").fit([[[], []]] * 52, y)


def test_a_vocabulary_that_cannot_fit_is_refused_before_the_end_of_the_corpus():
    inputs = iter([[[f"w{n}"], ["common"]] for n in range(5000)])
    with pytest.raises(ValueError, match=r"max_memory is 0\.1 MB. Use a higher min_count"):
        ICRF(max_memory="100kB").fit(inputs, [["a", "b"]] * 5000)
    assert len(list(inputs)) > 4000


def test_rare_attributes_need_not_fit():
    inputs = [[[f"w{n}"], ["common"]] for n in range(1000)]
    model = ICRF(max_memory="20kB", min_count=2).fit(inputs, [["a", "b"]] * 1000)
    assert model.attributes_ == ["common"]


@pytest.mark.filterwarnings("ignore:.*stopped")
@pytest.mark.parametrize("c1", [0, 0.1])
def test_a_model_that_is_let_in_keeps_to_the_budget_on_many_threads(c1, monkeypatch):
    monkeypatch.setattr(inference, "_BLOCK_WORK", 50)
    inputs = [[[f"w{n}.{t}"] for t in range(10)] for n in range(1000)]
    y = [[(n + t) % 40 for t in range(10)] for n in range(1000)]
    model = ICRF(all_pairs=True, c1=c1, max_iter=8, max_memory="51MB", n_jobs=8)
    tracemalloc.start()
    model.fit(inputs, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 40e6 < peak < 51e6


def test_weights_that_cannot_fit_are_refused_with_the_remedy():
    inputs, y = [[[f"w{n}"] for n in range(100)]], [[n % 30 for n in range(100)]]
    with pytest.raises(ValueError, match=r"3,000 weights.*all_pairs=False"):
        ICRF(max_memory="300kB").fit(inputs, y)
    assert ICRF(max_memory="300kB", all_pairs=False, max_iter=2).fit(inputs, y).coef_.nnz == 100


def test_what_needs_the_corpus_in_memory_says_so():
    with pytest.raises(ValueError, match="needs the corpus in memory"):
        IOHMM(2, solver="em", n_init=1, max_memory="10MB").fit(X, Y)


@pytest.mark.parametrize(
    ("size", "n_bytes"),
    [("500MB", 5 * 10**8), ("1.5 GiB", 3 * 2**29), ("2g", 2 * 10**9), (1e9, 10**9), ("64", 64)],
)
def test_sizes(size, n_bytes):
    assert Resources.of(size, None).max_memory == n_bytes


@pytest.mark.parametrize("size", ["much", "-1GB", "1,5GB", 0, np.nan, True, [1]])
def test_bad_sizes(size):
    with pytest.raises((TypeError, ValueError), match="max_memory must be a size"):
        CRF(max_memory=size).fit(X, Y)


@pytest.mark.parametrize("n_writes", [3, 150, 400])
def test_a_full_disk_is_named_and_its_files_are_closed(n_writes, monkeypatch):
    files, new_file = [], tempfile.TemporaryFile

    class Filling:
        def __init__(self, **options):
            self.file = new_file(**options)
            files.append(self.file)

        def __getattr__(self, name):
            return getattr(self.file, name)

        def write(self, data):
            nonlocal n_writes
            n_writes -= 1
            if n_writes < 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            return self.file.write(data[:200])

    monkeypatch.setattr(tempfile, "TemporaryFile", Filling)
    with pytest.raises(OSError, match=r"no room for the corpus in .* set TMPDIR") as caught:
        CRF(max_memory="10MB", min_count=2).fit(X, Y)
    assert caught.traceback and all(file.closed for file in files)


def test_a_spill_gives_back_its_items():
    items = [{"a": np.arange(n * 999), "none": np.empty(0)} for n in range(3)]
    spill = Spill()
    for item in items:
        spill.append(item)
    np.testing.assert_equal(list(spill), items)
