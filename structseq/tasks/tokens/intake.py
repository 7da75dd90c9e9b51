"""One file of labelled tokens, as it is read here or by a worker of a cluster."""

import sys
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from structseq._util.errors import FormatError
from structseq.data.findings import Findings
from structseq.data.packed import PackedSequences
from structseq.data.streams import Pair
from structseq.formats.detect.layout import reader_like
from structseq.formats.detect.recognition import open_reader
from structseq.formats.io.source import Source, open_source
from structseq.formats.tokens import base
from structseq.formats.tokens.base import Format, Layout, Record, pick
from structseq.formats.tokens.conll import Conll
from structseq.formats.tokens.labelled import Reading
from structseq.tasks.options import Options
from structseq.tasks.summary import Summary

_TOKENS_SHOWN = 1_000


@dataclass(frozen=True)
class Manner:
    """How to read a file: as the options say, and otherwise as any first file was read."""

    options: base.Options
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


class Intake(NamedTuple):
    """What one pass over a file has shown."""

    summary: Summary
    constants: set[tuple[int, str]]  # as `constant_columns` gives them
    weights: "array[float] | None"  # of the sequences, if it gives any


@dataclass(frozen=True)
class File:
    """A file for a worker to read. Iterating gives the pairs of one that has been checked."""

    name: str
    path: str
    encoding: str | None
    manner: Manner
    n_tokens: int = 0  # that the check found
    columns: list[int] | None = None  # the positions within a token that are kept

    def check(self) -> tuple[Intake, PackedSequences, PackedSequences]:
        """What it shows, its tokens and its labels."""
        X, y = PackedSequences(), PackedSequences()
        with open_source(self.path, self.encoding) as source:
            source.name = self.name
            reading = self.manner.reading(source)
            return take_in(reading, reading, X, y), X, y

    def __iter__(self) -> Iterator[Pair]:
        n_tokens = 0
        with open_source(self.path, self.encoding) as source:
            skipped: list[str] | None = [] if self.manner.skip_bad else None
            for record in self.manner.reader(source).records(source, skipped):
                if record.is_sequence:
                    n_tokens += len(record.tokens)
                    yield picked(self.columns, record.tokens), record.labels
        if n_tokens != self.n_tokens:
            raise FormatError(
                f"a worker finds {n_tokens:,} tokens in {self.path}, which had {self.n_tokens:,}. "
                "Every worker must see the same files, unchanged."
            )


def take_in(
    reading: Reading, records: Iterable[Record], X: PackedSequences, y: PackedSequences
) -> Intake:
    """Add all the records of a reading to X and y."""
    weights, is_weighted = array("d"), False
    for record in records:
        X.append(record.tokens)
        # Equal labels become one object, and are so again when they are unpacked.
        y.append([sys.intern(each) if type(each) is str else each for each in record.labels])
        weights.append(1.0 if record.weight is None else record.weight)
        is_weighted |= record.weight is not None
    return Intake(summarise(reading), constant_columns(reading), weights if is_weighted else None)


def constant_columns(reading: Reading) -> set[tuple[int, str]]:
    """The positions within a token that always held the same, each with that value."""
    first = reading.census.first
    assert first is not None  # a file without labelled tokens has been refused
    return {(position, first.tokens[0][position]) for position in reading.census.constant_columns}


def drop_columns(
    reader: Format, constants: set[tuple[int, str]], options: Options
) -> list[int] | None:
    """Fillers such as `-X-` say nothing, and a model that took them could not tag text.

    Returns the positions that are kept, or None if all are.
    """
    is_chosen = options.columns or options.template
    are_attributes = options.features == "none"  # and then one is a bias
    if is_chosen or are_attributes or not constants or not isinstance(reader, Conll):
        return None
    kept = [n for n in range(len(reader.roles.inputs)) if n not in dict(constants)]
    if not kept:
        return None
    reader.roles.inputs = [reader.roles.inputs[n] for n in kept]
    return kept


def picked(columns: list[int] | None, tokens: list[Any]) -> list[Any]:
    return tokens if columns is None else [pick(token, columns) for token in tokens]


def summarise(reading: Reading) -> Summary:
    census, first = reading.census, reading.census.first
    assert first is not None
    shown = zip(first.tokens[:_TOKENS_SHOWN], first.labels, strict=False)
    findings = Findings()
    findings.skipped += reading.skipped
    for warning in census.warnings():
        findings.warn(warning)
    return Summary(
        name=census.name,
        format=reading.reader.name,
        sequences=census.n_sequences,
        tokens=census.n_tokens,
        unlabelled=census.n_unlabelled,
        labels=census.labels,
        findings=findings,
        layout=reading.reader.describe(),
        first=[(_as_text(token), "(none)" if label is None else label) for token, label in shown],
    )


def _as_text(token: Any) -> str:
    return token if isinstance(token, str) else " | ".join(token)
