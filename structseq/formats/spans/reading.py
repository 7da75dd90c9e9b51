"""Reading whole files of text with spans: detect, parse, check the offsets, and merge."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from structseq._util.checks import check_choice
from structseq._util.errors import FormatError, InputError
from structseq._util.files import PathLike
from structseq._util.memory import seldom_collecting
from structseq.data.document import GivenSpan
from structseq.data.findings import BadRecord, Findings, WarningKind
from structseq.formats.detect.offsets import detect_offsets, other_counting
from structseq.formats.detect.spans import (
    detect_layer,
    detect_span_keys,
    has_spans_in_cells,
    recognise_format,
)
from structseq.formats.io.source import Source, head, open_source
from structseq.formats.options import ReadOptions
from structseq.formats.spans import label_studio, records
from structseq.formats.spans.brat import TRIGGERS, read_brat
from structseq.formats.spans.entry import Entry, Json, as_id, check_size
from structseq.formats.spans.merging import Readings, majority, readings_by_text
from structseq.formats.spans.offsets import (
    COUNTINGS,
    MISQUOTED,
    counting_words,
    spans_of_entry,
)
from structseq.formats.spans.pubtator import read_pubtator
from structseq.formats.spans.renaming import rename_labels
from structseq.formats.spans.span_lists import from_cell
from structseq.formats.spans.span_rows import find_span_rows, placed_texts
from structseq.formats.spans.unannotated import annotated, refuse_unlikely_gaps
from structseq.formats.spans.webanno import read_webanno
from structseq.schema.spans import SpanSchema

SPAN_FORMATS = "spans", "label-studio", "pubtator", "brat", "webanno"

_FEW_MISQUOTED = 10
_EACH_FILE = "file"  # the value of --annotator that is no key


@dataclass
class Annotated:
    """The texts of a file and their spans. It unpacks as `texts, spans`.

    Attributes:
        spans: For each text, a list of `(start, end, label)`, in the order of the text.
        warnings: A message for each kind of doubt, with its count and its first places.
        skipped: A message for each record that `skip_bad` left out.
    """

    texts: list[str] = field(repr=False)
    spans: list[list[GivenSpan]] = field(repr=False)
    format: str
    warnings: list[str]
    skipped: list[str]

    def __iter__(self) -> Iterator[list[Any]]:
        return iter((self.texts, self.spans))


class SpanFile(NamedTuple):
    """One file's entries, with their spans checked, before any is left out or merged."""

    name: str
    schema: SpanSchema
    entries: list[Entry]


def read_spans(
    path: PathLike,
    format: str | None = None,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
    text: str | None = None,
    label: str | None = None,
    offsets: str | None = None,
    unannotated: str | None = None,
    map: Mapping[str, str] | None = None,
) -> Annotated:
    """Read texts, and for each a list of `(start, end, label)` whose offsets index the string.

    Whatever is left out, converted or doubtful gives a warning that names its line.

    Args:
        path: A file, brat's folder, a pandas frame or a list of records.
        format: "spans" (JSON as doccano, Prodigy, Argilla, Dataturks and spaCy's users write it),
            "label-studio", "pubtator", "webanno" or "brat". By default, recognised.
        encoding: By default UTF-8, with or without a byte-order mark.
        skip_bad: Leave out faulty texts and list them in `skipped`, rather than raise
            `FormatError`.
        text, label: In JSON, the keys of the text and of its spans, if they are unusual. In Label
            Studio's, the key in `data`, and the `from_name` of the spans to read.
        offsets: What they count: "characters", "utf-16" or "bytes". By default, detected.
        unannotated: "skip" if texts without spans were never looked at, or "empty" if they have
            none.
        map: A new name for each label that is to be renamed or merged.
    """
    if format is not None:
        check_choice("format", format, SPAN_FORMATS)
    options = ReadOptions(
        format=format,
        encoding=encoding,
        columns=None if text is None else [text],
        label=label,
        offsets=offsets,
        unannotated=unannotated,
        map=map,
    )
    findings = Findings(skip_bad)
    is_folder = isinstance(path, str | os.PathLike) and os.path.isdir(path)
    folder = nullcontext(Source([], str(path), str(path)))
    with folder if is_folder else open_source(path, encoding) as source:
        schema, entries = read_annotated(source, options, None, findings)
    findings.report()
    texts, spans = [entry.text for entry in entries], [list(entry.spans) for entry in entries]
    return Annotated(texts, spans, str(schema.format), findings.messages(), findings.skipped)


