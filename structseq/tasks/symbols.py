"""Sequences of symbols without labels, for next-symbol predictors."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from structseq import metrics
from structseq._util.errors import FormatError
from structseq._util.files import PathLike
from structseq.data.cases import Case
from structseq.data.findings import Findings
from structseq.formats.dataset import Dataset
from structseq.formats.events.reading import is_table
from structseq.formats.io.source import HEAD_ROWS, Source, head
from structseq.formats.symbols.rankings import ranking_line, read_targets
from structseq.formats.symbols.sequences import (
    SEQUENCE_FORMATS,
    recognise_sequences,
    stream_sequences,
)
from structseq.metrics.ranking import Target
from structseq.schema import Schema, TaskName
from structseq.tasks.base import Evaluation, Model, Prediction
from structseq.tasks.options import Options
from structseq.tasks.prediction import (
    PredictionTask,
    all_cases,
    as_examples,
    respelt,
    score_every_prefix,
)
from structseq.tasks.settings import apply_settings, given_model, model_class, settings_of
from structseq.tasks.summary import Summary


class SymbolTask(PredictionTask):
    name = "symbols"
    description = "sequences of symbols"
    formats = SEQUENCE_FORMATS
    options = ("targets", "completions")

    def recognises(
        self, source: Source, options: Options, wanted: TaskName | None, like: Schema | None
    ) -> bool:
        if source.is_folder:
            return False
        if wanted is not None:
            return wanted == self.name
        if options.format:
            return options.format in self.formats
        # Two columns of numbers are CoNLL, even if the first is mostly 1.
        rows = head(source)
        return recognise_sequences(rows) == "spice" and any(len(row.split()) != 2 for row in rows)

    def read(self, source: Source, options: Options, like: Schema | None = None) -> Dataset:
        """A sequence is named by its number, from 1."""
        findings = Findings(options.skip_bad)
        format = options.format or _format_of(source, like, findings)
        are_prefixes = like is not None and bool(like.labels)
        sequences = enumerate(stream_sequences(source, format, findings, are_prefixes), 1)
        cases = (Case(symbols, name=str(number)) for number, symbols in sequences)
        batches = as_examples(source.batches(cases, len), like, findings)
        return Dataset(source.name, Schema(format=format), batches, findings)

    def summarise(self, data: Dataset, options: Options) -> Summary:
        summary = Summary(
            name=data.name,
            format=str(data.schema.format),
            findings=data.findings,
            token_noun="symbol",
            label_noun="distinct symbol",
        )
        for examples in data:
            if not summary.sequences and examples.X:
                summary.first = [(symbol,) for symbol in examples.X[0]]
            summary.sequences += len(examples)
            summary.labels.update(chain.from_iterable(examples.X))
        summary.tokens = summary.labels.total()
        if not summary.sequences:
            raise FormatError(f"{data.name} has no sequences")
        return summary

    def check_trainable(self, summaries: list[Summary]) -> None:
        if not any(summary.tokens for summary in summaries):
            raise FormatError(f"{summaries[0].name} has only empty sequences")

    def default_model(self, data: Dataset, options: Options) -> Any:
        from structseq.predictors.defaults import predictor_for_symbols

        model = given_model(options) or (model_class(options) or predictor_for_symbols)()
        return apply_settings(model, settings_of(options))

    def evaluate(self, model: Model, data: Dataset, options: Options) -> Evaluation:
        """Prefixes are scored against their targets: those of `--targets`, or the data's `y`."""
        cases, targets = _some_cases(data), data.collect().y
        if options.targets:
            targets = targets_for(len(cases), options.targets, options)
        if targets is None:
            return score_every_prefix(model, cases, completions=bool(options.completions))
        written = {symbol for target in targets for symbol in target.probabilities}
        rankings = respelt(model.rank(cases), list(written))
        scores = {
            "ndcg5": metrics.ndcg5(targets, rankings),
            "top1_accuracy": metrics.top1_accuracy(targets, rankings),
        }
        return Evaluation(scores, predictions=list(map(Prediction, cases, targets, rankings)))

    def write(self, model: Model, source: Source, options: Options) -> Iterator[str]:
        """SPiCe's rankings, which have no place for a completion."""
        if options.complete or options.samples:
            yield from super().write(model, source, options)
            return
        for prefixes in self.cases(model, source, options):
            rankings = model.rank(prefixes, k=options.top)
            yield "".join(ranking_line(ranking) + "\n" for ranking in rankings)


def targets_for(n_prefixes: int, path: PathLike, options: Options) -> list[Target]:
    targets = read_targets(path, encoding=options.encoding)
    if len(targets) == n_prefixes + 1 and not options.skip_bad:
        targets.pop()  # one of SPiCe's own files has a target too many
    if len(targets) != n_prefixes:
        raise FormatError(f"{path} has {len(targets):,} targets, for {n_prefixes:,} prefixes.")
    return targets


def _some_cases(data: Dataset) -> list[Case]:
    if not (cases := all_cases(data)):
        raise FormatError(f"{data.name} has no sequences")
    return cases


def _format_of(source: Source, like: Schema | None, findings: Findings) -> str:
    """The format of a file of symbols. A first line such as `2 2` may be a header, or not."""
    if source.format is not None and not source.is_sheet:
        return "symbols"
    rows, known = head(source), like.labels if like else ()
    opens_with_symbols = bool(rows) and set(rows[0].split()) <= set(map(str, known))
    if not opens_with_symbols and is_table(source):
        raise FormatError(
            f"{source.name} is a table. If a row is an event, name the columns of the case and "
            "the activity with --sequence and --symbol. If a line is a sequence of symbols "
            "between spaces, give --format=symbols."
        )
    format = recognise_sequences(rows)
    if format == "symbols" or not opens_with_symbols:
        return format
    if not _is_sound_spice(rows):
        return "symbols"
    # Both readings hold, so go by the model: only a SPiCe file gives integers for symbols.
    if isinstance(known[0], str):
        findings.warn(
            f"{source.name}: line 1 is taken for a sequence. If it is a header: --format=spice"
        )
        return "symbols"
    findings.warn(
        f"{source.name}: line 1 is taken for a header. If it is a sequence: --format=symbols"
    )
    return "spice"


def _is_sound_spice(rows: list[str]) -> bool:
    """Whether the first rows of a file agree with its header."""
    try:
        (n_sequences, n_symbols), *sequences = ([*map(int, row.split())] for row in rows)
    except ValueError:
        return False
    is_whole = len(rows) < HEAD_ROWS
    if n_sequences < len(sequences) or (is_whole and n_sequences > len(sequences)):
        return False
    return all(
        length == len(symbols) and max(symbols, default=-1) < n_symbols
        for length, *symbols in sequences
    )
