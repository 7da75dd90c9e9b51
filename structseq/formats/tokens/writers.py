"""Writing labelled sequences in each format."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from structseq._util.checks import check_choice
from structseq._util.errors import FormatError, InputError
from structseq._util.files import PathLike, atomic_write
from structseq.data.findings import BadRecord
from structseq.formats.io.source import DOCUMENT_MARK, HEAD_ROWS, Source
from structseq.formats.options import ReadOptions
from structseq.formats.tokens import references, xml_fields
from structseq.formats.tokens.base import Tagging, TokenRecord
from structseq.formats.tokens.conllu import FIELDS, UNSET
from structseq.formats.tokens.crfsuite import escape
from structseq.formats.tokens.labelled import TokenFile
from structseq.formats.tokens.values import UNKNOWN_LABEL
from structseq.schema.dialect import TAB, Dialect
from structseq.schema.tokens import TABLES

Sequences = Iterable[Sequence[Any]]

_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


class Writer(NamedTuple):
    """`render(tokens, labels, number)` gives the lines of a sequence, which is counted from 1.

    It raises `BadRecord` for one that the format cannot hold.
    """

    render: Callable[[Sequence[Any], Sequence[Any], int], list[str]]
    after_each: tuple[str, ...] = ()
    opening: tuple[str, ...] = ()
    closing: tuple[str, ...] = ()


def write_labelled(path: PathLike, X: Sequences, y: Sequences, format: str) -> None:
    """Write UTF-8 that reads back the same, or raise `ValueError` and leave `path` as it was.

    The formats are "conll", "csv", "tsv", "conllu", "references", "xml", "crfsuite" and "jsonl".
    Only the last keeps integer labels apart from strings.
    """
    check_choice("format", format, WRITERS)
    writer, X, y = WRITERS[format], list(X), list(y)
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} sequences and y has {len(y)}")
    check = _TableCheck(format) if format in TABLES else None
    with atomic_write(path) as file:
        file.write(_as_text(writer.opening).encode())
        for number, (tokens, labels) in enumerate(zip(X, y, strict=True)):
            try:
                lines = _render(writer, tokens, labels, number + 1)
                if check:
                    check.add(_table_rows(tokens, labels), lines, is_last=number == len(X) - 1)
            except BadRecord as fault:
                raise InputError(
                    f"sequence {number} cannot be written as {format}: {fault.problem}"
                ) from None
            if number == 0 and lines[0].startswith("\ufeff"):
                lines[0] = "\ufeff" + lines[0]  # a reader takes the first for a byte-order mark
            file.write(_as_text(lines).encode())
        file.write(_as_text(writer.closing).encode())


class _TableCheck:
    """A table's layout is judged from its first rows, so those are read back."""

    def __init__(self, format: str) -> None:
        self._options = ReadOptions(format=format)
        self._rows: list[list[str]] = []
        self._lines: list[str] = []

    def add(self, rows: list[list[str]], lines: list[str], is_last: bool) -> None:
        if len({len(cells) for cells in self._rows[:1] + rows}) > 1:
            raise BadRecord("its tokens differ in their number of columns")
        if len(self._rows) < HEAD_ROWS:
            self._rows += rows
            self._lines += lines
        if is_last and self._read_back() != self._rows:
            raise BadRecord("its spaces, quotes or first row would be read back as something else")

    def _read_back(self) -> list[list[str]]:
        try:
            return [
                [*token, label] if isinstance(token, list) else [token, label]
                for record in TokenFile(Source(self._lines, "the file"), self._options, None, False)
                for token, label in zip(record.tokens, record.labels, strict=True)
            ]
        except FormatError as error:
            raise BadRecord(f"it would not be read back: {error}") from None


def _render(writer: Writer, tokens: Sequence[Any], labels: Sequence[Any], number: int) -> list[str]:
    if isinstance(tokens, str) or isinstance(labels, str):
        raise BadRecord("X and y must hold a list for each sequence, not a string")
    if len(tokens) != len(labels):
        raise BadRecord(f"it has {len(tokens)} tokens and {len(labels)} labels")
    lines = writer.render(tokens, labels, number)
    if not any(lines):
        raise BadRecord("it is empty")
    if any(character in line for line in lines for character in "\n\r\0"):
        raise BadRecord("it holds a line break or a NUL character")
    return [*lines, *writer.after_each]


def _as_text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _table_rows(tokens: Sequence[Any], labels: Sequence[Any]) -> list[list[str]]:
    rows = []
    for token, label in zip(tokens, labels, strict=True):
        cells = [*(token if isinstance(token, list | tuple) else [token]), _label_text(label)]
        _check_cells(cells)
        if len(cells) < 2 or cells[0].startswith(DOCUMENT_MARK) or not all(map(str.strip, cells)):
            raise BadRecord(f"{token!r} would not be read back as a token like the others")
        rows.append(cells)
    return rows


def _conll(tokens: Sequence[Any], labels: Sequence[Any], number: int) -> list[str]:
    return list(map(TAB.join, _table_rows(tokens, labels)))


