"""Texts to tag, in one column of a table."""

from collections.abc import Iterator

from structseq._util.errors import FormatError
from structseq.formats.io.source import Source
from structseq.formats.spans.entry import Entry, SpanReading
from structseq.formats.tokens.base import Column, Options
from structseq.formats.tokens.conll import open_table

SHEET_FORMATS = "csv", "tsv", "xlsx"


def sheet_format(source: Source) -> str | None:
    """The one of `SHEET_FORMATS` that the file's name gives."""
    name = source.suffix.removeprefix(".")
    return name if name in SHEET_FORMATS else None


def read_column(
    source: Source, format: str, column: Column | None, reading: SpanReading
) -> Iterator[Entry]:
    """An entry for each row. Under a header, the row's other cells are kept as its fields."""
    if column is None:
        raise FormatError(
            f"{source.name} is read as a table. Name the column of its texts with --columns, or "
            "give --format=text if each line is a text."
        )
    table = open_table(source, Options(format=format, columns=[column]))
    table.has_comments = False  # a text may begin with #, as "#14 High St" does
    position = table.column(column)
    for line, cells in table.rows(reading.skipped if reading.skip_bad else None):
        fields = dict(zip(table.header or (), cells, strict=False))
        if table.header:
            del fields[table.header[position]]
        yield Entry(cells[position], f"{source.name}, line {line}", fields=fields)
