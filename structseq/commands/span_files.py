"""Reading files of raw text, with or without spans, as a command's options say."""

import argparse
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from structseq._util.errors import FormatError, InputError
from structseq.commands.output import (
    report_skipped,
    report_warnings,
)
from structseq.commands.summary import Summary
from structseq.data.findings import Findings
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


class SpanFiles:
    """Reads files of spans to train on or to score, and texts to tag."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args

    def new_reading(self, texts_only: bool = False) -> SpanReading:
        args = self.args
        if args.columns and len(args.columns) > 1:
            raise InputError("for text with spans, --columns names one key: the text's")
        return SpanReading(
            encoding=args.encoding,
            skip_bad=args.skip_bad,
            text_key=str(args.columns[0]) if args.columns else None,
            spans_key=None if args.label is None else str(args.label),
            texts_only=texts_only,
        )

    def format_of(self, source: Source) -> str | None:
        if self.args.format:
            return self.args.format
        if source.path and is_brat(source.path):
            return "brat"
        if len(self.args.columns or ()) > 1:
            return None
        return recognise_spans(source, self.new_reading())

    def for_training(self, source: Source) -> tuple[Annotated, Summary]:
        """The file, and its summary, which says what does not fit the tokens."""
        from structseq.encoding.tokenizer import Tokenizer

        tokenizer = Tokenizer(self.args.tokenizer or "words")
        data, misfits = self._read(source), Findings()
        labels = Counter(label for spans in data.spans for _, _, label in spans)
        is_one_of_several = bool(getattr(self.args, "more_files", None))
        if not labels and not is_one_of_several:
            raise FormatError(
                f"{source.name}, read as {data.format}, has no spans. If they are under an unusual "
                "key, name it with --label."
            )
        summary = Summary(source.name, data.format, len(data.texts), labels=labels)
        for text, spans, places in zip(data.texts, data.spans, data._span_places, strict=True):
            document = tokenizer.split(text)
            alignment = document.align(spans)
            summary.tokens += len(document)
            summary.unlabelled += alignment.tags.count(None)
            for number, oddity in alignment.misfits:
                misfits.add(oddity, places[number])
            if not summary.first:
                tags = (tag or "" for tag in alignment.tags)
                summary.first = list(zip(document.words(), tags, strict=True))
        summary.warnings, summary.skipped = data.warnings + misfits.messages(), data.skipped
        summary.layout = {"tokenizer": tokenizer.rule}
        return data, summary

    def for_scoring(self, source: Source) -> Annotated:
        data = self._read(source)
        report_skipped(data.skipped)
        report_warnings(data.warnings)
        return data

    def texts(self, source: Source, reading: SpanReading) -> Iterator[Entry]:
        """The texts to tag: those of a file of spans or a table, a line each, or a document."""
        start = source
        if source.interactive:  # a second line may wait for the answer to the first
            start = Source(islice(source.peek(), 1), source.name, source.path)
        (column,) = self.args.columns or [None]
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

    def _read(self, source: Source) -> Annotated:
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
