"""One model, trained on one part of a data set and scored."""

import hashlib
import json
import os
import tempfile
import time
import warnings
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

import structseq
from structseq.experiment.trials.objects import Settings, build, parameters_of
from structseq.experiment.trials.parts import Cut, Packed, plain, select, unpack
from structseq.experiment.trials.tasks import Task

Record = dict[str, Any]

_TRAINING_SAMPLE = 5000  # sequences behind a training score


@dataclass(frozen=True)
class Trial:
    """Everything that decides a result, and which files to keep beside it."""

    task: Task
    data: Packed
    cuts: tuple[Cut, ...]
    settings: Settings
    seed: int
    detailed: bool = False  # also record what the report shows
    score_training: bool = False
    keep: tuple[str, ...] = ()

    @cached_property
    def key(self) -> str:
        """The name under which the result is stored."""
        data = self.task.identity, self.data.digest, self.cuts
        asked = self.settings, self.seed, self.detailed, self.score_training
        text = json.dumps([structseq.__version__, data, asked], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:24]


@dataclass(frozen=True)
class Outcome:
    """A trial's record, and the contents of the files to keep."""

    record: Record
    files: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def failure(cls, cause: str) -> Self:
        return cls({"error": cause})


def run_trial(trial: Trial, checkpoints: Path, threads: int | None = None) -> Outcome:
    """Train and score with at most `threads` threads. An error becomes the outcome."""
    with ExitStack() as stack:
        caught = stack.enter_context(warnings.catch_warnings(record=True))
        warnings.simplefilter("default")
        if threads is not None:
            for pool in "INTRAOP", "INTEROP":  # read when TensorFlow starts
                os.environ[f"TF_NUM_{pool}_THREADS"] = str(threads)
            stack.enter_context(ThreadpoolController().limit(limits=threads))
        try:
            outcome = _train_and_score(trial, checkpoints / trial.key, threads)
        except Exception as error:
            return Outcome.failure(f"{type(error).__name__}: {error}")
    messages = [str(each.message) for each in caught if issubclass(each.category, UserWarning)]
    outcome.record["warnings"] = list(dict.fromkeys(messages))
    return outcome


def _train_and_score(trial: Trial, checkpoint: Path, threads: int | None) -> Outcome:
    task = trial.task
    split = unpack(trial.data, trial.cuts, task)
    model = build(trial.settings, trial.seed, threads)
    training = [split.X_train] if split.y_train is None else [split.X_train, split.y_train]
    # A tagger's checkpoint holds a gradient for each iteration, which is too much for a trial.
    resumes = split.y_train is None and "checkpoint" in parameters_of(type(model).fit)
    options = {"checkpoint": checkpoint} if resumes else {}
    start = time.perf_counter()
    model.fit(*training, **options)
    record: Record = {"seconds": time.perf_counter() - start}

    predictions, record["metrics"] = task.test(model, split.X_test, split.y_test)
    if trial.score_training:
        stride = -(-len(split.X_train) // _TRAINING_SAMPLE)
        X, y = task.as_test(*select(split, np.arange(len(split.X_train)) % stride == 0))
        _, record["training"] = task.test(model, X, y)
    if trial.detailed:
        record |= task.describe(model, split.X_test, split.y_test, predictions)

    files = {}
    if "predictions" in trial.keep:
        kept = {"inputs": split.X_test, "truth": split.y_test, "predictions": predictions}
        files["predictions"] = json.dumps(plain(kept)).encode()
    if "models" in trial.keep:
        files["models"] = _saved(model)
    # Through JSON, so that a new record is the same as one that is read back.
    return Outcome(json.loads(json.dumps(record, default=np.generic.item)), files)


def _saved(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model")
        return path.read_bytes()
