"""Reading and writing whole files of labelled sequences."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from structseq._util.errors import FormatError, InputError
from structseq._util.files import PathLike, atomic_write
from structseq.formats.detect.recognition import make_format, open_reader
from structseq.formats.io.faults import check_skipped
from structseq.formats.io.source import Source, open_source
from structseq.formats.tokens.base import BadRecord, Column, Format, Options, Record
from structseq.formats.tokens.census import Census

Sequences = Iterable[Sequence[Any]]

_MANY_LINES = 20


@dataclass
class Labelled:
    """The sequences of a file. It unpacks as `X, y`.

    Attributes:
        skipped: A message for each record that `skip_bad` left out.
        warnings: What looks wrong, such as a stray label, or what had to be assumed.
        weights: A `sample_weight` for each sequence if the file gives any, and else None.
    """

    X: list[list[Any]] = field(repr=False)
    y: list[list[Any]] = field(repr=False)
    format: str
    skipped: list[str]
    warnings: Sequence[str] = ()
    weights: list[float] | None = field(default=None, repr=False)

    def __iter__(self) -> Iterator[list[list[Any]]]:
        return iter((self.X, self.y))


class Reading:
    """One pass over a file. Iterating streams its sequences, and `census` counts them.

    Args:
        doubting: Refuse labels that seem to be words, as soon as that shows.
        checked: At the end, refuse a file that has no labels.
    """

    def __init__(
        self, reader: Format, source: Source, skip_bad: bool, doubting: bool, checked: bool
    ) -> None:
        self.reader = reader
        self.source = source
        self.census = Census(source.name, reader)
        self.skipped: list[str] = []
        self._skip_bad = skip_bad
        self._doubting = doubting
        self._checked = checked

    def __iter__(self) -> Iterator[Record]:
        census, is_judged = self.census, False
        for record in self.reader.records(self.source, self.skipped if self._skip_bad else None):
            if record.is_sequence:
                census.add(record)
                if not is_judged and census.has_enough_to_judge:
                    self._refuse_doubt()
                    is_judged = True
                yield record
        self._check_whole()
        self._refuse_doubt()

    def collect(self, records: Iterable[Record] | None = None) -> Labelled:
        """All of the file, or these records of it."""
        X, y, weights = [], [], []
        for record in self if records is None else records:
            X.append(record.tokens)
            y.append(record.labels)
            weights.append(record.weight)
        data = Labelled(X, y, self.reader.name, self.skipped, self.census.warnings())
        if any(weight is not None for weight in weights):
            data.weights = [1.0 if weight is None else weight for weight in weights]
        return data

    def _refuse_doubt(self) -> None:
        if self._doubting and (doubt := self.census.doubt()):
            raise FormatError(doubt)

    def _check_whole(self) -> None:
        name, census = self.source.name, self.census
        lost_most = self.reader.n_skipped_lines > max(census.n_tokens, _MANY_LINES)
        check_skipped(name, self.skipped, census.n_sequences, lost_most)
        if self._checked and not census.labels.keys() - {"_"}:
            raise FormatError(
                f"{name}, read as {self.reader.name}, has no labelled tokens. Check the file, "
                "or give --format or --label."
            )


def read_labelled(
    path: PathLike,
    format: str | None = None,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
    columns: Sequence[Column] | None = None,
    label: Column | None = None,
    separator: str | None = None,
    sequence: Column | None = None,
    label_names: Sequence[str] | None = None,
) -> Labelled:
    """Read tokens and their labels. A token is a string, or a list of them for several columns.

    The file may be gzipped. If it can be read in two ways, `FormatError` names the argument that
    settles it.

    Args:
        format: "conll", "csv", "tsv", "xlsx", "conllu", "references", "xml", "crfsuite" or
            "jsonl". By default, recognised from the first rows.
        encoding: By default UTF-8, with or without a byte-order mark.
        skip_bad: Leave out faulty sequences and list them in `skipped`, rather than raise
            `FormatError`. If over a quarter are faulty, the file is still refused.
        columns, label: Which columns are the input and which the label: numbers from 0, names in
            a header or in CoNLL-U, or keys in JSON Lines. "misc.name" is a key inside a CoNLL-U
            cell, and "upos+feats" joins two columns. Of nested tags, the label is the "outer"
            one, the "inner" one or their "path".
        separator: Between a table's columns: "tab", "space" or one character.
        sequence: The column whose value groups a table's rows into sequences.
        label_names: Names for the labels 0, 1, 2 and so on.
    """
    options = Options(format, columns, label, separator, sequence, label_names)
    with open_source(path, encoding) as source, _without_collecting_garbage():
        reader = open_reader(source, options)
        return Reading(reader, source, skip_bad, doubting=format is None, checked=False).collect()


@contextmanager
def _without_collecting_garbage() -> Iterator[None]:
    """Python would search the growing lists for cycles again and again, and they have none."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def write_labelled(path: PathLike, X: Sequences, y: Sequences, format: str) -> None:
    """Write UTF-8 that reads back the same, or raise `ValueError` and leave `path` as it was.

    Only "jsonl" keeps integer labels apart from strings. "xlsx" cannot be written.
    """
    writer = make_format(format, Options())
    X, y = list(X), list(y)
    if len(X) != len(y):
        raise InputError(f"X has {len(X)} sequences and y has {len(y)}")
    with atomic_write(path) as file:
        file.write(_as_text(writer.opening()).encode())
        for number, (tokens, labels) in enumerate(zip(X, y, strict=True)):
            try:
                text = _render(writer, tokens, labels)
                if number == len(X) - 1:
                    writer.check_written()
            except BadRecord as fault:
                raise InputError(
                    f"sequence {number} cannot be written as {format}: {fault.problem}"
                ) from None
            if number == 0 and text.startswith("\ufeff"):
                text = "\ufeff" + text  # a reader takes the first for a byte-order mark
            file.write(text.encode())
        file.write(_as_text(writer.closing()).encode())


def _render(writer: Format, tokens: Sequence[Any], labels: Sequence[Any]) -> str:
    if isinstance(tokens, str) or isinstance(labels, str):
        raise BadRecord("X and y must hold a list for each sequence, not a string")
    if len(tokens) != len(labels):
        raise BadRecord(f"it has {len(tokens)} tokens and {len(labels)} labels")
    lines = writer.render(tokens, labels)
    if not any(lines):
        raise BadRecord("it is empty")
    if any(character in line for line in lines for character in "\n\r\0"):
        raise BadRecord("it holds a line break or a NUL character")
    return _as_text(lines if writer.one_line_each else [*lines, ""])


def _as_text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
