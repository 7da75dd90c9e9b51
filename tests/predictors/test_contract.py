"""What every predictor promises."""

import pickle
import subprocess
import sys
from importlib.util import find_spec
from itertools import product

import numpy as np
import pytest
from sklearn.base import clone

from structseq import (
    END,
    UNKNOWN,
    BoostedPredictor,
    HMMPredictor,
    LSTMPredictor,
    MixturePredictor,
    NGramPredictor,
    load,
    metrics,
)
from structseq.formats import Case

PREDICTORS = {
    "n-gram": NGramPredictor(),
    "HMM": HMMPredictor(4),
    "boosted": BoostedPredictor(),
    "mixture": MixturePredictor([NGramPredictor(2), HMMPredictor(2)]),
}
if find_spec("keras"):
    PREDICTORS["LSTM"] = LSTMPredictor("combined", size=8, epochs=4)

rng = np.random.default_rng(0)
SEQUENCES = [["a", 1] * n for n in rng.geometric(0.5, 200) - 1]


@pytest.fixture(params=PREDICTORS, scope="module")
def model(request):
    return clone(PREDICTORS[request.param]).fit(SEQUENCES)


def test_it_learns(model):
    assert model.symbols_ == [1, "a", UNKNOWN, END]
    assert model.rank([["a"], ["a", 1, "a"]], k=1) == [[1], [1]]
    assert set(model.rank([[]], k=9)[0]) == {1, "a", END}


def test_the_likelihood_is_the_product_of_the_steps(model):
    sequences = [list(each) for n in range(4) for each in product([1, "a", "new"], repeat=n)]
    sequences.append(["a", 1] * 40)
    column = {1: 0, "a": 1, "new": 2, END: 3}
    for sequence, found in zip(sequences[::4], model.log_likelihood(sequences)[::4], strict=True):
        steps = model.predict_proba([sequence[:t] for t in range(len(sequence) + 1)])
        np.testing.assert_allclose(steps.sum(axis=1), 1)
        chosen = steps[range(len(steps)), [column[symbol] for symbol in [*sequence, END]]]
        assert found == pytest.approx(np.log(chosen).sum(), rel=1e-4)


def test_a_review_agrees_with_ranking_each_prefix(model):
    sequence = ["a", 1, 1, "new", "a"]
    prefixes, following = [sequence[:t] for t in range(6)], [*sequence, END]
    rankings = model.rank(prefixes)
    (review,) = model._fitted.review(model._fitted.encode([sequence], "sequences"))
    assert review.expected == [ranking[0] for ranking in rankings]
    assert review.ranks.tolist() == [
        ranking.index(symbol) + 1 if symbol != "new" else np.inf
        for ranking, symbol in zip(rankings, following, strict=True)
    ]
    chosen = model.predict_proba(prefixes)[range(6), [1, 0, 0, 2, 1, 3]]
    for surprisals in review.surprisals, model.surprisals([[], sequence])[1]:
        np.testing.assert_allclose(surprisals, -np.log(chosen), atol=1e-4)
    scores = model.evaluate([sequence])
    assert scores["accuracy"] == pytest.approx(metrics.top1_accuracy(following, rankings))
    assert scores["ndcg5"] == pytest.approx(metrics.ndcg5(following, rankings))
    assert scores["log_loss"] == pytest.approx(-np.log(chosen).mean(), abs=1e-4)
    rests = [sequence[t:] for t in range(6)]
    similarity = metrics.edit_similarity(rests, model.complete(prefixes))
    assert scores["edit_similarity"] == pytest.approx(similarity)


def test_a_completion_opens_with_the_likeliest_symbol_whatever_its_company(model):
    prefixes = [[], ["a"], ["a", 1, "a"], [1, 1]]
    completions = model.complete(prefixes)
    assert [[*each, END][:1] for each in completions] == model.rank(prefixes, k=1)
    assert completions == [model.complete([prefix])[0] for prefix in prefixes]
    assert model.complete([["a"]], max_length=0) == [[]]


def test_sampled_completions_follow_the_probabilities(model):
    _, samples = model.sample_completions([[], ["a"]], 2000, max_length=30, random_state=0)
    whole, step = np.exp(model.log_likelihood([["a", 1]])[0]), model.predict_proba([[]])[0, 1]
    assert samples.count([1]) / 2000 == pytest.approx(whole / step, abs=0.04)


