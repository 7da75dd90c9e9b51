"""What every trained predictor offers, written once over the distribution of the next code."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from structseq._util.checks import check_integer, check_memory, check_number
from structseq._util.errors import FormatError, InputError
from structseq._util.seeds import Seed, draw_seed
from structseq.data.cases import Case, check_cases
from structseq.data.containers import is_frame
from structseq.data.corpus import UNKNOWN_COLUMN, Corpus
from structseq.data.symbols import END, UNKNOWN, Symbol
from structseq.formats.events.reading import read_log
from structseq.formats.options import ReadOptions
from structseq.metrics.ranking import edit_similarity
from structseq.predictors.attributes import (
    Attribute,
    attribute_names,
    scales_of,
    with_levels,
)
from structseq.predictors.models.base import CodeModel
from structseq.predictors.review import BLOCK_CELLS, Review, review_corpus, scores_of_reviews
from structseq.predictors.search import BeamSearch, draw
from structseq.schema import Schema, TaskName
from structseq.schema.events import LogSchema
from structseq.storage import Stored

Sequences = Iterable[Iterable[Symbol]]

MAX_LENGTH = 1000  # of a sample or a completion, by default
_BEAM = 8  # guesses that a search keeps
_BLOCK_ROWS = 4096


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
        """The likeliest continuation of each prefix, without the prefix and without END.

        The search keeps eight guesses, and is exact if the best has a probability of at least
        1/8. A continuation that reaches `max_length` is cut there.
        """
        fitted = self._fitted_model()
        check_integer("max_length", max_length, low=0)
        corpus = fitted.encode(prefixes, "prefixes")
        search = BeamSearch(_BEAM, max_length)
        return [
            fitted.decode(codes)
            for block in corpus.blocks(max(1, fitted.block_rows // _BEAM))
            for codes in search.run(fitted.model.reader, block, block.ends)
        ]

    def log_likelihood(self, sequences: Sequences) -> np.ndarray:
        """The natural logarithm of each whole sequence's probability, its end included."""
        fitted = self._fitted_model()
        corpus = fitted.encode(sequences, "sequences")
        if not len(corpus):
            return np.empty(0)
        return np.add.reduceat(fitted.model.log_probabilities(corpus), corpus.starts)

    def surprisals(self, sequences: Sequences) -> list[np.ndarray]:
        """For each sequence, -log p of each symbol given the earlier ones, and then of the end."""
        fitted = self._fitted_model()
        corpus = fitted.encode(sequences, "sequences")
        if not len(corpus):
            return []
        return corpus.split(-fitted.model.log_probabilities(corpus))

    def score(self, sequences: Sequences, y: None = None) -> float:
        """The mean log-probability of a symbol, ends included. `exp(-score)` is the perplexity."""
        fitted = self._fitted_model()
        return float(fitted.model.log_probabilities(fitted.encode_some(sequences)).mean())

    def evaluate(self, sequences: Sequences, *, completions: bool = True) -> dict[str, float]:
        """Scores over every prefix of every sequence, from the empty one to the whole.

        They are `accuracy`, `top3_accuracy`, `top5_accuracy`, `ndcg5`, `log_loss` and
        `perplexity`. With `completions`, which takes much longer, there is also the
        `edit_similarity` of `complete`'s answers to what really followed.
        """
        scores, _ = self._fitted_model().scores_and_reviews(sequences, completions)
        return scores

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
        # A new peak is equally likely to take any of the n + 1 places among the n known ones.
        n_above = math.floor(rate * (len(peaks) + 1) + 1e-9)
        if n_above == 0:
            raise InputError(
                f"a false-alarm rate of {rate:g} needs {math.ceil(1 / rate - 1):,} held-out normal "
                f"sequences, and there are {len(peaks):,}. Give more of them with "
                "--normal, or a higher rate."
            )
        # Rounding, which varies with the batch, must not flag a copy of the threshold's sequence.
        return float(np.sort(peaks)[-min(n_above, len(peaks))]) + 1e-4

    def sample(
        self, n: int = 1, max_length: int = MAX_LENGTH, random_state: Seed = None
    ) -> list[list[Symbol]]:
        """Draw `n` sequences, without their END. One that reaches `max_length` is cut there."""
        fitted = self._fitted_model()
        check_integer("n", n, low=0)
        check_integer("max_length", max_length, low=0)
        check_memory(64 * n, f"{n:,} samples", "Draw fewer.")
        rng = np.random.default_rng(draw_seed(random_state))
        n_attributes = len(scales_of(fitted.attributes))
        samples: list[list[Symbol]] = []
        while len(samples) < n:
            reader = fitted.model.reader(min(n - len(samples), fitted.block_rows))
            samples += map(fitted.decode, draw(reader, n_attributes, max_length, rng))
        return samples


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedPredictor(Predicting, Stored):
    """All that prediction needs.

    Attributes:
        symbols: Those of training. A symbol's code is its place here; UNKNOWN and END follow.
        attributes: How each attribute of an event becomes levels.
        held_out_peaks: The highest surprisal of each held-out sequence.
    """

    symbols: tuple[Symbol, ...]
    attributes: tuple[Attribute, ...]
    model: CodeModel
    held_out_peaks: np.ndarray = field(default_factory=lambda: np.empty(0))
    schema: Schema | None = None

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
        clock = times[0] if len(times) == 1 else None
        others = tuple(column for column in columns if column.name != clock)
        return LogSchema(
            format=None, labels=self.symbols, time=clock, clock=clock, attributes=others
        )

    def encode(self, sequences: Sequences, name: str) -> Corpus:
        cases = as_cases(sequences, name, like=self.log_hint)
        known = [attribute.name for attribute in self.attributes]
        if known and any(cases) and attribute_names(cases).isdisjoint(known):
            warnings.warn(
                f"the model was trained with the attributes {', '.join(known)}, and these {name} "
                "have none of them. It predicts better with them.",
                stacklevel=3,
            )
        return with_levels(Corpus.encode(cases, self.symbols_), cases, self.attributes)

    def encode_some(self, sequences: Sequences) -> Corpus:
        corpus = self.encode(sequences, "sequences")
        if not len(corpus):
            raise InputError("there are no sequences to score")
        return corpus

    def decode(self, codes: list[int]) -> list[Symbol]:
        return [self.symbols_[code] for code in codes]

    @property
    def block_rows(self) -> int:
        """How many distributions to hold at once."""
        return max(1, min(_BLOCK_ROWS, BLOCK_CELLS // len(self.symbols_)))

    def after_each(self, prefixes: Corpus) -> Iterator[np.ndarray]:
        """The distributions after the prefixes, a block of them at a time."""
        for block in prefixes.blocks(self.block_rows):
            yield self.model.next(block, block.ends)

    def review(self, sequences: Sequences) -> list[Review]:
        return review_corpus(self.encode(sequences, "sequences"), self.model.next, self.symbols_)

    def scores_and_reviews(
        self, sequences: Sequences, completions: bool
    ) -> tuple[dict[str, float], list[Review]]:
        corpus = self.encode_some(sequences)
        reviews = review_corpus(corpus, self.model.next, self.symbols_)
        scores = scores_of_reviews(reviews)
        if completions:
            scores["edit_similarity"] = self._edit_similarity(corpus)
        return scores, reviews

    def _edit_similarity(self, corpus: Corpus) -> float:
        search = BeamSearch(_BEAM, MAX_LENGTH)
        total = 0.0
        for run in corpus.runs(self.block_rows):
            positions = np.arange(len(run.codes))
            ends = np.repeat(run.ends, run.lengths)
            rests = (run.codes[start:end].tolist() for start, end in enumerate(ends))
            guesses = search.run(self.model.reader, run, positions)
            total += edit_similarity(rests, guesses) * len(positions)
        return total / len(corpus.codes)


def as_cases(
    sequences: Any, name: str, attributes: Any = None, like: LogSchema | None = None
) -> list[Case]:
    """Whatever a predictor takes as sequences, checked. A frame is read as `like` says."""
    if is_frame(sequences):
        if sequences.shape[1] == 1:
            sequences = sequences.iloc[:, 0]
        else:
            try:
                sequences = read_log(sequences, ReadOptions(), like)
            except FormatError as error:
                error.add_note("Such options go to structseq.formats.read_event_log(frame, ...).")
                raise
    return check_cases(sequences, name, attributes)
