"""What is written for each file."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from typing import Any, BinaryIO, ClassVar

from structseq._util.errors import InputError, UserError
from structseq.formats.io.parquet import rewrite_parquet
from structseq.formats.io.source import Source, open_source, suffix_of
from structseq.formats.spans.entry import Entry
from structseq.formats.spans.records import render_record
from structseq.formats.spans.texts import open_text_column
from structseq.tasks.base import Model
from structseq.tasks.options import Options
from structseq.tasks.registry import task_for_model
from structseq.tasks.spans.tagging import span_hint, span_model, tag_entries

_SUFFIXES = {"label-studio": ".json", "csv": ".csv", "csl-json": ".json", "bibtex": ".bib"}
_SPAN = {"start": 0, "end": 3, "label": "PER", "text": "Ivo", "confidence": 1.0}


class FileJob(ABC):
    """One command's work on one file."""

    name: ClassVar[str]

    @abstractmethod
    def check(self, model: Model, options: Options) -> None:
        """Refuse now what would be refused for every file."""

    @abstractmethod
    def suffix(self, model: Model, path: str, options: Options) -> str:
        """The end of the name of a file's output."""

    @abstractmethod
    def write(self, model: Model, source: Source, options: Options, out: BinaryIO) -> None:
        """Write a file's output."""


class TagJob(FileJob):
    """An output is what `tag` would print. A Parquet file of texts gets a column of spans."""

    name = "tag"

    def check(self, model: Model, options: Options) -> None:
        if model.task == "symbols":
            raise InputError("the model is a predictor, which goes with `structseq predict`")
        if options.to == "brat":
            raise InputError("--to=brat takes one file, and neither --jobs nor --scheduler")
        if model.task == "spans" or options.spans or options.to:
            span_model(model, options)

    def suffix(self, model: Model, path: str, options: Options) -> str:
        if options.to is not None:
            return _SUFFIXES[options.to]
        if model.task == "spans" or options.spans:
            return ".parquet" if suffix_of(path) == ".parquet" else ".jsonl"
        if suffix_of(path) not in (".xlsx", ".parquet"):
            return suffix_of(path)
        with suppress(UserError, OSError), open_source(path) as source:
            if not source.is_sheet:
                return ".jsonl"
        return ".tsv"

    def write(self, model: Model, source: Source, options: Options, out: BinaryIO) -> None:
        if self.suffix(model, source.name, options) != ".parquet":
            _write_text(task_for_model(model, source, options).write(model, source, options), out)
            return
        finder = span_model(model, options)

        def spans_of(texts: list[str]) -> list[Any]:
            tagged = tag_entries(finder, [Entry(text, source.name) for text in texts], options)
            found = [render_record(each)["spans"] for each in tagged]
            for span in chain.from_iterable(found):
                if "id" in span:
                    span["id"] = str(span["id"])  # a list may have both numbers and codes
            return found

        has_ids = finder.terms is not None and any(id is not None for id in finder.terms.ids)
        example = _SPAN | {"id": ""} if has_ids else _SPAN
        column = _text_column(model, source, options)
        rewrite_parquet(source.name, out, column, "spans", [example], spans_of)


class RedactJob(FileJob):
    """An output has its input's format, but a workbook gives CSV. The options have a threshold."""

    name = "redact"

    def check(self, model: Model, options: Options) -> None:
        span_model(model, options)

    def suffix(self, model: Model, path: str, options: Options) -> str:
        return ".csv" if suffix_of(path) == ".xlsx" else suffix_of(path)

    def write(self, model: Model, source: Source, options: Options, out: BinaryIO) -> None:
        from structseq.formats.spans.rewriting import may_quote_text
        from structseq.tasks.spans.redact import make_redactor, quoting_nothing, redacted

        if source.format != "parquet":
            _write_text(redacted(model, source, options), out)
            return
        for name, kind in source.types.items():
            if kind == "list" and may_quote_text(name):
                raise InputError(f"{source.name}: the column {name} may quote the text. Drop it.")
        redact = make_redactor(model, options).redact
        with quoting_nothing():
            column = _text_column(model, source, options)
            rewrite_parquet(source.name, out, column, column, "", redact)


def _write_text(pieces: Iterable[str], out: BinaryIO) -> None:
    for piece in pieces:
        out.write(piece.encode(errors="backslashreplace"))


def _text_column(model: Model, source: Source, options: Options) -> str:
    """The name of the column that holds a Parquet file's texts."""
    table, position = open_text_column(source, "parquet", options, span_hint(model.schema))
    return table.names[position]


JOBS = {job.name: job for job in [TagJob(), RedactJob()]}
