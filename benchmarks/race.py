"""structseq against CRFsuite, from Python lists to a fitted model or to labels.

    python benchmarks/race.py [l2 l1 entities tagging memory threads instructions] [--plot FILE]

Both programs get the same lists, in the same run. Nothing else should use the machine.
"""

import argparse
import ctypes
import gc
import multiprocessing
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import sklearn_crfsuite as theirs
from corpora import CORPORA

from structseq import ICRF, _ext, metrics
from structseq.compat import sklearn_crfsuite as ours

L2 = {"c2": 1.0}
L1 = {"c1": 0.1, "c2": 0.1, "max_iterations": 100, "all_possible_transitions": True}


def timed(function, *arguments, repeats=1, clock=time.perf_counter):
    """The least time of some calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = clock()
        result = function(*arguments)
        times.append(clock() - start)
    return min(times), result


def in_turns(calls, rounds, clock=time.perf_counter):
    """The least time of each call. Taking turns spreads any other load evenly over them."""
    return np.min([[timed(call, clock=clock)[0] for call in calls] for _ in range(rounds)], axis=0)


@cache
def corpus(name):
    split = CORPORA[name]()
    gc.freeze()
    return split


@cache
def fitted(library, name, sparse, **more):
    return timed(library.CRF(**(L1 if sparse else L2), **more).fit, *corpus(name)[:2])


def training(name, sparse):
    print(f"\n{name}, {L1 if sparse else L2}")
    predictions = []
    for title, library in ("CRFsuite", theirs), ("structseq", ours):
        seconds, model = fitted(library, name, sparse)
        predictions.append(model.predict(corpus(name).X_test))
        last = model.training_log_.last_iteration
        print(
            f"  {title:10}{seconds:7.2f} s  {last['num']:4} iterations  loss {last['loss']:10.2f}  "
            f"{len(model.state_features_):7,} weights  "
            f"F1 {100 * metrics.span_f1(corpus(name).y_test, predictions[-1]):.2f}"
        )
    ratio = fitted(theirs, name, sparse)[0] / seconds
    print(
        f"  {ratio:.1f} times faster; {100 * metrics.accuracy(*predictions):.2f} % of labels agree"
    )
    to_the_same_objective(name, sparse)


def to_the_same_objective(name, sparse):
    """By its own rule structseq goes on well past CRFsuite's loss. Here it stops within 1e-4."""
    peer_seconds, peer = fitted(theirs, name, sparse)
    goal = (1 + 1e-4) * peer.training_log_.last_iteration["loss"]
    steps = fitted(ours, name, sparse)[1].training_log_.iterations
    enough = next((step["num"] for step in steps if step["loss"] <= goal), None)
    if enough is None:
        print("  structseq did not reach CRFsuite's loss")
        return
    model = ours.CRF(**(L1 if sparse else L2) | {"max_iterations": enough})
    seconds, _ = timed(model.fit, *corpus(name)[:2])
    assert model.training_log_.last_iteration["loss"] <= goal
    print(f"  to CRFsuite's loss: {enough} iterations, {peer_seconds / seconds:.1f} times faster")


def l2():
    training("conll2000", False)
    split = corpus("conll2000")
    seconds, model = timed(ICRF().fit, *split[:2])
    print(
        f"  ICRF(): {fitted(theirs, 'conll2000', False)[0] / seconds:.1f} times "
        f"faster, F1 {100 * metrics.span_f1(split.y_test, model.predict(split.X_test)):.2f}"
    )


def l1():
    training("conll2000", True)


def entities():
    training("wnut17", False)
    training("wnut17", True)


def tagging():
    for name in CORPORA:
        # Under an L2 penalty a model has all its weights from the first iteration on.
        models = [fitted(lib, name, False, max_iterations=5)[1] for lib in (theirs, ours)]
        for form, X in in_both_forms(corpus(name).X_test).items():
            whole = in_turns([partial(model.predict, X) for model in models], 5)
            single = in_turns([partial(list_map, model.predict_single, X) for model in models], 5)
            print(f"\nTagging {name} as {form}: {whole[0] / whole[1]:.1f} times faster")
            print(f"  a sentence a call: {single[0] / single[1]:.2f} times faster")


