"""Telling files of raw text with spans from others, and finding the tool and the keys of each."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any

from structseq._util.errors import FormatError
from structseq.data.findings import BadRecord
from structseq.formats.io.json_values import is_json_document, load_json
from structseq.formats.io.source import Source, head, most
from structseq.formats.spans import label_studio, pubtator, webanno
from structseq.formats.spans.entry import Json
from structseq.formats.spans.records import ANSWERS, SPAN_KEYS, as_record, wrapped
from structseq.formats.spans.span_lists import holds_spans, may_be_spans
from structseq.schema.spans import SpanSchema, Tool

_TEXT_KEYS = "text", "data", "content"
_NOT_TRUTH = re.compile(r"predict|suggest|\bpreds?(?![a-z])|^tokens$|^relations$", re.IGNORECASE)
_STATUSES = "Validated", "Default", "Discarded", "Edited"

_OPENS_RECORD = re.compile(r'\s*+(?:\[\s*+)?(?:\{\s*+"|\[\s*+")')
_HAS_TEXT = re.compile(r'"(?:text|data|content|fields)"\s*+:\s*+["{]|",\s*+\{\s*+"entities"')
_HAS_SPAN = re.compile(r'"(?i:start|begin)\w{0,9}"\s*+:\s*+\d|\[\s*+\d+,\s*+\d+,\s*+"')
_SPANS_IN_CELL = re.compile(
    r"""(?:^|[,;\t]) ?"? ?\[\s*+(?:[\[(]\d+,\s*+\d+,\s*+["']"""
    r"""|\{[^{}]{0,500}?["'](?:start|begin)\w*+["']++\s*+:)""",
    re.IGNORECASE,
)

_ENTITY_COLUMN = ".NamedEntity.value"
_BUILT_IN_LAYERS = "de.tudarmstadt.", "org.dkpro."


def recognise_format(source: Source, text_key: str | None, spans_key: str | None) -> str | None:
    """The format of a file with raw text and perhaps spans, by its start. None for any other."""
    if source.is_folder or source.suffix == ".ann":
        return "brat"
    rows = [] if source.is_sheet or source.format == "text" else head(source)
    if not rows:
        return None
    if rows[0].startswith(webanno.FIRST_LINE):
        return "webanno"
    passage = pubtator.PASSAGE.match(rows[0])
    if passage and passage[2] == "t" and len(passage[1].split()) == 1 and '"' not in passage[1]:
        return "pubtator"
    if is_json_document(source):
        opens_record = _OPENS_RECORD.match("\n".join(rows[:5]))
        has_text = opens_record and _shows_text("\n".join(rows), text_key)
    else:
        has_text = any(_is_record(row, text_key, spans_key) for row in rows)
    if not has_text:
        return None
    return "label-studio" if any('"from_name"' in row for row in rows) else "spans"


def has_spans_in_cells(source: Source) -> bool:
    """Whether a file is a table with a text in each row, and the list of its spans in a cell."""
    rows = [] if source.is_folder or source.format == "text" else head(source)
    if not rows or rows[0].lstrip().startswith(("{", "[")) or "tokens" in rows[0]:
        return False
    return any("[" in row and _SPANS_IN_CELL.search(row) for row in rows)


