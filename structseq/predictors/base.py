"""What every predictor offers, written once over the distribution of the next code."""

import math
import warnings
from collections.abc import Iterable, Iterator
from itertools import chain
from numbers import Integral
from typing import Any, Self

import numpy as np

from structseq._util.checks import check_integer, check_memory, check_number
from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike
from structseq._util.seeds import Seed, check_seed, draw_seed
from structseq.data.cases import Case, check_cases, is_symbol_type
from structseq.data.corpus import UNKNOWN_COLUMN, Corpus, Parts, Reader, hold_out
from structseq.data.symbols import END, UNKNOWN, Symbol
from structseq.estimator import Estimator
from structseq.formats.events.columns import Header, LogLayout
from structseq.formats.events.frames import cases_of_frame, is_frame
from structseq.metrics.ranking import edit_similarity
from structseq.predictors.attributes import (
    Attribute,
    attribute_names,
    learn_attributes,
    scales_of,
    with_levels,
)
from structseq.predictors.review import BLOCK_CELLS, Review, review_corpus, scores_of_reviews
from structseq.predictors.search import BeamSearch, draw
from structseq.schema import Schema

Sequences = Iterable[Iterable[Symbol]]

MAX_LENGTH = 1000  # of a sample or a completion, by default
_BEAM = 8  # guesses that a search keeps
_BLOCK_ROWS = 4096


