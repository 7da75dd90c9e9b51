"""One model, trained on one part of a data set and scored."""

import base64
import hashlib
import json
import math
import os
import tempfile
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from threadpoolctl import ThreadpoolController

import structseq
from structseq.catalog import find_class
from structseq.estimator import Estimator
from structseq.experiment.trials import models
from structseq.experiment.trials.details import describe
from structseq.experiment.trials.illustrations import illustrate
from structseq.experiment.trials.objects import DEFAULT, Settings, Types, mappings_in, parameters_of
from structseq.experiment.trials.own_code import OwnCode
from structseq.experiment.trials.parts import Part, TrialData, as_json, plain_truth, with_examples
from structseq.formats.dataset import Dataset
from structseq.metrics.resampling import Ratio
from structseq.metrics.tagging import pair_up
from structseq.neural.transformer.sources import fingerprint_of_files
from structseq.tasks.base import Evaluation, Prediction, Record, token_text
from structseq.tasks.inspection import inner_tagger
from structseq.tasks.ratios import ratios_of

_TRAINING_SAMPLE = 5000  # sequences behind a training score


@dataclass(frozen=True)
class Trial:
    """Everything that decides a result, and which files to keep beside it."""

    part: Part
    settings: Settings
    seed: int
    code: OwnCode | None = None
    costly_metrics: tuple[str, ...] = ()
    detailed: bool = False  # also record what the report and the statistics need
    score_training: bool = False
    keep: tuple[str, ...] = ()

    @cached_property
    def key(self) -> str:
        """The name under which the result is stored."""
        files = list(_pretrained_files(self.settings))
        model = self.settings, self.code and self.code.digest, files
        asked = self.seed, self.costly_metrics, self.detailed, self.score_training
        text = json.dumps([structseq.__version__, self.part.key, model, asked], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:24]


def _pretrained_files(settings: Settings) -> Iterator[str]:
    """A digest of each encoder and set of word vectors, of which settings hold only the name."""
    for each in mappings_in(settings):
        if each.get("type") in ("Pretrained", "TransformerCRF", "WordVectors"):
            usual = parameters_of(find_class(each["type"]))["name"].default
            yield fingerprint_of_files(each.get("name", usual), each.get("revision"))
        elif each.get("type") == DEFAULT:
            yield from (fingerprint_of_files(each[k]) for k in ("encoder", "vectors") if k in each)


@dataclass(frozen=True)
class TrialResult:
    """A trial's record, and the contents of the files to keep."""

    record: Record
    files: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def failure(cls, cause: str) -> Self:
        return cls({"error": cause})


def run_trial(trial: Trial, checkpoints: Path, threads: int | None = None) -> TrialResult:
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
            return TrialResult.failure(f"{type(error).__name__}: {error}")
    messages = [str(each.message) for each in caught if issubclass(each.category, UserWarning)]
    outcome.record["warnings"] = list(dict.fromkeys(messages))
    return outcome


def _train_and_score(trial: Trial, checkpoint: Path, threads: int | None) -> TrialResult:
    data, types = trial.part.unpack(), Types(trial.code.objects if trial.code else {})
    assert data.test is not None
    model = models.make_model(trial.settings, types, data, trial.seed, threads)
    start, cpu_start = time.perf_counter(), time.process_time()
    models.fit(model, data, checkpoint)
    record: Record = {"seconds": time.perf_counter() - start}
    record["cpu_seconds"] = time.process_time() - cpu_start

    evaluation, ratios = _score(trial, model, data, data.test)
    record["metrics"] = evaluation.scores
    if trial.score_training:
        examples = data.training.collect()
        sample = examples.take(range(0, len(examples), -(-len(examples) // _TRAINING_SAMPLE)))
        with warnings.catch_warnings(action="ignore"):  # such as that the model knows this data
            seen, _ = _score(trial, model, data, with_examples(data.training, sample))
        record["training"] = seen.scores
    if trial.detailed:
        record |= describe(data.task, model, evaluation) | illustrate(inner_tagger(model))
        record["features"] = models.features_of(model)
        record["influences"] = _influences(evaluation, ratios, data.splitter(data.test).units)

    files = {}
    if "predictions" in trial.keep:
        files["predictions"] = _kept(evaluation.predictions)
    if "models" in trial.keep:
        assert isinstance(model, Estimator)
        files["models"] = _saved(model)
    # Through JSON, so that a new record is the same as one that is read back.
    return TrialResult(json.loads(json.dumps(record, default=np.generic.item)), files)


def _score(
    trial: Trial, model: Any, data: TrialData, test: Dataset
) -> tuple[Evaluation, dict[str, Ratio]]:
    """The task's evaluation, with the scores of labels and tokens added."""
    completions = "edit_similarity" in trial.costly_metrics
    evaluation = models.evaluate(model, data, with_examples(test, test.collect()), completions)
    ratios = ratios_of(data.task, evaluation, data.outside)
    if data.task == "tokens":
        ratios |= {name: _error_rate(name, evaluation.predictions) for name in trial.costly_metrics}
    elif "accuracy" in ratios:
        ratios["top1_accuracy"] = ratios["accuracy"]
    ratios = {name: r for name, r in ratios.items() if len(r.sequences) or "(" not in name}
    ratios = {name: ratio for name, ratio in ratios.items() if not math.isnan(ratio.score())}
    evaluation.scores = {name: ratio.score() for name, ratio in ratios.items()} | evaluation.scores
    return evaluation, ratios


def _error_rate(metric: str, predictions: list[Prediction]) -> Ratio:
    """`error(TOKEN)`."""
    X, truths, answers = zip(*predictions, strict=True)
    counts = []
    for tokens, pairs in zip(X, pair_up(truths, answers), strict=True):
        wrong = [
            truth != guess
            for token, (truth, guess) in zip(tokens, pairs, strict=True)
            if truth is not None and f"error({token_text(token)})" == metric
        ]
        counts.append((sum(wrong), len(wrong)))
    return Ratio.of(counts)


def _influences(evaluation: Evaluation, ratios: dict[str, Ratio], units: np.ndarray) -> Record:
    """Each test unit's influence on each score. Few values are distinct, so they pack well."""
    found: dict[str, np.ndarray] = {
        name: np.bincount(units, ratio.influence()) for name, ratio in ratios.items()
    }
    if "perplexity" in evaluation.scores:  # the exponential of the log loss
        found["perplexity"] = evaluation.scores["perplexity"] * found["log_loss"]
    return {
        name: base64.b64encode(zlib.compress(values.astype("<f8").tobytes(), 1)).decode()
        for name, values in found.items()
    }


def influence_in(record: Record, metric: str) -> np.ndarray | None:
    """None if the score is no sum over sequences."""
    if (packed := record["influences"].get(metric)) is None:
        return None
    return np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<f8")


def _kept(predictions: list[Prediction]) -> bytes:
    inputs, truths, answers = map(list, zip(*predictions, strict=True))
    if truths[0] is None:  # whole sequences
        kept = {"truth": None, "predictions": [review.expected for review in answers]}
    else:
        kept = {"truth": list(map(plain_truth, truths)), "predictions": answers}
    return as_json({"inputs": inputs} | kept).encode()


def _saved(model: Any) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder) / "model")
        return path.read_bytes()
