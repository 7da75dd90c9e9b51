"""What a long case and a wide log cost, in CPU time.

python benchmarks/event_costs.py [--lstm]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

import structseq as ss
from structseq.formats import Case

ACTIVITIES = [f"step {n}" for n in range(12)]
WIDE = """
import sys, time
from structseq import BoostedPredictor
from structseq.formats import read_event_log
start = time.process_time()
cases = read_event_log(sys.argv[1], columns=[f"a{n}" for n in range(999)])
read = time.process_time()
BoostedPredictor().fit(cases)
print(f"{read - start:.1f} s to read, {time.process_time() - read:.1f} s to learn", end="")
"""


def walk(n_events, rng):
    """A case whose activities wander round a ring."""
    steps = rng.choice([1, 2, 5], n_events, p=[0.7, 0.2, 0.1])
    times = [datetime(2024, 1, 1) + timedelta(hours=each) for each in 1.0 * steps.cumsum()]
    events = [{"when": time, "desk": str(rng.integers(9)), "cost": rng.random()} for time in times]
    return Case([ACTIVITIES[n] for n in steps.cumsum() % 12], events, start=times[0], ended=True)


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def add_all(live, names, case):
    for name, activity, event in zip(names, case, case.attributes, strict=False):
        live.add(name, activity, event)


def streams(models, rng):
    print("model\tms for one more event in a case of 10\tof 10,000")
    cases, long = [walk(20, rng) for _ in range(300)], walk(10_500, rng)
    for name, model in models.items():
        live = model.fit(cases).stream()
        add_all(live, ["long"] * 10_000, long)
        late = seconds(add_all, live, ["long"] * 500, long[10_000:])
        early = 0.0
        for number in range(50):
            add_all(live, [number] * 5, long)
            early += seconds(add_all, live, [number] * 10, long[5:15])
        print(f"{name}\t{2 * early:.3f}\t{2 * late:.3f}", flush=True)


def long_sequence(rng):
    short = [walk(20, rng).symbols for _ in range(5000)]
    model = ss.HMMPredictor(16, n_init=1).fit(short[:100])
    whole = [[symbol for each in short for symbol in each]]
    ratio = seconds(model.score, whole) / seconds(model.score, short)
    print(f"An HMM's score of one sequence of 100,000 takes {ratio:.2f} times that of 5,000 of 20")


def wide_log(rng):
    """In a process of its own, to see its memory."""
    header = ",".join(["case", "activity", *(f"a{n}" for n in range(999))])
    rows = [
        f"{n // 10},{ACTIVITIES[rng.integers(5)]}," + ",".join(map("{:.4f}".format, values))
        for n, values in enumerate(rng.random((1000, 999)))
    ]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "wide.csv")).write_text("\n".join([header, *rows]))
        spent = subprocess.check_output([sys.executable, "-c", WIDE, path], text=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"1,000 events with 999 attributes: {spent}, {peak:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lstm", action="store_true")
    rng = np.random.default_rng(0)
    models = {"n-gram": ss.NGramPredictor(), "HMM": ss.HMMPredictor(16, n_init=1)}
    models["n-gram and trees"] = ss.MixturePredictor([ss.NGramPredictor(), ss.BoostedPredictor()])
    if parser.parse_args().lstm:
        models["LSTM"] = ss.LSTMPredictor(size=64, epochs=1)
    wide_log(rng)
    long_sequence(rng)
    streams(models, rng)


if __name__ == "__main__":
    main()
