"""Raw text with spans of characters."""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from structseq._util.errors import FormatError
from structseq._util.files import atomic_write
from structseq._util.text import notify
from structseq.commands import defaults, pretrained
from structseq.commands.destinations import check_destination
from structseq.commands.inputs import open_data
from structseq.commands.kinds.base import Kind, Summary
from structseq.commands.output import (
    print_calibration,
    print_scores,
    report_skipped,
    report_warnings,
)
from structseq.commands.settings import announce_training, apply_settings
from structseq.data.document import MisfitWarning, TextSpan
from structseq.data.findings import Findings
from structseq.formats.source import Source
from structseq.formats.spans.brat import read_brat, whole_text, write_brat
from structseq.formats.spans.entry import Entry, Reading
from structseq.formats.spans.label_studio import render_tasks
from structseq.formats.spans.reading import (
    SPAN_FORMATS,
    Annotated,
    collect,
    is_brat,
    read_entries,
    recognise_spans,
)
from structseq.formats.spans.records import render_record
from structseq.formats.spans.table import SHEET_FORMATS, read_column, sheet_format
from structseq.metrics.calibration import calibration
from structseq.metrics.offsets import judge, offset_score, offset_type_scores

_TOKENIZER = "words, whitespace, characters, or a regular expression that matches a token"


