"""The toy problems on ten seeds: the worst and mean scores, and the longest fit.

python benchmarks/toys.py [--jobs N] [--cases 0 3]
"""

import argparse
import time

from joblib import Parallel, delayed
from sklearn.base import clone

from structseq import (
    CRF,
    HRF,
    IOHMM,
    RBMCRF,
    BayesianTagger,
    LabelFeatures,
    LogisticRegression,
    ProductTagger,
)
from structseq.datasets import make_toy1, make_toy2, make_toy3
from structseq.metrics import accuracy, instance_accuracy, macro_f1

RBM2 = RBMCRF(
    [LabelFeatures(9, range(2)), LabelFeatures(3, range(8))],
    base=LogisticRegression(),
    c2=0.2,
    cd_steps=30,
    epochs=150,
    learning_rate=0.02,
    n_sweeps=300,
)
CASES = [
    (make_toy1, IOHMM(n_states=3), instance_accuracy),
    (make_toy1, HRF(n_states=3), instance_accuracy),
    (make_toy1, RBMCRF([LabelFeatures(4, range(6))], base=LogisticRegression()), instance_accuracy),
    (make_toy1, RBMCRF("induce"), instance_accuracy),
    (make_toy2, HRF(n_states=12), accuracy),
    (make_toy2, BayesianTagger(HRF(n_states=12, n_init=4)), accuracy),
    (make_toy2, CRF(), macro_f1),
    (make_toy2, RBM2, macro_f1),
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
    parser.add_argument("--cases", type=int, nargs="+", default=range(len(CASES)))
    args = parser.parse_args()
    run = Parallel(args.jobs)
    for make, model, metric in (CASES[number] for number in args.cases):
        scores, times = zip(
            *run(delayed(measure)(make, model, metric, seed) for seed in range(10)), strict=True
        )
        name = f"{make.__name__[5:]} {type(model).__name__}"
        summary = f"worst {100 * min(scores):.1f} %, mean {100 * sum(scores) / len(scores):.1f} %"
        print(f"{name}: {metric.__name__} {summary}, {max(times):.1f} s", flush=True)


if __name__ == "__main__":
    main()
