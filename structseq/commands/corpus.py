"""The files that a tagger is trained on, as one corpus that is never held as Python objects."""

import argparse
import glob
import os
import sys
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from structseq._util.errors import FormatError
from structseq.commands.inputs import reading_options
from structseq.data.packed import PackedSequences
from structseq.data.streams import LabelledStream, Pair
from structseq.formats.base import Format, Layout, Options, Record, pick
from structseq.formats.conll import Conll
from structseq.formats.labelled import Labelled, Reading
from structseq.formats.layout import layout_of, reader_like
from structseq.formats.recognition import open_reader
from structseq.formats.source import Source, open_source


def expand_patterns(names: list[str]) -> list[str]:
    """The files for some names. One such as `parts/*.conll` stands for its matches, sorted."""
    paths = []
    for name in names:
        if os.path.lexists(name) or glob.escape(name) == name:
            paths.append(name)
        elif matches := sorted(glob.glob(name, recursive=True)):
            paths += matches
        else:
            raise ValueError(f"no file matches {name}. Check the pattern.")
    if paths.count("-") > 1:
        raise ValueError("standard input can be read only once")
    return paths


@dataclass(frozen=True)
class Manner:
    """How to read a file: as the options say, and otherwise as any first file was read."""

    options: Options
    skip_bad: bool
    first_layout: Layout | None = None
    first_labels: tuple[Any, ...] = ()

    def reader(self, source: Source) -> Format:
        layout = self.first_layout
        if layout is None:
            return open_reader(source, self.options)
        n_inputs = len(layout["columns"] or ()) or 1
        return reader_like(
            layout, source, self.options, n_inputs=n_inputs, labels=self.first_labels
        )

    def reading(self, source: Source) -> Reading:
        """A pass over the file. Only a first file's labels are doubted."""
        doubting = self.first_layout is None
        return Reading(self.reader(source), source, self.skip_bad, doubting=doubting, checked=True)


@dataclass(frozen=True)
class _File:
    """A file that has been checked here, for a worker to read again."""

    name: str
    path: str
    encoding: str | None
    manner: Manner
    n_tokens: int
    columns: list[int] | None = None  # the positions within a token that are kept

    def __iter__(self) -> Iterator[Pair]:
        n_tokens = 0
        with open_source(self.path, self.encoding) as source:
            skipped: list[str] | None = [] if self.manner.skip_bad else None
            for record in self.manner.reader(source).records(source, skipped):
                if record.is_sequence:
                    n_tokens += len(record.tokens)
                    yield _picked(self.columns, record.tokens), record.labels
        if n_tokens != self.n_tokens:
            raise FormatError(
                f"a worker finds {n_tokens:,} tokens in {self.path}, and this machine found "
                f"{self.n_tokens:,}. Every worker must see the same files, unchanged."
            )


class Corpus:
    """It takes in each file once. Its sequences then wait in a temporary file.

    Attributes:
        manner: How to read the next file.
        labels: How many tokens have each label.
    """

    def __init__(self, args: argparse.Namespace) -> None:
        self.manner = Manner(reading_options(args), args.skip_bad)
        self.labels = Counter[Any]()
        self._args = args
        self._X, self._y = PackedSequences(), PackedSequences()
        self._weights: array[float] | None = None
        self._files: list[_File | None] = []  # None for what cannot be read twice
        self._first: Reading | None = None
        self._constants: set[tuple[int, str]] = set()  # a column, and the one value that it has

    @property
    def first(self) -> Reading:
        assert self._first is not None
        return self._first

    def add(self, reading: Reading, records: Iterable[Record]) -> None:
        """Take in all the records of a reading, which was made in the present `manner`."""
        for record in records:
            self._add_record(record)
        census, path = reading.census, reading.source.path
        self.labels += census.labels
        if path is not None and os.path.isfile(path) and not path.startswith("/dev/"):
            where = os.path.abspath(path)
            self._files.append(
                _File(path, where, self._args.encoding, self.manner, census.n_tokens)
            )
        else:
            self._files.append(None)
        if self._first is None:
            self._first, self._constants = reading, constant_columns(reading)
            self._follow_first()
        self._constants &= constant_columns(reading)

    def finish(self) -> Labelled:
        """All the sequences, without the columns that say nothing. Add no file after this."""
        reader = self.first.reader
        columns = drop_columns(reader, self._constants, self._args)
        if columns is not None:
            self._X.convert = partial(_picked, columns)
            self._files = [file and replace(file, columns=columns) for file in self._files]
            self._follow_first()
        weights = None if self._weights is None else self._weights.tolist()
        X: Any = self._X  # as good as a list, for reading
        y: Any = self._y
        return Labelled(X, y, reader.name, [], weights=weights)

    def for_workers(self) -> LabelledStream | None:
        """The files themselves, if other processes can read them."""
        files = [file for file in self._files if file is not None]
        return LabelledStream(files) if len(files) == len(self._files) else None

    def _add_record(self, record: Record) -> None:
        if record.weight is not None and self._weights is None:
            self._weights = array("d", [1.0]) * len(self._X)
        if self._weights is not None:
            self._weights.append(1.0 if record.weight is None else record.weight)
        self._X.append(record.tokens)
        # Equal labels become one object, and are so again when they are unpacked.
        self._y.append([sys.intern(each) if type(each) is str else each for each in record.labels])

    def _follow_first(self) -> None:
        layout = layout_of(self.first.reader)
        self.manner = replace(self.manner, first_layout=layout, first_labels=tuple(self.labels))


def constant_columns(reading: Reading) -> set[tuple[int, str]]:
    """The positions within a token that always held the same, each with that value."""
    first = reading.census.first
    assert first is not None  # a file without labelled tokens has been refused
    return {(position, first.tokens[0][position]) for position in reading.census.constant_columns}


def drop_columns(
    reader: Format, constants: set[tuple[int, str]], args: argparse.Namespace
) -> list[int] | None:
    """Fillers such as `-X-` say nothing, and a model that took them could not tag text.

    Returns the positions that are kept, or None if all are.
    """
    is_chosen = args.columns or getattr(args, "template", None)
    if is_chosen or not constants or not isinstance(reader, Conll):
        return None
    kept = [n for n in range(len(reader.roles.inputs)) if n not in dict(constants)]
    if not kept:
        return None
    reader.roles.inputs = [reader.roles.inputs[n] for n in kept]
    return kept


def _picked(columns: list[int] | None, tokens: list[Any]) -> list[Any]:
    return tokens if columns is None else [pick(token, columns) for token in tokens]
