"""Sequences of symbols without labels, for next-symbol predictors."""

import argparse
from typing import Any

from structseq import metrics
from structseq._util.errors import FormatError
from structseq.commands.inputs import as_model_values
from structseq.commands.kinds.base import Kind
from structseq.commands.output import report_skipped
from structseq.commands.sequences import format_of_symbols
from structseq.commands.settings import announce_training, apply_settings
from structseq.commands.summary import Summary
from structseq.formats.io.source import Source
from structseq.formats.symbols.rankings import read_targets
from structseq.formats.symbols.sequences import (
    SEQUENCE_FORMATS,
    collect_sequences,
    recognise_sequences,
)
from structseq.formats.tokens.base import head


class Symbols(Kind):
    description = "sequences of symbols"
    formats = SEQUENCE_FORMATS
    options = ("targets", "completions")

    @classmethod
    def formats_for(cls, command: str) -> tuple[str, ...]:
        return () if command == "tag" else cls.formats

    @classmethod
    def add_arguments(cls, parser: argparse.ArgumentParser, command: str) -> None:
        if command == "evaluate":
            parser.add_argument(
                "--completions",
                action=argparse.BooleanOptionalAction,
                help="also score a predictor's completions, which is slow (default: for logs)",
            )

    def recognises(self, source: Source, model: Any) -> bool:
        if source.is_folder:
            return False
        if model is not None:
            return hasattr(model, "rank")
        if self.args.format:
            return self.args.format in self.formats
        # Two columns of numbers are CoNLL, even if the first is mostly 1.
        rows = head(source)
        return recognise_sequences(rows) == "spice" and any(len(row.split()) != 2 for row in rows)

    def check(self, source: Source) -> Summary:
        _, summary = self._read(source)
        return summary

    def train(self, source: Source, model_class: Any) -> Any:
        from structseq.predictors.defaults import predictor_for_symbols

        model = model_class() if model_class else predictor_for_symbols()
        model = apply_settings(model, self.args.set)
        sequences, summary = self._read(source)
        summary.announce()
        announce_training(model)
        return model.fit(sequences)

    def evaluate(self, source: Source, model: Any) -> dict[str, float]:
        sequences, summary = self._read(source, model)
        report_skipped(summary.skipped)
        sequences = as_model_values(sequences, model.symbols_)
        if not self.args.targets:
            return model.evaluate(sequences, completions=bool(self.args.completions))
        targets = read_targets(self.args.targets, encoding=self.args.encoding)
        if len(targets) == len(sequences) + 1 and not self.args.skip_bad:
            targets.pop()  # one of SPiCe's own files has a target too many
        written = {symbol for target in targets for symbol in target.probabilities}
        rankings = as_model_values(model.rank(sequences), written)
        return {
            "ndcg5": metrics.ndcg5(targets, rankings),
            "top1_accuracy": metrics.top1_accuracy(targets, rankings),
        }

    def _read(self, source: Source, model: Any = None) -> tuple[list[list[Any]], Summary]:
        format = self.args.format or format_of_symbols(source, model)
        summary = Summary(source.name, format, token_noun="symbol", label_noun="distinct symbol")
        skipped = summary.skipped if self.args.skip_bad else None
        sequences = collect_sequences(source, format, skipped)
        if not sequences:
            raise FormatError(f"{source.name} has no sequences")
        summary.sequences = len(sequences)
        summary.tokens = sum(map(len, sequences))
        summary.first = [(symbol,) for symbol in sequences[0]]
        for sequence in sequences:
            summary.labels.update(sequence)
        return sequences, summary
