"""Predictors that read the attributes of events."""

import pickle
from datetime import datetime, timedelta
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.base import clone

from structseq import BoostedPredictor, LSTMPredictor, MixturePredictor, NGramPredictor, load
from structseq.predictors.inputs import as_cases

pytestmark = pytest.mark.filterwarnings("ignore:the model was trained with the attributes")

PREDICTORS = {
    "boosted": BoostedPredictor(60),
    "mixture": MixturePredictor([NGramPredictor(2), BoostedPredictor(60)]),
}
if find_spec("keras"):
    PREDICTORS["LSTM"] = LSTMPredictor(size=16, epochs=4)


def claims(n, seed):
    """A category decides the second symbol, a number the third, and a gap in time the fourth."""
    rng = np.random.default_rng(seed)
    sequences, attributes = [], []
    for _ in range(n):
        channel, cost = rng.choice(["web", "phone"]), rng.uniform(0, 1000)
        start = datetime(2020, 1, 1) + timedelta(days=rng.uniform(0, 300))
        wait = timedelta(hours=rng.uniform(0, 48))
        last = "apologise" if wait.days else "close"
        sequences.append(["open", f"by {channel}", "audit" if cost > 500 else "pay", last])
        attributes.append(
            [
                {"channel": channel, "time": start},
                {"cost": cost, "time": start},
                {"time": start + wait},
                {"time": start + wait},
            ]
        )
    return sequences, attributes


@pytest.fixture(params=PREDICTORS, scope="module")
def model(request):
    sequences, attributes = claims(600, 0)
    return clone(PREDICTORS[request.param]).fit(sequences, attributes=attributes)


def test_it_learns_from_categories_numbers_and_times(model):
    sequences, attributes = claims(200, 1)
    reviews = model._fitted.review(model._fitted.encode(as_cases(sequences, "", attributes), ""))
    ranks = np.array([review.ranks for review in reviews])
    assert (ranks == 1).mean(axis=0).min() > 0.9  # the symbols alone give a half


def test_no_prediction_uses_its_own_event_or_a_later_one(model):
    (sequence,), (events,) = claims(1, 2)
    (original,) = model.surprisals([sequence], attributes=[events])
    other = {"channel": "new", "cost": 1000 - events[1]["cost"], "time": datetime(2021, 5, 5)}
    for t in range(4):
        (changed,) = model.surprisals([sequence], attributes=[events[:t] + [other] * (4 - t)])
        np.testing.assert_allclose(changed[: t + 1], original[: t + 1], atol=1e-5)
        assert np.abs(changed[t + 1 :] - original[t + 1 :]).max() > 1e-6


def test_a_new_category_is_a_missing_one(model):
    events = [{"channel": value} for value in (None, "", np.nan, "pigeon")]
    found = model.predict_proba([["open"]] * 4, attributes=[[event] for event in events])
    np.testing.assert_allclose(found, found[[0, 0, 0, 0]], atol=1e-6)
    assert 0.2 < found[0, model.symbols_.index("by web")] < 0.8


def test_a_completion_uses_the_attributes_of_its_prefix(model):
    attributes = [[{"channel": "web"}], [{"channel": "phone"}]]
    web, phone = model.complete([["open"], ["open"]], attributes=attributes)
    assert (web[0], len(web), phone[0], len(phone)) == ("by web", 3, "by phone", 3)


def test_copies_predict_the_same(model, tmp_path):
    sequences, attributes = claims(5, 3)
    expected = model.log_likelihood(sequences, attributes=attributes)
    model.save(tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(
            copy.log_likelihood(sequences, attributes=attributes), expected
        )


@pytest.mark.parametrize("changes", [False, True])
def test_when_a_case_started_counts_only_if_the_process_changes(changes):
    is_new = np.arange(400) >= 300
    if not changes:
        is_new = np.random.default_rng(0).permutation(is_new)
    sequences = [["open", "new way" if each else "old way"] for each in is_new]
    times = [{"time": datetime(2020, 1, 1) + timedelta(weeks=n)} for n in range(401)]
    model = BoostedPredictor(40).fit(sequences, attributes=[[each, each] for each in times[:-1]])
    first, last = model.predict_proba([["open"]] * 2, attributes=[times[:1], times[-1:]])[:, 0]
    assert (first < 0.2 and last > 0.8) if changes else first == last


def test_forgotten_attributes_get_a_warning(model):
    with pytest.warns(UserWarning, match="trained with the attributes channel, cost, time"):
        model.rank([["open"]])
    with pytest.warns(UserWarning, match="trained with the attributes cost, time, and"):
        model.rank([["open"]], attributes=[[{"channel": "web"}]])


def test_a_stream_reads_attributes_as_whole_cases_do(model):
    (sequence,), (events,) = claims(1, 4)
    live = model.stream()
    updates = [live.add(0, *event) for event in zip(sequence, events, strict=True)]
    (activities,) = model.surprisals([sequence], attributes=[events])
    (waits,) = model.time_surprisals([sequence], attributes=[events])
    np.testing.assert_allclose([each.surprisal for each in updates], activities[:-1], atol=1e-4)
    np.testing.assert_allclose([each.time_surprisal for each in updates], waits[:-1], atol=1e-4)


@pytest.mark.parametrize(
    ("attributes", "error", "message"),
    [
        ([], ValueError, "1 sequences, and attributes 0"),
        ([[{}, {}]], ValueError, r"1 symbols, and attributes\[0\] has 2"),
        ([{"cost": 1}], TypeError, "a list of dicts for each sequence"),
        ([[{"cost": "dear"}]], ValueError, r"attributes\[0\]\[0\]\['cost'\] is 'dear'"),
        ([[{"cost": np.inf}]], ValueError, "a finite number"),
        ([[{"time": "noon"}]], ValueError, "must be a time"),
    ],
)
def test_bad_attributes_are_named(model, attributes, error, message):
    with pytest.raises(error, match=message):
        model.rank([["open"]], attributes=attributes)