def detect_span_keys(
    records: Sequence[Json],
    name: str,
    asked: SpanSchema,
    like: SpanSchema | None,
    labelled: bool = True,
) -> SpanSchema:
    """The schema of some JSON, but for its offsets.

    Args:
        asked: The keys that the user gave.
        like: The schema of the training data, whose keys come before the usual ones.
        labelled: If not, the spans are not to be read, so no doubt about them is an error.
    """
    like = like or SpanSchema(format=None)
    if 2 * sum(_is_task(record, asked.text_key) for record in records) > len(records):
        return _label_studio(records, name, asked, like, labelled)
    is_argilla = most(records[:: 1 + len(records) // 100], _has_responses)
    holders = [
        record["fields"] if is_argilla and "fields" in record else record for record in records
    ]
    text_key = asked.text_key or _text_key(holders, [like.text_key, *_TEXT_KEYS])
    filled = _questions(records) if is_argilla else _keys_with_spans(records)
    if asked.spans_key is None:
        spans_key, *others = _spans_keys(records, filled if labelled else [], name, like)
    elif (
        not labelled
        or asked.spans_key in filled
        or any(asked.spans_key in record for record in records)
    ):
        spans_key, others = asked.spans_key, []
    else:
        remedy = f" Its spans are under --label={next(iter(filled))}." if filled else ""
        raise FormatError(f"{name} has no key {asked.spans_key!r}.{remedy}")
    tool = "argilla-2" if is_argilla else _tool(records, spans_key)
    return SpanSchema(
        format="spans",
        tool=tool,
        text_key=text_key,
        spans_key=spans_key,
        other_keys=tuple(filter(None, others)),
        inclusive_ends=tool == "dataturks",
    )


def detect_layer(source: Source, asked: str | None, like: SpanSchema | None) -> str:
    """The column of a WebAnno file that has the spans' labels."""
    columns = webanno.span_columns(source.peek())
    if asked is not None:
        named = [each for each in columns if f".{asked}." in f".{each}."]
        found = [each for each in named if each.endswith(_ENTITY_COLUMN)] or named
    elif like is not None and like.spans_key in columns:
        found = [like.spans_key]
    else:
        own = [each for each in columns if not each.startswith(_BUILT_IN_LAYERS)]
        found = own + [each for each in columns if each.endswith(_ENTITY_COLUMN)] or columns
    if len(found) == 1:
        return found[0]
    if not columns:
        raise FormatError(f"{source.name} declares no layer of spans, in a line with #T_SP=.")
    names = [".".join(each.split(".")[-2:]).rstrip(".") for each in found or columns]
    raise FormatError(f"{source.name}: choose the spans' layer and feature: {_choices(names)}.")


def _shows_text(json: str, text_key: str | None) -> bool:
    """The rule for JSON that is faulty, or too long to be parsed for a look."""
    has_spans, has_tokens = _HAS_SPAN.search(json), '"tokens"' in json
    if has_spans and not has_tokens:
        return True
    if has_tokens and not has_spans and "Validated" not in json:
        return False
    has_key = bool(text_key) and f'"{text_key}"' in json
    return has_key or bool(_HAS_TEXT.search(json)) or '"annotations"' in json


def _is_record(row: str, text_key: str | None, spans_key: str | None) -> bool:
    """Whether a line of JSON has raw text, and not tokens with their labels."""
    if not _OPENS_RECORD.match(row):
        return False
    try:
        record = as_record(load_json(row))
    except BadRecord:
        return _shows_text(row, text_key)
    if wrapped(record) or _has_responses(record):
        return True
    if _is_task(record, text_key):
        return "annotations" in record or "predictions" in record or "tokens" not in record
    if text_key is not None:
        return isinstance(record.get(text_key), str)
    labels = record.get(spans_key or "labels")
    if "tokens" in record and labels and isinstance(labels, list) and not holds_spans(labels):
        return False
    if _keys_with_spans([record]):
        return any(isinstance(value, str) for value in record.values())
    has_text = any(isinstance(record.get(key), str) for key in _TEXT_KEYS)
    is_answered = record.get("answer") in ANSWERS or record.get("status") in _STATUSES
    return has_text and (is_answered or "tokens" not in record)


def _is_task(record: Json, text_key: str | None) -> bool:
    """Label Studio keeps the text in `data`. Beside a text, that is only another field."""
    data, text = record.get("data"), record.get(text_key or "text")
    return isinstance(data, dict) and not isinstance(text, str)


def _has_responses(record: Json) -> bool:
    is_nested = isinstance(record.get("fields"), dict) and isinstance(record.get("responses"), dict)
    firsts = (value[0] for value in record.values() if value and isinstance(value, list))
    is_listed = any(type(each) is dict and each.keys() >= {"user_id", "value"} for each in firsts)
    return is_nested or is_listed or any(key.endswith(".responses") for key in record)


def _tool(records: Sequence[Json], spans_key: str | None) -> Tool:
    if any("Comments" in record for record in records):
        return "doccano"
    if spans_key == "annotation" and any(record.get("status") in _STATUSES for record in records):
        return "argilla"
    if any(_has_points(record.get(spans_key or "")) for record in records):
        return "dataturks"
    answers = [record["answer"] for record in records if "answer" in record]
    has_answers = bool(answers) and all(answer in ANSWERS for answer in answers)
    has_hashes = any("_input_hash" in record for record in records)
    return "prodigy" if has_hashes or (has_answers and spans_key in ("spans", None)) else "plain"


def _has_points(items: Any) -> bool:
    match items:
        case [{"points": _}, *_]:
            return holds_spans(items)
    return False


def _text_key(records: Sequence[Any], usual: Iterable[str | None]) -> str:
    """The first usual key that most records have a string under, or else the only such key."""
    objects = [record for record in records if isinstance(record, dict)]
    counts = Counter(key for each in objects for key in each if isinstance(each[key], str))
    common = [key for key, count in counts.items() if 2 * count >= len(objects)]
    if found := next((key for key in usual if key in common), None):
        return found
    unusual = [
        key
        for key in common
        if key not in ("id", "answer", "status")
        and not all(str(each.get(key)).isdecimal() for each in objects)
    ]
    return unusual[0] if len(unusual) == 1 else "text"


def _keys_with_spans(records: Sequence[Json]) -> list[str]:
    """The commonest first."""
    keys = (key for record in records for key, value in record.items() if holds_spans(value))
    return [key for key, _ in Counter(keys).most_common() if not _NOT_TRUTH.search(key)]


def _questions(records: Sequence[Json]) -> list[str]:
    """Those of Argilla's questions whose answers are spans."""
    found: dict[str, None] = {}
    for record in records:
        nested = record.get("responses")
        for key, responses in (nested if isinstance(nested, dict) else record).items():
            if isinstance(responses, list) and not key.endswith("suggestion"):
                values = (each.get("value") if type(each) is dict else each for each in responses)
                if any(map(holds_spans, values)):
                    found[key.removesuffix(".responses")] = None
    return list(found)


def _spans_keys(
    records: Sequence[Json], filled: list[str], name: str, like: SpanSchema
) -> Sequence[str | None]:
    """The key of the spans, and then any others that could have been."""
    lists = {
        key
        for key in (*SPAN_KEYS, like.spans_key or "")
        if any(key in record and may_be_spans(record[key]) for record in records)
    }
    usual = [key for key in SPAN_KEYS if key in lists]
    if like.spans_key in filled:
        others = [key for key in usual if key != like.spans_key]
        has_both = any(each.get(like.spans_key) and any(map(each.get, others)) for each in records)
        return [like.spans_key, *([] if has_both else others)]
    if found := [key for key in filled if key in usual]:
        return list(dict.fromkeys(found + usual))
    if len(filled) > 1:
        raise FormatError(f"{name} has spans under several keys. Give {_choices(filled)}.")
    return filled or ([like.spans_key] if like.spans_key in lists else usual) or [None]


def _label_studio(
    tasks: Sequence[Json], name: str, asked: SpanSchema, like: SpanSchema, labelled: bool
) -> SpanSchema:
    predictions = not any(task.get("annotations") or task.get("completions") for task in tasks)
    regions: list[Json] = []
    for task in tasks:
        with suppress(BadRecord):  # the parser reports it, with its place
            for annotation in label_studio.annotations_of(task, predictions):
                regions += label_studio.labelled_regions(annotation)
    targets = {
        str(each["from_name"]): each.get("to_name") for each in regions if "from_name" in each
    }
    names = list(targets)
    if asked.spans_key is not None:
        if targets and asked.spans_key not in targets:
            raise FormatError(
                f"{name} has no spans from {asked.spans_key!r}. Give {_choices(names)}."
            )
        names = [asked.spans_key]
    elif like.tool == "label-studio" and like.spans_key in targets:
        names = [like.spans_key, *like.other_keys]
    elif labelled and len(set(map(str, targets.values()))) > 1:
        raise FormatError(f"{name} has spans in several texts of a task. Give {_choices(names)}.")
    to_name = str(targets[names[0]]) if names and targets.get(names[0]) else None
    data = [task["data"] for task in tasks if isinstance(task.get("data"), dict)]
    usual = [_quoted_key(tasks, predictions), to_name, like.text_key, "text"]
    return SpanSchema(
        format="label-studio",
        tool="label-studio",
        text_key=asked.text_key or _text_key(data, usual if len(targets) < 2 else usual[1:]),
        spans_key=names[0] if names else None,
        other_keys=tuple(names[1:]),
        to_name=to_name,
        reads_predictions=predictions,
    )


def _quoted_key(tasks: Sequence[Json], predictions: bool) -> str | None:
    """The key of `data` that has more of the spans' quotations than any other."""
    counts = Counter[str]()
    for task in filter(lambda task: isinstance(task.get("data"), dict), tasks):
        with suppress(BadRecord):
            for annotation in label_studio.annotations_of(task, predictions):
                for region in label_studio.labelled_regions(annotation)[:3]:
                    counts.update(_keys_that_quote(task["data"], region.get("value")))
    ranked = [*counts.most_common(2), (None, 0), (None, 0)]
    return ranked[0][0] if ranked[0][1] > ranked[1][1] else None


def _keys_that_quote(data: Json, value: Any) -> list[str]:
    match value:
        case {"text": str() as quote, "start": int() as start}:
            texts = {key: text for key, text in data.items() if isinstance(text, str)}
            exact = [key for key, text in texts.items() if text.startswith(quote, start)]
            return exact or [key for key, text in texts.items() if quote in text]
    return []


def _choices(names: Collection[str]) -> str:
    return " or ".join(f"--label={name}" for name in list(names)[:10])
