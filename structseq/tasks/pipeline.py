"""Each command's work, from its inputs to its result. The task of the data does each step."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from structseq._util.errors import InputError
from structseq.formats.dataset import Dataset
from structseq.formats.io.source import Source
from structseq.schema import TaskName
from structseq.tasks import pretrained
from structseq.tasks.base import Evaluation, Model, Record, Task
from structseq.tasks.destinations import MISTAKES, MODEL, PROCESS, check_destination
from structseq.tasks.inputs import Data, as_inputs, open_data, trained_model, trained_predictor
from structseq.tasks.options import Options
from structseq.tasks.prediction import PredictionTask
from structseq.tasks.registry import TASKS, choose_task, refuse_other_options, task_for_model
from structseq.tasks.settings import check_setting_names, model_class
from structseq.tasks.spans.task import SpanTask
from structseq.tasks.summary import Summary, log

if TYPE_CHECKING:
    from structseq.estimator import Estimator
    from structseq.predictors.alarms import Alarms


def training_inputs(data: Data | list[Data]) -> list[Data]:
    """As `as_inputs`, with the training file of any data set that is named."""
    from structseq.datasets.cache import file_or_named

    return [] if data is None else list(map(file_or_named, as_inputs(data)))


def check(data: Data | list[Data], options: Options) -> list[Summary]:
    """How `train` would read each file, or all of them if its task merges them."""
    first, *more = training_inputs(data)
    kind = model_class(options)
    with open_data(first, options) as source:
        return choose_task(source, options, kind and kind.task).check(source, more, options)


def train(data: Data | list[Data], options: Options) -> "Estimator":
    """A trained model, which is also saved if `options.out` names a file."""
    inputs = training_inputs(data)
    if options.out is not None:
        read = [*inputs, options.template, options.validation]
        if isinstance(options.teacher, str | os.PathLike) and os.path.isfile(options.teacher):
            read.append(options.teacher)
        check_destination("--out", options.out, MODEL, read)
    kind = model_class(options)
    check_setting_names(options, kind)
    if options.teacher is not None:
        return _distil(inputs, options)
    task, training = _read_training(inputs, options, kind and kind.task)
    model = task.default_model(training, options)
    validation = _read_validation(task, training, options)
    log.info("Training %s", " ".join(repr(model).split()))
    task.fit(model, training, validation, options)
    pretrained.announce_choice(model)
    if options.out is not None:
        model.save(options.out)
    return model


def _distil(inputs: list[Data], options: Options) -> "Estimator":
    from structseq.tasks.distilling.training import Distilling

    reading = replace(options, checkpoint=None)  # which is the teacher's
    labelled = _read_training(inputs, reading, None) if inputs else None
    with ExitStack() as stack:
        distilling = Distilling(labelled, options, stack)
        distilling.fit(_read_validation(distilling.task, distilling.data, options))
    if options.out is not None:
        distilling.model.save(options.out)
    distilling.forget_answers()
    return distilling.model


def _read_validation(task: Task, training: Dataset, options: Options) -> Dataset | None:
    if options.validation is None:
        return None
    with open_data(options.validation, options) as source:
        validation = task.read(source, options, training.schema)
        validation.collect()
    validation.findings.report()
    return validation


def _read_training(
    inputs: list[Data], options: Options, wanted: TaskName | None
) -> tuple[Task, Dataset]:
    if not inputs:
        if options.terms is None and options.patterns is None:
            raise InputError(
                "there is nothing to learn from. Give labelled data, --terms or --teacher."
            )
        spans = TASKS["spans"]
        assert isinstance(spans, SpanTask)
        refuse_other_options(spans, "the list", options)
        return spans, spans.read_unlabelled(options)
    if options.unlabelled is not None and options.teacher is None:
        raise InputError("--unlabelled goes with --teacher, or with --terms and no labelled data")
    with open_data(inputs[0], options) as source:
        task = choose_task(source, options, wanted)
        return task, task.read_training(source, inputs[1:], options)


def evaluate(given: Any, data: Data, options: Options) -> Evaluation:
    """The scores of a model, or of a model's file, on labelled data."""
    if options.errors is not None:
        check_destination("--errors", options.errors, MISTAKES, [given, data])
    model = trained_model(given)
    with open_data(data, options) as source:
        task = task_for_model(model, source, options)
        test = task.read(source, options, task.hint(model))
        evaluation = task.evaluate(model, test, options)
    test.findings.report()
    return evaluation


@contextmanager
def answering(model: Model, data: Data, options: Options) -> Iterator[tuple[Task, Source]]:
    """Open data that a model is to answer as it is read, and choose its task."""
    with open_data(data, options, answering=True) as source:
        source.is_live = options.live
        yield task_for_model(model, source, options), source


@contextmanager
def scoring(
    given: Any, data: Data, options: Options
) -> Iterator[tuple[Iterator[list[Record]], "Alarms | None"]]:
    """The batches of records that `score` writes, and the thresholds by which they are flagged."""
    if options.report is not None:
        check_destination("--report", options.report, PROCESS, [given, data, options.normal])
    model = trained_predictor(given)
    with answering(model, data, options) as (task, source):
        assert isinstance(task, PredictionTask)
        alarms = _alarms(model, options)
        yield task.surprisals(model, source, options, alarms), alarms


def answer_files(command: str, given: Any, data: Data, options: Options) -> list[Record]:
    """Write a file into `options.out` for each file, and return the names of each pair."""
    from structseq.tasks.many_files import jobs, running

    pairs = running.answer_files(jobs.JOBS[command], given, data, options)
    return [pair._asdict() for pair in pairs]


def _alarms(model: Model, options: Options) -> "Alarms | None":
    """The surprisals above which `score` flags a sequence; None if it is to flag none."""
    from structseq.predictors.alarms import Alarms

    if options.false_alarms is None:
        return None
    if options.normal is None:
        return Alarms.at_rate(model, options.false_alarms, None)
    whole_file = replace(options, after=None, as_of=None, live=False)
    with open_data(options.normal, whole_file) as source:
        task = task_for_model(model, source, whole_file)
        assert isinstance(task, PredictionTask)
        normal = list(chain.from_iterable(task.cases(model, source, whole_file)))
    return Alarms.at_rate(model, options.false_alarms, normal)
