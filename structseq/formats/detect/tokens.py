"""The schema of a file of tokens, from the options, the file, and a model's training data."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice, pairwise
from typing import Any

from structseq._util.checks import check_choice
from structseq._util.errors import FormatError, InputError
from structseq._util.text import offsets_of
from structseq.data.findings import Findings
from structseq.data.tags import FIELD_FORMATS, are_chunk_tags, find_outside
from structseq.formats.detect.columns import (
    Roles,
    choose_roles,
    columns_option,
    input_names,
    open_table,
    table_schema,
)
from structseq.formats.detect.keys import detect_keys
from structseq.formats.detect.plain import is_plain_text, refuse_sentences_as_tokens
from structseq.formats.detect.recognition import declared_columns, inline_joiner, recognise
from structseq.formats.detect.trained import roles_like
from structseq.formats.io.columns import JOINER, as_column, find_column, find_columns
from structseq.formats.io.source import Source, first_lines, head, most, start_of
from structseq.formats.options import ReadOptions
from structseq.formats.records.bibliography import Bibliography
from structseq.formats.records.csl import are_reference_fields
from structseq.formats.tokens import conllu
from structseq.formats.tokens.base import TokenRecord
from structseq.formats.tokens.fields import LEVELS
from structseq.formats.tokens.registry import LABELLED, READERS, UNLABELLED, open_reader
from structseq.schema import Column
from structseq.schema.tokens import KEYED, TABLES, TokenSchema

# What stands for an unknown label, among labels that mark spans. The first is spaCy's.
_GAPS: tuple[str, ...] = "-", "_", "?", "NA", "N/A", "n/a", "<NA>", "nan", "NaN", "NULL", "null"
_LAYOUT_OPTIONS = "columns", "label", "separator", "sequence"
_SEQUENCES_JUDGED = 50
_LATIN_LETTERS = re.compile(r"[A-Za-z]{2}")


def detect_tokens(
    source: Source,
    options: ReadOptions,
    findings: Findings,
    like: TokenSchema | None = None,
    *,
    labelled: bool = True,
    has_gaps: bool = False,
) -> TokenSchema:
    """How to read a file. What the options leave open is as in `like`, if the file allows.

    Args:
        labelled: Whether the file must have labels. If not, it may be plain text.
        has_gaps: Some rows of a table may lack their label altogether.
    """
    format = _format(source, options, like, labelled)
    for name in _LAYOUT_OPTIONS:
        if getattr(options, name) is not None and name not in READERS[format].takes:
            raise InputError(
                f"--{name} does not apply to the {format} format. If that is the wrong format, "
                "give --format."
            )
    if like is not None:
        _check_fits(format, source, like)
    if like is not None and like.format == format and format not in (*TABLES, *KEYED):
        label = like.label if options.label is None else options.label
        options = replace(options, columns=options.columns or like.columns, label=label)

    if format in TABLES:
        schema = _table(source, options, findings, like, labelled, has_gaps)
    elif format in KEYED:
        schema = detect_keys(format, source, options, like, labelled)
    elif format == "conllu":
        schema = _conllu(source, options, like, labelled)
    elif format == "inline":
        schema = _inline(source, options)
    elif format in FIELD_FORMATS:
        schema = _fields(format, source, options)
    else:
        schema = TokenSchema(format=format, takes_references=bool(like and like.has_fields))
    return _with_meanings(schema, source, options, like, labelled)


def _format(source: Source, options: ReadOptions, like: TokenSchema | None, labelled: bool) -> str:
    if options.format is not None:
        check_choice("format", options.format, LABELLED if labelled else READERS)
        return options.format
    if source.format == "text" and not labelled:
        return "text"
    format = recognise(source, options, like.format if like else None)
    may_be_text = format == "conll" and not labelled and _is_left_open(options)
    if like is None or not may_be_text:
        return format
    if are_reference_fields(like.labels) and like.has_fields and is_bibliography(source):
        return "bibliography"
    return "text" if is_plain_text(source, like) else format


def is_bibliography(source: Source) -> bool:
    """Whether some references have a heading or numbers, or run over several lines."""
    if source.format is not None or source.suffix in (".csv", ".tsv", ".json", ".jsonl"):
        return False
    return Bibliography(first_lines(source)).is_pasted


def _is_left_open(options: ReadOptions) -> bool:
    return all(getattr(options, name) is None for name in ("format", *_LAYOUT_OPTIONS))


def _check_fits(format: str, source: Source, like: TokenSchema) -> None:
    """Refuse a file whose tokens are of another kind than the model's."""
    is_as_trained = format == like.format or {format, like.format} <= set(TABLES)
    is_other_kind = (format == "crfsuite") != like.takes_attributes
    if is_other_kind and not is_as_trained and format not in KEYED:
        takes = "attributes (crfsuite or jsonl)" if like.takes_attributes else "raw tokens"
        raise FormatError(
            f"{source.name} reads as {format}, and the model takes {takes}. "
            "If that is the wrong format, give --format."
        )
    if format in (*UNLABELLED, *FIELD_FORMATS) and like.n_inputs > 1:
        option = columns_option(input_names(like)[:1])
        raise FormatError(
            f"{source.name} has words alone, and the model takes {like.n_inputs} columns. To tag "
            f"plain text, train with {option}. If the file does have a token "
            "a line, give --format=conll."
        )


