"""What the two tasks of next-symbol predictors share: scoring, ranking and surprisal."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import TYPE_CHECKING

from structseq.data.cases import Case
from structseq.data.corpus import code_book
from structseq.data.examples import Examples
from structseq.data.findings import Findings
from structseq.data.symbols import Symbol
from structseq.formats.dataset import Dataset
from structseq.formats.io.source import Source
from structseq.schema import Schema
from structseq.tasks.base import Evaluation, Model, Prediction, Record, Task
from structseq.tasks.options import Options

if TYPE_CHECKING:
    from structseq.predictors.alarms import Alarms


class PredictionTask(Task):
    """Its examples are `Case`s, and have no labels."""

    def hint(self, model: Model) -> Schema:
        return replace(model.schema or Schema(format=None), labels=tuple(model.symbols_))

    def annotate(self, model: Model, source: Source, options: Options) -> Iterator[list[Record]]:
        from structseq.predictors.records import predictions

        for prefixes in self.cases(model, source, options):
            yield predictions(model, prefixes, options.top, options.complete, options.samples)

    def surprisals(
        self, model: Model, source: Source, options: Options, alarms: "Alarms | None"
    ) -> Iterator[list[Record]]:
        """How surprising each event is. A sequence with one above a threshold is flagged."""
        from structseq.predictors.records import reviews
        from structseq.tasks.events.process_page import ProcessPage

        page = None if options.report is None else ProcessPage(source.name)
        for cases in self.cases(model, source, options):
            if options.unfinished:
                cases = [replace(case, ended=False) for case in cases]
            records = reviews(model, cases, alarms)
            if page:
                page.add(cases, records)
            yield records
        if page and options.report:
            page.write(options.report)

    def cases(self, model: Model, source: Source, options: Options) -> Iterator[list[Case]]:
        """The file's sequences in batches, as the model has their symbols."""
        data = self.read(source, options, self.hint(model))
        for examples in data:
            yield list(examples.X)
        data.findings.report()


def score_every_prefix(model: Model, cases: list[Case], completions: bool) -> Evaluation:
    cases = model.unseen(cases)
    scores, reviews = model.scores_and_reviews(cases, completions)
    return Evaluation(scores, predictions=list(map(Prediction, cases, repeat(None), reviews)))


def all_cases(data: Dataset) -> list[Case]:
    return list(data.collect().X)


def respelt(sequences: Iterable[Iterable[Symbol]], known: Sequence[Symbol]) -> list[list[Symbol]]:
    """The symbols as they are written among the known: a file cannot tell 1 from "1"."""
    spellings = {symbol: known[code] for symbol, code in code_book(list(known)).items()}
    return [[spellings.get(symbol, symbol) for symbol in sequence] for sequence in sequences]


def as_examples(
    batches: Iterable[list[Case]], like: Schema | None, findings: Findings
) -> Iterator[Examples]:
    """The cases, with symbols as training had them. Many new ones suggest a misread file."""
    if like is None or not like.labels:
        yield from map(Examples, batches)
        return
    known, counts = set(like.labels), Counter[Symbol]()
    for cases in batches:
        symbols = Counter(chain.from_iterable(case.symbols for case in cases))
        if not known.issuperset(symbols):
            sequences = respelt(cases, like.labels)
            symbols = Counter(chain.from_iterable(sequences))
            cases = [replace(case, symbols=own) for case, own in zip(cases, sequences, strict=True)]
        counts += symbols
        yield Examples(cases)
    new = Counter({symbol: n for symbol, n in counts.items() if symbol not in known})
    if 2 * new.total() > counts.total():
        ((commonest, _),) = new.most_common(1)
        findings.warn(
            f"the model has never seen {new.total():,} of the {counts.total():,} symbols, "
            f"such as {commonest!r:.40}. It knows {like.labels[0]!r:.40}, for example."
        )
