"""Raw text with spans of characters."""

import argparse
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from structseq._util.errors import InputError
from structseq._util.files import atomic_write
from structseq._util.text import notify
from structseq.commands import defaults, pretrained
from structseq.commands.destinations import check_destination
from structseq.commands.inputs import open_data
from structseq.commands.kinds.base import Kind
from structseq.commands.output import (
    print_calibration,
    print_scores,
    report_skipped,
)
from structseq.commands.settings import announce_training, apply_settings
from structseq.commands.span_files import SpanFiles
from structseq.commands.summary import Summary
from structseq.data.document import MisfitWarning, TextSpan
from structseq.formats.io.source import Source
from structseq.formats.spans.brat import write_brat
from structseq.formats.spans.entry import Entry
from structseq.formats.spans.label_studio import render_tasks
from structseq.formats.spans.reading import (
    SPAN_FORMATS,
    Annotated,
)
from structseq.formats.spans.records import render_record
from structseq.metrics.calibration import calibration
from structseq.metrics.offsets import judge, offset_score, offset_type_scores, span_scores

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

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__(args)
        self._files = SpanFiles(args)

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
        return args.format is None and self._files.format_of(source) is not None

    def check(self, source: Source) -> Summary:
        return self._files.for_training(source)[1]

    def train(self, source: Source, model_class: Any) -> Any:
        args = self.args
        model = defaults.span_tagger(model_class, args)
        own = [each for each in args.set if each.name in ("bonus", "calibrate")]
        apply_settings(model, own)
        inner = [each for each in args.set if each not in own]
        apply_settings(pretrained.with_encoder(model.tagger, args), inner)
        data, summary = self._files.for_training(source)
        summary.announce()
        for path in args.more_files:
            with open_data(path, args) as further:
                more, summary = self._files.for_training(further)
            summary.announce()
            data.texts += more.texts
            data.spans += more.spans
        validation = {}
        if args.validation:
            with open_data(args.validation, args) as held_out:
                validation["X_val"], validation["y_val"] = self._files.for_scoring(held_out)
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
        finder, data = self._finder(model), self._files.for_scoring(source)
        if unknown := {span[2] for spans in data.spans for span in spans} - {*finder.classes_}:
            notify(f"Warning: the model has no label {', '.join(map(repr, sorted(unknown)[:10]))}.")
        predicted = finder.predict(data.texts)
        honesty = calibration(*judge(data.spans, predicted))
        if not args.json:
            total = {"all spans": offset_score(data.spans, predicted)}
            print_scores("span", offset_type_scores(data.spans, predicted) | total)
            print_calibration(honesty, "spans")
        if args.errors:
            _write_mistakes(args.errors, source.name, data, predicted)
        return span_scores(data.spans, predicted) | honesty.scores()

    def tag(self, source: Source, model: Any) -> None:
        args = self.args
        if args.nbest or args.keep_labels:
            raise InputError("--nbest and --keep-labels are for tokens, and not for spans")
        if (args.to == "brat") != bool(args.out):
            raise InputError(
                "--to brat and --out FOLDER go together. All else is printed: save it with > FILE."
            )
        reading = self._files.new_reading(texts_only=True)
        tagged = _tagged(self._finder(model), source, self._files.texts(source, reading))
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
                raise InputError(f"this model has its own tokenizer, {model.tokenizer!r}")
            return model
        if model.extraction is None or getattr(model.extraction, "n_columns", 1) not in (1, None):
            raise InputError("this model takes columns or attributes, so it cannot read raw text")
        usual = "whitespace" if marks_fields(model) else "compounds"
        return FittedSpanTagger(tagger=model, tokenizer=tokenizer or usual)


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
        raise InputError(f"{name} exists. Name a new folder, so that no annotation is overwritten.")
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
