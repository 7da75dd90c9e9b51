"""Writing a file of tokens back with a tagger's labels, a batch at a time."""

import math
from collections.abc import Iterator
from itertools import accumulate, chain, islice, pairwise, repeat
from typing import Any

import numpy as np

from structseq._util.errors import FormatError, InputError
from structseq.data.findings import Findings
from structseq.data.tags import FIELD_FORMATS
from structseq.formats.detect.tokens import detect_tokens
from structseq.formats.detect.trained import GAPS
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Reader, Tagging, TokenRecord
from structseq.formats.tokens.fields import relabel
from structseq.formats.tokens.registry import UNLABELLED, open_reader
from structseq.model.confidence import field_confidences
from structseq.model.fitted import FittedExactTagger, FittedTagger
from structseq.tasks.options import Options
from structseq.tasks.tokens.hints import hint_of

_BATCH_TOKENS = 2**16  # enough to share among threads
_BATCH_CELLS = 2**21  # of tokens times labels


def tagged_text(model: Any, source: Source, options: Options) -> Iterator[str]:
    """The file's own lines, with the labels in them."""
    reader = _open(model, source, options)
    if not options.skip_bad and not options.nbest:  # these deal with one sequence at a time
        reader.passage_lines = _batch_size(model)
    has_begun = False
    for batch in _tagged(model, reader, options):
        lines = [] if has_begun else reader.opening()
        has_begun = True
        for record, taggings in batch:
            lines += _annotate(reader, record, taggings) if taggings else record.lines
        yield _as_text(lines)
    yield _as_text(reader.closing() if has_begun else reader.opening() + reader.closing())


def tagged_records(model: Any, source: Source, options: Options) -> Iterator[list[dict[str, Any]]]:
    """A record for each labelling of each sequence, as in JSON Lines, with its ids and the like."""
    reader = _open(model, source, options)
    of_blank = [Tagging([])] if source.format == "text" else []  # a list keeps its length
    for batch in _tagged(model, reader, options):
        yield [
            reader.metadata(record)
            | {"tokens": record.tokens, "labels": each.labels}
            | each.details()
            for record, taggings in batch
            for each in taggings or of_blank
        ]


def _open(model: Any, source: Source, options: Options) -> Reader:
    if options.nbest is not None and not isinstance(model, FittedExactTagger):
        raise InputError("this model has no n-best. Use --confidence.")
    findings, like = Findings(options.skip_bad), hint_of(model)
    schema = detect_tokens(
        source, options, findings, like, labelled=False, has_gaps=options.keep_labels
    )
    reader = open_reader(schema, source, findings)
    reader.prepare_to_annotate(model.classes_, options.confidence)
    return reader


def _tagged(
    model: Any, reader: Reader, options: Options
) -> Iterator[list[tuple[TokenRecord, list[Tagging]]]]:
    records, n_copies = iter(reader), options.nbest or 1
    if reader.schema.format in (*UNLABELLED, *FIELD_FORMATS):
        records = _cut_as_in_training(model, records)
    for batch in reader.source.batches(
        records, lambda each: each.size() * n_copies, _batch_size(model)
    ):
        filled = [record for record in batch if record.is_sequence]
        fixed = _kept_labels(model, reader, filled) if options.keep_labels else None
        taggings = iter(_tag(model, filled, fixed, options, reader.schema.has_fields))
        yield [(record, next(taggings) if record.is_sequence else []) for record in batch]
    reader.findings.report()


def _cut_as_in_training(model: Any, records: Iterator[TokenRecord]) -> Iterator[TokenRecord]:
    from structseq.tasks.tokens.text import cutter_of

    cutter = cutter_of(model)
    for record in records:
        if record.text and (words := cutter.words(record.text)) != record.tokens:
            if any(record.labels):
                record.labels = relabel(record.text, record.tokens, record.labels, words)
            else:
                record.labels = [None] * len(words)
            record.tokens = words
        yield record


def _batch_size(model: Any) -> int:
    return min(_BATCH_TOKENS, _BATCH_CELLS // len(model.classes_) + 1)


def _kept_labels(model: Any, reader: Reader, records: list[TokenRecord]) -> list[list[Any]]:
    """The file's labels, with None in the gaps."""
    kept = [[None if label in GAPS else label for label in record.labels] for record in records]
    known = {*model.classes_, None}
    for record, labels in zip(records, kept, strict=True):
        for position, label in enumerate(labels):
            if not (label <= known if isinstance(label, set) else label in known):
                raise FormatError(
                    f"{reader.place(record, record.row_of(position))}: the model has no label "
                    f"{label!r:.60}, so --keep-labels cannot keep it. Write _ to leave a gap."
                )
    return kept


def _tag(
    model: Any,
    records: list[TokenRecord],
    fixed: list[list[Any]] | None,
    options: Options,
    in_fields: bool,
) -> list[list[Tagging]]:
    """The labellings to write for each record."""
    if not records:
        return []
    X = _sequences(records, [record.tokens for record in records])
    if fixed is not None:
        fixed = _sequences(records, fixed)
    if options.nbest:
        taggings = list(map(_ranked, model.predict_nbest(X, options.nbest)))
    elif options.confidence and not in_fields:
        return _with_marginals(model, X, fixed, records)
    else:
        predicted = chain.from_iterable(model.predict(X, fixed=fixed))
        taggings = [[Tagging(list(islice(predicted, len(record.tokens))))] for record in records]
    if options.confidence and in_fields:
        for choices, tokens, kept in zip(taggings, X, fixed or repeat(None), strict=False):
            for tagging in choices:
                tagging.confidences = field_confidences(model, tokens, tagging.labels, kept)
    elif options.confidence:
        column_of = {label: number for number, label in enumerate(model.classes_)}
        for choices, marginals in zip(taggings, model.predict_marginals(X), strict=True):
            for tagging in choices:
                columns = [column_of[label] for label in tagging.labels]
                tagging.confidences = marginals[np.arange(len(columns)), columns].tolist()
    return taggings


def _ranked(best: list[tuple[list[Any], float]]) -> list[Tagging]:
    return [
        Tagging(labels, rank=rank, probability=math.exp(log_p))
        for rank, (labels, log_p) in enumerate(best)
    ]


def _with_marginals(
    model: FittedTagger, X: list[Any], fixed: list[Any] | None, records: list[TokenRecord]
) -> list[list[Tagging]]:
    """Each record's best labels and their probabilities, for which it is encoded only once."""
    rows = model.vectorizer.encode(X)
    posterior = model.posterior(rows, model._targets(fixed, rows))
    codes = model._decode(posterior)
    labels = model._labels(codes)
    confidences = posterior.marginals()[np.arange(len(codes)), codes].tolist()
    bounds = pairwise(accumulate((len(record.tokens) for record in records), initial=0))
    return [[Tagging(labels[start:stop], confidences[start:stop])] for start, stop in bounds]


def _sequences(records: list[TokenRecord], values: list[list[Any]]) -> list[list[Any]]:
    """A list of values for each sequence, from one for each record."""
    return list(chain.from_iterable(map(TokenRecord.cut, records, values)))


def _annotate(reader: Reader, record: TokenRecord, taggings: list[Tagging]) -> list[str]:
    lines: list[str] = []
    for tagging in taggings:
        if lines and not reader.one_line_each:
            lines.append("")
        lines += reader.annotate(record, tagging)
    return lines


def _as_text(lines: list[str]) -> str:
    return "\n".join(lines) + "\n" if lines else ""
