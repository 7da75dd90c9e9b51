"""A table with a sequence a row and lists in its cells, as pandas and `datasets` save them."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any

from structseq.data.findings import BadRecord, Findings
from structseq.formats.io.json_values import dump_json, load_json
from structseq.formats.io.source import MAX_SEQUENCE_TOKENS, Source
from structseq.formats.io.table import Table
from structseq.formats.tokens.base import Tagging, TokenRecord, split_words
from structseq.formats.tokens.jsonl import JsonLines
from structseq.formats.tokens.tables import unused_name
from structseq.schema.tokens import TokenSchema

# Python writes commas between the items, and NumPy only spaces.
_ITEM = re.compile(
    r"""(?:np\.\w+\()?('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^\s,'"\[\])]++)\)?[\s,]*+"""
)
_OPENS_LIST = re.compile(r"""\[\s*(?:'[^']*'|"[^"]*")[,\]]""")
_INTEGER = re.compile(r"-?[0-9]{1,18}")


class ListCells(JsonLines):
    """It writes predictions as further columns of lists."""

    takes = ("columns", "label", "separator")

    def __init__(self, schema: TokenSchema, source: Source, findings: Findings) -> None:
        super().__init__(schema, source, findings)
        self.table = Table(source, layout=schema.table)
        self._names = self.table.keys
        self._added: list[str] = []

    def prepare_to_annotate(self, labels: Any, confidences: bool) -> None:
        super().prepare_to_annotate(labels, confidences)
        self._added = ["predicted", "confidences"] if confidences else ["predicted"]

    def split(self) -> Iterator[TokenRecord]:
        table = self.table
        for number, line in table.lines():
            if number == table.header_line and table.header:
                added = [unused_name(name, table.header) for name in self._added]
                line = table.dialect.join([*table.header, *added])
            yield TokenRecord(number, [line])

    def load(self, record: TokenRecord) -> dict[str, Any] | None:
        line = record.lines[0]
        if record.line <= self.table.header_line or self.is_blank(line):
            return None
        if (cells := self.table.cells(line)) is None:
            return None
        entry: dict[str, Any] = dict(zip(self._names, cells, strict=True))
        for key in self._inputs:
            entry[key] = list_in(entry[key])
        if self._label in entry:
            entry[self._label] = labels_in(entry[self._label]) or None
        return entry

    def is_blank(self, line: str) -> bool:
        return self.table.is_blank(line)

    def annotate(self, record: TokenRecord, tagging: Tagging) -> list[str]:
        added = [tagging.labels, tagging.details().get("confidences")][: len(self._added)]
        cells = [*(self.table.cells(record.lines[0]) or ()), *map(dump_json, added)]
        return [*tagging.rank_comment(), self.table.dialect.join(cells)]


def is_list(cell: str) -> bool:
    """Whether a cell is a list of plain values, and not of objects."""
    return cell.startswith("[") and cell.endswith("]") and not cell.startswith(("[{", "[[", "[("))


def list_in(cell: str) -> list[Any]:
    """The items of a list as JSON, Python or NumPy writes it; or else the words of the cell."""
    is_sentence = cell.startswith("[ ") and cell.endswith(" ]") and not _OPENS_LIST.search(cell)
    if is_sentence or not is_list(cell):
        if _OPENS_LIST.search(cell):
            raise BadRecord(f"the cell {cell[:30]!r} has a list, with something else around it")
        return split_words(cell)
    if cell.startswith('["') and '",' in cell and "', " not in cell and ", '" not in cell:
        return load_json(cell)
    inside, items, position = cell[1:-1].strip(), list[Any](), 0
    while position < len(inside) and len(items) <= MAX_SEQUENCE_TOKENS:
        if not (match := _ITEM.match(inside, position)):
            raise BadRecord(f"the list is faulty at {inside[position:][:30]!r}")
        items.append(_value(match[1]))
        position = match.end()
    return items


def labels_in(cell: str) -> list[Any]:
    """Without brackets, labels may stand between commas too."""
    return list_in(cell if cell.startswith("[") else cell.replace(",", " "))


def _value(item: str) -> Any:
    if item[0] in "'\"":
        return _unescaped(item) if "\\" in item else item[1:-1]
    if item == "...":
        raise BadRecord("the list was cut short with ... when it was saved")
    if item in ("None", "null", "nan"):
        return None
    return int(item) if _INTEGER.fullmatch(item) else item


def _unescaped(literal: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):  # of a backslash that escapes nothing
            text = ast.literal_eval(literal)
        return text.encode("utf-16", "surrogatepass").decode("utf-16")  # JSON's pairs are joined
    except (SyntaxError, ValueError):
        raise BadRecord(f"{literal[:40]} is not a string as Python writes it") from None
