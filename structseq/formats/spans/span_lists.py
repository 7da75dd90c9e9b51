"""A list of spans in JSON or in a table's cell, however a tool spells it."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from structseq.data.findings import BadRecord, Findings, WarningKind
from structseq.formats.io.json_values import load_json
from structseq.formats.spans.entry import Annotation, Json, as_offset, check_span_count

# The keys of a span, in lower case and without "_". Beside `start_char`, `start` counts tokens.
_PARTS = {
    "start": ("startchar", "startoffset", "beginoffset", "startposition", "start", "begin"),
    "end": ("endchar", "endoffset", "endposition", "end"),
    "label": ("label", "labels", "entitytype", "entitygroup", "type", "tag", "category", "entity"),
}

LIST_IN_CELL = re.compile(r"\s*\[\s*[\[\]{(]")
_LONGEST_LITERAL = 500_000  # characters; Python's parser takes hundreds of bytes for each

_UNNAMED_SPAN = WarningKind("Spans whose list of labels is empty", "They are left out")
_REJECTED_SPAN = WarningKind("Spans whose answer is not accept", "They are left out")


def holds_spans(value: Any) -> bool:
    """Whether a JSON value is meant for a list of spans, faulty or not."""
    items = as_span_list(value) if isinstance(value, dict) else value
    if not isinstance(items, list) or not items:
        return False
    match items[0]:
        case {"points": list()}:
            return True
        case dict() as item:
            return {"start", "label"} <= keys_of_parts(tuple(item)).keys()
        case [int() | float(), int() | float(), str() | int() | None | list(), *_]:
            return True
        case [str(), int(), int(), *_]:
            return True
    return False


def may_be_spans(value: Any) -> bool:
    """Spans, an empty list, or something faulty. `labels` can also hold a whole text's classes."""
    if isinstance(value, list):
        return not any(isinstance(item, str) for item in value)
    return holds_spans(value) or (isinstance(value, str) and value.startswith(("[[", "[{")))


def parse_spans(items: Iterable[Any], place: str) -> list[Annotation]:
    annotations: list[Annotation] = []
    for item in items:
        annotations += _parse_span(item, place)
        check_span_count(len(annotations))
    return annotations


def accepted(items: list[Any], place: str, findings: Findings) -> Iterator[Any]:
    """The spans that were neither rejected nor left without a label."""
    for item in items:
        if isinstance(item, dict) and item.get("answer") in ("reject", "ignore"):
            findings.add(_REJECTED_SPAN, place)
        elif isinstance(item, dict) and item.get("label", item.get("labels")) == []:
            findings.add(_UNNAMED_SPAN, place)
        else:
            yield item


def from_cell(value: Any) -> Any:
    """The list of spans that a string spells in JSON or in Python. Any other value as it is."""
    if isinstance(value, str) and LIST_IN_CELL.match(value):
        with suppress(BadRecord):
            return found if (found := load_json(value)) == [] or holds_spans(found) else value
        with suppress(SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
            with warnings.catch_warnings(action="ignore"):  # of a backslash that escapes nothing
                found = len(value) < _LONGEST_LITERAL and ast.literal_eval(value.strip())
            return found if holds_spans(found) else value
    return value


def as_span_list(value: Any) -> Any:
    """`datasets` keeps spans as lists in step, and spaCy in groups: `"spans": {"sc": [...]}`."""
    if not isinstance(value, dict) or not all(isinstance(each, list) for each in value.values()):
        return value
    if "start" in keys_of_parts(tuple(value)) and len(set(map(len, value.values()))) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    items = [item for group in value.values() for item in group]
    # A tweet's hashtags and mentions are in groups too, and have no "label".
    return value if items and isinstance(items[0], dict) and "label" not in items[0] else items


def objects_under(parent: Json, key: str | None) -> list[Json]:
    items = parent.get(key or "") or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadRecord(f"{key!r} must be a list of objects, not {items!r:.60}")
    return items


def _parse_span(item: Any, place: str) -> list[Annotation]:
    """An annotation for each of the item's labels."""
    quote = None
    match item:
        case [str() as label, int() as start, int() as end, *_]:
            pass
        case [start, end, label, *_]:
            pass
        case {"points": list(), "label": label}:
            points = objects_under(item, "points")
            return parse_spans(({"label": label} | each for each in points), place)
        case dict():
            keys = keys_of_parts(tuple(item))
            if lacking := [part for part in _PARTS if part not in keys]:
                raise BadRecord(f"a span has no {lacking[0]!r}: {item!r:.80}")
            start, end, label = (item[key] for key in keys.values())
            quote = item["text"] if isinstance(item.get("text"), str) else None
        case _:
            raise BadRecord(f"a span must have a start, an end and a label; it is {item!r:.60}")
    piece = as_offset(start, place), as_offset(end, place)
    if not (label and isinstance(label, list)):
        return [Annotation([piece], _as_label(label), quote, place)]
    check_span_count(len(label))
    return [Annotation([piece], _as_label(each), quote, place) for each in label]


def _as_label(value: Any) -> str:
    if type(value) not in (str, int) or not (label := str(value).strip()):
        raise BadRecord(f"a span's label must be a name, not {value!r:.60}")
    return label


@lru_cache(64)
def keys_of_parts(keys: tuple[Any, ...]) -> dict[str, Any]:
    """Which of an object's keys are those of the start, the end and the label, in that order."""
    spelt = {str(key).lower().replace("_", ""): key for key in keys}
    found = {part: [spelt[name] for name in _PARTS[part] if name in spelt] for part in _PARTS}
    return {part: own[0] for part, own in found.items() if own}
