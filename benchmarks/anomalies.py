"""Finding HDFS's abnormal sessions by their most surprising event, beside two plain rules.

    python benchmarks/anomalies.py [--models NGramPredictor LSTMPredictor] [--false-alarms 0.01]

The normal sessions are cut at random: 60 % train, 20 % set the threshold, and 20 % are tested.
"""

import argparse
import time
from collections import Counter

import numpy as np
from sklearn.metrics import roc_auc_score

from structseq.catalog import find_class
from structseq.datasets import load_hdfs

# DeepLog's test has this many normal sessions. F1 depends on it, as false alarms grow with it.
PUBLISHED_NORMAL = 553_366


def report(name, normal, abnormal, threshold, seconds):
    truth = np.repeat([0, 1], [len(normal), len(abnormal)])
    area = roc_auc_score(truth, np.concatenate([normal, abnormal]))
    false_alarms, recall = np.mean(normal > threshold), np.mean(abnormal > threshold)
    found = recall * len(abnormal)
    f1s = [
        2 * found / (found + false_alarms * n_normal + len(abnormal))
        for n_normal in (len(normal), PUBLISHED_NORMAL)
    ]
    figures = [f"{figure:.4f}" for figure in (area, recall, false_alarms, *f1s)]
    print(name, *figures, f"{seconds:.0f}", sep="\t", flush=True)


def peaks(model, sessions):
    return np.array([each.max() for each in model.surprisals(sessions)])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["NGramPredictor", "BoostedPredictor"])
    parser.add_argument("--false-alarms", nargs="+", type=float, default=[0.01, 0.002])
    args = parser.parse_args()
    sessions, abnormal = load_hdfs()
    order = np.random.default_rng(0).permutation(len(sessions))
    parts = np.split(order, [3 * len(order) // 5, 4 * len(order) // 5])
    train, held_out, normal = ([sessions[n] for n in part] for part in parts)
    print("model\tarea\trecall\tfalse alarms\tF1\tF1 in DeepLog's proportions\tCPU seconds")

    # A session is as odd as its length, or its count of each key, is rare in training.
    for name, key in ("length", len), ("counts of keys", lambda session: tuple(sorted(session))):
        counts = Counter(map(key, train))
        rarities = [np.array([-counts[key(each)] for each in part]) for part in (normal, abnormal)]
        report(f"{name}, if never seen", *rarities, threshold=-1, seconds=0)

    for name in args.models:
        start = time.process_time()
        model = find_class(name)().fit(train)
        scores = peaks(model, normal), peaks(model, abnormal)
        seconds = time.process_time() - start
        for rate in args.false_alarms:
            report(f"{name} at {rate:g}", *scores, model.alarm_threshold(rate, held_out), seconds)


if __name__ == "__main__":
    main()
