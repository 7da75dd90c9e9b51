"""Two models on the same data: the difference of their scores, and what was gained and lost."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from structseq._util.errors import InputError
from structseq.data.examples import Examples
from structseq.data.splitting import Splitter
from structseq.metrics.chunks import SpanCounts
from structseq.metrics.offsets import attainable
from structseq.metrics.resampling import Ratio, paired_difference
from structseq.metrics.tagging import pair_up
from structseq.schema import TaskName
from structseq.tasks.base import Evaluation, Prediction, Record, token_text
from structseq.tasks.inputs import Data, open_data, trained_model
from structseq.tasks.options import Options
from structseq.tasks.ratios import ratios_of
from structseq.tasks.registry import task_for_model

_MAIN_METRICS = "span_f1", "accuracy"  # the first that the task has

_Judged = tuple[set[Any], set[Any]]  # the right and the wrong of one sequence: (start, end, label)


class _Item(NamedTuple):
    """A span, a labelled token, or an event. It counts characters in raw text, and else tokens."""

    record: int
    start: int
    end: int
    label: Any


class _Scored(NamedTuple):
    task: TaskName
    examples: Examples
    evaluation: Evaluation
    predictions: dict[int, Prediction]  # by record; a predictor leaves out its training cases

    def ratios(self, records: list[int]) -> dict[str, Ratio]:
        some = replace(self.evaluation, predictions=[self.predictions[n] for n in records])
        return ratios_of(self.task, some, some.outside)

    def judge(self, records: list[int]) -> tuple[set[_Item], set[_Item]]:
        """What is right, and the spans that are not in the data. A token has a label either way."""
        right, wrong = set[_Item](), set[_Item]()
        for record in records:
            its_right, its_wrong = self._judge(self.predictions[record])
            right.update(_Item(record, *each) for each in its_right)
            wrong.update(_Item(record, *each) for each in its_wrong)
        return right, wrong

    def _judge(self, prediction: Prediction) -> _Judged:
        if self.task == "spans":
            return _judge_spans(prediction)
        if self.task != "tokens":
            return _judge_events(prediction)
        (pairs,) = pair_up([prediction.truth], [prediction.answer])
        if "span_f1" in self.evaluation.scores:
            return _judge_chunks(pairs, self.evaluation.outside)
        return _judge_tokens(pairs)


def compare(model: Any, other: Any, data: Data, options: Options) -> Record:
    """What `structseq compare --json` prints. Each difference is `other` less `model`."""
    first, second = (_score(each, data, options) for each in (model, other))
    records = _shared_records(first, second)
    units = np.unique(Splitter.of(first.examples).units[records], return_inverse=True)[1]
    ratios, others = first.ratios(records), second.ratios(records)
    scores = {
        name: {"model": ratio.score(), "other": others[name].score()}
        | paired_difference(ratio, others[name], units)._asdict()
        for name, ratio in ratios.items()
        if name in others
    }
    (right, wrong), (now_right, now_wrong) = first.judge(records), second.judge(records)
    metric = next((name for name in _MAIN_METRICS if name in scores), next(iter(scores)))
    changes = {
        "gained": now_right - right,
        "lost": right - now_right,
        "dropped_mistakes": wrong - now_wrong,
        "added_mistakes": now_wrong - wrong,
    }
    listed = {
        name: [
            _described(item, first.examples)
            for item in sorted(items, key=lambda x: (*x[:3], str(x.label)))
        ]
        for name, items in changes.items()
    }
    return {"metric": metric, **scores[metric], "scores": scores, **listed}


def _score(given: Any, data: Data, options: Options) -> _Scored:
    model, options = trained_model(given), replace(options, keep_predictions=True)
    with open_data(data, options) as source:
        if not source.can_reread and not source.is_folder:
            raise InputError(f"each model reads the data, so save {source.name} and name that file")
        task = task_for_model(model, source, options)
        test = task.read(source, options, task.hint(model))
        examples = test.collect()
        evaluation = task.evaluate(model, test, options)
    test.findings.report()
    predictions = dict(enumerate(evaluation.predictions))
    if len(predictions) < len(examples):
        records = {id(case): record for record, case in enumerate(examples.X)}
        predictions = {records[id(each.input)]: each for each in evaluation.predictions}
    return _Scored(task.name, examples, evaluation, predictions)


def _judge_spans(prediction: Prediction) -> _Judged:
    true, found = attainable(prediction.truth), {tuple(span[:3]) for span in prediction.answer}
    return found & true, found - true


def _judge_chunks(pairs: list[tuple[Any, Any]], outside: Any) -> _Judged:
    true, found = (
        {(span.start, span.stop, span.type) for span in spans}
        for spans in next(SpanCounts(outside).spans_of([pairs]))
    )
    return found & true, found - true


def _judge_tokens(pairs: list[tuple[Any, Any]]) -> _Judged:
    return {(n, n + 1, truth) for n, (truth, guess) in enumerate(pairs) if truth == guess}, set()


def _judge_events(prediction: Prediction) -> _Judged:
    came = [*prediction.input, "the end"]
    ranks = enumerate(prediction.answer.ranks)
    return {(n, n + 1, str(came[n])) for n, rank in ranks if rank == 1}, set()


def _shared_records(first: _Scored, second: _Scored) -> list[int]:
    """Those on which both models were scored, against the same answers."""
    records = sorted(first.predictions.keys() & second.predictions.keys())

    def truths(scored: _Scored) -> list[list[str]]:
        predictions = map(scored.predictions.__getitem__, records)
        # One model may know a label as 1, and the other as "1".
        return [list(map(str, p.input if p.truth is None else p.truth)) for p in predictions]

    if first.task != second.task:
        raise InputError(f"one model reads the data as {first.task}, the other as {second.task}")
    if len(first.examples) != len(second.examples) or truths(first) != truths(second):
        raise InputError(
            "the two models take different answers from the data, so their scores cannot be "
            "compared. Name the column of the answers with --label, or with --symbol in a log."
        )
    if not records:
        raise InputError("each case was in the training data of one model. Give another log.")
    return records


def _described(item: _Item, examples: Examples) -> Record:
    given = examples.X[item.record]
    part = given[item.start : item.end]
    text = part if isinstance(given, str) else " ".join(map(token_text, part))
    place = {"place": examples.places[item.record]} if examples.places else {}
    return item._asdict() | {"text": text} | place