def in_both_forms(X):
    """The same attributes as lists of names and as dicts."""
    if isinstance(X[0][0], list):
        return {"lists": X, "dicts": [[dict.fromkeys(names, 1.0) for names in each] for each in X]}

    def names(token):
        return [f"{key}:{v}" if isinstance(v, str) else key for key, v in token.items() if v]

    return {"lists": [list(map(names, each)) for each in X], "dicts": X}


def list_map(function, items):
    return list(map(function, items))


def threads():
    fits = [partial(ours.CRF(**L2, n_jobs=n).fit, *corpus("conll2000")[:2]) for n in (1, -1)]
    alone, both = in_turns(fits, 2)
    print(f"\nAll threads are {alone / both:.2f} times faster than one")


def instructions():
    peer, alone = fitted(theirs, "conll2000", False), fitted(ours, "conll2000", False, n_jobs=1)
    print(f"\nOne thread: {peer[0] / alone[0]:.1f} times faster than CRFsuite")
    selected = _ext.kernels
    for name in _ext.AVAILABLE:
        _ext.kernels = __import__(f"structseq._ext.{name}", fromlist=["padded"])
        seconds, _ = timed(ours.CRF(**L2).fit, *corpus("conll2000")[:2])
        print(f"  {name}: {peer[0] / seconds:.1f} times faster than CRFsuite")
    _ext.kernels = selected


def peak_memory(is_ours, all_pairs):
    """Bytes above the input lists, and the weights. It needs Linux, and a process of its own."""

    def status(key):
        return int(Path("/proc/self/status").read_text().split(f"{key}:")[1].split()[0]) * 1024

    X, y = (each[:2000] for each in corpus("conll2000")[:2])
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forget the earlier peak
    before = status("VmRSS")
    with warnings.catch_warnings(action="ignore"):
        if is_ours:  # long enough to estimate the Hessian once
            n_weights = ICRF(all_pairs=all_pairs, max_iter=30, n_jobs=2).fit(X, y).coef_.nnz
        else:  # long enough to fill its history
            model = theirs.CRF(all_possible_states=all_pairs, max_iterations=8).fit(X, y)
            n_weights = model.training_log_.featgen_num_features
    return status("VmHWM") - before, n_weights


def memory():
    print("\nPeak memory of training on 2,000 sentences, with the pairs that occur and with all")
    for title, is_ours in ("CRFsuite", False), ("structseq", True):
        with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
            runs = pool.starmap(peak_memory, [(is_ours, False), (is_ours, True)], chunksize=1)
        (small, few), (large, many) = runs
        print(
            f"  {title}: {small / 2**20:.0f} MiB for {few:,} weights and {large / 2**20:.0f} MiB "
            f"for {many:,}: {(large - small) / (many - few):.0f} bytes for each further weight"
        )


def plot(path):
    """Each program's iterations are spread evenly over its whole time."""
    from matplotlib.figure import Figure

    axes = Figure(figsize=(6.4, 3.2), layout="constrained").subplots()
    for title, library, colour in ("CRFsuite", theirs, "#888888"), ("structseq", ours, "#0072b2"):
        seconds, model = fitted(library, "conll2000", False)
        losses = [step["loss"] for step in model.training_log_.iterations]
        axes.plot(np.linspace(0, seconds, len(losses) + 1)[1:], losses, color=colour, lw=2)
        axes.plot(seconds, losses[-1], "o", color=colour)
        axes.annotate(
            f"{title}, {seconds:.1f} s",
            (seconds, losses[-1]),
            (0, -14),
            textcoords="offset points",
            ha="center",
            color=colour,
        )
    axes.set(
        xlabel="Seconds", ylabel="Objective", yscale="log", title="Training on CoNLL-2000", ylim=8e3
    )
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.figure.savefig(path, metadata={"Date": None})


def main():
    every = l2, l1, entities, tagging, memory, threads, instructions
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--plot", metavar="FILE", help="draw the objective against time")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Training stopped")
    for name in args.parts:
        parts[name]()
    if args.plot:
        plot(args.plot)


if __name__ == "__main__":
    main()
