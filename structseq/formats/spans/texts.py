"""Texts to tag, as a stream: those of a file of spans or of a table, lines, or a document."""

from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from structseq._util.errors import FormatError, InputError
from structseq.data.findings import BadRecord, Findings
from structseq.formats.detect.spans import detect_span_keys, recognise_format
from structseq.formats.io.source import Source
from structseq.formats.io.table import Table
from structseq.formats.options import ReadOptions
from structseq.formats.spans import label_studio, records
from structseq.formats.spans.entry import Entry, with_fields
from structseq.formats.spans.reading import SPAN_FORMATS, asked_keys, open_other_format
from structseq.schema.dialect import BLANKS
from structseq.schema.spans import SpanSchema

SHEET_FORMATS = "csv", "tsv", "xlsx", "parquet"

_FIRST_RECORDS = 100  # by which the keys of a stream are settled


class Texts(NamedTuple):
    schema: SpanSchema
    entries: Iterator[Entry]


def open_texts(
    source: Source, options: ReadOptions, like: SpanSchema | None, findings: Findings
) -> Texts:
    """Each text with all else that its record holds, but for any annotations."""
    asked = asked_keys(options)
    format = format_of_texts(source, options, like)
    if format in SHEET_FORMATS:
        table, position = open_text_column(source, format, options, like)
        schema = SpanSchema(format=format, text_key=table.names[position] or None)
        return Texts(schema, _cells(table, position, findings))
    if format == "text":
        entries = (Entry(line, source.place(number)) for number, line in enumerate(source, 1))
        return Texts(SpanSchema(format=format), entries)
    if format == "document":
        name = Path(source.path).stem if source.path and source.pipe is None else None
        document = Entry(source.text(), source.name, name=name)
        return Texts(SpanSchema(format=format), iter([document]))
    if format in ("spans", "label-studio"):
        return _open_json(source, asked, like, findings)
    if format not in SPAN_FORMATS:
        raise InputError(f"spans are found in raw text, and not in the {format} format")
    asked = SpanSchema(format=format, text_key=asked.text_key)
    return Texts(*open_other_format(source, asked, options, like, findings, labelled=False))


def format_of_texts(source: Source, options: ReadOptions, like: SpanSchema | None) -> str:
    if options.format is not None:
        return options.format
    if source.format == "text":
        return "text"
    start = source
    if source.interactive:  # a second line may wait for the answer to the first
        start = Source(islice(source.peek(), 1), source.name, source.path)
    asked = asked_keys(options)
    found = recognise_format(start, asked.text_key, asked.spans_key)
    if found is None and like is not None and like.text_key and asked.text_key is None:
        found = recognise_format(start, like.text_key, None)
    if found is not None:
        return found
    if source.is_sheet:
        return source.format if source.format in SHEET_FORMATS else "csv"
    if source.suffix in (".csv", ".tsv"):
        return source.suffix.removeprefix(".")
    is_json = source.is_typed or source.suffix in (".json", ".jsonl") or asked.text_key
    return "spans" if is_json else "text"


def open_text_column(
    source: Source, format: str, options: ReadOptions, like: SpanSchema | None
) -> tuple[Table, int]:
    """A table, and the position of its texts."""
    column = options.columns[0] if options.columns else None
    usual = [like.text_key] if like and like.text_key else ["text"]
    separator = options.separator or ("tab" if format == "tsv" else None)
    names = usual if column is None else [column]
    table = Table(source, separator, names, exact=True)
    if separator is None and table.dialect.separator == BLANKS:  # one column, of several words
        table = Table(source, ",", names, exact=True)
    if column is not None:
        return table, table.column(column)
    # A name that training knew, or that of a list of records. In a file, "text" may be a headline.
    if usual[0] in table.names and (source.is_typed or usual != ["text"]):
        return table, table.names.index(usual[0])
    if source.header is not None and table.width == 1:
        return table, 0
    raise FormatError(
        f"{source.name} is read as a table. Name the column of its texts with --columns, or "
        "give --format=text if each line is a text."
    )


def _cells(table: Table, position: int, findings: Findings) -> Iterator[Entry]:
    """An entry for each row. Its other cells are fields, under their names or their numbers."""
    names = [name or f"column {number}" for number, name in enumerate(table.names)]
    del names[position]
    are_distinct = len(set(names)) == len(names)
    read = table.values if table.source.is_typed else table.rows
    for line, cells in read(findings):
        text = cells.pop(position)
        fields = dict(zip(names, cells, strict=True))
        if not are_distinct:
            fields = {}
            for name, cell in zip(names, cells, strict=True):
                fields = with_fields(fields, {name: cell})
        yield Entry("" if text is None else str(text), table.source.place(line), fields=fields)


def _open_json(
    source: Source, asked: SpanSchema, like: SpanSchema | None, findings: Findings
) -> Texts:
    placed = records.placed_records(source, findings)
    first = list(islice(placed, 1 if source.interactive else _FIRST_RECORDS))
    schema = detect_span_keys(
        [record for _, record in first], source.name, asked, like, labelled=False
    )
    parse = label_studio.parse_text if schema.tool == "label-studio" else records.parse_text

    def entries() -> Iterator[Entry]:
        for place, record in chain(first, placed):
            try:
                yield parse(record, place, schema)
            except BadRecord as fault:
                findings.fault(place, fault.problem)

    return Texts(schema, entries())
