"""What every trained predictor offers, written once over the distribution of the next code."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from structseq._util.checks import check_integer, check_memory, check_number
from structseq._util.errors import InputError, warn_of_data
from structseq._util.seeds import Seed, draw_seed
from structseq._util.text import count
from structseq.data.cases import Case
from structseq.data.corpus import UNKNOWN_COLUMN, Corpus, take_rows
from structseq.data.symbols import END, UNKNOWN, Symbol
from structseq.metrics.ranking import edit_similarity
from structseq.predictors import records
from structseq.predictors.alarms import peak_threshold
from structseq.predictors.attributes import (
    Attribute,
    attribute_names,
    scales_of,
    with_levels,
    with_times,
)
from structseq.predictors.continuations import N_DRAWS, Continuer
from structseq.predictors.endings import Endings, stated_running
from structseq.predictors.forecasting import Forecasting, forecast_scores
from structseq.predictors.inputs import Sequences, as_cases, fingerprints
from structseq.predictors.models.base import CodeModel
from structseq.predictors.models.forecasts import Forecasts
from structseq.predictors.review import BLOCK_CELLS, Review, review_corpus, scores_of_reviews
from structseq.predictors.stream import MAX_OPEN_CASES, Stream
from structseq.schema import Schema, TaskName
from structseq.schema.events import LogSchema
from structseq.storage import Stored

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_LENGTH = 1000  # of a sample or a completion, by default
_BLOCK_ROWS = 4096
# Completions are scored on a sample of the prefixes, if there are more or their rests are longer.
_MOST_COMPLETED, _MOST_COMPLETED_EVENTS = 3_000, 30_000


class Predicting(ABC):
    """The methods for predicting, which an estimator shares with its fitted part."""

    task: ClassVar[TaskName] = "symbols"

    @abstractmethod
    def _fitted_model(self) -> "FittedPredictor": ...

    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        """The distribution of the symbol after each prefix. Columns follow `symbols_`."""
        fitted = self._fitted_model()
        corpus = fitted.encode(prefixes, "prefixes")
        what = f"{len(corpus):,} distributions over {corpus.n_codes:,} symbols"
        check_memory(16 * len(corpus) * corpus.n_codes, what, "Use rank, or fewer prefixes.")
        return np.concatenate([np.empty((0, corpus.n_codes)), *fitted.after_each(corpus)])

    def rank(self, prefixes: Sequences, k: int = 5) -> list[list[Symbol]]:
        """The `k` likeliest symbols after each prefix, best first. UNKNOWN is never among them."""
        fitted = self._fitted_model()
        check_integer("k", k)
        corpus = fitted.encode(prefixes, "prefixes")
        candidates = [symbol for symbol in fitted.symbols_ if symbol is not UNKNOWN]
        rankings = []
        for probabilities in fitted.after_each(corpus):
            order = np.argsort(-np.delete(probabilities, UNKNOWN_COLUMN, axis=1), kind="stable")
            rankings += [[candidates[place] for place in row] for row in order[:, :k].tolist()]
        return rankings

    def complete(self, prefixes: Sequences, max_length: int = MAX_LENGTH) -> list[list[Symbol]]:
        """A typical continuation of each prefix, without the prefix and without END.

        It opens with the likeliest next symbol. Of 32 draws that do, it is the one that is most
        like the others, and it is always the same. One that reaches `max_length` is cut there.
        """
        fitted = self._fitted_model()
        check_integer("max_length", max_length, low=0)
        corpus = fitted.encode(prefixes, "prefixes")
        return list(map(fitted.decode, fitted.typical(corpus, corpus.ends, max_length)))

    def sample_completions(
        self,
        prefixes: Sequences,
        n: int = 10,
        max_length: int = MAX_LENGTH,
        random_state: Seed = None,
    ) -> list[list[list[Symbol]]]:
        """For each prefix, `n` continuations that are drawn at random."""
        fitted = self._fitted_model()
        check_integer("n", n, low=0)
        check_integer("max_length", max_length, low=0)
        corpus = fitted.encode(prefixes, "prefixes")
        check_memory(64 * n * len(corpus), f"{n * len(corpus):,} samples", "Draw fewer.")
        rng, continuer = (
            np.random.default_rng(draw_seed(random_state)),
            fitted.continuer(max_length),
        )
        samples = []
        for block in corpus.blocks(max(1, fitted.block_rows // max(n, 1))):
            state = fitted.model.state_before(block, block.ends)
            rows = np.repeat(np.arange(len(block)), n)
            for first in range(0, len(rows), fitted.block_rows):
                samples += continuer.random(state, rows[first : first + fitted.block_rows], rng)
        return [
            list(map(fitted.decode, samples[n * row : n * (row + 1)])) for row in range(len(corpus))
        ]

    def log_likelihood(self, sequences: Sequences) -> np.ndarray:
        """The natural log of each sequence's probability, with its end unless it is running."""
        return np.array([-each.sum() for each in self.surprisals(sequences)], float)

    def surprisals(self, sequences: Sequences) -> list[np.ndarray]:
        """For each sequence, -log p of each symbol given the earlier ones, and then of the end.

        That of the end is 0 for a case that is running.
        """
        fitted = self._fitted_model()
        corpus = fitted.judge(sequences, "sequences")
        if not len(corpus):
            return []
        return corpus.split(np.where(corpus.taught, -fitted.model.log_probabilities(corpus), 0.0))

    def running(self, cases: Sequences) -> np.ndarray:
        """The chance that each case is running: as it says, or by how it has fallen silent."""
        fitted = self._fitted_model()
        cases = as_cases(cases, "cases", like=fitted.log_hint)
        return fitted.chances_of_running(cases, fitted.encode(cases, "cases"), is_whole_log=False)

    def score(
        self, sequences: Sequences, y: None = None, sample_weight: Sequence[float] | None = None
    ) -> float:
        """The mean log-probability of a symbol, ends included. `exp(-score)` is the perplexity."""
        fitted = self._fitted_model()
        corpus = fitted.judge_some(sequences)
        weights = corpus.taught * (
            1.0 if sample_weight is None else np.repeat(sample_weight, corpus.lengths)
        )
        return float(np.average(fitted.model.log_probabilities(corpus), weights=weights))

    def evaluate(self, sequences: Sequences, *, completions: bool = True) -> dict[str, float]:
        """Scores over every prefix of every sequence, from the empty one to the whole.

        They are `accuracy`, `top3_accuracy`, `top5_accuracy`, `ndcg5`, `log_loss` and
        `perplexity`, and those of any times and outcomes that were learnt. With `completions`,
        there is also the `edit_similarity` of `complete`'s answers to what really followed.
        A log's cases that the model was trained on are left out, unless there are no others.
        """
        fitted = self._fitted_model()
        cases = fitted.unseen(as_cases(sequences, "sequences", like=fitted.log_hint))
        return fitted.scores_and_reviews(cases, completions)[0]

    def alarm_threshold(self, rate: float, normal: Sequences | None = None) -> float:
        """A surprisal that at most a share `rate` of new normal sequences exceed anywhere.

        Flag a sequence if its highest surprisal is above it. `normal` must be sequences that the
        model was not trained on; by default they are those that `fit` held out.
        """
        check_number("rate", rate, low=1e-12, high=1 - 1e-12)
        if normal is None:
            peaks = self._fitted_model().held_out_peaks
        else:
            peaks = np.array([each.max() for each in self.surprisals(normal)])
        return peak_threshold(peaks, rate)

    def sample(
        self, n: int = 1, max_length: int = MAX_LENGTH, random_state: Seed = None
    ) -> list[list[Symbol]]:
        """Draw `n` sequences, without their END. One that reaches `max_length` is cut there."""
        empty = Case([], ended=False)
        return self.sample_completions([empty], n, max_length, random_state)[0]

    def stream(self, max_cases: int = MAX_OPEN_CASES) -> Stream:
        """A `Stream`, which scores events one by one as they happen.

        Args:
            max_cases: Beyond so many open cases, the one that has been silent longest is forgotten.
        """
        check_integer("max_cases", max_cases)
        return Stream(self._fitted_model(), max_cases)

    def predict_frame(self, cases: Sequences) -> "DataFrame":
        """A pandas frame of what `structseq predict` says, with a row for each case by its name."""
        fitted = self._fitted_model()
        return records.prediction_frame(fitted, as_cases(cases, "cases", like=fitted.log_hint))

    def score_frame(self, cases: Sequences, false_alarms: float | None = None) -> "DataFrame":
        """A pandas frame of what `structseq score` says, with a row for each event."""
        fitted = self._fitted_model()
        cases = as_cases(cases, "cases", like=fitted.log_hint)
        return records.review_frame(fitted, cases, false_alarms)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedPredictor(Predicting, Forecasting, Stored):
    """All that prediction needs.

    Attributes:
        symbols: Those of training. A symbol's code is its place here; UNKNOWN and END follow.
        attributes: How each attribute of an event becomes levels.
        held_out_peaks: The highest surprisal of each held-out sequence.
        clock: The attribute that holds the events' times.
        endings: How to tell whether a case has ended.
        trained_cases: The sorted `fingerprints` of a log's cases.
    """

    symbols: tuple[Symbol, ...]
    attributes: tuple[Attribute, ...]
    model: CodeModel
    held_out_peaks: np.ndarray = field(default_factory=lambda: np.empty(0))
    schema: Schema | None = None
    clock: str | None = None
    endings: Endings | None = None
    forecasts: Forecasts | None = None
    trained_cases: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))

    @cached_property
    def symbols_(self) -> list[Symbol]:
        """The known symbols, then UNKNOWN and END."""
        return [*self.symbols, UNKNOWN, END]

    def _fitted_model(self) -> Self:
        return self

    @cached_property
    def log_hint(self) -> LogSchema:
        """What it knows of a log. Fitted on plain lists, it knows only its attributes."""
        if isinstance(self.schema, LogSchema):
            return replace(self.schema, labels=self.symbols)
        columns = [attribute.column for attribute in self.attributes]
        times = [column.name for column in columns if column.type == "time"]
        clock = self.clock if self.clock in times else times[0] if len(times) == 1 else None
        others = tuple(column for column in columns if column.name != clock)
        return LogSchema(
            format=None, labels=self.symbols, time=clock, clock=clock, attributes=others
        )

    def encode(self, sequences: Sequences, name: str) -> Corpus:
        cases = as_cases(sequences, name, like=self.log_hint)
        self._warn_of_missing(cases, name)
        return with_levels(Corpus.encode(cases, self.symbols_), cases, self.attributes)

    def _warn_of_missing(self, cases: list[Case], name: str) -> None:
        if not self.attributes or not any(cases):
            return
        given = attribute_names(cases)
        if schema := cases[0].schema:  # an empty column leaves no trace in the events
            given |= {column.name for column in schema.attributes}
        if missing := [each.name for each in self.attributes if each.name not in given]:
            warn_of_data(
                f"the model was trained with the attributes {', '.join(missing[:20])}, and these "
                f"{name} lack them. It predicts better with them."
            )

    def chances_of_running(
        self, cases: list[Case], corpus: Corpus, is_whole_log: bool
    ) -> np.ndarray:
        stated = stated_running(cases)
        if self.endings is None:
            return np.nan_to_num(stated)
        timed = corpus if corpus.times is not None else with_times(corpus, cases, self.clock)
        return self.endings.running(timed, stated, is_whole_log)

    def judge(self, sequences: Sequences, name: str, is_whole_log: bool = False) -> Corpus:
        """The corpus with its times, in which a case is running if that is likelier than not."""
        cases = as_cases(sequences, name, like=self.log_hint)
        corpus = with_times(self.encode(cases, name), cases, self.clock if cases else None)
        return corpus.with_running(self.chances_of_running(cases, corpus, is_whole_log) > 0.5)

    def judge_some(self, sequences: Sequences) -> Corpus:
        corpus = self.judge(sequences, "sequences", is_whole_log=True)
        if not corpus.taught.any():
            raise InputError("there are no sequences to score")
        return corpus

    def unseen(self, cases: list[Case]) -> list[Case]:
        """The cases that it was not trained on, or all if there are no such."""
        is_seen = np.isin(fingerprints(cases, self.clock), self.trained_cases)
        n_seen = int(is_seen.sum())
        # Without times, two logs that both number their cases from 1 agree here and there.
        is_chance = self.clock is None and n_seen < 0.9 * min(len(cases), len(self.trained_cases))
        if not n_seen or is_chance:
            return cases
        if n_seen == len(cases):
            warn_of_data(
                "the model was trained on all these cases, so its scores say little about new "
                "ones. Train with --before and evaluate with --after, or give another log."
            )
            return cases
        warn_of_data(f"Left out {count(n_seen, 'case')} that the model was trained on.")
        return [case for case, seen in zip(cases, is_seen, strict=True) if not seen]

    def decode(self, codes: np.ndarray) -> list[Symbol]:
        return [self.symbols_[code] for code in codes.tolist()]

    @property
    def block_rows(self) -> int:
        """How many distributions to hold at once."""
        return max(1, min(_BLOCK_ROWS, BLOCK_CELLS // len(self.symbols_)))

    def after_each(self, prefixes: Corpus) -> Iterator[np.ndarray]:
        """The distributions after the prefixes, a block of them at a time."""
        for block in prefixes.blocks(self.block_rows):
            yield self.model.next(block, block.ends)

    def continuer(self, max_length: int) -> Continuer:
        return Continuer(self.model, len(scales_of(self.attributes)), max_length)

    def typical(
        self,
        corpus: Corpus,
        positions: np.ndarray,
        max_length: int = MAX_LENGTH,
        may_end: np.ndarray | None = None,
    ) -> list[np.ndarray]:
        """The codes of a typical continuation of the prefix before each position."""
        may_end = np.ones(len(positions), bool) if may_end is None else may_end
        n_prefixes, continuer, found = (
            max(1, self.block_rows // N_DRAWS),
            self.continuer(max_length),
            [],
        )
        for first in range(0, len(positions), self.block_rows):
            block = slice(first, first + self.block_rows)
            state = self.model.state_before(corpus, positions[block])
            for rows in np.array_split(
                np.arange(len(positions[block])), -(-len(positions[block]) // n_prefixes)
            ):
                found += continuer.typical(take_rows(state, rows), may_end[block][rows])
        return found

    def review(self, sequences: Sequences) -> list[Review]:
        return review_corpus(self.judge(sequences, "sequences"), self.model.next, self.symbols_)

    def scores_and_reviews(
        self, sequences: Sequences, completions: bool
    ) -> tuple[dict[str, float], list[Review]]:
        cases = as_cases(sequences, "sequences", like=self.log_hint)
        corpus = self.judge_some(cases)
        reviews = review_corpus(corpus, self.model.next, self.symbols_)
        scores = scores_of_reviews(reviews)
        ended = corpus.take(np.flatnonzero(corpus.taught[corpus.ends]))
        if completions and len(ended):
            scores["edit_similarity"] = self._edit_similarity(ended)
        if self.forecasts:
            scores |= forecast_scores(self.forecasts, corpus, cases)
        return scores, reviews

    def _edit_similarity(self, corpus: Corpus) -> float:
        n_positions, ends = len(corpus.codes), np.repeat(corpus.ends, corpus.lengths)
        mean_rest = np.minimum(ends - np.arange(n_positions), MAX_LENGTH).mean() + 1
        n_scored = min(n_positions, _MOST_COMPLETED, math.ceil(_MOST_COMPLETED_EVENTS / mean_rest))
        positions = np.sort(np.random.default_rng(0).choice(n_positions, n_scored, replace=False))
        rests = (corpus.codes[start : ends[start]].tolist() for start in positions)
        return edit_similarity(rests, (each.tolist() for each in self.typical(corpus, positions)))
