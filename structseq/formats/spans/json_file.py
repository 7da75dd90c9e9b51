"""Files of JSON with spans: a record a line, or one list of records or of Label Studio's tasks."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from structseq.formats.io.source import Source
from structseq.formats.io.strict_json import StrictDecoder, refuse_lone_surrogates
from structseq.formats.spans import label_studio, records
from structseq.formats.spans.entry import BadEntry, Entry, SpanReading
from structseq.formats.tokens.base import head

# A list of objects or of pairs, or an object that goes on over several lines.
_ONE_DOCUMENT = re.compile(r"\s*+(?:\[\s*+[\[\]{]|\{[ \t]*+\n)")
_OPENS_RECORD = re.compile(r'\s*+(?:\[\s*+)?(?:\{\s*+"|\[\s*+")')
_HAS_TEXT = re.compile(r'"(?:text|data)"\s*+:\s*+["{]|",\s*+\{\s*+"entities"')
_SPACE = re.compile(r"\s*")
_DECODER = StrictDecoder(fault=BadEntry, finite=False)  # a field that is not read may hold NaN


def holds_spans(rows: list[str], text_key: str | None, spans_key: str | None) -> bool:
    """Whether a file's first rows are JSON with raw text, and not with tokens and their labels."""
    start = "\n".join(rows[:5])
    if _ONE_DOCUMENT.match(start):
        names_text = _HAS_TEXT.search("\n".join(rows)) or text_key or '"annotations"' in start
        return bool(_OPENS_RECORD.match(start) and names_text)
    return any(_is_record(row, text_key, spans_key) for row in rows)


def read_json(source: Source, reading: SpanReading) -> Iterator[Entry]:
    values: Iterable[tuple[str, Any]]
    if _ONE_DOCUMENT.match("\n".join(head(source)[:2])):
        values = list(_items(source))
        predictions = not any(label_studio.has_annotations(value) for _, value in values)
    else:
        values, predictions = _lines(source, reading), False
    for place, value in _unwrapped(values):
        try:
            if label_studio.is_task(value):
                entry = label_studio.parse_task(value, place, reading, predictions)
            else:
                entry = records.parse_record(value, place, reading)
            if entry is not None:
                _check_characters(entry)
                yield entry
        except BadEntry as fault:
            reading.fault(fault, place)


def _unwrapped(values: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """NER Annotator keeps spaCy's pairs in one object, with null for a text that was skipped."""
    for place, value in values:
        if _is_wrapper(value):
            for number, pair in enumerate(value["annotations"], 1):
                if pair is not None:
                    yield f"{place}, text {number}", pair
        else:
            yield place, value


def _is_wrapper(value: Any) -> bool:
    has_keys = isinstance(value, dict) and value.keys() == {"classes", "annotations"}
    return has_keys and isinstance(value["annotations"], list)


def _is_record(row: str, text_key: str | None, spans_key: str | None) -> bool:
    if not _OPENS_RECORD.match(row):
        return False
    try:
        record = records.as_record(_decode(row))
    except BadEntry:  # faulty, or too long to have been seen whole
        return bool(_HAS_TEXT.search(row)) and '"tokens"' not in row
    if _is_wrapper(record):
        return True
    if label_studio.is_task(record):
        return "annotations" in record or "predictions" in record or "tokens" not in record
    if text_key is not None:
        return isinstance(record.get(text_key), str)
    if not any(isinstance(record.get(key), str) for key in records.TEXT_KEYS):
        return False
    if "tokens" not in record:
        return True
    labels = record.get(spans_key or "labels")
    if labels and isinstance(labels, list) and not records.is_span(labels[0]):
        return False
    lists = (record.get(key) for key in [spans_key, *records.SPAN_KEYS] if key is not None)
    firsts = (items[0] for items in lists if items and isinstance(items, list))
    return "answer" in record or any(map(records.is_span, firsts))


def _lines(source: Source, reading: SpanReading) -> Iterator[tuple[str, Any]]:
    for number, line in enumerate(source, 1):
        if line.strip():
            place = f"{source.name}, line {number}"
            try:
                yield place, _decode(line)
            except BadEntry as fault:
                reading.fault(fault, place)


def _items(source: Source) -> Iterator[tuple[str, Any]]:
    """The items of the lists that make up a file, each with its place."""
    text = "\n".join(source)
    line, counted, number, in_list = 1, 0, 0, False
    position = _skip_space(text, 0)
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        if text[position] == ("]" if in_list else "["):
            in_list, position = not in_list, position + 1
        elif text[position] == "," and in_list:
            position += 1
        else:
            number += 1
            try:
                value, position = _decode_from(text, position)
            except BadEntry as fault:
                raise source.error(line, f"in item {number}, {fault.problem}.") from None
            yield f"{source.name}, line {line}, item {number}", value
        position = _skip_space(text, position)
    if in_list:
        raise source.error(line, "the file ends before its list does. Is it whole?")


def _decode(line: str) -> Any:
    value, end = _decode_from(line, _skip_space(line, 0))
    if line[end:].strip():
        raise BadEntry(f"the line goes on after its JSON, at column {end + 1}")
    return value


def _decode_from(text: str, position: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, position)
    except RecursionError:
        raise BadEntry("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, " if error.lineno > 1 else ""
        raise BadEntry(f"the JSON is faulty ({error.msg}: {where}column {error.colno})") from None


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _check_characters(entry: Entry) -> None:
    labels = [annotation.label for annotation in entry.annotations]
    refuse_lone_surrogates([entry.text, entry.fields, labels], BadEntry)
