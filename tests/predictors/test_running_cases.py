"""Running cases, times and outcomes, on a process whose truth is known."""

import operator
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, cross_val_score

from structseq import BoostedPredictor, NGramPredictor, runtime
from structseq.experiment import run_experiment
from structseq.formats import Case, read_event_log, split_by_time

DAY = 86_400
START = datetime(2024, 1, 1)


def loans(n, seed, days=40):
    """Calls go on with the chance 0.7, so no activity shows an end. Large loans wait three times
    as long between them, and are refused four times in five, where small ones are once."""
    rng, cases = np.random.default_rng(seed), []
    for number in range(n):
        is_large, n_calls = rng.random() < 0.5, rng.geometric(0.3)
        waits = rng.uniform(0.5, 1.5, n_calls) * (3 if is_large else 1)
        times = [START + timedelta(each) for each in np.cumsum([rng.uniform(0, days), *waits])]
        events = [{"when": time, "large": is_large, "desk": str(rng.integers(3))} for time in times]
        outcome = "refused" if rng.random() < (0.8 if is_large else 0.2) else "paid"
        cases.append(
            Case(["open"] + ["call"] * n_calls, events, str(number), times[0], outcome=outcome)
        )
    return cases


@pytest.fixture(scope="module")
def export():
    return split_by_time(loans(1500, 0), START + timedelta(30))[0]


@pytest.fixture(scope="module")
def model(export):
    return BoostedPredictor().fit(export)


def test_an_export_knows_nothing_of_the_future(export):
    cut = START + timedelta(30)
    assert max(event["when"] for case in export for event in case.attributes) < cut
    assert {case.ended for case in export} == {None} and {case.as_of for case in export} == {cut}


def test_running_cases_are_found_and_teach_no_end(export, model):
    whole = {case.name: len(case) for case in loans(1500, 0)}
    is_running = np.array([len(case) < whole[case.name] for case in export])
    assert model.n_running_ == pytest.approx(is_running.sum(), rel=0.2)
    assert np.mean((model.running(export) > 0.5) == is_running) > 0.85
    later = loans(300, 1)
    assert model.predict_proba([case[:1] for case in later])[:, -1].max() < 0.01
    assert model.predict_proba([case[:2] for case in later])[:, -1].mean() == pytest.approx(
        0.3, abs=0.06
    )


def test_a_log_of_ended_cases_loses_nothing():
    cases = [case for case in loans(1500, 2) if case.attributes[-1]["when"] < START + timedelta(40)]
    assert NGramPredictor().fit(cases).n_running_ == 0


def test_running_cases_are_found_where_old_ended_ones_were_removed():
    rng, cases = np.random.default_rng(0), []
    for number in range(3000):
        is_quick = rng.random() < 0.5
        waits = rng.exponential(0.1 if is_quick else 30, rng.integers(2, 6))
        times = [START + timedelta(each) for each in np.cumsum([rng.uniform(0, 100), *waits])]
        symbols = ["open"] + ["call"] * (len(waits) - 1) + ["close"]
        if times[-1] > START + timedelta(85):
            cases.append(Case(symbols, [{"when": time} for time in times], str(number), times[0]))
    export, _ = split_by_time(cases, START + timedelta(100))
    n_running = sum(case[-1] != "close" for case in export)
    assert n_running > 0.7 * len(export)
    assert NGramPredictor().fit(export).n_running_ == pytest.approx(n_running, rel=0.25)


def test_remaining_times_allow_for_running_cases(export, model):
    later = [replace(case, ended=True) for case in loans(500, 3)]
    scores = model.evaluate(later, completions=False)
    assert 0.72 < scores["remaining_coverage"] < 0.87
    whole = {case.name: len(case) for case in loans(1500, 0)}
    ended = [replace(case, ended=True) for case in export if len(case) == whole[case.name]]
    dropped = BoostedPredictor().fit(ended).evaluate(later, completions=False)
    assert scores["remaining_mae_days"] < dropped["remaining_mae_days"]
    is_large = np.array([case.attributes[0]["large"] for case in later])
    waits = model.predict_time([case[:1] for case in later], until="next") / DAY
    np.testing.assert_allclose(waits[is_large].mean(axis=0), [1.8, 3, 4.2], rtol=0.2)
    assert not model.predict_time(later[:3]).any()