@seldom_collecting()
def read_annotated(
    source: Source, options: ReadOptions, like: SpanSchema | None, findings: Findings
) -> tuple[SpanSchema, list[Entry]]:
    """A file's schema, and an entry for each of its annotated texts."""
    file = read_file(source, options, like, findings)
    return file.schema, majority(merge_files([file], options, findings), findings)


def is_table_of_spans(source: Source, options: ReadOptions) -> bool:
    """Whether a file has a text in each row, with the list of its spans or with one of them."""
    return has_spans_in_cells(source) or find_span_rows(source, options) is not None


def asked_keys(options: ReadOptions) -> SpanSchema:
    """What the options say of a file's format and keys."""
    if options.columns and len(options.columns) > 1:
        raise InputError("for text with spans, --columns names one key: the text's")
    return SpanSchema(
        format=options.format,
        text_key=str(options.columns[0]) if options.columns else None,
        spans_key=None if options.label is None else str(options.label),
    )


@seldom_collecting()
def read_file(
    source: Source, options: ReadOptions, like: SpanSchema | None, findings: Findings
) -> SpanFile:
    """Settle a file's schema from all of it, with `like` as a hint, and read it by that."""
    asked, own = asked_keys(options), Findings(findings.skip_bad)
    format = asked.format or recognise_format(source, asked.text_key, asked.spans_key)
    if format is None and all(row.lstrip().startswith(("{", "[")) for row in head(source)[:1]):
        format = "spans"  # faulty JSON is best explained by its reader
    if format in (None, "spans", "label-studio") and has_spans_in_cells(source):
        placed = records.placed_rows(source, options.separator, own)
        schema, entries = _read_records(placed, source.name, options, like, own)
    elif format in (None, "spans") and (found := find_span_rows(source, options)):
        table, columns = found
        placed = placed_texts(table, columns, options.annotator, own)
        named = replace(options, columns=[columns.text], label=columns.label)
        schema, entries = _read_records(placed, source.name, named, like, own)
    elif format in ("spans", "label-studio"):
        placed = records.placed_records(source, own)
        schema, entries = _read_records(placed, source.name, options, like, own)
    else:
        asked = replace(asked, format=format)
        schema, stream = open_other_format(source, asked, options, like, own)
        entries = list(stream)
    entries = list(_within_limits(entries, own))
    if options.annotator == _EACH_FILE:
        entries = [replace(entry, annotator=source.name) for entry in entries]
    if format == "brat":  # each document is a file, and may have been through another editor
        checked = [_checked([each], schema, options, None, own) for each in entries]
        entries = [entry for _, kept in checked for entry in kept]
    else:
        schema, entries = _checked(entries, schema, options, like, own)
    own.check_skipped(source.name, len(entries))
    _refuse_misquoted(source.name, entries, own)
    findings.extend(own)
    renamed = dict(options.map or (like.renamed if like else {}))
    outside = options.outside or (like.outside if like else None)
    return SpanFile(source.name, replace(schema, renamed=renamed, outside=outside), entries)


@seldom_collecting()
def merge_files(
    files: Sequence[SpanFile], options: ReadOptions, findings: Findings, known: Iterable[str] = ()
) -> list[Readings]:
    """The annotated texts of some files. Their labels are spelt as those that are `known`."""
    kept = [annotated(file.entries, options.unannotated, findings) for file in files]
    every = [entry for entries in kept for entry in entries]
    if options.unannotated is None:
        refuse_unlikely_gaps(every)
    rename_labels(every, files[0].schema, list(known), findings)
    return readings_by_text(kept, findings)


