"""The size of a saved model, and the time and memory that a new process needs for its first tag.

python benchmarks/startup.py
"""

import json
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import sklearn_crfsuite as theirs
from race import corpus, in_turns

from structseq.compat import sklearn_crfsuite as ours

SETTINGS = {"c1": 0.1, "max_iterations": 100}
PEAK = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"


def run(program):
    """The peak memory of a new process, in MiB. It needs Linux."""
    return int(subprocess.check_output([sys.executable, "-c", f"{program}\n{PEAK}"])) / 1024


def main():
    warnings.filterwarnings("ignore", "Training stopped")
    split = corpus("conll2000")
    sentence = json.dumps(split.X_test[0])
    with tempfile.TemporaryDirectory() as folder:
        peer, own = Path(folder, "peer"), Path(folder, "own")
        theirs.CRF(**SETTINGS, model_filename=str(peer)).fit(split.X_train, split.y_train)
        ours.CRF(**SETTINGS).fit(split.X_train, split.y_train).model_.save(own)
        sizes = [path.stat().st_size / 1e6 for path in (peer, own)]
        print(f"CoNLL-2000, {SETTINGS}: CRFsuite {sizes[0]:.2f} MB, structseq {sizes[1]:.2f} MB")

        programs = {
            "import numpy": "import numpy",
            "runtime": f"from structseq.runtime import load; load('{own}').predict([{sentence}])",
            "CRFsuite": f"import pycrfsuite; t = pycrfsuite.Tagger(); t.open('{peer}'); "
            f"t.tag({sentence})",
        }
        times = in_turns([partial(run, program) for program in programs.values()], 15)
        for (name, program), seconds in zip(programs.items(), times, strict=True):
            ratio = seconds / times[0]
            print(f"  {name:14}{seconds:.3f} s, {ratio:.2f} times NumPy's; {run(program):.0f} MiB")


if __name__ == "__main__":
    main()
