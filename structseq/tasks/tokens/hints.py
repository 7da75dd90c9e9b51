"""What a tagger remembers of its training data, and gives as a hint for reading other data."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, replace
from itertools import repeat
from typing import Any

from structseq._util.checks import suggest
from structseq._util.errors import InputError
from structseq.data.document import OUTSIDE
from structseq.data.examples import Examples
from structseq.data.tags import find_outside
from structseq.encoding.extraction import ColumnExtraction
from structseq.encoding.references import ReferenceAttributes
from structseq.formats.detect.columns import are_codes
from structseq.formats.tokens.fields import relabel, with_punctuation_labelled
from structseq.formats.tokens.values import typed_value
from structseq.model.fitted import FittedTagger
from structseq.schema import Schema
from structseq.schema.cutting import Cutting
from structseq.schema.tokens import TABLES, TokenSchema
from structseq.tasks.options import Options

_TOKENS_JUDGED = 200_000
_MOST_VALUES = 1_000


def schema_to_keep(
    schema: TokenSchema, data: Examples, options: Options, min_count: int
) -> TokenSchema:
    """The schema for a model to keep: with how this data marks spans, spells values and is cut."""
    from structseq.encoding.cutting import cutting_of_fields, cutting_of_tokens

    X, y = list(_first(data.X)), _first(data.y or ())
    counts = Counter(label for labels in y for label in labels if isinstance(label, str | int))
    check_outside(schema.outside, {*counts, *schema.labels})
    tokens = [token for sequence in X for token in sequence]
    kinds = set(map(type, tokens))
    cutting: Cutting | None
    if options.tokenizer is not None:
        cutting = Cutting(tokenizer=options.tokenizer)
    elif data.texts is not None and all(data.texts):
        cutting = cutting_of_fields(data.texts[: len(X)], X)
    else:
        cutting = cutting_of_tokens(X, min_count) if kinds == {str} else None
    has_columns = kinds == {list} and len(set(map(len, tokens))) == 1
    return replace(
        schema,
        labels=(),
        outside=schema.outside or find_outside(counts),
        values=tuple(_typed_values(tokens)) if has_columns else (),
        **(asdict(cutting) if cutting else {}),
    )


def check_outside(outside: str | None, labels: Collection[Any]) -> None:
    if outside is not None and outside not in labels:
        advice = suggest(outside, sorted(map(str, labels)))
        raise InputError(f"--outside names {outside!r}, and no token has that label. {advice}")


def recut(data: Examples, schema: TokenSchema) -> Examples:
    """Fields, with their texts cut as new ones will be, which do not show where a field ends."""
    if schema.cutting is None or data.texts is None or not all(data.texts):
        return data
    from structseq.encoding.cutting import Cutter

    X = list(map(Cutter(schema.cutting).words, data.texts))
    y = list(map(relabel, data.texts, data.X, data.y or (), X))
    outside: str | None = schema.outside or OUTSIDE
    outside = outside if any(outside in labels for labels in y) else None
    return replace(data, X=X, y=list(map(with_punctuation_labelled, X, y, repeat(outside))))


def as_token_schema(schema: Schema | None) -> TokenSchema:
    if isinstance(schema, TokenSchema):
        return schema
    if schema is None:
        return TokenSchema(format=None)
    return TokenSchema(format=schema.format, labels=schema.labels)


def hint_of(model: FittedTagger) -> TokenSchema:
    """What the model remembers of its training file or, for want of that, what it shows."""
    schema, extraction = as_token_schema(model.schema), model.extraction
    if schema.format in TABLES and schema.columns:
        n_inputs = len(schema.columns)
    else:
        n_inputs = (extraction.n_columns if extraction else None) or 1
    has_codes = schema.has_codes
    if has_codes is None and n_inputs > 1:
        has_codes = _weighs_codes(model)
    return replace(
        schema,
        format=schema.format or (None if extraction else "crfsuite"),
        labels=tuple(model.classes_),
        n_inputs=n_inputs,
        fillers=extraction.fillers if isinstance(extraction, ColumnExtraction) else (),
        has_codes=has_codes,
        takes_attributes=extraction is None,
        takes_references=isinstance(extraction, ReferenceAttributes),
    )


def with_outside(model: FittedTagger, outside: str | None) -> FittedTagger:
    """The model, if this label is to mark no span."""
    if outside is None or outside not in model.classes_:
        return model
    return replace(model, schema=replace(as_token_schema(model.schema), outside=outside))


def _weighs_codes(model: FittedTagger) -> bool:
    names = [name.partition("=") for name in model.attributes_ or ()]
    values = [value for key, _, value in names if key == "column1"]
    return bool(values) and are_codes(values)


def _first(sequences: Iterable[Any]) -> Iterator[Any]:
    n_tokens = 0
    for sequence in sequences:
        yield sequence
        if (n_tokens := n_tokens + len(sequence)) >= _TOKENS_JUDGED:
            return


def _typed_values(tokens: list[list[str]]) -> Iterator[tuple[str, ...]]:
    """For each column after the word, its values if they are a few numbers or booleans."""
    yield ()
    for position in range(1, len(tokens[0])):
        values = {token[position] for token in tokens}
        typed = [value for value in values if typed_value(value) is not None]
        yield tuple(sorted(typed)) if len(values) / 2 <= len(typed) <= _MOST_VALUES else ()