def open_other_format(
    source: Source,
    asked: SpanSchema,
    options: ReadOptions,
    like: SpanSchema | None,
    findings: Findings,
    labelled: bool = True,
) -> tuple[SpanSchema, Iterator[Entry]]:
    """The schema and the entries of a file whose format is not JSON."""
    format = asked.format
    if format not in SPAN_FORMATS:
        raise FormatError(
            f"{source.name} does not read as text with spans: JSON, PubTator, WebAnno TSV or a "
            "brat folder. If it is one of these, give --format."
        )
    if (format == "brat") != (source.is_folder or source.suffix == ".ann"):
        raise InputError(f"{source.name}: brat's format is a folder, and no other format is")
    if format == "webanno":
        layer = detect_layer(source, asked.spans_key, like) if labelled else None
        schema = SpanSchema(
            format=format, spans_key=layer, unit="characters", line_ends="as-written"
        )
        return schema, read_webanno(source, schema, findings)
    if asked.text_key or asked.spans_key not in (None, TRIGGERS if format == "brat" else None):
        raise InputError(f"the {format} format has no keys to choose from")
    if format == "pubtator":
        return asked, read_pubtator(source, findings)
    if like is not None and like.format == format:
        asked = replace(asked, spans_key=asked.spans_key or like.spans_key)
    return asked, read_brat(Path(source.name), asked, options.encoding, findings, labelled)


def _read_records(
    given: Iterable[tuple[str, Json]],
    name: str,
    options: ReadOptions,
    like: SpanSchema | None,
    findings: Findings,
) -> tuple[SpanSchema, list[Entry]]:
    placed = [(place, _as_held(record)) for place, record in given]
    schema = detect_span_keys([record for _, record in placed], name, asked_keys(options), like)
    who = None if options.annotator == _EACH_FILE else options.annotator
    if who is not None and not any(who in record for _, record in placed):
        raise FormatError(f"{name} has no key {who!r}, which --annotator names.")
    parse = label_studio.parse_task if schema.tool == "label-studio" else records.parse_record
    entries = []
    for place, record in placed:
        try:
            for entry in parse(record, place, schema, findings):
                entry.annotator = entry.annotator if who is None else as_id(record.get(who))
                entries.append(entry)
        except BadRecord as fault:
            findings.fault(fault.place or place, fault.problem)
    if schema.reads_predictions and any(entry.annotations for entry in entries):
        findings.warn(f"{name} has no annotations, so the spans to import are read instead.")
    return schema, entries


def _as_held(record: Json) -> Json:
    """With spans that were written as a string, and without tokens, which are most of Prodigy's."""
    return {
        key: value if key == "text" else from_cell(value)
        for key, value in record.items()
        if key != "tokens"
    }


def _within_limits(entries: list[Entry], findings: Findings) -> Iterator[Entry]:
    for entry in entries:
        try:
            check_size(entry)
            yield entry
        except BadRecord as fault:
            findings.fault(entry.place, fault.problem)


def _checked(
    entries: list[Entry],
    usual: SpanSchema,
    options: ReadOptions,
    like: SpanSchema | None,
    findings: Findings,
) -> tuple[SpanSchema, list[Entry]]:
    """The schema with its offsets settled, and the entries with their spans."""
    schema = usual
    if usual.unit is None:
        schema = detect_offsets(entries, usual, options.offsets, like)
    if options.offsets is None:
        for word in set(counting_words(schema)) - set(counting_words(usual)):
            things = f"Files whose offsets count {COUNTINGS[word][2]}"
            findings.add(WarningKind(things, "They are converted"), entries[0].place.split(", ")[0])
    kept = []
    for entry in entries:
        try:
            if other := other_counting(entry, schema):
                raise BadRecord(
                    f"this text's quotations fit --offsets={other}, and the file's others do not; "
                    "texts that count in different ways need files of their own"
                )
            entry.spans = spans_of_entry(entry, schema, findings)
            kept.append(entry)
        except BadRecord as fault:
            findings.fault(fault.place or entry.place, fault.problem)
    return schema, kept


def _refuse_misquoted(name: str, entries: list[Entry], findings: Findings) -> None:
    n_misquoted, n_spans = findings.counts[MISQUOTED], sum(len(entry.spans) for entry in entries)
    if n_misquoted > max(_FEW_MISQUOTED, n_spans / 2):
        raise FormatError(
            f"{name}: {n_misquoted:,} of {n_spans:,} spans disagree with their quoted text, as in "
            f"{findings.first_place(MISQUOTED)}. Were the texts changed after they were annotated?"
        )