def test_a_running_case_goes_on_after_its_silence(model):
    def days(silence, until):
        events = [{"when": START, "large": True, "desk": "0"}]
        case = Case(["open"], events, ended=False, as_of=START + timedelta(silence))
        return model.predict_time([case], until)[0] / DAY

    # The wait is uniform from 1.5 to 4.5 days, and so from 3.5 once that many have passed.
    np.testing.assert_allclose(days(3.5, "next"), [3.6, 4, 4.4], atol=0.2)
    assert days(0, "end")[0] < 3.5 < days(3.5, "end")[0]
    assert list(days(100, "next")) == list(days(0, "next"))  # it has stalled


def test_the_calendar_has_no_say_in_a_time(model):
    events = [
        [{"when": START + timedelta(weeks=n), "large": True, "desk": "0"}] for n in (0, 4, 99)
    ]
    first, *others = model.predict_time([["open"]] * 3, attributes=events).tolist()
    assert others == [first, first]


def test_outcomes_are_calibrated(model):
    later = loans(400, 4)
    p = model.predict_outcome([case[:1] for case in later])[:, model.outcomes_.index("refused")]
    is_large = np.array([case.attributes[0]["large"] for case in later])
    np.testing.assert_allclose([p[is_large].mean(), p[~is_large].mean()], [0.8, 0.2], atol=0.07)


def test_completions_have_a_typical_length():
    lengths = np.random.default_rng(0).negative_binomial(3, 0.25, 600)
    model = NGramPredictor(2).fit([["open"] + ["call"] * (n + 1) for n in lengths])
    assert 5 <= len(model.complete([["open"]])[0]) <= 13  # the likeliest has one call


def test_odd_waits_and_overdue_cases(model):
    live = model.stream(max_cases=3)
    for name, large in ("old", False), ("small", False), ("large", True), ("odd", False):
        live.add(name, "open", {"when": START, "large": large})
    assert "old" not in live and live.n_forgotten == 1
    now = START + timedelta(1000)
    assert live.add("odd", "call", {"when": now}).time_surprisal > 12
    with pytest.raises(ValueError, match="must be a time"):
        live.add("small", "call", {"when": "noon"})
    assert live.overdue(START + timedelta(1)) == []
    assert live.overdue(START + timedelta(2.5), chance=0.05) == ["small"]
    assert live.overdue(now) == ["small", "large"]
    assert live.add("small", "call", {"when": START + timedelta(1)}).time_surprisal < 2
    with pytest.raises(ValueError, match="no open case"):
        live.close("old")


def test_what_drives_a_prediction(model):
    later = [replace(case, ended=True) for case in loans(200, 5)]
    importances = model.importances(later, "outcome")
    assert importances["large"] > 0.05 and abs(importances["desk"]) < 0.01
    rule = [[{"big": n % 2 == 0, "desk": n % 3}, {}] for n in range(200)]
    other = BoostedPredictor(40).fit([["open", "ab"[n % 2]] for n in range(200)], attributes=rule)
    explanation = other.explain(["open"], attributes=rule[0][:1])
    assert explanation["big"] > 0.3 and abs(explanation["desk"]) < 0.05
    frame = pd.DataFrame(rule[0][:1]).assign(case="x", activity="open")
    assert other.explain(frame) == explanation


def test_a_stream_warns_once_of_a_misnamed_time(model):
    live = model.stream()
    with pytest.warns(UserWarning, match="attributes desk, large, when,") as caught:
        for name in "ab":
            live.add(name, "open", {"time": START})
    assert len(caught) == 1


