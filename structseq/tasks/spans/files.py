"""Reading files of raw text, with or without spans, as the options say."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from structseq._util.errors import FormatError, InputError
from structseq.formats.io.source import Source
from structseq.formats.spans.brat import read_brat, whole_text
from structseq.formats.spans.entry import Entry, SpanReading
from structseq.formats.spans.reading import (
    SPAN_FORMATS,
    Annotated,
    collect,
    is_brat,
    read_entries,
    recognise_spans,
)
from structseq.formats.spans.table import SHEET_FORMATS, read_column, sheet_format
from structseq.tasks.options import Options


class SpanFiles:
    """Reads files of spans to train on or to score, and texts to tag."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def new_reading(self, texts_only: bool = False) -> SpanReading:
        options = self.options
        if options.columns and len(options.columns) > 1:
            raise InputError("for text with spans, --columns names one key: the text's")
        return SpanReading(
            encoding=options.encoding,
            skip_bad=options.skip_bad,
            text_key=str(options.columns[0]) if options.columns else None,
            spans_key=None if options.label is None else str(options.label),
            texts_only=texts_only,
        )

    def format_of(self, source: Source) -> str | None:
        if self.options.format:
            return self.options.format
        if source.path and is_brat(source.path):
            return "brat"
        if len(self.options.columns or ()) > 1:
            return None
        return recognise_spans(source, self.new_reading())

    def texts(self, source: Source, reading: SpanReading) -> Iterator[Entry]:
        """The texts to tag: those of a file of spans or a table, a line each, or a document."""
        start = source
        if source.interactive:  # a second line may wait for the answer to the first
            start = Source(islice(source.peek(), 1), source.name, source.path)
        column = self.options.columns[0] if self.options.columns else None
        usual = "text" if column is None else "spans"  # a key is of no use in plain text
        format = self.format_of(start) or sheet_format(source) or usual
        if format in SHEET_FORMATS:
            return read_column(source, format, column, reading)
        if format == "text":
            return (Entry(line, source.name) for line in source)
        if format == "document":
            if source.path is None or source.pipe is not None:
                raise InputError("--format=document needs a file, and not a pipe")
            path = Path(source.path)
            return iter([Entry(whole_text(path, reading.encoding), source.name, name=path.stem)])
        if format not in SPAN_FORMATS:
            raise InputError(f"spans are found in raw text, and not in the {format} format")
        return self._entries(source, format, reading)

    def read(self, source: Source) -> Annotated:
        format, reading = self.format_of(source), self.new_reading()
        if format not in SPAN_FORMATS:
            raise FormatError(
                f"{source.name} does not read as text with spans: JSON, PubTator or a brat folder. "
                "If it is one of these, give --format."
            )
        data = collect(self._entries(source, format, reading), format, source.name, reading)
        if not data.texts:
            problems = " ".join([*data.warnings, *data.skipped[:1]])
            raise FormatError(f"{source.name}, read as {format}, has no texts. {problems}".strip())
        return data

    def _entries(self, source: Source, format: str, reading: SpanReading) -> Iterator[Entry]:
        if (format == "brat") != is_brat(source.path or ""):
            raise InputError(f"{source.name}: brat's format is a folder, and no other format is")
        if format == "brat":
            return read_brat(Path(source.name), reading)
        return read_entries(source, format, reading)
