from textwrap import dedent

import pytest

from structseq.experiment import run_experiment
from structseq.experiment.execution import workers

# Two repeats of: one trial, and a search of two values on three folds with its last trial.
SMALL = """
data: {name: toy2, n_train: 30, n_test: 20}
repeats: 2
models:
  LR: {type: LogisticRegression}
  CRF: {type: ICRF, search: {c2: [0.1, 10]}}
"""


@pytest.fixture(autouse=True)
def in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(text=SMALL, name="experiment.yaml"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"), encoding="utf-8", newline="")
        return path

    return write


@pytest.fixture
def run(write):
    """Run an experiment, given as text, into the folder `out`."""

    def run(text=SMALL, out="out", **options):
        return run_experiment(write(text), out, **{"report": False} | options)

    return run


@pytest.fixture
def trained(monkeypatch):
    """The trials that are run in this process."""
    trials, run_trial = [], workers.run_trial

    def recording(trial, *others):
        trials.append(trial)
        return run_trial(trial, *others)

    monkeypatch.setattr(workers, "run_trial", recording)
    return trials
