"""What the two tasks of next-symbol predictors share: scoring, ranking and surprisal."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

import numpy as np

from structseq._util.checks import check_number
from structseq._util.errors import InputError
from structseq.data.cases import Case
from structseq.data.examples import Examples
from structseq.data.findings import Findings
from structseq.data.symbols import END, UNKNOWN, Symbol
from structseq.formats.dataset import Dataset
from structseq.formats.io.source import Source
from structseq.schema import Schema
from structseq.tasks.base import Evaluation, Model, Prediction, Record, Task
from structseq.tasks.inputs import as_model_values
from structseq.tasks.options import Options


class PredictionTask(Task):
    """Its examples are `Case`s, and have no labels."""

    def hint(self, model: Model) -> Schema:
        return replace(model.schema or Schema(format=None), labels=tuple(model.symbols_))

    def annotate(self, model: Model, source: Source, options: Options) -> Iterator[list[Record]]:
        for prefixes in self.cases(model, source, options):
            records: list[Record] = [
                {"sequence": prefix.name, "next": _likeliest(model.symbols_, chances, options.top)}
                for prefix, chances in zip(prefixes, model.predict_proba(prefixes), strict=True)
            ]
            if options.complete:
                for record, completion in zip(records, model.complete(prefixes), strict=True):
                    record["completion"] = completion
            yield records

    def surprisals(
        self, model: Model, source: Source, options: Options, threshold: float | None
    ) -> Iterator[list[Record]]:
        """How surprising each event is. A sequence with one above the threshold is flagged."""
        for cases in self.cases(model, source, options):
            reviews = zip(cases, model.review(cases), strict=True)
            yield [_surprisals(*pair, threshold, options.unfinished) for pair in reviews]

    def cases(self, model: Model, source: Source, options: Options) -> Iterator[list[Case]]:
        """The file's sequences in batches, as the model has their symbols."""
        data = self.read(source, options, self.hint(model))
        for examples in data:
            yield list(examples.X)
        data.findings.report()


def score_every_prefix(model: Model, cases: list[Case], completions: bool) -> Evaluation:
    scores, reviews = model.scores_and_reviews(cases, completions)
    return Evaluation(scores, predictions=list(map(Prediction, cases, repeat(None), reviews)))


def check_alarm_options(options: Options) -> None:
    if options.false_alarms is not None:
        check_number("--false-alarms", options.false_alarms, low=1e-9, high=0.99)
    elif options.normal is not None:
        raise InputError("--normal needs a rate, as in --false-alarms=0.01")


def all_cases(data: Dataset) -> list[Case]:
    return list(data.collect().X)


def as_examples(
    batches: Iterable[list[Case]], like: Schema | None, findings: Findings
) -> Iterator[Examples]:
    """The cases, with symbols as training had them. Many new ones suggest a misread file."""
    if like is None or not like.labels:
        yield from map(Examples, batches)
        return
    counts: Counter[Symbol] = Counter()
    for cases in batches:
        sequences = as_model_values([case.symbols for case in cases], like.labels)
        counts.update(chain.from_iterable(sequences))
        pairs = zip(cases, sequences, strict=True)
        yield Examples([replace(case, symbols=symbols) for case, symbols in pairs])
    known = set(like.labels)
    new = Counter({symbol: n for symbol, n in counts.items() if symbol not in known})
    if 2 * new.total() > counts.total():
        ((commonest, _),) = new.most_common(1)
        findings.warn(
            f"the model has never seen {new.total():,} of the {counts.total():,} symbols, "
            f"such as {commonest!r:.40}. It knows {like.labels[0]!r:.40}, for example."
        )


def _likeliest(symbols: list[Any], probabilities: np.ndarray, k: int) -> list[Record]:
    order = np.argsort(-probabilities, kind="stable")[: k + 1]
    codes = [code for code in order if symbols[code] is not UNKNOWN][:k]
    return [
        {"symbol": _as_json(symbols[code]), "probability": float(probabilities[code])}
        for code in codes
    ]


def _surprisals(case: Case, review: Any, threshold: float | None, unfinished: bool) -> Record:
    symbols = case.symbols if unfinished else [*case.symbols, END]
    surprisals = review.surprisals[: len(symbols)].tolist()
    record: Record = {"sequence": case.name, "log_likelihood": -sum(surprisals)}
    if threshold is not None:
        record["flagged"] = any(surprisal > threshold for surprisal in surprisals)
    record["events"] = [
        {"symbol": _as_json(symbol), "surprisal": surprisal, "expected": _as_json(expected)}
        for symbol, surprisal, expected in zip(symbols, surprisals, review.expected, strict=False)
    ]
    return record


def _as_json(symbol: Symbol) -> Any:
    """The end of a sequence is written as null."""
    return None if symbol is END else symbol
