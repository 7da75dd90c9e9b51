"""JSON Lines, a sequence a line: `{"tokens": ["It", "rains"], "labels": ["PRON", "VERB"]}`."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from structseq._util.errors import FormatError, InputTypeError
from structseq.formats.detect.headers import plain_name, role_of
from structseq.formats.io.source import Source
from structseq.formats.io.strict_json import StrictDecoder, input_under, refuse_lone_surrogates
from structseq.formats.tokens.base import (
    BadRecord,
    Format,
    Layout,
    Options,
    Record,
    Tagging,
    first_lines,
)

MAX_NESTING = 20
MAX_VALUES = 6_500_000  # in a line: the longest sequence, with two columns and labels
MAX_CONTAINERS = 2_100_000

_FIRST_RECORDS = 20
_LONG_LINE = 1_000_000
_LIST_OPENS = re.compile(r": ?\[")
_ENDS_IN_KEY = re.compile(r'"(\w+)" ?$')
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


class JsonLines(Format):
    """Columns are keys. A label may be `null`, or a list to choose from."""

    name = "jsonl"
    takes = ("columns", "label")
    one_line_each = True

    def __init__(self, options: Options, labelled: bool = True) -> None:
        super().__init__(options, labelled)
        self._inputs = list(map(str, options.columns or ["tokens"]))
        self._output = "labels" if options.label is None else str(options.label)

    def open(self, source: Source) -> None:
        keys = first_keys(source)
        if self.options.columns is None and "tokens" not in keys:
            self._inputs = [key for key in keys if role_of(key) == "word"][:1] or self._inputs
        if self.options.label is None and "labels" not in keys:
            names = [key for key in keys if _names_labels(key) and key not in self._inputs]
            if len(names) == 1:
                self._output = names[0]
            elif names and self.labelled:
                raise FormatError(
                    f"the labels of {source.name} may be under {' or '.join(map(repr, names))}. "
                    f"Choose with --label, as in --label={names[-1]}."
                )
        if self._output in self._inputs:
            raise FormatError(f"the key {self._output!r} cannot be both input and label")

    def describe(self) -> dict[str, str]:
        return {"input": ", ".join(self._inputs), "label": self._output}

    def layout(self) -> Layout:
        return {"format": self.name, "columns": self._inputs, "label": self._output}

    def parse(self, record: Record) -> None:
        if not record.lines[0].strip():
            return
        entry = load_object(record.lines[0])
        if self._inputs[0] not in entry and isinstance(entry.get("text"), str):
            raise BadRecord(
                f"there is no key {self._inputs[0]!r}, but there is raw text, which read_spans "
                "and --format=spans read"
            )
        columns = [_list_under(entry, key) for key in self._inputs]
        length = len(columns[0])
        if self._output not in entry:
            self._refuse_other_labels(entry)
            entry[self._output] = [None] * length
        labels = _list_under(entry, self._output)
        for key in [*self._inputs, self._output]:
            if len(entry[key]) != length:
                raise BadRecord(
                    f"{self._inputs[0]!r} has {length} items and {key!r} has {len(entry[key])}"
                )
        tokens = columns[0] if len(columns) == 1 else list(map(list, zip(*columns, strict=True)))
        record.tokens = tokens if set(map(type, tokens)) <= {str} else list(map(_token, tokens))
        record.labels = labels if set(map(type, labels)) <= {str} else list(map(_label, labels))
        record.is_empty_sequence = not length

    def _refuse_other_labels(self, entry: dict[str, Any]) -> None:
        """A record without the label's key is unlabelled, unless it has merely misspelt it."""
        for key, value in entry.items():
            is_other = isinstance(value, list) and _names_labels(key) and key not in self._inputs
            if is_other and self.labelled:
                raise BadRecord(f"there is no key {self._output!r}, but there is {key!r}")

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        try:
            return [_dump({"tokens": list(tokens), "labels": list(labels)})]
        except (TypeError, ValueError) as error:
            raise BadRecord(str(error)) from None

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        entry = load_object(record.lines[0]) | {self._output: tagging.labels}
        if tagging.confidences:
            entry["confidences"] = [round(value, 4) for value in tagging.confidences]
        if tagging.rank is not None:
            entry |= {"rank": tagging.rank, "probability": tagging.probability}
        return [_dump(entry)]


def first_keys(source: Source) -> list[str]:
    """The keys of lists in the first record that has any labels, or else in the first."""
    found: list[str] = []
    for line in islice(source.peek(), len(first_lines(source)[:_FIRST_RECORDS])):
        if len(line) > _LONG_LINE:  # too slow to parse twice
            ends = [match.start() for match in islice(_LIST_OPENS.finditer(line), 100)]
            return [key for end in ends for key in _ENDS_IN_KEY.findall(line, end - 50, end)]
        try:
            entry = load_object(line)
        except BadRecord:
            continue
        keys = [key for key, value in entry.items() if isinstance(value, list)]
        if any(map(_names_labels, keys)):
            return keys
        found = found or keys
    return found


def load_object(line: str) -> dict[str, Any]:
    """The JSON object on a line, or `BadRecord` if it is ill-formed or past a limit."""
    if len(line) > MAX_CONTAINERS:
        _check_size(line)
    too_deep = BadRecord(f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        entry = json.loads(line, cls=StrictDecoder, fault=BadRecord, finite=True)
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise BadRecord(f"this is not one whole JSON object ({error.msg}: {error.colno})") from None
    if not isinstance(entry, dict):
        raise BadRecord('each line must be an object like {"tokens": [...], "labels": [...]}')
    if _SURROGATE_ESCAPE.search(line):
        with suppress(RecursionError):  # refused below, for its depth
            refuse_lone_surrogates(entry, BadRecord)
    if line.count("[") + line.count("{") <= MAX_NESTING:
        return entry
    level: list[Any] = [entry]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return entry
    raise too_deep


def _check_size(line: str) -> None:
    if line.count(",") > MAX_VALUES or line.count("[") + line.count("{") > MAX_CONTAINERS:
        raise BadRecord(
            f"this line has more than the limit of {MAX_VALUES:,} values or "
            f"{MAX_CONTAINERS:,} lists and objects"
        )


def _names_labels(key: str) -> bool:
    return role_of(key) == "label" or plain_name(key).endswith(("tags", "labels"))


def _list_under(entry: dict[str, Any], key: str) -> list[Any]:
    items = input_under(entry, key, BadRecord)
    if not isinstance(items, list):
        raise BadRecord(f"{key!r} must be a list, with an item for each token")
    return items


def _token(token: Any) -> Any:
    if isinstance(token, str | dict):
        return token
    if isinstance(token, list) and all(isinstance(cell, str) for cell in token):
        return token
    raise BadRecord(f"a token is a string, a list of strings or an object, not {token!r:.80}")


def _label(label: Any) -> Any:
    if label is None or type(label) in (str, int):
        return label
    if isinstance(label, list) and label and all(type(each) in (str, int) for each in label):
        return set(label)
    raise BadRecord(f"a label is a string, an integer, a list of them or null, not {label!r:.80}")


def _dump(entry: dict[str, Any]) -> str:
    return json.dumps(entry, ensure_ascii=False, allow_nan=False, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    raise InputTypeError(f"JSON cannot hold {value!r:.80}")
