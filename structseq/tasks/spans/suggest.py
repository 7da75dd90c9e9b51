"""Choosing the texts that are most worth annotating next."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from structseq._util.errors import InputError
from structseq.data.findings import Findings
from structseq.encoding.plain import plain_form
from structseq.formats.io.source import Source, most
from structseq.formats.spans.entry import Tagged
from structseq.formats.spans.reading import SPAN_FORMATS, is_table_of_spans, read_file
from structseq.formats.spans.texts import format_of_texts, open_texts
from structseq.formats.spans.unannotated import annotated, refuse_unlikely_gaps
from structseq.model.ranking import word_of
from structseq.schema.spans import SpanSchema
from structseq.tasks.base import Model
from structseq.tasks.inputs import Data, as_inputs, open_data, trained_tagger
from structseq.tasks.options import Options
from structseq.tasks.registry import task_for_model
from structseq.tasks.spans.tagging import project_names, span_hint, span_model, tag_entries

BATCH = 50


def suggest(given: Any, data: Data, options: Options) -> tuple[list[Tagged], SpanSchema]:
    """The best texts with the model's spans, and the names of the user's Label Studio project."""
    model = trained_tagger(given)
    finder, like = span_model(model, options), span_hint(model.schema)
    seen: set[str] = set()
    for each in [] if options.exclude is None else as_inputs(options.exclude):
        seen.update(map(_plain, _done(each, options, model)))
    findings, entries = Findings(options.skip_bad), []
    with open_data(data, options) as source:
        texts = open_texts(source, options, like, findings)
        for entry in texts.entries:
            if (plain := _plain(entry.text)) and plain not in seen:
                seen.add(plain)
                entries.append(entry)
    if len(entries) < options.top:
        findings.warn(f"{source.name} has only {len(entries):,} texts that are new and distinct.")
    findings.report()
    best = finder.rank_for_labelling([entry.text for entry in entries])[: options.top]
    chosen = [entries[number] for number in best]
    return tag_entries(finder, chosen, options), project_names(texts.schema, like, finder.classes_)


def _done(data: Data, options: Options, model: Model) -> list[str]:
    """The annotated texts of an export. Of any other file, such as an earlier batch, all."""
    own, like = Options(encoding=options.encoding, offsets=options.offsets), span_hint(model.schema)
    with open_data(data, own) as source:
        format = format_of_texts(source, own, like)
        if model.task == "tokens" and (sequences := _labelled_sequences(data, own, model)):
            return sequences
        if format not in SPAN_FORMATS and not is_table_of_spans(source, own):
            columns = None if format == "text" else options.columns
            return _texts(source, replace(own, columns=columns), like)
        findings = Findings(skip_bad=True)  # a faulty record may be suggested again
        file = read_file(source, own, like, findings)
    done = annotated(file.entries, options.unannotated, findings)
    if done and file.schema.tool != "prodigy":  # which has only what was answered, or rejected
        if options.unannotated is None:
            refuse_unlikely_gaps(done)
        return [entry.text for entry in done]
    with open_data(data, own) as source:
        return _texts(source, own, like)


def _labelled_sequences(data: Data, options: Options, model: Model) -> list[str]:
    """The words of each sequence, if the file has the model's labels on tokens."""
    with suppress(InputError), open_data(data, options) as source:
        task = task_for_model(model, source, options)
        if task.name == "tokens":
            examples = task.read(source, options, task.hint(model)).collect()
            labels = [label for own in examples.y or () for label in own]
            if most(labels, model.classes_.__contains__):
                return ["".join(map(str, map(word_of, tokens))) for tokens in examples.X]
    return []


def _texts(source: Source, options: Options, like: SpanSchema | None) -> list[str]:
    return [entry.text for entry in open_texts(source, options, like, Findings()).entries]


def _plain(text: str) -> str:
    """Copies of a text may differ in white space, letter case and Unicode form."""
    return "".join(plain_form(text).casefold().split())
