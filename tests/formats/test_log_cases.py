"""Logs as people export them give the right reading, and a model reads new ones as it learnt to."""

import json
import tracemalloc
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import structseq
from structseq import BoostedPredictor, NGramPredictor
from structseq.commands.main import main
from structseq.formats import FormatError, read_event_log, read_sequences
from structseq.formats.events.reading import read_log
from structseq.formats.options import ReadOptions

CASES = Path(__file__).parents[1] / "cases" / "logs"
IN_ORDER = ["open", "check", "pay", "close"]


@pytest.fixture
def saved(tmp_path):
    def saved(*lines, name="log.csv"):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return tmp_path / name

    return saved


def checked(capsys, path, *options):
    assert main(["check", str(path), "--json", *options]) == 0
    return json.loads(capsys.readouterr().out)


def first_case(log, **options):
    return next(case for case in read_event_log(log, **options) if case.name in ("1", "m1"))


@pytest.mark.parametrize("name", ["packed-date", "packed-clock", "year-first", "celonis"])
def test_dates_and_clocks_in_other_spellings(name, capsys):
    case = first_case(CASES / f"{name}.csv")
    assert (list(case), case.start) == (IN_ORDER, datetime(2023, 10, 30, 8))
    found = checked(capsys, CASES / f"{name}.csv")
    assert (found["format"], found["sequences"], found["tokens"]) == ("events", 8, 36)
    assert first_case(pd.read_csv(CASES / f"{name}.csv")) == case  # 080000 has lost its 0


def test_a_time_is_found_though_it_is_not_named():
    path = CASES / "start-date.csv"
    for log in path, pd.read_csv(path):
        for options in {}, {"sequence": "Case ID", "symbol": "Activity"}:
            assert list(first_case(log, **options)) == IN_ORDER
    assert read_event_log(CASES / "date-and-hour.csv")[0][0] == "open"
    second = first_case(CASES / "dotted-clock.csv").attributes[1]["timestamp"]
    assert second == datetime(2024, 1, 22, 14, 30)


def test_a_column_of_labels_does_not_make_a_log_tokens(capsys):
    found = checked(capsys, CASES / "log-with-label.csv")
    assert (found["format"], found["sequences"]) == ("events", 8)
    assert list(first_case(CASES / "log-with-label.csv")) == IN_ORDER


def test_equal_times_follow_the_direction_of_the_file_or_its_sorting_column(saved):
    expected = [["open", "check", "close"]] * 2
    assert list(map(list, read_event_log(CASES / "newest-first.csv"))) == expected
    path = saved("case,activity,time,_SORTING", "1,b,2020-01-01,10", "1,a,2020-01-01,9")
    assert list(first_case(path)) == ["a", "b"]


def test_the_repeated_hour_needs_its_zone():
    with pytest.raises(FormatError, match=r"line 4: .*time_zone='Europe/Berlin'"):
        read_event_log(CASES / "clock-change.csv")
    for zone, order in ("Europe/Berlin", "open check close"), ("UTC", "close open check"):
        assert list(read_event_log(CASES / "clock-change.csv", time_zone=zone)[0]) == order.split()
    with pytest.raises(ValueError, match="no time zone called"):
        read_event_log(CASES / "clock-change.csv", time_zone="Berlin")


def test_null_is_no_case(saved):
    with pytest.raises(FormatError, match="line 3: this event has no case"):
        read_event_log(CASES / "null-case.csv")
    assert len(read_event_log(saved("case,activity", "EU,a", "NA,a", "ASIA,a"))) == 3
    with pytest.raises(FormatError, match="line 3: this event has no case"):
        read_event_log(saved("case,activity", "1,a", "NA,a", "2,a"))


def test_a_word_among_numbers_is_a_missing_one():
    options = {"sequence": "claim", "symbol": "step", "time": "when", "columns": ["amount"]}
    with pytest.warns(UserWarning, match="line 16"):
        cases = read_event_log(CASES / "word-among-numbers.csv", **options)
    amounts = [event.get("amount") for case in cases for event in case.attributes]
    assert amounts[:3] == [40, 40, 171] and amounts.count(None) == 2


