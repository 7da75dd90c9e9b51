"""The task of finding spans in raw text."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from structseq._util.errors import FormatError, InputError
from structseq.data.document import MisfitWarning
from structseq.data.examples import Examples
from structseq.data.findings import Findings
from structseq.formats.dataset import Dataset
from structseq.formats.detect.spans import recognise_format
from structseq.formats.io.source import Source
from structseq.formats.spans.entry import Entry, Tagged
from structseq.formats.spans.merging import Readings, majority
from structseq.formats.spans.reading import (
    SPAN_FORMATS,
    SpanFile,
    asked_keys,
    is_table_of_spans,
    merge_files,
    read_file,
)
from structseq.formats.spans.texts import open_texts
from structseq.metrics.calibration import calibration
from structseq.metrics.offsets import judge, offset_score, offset_type_scores, span_scores
from structseq.schema import Schema, TaskName
from structseq.schema.spans import SpanSchema
from structseq.tasks import pretrained
from structseq.tasks.base import Evaluation, Model, Prediction, Record, Task
from structseq.tasks.inputs import Data, as_inputs, open_data
from structseq.tasks.options import RECORD_FORMATS, Options
from structseq.tasks.spans.tagging import (
    as_output,
    as_records,
    project_names,
    span_hint,
    span_model,
    tag_in_batches,
)
from structseq.tasks.summary import Summary, log
from structseq.tasks.tokens.records import parse_records, write_records


@dataclass
class SpanDataset(Dataset):
    """Each example also has its entry, and what each of its annotators marked.

    Attributes:
        n_records: How many the files have, before any is left out or merged.
    """

    entries: list[Entry] = field(default_factory=list)
    readings: list[Readings] = field(default_factory=list)
    n_records: int = 0


class SpanTask(Task):
    name = "spans"
    description = "text with spans"
    formats = SPAN_FORMATS
    options = (
        *("columns", "label", "separator", "outside", "offsets", "unannotated", "tokenizer"),
        *("annotator", "template", "features", "validation", "errors", "recall"),
        *("terms", "patterns", "threshold"),
        *pretrained.OPTIONS,
    )

    def recognises(
        self, source: Source, options: Options, wanted: TaskName | None, like: Schema | None
    ) -> bool:
        if wanted == "symbols":
            return False
        if wanted == self.name or options.format in (*self.formats, "document"):
            return True
        if options.spans or options.to or (like and (options.out or options.tokenizer)):
            return True
        if options.format is not None or len(options.columns or ()) > 1:
            return False
        asked = asked_keys(options)
        format = recognise_format(source, asked.text_key, asked.spans_key)
        return format is not None or is_table_of_spans(source, options)

    def read(self, source: Source, options: Options, like: Schema | None = None) -> SpanDataset:
        findings = Findings(options.skip_bad)
        file = read_file(source, options, span_hint(like), findings)
        return _dataset([file], options, findings, like.labels if like else ())

    def read_each(self, first: Source, more: list[Data], options: Options) -> Iterator[SpanDataset]:
        """The files are merged into one, since a later one may correct the texts of an earlier."""
        findings = Findings(options.skip_bad)
        files = [read_file(first, options, None, findings)]
        for each in more:
            with open_data(each, options) as source:
                files.append(read_file(source, options, files[0].schema, findings))
        yield _dataset(files, options, findings)

    def read_unlabelled(self, options: Options) -> Dataset:
        """The texts of `--unlabelled`, if any. What spans they have is not looked at."""
        findings, schema, texts = Findings(options.skip_bad), SpanSchema(format="text"), []
        for each in [] if options.unlabelled is None else as_inputs(options.unlabelled):
            with open_data(each, options) as source:
                schema, entries = open_texts(source, options, None, findings)
                own = [entry.text for entry in entries if entry.text.strip()]
            if not own:
                raise FormatError(f"{source.name} has no texts")
            log.info("%s: %s unlabelled texts.", source.name, f"{len(own):,}")
            texts += own
        findings.report()
        return Dataset("the unlabelled texts", schema, [Examples(texts, [None] * len(texts))])

    def summarise(self, data: Dataset, options: Options) -> Summary:
        """It also says what does not fit the tokens."""
        from structseq.encoding.tokenizer import Tokenizer
        from structseq.spans.examples import align
        from structseq.spans.nested import have_overlaps

        assert isinstance(data, SpanDataset)
        tokenizer, format = Tokenizer(options.tokenizer or "words"), str(data.schema.format)
        summary = Summary(data.name, format, len(data.entries), findings=data.findings)
        nested = (options.set or {}).get("overlap", "auto")
        if nested == "auto":
            nested = have_overlaps([list(entry.spans) for entry in data.entries])
        for entry in data.entries:
            document, places = tokenizer.split(entry.text), list(entry.spans.values())
            alignment = align(document, list(entry.spans), bool(nested))
            summary.labels.update(label for _, _, label in entry.spans)
            summary.tokens += len(document)
            summary.unlabelled += alignment.tags.count(None)
            for number, kind in alignment.misfits:
                data.findings.add(kind, places[number])
            if not summary.first:
                tags = (tag or "" for tag in alignment.tags)
                summary.first = list(zip(document.words(), tags, strict=True))
        summary.layout = _layout(data.schema) | {"tokenizer": tokenizer.rule} | _repeats(data)
        return summary

    def check_trainable(self, summaries: list[Summary]) -> None:
        if not any(summary.labels for summary in summaries):
            raise FormatError(f"{summaries[0].name}, read as {summaries[0].format}, has no spans.")

    def default_model(self, data: Dataset, options: Options) -> Any:
        from structseq.tasks.spans.defaults import default_span_tagger

        return default_span_tagger(options)

    def fit(self, model: Any, data: Dataset, validation: Dataset | None, options: Options) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", MisfitWarning)  # the summary has them, with lines
            super().fit(model, data, validation, options)

    def evaluate(self, model: Model, data: Dataset, options: Options) -> Evaluation:
        finder, examples = span_model(model, options), data.collect()
        true = list(examples.y or ())
        predicted = finder.predict(examples.X, threshold=options.threshold)
        if unknown := {span[2] for spans in true for span in spans} - {*finder.classes_}:
            names = ", ".join(map(repr, sorted(unknown)[:10]))
            data.findings.warn(f"the model has no label {names}.")
        if options.errors:
            from structseq.tasks.spans.mistakes import write_mistakes

            write_mistakes(options.errors, data.name, examples, predicted)
        reliability = calibration(*judge(true, predicted))
        table = offset_type_scores(true, predicted) | {"all spans": offset_score(true, predicted)}
        scores = span_scores(true, predicted) | reliability.scores()
        if not options.keep_predictions:  # an experiment names its metrics
            from structseq.tasks.spans.redact import leak_scores

            scores |= leak_scores(model, examples, options)
        kept = list(map(Prediction, examples.X, true, predicted))
        return Evaluation(scores, {"span": table}, reliability, "spans", kept)

    def annotate(self, model: Model, source: Source, options: Options) -> Iterator[list[Record]]:
        if options.to in RECORD_FORMATS:
            return parse_records(model, source, options)
        if options.to == "brat":
            raise InputError("brat's format is a folder, which only the command writes")
        batches, project = _tagged(model, source, options)
        return (as_records(batch, project, options) for batch in batches)

    def write(self, model: Model, source: Source, options: Options) -> Iterator[str]:
        if options.to in RECORD_FORMATS:
            return write_records(model, source, options)
        return as_output(*_tagged(model, source, options), options)


def _dataset(
    files: list[SpanFile], options: Options, findings: Findings, labels: tuple[Any, ...] = ()
) -> SpanDataset:
    names = [file.name for file in files]
    name = " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1:,} more"
    schema = files[0].schema
    readings = merge_files(files, options, findings, map(str, labels))
    if not (entries := majority(readings, findings)):
        problems = " ".join([*findings.messages(), *findings.skipped[:1]])
        raise FormatError(f"{name}, read as {schema.format}, has no annotated texts. {problems}")
    examples = Examples(
        [entry.text for entry in entries],
        [list(entry.spans) for entry in entries],
        places=[entry.place for entry in entries],
    )
    n_records = sum(len(file.entries) for file in files)
    return SpanDataset(
        name, schema, [examples], findings, entries=entries, readings=readings, n_records=n_records
    )


def _repeats(data: SpanDataset) -> dict[str, str]:
    """Why the files have more records than texts."""
    lines, n_read = {}, len(data.entries)
    if (n_gone := data.n_records - n_read) > 0:
        lines["records"] = f"{data.n_records:,}, with {n_gone:,} left out or merged by text"
    if n_copies := n_read - len({entry.text for entry in data.entries}):
        lines["copies"] = f"{n_copies:,} of earlier texts; all are read, and no split parts them"
    return lines


def _layout(schema: Schema) -> dict[str, str]:
    assert isinstance(schema, SpanSchema)
    tool = None if schema.tool == "plain" else schema.tool
    layout = {"tool": tool, "text": schema.text_key, "spans": schema.spans_key}
    return {name: value for name, value in layout.items() if value}


def _tagged(
    model: Model, source: Source, options: Options
) -> tuple[Iterator[list[Tagged]], SpanSchema]:
    """The tagged texts in batches, and the names of the user's Label Studio project."""
    finder, like = span_model(model, options), span_hint(model.schema)
    findings = Findings(options.skip_bad)
    texts = open_texts(source, options, like, findings)
    batches = tag_in_batches(finder, source, texts.entries, findings, options)
    return batches, project_names(texts.schema, like, finder.classes_)
