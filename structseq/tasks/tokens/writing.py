"""Writing a file of tokens back with a tagger's labels, a batch at a time."""

import math
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from structseq.data.findings import Findings
from structseq.data.tags import FIELD_FORMATS
from structseq.formats.detect.layout import GAPS
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Format, Record, Tagging
from structseq.formats.tokens.text import PlainReferences
from structseq.model.confidence import field_confidences
from structseq.tasks.inputs import as_model_values
from structseq.tasks.options import Options

_BATCH_TOKENS = 2**16  # enough to share among threads
_BATCH_CELLS = 2**21  # of tokens times labels


def tagged_text(model: Any, reader: Format, source: Source, options: Options) -> Iterator[str]:
    """The file's own lines, with the labels in them."""
    reader.prepare_to_annotate(model.classes_, options.confidence)
    if not options.skip_bad and not options.nbest:  # these deal with one sequence at a time
        reader.passage_lines = _batch_size(model)
    has_begun = False
    for batch in _tagged(model, reader, source, options):
        lines = [] if has_begun else reader.opening()
        has_begun = True
        for record, taggings in batch:
            lines += _annotate(reader, record, taggings) if taggings else record.lines
        yield _as_text(lines)
    yield _as_text(reader.closing() if has_begun else reader.opening() + reader.closing())


def tagged_records(
    model: Any, reader: Format, source: Source, options: Options
) -> Iterator[list[dict[str, Any]]]:
    """A record for each labelling of each sequence, as in JSON Lines."""
    for batch in _tagged(model, reader, source, options):
        yield [_as_record(record, tagging) for record, taggings in batch for tagging in taggings]


def _as_record(record: Record, tagging: Tagging) -> dict[str, Any]:
    entry: dict[str, Any] = {"tokens": record.tokens, "labels": tagging.labels}
    if tagging.confidences:
        entry["confidences"] = [round(value, 4) for value in tagging.confidences]
    if tagging.rank is not None:
        entry |= {"rank": tagging.rank, "probability": tagging.probability}
    return entry


def _tagged(
    model: Any, reader: Format, source: Source, options: Options
) -> Iterator[list[tuple[Record, list[Tagging]]]]:
    findings, n_copies = Findings(options.skip_bad), options.nbest or 1
    in_fields = reader.name in FIELD_FORMATS or isinstance(reader, PlainReferences)
    records = reader.records(source, findings.skipped if options.skip_bad else None)
    for batch in source.batches(records, lambda each: each.size() * n_copies, _batch_size(model)):
        filled = [record for record in batch if record.tokens]
        fixed = _kept_labels(model, source, filled) if options.keep_labels else None
        taggings = iter(_tag(model, filled, fixed, options, in_fields))
        yield [(record, next(taggings) if record.tokens else []) for record in batch]
    for warning in reader.warnings:
        findings.warn(warning)
    findings.report()


def _batch_size(model: Any) -> int:
    return min(_BATCH_TOKENS, _BATCH_CELLS // len(model.classes_) + 1)


def _kept_labels(model: Any, source: Source, records: list[Record]) -> list[list[Any]]:
    """The file's labels, with None in the gaps."""
    given = [[None if label in GAPS else label for label in record.labels] for record in records]
    kept = as_model_values(given, model.classes_)
    known = {*model.classes_, None}
    for record, labels in zip(records, kept, strict=True):
        for position, label in enumerate(labels):
            if not (label <= known if isinstance(label, set) else label in known):
                raise source.error(
                    record.line_of(record.row_of(position)),
                    f"the model has no label {label!r:.60}, so --keep-labels cannot keep it. "
                    "Write _ to leave a gap.",
                )
    return kept


def _tag(
    model: Any,
    records: list[Record],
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
        taggings = [
            [
                Tagging(labels, rank=rank, probability=math.exp(log_p))
                for rank, (labels, log_p) in enumerate(best)
            ]
            for best in model.predict_nbest(X, options.nbest)
        ]
    else:
        predicted = chain.from_iterable(model.predict(X, fixed=fixed))
        taggings = [[Tagging(list(islice(predicted, len(record.tokens))))] for record in records]
    if options.confidence and in_fields:
        for choices, tokens, kept in zip(taggings, X, fixed or repeat(None), strict=False):
            for tagging in choices:
                tagging.confidences = field_confidences(model, tokens, tagging.labels, kept)
    elif options.confidence:
        _add_confidences(taggings, model.predict_marginals(X, fixed=fixed), model.classes_)
    return taggings


def _sequences(records: list[Record], values: list[list[Any]]) -> list[list[Any]]:
    """A list of values for each sequence, from one for each record."""
    return list(chain.from_iterable(map(Record.cut, records, values)))


def _add_confidences(
    taggings: list[list[Tagging]], marginals: list[np.ndarray], classes: list[Any]
) -> None:
    column_of = {label: number for number, label in enumerate(classes)}
    chances, start = np.concatenate(marginals), 0
    for choices in taggings:
        tokens = np.arange(start, start + len(choices[0].labels))
        for tagging in choices:
            columns = [column_of[label] for label in tagging.labels]
            tagging.confidences = chances[tokens, columns].tolist()
        start += len(tokens)


def _annotate(reader: Format, record: Record, taggings: list[Tagging]) -> list[str]:
    lines: list[str] = []
    for tagging in taggings:
        if lines and not reader.one_line_each:
            lines.append("")
        lines += reader.annotate(record, tagging)
    return lines


def _as_text(lines: list[str]) -> str:
    return "\n".join(lines) + "\n" if lines else ""
