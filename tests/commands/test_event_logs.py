"""The commands, on event logs and on prefixes."""

import html
import json
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta
from itertools import combinations
from pathlib import Path
from subprocess import PIPE
from threading import Timer

import pytest

from structseq import END, BoostedPredictor, NGramPredictor, formats, load
from structseq.commands.main import main
from structseq.tasks.events.process_map import START, ProcessMap

COLUMNS = "--sequence ticket --symbol step --time when --columns size"


def tickets(numbers):
    """Large tickets are reviewed, and small ones are not."""
    lines = ["ticket,step,when,size"]
    for number in numbers:
        steps = ["open", "review it", "close"] if number % 10 > 4 else ["open", "close"]
        for hour, step in enumerate(steps):
            time = datetime(2020, 1, 1) + timedelta(days=number, hours=hour)
            lines.append(f"T{number},{step},{time:%d/%m/%Y %H:%M},{number % 10}")
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    (folder / "log.csv").write_text(tickets(range(300)))
    line = f"train {folder}/log.csv --out {folder}/model --model boosted --before 2/3 {COLUMNS}"
    assert main([*line.split(), "--set", "max_trees=40"]) == 0
    return folder


@pytest.fixture
def command(folder, monkeypatch, capsys):
    """Run a command, and return its lines of JSON, its text, or its message."""

    def command(line, status=0, text=None):
        if text is not None:
            Path("new").write_text(text)
        assert main(line.split()) == status
        output = capsys.readouterr()
        if output.out.startswith("{"):
            return [json.loads(line) for line in output.out.splitlines()]
        return output.err if status else output.out

    monkeypatch.chdir(folder)
    return command


def test_a_log_with_usual_names_needs_no_options(command):
    rows = [f"{n},{step},2020-01-0{n} 09:00" for n in (1, 2) for step in ("open", "check", "close")]
    text = "\n".join(["case,activity,time", *rows])
    for options in "", "--model ngram":
        (found,) = command(f"check new --json {options}", text=text)
        assert (found["sequences"], found["tokens"]) == (2, 6)
        assert found["labels"] == {"open": 2, "check": 2, "close": 2}


def test_without_keras_the_default_model_still_reads_attributes(command, monkeypatch):
    monkeypatch.setattr("structseq.predictors.defaults.find_spec", lambda name: None)
    command(f"train new --out default {COLUMNS}", text=tickets(range(100)))
    assert list(map(type, load("default").predictors_)) == [NGramPredictor, BoostedPredictor]
    assert command("evaluate default log.csv --json")[0]["accuracy"] == 1


def test_evaluate_scores_every_prefix_of_the_later_cases(command):
    (scores,) = command("evaluate model log.csv --after 2/3 --json")
    options = {"sequence": "ticket", "symbol": "step", "time": "when", "columns": ["size"]}
    later = formats.read_event_log("log.csv", **options)[200:]
    assert scores == pytest.approx(load("model").evaluate(later))
    assert command("evaluate model log.csv --json")[0] == pytest.approx(
        scores
    )  # the others were trained on
    assert scores["accuracy"] == 1 and 0.8 < scores["edit_similarity"] < 1
    assert "edit_similarity" not in command("evaluate model log.csv --no-completions")


def test_score_remembers_the_columns_and_the_order_of_dates(command):
    # No date here says that its day comes first, and the columns have moved.
    text = "Size,when,step,ticket\n9,01/02/2021 09:00,close,X\n9,02/01/2021 09:00,open,X\n"
    (line,) = command("score model new", text=text)
    assert (
        line.keys() == {"sequence", "log_likelihood", "status", "events"}
        and line["sequence"] == "X"
    )
    assert [(event["symbol"], event["expected"]) for event in line["events"]] == [
        *[("open", "open"), ("close", "review it")],
        (None, None),
    ]
    surprisals = [event["surprisal"] for event in line["events"]]
    assert line["log_likelihood"] == pytest.approx(-sum(surprisals)) and surprisals[1] > 3


def test_score_flags_the_odd_case_alone(command):
    text = tickets(range(300, 310)) + "odd,close,01/01/2021 09:00,1\nnew,open,01/01/2021 09:00,1\n"
    text += "stuck,open,01/12/2020 09:00,1\n"
    Path("normal.csv").write_text(tickets(range(400, 500)))
    for options in "--false-alarms 0.05", "--false-alarms 0.01 --normal normal.csv":
        lines = command(f"score model new {options}", text=text)
        flagged = {line["sequence"] for line in lines if line["flagged"]}
        assert len(lines) == 13 and {"odd", "stuck"} <= flagged and len(flagged) <= 4
        assert [line["status"] for line in lines[-3:]] == ["ended", "running", "stalled"]
        assert "new" not in flagged
    assert [line["status"] for line in command("predict model new")] == [
        line["status"] for line in lines
    ]
    lines = command(f"score model new {options} --unfinished --only-flagged")
    assert ("odd", 1) in [(line["sequence"], len(line["events"])) for line in lines]