@pytest.mark.parametrize(
    ("times", "remedy", "start"),
    [
        (["10/11/12 08:00"], {"time_format": "year-first"}, datetime(2010, 11, 12, 8)),
        (["231030 0800"], {"time_format": "day-first"}, datetime(2030, 10, 23, 8)),
        (["2020-01-01 08:00", "2020-01-01 09:00Z"], {"time_zone": "UTC"}, None),
    ],
)
def test_the_remedy_for_a_doubtful_time_works(saved, times, remedy, start):
    path = saved("case,activity,time", *(f"1,a,{time}" for time in times))
    ((name, value),) = remedy.items()
    with pytest.raises(FormatError, match=f"{name}='{value}'"):
        read_event_log(path)
    case = first_case(path, **remedy)
    assert len(case) == len(times) and start in (None, case.start)


@pytest.mark.parametrize("time", ["2020-01-01T08:00:00.00000000{}", "157786560000000000{}"])
def test_nanoseconds_order_events(saved, time):
    rows = [f"1,{activity},{time.format(n)}" for activity, n in zip("bca", "231", strict=True)]
    assert list(first_case(saved("case,activity,time", *rows))) == ["a", "b", "c"]


def test_starts_and_completions_are_told_apart(saved):
    path = saved("case,activity,lifecycle", "1,a,start", "1,a,complete")
    assert list(first_case(path)) == ["a+start", "a+complete"]
    assert list(first_case(path, symbol="activity")) == ["a", "a"]


def test_xes_defaults_and_codes_that_look_like_dates(saved):
    default = '<global scope="event"><string key="concept:name" value="other"/></global>'
    events = [f'<event><string key="code" value="4711-22-3{n}"/></event>' for n in range(2)]
    path = saved(f"<log>{default}<trace>{''.join(events)}</trace></log>", name="log.xes")
    cases = read_event_log(path)
    assert list(cases[0]) == ["other", "other"]
    BoostedPredictor(1).fit(cases * 2)
    BoostedPredictor(1).fit([["a"]] * 2, attributes=[[{"code": "4711-22-33"}]] * 2)


def claims(**columns):
    """A frame with pm4py's names, in which the second activity of every other case is `audit`."""
    rows = []
    for case in range(120):
        start = datetime(2020, 1, 1) + timedelta(days=case)
        first = {name: values[case % 2] for name, values in columns.items()}
        rows.append({"case:concept:name": case, "concept:name": "open", "time": start} | first)
        last = {"concept:name": ["pay", "audit"][case % 2], "time": start + timedelta(hours=1)}
        rows.append({"case:concept:name": case} | last)
    return pd.DataFrame(rows)


def test_columns_that_give_the_answer_away_are_not_taken(saved):
    frame = claims(cost=[1, 2])
    frame["outcome"] = frame["case:concept:name"] % 2
    assert read_event_log(frame)[0].attributes[0].keys() == {"cost", "time"}
    assert "outcome" in read_event_log(frame, columns=["outcome"])[0].attributes[0]
    frame = claims(then=["pay", "audit"])
    with pytest.raises(FormatError, match=r"'then' .* holds the next activity"):
        structseq.train(frame, model="ngram")
    structseq.train(frame, model="ngram", columns=[""])


def test_a_model_reads_one_row_a_frame_and_xes_as_it_read_its_training(saved, tmp_path):
    frame = claims(urgent=["false", "true"], cost=["0.5", "1.250"]).drop(columns="time")
    frame.to_csv(tmp_path / "a.csv", sep=";")
    model = structseq.train(tmp_path / "a.csv", model=BoostedPredictor(30))
    typed = '<boolean key="urgent" value="true"/><float key="cost" value="1.25"/>'
    xes = (
        f'<log><trace><event><string key="concept:name" value="open"/>{typed}</event></trace></log>'
    )
    row = {"case": 1, "activity": "open", "urgent": True, "cost": 1.25}
    logs = saved("case;activity;urgent;cost", "1;open;TRUE;1.250"), saved(xes, name="a.xes")
    for log in *logs, pd.DataFrame([row]), [row]:
        (case,) = read_log(log, ReadOptions(), model._fitted.log_hint)
        assert case.attributes == [{"urgent": True, "cost": 1.25}]