def _csv(separator: str, tokens: Sequence[Any], labels: Sequence[Any], number: int) -> list[str]:
    rows = [[str(number), *cells] for cells in _table_rows(tokens, labels)]
    if rows and number == 1:
        further = [f"column{position}" for position in range(1, len(rows[0]) - 2)]
        rows.insert(0, ["sequence", "token", *further, "label"])
    return list(map(Dialect(separator, quoted=True).join, rows))


def _conllu(tokens: Sequence[Any], labels: Sequence[Any], number: int) -> list[str]:
    lines = []
    for position, (token, label) in enumerate(zip(tokens, labels, strict=True), 1):
        inputs = token if isinstance(token, list | tuple) else [token]
        if len(inputs) != 1:
            raise BadRecord(f"{token!r} has several columns, and only the form is written")
        if label == UNSET:
            raise BadRecord("the label '_' would be read back as no label")
        cells = dict.fromkeys(FIELDS, UNSET) | {"id": str(position), "form": inputs[0]}
        if label is not None:
            cells["upos"] = _label_text(label)
        _check_cells(list(cells.values()))
        lines.append(TAB.join(cells.values()))
    return lines


def _crfsuite(tokens: Sequence[Any], labels: Sequence[Any], number: int) -> list[str]:
    lines = []
    for token, label in zip(tokens, labels, strict=True):
        if not isinstance(token, Mapping | list | tuple):
            raise BadRecord(f"{token!r} is neither a dict nor a list of attribute names")
        items = token.items() if isinstance(token, Mapping) else [(name, 1) for name in token]
        cells = [_attribute(name, value) for name, value in items]
        if label is None and not cells:
            raise BadRecord("a token with neither label nor attributes would be a blank line")
        first = "" if label is None else escape(_label_text(label))
        lines.append(first + TAB + TAB.join(cells))
    return lines


def _jsonl(tokens: Sequence[Any], labels: Sequence[Any], number: int) -> list[str]:
    entry = {"tokens": list(tokens), "labels": list(labels)}
    try:
        return [json.dumps(entry, ensure_ascii=False, allow_nan=False, default=_plain)]
    except (TypeError, ValueError) as error:
        raise BadRecord(str(error)) from None


def _references(tokens: Sequence[Any], labels: Sequence[Any], number: int) -> list[str]:
    record, tagging = _fields(tokens, labels)
    for name in tagging.labels:
        if not references.is_name(name):
            raise BadRecord(f"{name!r} cannot be the name of a tag")
    return [references.mark_up(record, tagging, bare=None)]


def _xml(tokens: Sequence[Any], labels: Sequence[Any], number: int) -> list[str]:
    record, tagging = _fields(tokens, labels)
    if "" in tagging.labels or any(map(_NOT_IN_XML.search, (*tokens, *tagging.labels))):
        raise BadRecord("XML cannot hold an empty label or a control character")
    return [xml_fields.mark_up("sequence", {}, record, tagging, bare=None)] if tokens else []


def _fields(tokens: Sequence[Any], labels: Sequence[Any]) -> tuple[TokenRecord, Tagging]:
    for token in tokens:
        if not isinstance(token, str) or token.split() != [token]:
            raise BadRecord(f"{token!r} is not a word without white space")
    if UNKNOWN_LABEL in labels:
        raise BadRecord(f"the label {UNKNOWN_LABEL!r} would be read back as no label")
    names = [UNKNOWN_LABEL if label is None else _label_text(label) for label in labels]
    return TokenRecord(0, [], list(tokens)), Tagging(names)


def _label_text(label: Any) -> str:
    if label is None or isinstance(label, set | frozenset):
        raise BadRecord(f"the label {label!r} needs a format with partial labels, such as jsonl")
    return str(label)


def _check_cells(cells: list[Any]) -> None:
    for cell in cells:
        if not isinstance(cell, str) or not cell or TAB in cell or cell != cell.strip(" "):
            raise BadRecord(f"{cell!r} cannot be a column")


def _attribute(name: str, value: Any) -> str:
    if isinstance(value, str):
        return escape(f"{name}:{value}")
    if not isinstance(value, Real) or not math.isfinite(value):
        raise BadRecord(f"the value of {name!r} must be a string or a finite number: {value!r}")
    return escape(name) if value == 1 else f"{escape(name)}:{float(value)!r}"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    raise TypeError(f"JSON cannot hold {value!r:.80}")


WRITERS = {
    "conll": Writer(_conll, after_each=("",)),
    "csv": Writer(partial(_csv, ",")),
    "tsv": Writer(partial(_csv, TAB)),
    "conllu": Writer(_conllu, after_each=("",)),
    "references": Writer(_references),
    "xml": Writer(_xml, opening=(xml_fields.PROLOGUE, "<dataset>"), closing=("</dataset>",)),
    "crfsuite": Writer(_crfsuite, after_each=("",)),
    "jsonl": Writer(_jsonl),
}
