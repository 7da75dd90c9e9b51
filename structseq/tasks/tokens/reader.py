"""Choosing the reader of a file, so that a saved tagger gets the tokens that it was trained on."""

from typing import Any

from structseq._util.errors import FormatError
from structseq.data.tags import FIELD_FORMATS
from structseq.formats.detect.columns import are_codes
from structseq.formats.detect.layout import reader_like
from structseq.formats.detect.plain import is_plain_text, refuse_sentences_as_tokens
from structseq.formats.detect.recognition import TABLES, recognise
from structseq.formats.io.source import Source
from structseq.formats.tokens import base
from structseq.formats.tokens.base import Format, Layout
from structseq.formats.tokens.conll import Conll
from structseq.formats.tokens.text import PlainReferences, PlainText
from structseq.schema.tokens import TokenSchema
from structseq.tasks.options import Options


def reading_options(given: Options) -> base.Options:
    return base.Options(
        format=given.format,
        columns=given.columns,
        label=given.label,
        separator=given.separator,
        sequence=given.sequence,
        label_names=given.label_names,
    )


def hint_of(model: Any) -> TokenSchema:
    trained = _trained_layout(model)
    return TokenSchema(
        format=trained["format"],
        labels=tuple(model.classes_),
        layout=trained,
        n_inputs=_count_inputs(model, trained),
        n_fillers=len(getattr(model.extraction, "fillers", ())),
        takes_attributes=model.extraction is None,
        has_fields=trained["format"] in FIELD_FORMATS
        or type(model.extraction).__name__ == "ReferenceAttributes",
    )


def choose_reader(like: TokenSchema, source: Source, given: Options, labelled: bool) -> Format:
    """The reader for this file and model. With `labelled`, the file must have labels."""
    options, trained, n_inputs = reading_options(given), like.layout, like.n_inputs
    with_fillers = n_inputs + like.n_fillers
    if len(options.columns or ()) == with_fillers:
        n_inputs = with_fillers
    name = options.format or recognise(source, options, trained["format"])
    is_guessed = options == base.Options(label_names=options.label_names)
    may_be_text = name == Conll.name and is_guessed and not labelled
    if may_be_text and is_plain_text(source, trained, n_inputs, like.labels):
        name = PlainText.name
    _check_fits(name, source, like, trained, n_inputs)

    if name == PlainText.name:
        return (PlainReferences if like.has_fields else PlainText)(options, labelled)
    reader = reader_like(
        trained,
        source,
        options,
        n_inputs=n_inputs,
        labels=like.labels,
        labelled=labelled,
        has_gaps=given.keep_labels,
        name=name,
    )
    if may_be_text and isinstance(reader, Conll):
        refuse_sentences_as_tokens(reader, like.labels)
    return reader


def _trained_layout(model: Any) -> Layout:
    """What the model remembers of its training file, or for want of that, what it shows."""
    trained: Layout = {"format": None if model.extraction else "crfsuite"}
    if model.schema is not None:
        trained = dict(model.schema.layout)
    if "has_codes" not in trained and _count_inputs(model, trained) > 1:
        names = [name.partition("=") for name in model.attributes_ or ()]
        values = [value for key, _, value in names if key == "column1"]
        trained["has_codes"] = bool(values) and are_codes(values)
    return trained


def _count_inputs(model: Any, trained: Layout) -> int:
    if trained["format"] in TABLES:
        return len(trained["columns"])
    return getattr(model.extraction, "n_columns", None) or 1


def _check_fits(
    name: str, source: Source, like: TokenSchema, trained: Layout, n_inputs: int
) -> None:
    takes_attributes = like.takes_attributes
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
