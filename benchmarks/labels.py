"""Hundreds of labels, and second-order chains.

    python benchmarks/labels.py [stand_in command order]

Nothing else should use the machine.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import sklearn_crfsuite as theirs
from corpora import tutorial_features
from race import corpus, timed

from structseq import ICRF, load, metrics
from structseq.compat import sklearn_crfsuite as ours
from structseq.datasets import load_cora, load_ocr
from structseq.datasets.cache import data_home
from structseq.features import ReferenceFeatures
from structseq.formats import read_labelled

LABEL = "upos+feats"


def estonian(part):
    return data_home() / "ud_estonian_ewt" / f"et_ewt-ud-{part}.conllu"


def stand_in():
    data = read_labelled(estonian("train"), label=LABEL)
    X, y = list(map(tutorial_features, data.X[:1000])), data.y[:1000]
    print(f"\nEstonian, 1,000 sentences, {len({label for each in y for label in each})} labels")
    seconds = []
    for title, library in ("CRFsuite", theirs), ("structseq", ours):
        taken, model = timed(library.CRF(c2=1.0, max_iterations=15).fit, X, y)
        seconds.append(taken)
        print(f"  {title:10}{taken:7.2f} s  loss {model.training_log_.last_iteration['loss']:,.2f}")
    print(f"  {seconds[0] / seconds[1]:.0f} times faster")


def command():
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "estonian.model")
        train = [sys.executable, "-m", "structseq", "train", estonian("train"), "--label", LABEL]
        seconds, _ = timed(subprocess.check_call, [*train, "--out", out])
        model = load(out)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024  # on Linux
    test = read_labelled(estonian("test"), label=LABEL)
    accuracy = 100 * model.score(test.X, test.y)
    print(f"\ntrain on all of Estonian: {seconds:.0f} s, {peak:.0f} MiB, {accuracy:.2f} % right")


def order():
    tasks = {
        "Cora, accuracy": (load_cora(), {"features": ReferenceFeatures()}, metrics.accuracy),
        "OCR, accuracy": (load_ocr(), {}, metrics.accuracy),
        "CoNLL-2000, span F1": (corpus("conll2000"), {"all_pairs": False}, metrics.span_f1),
    }
    for title, (split, settings, score) in tasks.items():
        print(f"\n{title}")
        for n in 1, 2:
            seconds, model = timed(ICRF(order=n, tol=1e-3, **settings).fit, *split[:2])
            result = 100 * score(split.y_test, model.predict(split.X_test))
            print(f"  order={n}: {result:.2f} in {seconds:.1f} s")


def main():
    parts = {part.__name__: part for part in (stand_in, command, order)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    warnings.filterwarnings("ignore", "SuiteCRF stopped")
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