def test_predict_answers_each_case_in_json(command):
    text = "ticket,step,when,size\nA,open,01/01/2021 09:00,9\nB,open,01/01/2021 09:00,1\n"
    large, small = command("predict model new --complete -k 2", text=text)
    assert large["completion"] == ["review it", "close"] and small["completion"] == ["close"]
    assert len(large["next"]) == 2 and large["next"][0]["symbol"] == "review it"
    assert large["next"][0]["probability"] > 0.9


def test_predict_gives_times_and_samples(command):
    text = "ticket,step,when,size\nA,open,01/01/2021 09:00,9\nB,open,01/01/2021 09:00,1\n"
    large, small = command("predict model new --samples 3", text=text)
    assert large["seconds_remaining"]["median"] == 7200 and large["seconds_to_next"]["low"] == 3600
    assert small["seconds_remaining"]["median"] == 3600 and len(small["samples"]) == 3


def test_a_column_says_which_cases_are_closed_and_how(command, capsys):
    rows = [line.split(",") for line in tickets(range(100)).splitlines()[1:]]
    rows = [row for row in rows if row[0] < "T8" or row[1] == "open"]
    lines = [
        ",".join([*row, *(["yes", "ab"[row[3] > "4"]] if row[0] < "T8" else ["no", ""])])
        for row in rows
    ]
    Path("new").write_text("\n".join(["ticket,step,when,size,done,result", *lines]))
    for options in "--ends close", "--as-of 2020-06-01 --closed done":
        assert (
            main(
                f"train new --out how --model boosted {COLUMNS} --outcome result {options}".split()
            )
            == 0
        )
        assert "Cases: 78 ended, 22 running." in capsys.readouterr().err
    first, *_, last = command("predict how new --complete")
    assert (first["status"], first["completion"], first["seconds_remaining"]["high"]) == (
        "ended",
        [],
        0,
    )
    assert last["status"] == "running" and last["outcome"]["b"] > 0.9
    running = [line["sequence"] for line in command("predict how new --only-running")]
    assert running == [row[0] for row in rows if row[0] >= "T8"]
    assert command("evaluate how new --json")[0]["outcome_accuracy"] == 1
    live = command("score how new --live")  # each row of a case says that it is closed
    batch = [event for case in command("score how new") for event in case["events"]]
    expected = [event["surprisal"] for event in batch if event["symbol"]]
    assert [event["surprisal"] for event in live] == pytest.approx(expected)
    assert "give the answer" in command(f"check new {COLUMNS},result --outcome result", status=2)
    Path("other").write_text(Path("new").read_text().replace("yes", "Fertig"))
    assert "--closed 'done=A,B'" in command(f"check other {COLUMNS} --closed done", status=2)
    assert "It has: Fertig, no." in command(f"check other {COLUMNS} --closed done=zu", status=2)
    options = {"sequence": "ticket", "symbol": "step", "closed": "done=zu,fertig"}
    assert sum(case.ended for case in formats.read_event_log("other", **options)) == 78
    assert "no such activity" in command(f"check new {COLUMNS} --ends shut", status=2)
    assert "--before" in command(f"check new {COLUMNS} --as-of 2020-02-01", status=2)


def test_live_scoring_answers_each_row_before_the_next_is_written(folder):
    line = [sys.executable, "-m", "structseq", "score", folder / "model", "-", "--live"]
    with subprocess.Popen(
        [*line, "--ends", "close"], stdin=PIPE, stdout=PIPE, text=True
    ) as process:
        watchdog = Timer(120, process.kill)
        watchdog.start()
        print("ticket,step,when,size", file=process.stdin, flush=True)
        answers = []
        for step, day in ("open", "02"), ("review it", "01"), ("close", "30"):
            print(f"A,{step},{day}/03/2021,9", file=process.stdin, flush=True)
            answers.append(json.loads(process.stdout.readline()))
        watchdog.cancel()
    assert answers[0]["next"][0]["symbol"] == "review it"
    assert [answer["late"] for answer in answers] == [False, True, False]
    assert answers[2]["time_surprisal"] > 10 and answers[2]["end_surprisal"] < 0.1


