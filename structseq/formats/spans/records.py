"""A text and its spans as a record of JSON.

doccano     {"text": "Ada left", "label": [[0, 3, "PER"]]}
Prodigy     {"text": "Ada left", "spans": [{"start": 0, "end": 3, "label": "PER"}], "answer": ...}
Dataturks   {"content": "Ada left", "annotation": [{"label": ["PER"], "points": [{"start": ...}]}]}
Argilla 1   {"text": "Ada left", "annotation": [["PER", 0, 3]], "status": "Validated"}
Argilla 2   {"fields": {"text": "Ada left"}, "responses": {"ner": [{"value": [...], "user_id": 7}]}}
spaCy       ["Ada left", {"entities": [[0, 3, "PER"]]}]
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from structseq.data.document import TextSpan
from structseq.data.findings import BadRecord, Findings, WarningKind
from structseq.formats.io.json_values import json_values, value_under
from structseq.formats.io.source import Source
from structseq.formats.io.table import Table
from structseq.formats.spans.entry import (
    MAX_SPANS,
    Entry,
    Json,
    Tagged,
    as_id,
    check_span_count,
    with_fields,
)
from structseq.formats.spans.span_lists import (
    LIST_IN_CELL,
    accepted,
    as_span_list,
    from_cell,
    holds_spans,
    may_be_spans,
    objects_under,
    parse_spans,
)
from structseq.schema.spans import SpanSchema

ANSWERS = "accept", "reject", "ignore"  # Prodigy's
SPAN_KEYS = "spans", "entities", "ents", "label", "labels", "annotations", "annotation"

ANNOTATOR_KEYS = "_annotator_id", "_session_id", "annotator", "annotator_id", "annotation_agent"
# What Prodigy adds to a record when it is answered. It would be untrue of a model's spans.
_PRODIGY_ANSWER = "answer", "_task_hash", "_view_id", "_session_id", "_annotator_id", "_timestamp"

_NOT_ACCEPTED = WarningKind("Texts that were rejected, ignored or discarded", "They are left out")
_YES_OR_NO = WarningKind(
    "Texts of which Prodigy asked only yes or no, as in ner.teach",
    "They are left out, since their other spans are unknown; review them with ner.correct",
)


def placed_records(source: Source, findings: Findings) -> Iterator[tuple[str, Json]]:
    """Each record of a file, with its place."""
    for place, value in json_values(source, findings):
        items = [(place, value)]
        if (inside := wrapped(value)) is not None:
            items = [(f"{place}, text {n}", each) for n, each in enumerate(inside, 1) if each]
        for own_place, item in items:
            try:
                record = as_record(item)
                for each in record.values():  # too many spans are refused before they are held
                    if isinstance(each, list) and len(each) > MAX_SPANS and holds_spans(each):
                        check_span_count(len(each))
                yield own_place, record
            except BadRecord as fault:
                findings.fault(own_place, fault.problem)


def placed_rows(
    source: Source, separator: str | None, findings: Findings
) -> Iterator[tuple[str, Json]]:
    """Each row of a table as a record, with its place. Its header has a word over the lists."""
    table = Table(source, separator, exact=True)
    for column in zip(*table.sample, strict=True):
        if any(holds_spans(from_cell(cell)) for cell in column):
            above = takewhile(lambda cell: not LIST_IN_CELL.match(cell), column)
            if name := [cell.strip() for cell in above if cell][-1:]:
                table = Table(source, separator, name, exact=True)
            break
    names = table.keys
    for line, cells in table.rows(findings):
        yield source.place(line), dict(zip(names, cells, strict=True))


def wrapped(value: Any) -> list[Any] | None:
    """The records of an object that only holds them, as in `{"examples": [...]}`.

    NER Annotator's has null for a text that was skipped.
    """
    if not isinstance(value, dict) or str in map(type, value.values()):
        return None
    for items in value.values():
        match next(filter(None, items), None) if isinstance(items, list) else None:
            case [str(), dict() as first] | ({"text": str()} | {"content": str()} as first):
                if first and first.keys() & SPAN_KEYS and not holds_spans(items):
                    return items
    return None


def parse_text(record: Json, place: str, schema: SpanSchema) -> Entry:
    """A record's text, and all else in it but its annotations."""
    is_gap = record.get(schema.text_key or "", "") is None  # as an empty cell of a table is
    text = "" if is_gap else _text_of(record, schema)
    own = {schema.text_key, schema.spans_key, *(_PRODIGY_ANSWER * (schema.tool == "prodigy"))}
    fields = {
        key: value
        for key, value in record.items()
        if key not in own and not (key in SPAN_KEYS and (value == [] or holds_spans(value)))
    }
    return Entry(text, place, fields=fields)


