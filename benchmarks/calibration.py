"""Mean confidence against the share of right spans or fields, on test data.

    python benchmarks/calibration.py [cora] [conll2000] [uner]

One row is `structseq train` and `evaluate` with no options. The other is an estimator with a
margin, fitted on lists. Cora is split 0; UNER's even sentences train, and its odd ones test.
"""

import json
import subprocess
import sys
import tempfile

import structseq
from structseq import ICRF
from structseq.datasets import load_conll2000, load_cora
from structseq.datasets.cache import data_home
from structseq.features import ReferenceFeatures, WordFeatures
from structseq.formats import read_labelled, write_labelled


def load_uner():
    X, y = read_labelled(data_home() / "uner_english_ewt/en_ewt-ud-dev.iob2", columns=[1], label=2)
    return X[::2], y[::2], X[1::2], y[1::2]


DATA = {
    "cora": (load_cora, "references", ICRF(features=ReferenceFeatures(), c2=3, margin=10)),
    "conll2000": (load_conll2000, "conll", ICRF(features=WordFeatures(), margin=1)),
    "uner": (load_uner, "conll", ICRF(features=WordFeatures(), margin=1)),
}


def command(*arguments):
    line = [sys.executable, "-m", "structseq", *arguments]
    return subprocess.run(line, capture_output=True, check=True).stdout


def measure(name, folder):
    load, format, estimator = DATA[name]
    X, y, X_test, y_test = load()
    train, test, model = (f"{folder}/{each}" for each in ("train", "test", "model"))
    write_labelled(train, X, y, format)
    write_labelled(test, X_test, y_test, format)
    command("train", train, "--out", model)
    yield "command", json.loads(command("evaluate", model, test, "--json"))
    yield "estimator", structseq.evaluate(estimator.fit(X, y), test)


if __name__ == "__main__":
    print("data       through    confidence  right    gap")
    for name in sys.argv[1:] or DATA:
        with tempfile.TemporaryDirectory() as folder:
            for way, scores in measure(name, folder):
                mean, right = 100 * scores["mean_confidence"], 100 * scores["share_right"]
                print(f"{name:10} {way:10} {mean:10.1f} {right:6.1f} {mean - right:+6.1f}")
