"""Recognising and reading whole files of text with spans."""

import os
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from structseq._util.checks import check_choice
from structseq._util.errors import FormatError, InputError
from structseq._util.files import PathLike
from structseq.data.document import GivenSpan
from structseq.formats.io.faults import check_skipped
from structseq.formats.io.source import Source, open_source
from structseq.formats.spans.brat import read_brat
from structseq.formats.spans.entry import BadEntry, Entry, SpanReading
from structseq.formats.spans.json_file import holds_spans, read_json
from structseq.formats.spans.offsets import MISQUOTED, checked_spans
from structseq.formats.spans.pubtator import PASSAGE, read_pubtator
from structseq.formats.tokens.base import head

SPAN_FORMATS = "spans", "label-studio", "pubtator", "brat"

_FEW_MISQUOTED = 10


@dataclass
class Annotated:
    """The texts of a file and their spans. It unpacks as `texts, spans`.

    Attributes:
        spans: For each text, a list of `(start, end, label)`, in the order of the text.
        warnings: A message for each kind of oddity that was met, with its count and first places.
        skipped: A message for each record that `skip_bad` left out.
    """

    texts: list[str] = field(repr=False)
    spans: list[list[GivenSpan]] = field(repr=False)
    format: str
    warnings: list[str]
    skipped: list[str]
    _text_places: list[str] = field(default_factory=list, init=False, repr=False)
    _span_places: list[list[str]] = field(default_factory=list, init=False, repr=False)

    def __iter__(self) -> Iterator[list[Any]]:
        return iter((self.texts, self.spans))


def read_spans(
    path: PathLike,
    format: str | None = None,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
    text: str | None = None,
    label: str | None = None,
) -> Annotated:
    """Read texts, and for each a list of `(start, end, label)` whose offsets index the string.

    Whatever is left out, converted or doubtful gives a warning that names its line.

    Args:
        format: "spans" (JSON as doccano, Prodigy and spaCy's users write it), "label-studio",
            "pubtator", or "brat" for a folder or an .ann file. By default, recognised.
        encoding: By default UTF-8, with or without a byte-order mark.
        skip_bad: Leave out faulty texts and list them in `skipped`, rather than raise
            `FormatError`.
        text, label: In JSON, the keys of the text and of its spans, if they are unusual. In Label
            Studio's, the key in `data`, and the `from_name` of the spans to read.
    """
    if format is not None:
        check_choice("format", format, SPAN_FORMATS)
    reading = SpanReading(encoding, skip_bad, text_key=text, spans_key=label)
    if format == "brat" or (format is None and is_brat(path)):
        data = collect(read_brat(Path(path), reading), "brat", os.fspath(path), reading)
    else:
        with open_source(path, encoding) as source:
            format = format or recognise_spans(source, reading) or _assume_json(source)
            data = collect(read_entries(source, format, reading), format, source.name, reading)
    for message in data.warnings:
        warnings.warn(message, stacklevel=2)
    return data


def is_brat(path: PathLike) -> bool:
    return os.path.isdir(path) or Path(path).suffix == ".ann"


def recognise_spans(source: Source, reading: SpanReading) -> str | None:
    """The format of a file with raw text and spans; None for any other file."""
    rows = head(source)
    passage = PASSAGE.match(rows[0]) if rows else None
    if passage and passage[2] == "t" and len(passage[1].split()) == 1 and '"' not in passage[1]:
        return "pubtator"
    if not holds_spans(rows, reading.text_key, reading.spans_key):
        return None
    return "label-studio" if any('"from_name"' in row for row in rows) else "spans"


def read_entries(source: Source, format: str, reading: SpanReading) -> Iterator[Entry]:
    return (read_pubtator if format == "pubtator" else read_json)(source, reading)


def collect(entries: Iterable[Entry], format: str, name: str, reading: SpanReading) -> Annotated:
    """Check every entry's offsets, and gather them."""
    if format in ("brat", "pubtator") and (reading.text_key or reading.spans_key):
        raise InputError(f"the {format} format has no keys to choose from")
    data = Annotated([], [], format, [], reading.skipped)
    for entry in entries:
        try:
            places = checked_spans(entry, reading.findings)
        except BadEntry as fault:
            reading.fault(fault, entry.place)
            continue
        spans = sorted(places)
        data.texts.append(entry.text)
        data.spans.append(spans)
        data._text_places.append(entry.place)
        data._span_places.append([places[span] for span in spans])
    check_skipped(name, data.skipped, len(data.texts))
    data.warnings = reading.findings.messages()
    n_misquoted, n_spans = reading.findings.counts[MISQUOTED], sum(map(len, data.spans))
    if n_misquoted > max(_FEW_MISQUOTED, n_spans / 2):
        raise FormatError(
            f"{name}: {n_misquoted:,} of {n_spans:,} spans disagree with their quoted text, as in "
            f"{reading.findings.first_place(MISQUOTED)}. Were the texts changed after they were "
            "annotated, or is --encoding wrong?"
        )
    return data


def _assume_json(source: Source) -> str:
    """Faulty JSON is best explained by its reader."""
    rows = head(source)
    if rows and not rows[0].lstrip().startswith(("{", "[")):
        raise FormatError(
            f"{source.name} is neither JSON with spans nor PubTator. Files of tokens are read by "
            "read_labelled."
        )
    return "spans"
