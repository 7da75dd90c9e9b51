"""The stand-in for python-crfsuite against the real one, in the same run.

    python benchmarks/stand_ins.py online [--corpus NAME ...] [--algorithm NAME ...]
    python benchmarks/stand_ins.py addresses FILE      # needs usaddress

Times are seconds of processor time, which leaves out other load. Both programs use one thread.
"""

import argparse
import gc
import tempfile
import time
from functools import partial
from pathlib import Path

import pycrfsuite as theirs
from corpora import CORPORA

from structseq import metrics
from structseq.compat import pycrfsuite as ours

LIBRARIES = {"CRFsuite": theirs, "structseq": ours}


def seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def train(library, algorithm, X, y, path):
    """From Python lists to a model file, in 30 passes."""
    trainer = library.Trainer(algorithm, {"max_iterations": 30}, verbose=False)
    for xseq, yseq in zip(X, y, strict=True):
        trainer.append(xseq, yseq)
    trainer.train(path)


def online(args):
    train(ours, "ap", [[["imports"]]], [["O"]], "")
    for name in args.corpus:
        split = CORPORA[name]()
        gc.freeze()
        for algorithm in args.algorithm:
            times, line = [], f"{name:10}{algorithm:6}"
            for title, library in LIBRARIES.items():
                with tempfile.TemporaryDirectory() as folder:
                    path = str(Path(folder, "model"))
                    times.append(seconds(partial(train, library, algorithm, *split[:2], path)))
                    with library.Tagger().open(path) as tagger:
                        f1 = metrics.span_f1(split.y_test, list(map(tagger.tag, split.X_test)))
                line += f"{title} {times[-1]:5.2f} s, F1 {100 * f1:.2f}   "
            print(f"{line}{times[0] / times[1]:.1f} times as fast", flush=True)


def addresses(args):
    """usaddress's own model, on the addresses in a text file, one a line and one a call."""
    import usaddress

    lines = args.file.read_text("utf-8").splitlines()
    X = [usaddress.tokens2features(tokens) for tokens in map(usaddress.tokenize, lines) if tokens]
    taggers = [library.Tagger() for library in LIBRARIES.values()]
    for tagger in taggers:
        tagger.open(usaddress.MODEL_PATH)
    first, second = ([tagger.tag(xseq) for xseq in X] for tagger in taggers)
    print(f"{sum(map(list.__eq__, first, second))} of {len(X)} addresses get the same labels")
    rounds = [[seconds(lambda t=t: list(map(t.tag, X))) for t in taggers] for _ in range(5)]
    times = [1e6 * min(column) / len(X) for column in zip(*rounds, strict=True)]
    print(f"CRFsuite {times[0]:.0f} µs, structseq {times[1]:.0f} µs a call")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("online")
    command.add_argument("--corpus", nargs="+", choices=CORPORA, default=list(CORPORA))
    command.add_argument("--algorithm", nargs="+", default=["ap", "pa", "arow"])
    command.set_defaults(run=online)
    command = commands.add_parser("addresses")
    command.add_argument("file", type=Path)
    command.set_defaults(run=addresses)
    args = parser.parse_args()
    args.run(args)
