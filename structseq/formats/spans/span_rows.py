"""A table with a span in each row, beside the whole text that the span is in.

text              start  end  label
Ada left Oakmere  0      3    PER
Ada left Oakmere  9      16   LOC
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from structseq._util.errors import FormatError
from structseq.data.findings import BadRecord, Findings
from structseq.data.tags import are_chunk_tags
from structseq.formats.io.columns import plain_name
from structseq.formats.io.source import Source, head, most
from structseq.formats.io.table import Table
from structseq.formats.options import ReadOptions
from structseq.formats.spans.entry import Json, as_offset
from structseq.formats.spans.records import ANNOTATOR_KEYS
from structseq.formats.spans.span_lists import keys_of_parts

_OFFSET_SLACK = 1  # an end may be inclusive, or counted from 1


class SpanColumns(NamedTuple):
    """The names of such a table's columns. `quote` is that of the span's own text."""

    text: str
    start: str
    end: str
    label: str
    quote: str | None


def find_span_rows(source: Source, options: ReadOptions) -> tuple[Table, SpanColumns] | None:
    """The table and its columns, if the header names offsets that lie inside another column."""
    rows = [] if source.is_folder or source.format == "text" else head(source)
    header = plain_name("".join(source.header or rows[:1]))
    if not rows or rows[0].lstrip().startswith(("{", "[")):
        return None
    if "end" not in header or not ("start" in header or "begin" in header):
        return None
    with suppress(FormatError, BadRecord):
        table = Table(source, options.separator, exact=True)
        if columns := _find_columns(table, options):
            return table, columns
    return None


def placed_texts(
    table: Table, columns: SpanColumns, annotator: str | None, findings: Findings
) -> Iterator[tuple[str, Json]]:
    """A record for each text and annotator, at its first row. A row without offsets has no span."""
    names, records = table.keys, dict[tuple[str, ...], tuple[str, Json]]()
    kept = [name for name in names if name in (columns.text, annotator, *ANNOTATOR_KEYS)]
    for line, cells in table.rows(findings):
        row, place = dict(zip(names, cells, strict=True)), table.source.place(line)
        record: Json = {name: row[name] for name in kept}
        span = {"start": row[columns.start], "end": row[columns.end], "label": row[columns.label]}
        is_span = bool(span["start"] or span["end"])
        if is_span and not record[columns.text]:
            raise FormatError(f"{place}: this span has no text. Repeat the text in each row.")
        key = tuple(record.values())
        _, record = records.setdefault(key, (place, record | {columns.label: []}))
        if is_span:
            record[columns.label].append(span | {"text": row.get(columns.quote or "") or None})
    yield from records.values()


def _has_tokens(table: Table, label: str, options: ReadOptions) -> bool:
    """A table of tokens may have their offsets and their sentence too."""
    position = table.keys.index(label)
    labels = [cells[position] for cells in table.sample if position < len(cells)]
    is_named = not {"token", "word", "form"}.isdisjoint(map(plain_name, table.keys))
    return options.sequence is not None or is_named or "O" in labels or are_chunk_tags(labels)


def _find_columns(table: Table, options: ReadOptions) -> SpanColumns | None:
    parts = keys_of_parts(tuple(table.keys))
    if options.label is not None:
        parts = parts | {"label": table.keys[table.column(options.label)]}
    if len(parts) < 3 or _has_tokens(table, parts["label"], options):
        return None
    spans = []  # each row with offsets, and those
    for cells in table.sample:
        row = dict(zip(table.keys, cells, strict=False))
        with suppress(BadRecord):
            start, end = (as_offset(row.get(parts[part]), "") for part in ("start", "end"))
            spans.append((row, start, end))

    def is_quote(name: str) -> bool:
        gaps = [len(row.get(name, "")) - (end - start) for row, start, end in spans]
        return most(gaps, lambda gap: abs(gap) <= _OFFSET_SLACK)

    def is_text(name: str) -> bool:
        fits = [start < end <= len(row.get(name, "")) + _OFFSET_SLACK for row, start, end in spans]
        return most(fits, bool) and not is_quote(name)

    others = [name for name in table.keys if name not in parts.values()] if spans else []
    asked = [table.keys[table.column(column)] for column in options.columns or ()]
    texts = [name for name in asked or others if is_text(name)]
    if not spans or not texts:
        return None
    text = max(texts, key=lambda name: sum(len(row.get(name, "")) for row, _, _ in spans))
    quotes = (
        name
        for name in others
        if is_quote(name) and most([row.get(name, "") in row[text] for row, _, _ in spans], bool)
    )
    return SpanColumns(text, parts["start"], parts["end"], parts["label"], next(quotes, None))
