"""What large corpora cost: in memory, from disk, and on a cluster of this machine's cores.

    python benchmarks/shards.py TARGET [--millions N] [--iterations N]

The corpus is CoNLL-2000 over and over. In each copy one noun in ten is an invented word, drawn by
Zipf's law, so the vocabulary grows as that of real text does.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import timeit
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from structseq import ICRF
from structseq.datasets import load_conll2000
from structseq.features import WordFeatures
from structseq.model.chain.terms import flat_values
from structseq.runtime import load
from structseq.training.objective import Loss, Objective

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

PART_TOKENS = 500_000
SMALL_MODEL = (
    "--model ICRF --no-calibration --set all_pairs=False --set min_count=10 --set n_jobs=1"
)
BUDGET = "--set max_memory=500MB"


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak: int  # resident bytes, mapped pages included
    n_weights: int
    digest: int
    disk: int  # the most bytes of temporary files

    def __str__(self):
        return (
            f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), peak "
            f"{self.peak / 2**20:,.0f} MiB, {self.disk / 1e9:.1f} GB of disk, "
            f"{self.n_weights:,} weights"
        )


def write_corpus(folder, n_tokens, n_sentences=None, invented=0.1):
    """Write parts of half a million tokens, and return a pattern for them."""
    split, rng = load_conll2000(), np.random.default_rng(0)
    sentences = cycle(list(zip(split.X_train, split.y_train, strict=True))[:n_sentences])
    folder.mkdir()
    for part in range(round(n_tokens / PART_TOKENS)):
        is_new = (rng.random(PART_TOKENS + 100) < invented).tolist()
        ranks, lines, size = rng.zipf(1.2, len(is_new)).tolist(), [], 0
        while size < PART_TOKENS:
            for (word, tag), label in zip(*next(sentences), strict=True):
                if is_new[size] and tag.startswith("NN"):
                    word = f"w{ranks[size]:x}"
                lines.append(f"{word} {tag} {label}\n")
                size += 1
            lines.append("\n")
        (folder / f"part{part:03}.conll").write_text("".join(lines))
    return str(folder / "*.conll")


def weights_in(path):
    return flat_values(load(path).model.terms)


def temporary_bytes(pid):
    """The size of the files without a name that a process has open. Linux alone tells."""
    try:
        files = {each.st_ino: each for each in map(os.stat, Path(f"/proc/{pid}/fd").iterdir())}
    except OSError:  # one has just been closed
        return 0
    return sum(file.st_size for file in files.values() if not file.st_nlink)


def train(pattern, iterations, options=""):
    """Run `structseq train` in a process of its own."""
    out = Path(pattern).parent / "model"
    command = [sys.executable, "-m", "structseq", "train", pattern, "--out", out]
    command += f"--set max_iter={iterations} {options}".split()
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stderr=log)
        finished, disk = 0, 0
        while not finished:
            disk = max(disk, temporary_bytes(process.pid))
            time.sleep(0.1)
            finished, status, usage = os.wait4(process.pid, os.WNOHANG)
        seconds, process.returncode = time.perf_counter() - start, status
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    weights = weights_in(out)
    cpu_seconds, peak = usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss
    return Run(seconds, cpu_seconds, peak, len(weights), hash(weights.tobytes()), disk)


def token(folder, n_tokens, iterations):
    """With no option. The same 1,000 sentences repeat, so that the weights stay the same."""
    runs = []
    for size in n_tokens // 2, n_tokens:
        pattern = write_corpus(folder / str(size), size, n_sentences=1000, invented=0)
        runs.append(train(pattern, iterations))
        print(f"{size:,} tokens: {runs[-1]}")
    print(f"{(runs[1].peak - runs[0].peak) / (n_tokens / 2):.0f} bytes for each further token")


def budget(folder, n_tokens, iterations):
    """In memory, and with max_memory."""
    pattern = write_corpus(folder / "corpus", n_tokens)
    held, spilt = (train(pattern, iterations, f"{SMALL_MODEL} {more}") for more in ("", BUDGET))
    print(f"in memory: {held}\nfrom disk: {spilt}")
    print(f"{spilt.cpu_seconds / held.cpu_seconds:.2f} times the CPU time")
    print(f"{spilt.seconds / held.seconds:.2f} times the time")
    print("the same weights" if held.digest == spilt.digest else "OTHER WEIGHTS")


def default(folder, n_tokens, iterations):
    """With max_memory and no other option."""
    print(train(write_corpus(folder / "corpus", n_tokens), iterations, BUDGET))


def growth(folder, n_tokens, iterations):
    """With max_memory, on the corpus and on ten times as much."""
    for size in n_tokens, 10 * n_tokens:
        pattern = write_corpus(folder / str(size), size)
        print(f"{size:,} tokens: {train(pattern, iterations, f'{SMALL_MODEL} {BUDGET}')}")


def workers(folder, n_tokens, iterations):
    """The whole command, on one single-threaded worker and on two."""
    from loopback import Loopback

    pattern, runs = write_corpus(folder / "corpus", n_tokens), []
    with Loopback(folder) as cluster:
        for n_workers in 1, 2:
            cluster.add_workers(1, "--memory-limit", 0)
            runs.append(train(pattern, iterations, f"{SMALL_MODEL} --scheduler {cluster.address}"))
            print(f"{n_workers} worker(s): {runs[-1]}")
    print(f"{runs[0].seconds / runs[1].seconds:.2f} times as fast")
    print("the same weights" if runs[0].digest == runs[1].digest else "OTHER WEIGHTS")


def passes(folder, n_tokens, iterations):
    """One pass over plain copies of CoNLL-2000, on one worker and after a second has joined."""
    from loopback import Loopback

    split, times = load_conll2000(), []
    copies = max(1, round(n_tokens / sum(map(len, split.X_train))))
    with Loopback(folder) as cluster:
        cluster.add_workers(1, "--memory-limit", 0)
        model = ICRF(features=WordFeatures(), all_pairs=False, scheduler=cluster.address)
        features, data = model._read(split.X_train * copies, split.y_train * copies, None)
        with data:
            objective = Objective(model._new_model(data, features), data, Loss())
            print(f"{data.survey.n_tokens:,} tokens, {len(objective):,} weights")
            x = np.random.default_rng(0).normal(0, 0.1, len(objective))
            for n_workers in 1, 2:
                times.append(median_seconds(lambda: objective(x), iterations))
                print(f"a pass on {n_workers} worker(s): {times[-1]:.3f} s")
                if n_workers == 1:
                    cluster.add_workers(1, "--memory-limit", 0)
            print(f"{times[0] / times[1]:.2f} times as fast")
            moving(data.shards, iterations)


def moving(shards, repeats):
    """A pass that computes nothing."""
    weights = np.random.default_rng(0).random(10**6)
    seconds = median_seconds(
        lambda: shards.total(lambda _, weights: -weights, np.add, weights), repeats
    )
    print(f"a million weights out, and their gradients back: {seconds:.3f} s")


def median_seconds(function, repeats):
    return np.median(timeit.repeat(function, number=1, repeat=repeats))


if __name__ == "__main__":
    targets = {each.__name__: each for each in (token, budget, default, growth, workers, passes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=targets)
    parser.add_argument("--millions", type=float, default=5, help="of tokens")
    parser.add_argument("--iterations", type=int, default=12)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        targets[args.target](Path(folder), int(args.millions * 1e6), args.iterations)
