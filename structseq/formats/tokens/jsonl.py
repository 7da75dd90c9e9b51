"""A sequence as lists under names: `{"tokens": ["It", "rains"], "labels": ["PRON", "VERB"]}`."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, ClassVar

from structseq.data.findings import BadRecord, Findings
from structseq.formats.detect.headers import names_labels
from structseq.formats.io.json_values import dump_json, json_values, load_json, value_under
from structseq.formats.io.rows import cell_text
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord, as_tokens
from structseq.schema.tokens import TokenSchema


class JsonLines(Reader):
    """An object on each line. A label may be `null`, or a list to choose from."""

    takes: ClassVar[tuple[str, ...]] = ("columns", "label")
    one_line_each = True

    def __init__(self, schema: TokenSchema, source: Source, findings: Findings) -> None:
        super().__init__(schema, source, findings)
        self._inputs = list(map(str, schema.columns or ()))
        self._label = str(schema.label)
        self._needs_labels = True

    def prepare_to_annotate(self, labels: Any, confidences: bool) -> None:
        self._needs_labels = False

    def load(self, record: TokenRecord) -> Any:
        """The record's object, or None if it has none."""
        return load_json(record.lines[0], finite=True) if record.lines[0].strip() else None

    def parse(self, record: TokenRecord) -> None:
        record.content = entry = self.load(record)
        if entry is None:
            return
        if not isinstance(entry, dict):
            raise BadRecord('each record must be an object like {"tokens": [...], "labels": [...]}')
        if self._inputs[0] not in entry and isinstance(entry.get("text"), str):
            raise BadRecord(
                f"there is no key {self._inputs[0]!r}, but there is raw text, which read_spans "
                "and --format=spans read"
            )
        columns = [_list_under(entry, key) for key in self._inputs]
        length = len(columns[0])
        labels = self._labels(entry, length)
        for key, items in zip([*self._inputs, self._label], [*columns, labels], strict=True):
            if len(items) != length:
                raise BadRecord(
                    f"{self._inputs[0]!r} has {length} items and {key!r} has {len(items)}"
                )
        record.tokens = as_tokens(list(map(_tokens, columns)))
        record.labels = _all(_label, labels)
        record.is_empty_sequence = not length
        for key in map(str, self.schema.document):
            record.document = cell_text(entry.get(key)) or None

    def metadata(self, record: TokenRecord) -> dict[str, Any]:
        return {key: value for key, value in record.content.items() if key != self._label}

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        return [dump_json(record.content | {self._label: tagging.labels} | tagging.details())]

    def _labels(self, entry: dict[str, Any], length: int) -> list[Any]:
        """A record without the label's key is unlabelled, unless it has merely misspelt it."""
        if entry.get(self._label) is not None:
            return _list_under(entry, self._label)
        for key, value in entry.items() if self._label not in entry else ():
            is_other = isinstance(value, list) and names_labels(key) and key not in self._inputs
            if is_other and self._needs_labels:
                raise BadRecord(f"there is no key {self._label!r}, but there is {key!r}")
        return [None] * length


class JsonArray(JsonLines):
    """All the objects in one list."""

    _has_begun = False

    def split(self) -> Iterator[TokenRecord]:
        for number, (place, entry) in enumerate(json_values(self.source, self.findings), 1):
            yield TokenRecord(number, [], content=entry, place=place)

    def load(self, record: TokenRecord) -> Any:
        return record.content

    def opening(self) -> list[str]:
        return ["["]

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        (line,) = super().annotate(record, tagging)
        comma, self._has_begun = "," if self._has_begun else " ", True
        return [comma + line]

    def closing(self) -> list[str]:
        return ["]"]


def _list_under(entry: dict[str, Any], key: str) -> list[Any]:
    items = value_under(entry, key)
    if not isinstance(items, list):
        raise BadRecord(f"{key!r} must be a list, with an item for each token")
    return items


def _all(convert: Any, items: list[Any]) -> list[Any]:
    return items if set(map(type, items)) <= {str} else list(map(convert, items))


def _tokens(items: list[Any]) -> list[Any]:
    are_rows = set(map(type, items)) == {list}
    if are_rows and set(map(type, chain.from_iterable(items))) <= {str}:
        return list(map(list, items))
    return _all(_token, items)


def _token(token: Any) -> Any:
    if isinstance(token, str | dict):
        return token
    if isinstance(token, int | float):
        return cell_text(token)
    if isinstance(token, list) and all(isinstance(cell, str | int | float) for cell in token):
        return list(map(cell_text, token))
    raise BadRecord(f"a token is a string, a list of strings or an object, not {token!r:.80}")


def _label(label: Any) -> Any:
    if label is None or type(label) in (str, int):
        return label
    if isinstance(label, bool):
        return str(label)
    if isinstance(label, float) and label.is_integer():  # as a gap makes them in a frame
        return int(label)
    if isinstance(label, list) and label and all(type(each) in (str, int) for each in label):
        return frozenset(label)
    raise BadRecord(f"a label is a string, an integer, a list of them or null, not {label!r:.80}")
