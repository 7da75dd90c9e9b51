"""JSON Lines, a sequence a line: `{"tokens": ["It", "rains"], "labels": ["PRON", "VERB"]}`."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from structseq.formats.base import BadRecord, Column, Format, Record, Tagging, pick

MAX_NESTING = 20


class JsonLines(Format):
    """Columns are keys. A label may be `null`, or a list to choose from."""

    name = "jsonl"
    has_columns = True
    one_line_each = True

    def __init__(self, columns: Sequence[Column] | None = None, label: Column | None = None):
        super().__init__(columns, label)
        self._inputs = list(map(str, columns or ["tokens"]))
        self._output = "labels" if label is None else str(label)
        if self._output in self._inputs:
            raise ValueError(f"the key {self._output!r} cannot be both input and label")

    def parse(self, record: Record) -> None:
        entry = _load(record.lines[0])
        length = len(_list_under(entry, self._inputs[0]))
        entry.setdefault(self._output, [None] * length)
        *columns, labels = (_list_under(entry, key) for key in [*self._inputs, self._output])
        for key in [*self._inputs, self._output]:
            if len(entry[key]) != length:
                raise BadRecord(
                    f"{self._inputs[0]!r} has {length} items and {key!r} has {len(entry[key])}"
                )
        every = range(len(columns))
        record.tokens = [_token(pick(cells, every)) for cells in zip(*columns, strict=True)]
        record.labels = list(map(_label, labels))
        record.is_empty_sequence = not length

    def render(self, tokens: Sequence[Any], labels: Sequence[Any]) -> list[str]:
        try:
            return [_dump({"tokens": list(tokens), "labels": list(labels)})]
        except (TypeError, ValueError) as error:
            raise BadRecord(str(error)) from None

    def annotate(self, record: Record, tagging: Tagging) -> list[str]:
        entry = _load(record.lines[0]) | {self._output: tagging.labels}
        if tagging.confidences:
            entry["confidences"] = [round(value, 4) for value in tagging.confidences]
        if tagging.rank is not None:
            entry |= {"rank": tagging.rank, "probability": tagging.probability}
        return [_dump(entry)]


def _load(line: str) -> dict[str, Any]:
    too_deep = BadRecord(f"the JSON is nested deeper than the limit of {MAX_NESTING} levels")
    try:
        entry = json.loads(
            line, object_pairs_hook=_unique_keys, parse_float=_finite, parse_constant=_finite
        )
    except RecursionError:
        raise too_deep from None
    except json.JSONDecodeError as error:
        raise BadRecord(f"this is not one whole JSON object ({error.msg}: {error.colno})") from None
    except ValueError:
        raise BadRecord("an integer has too many digits") from None
    if not isinstance(entry, dict):
        raise BadRecord('each line must be an object like {"tokens": [...], "labels": [...]}')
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


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(entry := dict(pairs)) != len(pairs):
        raise BadRecord("an object has the same key twice")
    return entry


def _finite(text: str) -> float:
    if not abs(value := float(text)) < float("inf"):
        raise BadRecord(f"{text[:40]} is not a finite number")
    return value


def _list_under(entry: dict[str, Any], key: str) -> list[Any]:
    if key not in entry:
        keys = ", ".join(map(repr, entry))[:200]
        raise BadRecord(f"there is no key {key!r} among {keys}; --columns names the input's")
    if not isinstance(entry[key], list):
        raise BadRecord(f"{key!r} must be a list, with an item for each token")
    return entry[key]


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
    raise TypeError(f"JSON cannot hold {value!r:.80}")
