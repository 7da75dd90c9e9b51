"""The task of finding spans in raw text."""

import json
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from structseq._util.errors import FormatError, InputError
from structseq._util.files import PathLike, atomic_write
from structseq.catalog import find_class
from structseq.data.document import MisfitWarning, TextSpan
from structseq.data.examples import Examples
from structseq.data.findings import Findings
from structseq.formats.dataset import Dataset
from structseq.formats.io.source import Source
from structseq.formats.spans.brat import write_brat
from structseq.formats.spans.entry import Entry
from structseq.formats.spans.label_studio import render_tasks
from structseq.formats.spans.reading import SPAN_FORMATS
from structseq.formats.spans.records import render_record
from structseq.formats.usual import EXTRACTORS
from structseq.metrics.calibration import calibration
from structseq.metrics.offsets import judge, offset_score, offset_type_scores, span_scores
from structseq.schema import Schema, TaskName
from structseq.schema.spans import SpanSchema
from structseq.tasks import pretrained
from structseq.tasks.base import Evaluation, Model, Prediction, Record, Task
from structseq.tasks.options import Options
from structseq.tasks.settings import (
    apply_settings,
    given_model,
    model_class,
    settings_of,
    with_accepted,
)
from structseq.tasks.spans.files import SpanFiles
from structseq.tasks.summary import Summary
from structseq.tasks.tokens.defaults import model_for_template

_OWN_SETTINGS = "bonus", "calibrate"  # all others are those of the tagger inside