def _table(
    source: Source,
    options: ReadOptions,
    findings: Findings,
    like: TokenSchema | None,
    labelled: bool,
    has_gaps: bool,
) -> TokenSchema:
    full_width = (like.width or like.n_inputs + 1) if like and has_gaps else None
    table = open_table(source, options, like.header if like else None, full_width)
    for warning in table.warnings:
        findings.warn(warning)
    if not table.width:
        roles = Roles([(0,)], None)
    elif like is None:
        roles = choose_roles(table, options, labelled, findings)
    else:
        roles = roles_like(like, table, options, labelled, findings)
        if not labelled and _is_left_open(options):
            refuse_sentences_as_tokens(table, roles, like.labels)
    return replace(table_schema(table, roles, options), may_end_early=table.width == full_width)


def _conllu(
    source: Source, options: ReadOptions, like: TokenSchema | None, labelled: bool
) -> TokenSchema:
    """The input is the form alone unless `columns` says so: the others give the label away."""
    rows = head(source)
    declared = declared_columns(rows)
    names = list(declared or conllu.FIELDS)
    widths = [row.strip().count("\t") + 1 for row in rows if row[0].isdigit()]
    goes_on = not declared and sum(width > len(names) for width in widths) > len(widths) / 10
    if goes_on:  # those that every row has can be chosen by their numbers
        names += map(str, range(len(names), min(widths)))

    def spelt(column: Column, may_be_new: bool = False) -> str:
        """Such as `upos`, `misc.name` or `upos+feats`."""
        parts = []
        for text in str(column).split(JOINER):
            name, dot, key = (text, "", "") if text.lower() in names else text.partition(".")
            is_new = may_be_new and name.lower() not in names and not name.lstrip("-").isdigit()
            name = name.lower() if is_new else names[find_column(name, names, source.name)]
            parts.append(name + dot + key)
        return JOINER.join(parts)

    usual = "upos" if "upos" in names else names[-1]
    if like and not labelled and usual == "upos" and are_chunk_tags(like.labels):
        usual = "misc.NE" if "misc" in names else "ne"  # names are no parts of speech
    label = spelt(usual if options.label is None else options.label, not labelled and not goes_on)
    columns = tuple(map(spelt, options.columns or ["form"]))
    inputs = {part for column in columns for part in column.split(JOINER)}
    for part in label.split(JOINER):
        if inputs & {part, part.partition(".")[0]}:
            raise FormatError(f"the column {part} cannot be both input and label")
    return TokenSchema(
        format="conllu",
        columns=columns,
        label=label,
        names=tuple(names),
        is_declared=bool(declared),
        has_further_columns=goes_on,
    )