def test_the_page_shows_the_process_and_keeps_text_as_text(command, tmp_path):
    script = "<script>document.title='run'</script>"
    text = tickets(range(300, 310)) + f"{script},{script},01/01/2021 09:00,1\n"
    command("score model new --false-alarms 0.05 --report page.html", text=text)
    assert "not the page of a log" in command("score model new --report log.csv", status=2)
    if not (browser := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium")
    options = "--headless", "--no-sandbox", "--disable-background-networking", "--no-first-run"
    line = (
        browser,
        *options,
        f"--user-data-dir={tmp_path}",
        "--dump-dom",
        Path("page.html").absolute().as_uri(),
    )
    dom = subprocess.run(line, capture_output=True, check=True, timeout=120).stdout.decode()
    assert "<script" not in dom and "<title>Process: new</title>" in dom
    assert html.unescape(re.findall(r'<bdi class="case">([^<]*)', dom)[0]) == script
    assert "<title>open → review it: 5</title>" in dom and ">1 h</text>" in dom


def test_no_label_of_a_map_covers_another_or_a_box():
    rng = random.Random(0)
    names = [START, *"abcdefgh", END]
    steps = Counter({(a, b): rng.randrange(1, 500) for a in names[:-1] for b in names[1:]})
    chart = ProcessMap(steps, lambda step: True)
    labels = [arrow.label_at for arrow in chart.arrows if arrow.label_at]
    assert len(labels) > 20 and len(chart.boxes) == 10
    for (x, y), (other_x, other_y) in combinations(labels, 2):
        assert abs(x - other_x) > 50 or abs(y - other_y) > 14
    assert not any(abs(x - b.x) < 120 and abs(y - b.y) < 26 for x, y in labels for b in chart.boxes)


def test_a_model_from_python_scores_a_log_and_symbols(command):
    NGramPredictor(2).fit([[1, 2]] * 9).save("numbers")
    (line,) = command("score numbers new", text="case,activity\nx,1\nx,2\n")
    assert command("score numbers new", text="1 2\n") == [line | {"sequence": "1"}]
    assert line["log_likelihood"] > -0.5


def test_a_category_stays_one_where_its_values_look_like_numbers(command):
    rows = [f"{n},open,{['1.0', 'x'][n % 2]}\n{n},{'ab'[n % 2]}," for n in range(80)]
    text = "\n".join(["case,activity,version", *rows])
    command("train new --out versions --model boosted --columns version", text=text)
    (line,) = command("predict versions new", text="case,activity,version\n1,open,1.0\n")
    assert line["next"][0]["symbol"] == "a" and line["next"][0]["probability"] > 0.9


def test_mostly_unknown_symbols_get_a_warning(folder, capsys):
    (folder / "upper.csv").write_text(tickets([1]).upper())
    assert main(["score", str(folder / "model"), str(folder / "upper.csv")]) == 0
    assert "never seen 2 of the 2 symbols, such as 'OPEN'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        ("train log.csv --out x --model ngram", None, "--sequence and --symbol"),
        ("check log.csv --symbol step", None, "which column of log.csv holds the case"),
        ("check log.csv --sequence ticket --symbol stp", None, "Did you mean 'step'"),
        ("check log.csv --sequence when --symbol step", None, "no case has two events"),
        ("check log.csv --sequence ticket --symbol when", None, "nearly every event"),
        ("score model new", "ticket,step,when\nA,open,2021-01-01\n", "no column 'size'"),
        ("score model new", "ticket,step,size\nA,open,1\n", "holds the time"),
        ("score model new", tickets([1]) + "A,open,2021-01-01,big\n", "line 4: 'size' holds num"),
        ("score model log.csv --false-alarms 0.001", None, "needs 999 held-out normal"),
        ("score model log.csv --only-flagged", None, "--false-alarms"),
    ],
)
def test_mistakes_are_named(command, line, text, message):
    assert message in command(line, status=2, text=text)


@pytest.mark.parametrize(
    ("kind", "text", "n_prefixes"),
    [
        (str, "2 2\n1 2\n1 1\n", 3),
        (str, "2 2\n1 0\n2 1 1\n", 3),
        (str, "2 2\n\n1 2\n", 3),
        (int, "2 2\n1 2\n1 1\n", 3),  # as a header, it would allow only the symbols 0 and 1
        (int, "2 2\n1 0\n", 2),
        (int, "2 2\n1 0\n2 1 1\n", 2),
        (str, "3 9\n1 0\n0\n2 1 1\n", 3),
    ],
)
def test_a_first_prefix_is_not_dropped_as_a_header(command, kind, text, n_prefixes):
    NGramPredictor().fit([list(map(kind, "012"))] * 3).save("numbers")
    assert len(command("predict numbers new", text=text).splitlines()) == n_prefixes
