"""Choosing the reader of a file, so that a saved tagger gets the tokens that it was trained on."""

import argparse
from typing import Any

from structseq._util.errors import FormatError
from structseq.commands.options import reading_options
from structseq.data.tags import FIELD_FORMATS
from structseq.formats.detect.columns import are_codes
from structseq.formats.detect.layout import reader_like
from structseq.formats.detect.plain import is_plain_text, refuse_sentences_as_tokens
from structseq.formats.detect.recognition import TABLES, recognise
from structseq.formats.io.source import Source
from structseq.formats.tokens.base import Format, Layout, Options
from structseq.formats.tokens.conll import Conll
from structseq.formats.tokens.text import PlainReferences, PlainText


def choose_reader(model: Any, source: Source, args: argparse.Namespace, labelled: bool) -> Format:
    """The reader for this file and model. With `labelled`, the file must have labels."""
    options, trained = reading_options(args), _trained_layout(model)
    n_inputs = _count_inputs(model, trained)
    with_fillers = n_inputs + len(getattr(model.extraction, "fillers", ()))
    if len(options.columns or ()) == with_fillers:
        n_inputs = with_fillers
    name = options.format or recognise(source, options, trained["format"])
    is_guessed = options == Options(label_names=options.label_names)
    may_be_text = name == Conll.name and is_guessed and not labelled
    if may_be_text and is_plain_text(source, trained, n_inputs, model.classes_):
        name = PlainText.name
    _check_fits(name, source, model, trained, n_inputs)

    if name == PlainText.name:
        extraction = type(model.extraction).__name__
        has_fields = trained["format"] in FIELD_FORMATS or extraction == "ReferenceAttributes"
        return (PlainReferences if has_fields else PlainText)(options, labelled)
    reader = reader_like(
        trained,
        source,
        options,
        n_inputs=n_inputs,
        labels=model.classes_,
        labelled=labelled,
        has_gaps=getattr(args, "keep_labels", False),
        name=name,
    )
    if may_be_text and isinstance(reader, Conll):
        refuse_sentences_as_tokens(reader, model.classes_)
    return reader


def _trained_layout(model: Any) -> Layout:
    """What the model remembers of its training file, or for want of that, what it shows."""
    trained = dict(model.input_layout or {"format": None if model.extraction else "crfsuite"})
    if "has_codes" not in trained and _count_inputs(model, trained) > 1:
        names = [name.partition("=") for name in model.attributes_ or ()]
        values = [value for key, _, value in names if key == "column1"]
        trained["has_codes"] = bool(values) and are_codes(values)
    return trained


def _count_inputs(model: Any, trained: Layout) -> int:
    if trained["format"] in TABLES:
        return len(trained["columns"])
    return getattr(model.extraction, "n_columns", None) or 1


def _check_fits(name: str, source: Source, model: Any, trained: Layout, n_inputs: int) -> None:
    takes_attributes = model.extraction is None
    is_as_trained = name == trained["format"] or {name, trained["format"]} <= set(TABLES)
    if name != "jsonl" and not is_as_trained and (name == "crfsuite") != takes_attributes:
        takes = "attributes (crfsuite or jsonl)" if takes_attributes else "raw tokens"
        raise FormatError(
            f"{source.name} reads as {name}, and the model takes {takes}. "
            "If that is the wrong format, give --format."
        )
    if name in (PlainText.name, *FIELD_FORMATS) and n_inputs > 1:
        raise FormatError(
            f"{source.name} has words alone, and the model takes {n_inputs} columns. To tag "
            "plain text, train on the words alone with --columns. If the file does have a token "
            "a line, give --format=conll."
        )
