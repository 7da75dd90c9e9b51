"""`tag` over many Parquet files: two processes against one, and memory against the files' number.

python benchmarks/many_files.py MODEL TEXTS.csv COLUMN [N_FILES]

Each file holds the first 2,000 texts. It needs Linux.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

N_TEXTS = 2_000
N_TURNS = 2


def run(model, files, column, jobs):
    """Seconds by the clock, seconds of all the processes, and the largest one's peak MiB."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "structseq", "tag", model, *files, "--columns", column]
        start = time.perf_counter()
        process = subprocess.Popen([*command, "--out", out, "--jobs", str(jobs)])
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(model, texts, column, n_files="20"):
    frame = pd.read_csv(texts, nrows=N_TEXTS)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.parquet") for number in range(int(n_files))]
        for file in files:
            frame.to_parquet(file)
        settings = {
            "a tenth of the files": (files[: len(files) // 10], 1),
            "one process": (files, 1),
            "two processes": (files, 2),
        }
        results = {name: [] for name in settings}
        for _ in range(N_TURNS):
            for name, (some, jobs) in settings.items():
                results[name].append(run(model, some, column, jobs))
    best = {name: min(turns) for name, turns in results.items()}
    for name, (clock, cpu, peak) in best.items():
        print(f"{name:22}{clock:6.1f} s, {cpu:6.1f} s of CPU, {peak:4.0f} MiB")
    print(f"Two processes give {best['one process'][0] / best['two processes'][0]:.2f} times one.")


if __name__ == "__main__":
    main(*sys.argv[1:])
