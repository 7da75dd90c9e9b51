"""Writing a file of texts again in its own format, with each text changed.

Annotations are left out, since they quote the old text and index it.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, TypeVar

from structseq._util.errors import InputError
from structseq._util.files import PathLike
from structseq.data.findings import Findings
from structseq.formats.io.json_values import dump_json, is_json_document
from structseq.formats.io.source import Source
from structseq.formats.options import ReadOptions
from structseq.formats.spans.brat import write_brat
from structseq.formats.spans.entry import Entry, Json, Tagged
from structseq.formats.spans.label_studio import json_list
from structseq.formats.spans.records import SPAN_KEYS
from structseq.formats.spans.span_lists import from_cell, holds_spans
from structseq.formats.spans.texts import (
    SHEET_FORMATS,
    Texts,
    format_of_texts,
    open_text_column,
    open_texts,
)
from structseq.schema.dialect import Dialect
from structseq.schema.spans import SpanSchema

Change = Callable[[list[str]], list[str]]
Item = TypeVar("Item")

# Keys of a record under which tools keep the words of its text.
_DERIVED = "tokens", "prediction", "predictions", "suggestions", "responses", "sents", "html"


def rewrite(
    source: Source,
    change: Change,
    options: ReadOptions,
    like: SpanSchema | None,
    findings: Findings,
    out: PathLike | None = None,
) -> Iterator[str]:
    """The new file, a batch at a time. A folder is written to `out` instead."""
    format = format_of_texts(source, options, like)
    if format == "brat" and out is None:
        raise InputError(f"{source.name} is a folder of texts. Name a new one for them with --out.")
    if format in SHEET_FORMATS:
        yield from _table(source, change, options, format, like, findings)
        return
    if format == "webanno":
        raise InputError(f"{source.name} has its text in every row. Export it as plain text.")
    is_one_list = (
        format in ("spans", "label-studio") and not source.interactive and is_json_document(source)
    )
    texts = open_texts(source, options, like, findings)
    if format == "pubtator":
        yield from _articles(source, texts, change)
        return
    batches = (
        [replace(entry, text=text) for entry, text in batch]
        for batch in _changed(source, texts.entries, lambda entry: entry.text, change)
    )
    if out is not None:
        write_brat(out, (Tagged(entry, []) for entry in chain.from_iterable(batches)))
    elif format in ("text", "document"):
        end = "\n" * (format == "text")
        yield from ("".join(entry.text + end for entry in batch) for batch in batches)
    elif is_one_list:
        yield from json_list(_record(each, texts.schema) for each in chain.from_iterable(batches))
    else:
        for batch in batches:
            yield "".join(dump_json(_record(entry, texts.schema)) + "\n" for entry in batch)


def may_quote_text(name: str) -> bool:
    """Whether a column of lists, by its name, holds a text's spans or its tokens."""
    return name.rpartition(".")[2].removeprefix("input_") in (*SPAN_KEYS, *_DERIVED)


def _changed(
    source: Source, items: Iterable[Item], text_of: Callable[[Item], str], change: Change
) -> Iterator[list[tuple[Item, str]]]:
    for batch in source.batches(items, lambda item: len(text_of(item)) // 10):
        yield list(zip(batch, change(list(map(text_of, batch))), strict=True))


def _record(entry: Entry, schema: SpanSchema) -> Json:
    kept = {key: value for key, value in entry.fields.items() if not _is_derived(key, value)}
    own: dict[str, Any] = {schema.text_key or "text": entry.text}
    if schema.tool == "label-studio":
        return entry.task | {"data": own | kept}
    if isinstance(kept.get("fields"), dict) and schema.tool == "argilla-2":
        return kept | {"fields": kept["fields"] | own}
    return own | kept


def _is_derived(key: str, value: Any) -> bool:
    """Whether a field has spans, or is known to repeat the words of the text."""
    if key.rpartition(".")[2].removeprefix("input_") in _DERIVED or holds_spans(from_cell(value)):
        return True
    if isinstance(value, dict):  # as a tweet's entities
        return key in SPAN_KEYS
    if value and isinstance(value, list) and type(value[0]) is dict:  # as Argilla's responses
        return any(map(holds_spans, value[0].values()))
    return False


def _table(
    source: Source,
    change: Change,
    options: ReadOptions,
    format: str,
    like: SpanSchema | None,
    findings: Findings,
) -> Iterator[str]:
    """A workbook or a Parquet file is printed as CSV."""
    table, position = open_text_column(source, format, options, like)
    dialect = table.dialect
    if source.is_typed or dialect.is_csv:
        dialect = Dialect("," if source.is_typed else dialect.separator, quoted=True)
    if table.header:
        yield dialect.join(table.header) + "\n"
    rows = (cells for _, cells in table.rows(findings))
    for batch in _changed(source, rows, lambda cells: cells[position], change):
        lines = []
        for row, text in batch:
            named = zip(table.names, row, strict=True)
            cells = [
                "" if "[" in cell and _is_derived(name, cell) else cell for name, cell in named
            ]
            cells[position] = text
            lines.append(dialect.join(cells) + "\n")
        yield "".join(lines)


def _articles(source: Source, texts: Texts, change: Change) -> Iterator[str]:
    """A title and its abstract are changed as one text of two lines."""

    def as_lines(entry: Entry) -> str:
        return f"{entry.text[: entry.title_length]}\n{entry.text[entry.title_length + 1 :]}"

    for batch in _changed(source, texts.entries, as_lines, change):
        for entry, text in batch:
            title, _, abstract = text.partition("\n")
            yield f"{entry.name}|t|{title}\n{entry.name}|a|{abstract}\n\n"