def test_results_as_frames_and_without_scikit_learn(model, export, tmp_path):
    model.save(tmp_path / "model")
    frame = runtime.load(tmp_path / "model").predict_frame(export[-5:])
    assert list(frame.index) == [case.name for case in export[-5:]]
    assert list(frame["seconds_remaining_median"]) == list(model.predict_time(export[-5:])[:, 1])
    events = model.score_frame(export[:5], false_alarms=0.1).loc[export[0].name]
    assert list(events["surprisal"]) == pytest.approx(model.surprisals(export[:1])[0])


def test_training_cases_are_not_scored(model, export):
    later = loans(50, 6)
    with pytest.warns(UserWarning, match="Left out 20 cases"):
        assert model.evaluate(export[:20] + later) == model.evaluate(later)
    with pytest.warns(UserWarning, match="trained on all these"):
        model.evaluate(export[:20], completions=False)


def test_folds_of_a_frame_never_split_a_case():
    frame = pd.DataFrame({"case": np.arange(100) // 3, "activity": list("abc" * 34)[:100]})
    with pytest.raises(ValueError, match="has some rows in the training frame"):
        cross_val_score(NGramPredictor(), frame, error_score="raise")
    by_group = cross_val_score(NGramPredictor(), frame, groups=frame["case"], cv=GroupKFold())
    assert min(*by_group, *cross_val_score(NGramPredictor(), read_event_log(frame))) > -0.5
    assert NGramPredictor().fit(frame).score(frame) > -0.5


@pytest.mark.parametrize("shuffle", [False, True])
def test_an_experiments_folds_see_no_future_unless_shuffled(shuffle, tmp_path, monkeypatch):
    rows = [
        f"{case.name},{activity},{event['when']}"
        for case in loans(60, 7)
        for activity, event in zip(case, case.attributes, strict=True)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["case,activity,time", *rows]))
    data = f"data: {{train: log.csv, folds: 3, shuffle: {shuffle}}}"
    (tmp_path / "a.yaml").write_text(data + "\nmodels: {A: {type: NGramPredictor}}")
    trained, fit = [], NGramPredictor.fit
    monkeypatch.setattr(
        NGramPredictor, "fit", lambda *given: trained.append(given[1]) or fit(*given)
    )
    run_experiment(tmp_path / "a.yaml", tmp_path / "out", report=False)
    assert list(map(len, trained)) == ([40, 40, 40] if shuffle else [15, 30, 45])
    starts = sorted(case.start for case in loans(60, 7))
    latest = [max(event["time"] for case in part for event in case.attributes) for part in trained]
    assert shuffle != all(map(operator.lt, latest, starts[15::15]))


def test_a_choice_of_ended_cases_is_not_taken_for_a_quicker_process():
    cases = [case for case in loans(3000, 8) if case.attributes[-1]["when"] < START + timedelta(40)]
    model = BoostedPredictor(60).fit(cases)
    prefixes = [case[:2] for case in loans(900, 9, days=80) if case.start > START + timedelta(40)]
    share = np.mean([len(case) == 2 for case in cases])
    assert model.predict_proba(prefixes)[:, -1].mean() == pytest.approx(share, abs=0.06)


def test_max_trees_bounds_the_forests_of_times_too():
    forecasts = BoostedPredictor(3).fit(loans(200, 0))._fitted.forecasts
    assert len(forecasts.until_next.forest.leaves) == len(forecasts.until_end.forest.leaves) == 3


def test_amounts_are_no_outcomes():
    cases = [replace(case, outcome=case.name) for case in loans(150, 0)]
    with pytest.raises(ValueError, match="150 different outcomes"):
        BoostedPredictor().fit(cases)


def test_times_that_are_all_one_show_no_running_case():
    cases = [
        replace(case, attributes=[{"when": START}] * len(case), start=START)
        for case in loans(99, 0)
    ]
    assert not NGramPredictor().fit(cases).running(cases).any()