class Predictor(Estimator):
    """A distribution over sequences: p(x) = p(x_1) p(x_2 | x_1) ... p(END | x_1 ... x_n).

    A sequence is a list of strings or integers, or a `Case` of an event log. A pandas frame with
    pm4py's column names stands for its cases, in the order of their first rows.
    """

    # A subclass works on codes, and supplies `_learn`, `_next`, `_log_probabilities` and `_reader`.

    task = "symbols"

    alphabet: Iterable[Symbol] | None
    random_state: Seed
    symbols_: list[Symbol]
    held_out_peaks_: np.ndarray  # the highest surprisal of each held-out sequence

    def fit(self, sequences: Sequences, y: None = None) -> Self:
        """Learn from sequences of strings or integers. `y` is there for scikit-learn only."""
        return self._fit(sequences, y, checkpoint=None)

    def predict_proba(self, prefixes: Sequences) -> np.ndarray:
        """The distribution of the symbol after each prefix. Columns follow `symbols_`."""
        corpus = self._encode(prefixes, "prefixes")
        what = f"{len(corpus):,} distributions over {corpus.n_codes:,} symbols"
        check_memory(16 * len(corpus) * corpus.n_codes, what, "Use rank, or fewer prefixes.")
        return np.concatenate([np.empty((0, corpus.n_codes)), *self._after_each(corpus)])

    def rank(self, prefixes: Sequences, k: int = 5) -> list[list[Symbol]]:
        """The `k` likeliest symbols after each prefix, best first. UNKNOWN is never among them."""
        check_integer("k", k)
        corpus = self._encode(prefixes, "prefixes")
        candidates = [symbol for symbol in self.symbols_ if symbol is not UNKNOWN]
        rankings = []
        for probabilities in self._after_each(corpus):
            order = np.argsort(-np.delete(probabilities, UNKNOWN_COLUMN, axis=1), kind="stable")
            rankings += [[candidates[place] for place in row] for row in order[:, :k].tolist()]
        return rankings

    def complete(self, prefixes: Sequences, max_length: int = MAX_LENGTH) -> list[list[Symbol]]:
        """The likeliest continuation of each prefix, without the prefix and without END.

        The search keeps eight guesses, and is exact if the best has a probability of at least
        1/8. A continuation that reaches `max_length` is cut there.
        """
        check_integer("max_length", max_length, low=0)
        corpus = self._encode(prefixes, "prefixes")
        search = BeamSearch(_BEAM, max_length)
        return [
            self._decode(codes)
            for block in _blocks(corpus, max(1, self._block_rows() // _BEAM))
            for codes in search.run(self._reader, block, block.ends)
        ]

    def log_likelihood(self, sequences: Sequences) -> np.ndarray:
        """The natural logarithm of each whole sequence's probability, its end included."""
        corpus = self._encode(sequences, "sequences")
        if not len(corpus):
            return np.empty(0)
        return np.add.reduceat(self._log_probabilities(corpus), corpus.starts)

    def surprisals(self, sequences: Sequences) -> list[np.ndarray]:
        """For each sequence, -log p of each symbol given the earlier ones, and then of the end."""
        corpus = self._encode(sequences, "sequences")
        if not len(corpus):
            return []
        return corpus.split(-self._log_probabilities(corpus))

    def score(self, sequences: Sequences, y: None = None) -> float:
        """The mean log-probability of a symbol, ends included. `exp(-score)` is the perplexity."""
        return float(self._log_probabilities(self._encode_some(sequences)).mean())

    def evaluate(self, sequences: Sequences, *, completions: bool = True) -> dict[str, float]:
        """Scores over every prefix of every sequence, from the empty one to the whole.

        They are `accuracy`, `top3_accuracy`, `top5_accuracy`, `ndcg5`, `log_loss` and
        `perplexity`. With `completions`, which takes much longer, there is also the
        `edit_similarity` of `complete`'s answers to what really followed.
        """
        scores, _ = self._evaluate(sequences, completions)
        return scores

    def alarm_threshold(self, rate: float, normal: Sequences | None = None) -> float:
        """A surprisal that at most a share `rate` of new normal sequences exceed anywhere.

        Flag a sequence if its highest surprisal is above it. `normal` must be sequences that the
        model was not trained on; by default they are those that `fit` held out.
        """
        self._require("symbols_")
        check_number("rate", rate, low=1e-12, high=1 - 1e-12)
        if normal is None:
            peaks = getattr(self, "held_out_peaks_", np.empty(0))  # older files have none
        else:
            peaks = np.array([each.max() for each in self.surprisals(normal)])
        # A new peak is equally likely to take any of the n + 1 places among the n known ones.
        n_above = math.floor(rate * (len(peaks) + 1) + 1e-9)
        if n_above == 0:
            raise InputError(
                f"a false-alarm rate of {rate:g} needs {math.ceil(1 / rate - 1):,} held-out normal "
                f"sequences, and there are {len(peaks):,}. Give more of them (normal=, or "
                "--normal FILE), or a higher rate."
            )
        # Rounding, which varies with the batch, must not flag a copy of the threshold's sequence.
        return float(np.sort(peaks)[-min(n_above, len(peaks))]) + 1e-4

    def sample(
        self, n: int = 1, max_length: int = MAX_LENGTH, random_state: Seed = None
    ) -> list[list[Symbol]]:
        """Draw `n` sequences, without their END. One that reaches `max_length` is cut there."""
        self._require("symbols_")
        check_integer("n", n, low=0)
        check_integer("max_length", max_length, low=0)
        check_memory(64 * n, f"{n:,} samples", "Draw fewer.")
        rng = np.random.default_rng(draw_seed(random_state))
        n_attributes = len(scales_of(self._attributes))
        samples: list[list[Symbol]] = []
        while len(samples) < n:
            reader = self._reader(min(n - len(samples), self._block_rows()))
            samples += map(self._decode, draw(reader, n_attributes, max_length, rng))
        return samples

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> np.ndarray:
        """Fit the model, and return the log-probability of each held-out position.

        Those come from before the model learns from the held-out part, so a mixture can trust them.
        """
        raise NotImplementedError

    def _next(self, corpus: Corpus, positions: np.ndarray) -> np.ndarray:
        """The distribution over codes at some ascending positions: (positions, codes)."""
        raise NotImplementedError

    def _log_probabilities(self, corpus: Corpus) -> np.ndarray:
        """The log-probability of the code at each position, given those before it."""
        raise NotImplementedError

    def _reader(self, n_rows: int) -> Reader:
        """Read `n_rows` sequences side by side, one code at a time."""
        raise NotImplementedError

    def _check_parameters(self) -> None:
        self._declared_symbols()
        check_seed(self.random_state)

    def _check_size(self, parts: Parts) -> None:
        """Refuse, before any training, a model of this data that cannot fit in memory."""

    def _uses_attributes(self) -> bool:
        return False

    @property
    def _attributes(self) -> list[Attribute]:
        return getattr(self, "event_attributes_", [])

    def _declared_symbols(self) -> list[Any]:
        if self.alphabet is None:
            return []
        if not isinstance(self.alphabet, Iterable) or isinstance(self.alphabet, Iterator):
            raise InputTypeError(
                f"alphabet must be a list of symbols, such as range(20), not {self.alphabet!r}"
            )
        if isinstance(self.alphabet, range):
            check_memory(200 * len(self.alphabet), "this alphabet", "Leave it out.")
        symbols = [each for each in self.alphabet if each is not END and each is not UNKNOWN]
        if not all(is_symbol_type(type(symbol)) for symbol in symbols):
            raise InputTypeError("alphabet must hold only strings and integers")
        return symbols

    def _fit(self, sequences: Sequences, y: None, checkpoint: PathLike | None) -> Self:
        if y is not None:
            raise InputTypeError(
                f"{type(self).__name__} learns from the sequences alone, and takes no y"
            )
        self._check_parameters()
        cases = as_cases(sequences, "sequences")
        seen = {*chain.from_iterable(cases), *self._declared_symbols()} - {UNKNOWN}
        if not cases or not seen:
            raise InputError("there is nothing to learn from: no sequences, or only empty ones")
        with self._fitting():
            integers = sorted(int(symbol) for symbol in seen if isinstance(symbol, Integral))
            strings = sorted(str(symbol) for symbol in seen if isinstance(symbol, str))
            self.symbols_ = [*integers, *strings, UNKNOWN, END]
            corpus = Corpus.encode(cases, self.symbols_)
            self.event_attributes_ = []
            if self._uses_attributes():
                self.event_attributes_ = learn_attributes(cases, corpus)
            seed = self._seed(checkpoint)
            parts = self._split(with_levels(corpus, cases, self.event_attributes_), seed)
            self._check_size(parts)
            surprisals = -self._learn(parts, seed, checkpoint)
            self.held_out_peaks_ = np.maximum.reduceat(surprisals, parts.held_out.starts)
        return self

    def _split(self, corpus: Corpus, seed: int) -> Parts:
        return hold_out(corpus, np.random.default_rng(seed))

    def _seed(self, checkpoint: PathLike | None) -> int:
        if checkpoint and self.random_state is None:
            return 0  # a fit can go on from a checkpoint only if it makes the same choices again
        return draw_seed(self.random_state)

    def _encode(self, sequences: Sequences, name: str) -> Corpus:
        self._require("symbols_")
        cases = as_cases(sequences, name)
        known = [attribute.name for attribute in self._attributes]
        if known and any(cases) and attribute_names(cases).isdisjoint(known):
            warnings.warn(
                f"the model was trained with the attributes {', '.join(known)}, and these {name} "
                "have none of them. It predicts better with them.",
                stacklevel=3,
            )
        return with_levels(Corpus.encode(cases, self.symbols_), cases, self._attributes)

    def _encode_some(self, sequences: Sequences) -> Corpus:
        corpus = self._encode(sequences, "sequences")
        if not len(corpus):
            raise InputError("there are no sequences to score")
        return corpus

    def _decode(self, codes: list[int]) -> list[Symbol]:
        return [self.symbols_[code] for code in codes]

    def _block_rows(self) -> int:
        return max(1, min(_BLOCK_ROWS, BLOCK_CELLS // len(self.symbols_)))

    def _after_each(self, prefixes: Corpus) -> Iterator[np.ndarray]:
        """The distributions after the prefixes, a block of them at a time."""
        for block in _blocks(prefixes, self._block_rows()):
            yield self._next(block, block.ends)

    def _review(self, sequences: Sequences) -> list[Review]:
        return review_corpus(self._encode(sequences, "sequences"), self._next, self.symbols_)

    def _evaluate(
        self, sequences: Sequences, completions: bool
    ) -> tuple[dict[str, float], list[Review]]:
        corpus = self._encode_some(sequences)
        reviews = review_corpus(corpus, self._next, self.symbols_)
        scores = scores_of_reviews(reviews)
        if completions:
            scores["edit_similarity"] = self._edit_similarity(corpus)
        return scores, reviews

    def _edit_similarity(self, corpus: Corpus) -> float:
        search = BeamSearch(_BEAM, MAX_LENGTH)
        total = 0.0
        for run in corpus.runs(self._block_rows()):
            positions = np.arange(len(run.codes))
            ends = np.repeat(run.ends, run.lengths)
            rests = (run.codes[start:end].tolist() for start, end in enumerate(ends))
            guesses = search.run(self._reader, run, positions)
            total += edit_similarity(rests, guesses) * len(positions)
        return total / len(corpus.codes)

    @property
    def schema(self) -> Schema | None:
        return vars(self).get("schema_")

    def _keep_schema(self, schema: Schema | None) -> None:
        self.schema_ = schema

    def _fitted_model(self) -> Self:
        self._require("symbols_")
        return self

    def _get_state(self) -> dict[str, Any]:
        state = super()._get_state()
        if state:
            state["symbols_"] = self.symbols_[:UNKNOWN_COLUMN]
        return state

    def _set_state(self, state: dict[str, Any]) -> None:
        if state:
            state = {**state, "symbols_": [*state["symbols_"], UNKNOWN, END]}
        super()._set_state(state)


def as_cases(sequences: Any, name: str, attributes: Any = None) -> list[Case]:
    """Whatever a predictor takes as sequences, checked."""
    if is_frame(sequences) and Header(list(map(str, sequences.columns)), name).usual("sequence"):
        sequences = cases_of_frame(sequences, LogLayout())
    elif is_frame(sequences):
        raise InputTypeError(
            f"{name} is a frame without pm4py's column names. Name its columns with "
            "structseq.formats.read_event_log(frame, sequence=..., symbol=..., time=...)."
        )
    return check_cases(sequences, name, attributes)


def _blocks(corpus: Corpus, n_sequences: int) -> Iterator[Corpus]:
    for first in range(0, len(corpus), n_sequences):
        yield corpus.take(np.arange(first, min(first + n_sequences, len(corpus))))
