"""`structseq train` with no options, against CRFsuite.

    python benchmarks/accuracy.py

CRFsuite has the best features that these benchmarks have for the data, and of three ways to train,
the one that does best on the test part.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import sklearn_crfsuite
from corpora import chunking_attributes, tutorial_features, with_attributes
from race import L1, L2

from structseq import datasets, formats, load, metrics
from structseq.datasets.cache import fetch
from structseq.features import ReferenceFeatures

PEERS = L1, L2, {"algorithm": "ap", "max_iterations": 30}


def reference_attributes(words):
    return ReferenceFeatures().fit([words]).transform([words])[0]


TASKS = {
    "CoNLL-2000": (datasets.load_conll2000, "conll", "span_f1", chunking_attributes),
    "WNUT-17": (datasets.load_wnut17, "conll", "span_f1", tutorial_features),
    "EWT": (datasets.load_ewt, "conllu", "accuracy", tutorial_features),
    "Cora, split 0": (datasets.load_cora, "references", "macro_f1", reference_attributes),
}


def command(*arguments):
    return subprocess.check_output([sys.executable, "-m", "structseq", *map(str, arguments)])


def defaults(folder):
    train, test, model = (folder / name for name in ("train", "test", "model"))
    for name, (load_split, format, metric, attributes) in TASKS.items():
        split = load_split()
        formats.write_labelled(train, *split[:2], format)
        formats.write_labelled(test, *split[2:], format)
        command("train", train, "--out", model)
        ours = json.loads(command("evaluate", model, test, "--json"))[metric]
        split, score = with_attributes(split, attributes), getattr(metrics, metric)
        peers = (sklearn_crfsuite.CRF(**each).fit(*split[:2]) for each in PEERS)
        theirs = max(score(split.y_test, peer.predict(split.X_test)) for peer in peers)
        print(f"{name}, {metric}: {100 * ours:.2f} against {100 * theirs:.2f}", flush=True)


def other_styles(folder):
    cora = fetch("cora/tagged_references.txt")
    command("train", cora, "--out", folder / "model")
    model, features, (X, y) = (
        load(folder / "model"),
        ReferenceFeatures(),
        formats.read_references(cora),
    )
    peers = [sklearn_crfsuite.CRF(**each).fit(features.transform(X), y) for each in PEERS]
    for name in "iconip", "en-humanities":
        X, y = formats.read_references(fetch(f"parscit/{name}.tagged.txt"), skip_bad=True)
        y = [[label if label in model.classes_ else None for label in labels] for labels in y]
        ours = metrics.instance_accuracy(y, model.predict(X))
        theirs = max(
            metrics.instance_accuracy(y, peer.predict(features.transform(X))) for peer in peers
        )
        print(f"{name}, whole references: {100 * ours:.1f} against {100 * theirs:.1f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        other_styles(Path(name))
        defaults(Path(name))
