"""What labels and cells stand for: by the options, and as the training data spelt them."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Self

from structseq.data.findings import BadRecord
from structseq.data.tags import are_chunk_tags, parse_tags, rename_label
from structseq.formats.io.cells import is_error
from structseq.schema.tokens import TokenSchema

UNKNOWN_LABEL = "_"  # as the value of --empty-label, that an empty label really is not known

_INTEGER = re.compile(r"-?[0-9]{1,18}(?:\.0+)?")
_NUMBER = re.compile(r"[-+]?[0-9]{1,15}(?:[.,][0-9]{1,15})?")
_BOOLEANS = {"true": 1.0, "false": 0.0}
_IGNORED_INDEX = -100  # what PyTorch and Hugging Face write for an unlabelled token
_LABELS_REMEMBERED = 100_000


def typed_value(cell: Any) -> float | None:
    """What `TRUE`, `true` and `1` have in common, as have `1,50` and `1.5`. None for other text."""
    text = str(cell).lower()
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    is_code = text[:1] == "0" and text[1:2].isdigit()  # such as 007
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) and not is_code else None


class Spellings(dict[Any, Any]):
    """Gives a known value for any spelling of it, and any other as it is."""

    def __init__(self, known: Iterable[Any]) -> None:
        super().__init__((value, value) for value in known)
        self._by_type = {typed_value(value): value for value in reversed(self)}
        self._by_type.pop(None, None)

    def __missing__(self, cell: Any) -> Any:
        return self._by_type.get(typed_value(cell), cell)


class Respelling:
    """Writes the numbers and booleans in a token's further columns as training did."""

    def __init__(self, values: tuple[tuple[str, ...], ...]) -> None:
        self._width = len(values)
        self._columns = {position: Spellings(each) for position, each in enumerate(values) if each}

    @classmethod
    def of(cls, schema: TokenSchema) -> Self | None:
        return cls(schema.values) if any(schema.values) else None

    def apply(self, tokens: list[Any]) -> list[Any]:
        for token in tokens:
            if isinstance(token, list) and len(token) == self._width:
                for position, spellings in self._columns.items():
                    token[position] = spellings[token[position]]
        return tokens


class LabelValues(dict[Any, Any]):
    """From a label as it is written to the label that it stands for."""

    def __init__(self, schema: TokenSchema) -> None:
        self._schema = schema
        self._new_names = dict(schema.map)
        self._known = Spellings(schema.labels)
        if are_chunk_tags(schema.labels):  # in a file of plain types, `PER` is then `I-PER`
            types = {tag.type for tag in parse_tags(schema.labels).values() if tag.type}
            self._known |= {kind: f"I-{kind}" for kind in types.difference(schema.labels)}

    def read(self, labels: list[Any], row_of: Callable[[int], int]) -> list[Any]:
        try:
            return list(map(self.__getitem__, labels))
        except _Unnamed as unnamed:
            last = len(self._schema.label_names) - 1
            problem = f"the label {unnamed.label} has no name: --label-names gives 0 to {last}"
            position = labels.index(unnamed.label) if unnamed.label in labels else 0
            raise BadRecord(problem, row_of(position)) from None

    def __missing__(self, written: Any) -> Any:
        if isinstance(written, frozenset):  # labels to choose from
            return set(map(self.__getitem__, written)) - {None} or None
        label = self._named(written)
        if label is None and written is None and self._schema.empty_label != UNKNOWN_LABEL:
            label = self._schema.empty_label
        if label is not None:
            renamed = rename_label(str(label), self._new_names)
            label = self._known[label if renamed == str(label) else renamed]
        if len(self) < _LABELS_REMEMBERED:
            self[written] = label
        return label

    def _named(self, label: Any) -> Any:
        names = self._schema.label_names
        if label in self._new_names:
            return label
        if label is None or label in self._schema.gaps or is_error(str(label)):
            return None
        if not names or not _INTEGER.fullmatch(str(label)):
            return label
        number = int(str(label).partition(".")[0])
        if number != _IGNORED_INDEX and not 0 <= number < len(names):
            raise _Unnamed(label)
        return None if number == _IGNORED_INDEX else names[number]


class _Unnamed(Exception):
    def __init__(self, label: Any) -> None:
        self.label = label
