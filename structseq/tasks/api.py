"""The commands as functions, whose keywords are their flags."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from structseq._util.errors import InputError
from structseq.formats.io.source import Source
from structseq.tasks import pipeline
from structseq.tasks.base import Record
from structseq.tasks.inputs import Data, open_data, trained_tagger
from structseq.tasks.options import Options
from structseq.tasks.tokens import records


def train(data: Data | list[Data] = None, **options: Any) -> Any:
    """Train the model that `structseq train` would, and return it.

    Args:
        data: A file, a pattern such as "parts/*.conll", or a list of them. A pandas frame or a
            list of records can stand for any file. With `terms`, `patterns` or a `teacher`, it may
            be left out.
        **options: The command's flags, such as `label="ner"`, `columns=["word", "pos"]`,
            `validation="dev.conll"`, `model="CRF"` or `set={"c2": 0.1}`. `model` may also be an
            estimator, which is copied. With `out`, the model is saved too.
    """
    return pipeline.train(data, Options.for_command("train", options))


def evaluate(model: Any, data: Data, **options: Any) -> dict[str, float]:
    """The scores by name, as `structseq evaluate --json` prints them.

    Args:
        model: A trained model, or its file.
        data: A file with the true answers, a pandas frame, or a list of records.
        **options: The command's flags, such as `strict=True` or `errors="mistakes.html"`.
    """
    return pipeline.evaluate(model, data, Options.for_command("evaluate", options)).scores


def compare(model: Any, other: Any, data: Data, **options: Any) -> Record:
    """Two models on the same data, as `structseq compare --json` prints it.

    `difference` is the score of `other` less that of `model`, and `low` and `high` are the ends of
    its 95 % confidence interval. `gained` and `lost` list what only one of them gets right.

    Args:
        model, other: Trained models, or their files.
        data: A file with the true answers, a pandas frame, or a list of records.
        **options: The flags for reading the data, such as `label="ner"`.
    """
    from structseq.tasks import comparison

    data = list(data) if isinstance(data, Iterator) else data  # each model reads it
    return comparison.compare(model, other, data, Options.for_command("compare", options))


def tag(model: Any, data: Data, **options: Any) -> Iterator[Record]:
    """An iterator over the records that `structseq tag` writes, which reads as it goes.

    A text gives `{"text": ..., "spans": [...]}`. A sequence of tokens gives its line of JSON
    Lines, `{"tokens": [...], "labels": [...]}`, whatever the format of its file.

    Args:
        model: A trained tagger, or its file.
        data: A file, a pandas frame, a list of records, or a list of texts.
        **options: The command's flags, such as `spans=True` or `confidence=True`. With `out`, a
            folder, `data` is a pattern or a list of files, and a file is written at once for each,
            perhaps on `jobs` processes. The records are then `{"input": ..., "output": ...}`.
    """
    given = Options.for_command("tag", options)
    if given.out is None and given.jobs is None and given.scheduler is None:
        return _records(model, data, given)
    return iter(pipeline.answer_files("tag", model, data, given))


def _records(given: Any, data: Data, options: Options) -> Iterator[Record]:
    model = trained_tagger(given)
    with pipeline.answering(model, data, options) as (task, source):
        if source.format == "text" and options.format is None:
            options = replace(options, format="text")
        for batch in task.annotate(model, source, options):
            yield from batch


def parse(model: Any, data: Data, **options: Any) -> list[Record]:
    """Each string's fields by their labels, without the punctuation between them.

    Any other columns or keys of the input follow. `confidence=True` adds that of the least certain
    field, under "confidence".

    Args:
        model: A trained model of fields or of spans, or its file.
        data: A list of strings; a file or a frame, with `columns` if it has several; or a pasted
            bibliography, as one string of several lines.
        **options: The flags of `tag` that say how to read the data.
    """
    if any(options.get(name) is not None for name in ("out", "jobs", "scheduler", "to")):
        raise InputError("parse returns dicts. For files or other forms, use structseq.tag.")
    given, tagger = Options.for_command("tag", options | {"to": "csv"}), trained_tagger(model)
    if isinstance(data, str) and "\n" in data:
        return records.parse_all(tagger, Source(data.splitlines(), "the text"), given)
    with open_data(data, given) as source:
        return records.parse_all(tagger, source, given)


def suggest(model: Any, texts: Data, top: int = 50, **options: Any) -> list[Record]:
    """The records of the texts that are most worth annotating next, as `tag` gives them.

    Args:
        model: A trained tagger, or its file.
        texts: Anything that `tag` reads.
        **options: The command's flags, such as `exclude="export.jsonl"` or `to="label-studio"`.
    """
    from structseq.tasks.spans import suggest, tagging

    if options.get("out") is not None or options.get("to") == "brat":
        raise InputError("suggest returns records. To write a folder, use the command.")
    chosen = Options.for_command("suggest", options | {"top": top})
    return tagging.as_records(*suggest.suggest(model, texts, chosen), chosen)


def audit(data: Data | list[Data], **options: Any) -> Record:
    """The likely faults in annotated spans, as `structseq audit --json` prints them.

    Args:
        data: Anything with spans that `train` reads.
        **options: The command's flags, such as `errors="audit.html"`.
    """
    from structseq.tasks.spans import audit

    return audit.audit(data, Options.for_command("audit", options)).as_record()


def redact(model: Any, texts: Data, recall: float = 0.95, **options: Any) -> list[str]:
    """The texts, with placeholders such as [PER 1] for whatever may be part of a span.

    Args:
        model: A trained tagger, or its file.
        texts: A list of texts, or anything else that `tag` reads.
        recall: The share of the spans' tokens that is to be hidden.
        **options: The command's flags, such as `validation="held-out.jsonl"`.
    """
    from structseq.tasks.spans import redact

    if any(options.get(name) is not None for name in ("out", "jobs", "scheduler")):
        raise InputError("redact returns texts. To write files, use the command.")
    return redact.redact(model, texts, Options.for_command("redact", options | {"recall": recall}))
