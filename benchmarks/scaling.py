"""How time and memory grow, and how near each kernel comes to the machine's limit.

    python benchmarks/scaling.py [growth dense kernels commands trials]

The limit is this machine's speed on a large product of matrices, measured in the same run.
"""

import argparse
import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from race import timed

from structseq import CRF, HRF, ICRF, RBMCRF, LabelFeatures, formats
from structseq._util.parallel import one_blas_thread
from structseq.datasets import load_cora, load_ewt
from structseq.experiment import run_experiment
from structseq.features import ReferenceFeatures
from structseq.training.objective import Loss, Objective


def generated(n_sequences, length, n_labels):
    """Tokens of ten attributes, of which one is related to the label."""
    rng = np.random.default_rng(0)
    labels = rng.integers(n_labels, size=(n_sequences, length))
    values = rng.zipf(1.5, (n_sequences, length, 10)) % 200
    values[..., 0] += labels
    names = np.array([[f"{slot}={value}" for value in range(700)] for slot in range(10)], object)
    return names[range(10), values].tolist(), labels.tolist()


def peak(function, *arguments):
    """The most memory that a call holds, in MiB."""
    tracemalloc.start()
    function(*arguments)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most / 2**20


def growth():
    print("\nICRF, 20 iterations: sequences, length, labels")
    for shape in (2000, 20, 5), (20000, 20, 5), (2000, 200, 5), (2000, 20, 50), (2000, 20, 500):
        data, fit = generated(*shape), ICRF(max_iter=20, tol=0).fit
        print(f"  {shape}: {timed(fit, *data, repeats=2)[0]:.2f} s, {peak(fit, *data):.0f} MiB")


def objective_of(model, X, y):
    features, data = model._read(X, y, None)
    return Objective(model._new_model(data, features), data, Loss(), n_jobs=1)


def evaluation(objective):
    x = np.random.default_rng(0).normal(0, 0.1, len(objective))
    return timed(objective, x, repeats=10)[0]


def dense():
    rng = np.random.default_rng(0)
    flat, labels = rng.normal(size=(200_000, 300)), rng.integers(22, size=200_000)
    X, y, weights = np.split(flat, 8000), np.split(labels, 8000), rng.normal(size=(300, 22))
    with one_blas_thread():
        ours = evaluation(objective_of(ICRF(), X, y))
        blas = timed(lambda: flat.T @ (flat @ weights), repeats=5)[0]
    print(
        f"\n300 dense values a token: an evaluation takes {ours / blas:.2f} times its two products"
    )
    extra = peak(ICRF(max_iter=3).fit, X, y)
    print(f"  memory beside the array: {extra:.0f} MiB to its {flat.nbytes / 2**20:.0f} MiB")


def kernels():
    square = np.ones((2000, 2000))
    with one_blas_thread():
        limit = 2 * 2000**3 / timed(np.dot, square, square, repeats=3)[0]
    print(f"\nCora on one thread, whose limit is {limit / 1e9:.0f} GFLOP/s")
    X, y = load_cora()[:2]
    X = ReferenceFeatures("slides").fit_transform(X)
    n, k = sum(map(len, X)), 13
    exp = 20  # the operations of one exponential

    def report(name, operations, seconds):
        print(f"  {name}: {1e9 * seconds / n:.0f} ns a token, {operations / seconds / limit:.0%}")

    # Each weight that a token uses is added once on the way in, and once on the way out. A pass
    # of forward-backward takes 6 operations for each pair of states.
    recursions = {
        ICRF(): 6 * k * k + exp * k,
        CRF(edge_features=["is=*"]): 6 * k * k + exp * (k * k + k),
        HRF(k, edge_features=["is=*"]): 12 * k * k + exp * (2 * k * k + 2 * k) + 6 * k * k,
    }
    for model, recursion in recursions.items():
        objective = objective_of(model, X, y)
        counts = objective.survey.counts
        used = sum(
            n * term.indptr[1]
            + np.diff(term.indptr[term.n_constants :])
            @ counts[: len(term.indptr) - 1 - term.n_constants]
            for term in objective.model.terms.values()
        )
        report(type(model).__name__, 2 * used + n * recursion, evaluation(objective))

    group = LabelFeatures(10, range(20))
    model = RBMCRF([group], base=ICRF(), epochs=1, n_chains=1, burn_in=99, n_sweeps=1, n_jobs=1)
    seconds = timed(model.fit(X, y).predict, X, repeats=3)[0] / 100
    window = 10 * 20 + exp * 10 + 2 * 10 * 20 * k + 20 * k
    report("a Gibbs sweep", (n + 19 * len(X)) * window + n * (2 * k * k + exp * k), seconds)


def commands():
    def run(*arguments):
        command = [sys.executable, *map(str, arguments)]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return f"{timed(lambda: subprocess.check_call(command, **quiet), repeats=2)[0]:.2f} s"

    print(f"\nimport structseq: {run('-c', 'import structseq')}")
    with tempfile.TemporaryDirectory() as name:
        split, (data, model) = load_ewt(), (Path(name, each) for each in ("data", "model"))
        formats.write_conll(data, *split[:2])
        run("-m", "structseq", "train", data, "--out", model)
        for n in 1, 10_000, 100_000:
            formats.write_conll(data, *((each * 50)[:n] for each in split[2:]))
            seconds = run("-m", "structseq", "tag", model, data)
            memory = subprocess.check_output([sys.executable, "-c", _PEAK, model, data], text=True)
            print(f"  tag on {n:,} sentences: {seconds}, {int(memory) / 1024:.0f} MiB")


def trials():
    with tempfile.TemporaryDirectory() as name:
        formats.write_conll(Path(name, "tiny"), [["a", "b"]] * 5, [["A", "B"]] * 5)
        file = Path(name, "tiny.yaml")
        file.write_text(
            "data: {train: tiny, test: tiny}\nfeatures: {type: Template}\nrepeats: 1000\n"
            "models: {LR: {type: LogisticRegression}}\n"
        )
        seconds, results = timed(run_experiment, file, name)
    fitting = sum(trial["seconds"] for trial in results["trials"])
    print(f"\n1,000 tiny trials: {seconds - fitting:.1f} ms each beside the fit, with the report")


# A child inherits the peak of its parent, so a small process stands between.
_PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "structseq", "tag", *sys.argv[1:]], stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def main():
    parts = {part.__name__: part for part in (growth, dense, kernels, commands, trials)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    warnings.filterwarnings("ignore", "Training stopped")
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
