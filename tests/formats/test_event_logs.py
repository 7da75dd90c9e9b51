"""Event logs, as tables, XES and frames."""

import csv
import gzip
import re
from datetime import UTC, datetime, time, timedelta, timezone
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from structseq import BoostedPredictor
from structseq.formats import Case, FormatError, read_event_log, split_by_time

LOG = """\
case,activity,time,cost,who
b,close,2020-01-02 09:00,,NA
a,open,2020-01-03 09:00,1.5,007
b,open,2020-01-01 09:00,20,ann
a,pay,2020-01-03 10:00,NA,
a,check,2020-01-03 10:00,3,ann
"""
XES = """<?xml version="1.0"?>
<!-- a log -->
<log xmlns="http://www.xes-standard.org">
<global scope="event"><string key="concept:name" value="name"/></global>
<trace><string key="concept:name" value="t1"/><string key="variant" value="v"/>
<event><string key="concept:name" value="close"/><string key="org:resource" value="12"/>
<string key="lifecycle:transition" value="complete"/>
<date key="time:timestamp" value="2020-01-01T09:30:00.000Z"/></event>
<event><string key="concept:name" value="open &amp; read"/><int key="cost" value="3"/>
<string key="lifecycle:transition" value="start"/><list key="parts"><int key="n" value="1"/></list>
<date key="time:timestamp" value="2020-01-01T10:00:00+01:00"/></event>
</trace><trace/></log>"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.csv", **options):
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return read_event_log(tmp_path / name, **options)

    return read


def column(read, name, *cells, **options):
    """The values that are read from one column of one case."""
    rows = "".join(f'1,a,"{cell}"\n' for cell in cells)
    (case,) = read(f"case,activity,{name}\n{rows}", columns=[name], **options)
    return [event.get(name) for event in case.attributes]


def test_events_are_grouped_by_case_and_ordered_by_time_with_ties_as_written(read):
    b, a = read(LOG, columns=["cost", "who"])
    assert (b.name, list(b), b.start) == ("b", ["open", "close"], datetime(2020, 1, 1, 9))
    assert list(a) == ["open", "pay", "check"]
    assert [event.get("cost") for event in a.attributes] == [1.5, None, 3]
    assert [event.get("who") for event in a.attributes + b.attributes] == [
        *["007", None, "ann"],
        *["ann", "NA"],
    ]
    assert a[:1] == Case(["open"], a.attributes[:1], "a", a.start)


@pytest.mark.parametrize(
    "text",
    [
        LOG.replace(",", ";").replace("\n", "\r\n"),
        LOG.replace(",", "\t"),
        "\ufeffExported on Monday,,,,\n,,,,\n" + LOG + ",,,,\n",
        LOG.replace("case,activity,time", "Case ID,Activity,Complete Timestamp"),
    ],
)
def test_a_table_is_read_however_it_was_saved(read, text):
    assert [list(case) for case in read(text)] == [["open", "close"], ["open", "pay", "check"]]


def test_a_workbook_and_a_table_without_a_header(read, tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in ["case", "activity", "time"], [7, "b", datetime(2020, 2, 1)], [7, "a", "2020-01-02"]:
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    (case,) = read_event_log(tmp_path / "log.xlsx")
    assert (case.name, list(case)) == ("7", ["a", "b"])
    assert list(read("7,b,2020-02-01\n7,a,2020-01-02\n", sequence=0, symbol=1, time=2)[0]) == [
        *"ab"
    ]


def test_columns_can_be_joined(read):
    text = "id,step,state,date,time\n1,a,end,13.01.2020,10:00\n1,a,start,13.01.2020,09:00\n"
    (case,) = read(text, sequence="id", symbol="step+state", time="date+time")
    assert (list(case), case.start) == (["a+start", "a+end"], datetime(2020, 1, 13, 9))


def test_the_time_is_found_by_its_name_or_its_dates_unless_none_is_wanted(read):
    named = {"sequence": "case", "symbol": "activity"}
    for text in LOG, LOG.replace("time", "logged"):
        assert list(read(text, **named)[0]) == ["open", "close"]
    assert list(read(LOG, **named, time="")[0]) == ["close", "open"]
    two = "case,activity,due,logged\n1,b,2020-01-01,2020-01-04\n1,a,2020-01-02,2020-01-03\n"
    with pytest.raises(FormatError, match="holds the time"):
        read(two)
    assert list(read(two, time="logged")[0]) == ["a", "b"]


NAIVE = datetime(2020, 1, 31, 14, 30)
ZONED = NAIVE.replace(tzinfo=timezone(timedelta(hours=1)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2020/01/31 14:30:00.000", NAIVE),
        ("31.01.2020 14:30", NAIVE),
        ("1/31/20 2:30 PM", NAIVE),
        ("31-Jan-2020 14:30", NAIVE),
        ("January 31, 2020 2:30pm", NAIVE),
        ("20200131143000", NAIVE),
        ("20200131 1430", NAIVE),
        ("31.01.2020 14.30.00", NAIVE),
        ("31/01/2020 14h30", NAIVE),
        ("31 Jan 2020 14.30", NAIVE),
        ("14:30 31/01/2020", NAIVE),
        ("2020-01-30T24:00:00", datetime(2020, 1, 31)),
        ("43861.6041666667", NAIVE),
        ("1580481000", NAIVE.replace(tzinfo=UTC)),
        ("1580481000000", NAIVE.replace(tzinfo=UTC)),
        ("2020-01-31T13:30:00Z", ZONED),
        ("Fri, 31 Jan 2020 14:30:00 +0100", ZONED),
        ("2020-01-31 14:30 GMT+1", ZONED),
        ("31/01/2020 14:30 CET", ZONED),
        ("2020-01-31 13:30:00 UTC", ZONED),
    ],
)
def test_times_in_the_usual_spellings(read, text, expected):
    assert column(read, "time", text) == [expected]


def test_one_date_or_an_option_settles_the_order_of_day_and_month(read):
    assert column(read, "time", "01/02/2020", "13/02/2020")[0] == datetime(2020, 2, 1)
    assert column(read, "time", "01/02/2020", "02/13/2020")[0] == datetime(2020, 1, 2)
    for time_format, month in ("day-first", 2), ("month-first", 1), ("%d/%m/%Y", 2):
        assert column(read, "time", "01/02/2020", time_format=time_format)[0].month == month


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2020", "01/02/2020"], "line 3: .* day or the month first.* time_format="),
        (["13/01/2020", "14/01/2020", "01/15/2020"], "line 4: .* format day-first"),
        (["2020-01-01", "2020-02-30"], "line 3: '2020-02-30' is not a date"),
        (["2020-01-01", "2020-13-01"], "line 3: '2020-13-01' is not a date"),
        (["2020-01-01", "09:30"], "line 3: '09:30' is not a date"),
        (["2020-01-01", ""], "line 3: this event has no time"),
        (["2020-01-01", "2020-01-02T09:00Z"], "line 3: .* has a time zone"),
        (["2020-01-01 09:00 IST"], "line 2: the time zone IST"),
    ],
)
def test_a_doubtful_time_is_refused_with_its_line(read, cells, message):
    with pytest.raises(FormatError, match=message):
        column(read, "time", *cells)


def test_numbers_in_the_usual_spellings(read):
    assert column(read, "cost", "1,234.5", "$7", "-2e1", "n/a") == [1234.5, 7, -20, None]
    assert column(read, "cost", "1.234,5", "0,25 €", "#DIV/0!") == [1234.5, 0.25, None]
    with pytest.warns(UserWarning, match="line 2: '1,234' is read as 1234"):
        assert column(read, "cost", "1,234", "5") == [1234, 5]
    assert column(read, "cost", "1,234", "5", decimal=",") == [1.234, 5]
    with pytest.warns(UserWarning, match="line 22: 'cost' holds numbers, so '12o' counts as a mis"):
        assert column(read, "cost", *range(20), "12o") == [*range(20), None]
    assert column(read, "cost", "4711-22-33", "4712-22-33") == ["4711-22-33", "4712-22-33"]


def test_faulty_events_can_be_skipped_unless_they_are_most(read):
    with pytest.warns(UserWarning, match=r"Skipped 2 faulty records:\n.*line 7"):
        assert read(LOG + "a,,2020-01-04,,\nc,x,soon,,\n", skip_bad=True) == read(LOG)
    with pytest.raises(FormatError, match="skip"):
        read(LOG, time="cost", time_format="%Y", skip_bad=True)


@pytest.mark.parametrize("name", ["log.xes", "log.xes.gz", "log.xml"])
def test_xes_gives_the_attributes_of_events_and_not_of_traces(read, name):
    first, empty = read(XES, name)
    assert (first.name, list(first), list(empty)) == ("t1", ["open & read", "close"], [])
    assert first.attributes[0] == {
        "cost": 3,
        "lifecycle:transition": "start",
        "time:timestamp": datetime(2020, 1, 1, 9, tzinfo=UTC),
    }
    assert first.attributes[1]["org:resource"] == "12"


def test_xes_with_options(read):
    first, _ = read(
        XES, "log.xes", symbol="concept:name+lifecycle:transition", columns=["case:variant"]
    )
    assert first[1] == "close+complete"
    assert first.attributes[0].keys() == {"case:variant", "time:timestamp"}
    with pytest.raises(FormatError, match="Did you mean 'cost'"):
        read(XES, "log.xes", columns=["costs"])
    with pytest.raises(FormatError, match="line 9: 'cost' holds numbers, and 'x' is not"):
        read(XES.replace('value="3"', 'value="x"'), "log.xes")


def test_a_frame_with_pm4pys_names(read):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {
            "case:concept:name": [1, 2, 1],
            "concept:name": ["close", "open", "open"],
            "time:timestamp": pandas.to_datetime(["2020-01-03", "2020-01-02", "2020-01-01"]),
            "cost": [None, 2, 3],
            "case:variant": "v",
        }
    )
    first, second = cases = read_event_log(frame)
    assert (first.name, list(first), list(second)) == ("1", ["open", "close"], ["open"])
    assert first.attributes[1] == {"time:timestamp": datetime(2020, 1, 3)}
    from_frame, from_cases = (BoostedPredictor(2).fit(log).score(log) for log in (frame, cases))
    assert from_frame == from_cases
    with pytest.raises(FormatError, match=re.escape("row 0: this event has no activity")):
        read_event_log(frame, symbol="cost")
    with pytest.raises(FormatError, match="read_event_log"):
        BoostedPredictor().fit(frame.set_axis(list("abcde"), axis=1))


def test_a_whole_number_is_one_name_however_it_is_written(read):
    (case,) = read("case,activity\n7,3\n7.0,3.0\n7,3.1\n7,3.10\n7,03.0\n")
    assert (case.name, list(case)) == ("7", ["3", "3", "3.1", "3.10", "03.0"])
    typed = '<float key="concept:name" value="3.0"/>'
    (case,) = read(f"<log><trace>{typed}<event>{typed}</event></trace></log>", "log.xes")
    assert (case.name, list(case)) == ("3", ["3"])
    pandas = pytest.importorskip("pandas")
    for kind in int, float, str:
        (case,) = read_event_log(pandas.DataFrame({"case": [7], "activity": [3]}).astype(kind))
        assert (case.name, list(case)) == ("7", ["3"])


def test_an_xes_event_outside_any_trace_is_not_dropped_silently(read):
    with pytest.raises(FormatError, match="line 12: this event is outside any trace"):
        read(XES.replace("<trace/>", "<event/>"), "log.xes")


def test_a_workbooks_date_and_time_of_day_are_joined(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.append(["case", "activity", "date", "time"])
    book.active.append([7, "a", datetime(2020, 2, 1), time(9, 30)])
    book.save(tmp_path / "log.xlsx")
    assert read_event_log(tmp_path / "log.xlsx")[0].start == datetime(2020, 2, 1, 9, 30)


def test_a_split_by_time(read):
    b, a = cases = read(LOG)
    assert split_by_time([a, b], 0.5) == split_by_time(cases, datetime(2020, 1, 3)) == ([b], [a])
    assert split_by_time(cases, datetime(2020, 1, 2)) == ([b[:1]], [a])  # the rest is the future
    with pytest.raises(ValueError, match="between 0 and 1"):
        split_by_time(cases, 67)


TEXT = st.text('ab ,;"é#', min_size=1, max_size=4).map(str.strip).filter(bool)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("1234"), TEXT, st.integers(0, 5)), min_size=1))
def test_a_written_log_is_read_back_whole_or_in_batches(tmp_path_factory, events):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = [(case, symbol, f"2020-01-01 0{hour}:00") for case, symbol, hour in events]
        csv.writer(file).writerows([("case", "activity", "time"), *rows])
    expected = {case: [] for case, _, _ in events}
    steps = [
        b[2] - a[2] for case in expected for a, b in pairwise(e for e in events if e[0] == case)
    ]
    runs_backwards = min(steps, default=0) < 0 and max(steps) <= 0
    for case, symbol, _ in sorted(events[::-1] if runs_backwards else events, key=lambda e: e[2]):
        expected[case].append(symbol)
    cases = read_event_log(path, separator=",")
    assert [(case.name, list(case)) for case in cases] == list(expected.items())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("structseq.formats.io.table._BATCH_CELLS", 240)
        assert read_event_log(path, separator=",") == cases
