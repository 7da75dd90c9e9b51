"""A trial as a job for a worker, which gets each data set apart from its trials."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from pathlib import Path

from structseq._util.workers import Job
from structseq.experiment.trials.parts import PackedData
from structseq.experiment.trials.trial import Trial, TrialResult, run_trial

_one_trial = threading.Lock()  # TensorFlow's seeds and the limits on threads are per process


def job_of(trial: Trial, checkpoints: Path | None) -> Job:
    """Without a folder for `checkpoints`, it is for a Dask worker, which has its own."""
    bare = _with_data(trial, replace(trial.part.data, packed=b""))
    run = partial(_run, bare, checkpoints) if checkpoints else partial(_run_on_cluster, bare)
    return Job(trial.key, run, trial.part.data)


def _run(trial: Trial, checkpoints: Path, data: PackedData, threads: int | None) -> TrialResult:
    return run_trial(_with_data(trial, data), checkpoints, threads)


def _run_on_cluster(trial: Trial, data: PackedData, threads: int | None) -> TrialResult:
    from distributed import get_worker

    # Beside the worker's own folder, which does not outlive it.
    checkpoints = Path(get_worker().local_directory).parent / "structseq-checkpoints"
    with _one_trial:
        outcome = _run(trial, checkpoints, data, threads)
    if "error" not in outcome.record:
        shutil.rmtree(checkpoints / trial.key, ignore_errors=True)
    return outcome


def _with_data(trial: Trial, data: PackedData) -> Trial:
    copy = replace(trial, part=replace(trial.part, data=data))
    vars(copy)["key"] = trial.key  # which may have taken a reading of an encoder's weights
    return copy
