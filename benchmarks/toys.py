"""Default settings on the toy problems, on ten seeds: the worst score and the longest fit.

python benchmarks/toys.py [--jobs N]
"""

import argparse
import time

from joblib import Parallel, delayed
from sklearn.base import clone

from structseq import HRF, IOHMM, RBMCRF, LabelFeatures, LogisticRegression, ProductTagger
from structseq.datasets import make_toy1, make_toy2, make_toy3
from structseq.metrics import accuracy, instance_accuracy

CASES = [
    (make_toy1, IOHMM(n_states=3), instance_accuracy),
    (make_toy1, HRF(n_states=3), instance_accuracy),
    (make_toy1, RBMCRF([LabelFeatures(4, range(6))], base=LogisticRegression()), instance_accuracy),
    (make_toy2, HRF(n_states=12), accuracy),
    (make_toy3, HRF(n_states=4), accuracy),
    (make_toy3, ProductTagger(), instance_accuracy),
]


def measure(make, model, metric, seed):
    start = time.perf_counter()
    model = clone(model).set_params(random_state=seed).fit(*make(100, seed))
    seconds = time.perf_counter() - start
    X, y = make(1000, 1000 + seed)
    return metric(y, model.predict(X)), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=1)
    run = Parallel(parser.parse_args().jobs)
    for make, model, metric in CASES:
        scores, times = zip(
            *run(delayed(measure)(make, model, metric, seed) for seed in range(10)), strict=True
        )
        name = f"{make.__name__[5:]} {type(model).__name__}"
        print(
            f"{name}: {metric.__name__} {100 * min(scores):.1f} %, {max(times):.1f} s", flush=True
        )


if __name__ == "__main__":
    main()
