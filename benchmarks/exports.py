"""What is learnt from a log that was exported while some of its cases were running.

    python benchmarks/exports.py [--logs bpi12w]

Each log is cut at a date, and `BoostedPredictor` learns from it with no option. Beside it is the
same model on only those cases that had truly ended, which the export itself cannot show. Both are
tested on whole cases that start later.
"""

import argparse
from dataclasses import replace
from datetime import datetime, timedelta

from structseq import BoostedPredictor, NGramPredictor
from structseq.datasets.cache import fetch
from structseq.formats import read_event_log, split_by_time

# The file, the cut, and for how long after it the test cases start.
EXPORTS = {
    "bpi12w": ("bpi_12_w.csv", datetime(2011, 11, 10), timedelta(days=20)),
    "helpdesk": ("Helpdesk.xes.gz", 2 / 3, timedelta.max),
}
SCORES = "accuracy", "log_loss", "remaining_mae_days", "remaining_coverage"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", nargs="+", choices=EXPORTS, default=EXPORTS)
    print("log", "trained on", "cases", "running", "taken to be", *SCORES, sep="\t")
    for log in parser.parse_args().logs:
        file, cut, span = EXPORTS[log]
        cases = read_event_log(fetch(f"event_logs/{file}"))
        export, later = split_by_time(cases, cut)
        test = [replace(case, ended=True) for case in later if case.start - later[0].start < span]
        lengths = {case.name: len(case) for case in cases}
        ended = [case for case in export if len(case) == lengths[case.name]]
        told = [replace(case, ended=True) for case in ended]
        for name, train in ("the export", export), ("ended cases", told):
            model = BoostedPredictor().fit(train)
            scores = model.evaluate(test, completions=False)
            counts = len(train), len(train) - len(ended), model.n_running_
            print(
                log, name, *counts, *(f"{scores[key]:.4f}" for key in SCORES), sep="\t", flush=True
            )
        print(
            log,
            "ended cases, not told",
            len(ended),
            0,
            NGramPredictor().fit(ended).n_running_,
            sep="\t",
        )


if __name__ == "__main__":
    main()