def parse_record(record: Json, place: str, schema: SpanSchema, findings: Findings) -> list[Entry]:
    """An entry for each annotator of a record, or none if it is to be left out."""
    text, is_prodigy = _text_of(record, schema), schema.tool == "prodigy"
    entry = Entry(text, place, id=as_id(record.get("id")), is_pass=is_prodigy)
    if schema.tool == "argilla-2":
        return list(_responses(record, entry, schema)) or [entry]
    answer = record.get("answer", "accept") if is_prodigy else "accept"
    if answer not in (*ANSWERS, None):
        raise BadRecord(f"the answer must be accept, reject or ignore, not {answer!r:.60}")
    if answer != "accept" or (schema.tool == "argilla" and record.get("status") == "Discarded"):
        findings.add(_NOT_ACCEPTED, place)
        return []
    if is_prodigy and record.get("_view_id") == "ner":
        findings.add(_YES_OR_NO, place)
        return []
    for key in filter(record.__contains__, ANNOTATOR_KEYS):
        entry.annotator = entry.annotator or as_id(record[key])
    if is_prodigy:
        entry.id, entry.is_confirmed = as_id(record.get("_input_hash")), "answer" in record
    elif schema.tool == "argilla":
        entry.is_confirmed = record.get("status") == "Validated"
    else:  # Label Studio's JSON-MIN and CSV
        entry.is_confirmed = as_id(record.get("annotation_id")) is not None
    items = _span_items(record, schema)
    if items is not None or entry.is_confirmed:  # Prodigy leaves an empty list out
        entry.annotations = parse_spans(accepted(items or [], place, findings), place)
    return [entry]


def render_record(tagged: Tagged) -> Json:
    """The record that `structseq tag --spans` writes."""
    entry = tagged.entry
    record = {"text": entry.text, "spans": list(map(_render_span, tagged.spans))}
    return with_fields(with_fields(record, named_fields(entry)), entry.task)


def named_fields(entry: Entry) -> Json:
    """An entry's fields. Its name, if it has one, is their `id`, or else their `name`."""
    if entry.name is None or entry.name == as_id(entry.fields.get("id")):
        return entry.fields
    return with_fields({"name" if "id" in entry.fields else "id": entry.name}, entry.fields)


def as_record(value: Any) -> Json:
    match value:
        case dict():
            return value
        case [str() as text, dict() as annotations]:
            return annotations | {"text": text}
    raise BadRecord('a record must be like {"text": "Ada left", "spans": [[0, 3, "PER"]]}')


def text_under(record: Json, key: str | None) -> str:
    if not isinstance(text := value_under(record, key or "text"), str):
        raise BadRecord(f"{key!r} must be a string, not {text!r:.60}")
    return text


def _render_span(span: TextSpan) -> Json:
    start, end, label, text, confidence = span
    record = {"start": start, "end": end, "label": label, "text": text}
    record["confidence"] = round(confidence, 4)
    return record if span.id is None else record | {"id": span.id}


def _text_of(record: Json, schema: SpanSchema) -> str:
    is_nested = schema.tool == "argilla-2" and isinstance(record.get("fields"), dict)
    return text_under(record["fields"] if is_nested else record, schema.text_key)


def _responses(record: Json, entry: Entry, schema: SpanSchema) -> Iterator[Entry]:
    """Argilla keeps each annotator's answer. A flat export has them as lists in step."""
    if isinstance(record.get("responses"), dict):
        responses = objects_under(record["responses"], schema.spans_key)
    elif schema.spans_key in record:
        responses = objects_under(record, schema.spans_key)
    else:
        columns = {"value": "", "user_id": ".users", "status": ".status"}
        lists = {
            name: record.get(f"{schema.spans_key}.responses{end}") for name, end in columns.items()
        }
        lists = {name: each for name, each in lists.items() if isinstance(each, list)}
        responses = [
            dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=False)
        ]
    for number, response in enumerate(responses):
        if response.get("status") not in ("draft", "discarded"):
            spans = parse_spans(objects_under(response, "value"), entry.place)
            annotator = as_id(response.get("user_id", number))
            id = entry.id or entry.place
            yield Entry(entry.text, entry.place, spans, {}, id, annotator, is_confirmed=True)


def _key_with_spans(record: Json, schema: SpanSchema) -> str:
    """Of the several keys that a file's records use, this one's."""
    named = filter(None, (schema.spans_key, *schema.other_keys))
    keys = [key for key in named if key in record and may_be_spans(record[key])]
    filled = [key for key in keys if record[key]]
    if len(filled) > 1:
        choices = " or ".join(f"--label={key}" for key in filled)
        raise BadRecord(f"several keys hold spans; choose with {choices}")
    return next(iter(filled or keys), "")


def _span_items(record: Json, schema: SpanSchema) -> list[Any] | None:
    """The record's list of spans, or None if it has none."""
    key = _key_with_spans(record, schema) if schema.other_keys else schema.spans_key or ""
    items = None if record.get(key) == "" else as_span_list(record.get(key))
    if items is not None and not isinstance(items, list):
        raise BadRecord(f"{key!r} must be a list of spans, not {items!r:.60}")
    return items