class SpanTask(Task):
    name = "spans"
    description = "text with spans"
    formats = SPAN_FORMATS
    options = (
        *("columns", "label", "tokenizer"),
        *("template", "features", "validation", "errors"),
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
        return options.format is None and SpanFiles(options).format_of(source) is not None

    def read(self, source: Source, options: Options, like: Schema | None = None) -> Dataset:
        annotated, findings = SpanFiles(options).read(source), Findings(options.skip_bad)
        findings.skipped += annotated.skipped
        for warning in annotated.warnings:
            findings.warn(warning)
        examples = Examples(annotated.texts, annotated.spans, places=annotated._text_places)
        data = Dataset(source.name, SpanSchema(format=annotated.format), [examples], findings)
        data.span_places = annotated._span_places  # type: ignore[attr-defined]
        return data

    def summarise(self, data: Dataset, options: Options) -> Summary:
        """It also says what does not fit the tokens."""
        from structseq.encoding.tokenizer import Tokenizer

        tokenizer, examples = Tokenizer(options.tokenizer or "words"), data.collect()
        assert examples.y is not None
        labels = Counter(label for spans in examples.y for _, _, label in spans)
        format = str(data.schema.format)
        summary = Summary(data.name, format, len(examples), labels=labels, findings=data.findings)
        span_places = data.span_places  # type: ignore[attr-defined]
        for text, spans, places in zip(examples.X, examples.y, span_places, strict=True):
            document = tokenizer.split(text)
            alignment = document.align(spans)
            summary.tokens += len(document)
            summary.unlabelled += alignment.tags.count(None)
            for number, kind in alignment.misfits:
                data.findings.add(kind, places[number])
            if not summary.first:
                tags = (tag or "" for tag in alignment.tags)
                summary.first = list(zip(document.words(), tags, strict=True))
        summary.layout = {"tokenizer": tokenizer.rule}
        return summary

    def check_trainable(self, summaries: list[Summary]) -> None:
        if not any(summary.labels for summary in summaries):
            raise FormatError(
                f"{summaries[0].name}, read as {summaries[0].format}, has no spans. If they are "
                "under an unusual key, name it with --label."
            )

    def default_model(self, data: Dataset, options: Options) -> Any:
        """A `SpanTagger` around the tagger that is asked for, or around the one that suits text."""
        from structseq.taggers.spans import SpanTagger

        given, settings = given_model(options), settings_of(options)
        if isinstance(given, SpanTagger):
            return apply_settings(given, settings)
        own = {name: settings.pop(name) for name in list(settings) if name in _OWN_SETTINGS}
        inner = pretrained.with_encoder(given or _default_tagger(options), options)
        calibrate = False if options.no_calibration else "auto"
        model = SpanTagger(inner, options.tokenizer or "words", calibrate=calibrate)
        apply_settings(inner, settings)
        return apply_settings(model, own)

    def fit(self, model: Any, data: Dataset, validation: Dataset | None, options: Options) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", MisfitWarning)  # the summary has them, with lines
            super().fit(model, data, validation, options)

    def evaluate(self, model: Model, data: Dataset, options: Options) -> Evaluation:
        finder, examples = _finder(model, options), data.collect()
        assert examples.y is not None
        true = list(examples.y)
        if unknown := {span[2] for spans in true for span in spans} - {*finder.classes_}:
            data.findings.warn(
                f"the model has no label {', '.join(map(repr, sorted(unknown)[:10]))}."
            )
        predicted = finder.predict(examples.X)
        honesty = calibration(*judge(true, predicted))
        if options.errors:
            _write_mistakes(options.errors, data.name, examples, predicted)
        table = offset_type_scores(true, predicted) | {"all spans": offset_score(true, predicted)}
        scores = span_scores(true, predicted) | honesty.scores()
        kept = list(map(Prediction, examples.X, true, predicted))
        return Evaluation(scores, {"span": table}, honesty, "spans", kept)

    def annotate(self, model: Model, source: Source, options: Options) -> Iterator[list[Record]]:
        for batch in _tagged(model, source, options):
            yield [json.loads(render_record(entry, spans)) for entry, spans in batch]

    def write(self, model: Model, source: Source, options: Options) -> Iterator[str]:
        if (options.to == "brat") != bool(options.out):
            raise InputError(
                "--to brat and --out FOLDER go together. All else is printed: save it with > FILE."
            )
        batches = _tagged(model, source, options)
        tagged = (each for batch in batches for each in batch)
        if options.out:
            write_brat(_new_folder(options.out), tagged)
        elif options.to == "label-studio":
            yield from (line + "\n" for line in render_tasks(tagged))
        else:
            for batch in batches:
                yield "".join(render_record(entry, spans) + "\n" for entry, spans in batch)


def _default_tagger(options: Options) -> Any:
    from structseq.taggers.spans import TEXT_SETTINGS, SpanTagger

    if options.features == "none":
        raise InputError("raw text needs features; leave --features out")
    if options.template:
        features = find_class("Template").from_file(options.template, options.encoding)
    else:
        features = find_class(EXTRACTORS.get(options.features or "") or "TextFeatures")()
    kind = model_class(options)
    if kind in (None, SpanTagger):
        kind = find_class(model_for_template(features) if options.template else "ICRF")
    return with_accepted(kind, features=features, random_state=0, **TEXT_SETTINGS)


def _finder(model: Model, options: Options) -> Any:
    """The model as a finder of spans. One that was trained on tokens gets a tokeniser."""
    from structseq.model.confidence import marks_fields
    from structseq.spans.model import FittedSpanTagger

    if model.task == "spans":
        if options.tokenizer not in (None, model.tokenizer):
            raise InputError(f"this model has its own tokenizer, {model.tokenizer!r}")
        return model
    if model.extraction is None or getattr(model.extraction, "n_columns", 1) not in (1, None):
        raise InputError("this model takes columns or attributes, so it cannot read raw text")
    usual = "whitespace" if marks_fields(model) else "compounds"
    return FittedSpanTagger.around(model, options.tokenizer or usual)


def _tagged(
    model: Model, source: Source, options: Options
) -> Iterator[list[tuple[Entry, list[TextSpan]]]]:
    if options.nbest or options.keep_labels:
        raise InputError("--nbest and --keep-labels are for tokens, and not for spans")
    files, finder = SpanFiles(options), _finder(model, options)
    reading = files.new_reading(texts_only=True)
    entries = files.texts(source, reading)

    def batches() -> Iterator[list[tuple[Entry, list[TextSpan]]]]:
        for batch in source.batches(entries, lambda entry: len(entry.text) // 10):
            yield list(zip(batch, finder.predict([entry.text for entry in batch]), strict=True))
        findings = Findings()
        findings.skipped += reading.skipped
        findings.report()

    return batches()


def _new_folder(name: PathLike) -> Path:
    folder = Path(name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{name} exists. Name a new folder, so that no annotation is overwritten.")
    folder.mkdir(exist_ok=True)
    return folder


def _write_mistakes(
    path: PathLike, title: str, examples: Examples, predicted: list[list[TextSpan]]
) -> None:
    from structseq.tasks.spans.mistakes import Mistakes

    mistakes = Mistakes()
    for each in zip(examples.places or (), examples.X, examples.y or (), predicted, strict=True):
        mistakes.add(*each)
    with atomic_write(path) as file:
        file.write(mistakes.render(title).encode())
