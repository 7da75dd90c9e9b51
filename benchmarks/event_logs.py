"""The next activity in three event logs, beside scikit-learn's gradient boosting.

    python benchmarks/event_logs.py [--logs helpdesk] [--models n-gram default] [--validation]

Accuracy is over every prefix, from the empty one to the whole case, after which the end is right.
"""

import argparse
import time
from collections import Counter

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

import structseq as ss
from structseq.datasets import load_event_log
from structseq.formats import split_by_time
from structseq.predictors.defaults import predictor_for_log

LOGS = ["bpi12w", "helpdesk", "helpdesk_xes"]
# With scikit-learn's own rate and no penalty, it does far worse on these logs.
PEERS = {"sklearn": {"learning_rate": 0.05, "l2_regularization": 1}}
MODELS = {
    "n-gram": lambda cases: ss.NGramPredictor(),
    "boosted": lambda cases: ss.BoostedPredictor(),
    "default": predictor_for_log,
}


def table(cases, activities, resources):
    """A row for each prefix: its last five activities, counts, times and last resource."""
    rows, following = [], []
    for case in cases:
        codes = [activities.get(symbol, np.nan) for symbol in case]
        times = [
            event.get("CompleteTimestamp") or event["time:timestamp"] for event in case.attributes
        ]
        rows.append([np.nan] * 6 + [0] * len(activities) + [-1] + [np.nan] * 4)  # the empty one
        for t, now in enumerate(times):
            last = [codes[t - back] if back <= t else np.nan for back in range(5)]
            resource = resources.get(case.attributes[t].get("org:resource"), np.nan)
            counts = Counter(case[: t + 1])
            gap, age = now - times[max(t - 1, 0)], now - times[0]
            clock = [gap.total_seconds(), age.total_seconds(), now.hour, now.weekday()]
            rows.append([*last, resource, *(counts[each] for each in activities), t, *clock])
        following += [*case, "the end"]
    return np.array(rows), np.array(following)


def numbered(values):
    return {value: number for number, value in enumerate(dict.fromkeys(values))}


def peer(train, test, **settings):
    activities = numbered(symbol for case in train for symbol in case)
    resources = numbered(event.get("org:resource") for case in train for event in case.attributes)
    model = HistGradientBoostingClassifier(
        categorical_features=range(6), early_stopping=False, random_state=0, **settings
    )
    return model.fit(*table(train, activities, resources)).score(
        *table(test, activities, resources)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", nargs="+", choices=LOGS, default=LOGS)
    parser.add_argument("--models", nargs="+", choices=[*PEERS, *MODELS], default=[*PEERS, *MODELS])
    parser.add_argument("--validation", action="store_true", help="test inside the training cases")
    args = parser.parse_args()
    print("log\tmodel\taccuracy\tlog loss\tCPU seconds")
    for log in args.logs:
        train, _, test, _ = load_event_log(log)
        if args.validation:
            train, test = split_by_time(train, 0.75)
        for name in args.models:
            start = time.process_time()
            if name in PEERS:
                accuracy, loss = peer(train, test, **PEERS[name]), np.nan
            else:
                scores = MODELS[name](train).fit(train).evaluate(test, completions=False)
                accuracy, loss = scores["accuracy"], scores["log_loss"]
            seconds = time.process_time() - start
            print(f"{log}\t{name}\t{100 * accuracy:.2f}\t{loss:.4f}\t{seconds:.0f}", flush=True)


if __name__ == "__main__":
    main()
