"""Label Studio's JSON: a list of tasks, each with `data` and a list of `annotations`."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from structseq.data.document import TextSpan
from structseq.data.findings import WarningKind
from structseq.formats.spans.entry import BadEntry, Entry, SpanReading
from structseq.formats.spans.records import parse_span, text_under

_NOT_ANNOTATED = WarningKind("Tasks that were skipped or not annotated", "They are left out")
_SEVERAL = WarningKind(
    "Tasks with several annotations", "The one marked as ground truth is read, or else the last"
)
_PREDICTED = WarningKind(
    "Tasks whose predictions are read", "No task of the file has an annotation to read instead"
)
_OTHER_TYPE = WarningKind('Regions whose type is not "labels"', "They are left out")

_ADDRESS = re.compile(r"(/data/|[a-z][\w-]*://)\S+")

Json = dict[str, Any]


def is_task(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("data"), dict)


def has_annotations(task: Any) -> bool:
    return is_task(task) and bool(task.get("annotations") or task.get("completions"))


def parse_task(task: Json, place: str, reading: SpanReading, predictions: bool) -> Entry | None:
    """The entry of a task, or None if it is to be left out. `predictions` reads those instead."""
    data = task["data"]
    if reading.texts_only:
        key = reading.text_key or _text_key(data, [])
        return Entry(text_under(data, key), place, fields=data)
    keys = ["predictions"] if predictions else ["annotations", "completions"]
    done = [each for key in keys for each in _objects(task, key) if not each.get("was_cancelled")]
    if not done:
        reading.findings.add(_NOT_ANNOTATED, place)
        return None
    if predictions:
        reading.findings.add(_PREDICTED, place)
    elif len(done) > 1:
        reading.findings.add(_SEVERAL, place)
    chosen = next((each for each in done if each.get("ground_truth")), done[-1])
    results = _span_results(chosen, place, reading)
    entry = Entry(text_under(data, reading.text_key or _text_key(data, results)), place)
    for result in results:
        entry.annotations += parse_span(result.get("value"), place)
    # With valueType="url", an export has the text's address, and its spans quote nothing.
    if _ADDRESS.fullmatch(entry.text) and any(each.quote is None for each in entry.annotations):
        raise BadEntry(f"its data holds an address, {entry.text!r:.60}, where the text should be")
    return entry


def render_tasks(tagged: Iterable[tuple[Entry, list[TextSpan]]]) -> Iterator[str]:
    """The lines of a file to import, for the names in Label Studio's template for entities."""
    yield "["
    previous = None
    for entry, spans in tagged:
        if previous is not None:
            yield previous + ","
        prediction = {
            "model_version": "structseq",
            # Sorting by this brings the tasks with the most doubtful spans to the top.
            "score": round(min((span.confidence for span in spans), default=1.0), 4),
            "result": [_result(number, span) for number, span in enumerate(spans, 1)],
        }
        task = {"data": entry.fields | {"text": entry.text}, "predictions": [prediction]}
        previous = json.dumps(task, ensure_ascii=False)
    if previous is not None:
        yield previous
    yield "]"


def _result(number: int, span: TextSpan) -> Json:
    return {
        "id": f"span{number}",
        "from_name": "label",
        "to_name": "text",
        "type": "labels",
        "score": round(span.confidence, 4),
        "value": {"start": span.start, "end": span.end, "text": span.text, "labels": [span.label]},
    }


def _objects(parent: Json, key: str) -> list[Json]:
    items = parent.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadEntry(f"{key!r} must be a list of objects, not {items!r:.60}")
    return items


def _span_results(annotation: Json, place: str, reading: SpanReading) -> list[Json]:
    """The results that mark spans of the text; others are choices, relations and the like."""
    results = _objects(annotation, "result")
    for result in results:
        if result.get("type") in ("hypertextlabels", "paragraphlabels"):
            raise BadEntry(f"the offsets of {result['type']} do not index one plain text")
    regions = {_region(result) for result in results} - {None}
    results = [result for result in results if result.get("type", "labels") == "labels"]
    for _ in regions - set(map(_region, results)):  # a note on a labelled region loses nothing
        reading.findings.add(_OTHER_TYPE, place)
    if reading.spans_key is not None:
        results = [result for result in results if result.get("from_name") == reading.spans_key]
    if len({str(result.get("to_name")) for result in results}) > 1:
        raise BadEntry("its spans are in several texts; choose one from_name with --label")
    return results


def _region(result: Json) -> str | None:
    """The offsets of a result that has any."""
    value = result.get("value")
    if isinstance(value, dict) and "start" in value:
        return f"{value['start']} {value.get('end')}"
    return None


def _text_key(data: Json, results: list[Json]) -> str:
    """The key that the spans name, or the only one with a string, or else "text"."""
    strings = [key for key, value in data.items() if isinstance(value, str)]
    if results and results[0].get("to_name") in strings:
        return results[0]["to_name"]
    return strings[0] if len(strings) == 1 else "text"
