"""A tagger of tokens on raw text, which is cut as its training data was."""

from functools import cached_property

from structseq._util.errors import InputError
from structseq.encoding.cutting import Cutter
from structseq.formats.detect.columns import columns_option, input_names
from structseq.model.confidence import marks_fields
from structseq.model.fitted import FittedTagger
from structseq.schema.cutting import Cutting
from structseq.spans.chain import ChainFinder
from structseq.spans.model import FittedSpanTagger
from structseq.tasks.options import Options
from structseq.tasks.tokens.hints import as_token_schema, hint_of, with_outside


def cutter_of(model: FittedTagger) -> Cutter:
    """A model that was fitted on lists does not know how they were cut, and gets the usual way."""
    usual = Cutting(tokenizer="whitespace" if marks_fields(model) else "compounds")
    return Cutter(as_token_schema(model.schema).cutting or usual)


def span_finder(model: FittedTagger, options: Options) -> FittedSpanTagger:
    """The model as a finder of spans in raw text."""
    hint = hint_of(model)
    if hint.takes_attributes:
        raise InputError("this model takes attributes, so it cannot read raw text")
    if hint.n_inputs > 1:
        raise InputError(
            f"this model takes {hint.n_inputs} columns, and raw text has words alone. To tag raw "
            f"text, train with {columns_option(input_names(hint)[:1])}."
        )
    model = with_outside(model, options.outside)
    if options.tokenizer is not None:
        return FittedSpanTagger.around(model, options.tokenizer)
    return _CuttingSpanTagger.around(model, cutter_of(model).rule)


class _CuttingSpanTagger(FittedSpanTagger):
    @cached_property
    def _tokenizer(self) -> Cutter:
        assert isinstance(self.finder, ChainFinder)
        return cutter_of(self.finder.tagger)
