"""Every feature through every interface, on three sizes of input, with the worst gaps first.

    python benchmarks/everything.py [WORD ...]

With words, only the jobs whose names hold one of them run. The sizes are 1, 10 and 100 % of data
to which nothing was tuned. Times are CPU times within one process, so they leave out the start of
Python, which `startup.py` measures. There are two kinds of gap: how much more than in proportion
ten times the input costs, and how much slower an interface is than the job's fastest.
"""

import csv
import json
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import structseq
from structseq import formats, runtime
from structseq.commands.main import main

DATA = Path(os.environ["STRUCTSEQ_DATA"]).resolve()
SHARES = 0.01, 0.1, 1.0
ENCODER = "FacebookAI/roberta-base"
TERMS = f"disease={DATA / 'terms/disease_ontology.tsv'}"
ENOUGH_SECONDS = 0.3  # a shorter call is repeated
N_GAPS = 15


class Input(NamedTuple):
    """The same records as a file and as Python's values."""

    file: str
    X: list
    y: list | None = None
    size: int = 0  # in tokens, characters or events


class Job(NamedTuple):
    """`command` has {} for the file. `method` takes an estimator, or what `runtime.load` gives."""

    name: str
    input: Callable[[float], Input]
    command: str | None
    method: Callable | None = None
    model: str | None = None


def first(share, records):
    return records[: max(5, round(share * len(records)))]


def write_spans(file, texts, spans):
    with open(file, "w", encoding="utf-8") as lines:
        for text, own in zip(texts, spans, strict=True):
            lines.write(json.dumps({"text": text, "spans": [span[:3] for span in own]}) + "\n")
    return Input(file, texts, spans, sum(map(len, texts)))


def write_lines(file, texts):
    Path(file).write_text("\n".join(texts) + "\n", "utf-8")
    return Input(file, texts, size=sum(map(len, texts)))


@cache
def tokens(share):
    X, y = formats.read_conllu(DATA / "ud_estonian_ewt/et_ewt-ud-train.conllu")
    X, y, file = first(share, X), first(share, y), f"tokens{share}.conll"
    formats.write_conll(file, X, y)
    return Input(file, X, y, sum(map(len, X)))


@cache
def spans(share):
    texts, spans = formats.read_spans(DATA / "fashion_brands/fashion_brands_training.jsonl")
    return write_spans(f"spans{share}.jsonl", first(share, texts), first(share, spans))


@cache
def nested_spans(share):
    texts, spans = formats.read_spans(DATA / "litbank")
    n = round(50 * share) or 1
    return write_spans(f"nested{share}.jsonl", texts[:n], spans[:n])


@cache
def texts(share):
    lines = (DATA / "unlabelled/tweets_sentiment.txt").read_text("utf-8").split("\n")
    return write_lines(f"texts{share}.txt", first(share, list(filter(str.strip, lines))))


@cache
def references(share):
    X, _ = formats.read_labelled(DATA / "umass/dev.docs", label="outer", skip_bad=True)
    return write_lines(f"references{share}.txt", first(share, list(map(" ".join, X))))


@cache
def symbols(share):
    X = first(share, list(filter(None, formats.read_spice(DATA / "spice/train/9.spice.train"))))
    formats.write_spice(file := f"symbols{share}.txt", X)
    return Input(file, X, size=sum(map(len, X)))


@cache
def events(share):
    with open(DATA / "event_logs/helpdesk.csv", encoding="utf-8") as log:
        header, *rows = csv.reader(log)
    cases = [list(case) for _, case in groupby(rows, itemgetter(0))]
    rows = [row for case in first(share, cases) for row in case]
    with open(file := f"events{share}.csv", "w", encoding="utf-8", newline="") as log:
        csv.writer(log).writerows([header, *rows])
    return Input(file, list(formats.read_event_log(file)), size=len(rows))


MODELS = {
    "tokens": lambda: structseq.train(tokens(0.1).file),
    "spans": lambda: structseq.train(spans(1.0).file),
    "nested": lambda: structseq.train(nested_spans(0.1).file),
    "terms": lambda: structseq.train(spans(1.0).file, terms=[TERMS]),
    "vectors": lambda: structseq.train(spans(1.0).file, vectors=ENCODER),
    "references": lambda: structseq.train(DATA / "parscit/en-humanities.tagged.txt", skip_bad=True),
    "ngram": lambda: structseq.train(symbols(1.0).file, model="NGramPredictor"),
    "hmm": lambda: structseq.train(symbols(0.1).file, model="HMMPredictor"),
    "events": lambda: structseq.train(events(0.1).file, model="BoostedPredictor"),
}


def predict(model, given):
    return model.predict(given.X)


def one_by_one(model, given):
    return [model.predict([each]) for each in given.X]


def stream(model, given):
    live = model.stream()
    for case in given.X:
        for symbol, attributes in zip(case, case.attributes, strict=True):
            live.add(case.name, symbol, attributes)


def call(method):
    return lambda model, given: getattr(model, method)(given.X)