def test_a_stream_agrees_with_whole_sequences_and_goes_on_when_saved(model, tmp_path):
    sequences = {"x": ["a", 1, "a", "new", 1], 7: [1, "a"]}
    live, found = model.stream(), {"x": [], 7: []}
    for step, name in enumerate(["x", 7, "x", "x", 7, "x", "x"]):
        if step == 4:
            live.save(tmp_path / "stream")
            live = pickle.loads(pickle.dumps(load(tmp_path / "stream")))
        update = live.add(name, sequences[name][len(found[name])])
        found[name].append(update.surprisal)
    assert [symbol for symbol, _ in update.next] == model.rank([sequences["x"]])[0]
    for name, sequence in sequences.items():
        (expected,) = model.surprisals([sequence])
        np.testing.assert_allclose([*found[name], live.close(name)], expected, atol=1e-4)
    assert len(live) == 0


def test_a_running_case_teaches_no_end(model):
    cut = [Case(["a"], ended=False)] * 200
    refitted = clone(model).fit(SEQUENCES + cut)
    assert refitted.n_running_ == 200 and refitted.predict_proba([["a"]])[0, -1] < 0.2
    assert refitted.surprisals(cut[:1])[0][-1] == 0


def test_an_alarm_threshold_keeps_its_rate(model):
    normal = model.sample(199, max_length=20, random_state=0)
    peaks = np.array([each.max() for each in model.surprisals(normal)])
    threshold = model.alarm_threshold(0.1, normal)
    assert (peaks > threshold).sum() < 20 <= (peaks > threshold - 1e-3).sum()
    assert model.surprisals([["new"]])[0].max() > model.alarm_threshold(0.1)
    with pytest.raises(ValueError, match="needs 999 held-out normal sequences, and there are 20"):
        model.alarm_threshold(0.001)


def test_an_unknown_symbol_has_a_small_probability(model):
    assert 0 < model.predict_proba([["never", 99]])[0, 2] < 0.01


def test_samples_follow_the_probabilities(model):
    samples = model.sample(3000, max_length=50, random_state=0)
    assert samples == model.sample(3000, max_length=50, random_state=0)
    for sequence in [], ["a", 1], ["a", 1, "a", 1]:
        expected = np.exp(model.log_likelihood([sequence])[0])
        assert samples.count(sequence) / 3000 == pytest.approx(expected, abs=0.03)
    assert max(map(len, model.sample(50, max_length=3, random_state=0))) == 3


def test_copies_predict_the_same(model, tmp_path):
    expected = model.predict_proba([["a"]]).tolist()
    for copy in pickle.loads(pickle.dumps(model)), clone(model).fit(iter(SEQUENCES)):
        assert copy.predict_proba([["a"]]).tolist() == expected
    model.save(tmp_path / "model")
    program = "import structseq; print(structseq.load('model').predict_proba([['a']]).tolist())"
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout.strip(), done.stderr) == (str(expected), "")


@pytest.mark.parametrize(
    ("sequences", "error", "message"),
    [
        ([], ValueError, "nothing to learn"),
        ([[], []], ValueError, "nothing to learn"),
        (["abc"], TypeError, r"list\(text\)"),
        ([[1], [2, 0.5]], TypeError, r"sequences\[1\]\[1\] is 0.5"),
    ],
)
def test_a_failed_fit_says_why_and_leaves_the_model(model, sequences, error, message):
    with pytest.raises(error, match=message):
        model.fit(sequences)
    assert model.rank([["a"]], k=1) == [[1]]


def test_without_keras_the_error_gives_the_remedy_and_the_rest_works():
    program = """if True:
        import sys; sys.modules["keras"] = sys.modules["tensorflow"] = None
        import structseq
        assert "sklearn" not in sys.modules
        structseq.CRF().fit([[["x"]]], [["a"]]); structseq.NGramPredictor().fit([[1], [2]])
        assert "matplotlib" not in sys.modules
        structseq.LSTMPredictor().fit([[1], [2]])
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.strip().endswith("pip install 'structseq[lstm]'")
