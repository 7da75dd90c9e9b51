"""A trained predictor: its model, and how sequences become the codes that the model reads."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from structseq._util.errors import InputError, warn_of_data
from structseq._util.text import count
from structseq.data.cases import Case
from structseq.data.corpus import Corpus
from structseq.data.states import take_rows
from structseq.data.symbols import END, UNKNOWN, Symbol
from structseq.metrics.ranking import edit_similarity
from structseq.predictors.attributes import Attribute, scales_of, with_levels
from structseq.predictors.continuations import N_DRAWS, Continuer
from structseq.predictors.endings import Endings, stated_running
from structseq.predictors.forecasting import Forecasting, forecast_scores
from structseq.predictors.inputs import Sequences, as_cases, fingerprints
from structseq.predictors.models.base import BLOCK_CELLS, CodeModel
from structseq.predictors.models.forecasts import Forecasts
from structseq.predictors.predicting import MAX_LENGTH, Predicting
from structseq.predictors.review import Review, review_corpus, scores_of_reviews
from structseq.predictors.values import attribute_names, with_times
from structseq.schema import Schema
from structseq.schema.events import LogSchema
from structseq.storage import Stored

_BLOCK_ROWS = 4096
# Completions are scored on a sample of the prefixes, if there are more or their rests are longer.
_MOST_COMPLETED, _MOST_COMPLETED_EVENTS = 3_000, 30_000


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

    def encode_with_times(
        self, sequences: Sequences, name: str, is_whole_log: bool = False
    ) -> Corpus:
        """The corpus with its times, in which a case is running if that is likelier than not."""
        cases = as_cases(sequences, name, like=self.log_hint)
        corpus = with_times(self.encode(cases, name), cases, self.clock if cases else None)
        return corpus.with_running(self.chances_of_running(cases, corpus, is_whole_log) > 0.5)

    def encode_for_scoring(self, sequences: Sequences) -> Corpus:
        corpus = self.encode_with_times(sequences, "sequences", is_whole_log=True)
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
        continuer, n_at_once = self.continuer(max_length), max(1, self.block_rows // N_DRAWS)
        found = []
        for first in range(0, len(positions), self.block_rows):
            block = slice(first, first + self.block_rows)
            state, n_rows = self.model.state_before(corpus, positions[block]), len(positions[block])
            for rows in np.array_split(np.arange(n_rows), math.ceil(n_rows / n_at_once)):
                found += continuer.typical(take_rows(state, rows), may_end[block][rows])
        return found

    def peaks(self, normal: Sequences | None) -> np.ndarray:
        """The highest surprisal of each of these sequences, or of those that were held out."""
        if normal is None:
            return self.held_out_peaks
        return np.array([each.max() for each in self.surprisals(normal)])

    def review(self, corpus: Corpus) -> list[Review]:
        return review_corpus(corpus, self.model, self.symbols_)

    def scores_and_reviews(
        self, sequences: Sequences, completions: bool
    ) -> tuple[dict[str, float], list[Review]]:
        cases = as_cases(sequences, "sequences", like=self.log_hint)
        corpus = self.encode_for_scoring(cases)
        reviews = self.review(corpus)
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
