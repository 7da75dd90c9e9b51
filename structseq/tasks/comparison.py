"""Two models on the same data: the difference of their scores, and what was gained and lost."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any, NamedTuple

from structseq._util.errors import InputError
from structseq.data.examples import Examples
from structseq.data.splitting import Splitter
from structseq.metrics.chunks import SpanCounts
from structseq.metrics.offsets import attainable
from structseq.metrics.resampling import Ratio, paired_difference
from structseq.metrics.tagging import pair_up
from structseq.schema import TaskName
from structseq.tasks.base import Evaluation, Prediction, Record
from structseq.tasks.inputs import Data, open_data, trained_model
from structseq.tasks.options import Options
from structseq.tasks.registry import task_for_model
from structseq.tasks.scoring import ratios_of

_MAIN_METRICS = "span_f1", "accuracy"  # the first that the task has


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
    ratios: dict[str, Ratio]
    right: set[_Item]
    wrong: set[_Item]  # spans that are not in the data; a token has a label either way


def compare(model: Any, other: Any, data: Data, options: Options) -> Record:
    """What `structseq compare --json` prints. Each difference is `other` less `model`."""
    first, second = (_score(each, data, options) for each in (model, other))
    _check_alike(first, second)
    units = Splitter.of(first.examples).units
    scores = {
        name: {"model": ratio.score(), "other": second.ratios[name].score()}
        | paired_difference(ratio, second.ratios[name], units)._asdict()
        for name, ratio in first.ratios.items()
        if name in second.ratios
    }
    metric = next((name for name in _MAIN_METRICS if name in scores), next(iter(scores)))
    changes = {
        "gained": second.right - first.right,
        "lost": first.right - second.right,
        "dropped_mistakes": first.wrong - second.wrong,
        "added_mistakes": second.wrong - first.wrong,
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
    predictions, outside = evaluation.predictions, evaluation.outside
    if task.name == "spans":
        judged = map(_judge_spans, predictions)
    elif task.name != "tokens":
        judged = map(_judge_events, predictions)
    else:
        pairs = pair_up([each.truth for each in predictions], [each.answer for each in predictions])
        has_spans = "span_f1" in evaluation.scores
        judged = (
            map(_judge_chunks, pairs, repeat(outside)) if has_spans else map(_judge_tokens, pairs)
        )
    right, wrong = set[_Item](), set[_Item]()
    for record, (its_right, its_wrong) in enumerate(judged):
        right.update(_Item(record, *each) for each in its_right)
        wrong.update(_Item(record, *each) for each in its_wrong)
    ratios = ratios_of(task.name, evaluation, outside)
    return _Scored(task.name, examples, evaluation, ratios, right, wrong)


_Judged = tuple[set[Any], set[Any]]  # the right and the wrong of one sequence: (start, end, label)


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


def _check_alike(first: _Scored, second: _Scored) -> None:
    def truths(scored: _Scored) -> Iterator[Any]:
        for each in scored.evaluation.predictions:
            sequence = each.input if each.truth is None else each.truth
            yield list(map(str, sequence))  # one model may know a label as 1, and the other as "1"

    if first.task != second.task:
        raise InputError(f"one model reads the data as {first.task}, the other as {second.task}")
    if list(truths(first)) != list(truths(second)):
        raise InputError(
            "the two models take different answers from the data, so their scores cannot be "
            "compared. Name the column of the answers with --label, or with --symbol in a log."
        )


def _described(item: _Item, examples: Examples) -> Record:
    given = examples.X[item.record]
    part = given[item.start : item.end]
    text = part if isinstance(given, str) else " ".join(map(_word, part))
    place = {"place": examples.places[item.record]} if examples.places else {}
    return item._asdict() | {"text": text} | place


def _word(token: Any) -> str:
    return str(token[0] if isinstance(token, list | tuple) and token else token)
