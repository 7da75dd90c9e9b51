"""Writing a file of tokens back with a tagger's labels, a batch at a time."""

import argparse
import math
import sys
from itertools import chain, islice, repeat
from typing import Any

import numpy as np

from structseq.commands.inputs import as_model_values
from structseq.commands.output import report_skipped, report_warnings
from structseq.data.tags import FIELD_FORMATS
from structseq.formats.detect.layout import GAPS
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Format, Record, Tagging
from structseq.formats.tokens.text import PlainReferences
from structseq.model.confidence import field_confidences

_BATCH_TOKENS = 2**16  # enough to share among threads
_BATCH_CELLS = 2**21  # of tokens times labels


def write_tagged(model: Any, reader: Format, source: Source, args: argparse.Namespace) -> None:
    skipped: list[str] | None = [] if args.skip_bad else None
    reader.prepare_to_annotate(model.classes_, args.confidence)
    n_copies = args.nbest or 1
    in_fields = reader.name in FIELD_FORMATS or isinstance(reader, PlainReferences)
    limit = min(_BATCH_TOKENS, _BATCH_CELLS // len(model.classes_) + 1)
    if not args.skip_bad and not args.nbest:  # these deal with one sequence at a time
        reader.passage_lines = limit
    has_begun = False
    records = reader.records(source, skipped)
    for batch in source.batches(records, lambda record: record.size() * n_copies, limit):
        lines = [] if has_begun else reader.opening()
        has_begun = True
        filled = [record for record in batch if record.tokens]
        fixed = _kept_labels(model, source, filled) if args.keep_labels else None
        taggings = iter(_tag(model, filled, fixed, args, in_fields))
        for record in batch:
            lines += _annotate(reader, record, next(taggings)) if record.tokens else record.lines
        _write(lines)
    _write(reader.closing() if has_begun else reader.opening() + reader.closing())
    report_skipped(skipped)
    report_warnings(reader.warnings)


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
    args: argparse.Namespace,
    in_fields: bool,
) -> list[list[Tagging]]:
    """The labellings to write for each record."""
    if not records:
        return []
    X = _sequences(records, [record.tokens for record in records])
    if fixed is not None:
        fixed = _sequences(records, fixed)
    if args.nbest:
        taggings = [
            [
                Tagging(labels, rank=rank, probability=math.exp(log_p))
                for rank, (labels, log_p) in enumerate(best)
            ]
            for best in model.predict_nbest(X, args.nbest)
        ]
    else:
        predicted = chain.from_iterable(model.predict(X, fixed=fixed))
        taggings = [[Tagging(list(islice(predicted, len(record.tokens))))] for record in records]
    if args.confidence and in_fields:
        for choices, tokens, kept in zip(taggings, X, fixed or repeat(None), strict=False):
            for tagging in choices:
                tagging.confidences = field_confidences(model, tokens, tagging.labels, kept)
    elif args.confidence:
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


def _write(lines: list[str]) -> None:
    if lines:
        sys.stdout.write("\n".join(lines) + "\n")
        sys.stdout.flush()
