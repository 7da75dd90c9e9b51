"""A text and its spans in JSON, as doccano, Prodigy and spaCy's users write them.

{"text": "Ada left", "label": [[0, 3, "PER"]]}
{"text": "Ada left", "spans": [{"start": 0, "end": 3, "label": "PER"}], "answer": "accept"}
["Ada left", {"entities": [[0, 3, "PER"]]}]
"""

import json
from collections.abc import Iterator
from typing import Any

from structseq.data.document import TextSpan
from structseq.data.findings import WarningKind
from structseq.formats.io.strict_json import input_under
from structseq.formats.spans.entry import Annotation, BadEntry, Entry, SpanReading, as_offset

TEXT_KEYS = "text", "data"
SPAN_KEYS = "spans", "entities", "ents", "label", "labels", "annotations"

# Beside spaCy's `start_char`, `start` counts tokens.
_START_KEYS = "start_char", "start_offset", "start"
_END_KEYS = "end_char", "end_offset", "end"
_LABEL_KEYS = "label", "labels", "type"

_NOT_ACCEPTED = WarningKind("Texts whose answer is not accept", "They are left out")
_REJECTED_SPAN = WarningKind("Spans whose answer is not accept", "They are left out")
_YES_OR_NO = WarningKind(
    "Texts of which Prodigy asked only yes or no, as in ner.teach",
    "Any span that it did not ask about is read as none; review them with ner.correct",
)
_NO_KEY = WarningKind("Texts without a list of spans", "They are read as having none")


def parse_record(value: Any, place: str, reading: SpanReading) -> Entry | None:
    """The entry of one JSON value, or None if it is to be left out."""
    record = as_record(value)
    text_key = reading.text_key or next((key for key in TEXT_KEYS if key in record), "text")
    entry = Entry(text_under(record, text_key), place)
    entry.fields = {key: record[key] for key in ("id", "meta") if key in record}
    if reading.texts_only:
        return entry
    if record.get("answer", "accept") != "accept":
        reading.findings.add(_NOT_ACCEPTED, place)
        return None
    if record.get("_view_id") == "ner":
        reading.findings.add(_YES_OR_NO, place)
    items = _span_items(record, reading.spans_key)
    if items is None and "answer" not in record:  # Prodigy leaves an empty list out
        reading.findings.add(_NO_KEY, place)
    for item in items or ():
        if isinstance(item, dict) and item.get("answer", "accept") != "accept":
            reading.findings.add(_REJECTED_SPAN, place)
        else:
            entry.annotations += parse_span(item, place)
    return entry


def render_record(entry: Entry, spans: list[TextSpan]) -> str:
    """The line that `structseq tag --spans` writes."""
    found = [span._replace(confidence=round(span.confidence, 4))._asdict() for span in spans]
    record = {"text": entry.text, "spans": found}
    record |= {key: value for key, value in entry.fields.items() if key not in record}
    return json.dumps(record, ensure_ascii=False)


def as_record(value: Any) -> dict[str, Any]:
    match value:
        case dict():
            return value
        case [str() as text, dict() as annotations]:
            return annotations | {"text": text}
    raise BadEntry('a record must be like {"text": "Ada left", "spans": [[0, 3, "PER"]]}')


def text_under(record: dict[str, Any], key: str) -> str:
    text = input_under(record, key, BadEntry)
    if not isinstance(text, str):
        raise BadEntry(f"{key!r} must be a string, not {text!r:.60}")
    return text


def is_span(item: Any) -> bool:
    """Whether a JSON value is meant for a span, faulty or not."""
    if isinstance(item, dict):
        return not item.keys().isdisjoint(_START_KEYS)
    return isinstance(item, list) and len(item) >= 3 and not isinstance(item[0], str)


def parse_span(item: Any, place: str) -> Iterator[Annotation]:
    """An annotation for each of the item's labels."""
    match item:
        case [start, end, label, *_]:
            quote = None
        case dict():
            start, end = _first(item, "start", _START_KEYS), _first(item, "end", _END_KEYS)
            label = _first(item, "label", _LABEL_KEYS)
            quote = item["text"] if isinstance(item.get("text"), str) else None
        case _:
            raise BadEntry(f"a span must have a start, an end and a label; it is {item!r:.60}")
    piece = as_offset(start, place), as_offset(end, place)
    for each in label if isinstance(label, list) and label else [label]:
        if type(each) not in (str, int) or not str(each).strip():
            raise BadEntry(f"a span's label must be a name, not {each!r:.60}")
        yield Annotation([piece], str(each).strip(), quote, place)


def _first(item: dict[str, Any], name: str, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in item:
            return item[key]
    raise BadEntry(f"a span has no {name!r}: {item!r:.80}")


def _span_items(record: dict[str, Any], key: str | None) -> list[Any] | None:
    """The record's list of spans, or None if it has none."""
    if key is not None:
        items = _as_list(record.get(key))
        if items is not None and not isinstance(items, list):
            raise BadEntry(f"{key!r} must be a list of spans, not {items!r:.60}")
        return items
    values = {key: _as_list(record[key]) for key in SPAN_KEYS if record.get(key) is not None}
    filled = [key for key, items in values.items() if items and _may_be_spans(key, items)]
    if len(filled) > 1:
        raise BadEntry(f"both {filled[0]!r} and {filled[1]!r} hold spans; choose with --label")
    if filled:
        return _span_items(record, filled[0])
    return [] if values else None


def _as_list(value: Any) -> Any:
    """spaCy keeps spans in named groups, as in `"spans": {"sc": [...]}`."""
    if isinstance(value, dict) and all(isinstance(group, list) for group in value.values()):
        return [item for group in value.values() for item in group]
    return value


def _may_be_spans(key: str, items: Any) -> bool:
    """`label` and `labels` can also hold the classes of the whole text, which are names."""
    if key not in ("label", "labels"):
        return True
    if isinstance(items, list):
        return not all(isinstance(item, str) for item in items)
    return isinstance(items, dict) or str(items).startswith("[")
