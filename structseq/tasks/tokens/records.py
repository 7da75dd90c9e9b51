"""Strings as records of their fields: `structseq.parse`, and `tag --to csv`, csl-json or bibtex."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from structseq._util.errors import InputError
from structseq.data.findings import Findings
from structseq.data.tags import FIELD_FORMATS
from structseq.formats.detect.recognition import recognise
from structseq.formats.detect.strings import with_text_column
from structseq.formats.detect.tokens import detect_tokens, is_bibliography
from structseq.formats.io.source import Source, first_lines
from structseq.formats.records.bibliography import Bibliography
from structseq.formats.records.bibtex import render_bibtex
from structseq.formats.records.csl import Item, are_reference_fields, citations, render_csl
from structseq.formats.records.rows import as_record, as_row, render_csv
from structseq.formats.spans.entry import Entry, Tagged
from structseq.formats.spans.texts import open_texts
from structseq.formats.tokens.references import without_tags
from structseq.formats.tokens.registry import open_reader
from structseq.tasks.base import Model, Record
from structseq.tasks.options import Options
from structseq.tasks.spans.tagging import span_hint, span_model, tag_in_batches
from structseq.tasks.tokens.hints import hint_of


def parse_strings(model: Model, source: Source, options: Options) -> Iterator[list[Tagged]]:
    """Each string of a file with its fields, in batches."""
    finder, findings = span_model(model, options), Findings(options.skip_bad)
    entries = _strings(model, source, options, findings)
    return tag_in_batches(finder, source, entries, findings, options)


def parse_all(model: Model, source: Source, options: Options) -> list[Record]:
    parsed = chain.from_iterable(parse_strings(model, source, options))
    return [as_record(each, confidence=options.confidence) for each in parsed]


def parse_records(model: Model, source: Source, options: Options) -> Iterator[list[Record]]:
    """What `write_records` writes, as dicts: the rows of CSV, or the items of CSL-JSON."""
    if options.to == "bibtex":
        raise InputError("only the command writes BibTeX. --to=csl-json gives the same as dicts.")
    if options.to == "csl-json":
        return ([item] for item in _citations(model, source, options))
    labels = span_model(model, options).classes_
    batches = parse_strings(model, source, options)
    return ([as_row(each, labels) for each in batch] for batch in batches)


def write_records(model: Model, source: Source, options: Options) -> Iterator[str]:
    if options.to == "csv":
        labels = span_model(model, options).classes_
        return render_csv(parse_strings(model, source, options), labels)
    render = render_bibtex if options.to == "bibtex" else render_csl
    return render(_citations(model, source, options))


def options_for_text_column(model: Model, source: Source, options: Options) -> Options | None:
    """Those that parse a column, if a model of fields meets a table with a string a row."""
    is_for_tokens = options.label is not None or options.sequence is not None
    if is_for_tokens or len(options.columns or ()) > 1 or not hint_of(model).has_fields:
        return None
    return replace(options, to="csv") if with_text_column(source, options) else None


def _strings(model: Model, source: Source, options: Options, findings: Findings) -> Iterator[Entry]:
    is_left_open = options.format is None and not options.columns and not options.separator
    format = recognise(source, options) if is_left_open and not source.format else options.format
    if format in FIELD_FORMATS:
        return (entry for entry in _marked_up(format, source, options, findings) if entry.text)
    may_be_pasted = is_left_open and are_reference_fields(model.classes_)
    if options.format == "bibliography" or (may_be_pasted and is_bibliography(source)):
        return (
            Entry(text, source.place(line), fields={"marker": marker} if marker else {})
            for line, marker, text in Bibliography(first_lines(source)).split(source)
        )
    told = with_text_column(source, options) or options
    texts = open_texts(source, told, span_hint(model.schema), findings)
    if texts.schema.format == "text" and source.format is None:  # a blank line is no record
        return (entry for entry in texts.entries if entry.text.strip())
    return texts.entries


def _marked_up(
    format: str, source: Source, options: Options, findings: Findings
) -> Iterator[Entry]:
    """The strings of a file that has fields already, which are passed over."""
    if format == "references":
        return (Entry(without_tags(line), source.place(n)) for n, line in enumerate(source, 1))
    schema = detect_tokens(source, replace(options, format=format, label="outer"), findings)
    reader = open_reader(schema, source, findings)
    return (
        Entry(each.text or "", reader.place(each), fields=reader.metadata(each)) for each in reader
    )


def _citations(model: Model, source: Source, options: Options) -> Iterator[Item]:
    if not are_reference_fields(model.classes_):
        raise InputError(
            f"--to={options.to} needs a model of references, with the labels author and title. "
            "--to=csv writes any fields."
        )
    return citations(chain.from_iterable(parse_strings(model, source, options)))
