"""The task of labelling tokens."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from structseq._util.dask import connect
from structseq._util.errors import FormatError, UserError
from structseq.formats.dataset import Dataset
from structseq.formats.io.source import Source
from structseq.formats.tokens.registry import LABELLED
from structseq.model.chain.spaces import LabelStates
from structseq.schema import Schema, TaskName
from structseq.schema.tokens import KEYED, TokenSchema
from structseq.tasks import pretrained
from structseq.tasks.base import Evaluation, Model, Record, Task
from structseq.tasks.inputs import Data
from structseq.tasks.options import Options
from structseq.tasks.settings import settings_of
from structseq.tasks.summary import Summary
from structseq.tasks.tokens import defaults, reading, records, writing
from structseq.tasks.tokens.hints import (
    as_token_schema,
    check_outside,
    hint_of,
    recut,
    schema_to_keep,
)
from structseq.tasks.tokens.scoring import score_tagger


class TokenTask(Task):
    name = "tokens"
    description = "labelled tokens"
    formats = tuple(LABELLED)
    options = (
        *("columns", "label", "separator", "sequence", "label_names", "empty_label", "outside"),
        *("tokenizer", "template", "features", "validation", "strict", "errors", "checkpoint"),
        *pretrained.OPTIONS,
    )

    def recognises(
        self, source: Source, options: Options, wanted: TaskName | None, like: Schema | None
    ) -> bool:
        return not source.is_folder

    def hint(self, model: Model) -> TokenSchema:
        return hint_of(model)

    def read(
        self, source: Source, options: Options, like: Schema | None = None
    ) -> reading.TokenDataset:
        return reading.read_tokens(source, options, as_token_schema(like) if like else None)

    def summarise(self, data: Dataset, options: Options) -> Summary:
        assert isinstance(data, reading.TokenDataset)
        deque(data, maxlen=0)  # any batches that are left
        return reading.summarise(data, options)

    def hint_from(self, first: Dataset) -> TokenSchema:
        assert isinstance(first, reading.TokenDataset)
        return reading.hint_from(first)

    def check(self, first: Source, more: list[Data], options: Options) -> list[Summary]:
        """What training would refuse only once it has begun is refused too."""
        summaries = []
        for data in self.read_each(first, more, options):
            if data.schema.format in (*KEYED, "crfsuite"):
                _check_attributes(data)
            summaries.append(self.summarise(data, options))
        labels = {label for summary in summaries for label in summary.labels}
        check_outside(as_token_schema(data.schema).outside, labels)
        if options.model is None:
            LabelStates(len(labels)).check_size()
        return summaries

    def read_training(self, first: Source, more: list[Data], options: Options) -> Dataset:
        data, scheduler = self.read(first, options), None
        if settings_of(options) or options.validation is not None or options.checkpoint:
            # A bad value, or a scheduler that is not there, is refused before a long read.
            batches = iter(data)
            start = next(batches)
            data.batches = chain([start], batches)
            early = defaults.new_tagger(start, data.schema.format, (), options)
            if (scheduler := early.get_params().get("scheduler")) is not None:
                connect(scheduler).close()
        return reading.read_corpus(data, first.path, more, options, scheduler)

    def default_model(self, data: Dataset, options: Options) -> Any:
        examples = data.collect()
        labels = data.schema.labels or defaults.labels_of(examples)
        return defaults.new_tagger(examples, data.schema.format, labels, options)

    def fit(self, model: Any, data: Dataset, validation: Dataset | None, options: Options) -> None:
        """The model also learns how to read raw text. Fields are first cut as that will be."""
        schema = data.schema
        if isinstance(schema, TokenSchema):
            min_count = model.get_params().get("min_count", 1)
            schema = schema_to_keep(schema, data.collect(), options, min_count)
            data = _recut(replace(data, schema=schema), schema)
            validation = validation and _recut(validation, schema)
        fit = partial(super().fit, model, data, validation, options)
        defaults.fit_within_budget(fit, model, options)
        if fillers := as_token_schema(schema).fillers:
            model._accept_fillers(fillers)

    def evaluate(self, model: Model, data: Dataset, options: Options) -> Evaluation:
        return score_tagger(model, data, options)

    def annotate(self, model: Model, source: Source, options: Options) -> Iterator[list[Record]]:
        if parsing := records.options_for_text_column(model, source, options):
            return records.parse_records(model, source, parsing)
        return writing.tagged_records(model, source, options)

    def write(self, model: Model, source: Source, options: Options) -> Iterator[str]:
        """The file in its own layout, with the model's labels."""
        if parsing := records.options_for_text_column(model, source, options):
            return records.write_records(model, source, parsing)
        return writing.tagged_text(model, source, options)


def _recut(data: Dataset, schema: TokenSchema) -> Dataset:
    examples = recut(data.collect(), schema)
    if examples is data.collect():
        return data
    return replace(data, batches=[examples], for_workers=None)


def _check_attributes(data: Dataset) -> None:
    """Go through the tokens, and encode those that no extractor would take."""
    from structseq.encoding.attributes import AttributeVectorizer

    n_before, has_words, has_attributes, has_weight = 0, False, False, False
    for batch in data:
        try:
            if defaults.usual_features(batch, data.schema.format) == "none":
                has_attributes = True
                AttributeVectorizer().learn(batch.X)
            else:
                has_words |= any(isinstance(token, str) for each in batch.X for token in each[:1])
        except UserError as error:
            after = f", after its first {n_before:,} sequences" if n_before else ""
            raise FormatError(f"{data.name}{after}: {error}") from None
        n_before += len(batch)
        has_weight |= batch.weights is None or any(batch.weights)
    if has_words and has_attributes:
        raise FormatError(f"{data.name} has words for some tokens, and attributes for others.")
    if not has_weight:
        raise FormatError(f"{data.name} gives every sequence the weight 0.")