def _inline(source: Source, options: ReadOptions) -> TokenSchema:
    rows = head(source)
    if (joiner := inline_joiner(rows)) is None:
        raise FormatError(f"{source.name} has no inline tags, which are like Ivo|B-PER or Ivo/NNP")
    counts = Counter(item.count(joiner) for row in rows for item in row[:10_000].split())
    names = [""] * (1 + max(counts.most_common(1)[0][0], 1))
    label = find_columns(-1 if options.label is None else options.label, names, source.name)
    others = [position for position in range(len(names)) if position not in label]
    inputs = [find_columns(column, names, source.name) for column in options.columns or others]
    if not inputs or any(set(each) & set(label) for each in inputs):
        raise FormatError(f"a part of the tokens of {source.name} cannot be both input and label")
    columns = tuple(map(as_column, inputs))
    return TokenSchema(
        format="inline", columns=columns, label=as_column(label), names=tuple(names), joiner=joiner
    )


def _fields(format: str, source: Source, options: ReadOptions) -> TokenSchema:
    if options.label is not None:
        check_choice("label", options.label, LEVELS)
    schema = TokenSchema(format=format, label=options.label)
    return replace(schema, is_minified=_is_minified(_first_sequences(schema, source)))


def _is_minified(records: list[TokenRecord]) -> bool:
    """Whether fields touch because a program left out the spaces, as in `<a>x y</a><b>z</b>`."""
    touching, n_spaced, n_boundaries = [], 0, 0
    for record in records:
        text = record.text or ""
        n_spaced += text.count(" ")
        ends = [stop for _, stop in offsets_of(record.tokens, text)]
        for end, (label, following) in zip(ends, pairwise(record.labels), strict=False):
            n_boundaries += label != following
            if text[end] != " ":
                touching.append(text[end - 1 : end + 1])
    if not touching or len(touching) < 0.9 * n_boundaries:
        return False
    return n_spaced > len(touching) / 4 or most(touching, _LATIN_LETTERS.match)


def _with_meanings(
    schema: TokenSchema,
    source: Source,
    options: ReadOptions,
    like: TokenSchema | None,
    labelled: bool,
) -> TokenSchema:
    """The schema with what its labels and values stand for."""
    trained = like or TokenSchema(format=None)
    if like is not None:
        counts = Counter(like.labels)
        counts[like.outside or "O"] *= 2  # if it has that label, spans are what it finds
    else:
        counts = Counter() if schema.format in FIELD_FORMATS else _first_labels(schema, source)
    marks = _GAPS if schema.format in (*TABLES, "inline") else _GAPS[:1]
    if schema.format == "crfsuite" or not _mark_spans(counts, options.outside or trained.outside):
        marks = ()
    return replace(
        schema,
        labels=trained.labels,
        values=trained.values,
        gaps=tuple(mark for mark in marks if mark not in (*trained.labels, options.outside)),
        label_names=tuple(options.label_names or trained.label_names),
        empty_label=options.empty_label or (trained.empty_label if labelled else None),
        map=tuple(options.map.items()) if options.map else trained.map,
        outside=options.outside or trained.outside,
    )


def _mark_spans(counts: Counter[Any], outside: str | None) -> bool:
    """Whether labels mark spans and one of them stands for none, so that `-` is no label."""
    labels = +counts
    has_tags = "O" in labels and (len(labels) == 1 or are_chunk_tags(labels))
    return outside is not None or has_tags or find_outside(labels) is not None


def _first_labels(schema: TokenSchema, source: Source) -> Counter[Any]:
    """Those of the first rows or, if these have none, the first that the file has."""

    def labels_of(records: list[TokenRecord]) -> Counter[Any]:
        labels = (label for record in records for label in record.labels)
        return Counter(label for label in labels if isinstance(label, str) and label not in _GAPS)

    start = _first_sequences(schema, source)
    counts = labels_of(start)
    if counts or not source.can_reread:
        return counts
    if not any(gap in each.labels for each in start for gap in _GAPS):
        return counts
    with source.reopen() as again:
        for record in _sample(schema, again):
            counts += labels_of([record])
            if counts.total() > 100:
                break
    return counts


def _first_sequences(schema: TokenSchema, source: Source) -> list[TokenRecord]:
    return list(islice(_sample(schema, start_of(source)), _SEQUENCES_JUDGED))


def _sample(schema: TokenSchema, source: Source) -> Iterator[TokenRecord]:
    """The sequences that can be read. Faults are left for the real reading to report."""
    with suppress(FormatError):
        records = open_reader(schema, source, Findings(skip_bad=True))
        yield from (record for record in records if record.is_sequence)