TRAIN = "train {} --out trained.model"
JOBS = [
    Job("check tokens", tokens, "check {}"),
    Job("train on tokens", tokens, TRAIN),
    Job("tag tokens", tokens, "tag MODEL {}", predict, "tokens"),
    Job("tag tokens one by one", tokens, None, one_by_one, "tokens"),
    Job("marginals", tokens, "tag MODEL {} --confidence", call("predict_marginals"), "tokens"),
    Job("five best", tokens, "tag MODEL {} --nbest 5", call("predict_nbest"), "tokens"),
    Job("evaluate tokens", tokens, "evaluate MODEL {}", model="tokens"),
    Job("compare", tokens, "compare MODEL MODEL {}", model="tokens"),
    Job("check spans", spans, "check {}"),
    Job("train on spans", spans, TRAIN),
    Job("train on nested spans", nested_spans, TRAIN),
    Job("train with vectors", spans, f"{TRAIN} --vectors {ENCODER}"),
    Job("train from terms", texts, f"train --out trained.model --terms {TERMS} --unlabelled {{}}"),
    Job("tag text", texts, "tag MODEL {} --spans", predict, "spans"),
    Job("tag text one by one", texts, None, one_by_one, "spans"),
    Job("tag nested spans", texts, "tag MODEL {} --spans", predict, "nested"),
    Job("tag with terms", texts, "tag MODEL {} --spans", predict, "terms"),
    Job("tag with vectors", texts, "tag MODEL {} --spans", predict, "vectors"),
    Job(
        "tag with a threshold",
        texts,
        "tag MODEL {} --spans --threshold 0.2",
        lambda model, given: model.predict(given.X, threshold=0.2),
        "spans",
    ),
    Job("evaluate spans", spans, "evaluate MODEL {}", model="spans"),
    Job("suggest", texts, "suggest MODEL {}", call("rank_for_labelling"), "spans"),
    Job("audit", spans, "audit {} --json"),
    Job(
        "redact",
        texts,
        "redact MODEL {} --recall 0.7",
        lambda model, given: structseq.redact(model, given.X, recall=0.7),
        "spans",
    ),
    Job(
        "parse references",
        references,
        "tag MODEL {} --to csv",
        lambda model, given: structseq.parse(model, given.X),
        "references",
    ),
    Job("write BibTeX", references, "tag MODEL {} --to bibtex", model="references"),
    Job("train an n-gram", symbols, f"{TRAIN} --model NGramPredictor"),
    Job("predict by an n-gram", symbols, "predict MODEL {}", call("rank"), "ngram"),
    Job("score by an HMM", symbols, "score MODEL {}", call("surprisals"), "hmm"),
    Job("check a log", events, "check {}"),
    Job("train trees on a log", events, f"{TRAIN} --model BoostedPredictor"),
    Job("predict events", events, "predict MODEL {}", call("predict_frame"), "events"),
    Job("complete cases", events, "predict MODEL {} --complete", call("complete"), "events"),
    Job("score events", events, "score MODEL {}", call("score_frame"), "events"),
    Job("score events live", events, "score MODEL {} --live", stream, "events"),
]


@cache
def saved(name):
    MODELS[name]().save(file := f"{name}.model")
    return file


def run_command(line):
    with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        status = main(line.split())
    if status:
        raise ValueError(f"structseq {line} exits with {status}")


def interfaces(job):
    """For each way to do the job, a function of its input."""
    ways, file = {}, job.model and saved(job.model)
    if job.command:
        line = job.command.replace("MODEL", file or "")
        ways["command"] = lambda given: run_command(line.format(given.file))
    if job.method:
        estimator, fitted = structseq.load(file), runtime.load(file)
        ways["estimator"] = lambda given: job.method(estimator, given)
        ways["runtime"] = lambda given: job.method(fitted, given)
    return ways


def seconds(way, given):
    times = []
    while sum(times) < ENOUGH_SECONDS and len(times) < 5:
        start = time.process_time()
        way(given)
        times.append(time.process_time() - start)
    return min(times)


def measure(job):
    """Prints the job's times, and returns its gaps."""
    _, usual, large = inputs = list(map(job.input, SHARES))
    times = {}
    for name, way in interfaces(job).items():
        times[name] = [seconds(way, given) for given in inputs]
        cells = "".join(f"{1000 * each:10.1f}" for each in times[name])
        print(f"{job.name:24}{name:10}{cells}{large.size / times[name][-1]:14,.0f}", flush=True)
    fastest = min(times, key=lambda name: times[name][-1])
    gaps = []
    for name, (_, usual_time, large_time) in times.items():
        growth = large_time / usual_time / (large.size / usual.size)
        gaps.append((growth, f"{job.name}, by the {name}: growth beyond the input's"))
        if name != fastest:
            gaps.append((large_time / times[fastest][-1], f"{job.name}: {name} over {fastest}"))
    return gaps


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    words = sys.argv[1:] or [""]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(f"{'Milliseconds':34}{'small':>10}{'usual':>10}{'large':>10}{'units a second':>15}")
        chosen = [job for job in JOBS if any(word in job.name for word in words)]
        gaps = [gap for job in chosen for gap in measure(job)]
    print("\nThe worst gaps")
    for ratio, what in sorted(gaps, reverse=True)[:N_GAPS]:
        print(f"{ratio:6.1f}  {what}")