class TextSpans(Kind):
    description = "text with spans"
    formats = SPAN_FORMATS
    takes_several_files = True
    options = (
        *("columns", "label", "tokenizer"),
        *("template", "features", "validation", "errors"),
        *pretrained.OPTIONS,
    )

    @classmethod
    def formats_for(cls, command: str) -> tuple[str, ...]:
        return (*cls.formats, "text", "document") if command == "tag" else cls.formats

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser, command: str) -> None:
        add = parser.add_argument_group("raw text and spans").add_argument
        add("--tokenizer", metavar="T", help=_TOKENIZER)
        if command == "tag":
            add("--spans", action="store_true", help="write each text's spans as a line of JSON")
            add("--to", choices=["label-studio", "brat"], help="write them for this tool instead")
            add("--out", metavar="FOLDER", help="the new folder that --to brat fills")
        if command == "evaluate":
            add("--errors", metavar="FILE.html", help="write a page of the mistakes, worst first")

    def recognises(self, source: Source, model: Any) -> bool:
        args = self.args
        if hasattr(model, "rank"):
            return False
        if _finds_spans(model) or args.format in (*self.formats, "document"):
            return True
        if args.command == "tag":
            return bool(args.spans or args.to or args.out or args.tokenizer)
        return args.format is None and self._format(source) is not None

    def check(self, source: Source) -> Summary:
        return self._read_for_training(source)[1]

    def train(self, source: Source, model_class: Any) -> Any:
        args = self.args
        model = defaults.span_tagger(model_class, args)
        own = [each for each in args.set if each.name in ("bonus", "calibrate")]
        apply_settings(model, own)
        inner = [each for each in args.set if each not in own]
        apply_settings(pretrained.with_encoder(model.tagger, args), inner)
        data, summary = self._read_for_training(source)
        summary.announce()
        for path in args.more_files:
            with open_data(path, args) as further:
                more, summary = self._read_for_training(further)
            summary.announce()
            data.texts += more.texts
            data.spans += more.spans
        validation = {}
        if args.validation:
            with open_data(args.validation, args) as held_out:
                validation["X_val"], validation["y_val"] = self._read_and_warn(held_out)
        announce_training(model)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", MisfitWarning)  # the summary has them, with lines
            model.fit(data.texts, data.spans, **validation)
        model.input_ = {"format": data.format}
        return model

    def evaluate(self, source: Source, model: Any) -> dict[str, float]:
        args = self.args
        if args.errors:
            check_destination(args.errors, [args.model, args.data])
        finder, data = self._finder(model), self._read_and_warn(source)
        if unknown := {span[2] for spans in data.spans for span in spans} - {*finder.classes_}:
            notify(f"Warning: the model has no label {', '.join(map(repr, sorted(unknown)[:10]))}.")
        predicted = finder.predict(data.texts)
        total = offset_score(data.spans, predicted)
        honesty = calibration(*judge(data.spans, predicted))
        if not args.json:
            by_type = offset_type_scores(data.spans, predicted) | {"all spans": total}
            print_scores("span", by_type)
            print_calibration(honesty, "spans")
        if args.errors:
            _write_mistakes(args.errors, source.name, data, predicted)
        scores = {"span_f1": total.f1, "span_precision": total.precision}
        return scores | {"span_recall": total.recall} | honesty.scores()

    def tag(self, source: Source, model: Any) -> None:
        args = self.args
        if args.nbest or args.keep_labels:
            raise ValueError("--nbest and --keep-labels are for tokens, and not for spans")
        if (args.to == "brat") != bool(args.out):
            raise ValueError(
                "--to brat and --out FOLDER go together. All else is printed: save it with > FILE."
            )
        reading = self._reading(texts_only=True)
        tagged = _tagged(self._finder(model), source, self._texts(source, reading))
        if args.to == "brat":
            write_brat(_new_folder(args.out), tagged)
        elif args.to == "label-studio":
            sys.stdout.writelines(line + "\n" for line in render_tasks(tagged))
        else:
            for entry, spans in tagged:
                print(render_record(entry, spans), flush=source.interactive)
        report_skipped(reading.skipped)

    def _finder(self, model: Any) -> Any:
        """The model as a finder of spans. One that was trained on tokens gets a tokeniser."""
        from structseq.model.confidence import marks_fields
        from structseq.model.text import FittedSpanTagger

        tokenizer = self.args.tokenizer
        if _finds_spans(model):
            if tokenizer not in (None, model.tokenizer):
                raise ValueError(f"this model has its own tokenizer, {model.tokenizer!r}")
            return model
        if model.extraction is None or getattr(model.extraction, "n_columns", 1) not in (1, None):
            raise ValueError("this model takes columns or attributes, so it cannot read raw text")
        usual = "whitespace" if marks_fields(model) else "compounds"
        return FittedSpanTagger(tagger=model, tokenizer=tokenizer or usual)

    def _reading(self, texts_only: bool = False) -> Reading:
        args = self.args
        if args.columns and len(args.columns) > 1:
            raise ValueError("for text with spans, --columns names one key: the text's")
        return Reading(
            encoding=args.encoding,
            skip_bad=args.skip_bad,
            text_key=str(args.columns[0]) if args.columns else None,
            spans_key=None if args.label is None else str(args.label),
            texts_only=texts_only,
        )

    def _format(self, source: Source) -> str | None:
        if self.args.format:
            return self.args.format
        if source.path and is_brat(source.path):
            return "brat"
        if len(self.args.columns or ()) > 1:
            return None
        return recognise_spans(source, self._reading())

    def _entries(self, source: Source, format: str, reading: Reading) -> Iterator[Entry]:
        if (format == "brat") != is_brat(source.path or ""):
            raise ValueError(f"{source.name}: brat's format is a folder, and no other format is")
        if format == "brat":
            return read_brat(Path(source.name), reading)
        return read_entries(source, format, reading)

    def _texts(self, source: Source, reading: Reading) -> Iterator[Entry]:
        """The texts to tag: those of a file of spans or a table, a line each, or a document."""
        start = source
        if source.interactive:  # a second line may wait for the answer to the first
            start = Source(islice(source.peek(), 1), source.name, source.path)
        (column,) = self.args.columns or [None]
        usual = "text" if column is None else "spans"  # a key is of no use in plain text
        format = self._format(start) or sheet_format(source) or usual
        if format in SHEET_FORMATS:
            return read_column(source, format, column, reading)
        if format == "text":
            return (Entry(line, source.name) for line in source)
        if format == "document":
            if source.path is None or source.pipe is not None:
                raise ValueError("--format document needs a file, and not a pipe")
            path = Path(source.path)
            return iter([Entry(whole_text(path, reading.encoding), source.name, name=path.stem)])
        if format not in self.formats:
            raise ValueError(f"spans are found in raw text, and not in the {format} format")
        return self._entries(source, format, reading)

    def _read(self, source: Source) -> Annotated:
        format, reading = self._format(source), self._reading()
        if format not in self.formats:
            raise FormatError(
                f"{source.name} does not read as text with spans: JSON, PubTator or a brat folder. "
                "If it is one of these, give --format."
            )
        data = collect(self._entries(source, format, reading), format, source.name, reading)
        if not data.texts:
            problems = " ".join([*data.warnings, *data.skipped[:1]])
            raise FormatError(f"{source.name}, read as {format}, has no texts. {problems}".strip())
        return data

    def _read_and_warn(self, source: Source) -> Annotated:
        data = self._read(source)
        report_skipped(data.skipped)
        report_warnings(data.warnings)
        return data

    def _read_for_training(self, source: Source) -> tuple[Annotated, Summary]:
        from structseq.encoding.tokenizer import Tokenizer

        tokenizer = Tokenizer(self.args.tokenizer or "words")
        data, misfits = self._read(source), Findings()
        labels = Counter(label for spans in data.spans for _, _, label in spans)
        is_one_of_several = bool(getattr(self.args, "more_files", None))
        if not labels and not is_one_of_several:
            raise FormatError(
                f"{source.name}, read as {data.format}, has no spans. If they are under an unusual "
                "key, name it with --label."
            )
        summary = Summary(source.name, data.format, len(data.texts), labels=labels)
        for text, spans, places in zip(data.texts, data.spans, data._span_places, strict=True):
            document = tokenizer.split(text)
            alignment = document.align(spans)
            summary.tokens += len(document)
            summary.unlabelled += alignment.tags.count(None)
            for number, oddity in alignment.misfits:
                misfits.add(oddity, places[number])
            if not summary.first:
                tags = (tag or "" for tag in alignment.tags)
                summary.first = list(zip(document.words(), tags, strict=True))
        summary.warnings, summary.skipped = data.warnings + misfits.messages(), data.skipped
        summary.layout = {"tokenizer": tokenizer.rule}
        return data, summary


def _finds_spans(model: Any) -> bool:
    """Whether a saved model, or a class, is for raw text."""
    return hasattr(model, "tokenizer") or getattr(model, "__name__", None) == "SpanTagger"


def _tagged(
    finder: Any, source: Source, entries: Iterator[Entry]
) -> Iterator[tuple[Entry, list[TextSpan]]]:
    for batch in source.batches(entries, lambda entry: len(entry.text) // 10):
        yield from zip(batch, finder.predict([entry.text for entry in batch]), strict=True)


def _new_folder(name: str) -> Path:
    folder = Path(name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{name} exists. Name a new folder, so that no annotation is overwritten.")
    folder.mkdir(exist_ok=True)
    return folder


def _write_mistakes(
    path: str, title: str, data: Annotated, predicted: list[list[TextSpan]]
) -> None:
    from structseq.commands.mistakes import Mistakes

    mistakes = Mistakes()
    for each in zip(data._text_places, data.texts, data.spans, predicted, strict=True):
        mistakes.add(*each)
    with atomic_write(path) as file:
        file.write(mistakes.render(title).encode())
