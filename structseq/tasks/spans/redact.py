"""Hiding the spans of texts, to a recall that held-out texts vouch for."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from structseq._util.errors import FormatError, InputError, InputTypeError, warn_of_data
from structseq._util.text import count
from structseq.data.examples import Examples
from structseq.data.findings import Findings
from structseq.formats.io.source import Source
from structseq.formats.spans.reading import read_annotated
from structseq.formats.spans.rewriting import rewrite
from structseq.formats.spans.texts import open_texts
from structseq.spans.redaction import Redactor, recall_table
from structseq.tasks.base import Model
from structseq.tasks.inputs import Data, open_data, trained_tagger
from structseq.tasks.options import Options
from structseq.tasks.spans.tagging import in_batches, span_hint, span_model

RECALL = 0.95

_FROM_FIRST_QUOTE = re.compile(r"""(?<!\w)b?['"\[{].*""", re.DOTALL)


def redact(given: Any, data: Data, options: Options) -> list[str]:
    """Only the texts, whatever else the data holds."""
    if isinstance(data, str) and not os.path.exists(data):  # an error would show it as a path
        raise InputError("texts is neither a file nor a list. For one text, write [text].")
    model, findings = trained_tagger(given), Findings(options.skip_bad)
    redactor = make_redactor(model, with_threshold(model, options))
    with quoting_nothing(), open_data(data, options) as source:
        entries = open_texts(source, options, span_hint(model.schema), findings).entries
        texts = []
        for batch in in_batches(source, entries):
            texts += redactor.redact([entry.text for entry in batch])
    _report_skipped(findings)
    return texts


def with_threshold(model: Model, options: Options) -> Options:
    """The options, with the threshold that `--validation`, or else training, gives the recall."""
    finder = span_model(model, options)
    table = finder.recall_table
    if options.validation is not None:
        own = Options(
            encoding=options.encoding, offsets=options.offsets, unannotated=options.unannotated
        )
        with quoting_nothing(), open_data(options.validation, own) as source:
            _, entries = read_annotated(source, own, span_hint(model.schema), Findings())
        table = recall_table(finder, [e.text for e in entries], [list(e.spans) for e in entries])
    if table is None:
        raise InputError(
            "this model has no scores of held-out spans, so it supports no recall. Name annotated "
            "texts that it was not trained on with --validation, or train it with calibration."
        )
    return replace(options, threshold=table.threshold(options.recall or RECALL), validation=None)


def make_redactor(model: Model, options: Options) -> Redactor:
    """The options are those of `with_threshold`."""
    assert isinstance(options.threshold, float)
    return Redactor(span_model(model, options), options.threshold)


def leak_scores(model: Model, examples: Examples, options: Options) -> dict[str, float]:
    """What `redact` would leak and hide. Nothing, if the usual recall is more than it supports."""
    table = span_model(model, options).recall_table
    if options.recall is None and (table is None or table.highest_recall < RECALL):
        return {}
    return make_redactor(model, with_threshold(model, options)).shares(examples.X, examples.y or [])


def redacted(model: Model, source: Source, options: Options) -> Iterator[str]:
    """A file in its own format, a batch at a time."""
    redactor, findings = make_redactor(model, options), Findings(options.skip_bad)
    out = options.out if source.is_folder else None
    with quoting_nothing():
        yield from rewrite(source, redactor.redact, options, span_hint(model.schema), findings, out)
    _report_skipped(findings)


def _report_skipped(findings: Findings) -> None:
    if findings.skipped:
        first = _FROM_FIRST_QUOTE.sub("...", findings.skipped[0])
        warn_of_data(f"Left out {count(len(findings.skipped), 'faulty record')}, such as {first}")


@contextmanager
def quoting_nothing() -> Iterator[None]:
    """A message about a faulty file stops where it would quote the file."""
    try:
        yield
    except (FormatError, InputTypeError) as error:
        message, n_cuts = _FROM_FIRST_QUOTE.subn("...", error.args[0])
        if n_cuts:
            message += (
                " (the rest could show what is to be hidden). Check --columns, or leave faulty "
                "records out with --skip-bad=True."
            )
        raise type(error)(message) from None
