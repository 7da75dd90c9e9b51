"""The toy problems on seeds that chose no setting: the worst and mean scores, and the longest fit.

python benchmarks/toys.py [--jobs N] [--cases 0 3] [--repeats N]
"""

import argparse
import time
from functools import partial
from statistics import fmean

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

FIRST_SEED = 5000
FITTED = partial(make_toy2, interior=0.75, rate=0.17, length=20)  # as in experiments/toy2.yaml
PROBLEMS = {make_toy1: "toy1", make_toy2: "toy2", FITTED: "fitted toy2", make_toy3: "toy3"}
RBM1 = RBMCRF([LabelFeatures(4, range(2), observation_offsets=range(2))], base=LogisticRegression())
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
    (FITTED, CRF(), macro_f1),
    (FITTED, RBM2, macro_f1),
    (make_toy3, RBM1, macro_f1),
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
    parser.add_argument("--repeats", type=int, default=10)
    args = parser.parse_args()
    run, seeds = Parallel(args.jobs), range(FIRST_SEED, FIRST_SEED + args.repeats)
    for make, model, metric in (CASES[number] for number in args.cases):
        scores, times = zip(
            *run(delayed(measure)(make, model, metric, seed) for seed in seeds), strict=True
        )
        name = f"{PROBLEMS[make]} {type(model).__name__}"
        summary = f"worst {100 * min(scores):.1f} %, mean {100 * fmean(scores):.1f} %"
        print(f"{name}: {metric.__name__} {summary}, {max(times):.1f} s")
        print("  by seed:", *(f"{100 * score:.1f}" for score in scores), flush=True)


if __name__ == "__main__":
    main()