def test_a_model_keeps_the_names_of_a_frame_and_its_hours():
    frame = claims(cost=[1, 2]).set_axis(["claim", "step", "at", "cost"], axis=1)
    frame["at"] = frame["at"].dt.tz_localize("+09:00")
    cases = read_event_log(frame, sequence="claim", symbol="step", columns=["cost"])
    model = BoostedPredictor(5).fit(cases)
    in_utc = frame.assign(at=frame["at"].dt.tz_convert("UTC"))
    assert (model._fitted.encode(in_utc, "").levels == model._fitted.encode(cases, "").levels).all()
    with pytest.raises(FormatError, match="no column 'cost'"):
        model.predict_proba(frame.drop(columns="cost"))


def test_the_types_of_a_frames_columns():
    frame = claims(
        cost=[Decimal("1.5"), Decimal(2)], wait=pd.to_timedelta(["1h", "2h"]), desk=[7, 8]
    )
    frame["desk"] = frame["desk"].astype("Int64").astype("category")
    event = read_event_log(frame)[0].attributes[0]
    assert (event["cost"], event["wait"], event["desk"]) == (1.5, 3600, "7")
    events = [
        [{"cost": Decimal(n), "wait": timedelta(n), "lag": np.timedelta64(n, "h")}]
        for n in range(9)
    ]
    model = BoostedPredictor(1).fit([["a"]] * 9, attributes=events)
    assert {each.column.type for each in model._fitted.attributes} == {"number"}


def test_an_integer_stands_for_the_activity_that_a_file_spelt(saved):
    model = structseq.train(saved("case,activity", "1,3", "1,5", "2,3", "2,5"), model="ngram")
    assert model.score([[3, 5]]) == model.score([["3", "5"]])
    assert NGramPredictor().fit([[3, 5]] * 2).rank([["3"]], k=1) == [[5]]


def test_a_double_spaced_file_has_no_empty_sequences(saved):
    assert read_sequences(saved("a b", "", "b", "", "a", "")) == [["a", "b"], ["b"], ["a"]]
    assert read_sequences(saved("a b", "", "b", "a", "")) == [["a", "b"], [], ["b"], ["a"]]


def test_lists_and_texts_are_sequences_of_symbols():
    for data in [{"steps": ["a", "b"]}] * 30, pd.DataFrame({"steps": [["a", "b"]] * 30}):
        model = structseq.train(data, model="ngram")
        assert model.symbols_[:-2] == ["a", "b"]
        assert structseq.evaluate(model, ["a b"])["accuracy"] == 1


def test_a_case_past_the_limit_is_refused_before_the_rest_is_read(saved, monkeypatch):
    monkeypatch.setattr("structseq.formats.events.rows.MAX_CASE_EVENTS", 1000)
    with pytest.raises(FormatError, match="limit of 1,000 events"):
        read_event_log(saved("case,activity", *["1,a"] * 6000, "a,faulty,row"))


def test_check_does_not_hold_the_log(saved, capsys, monkeypatch):
    monkeypatch.setattr("structseq.formats.events.rows._SPOOL_BYTES", 1)
    peaks = []
    for n_rows in 11_000, 33_000:
        path = saved("case,activity", *(f"{n % 8},step {n % 5}" for n in range(n_rows)))
        tracemalloc.start()
        assert checked(capsys, path)["tokens"] == n_rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.4 * peaks[0]


def test_names_in_other_spellings(saved, capsys):
    rows = ["1,open,Zo\u00eb,x", "1,pay,Ivo,x", "2,open,Ivo,y", "2,PAY,Zoe\u0308,y"]
    path = saved("CASE:CONCEPT:NAME,CONCEPT:NAME,ORG:RESOURCE,CASE:OUTCOME", *rows)
    events = [event for case in read_event_log(path) for event in case.attributes]
    assert events == [{"ORG:RESOURCE": name} for name in ("Zo\u00eb", "Ivo", "Ivo", "Zo\u00eb")]
    (warning,) = checked(capsys, path)["warnings"]
    assert "'PAY'" in warning and "'pay'" in warning
