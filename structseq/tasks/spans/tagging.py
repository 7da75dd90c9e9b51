"""Finding the spans of a stream of texts, and writing them for people and for their tools."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING

from structseq._util.errors import InputError
from structseq.data.findings import Findings
from structseq.formats.io.source import Source
from structseq.formats.spans.brat import write_brat
from structseq.formats.spans.entry import Entry, Tagged
from structseq.formats.spans.label_studio import json_list, render_tasks
from structseq.formats.spans.records import render_record
from structseq.schema.spans import SpanSchema
from structseq.tasks.base import Model, Record, json_lines
from structseq.tasks.options import Options

if TYPE_CHECKING:
    from structseq.spans.model import FittedSpanTagger

_CHARACTERS_A_TOKEN = 10  # in measuring a batch


def span_model(model: Model, options: Options) -> "FittedSpanTagger":
    """The model as a finder of spans. One that was trained on tokens gets a tokeniser."""
    if options.nbest or options.keep_labels:
        raise InputError("--nbest and --keep-labels are for tokens, and not for spans or records")
    if model.task == "spans":
        if options.tokenizer not in (None, model.tokenizer):
            raise InputError(f"this model has its own tokenizer, {model.tokenizer!r}")
        return model
    from structseq.tasks.tokens.text import span_finder

    return span_finder(model, options)


def span_hint(schema: object) -> SpanSchema | None:
    """A model's schema, unless it was trained on tokens or in Python."""
    return schema if isinstance(schema, SpanSchema) else None


def tag_entries(model: "FittedSpanTagger", entries: list[Entry], options: Options) -> list[Tagged]:
    texts = [entry.text for entry in entries]
    found = model.predict(texts, threshold=options.threshold)
    if options.to != "label-studio":
        return list(map(Tagged, entries, found))
    chances = (math.exp(each.log_probability) for each in model.token_marginals(texts))
    return list(map(Tagged, entries, found, (float(f"{min(p, 1):.4g}") for p in chances)))


def in_batches(source: Source, entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    return source.batches(entries, lambda entry: len(entry.text) // _CHARACTERS_A_TOKEN)


def tag_in_batches(
    model: "FittedSpanTagger",
    source: Source,
    entries: Iterable[Entry],
    findings: Findings,
    options: Options,
) -> Iterator[list[Tagged]]:
    """The entries of a file with their spans. What was found in reading is reported at the end."""
    for batch in in_batches(source, entries):
        yield tag_entries(model, batch, options)
    findings.report()


def project_names(texts: SpanSchema, trained: SpanSchema | None, labels: list[str]) -> SpanSchema:
    """The labels of the user's project, and its names in Label Studio if either file shows them."""
    project = SpanSchema(format="label-studio")
    for schema in trained, texts:
        if schema is not None and schema.tool == "label-studio":
            project = replace(schema if schema.spans_key else project, text_key=schema.text_key)
    return replace(project, labels=tuple(labels))


def as_records(tagged: list[Tagged], project: SpanSchema, options: Options) -> list[Record]:
    if options.to == "label-studio":
        return list(render_tasks(tagged, project))
    return list(map(render_record, tagged))


def as_output(
    batches: Iterable[list[Tagged]], project: SpanSchema, options: Options
) -> Iterator[str]:
    """What the command prints, in the form that `--to` names. brat's goes to a folder instead."""
    if (options.to == "brat") != bool(options.out):
        raise InputError(
            "--to=brat and --out go together. All else is printed: save it with > FILE."
        )
    if options.out:
        write_brat(options.out, chain.from_iterable(batches), project.labels)
    elif options.to == "label-studio":
        yield from json_list(render_tasks(chain.from_iterable(batches), project))
    else:
        for batch in batches:
            yield json_lines(map(render_record, batch))
