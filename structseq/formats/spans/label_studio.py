"""Label Studio's JSON: a list of tasks, each with `data` and a list of `annotations`."""

import re
from collections.abc import Iterable, Iterator

from structseq.data.document import TextSpan
from structseq.data.findings import BadRecord, Findings, WarningKind
from structseq.formats.io.json_values import dump_json
from structseq.formats.spans.entry import Entry, Json, Tagged, as_id, with_fields
from structseq.formats.spans.records import named_fields, text_under
from structseq.formats.spans.span_lists import accepted, objects_under, parse_spans
from structseq.schema.spans import SpanSchema

MODEL_VERSION = "structseq"

_OURS = WarningKind(
    "Tasks with structseq's own predictions, which nobody has checked",
    "They are left out. Correct them in Label Studio, and export its annotations",
)
_OTHER_TYPE = WarningKind('Regions whose type is not "labels"', "They are left out")

_ADDRESS = re.compile(r"(/data/|[a-z][\w-]*://)\S+")


def annotations_of(task: Json, predictions: bool = False) -> list[Json]:
    """What people, or other models than ours, have done with a task."""
    if predictions:
        found = objects_under(task, "predictions")
        return [each for each in found if each.get("model_version") != MODEL_VERSION][-1:]
    found = objects_under(task, "annotations") + objects_under(task, "completions")
    return [each for each in found if not each.get("was_cancelled")]


def labelled_regions(annotation: Json) -> list[Json]:
    """The results that mark spans of the text; others are choices, relations and the like."""
    results = objects_under(annotation, "result")
    return [result for result in results if result.get("type", "labels") == "labels"]


def parse_text(task: Json, place: str, schema: SpanSchema) -> Entry:
    data = _data(task)
    fields = {key: value for key, value in data.items() if key != schema.text_key}
    around = {key: task[key] for key in ("id", "meta") if task.get(key) not in (None, {})}
    return Entry(text_under(data, schema.text_key), place, fields=fields, task=around)


def parse_task(task: Json, place: str, schema: SpanSchema, findings: Findings) -> list[Entry]:
    """An entry for each annotation of a task, or only for the one that is its ground truth."""
    data = _data(task)
    text, id = text_under(data, schema.text_key), as_id(data.get("id", task.get("id")))
    done = annotations_of(task, schema.reads_predictions)
    done = [each for each in done if each.get("ground_truth")][-1:] or done
    if not done and _has_our_prediction(task):
        findings.add(_OURS, place)
        return []
    entries = []
    for number, annotation in enumerate(done):
        values = [result.get("value") for result in _results(annotation, place, schema, findings)]
        spans = parse_spans(accepted(values, place, findings), place)
        # With valueType="url", an export has the text's address, and its spans quote nothing.
        if _ADDRESS.fullmatch(text) and any(span.quote is None for span in spans):
            raise BadRecord(f"its data holds an address, {text!r:.60}, where the text should be")
        who = annotation.get("completed_by", number)
        annotator = as_id(who.get("email", who.get("id")) if isinstance(who, dict) else who)
        own_id = id or (place if len(done) > 1 else None)
        entries.append(Entry(text, place, spans, {}, own_id, annotator, is_confirmed=True))
    return entries or [Entry(text, place, id=id)]


def render_tasks(tagged: Iterable[Tagged], project: SpanSchema) -> Iterator[Json]:
    """Tasks to import, under the project's own names, or else those of Label Studio's template."""
    text_key = project.text_key or "text"
    names = {"from_name": project.spans_key or "label", "to_name": project.to_name or "text"}
    for entry, spans, score in tagged:
        results = [names | _result(number, span) for number, span in enumerate(spans, 1)]
        prediction = {"model_version": MODEL_VERSION, "score": score, "result": results}
        data = with_fields({text_key: entry.text}, named_fields(entry))
        yield entry.task | {"data": data, "predictions": [prediction]}


def json_list(tasks: Iterable[Json]) -> Iterator[str]:
    """One list, with a task on each line."""
    yield "["
    for number, task in enumerate(tasks):
        yield (",\n" if number else "\n") + dump_json(task)
    yield "\n]\n"


def _result(number: int, span: TextSpan) -> Json:
    return {
        "id": f"span{number}",
        "type": "labels",
        "score": round(span.confidence, 4),
        "value": {"start": span.start, "end": span.end, "text": span.text, "labels": [span.label]},
    } | ({} if span.id is None else {"meta": {"text": [str(span.id)]}})


def _data(task: Json) -> Json:
    if not isinstance(data := task.get("data"), dict):
        raise BadRecord('a task must be like {"data": {"text": "Ada left"}, "annotations": [...]}')
    return data


def _has_our_prediction(task: Json) -> bool:
    predictions = task.get("predictions")
    return isinstance(predictions, list) and any(
        isinstance(each, dict) and each.get("model_version") == MODEL_VERSION
        for each in predictions
    )


def _results(annotation: Json, place: str, schema: SpanSchema, findings: Findings) -> list[Json]:
    every, results = objects_under(annotation, "result"), labelled_regions(annotation)
    for result in every:
        if result.get("type") in ("hypertextlabels", "paragraphlabels"):
            raise BadRecord(f"the offsets of {result['type']} do not index one plain text")
    # A note on a labelled region loses nothing.
    for _ in set(map(_region, every)) - {None, *map(_region, results)}:
        findings.add(_OTHER_TYPE, place)
    names = schema.spans_key, *schema.other_keys
    return [result for result in results if result.get("from_name", names[0]) in names]


def _region(result: Json) -> str | None:
    """The offsets of a result that has any."""
    value = result.get("value")
    if isinstance(value, dict) and "start" in value:
        return f"{value['start']} {value.get('end')}"
    return None
