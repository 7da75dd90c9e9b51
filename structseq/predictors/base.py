"""What every predictor does to learn: from sequences to a corpus, and from that to a model."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np

from structseq._util.checks import check_memory
from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike
from structseq._util.seeds import Seed, check_seed, draw_seed
from structseq.data.cases import Case, is_symbol_type
from structseq.data.containers import is_frame
from structseq.data.corpus import Corpus, Parts
from structseq.data.splitting import Fold, Splitter
from structseq.data.symbols import END, UNKNOWN, Symbol
from structseq.estimator import Estimator
from structseq.predictors.attributes import (
    Attribute,
    learn_attributes,
    with_levels,
    without_calendar,
)
from structseq.predictors.endings import Endings, mature_cases, stated_running
from structseq.predictors.fitted import FittedPredictor
from structseq.predictors.inputs import FrameRows, Sequences, as_cases, fingerprints
from structseq.predictors.models.base import CodeModel, Learnt
from structseq.predictors.models.forecasts import Forecasts
from structseq.predictors.predicting import Predicting
from structseq.predictors.values import clock_of, with_times

AnyModel = TypeVar("AnyModel", bound=CodeModel)

_HELD_OUT_SHARE = 0.1
_HELD_OUT_SYMBOLS = 40_000  # more would add little to an estimate


class Predictor(Estimator, Predicting):
    """A distribution over sequences: p(x) = p(x_1) p(x_2 | x_1) ... p(END | x_1 ... x_n).

    A sequence is a list of strings or integers, or a `Case` of an event log. A pandas frame of
    events stands for its cases, in the order of their first rows.

    Attributes:
        n_running_: How many of the training cases were running, as they said or as their times
            showed. They taught no end.
    """

    alphabet: Iterable[Symbol] | None
    random_state: Seed
    _fitted: FittedPredictor
    _frame_rows: FrameRows | None = None  # if it was fitted on a frame

    @property
    def symbols_(self) -> list[Symbol]:
        """The known symbols, then UNKNOWN and END."""
        return list(self._fitted_model().symbols_)

    def fit(self, sequences: Sequences, y: None = None) -> Self:
        """Learn from sequences of strings or integers. `y` is there for scikit-learn only."""
        return self._fit(sequences, y, checkpoint=None)

    def score(
        self, sequences: Sequences, y: None = None, sample_weight: Sequence[float] | None = None
    ) -> float:
        """The mean log-probability of a symbol, ends included. `exp(-score)` is the perplexity."""
        cases = as_cases(sequences, "sequences", like=self._fitted_model().log_hint)
        if self._frame_rows and is_frame(sequences):
            self._frame_rows.refuse_split_cases(FrameRows.of(sequences, cases))
        return super().score(cases, y, sample_weight)

    @abstractmethod
    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> Learnt:
        """Train a model on the coded sequences."""

    def _check_parameters(self) -> None:
        self._declared_symbols()
        check_seed(self.random_state)

    def _check_size(self, parts: Parts) -> None:
        """Refuse, before any training, a model of this data that cannot fit in memory."""

    def _uses_attributes(self) -> bool:
        return False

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
        integers = sorted(int(symbol) for symbol in seen if isinstance(symbol, Integral))
        strings = sorted(str(symbol) for symbol in seen if isinstance(symbol, str))
        symbols: tuple[Symbol, ...] = (*integers, *strings)
        seed, clock = self._seed(checkpoint), clock_of(cases)
        corpus = with_times(Corpus.encode(cases, [*symbols, UNKNOWN, END]), cases, clock)
        corpus, endings = _with_running_cases(corpus, cases, seed)
        attributes = learn_attributes(cases, corpus) if self._uses_attributes() else []
        corpus = with_levels(corpus, cases, attributes)
        if corpus.taught.all():  # if running cases were left out, the latest are all quick ones
            corpus = without_calendar(corpus, attributes, but_for=mature_cases(corpus))
        parts = self._split(corpus, seed)
        self._check_size(parts)
        forecasts = self._forecasts(corpus, cases, attributes, seed)
        learnt = self._learn(parts, seed, checkpoint)
        held_out = np.where(parts.held_out.taught, -learnt.held_out, 0.0)
        fitted = FittedPredictor(
            symbols=symbols,
            attributes=tuple(attributes),
            model=learnt.model,
            held_out_peaks=np.maximum.reduceat(held_out, parts.held_out.starts),
            schema=cases[0].schema,
            clock=clock,
            endings=endings,
            forecasts=forecasts,
            trained_cases=np.setdiff1d(fingerprints(cases, clock), np.zeros(1, np.uint64)),
        )
        frame_rows = FrameRows.of(sequences, cases) if is_frame(sequences) else None
        facts = {"n_running_": int((~corpus.taught).sum()), "_frame_rows": frame_rows}
        self._adopt(fitted, learnt.facts | facts)
        return self

    def _forecasts(
        self, corpus: Corpus, cases: list[Case], attributes: list[Attribute], seed: int
    ) -> Forecasts | None:
        """The times and outcomes that a predictor of events learns besides."""
        return None

    def _adopt(self, fitted: FittedPredictor, facts: dict[str, Any]) -> None:
        """The one assignment of a fit, so that one that fails changes nothing."""
        self.__dict__.update(facts, _fitted=fitted)

    def _split(self, corpus: Corpus, seed: int) -> Parts:
        """Hold out a random tenth of the sequences, or the last tenth of a lone sequence."""
        if len(corpus) > 1:
            return Parts(
                corpus, *(corpus.take(np.array(each)) for each in held_out_fold(corpus, seed))
            )
        n_positions = len(corpus.codes)
        cut = int(n_positions * (1 - _held_out_share(corpus)))
        head_and_end = np.append(np.arange(cut), n_positions - 1)
        return Parts(corpus, corpus.at(head_and_end), held_out=corpus.at(slice(cut, None)))

    def _seed(self, checkpoint: PathLike | None) -> int:
        if checkpoint and self.random_state is None:
            return 0  # a fit can go on from a checkpoint only if it makes the same choices again
        return draw_seed(self.random_state)

    def _model(self, kind: type[AnyModel]) -> AnyModel:
        model = self._fitted_model().model
        assert isinstance(model, kind)
        return model


def _with_running_cases(
    corpus: Corpus, cases: list[Case], seed: int
) -> tuple[Corpus, Endings | None]:
    """Each case is drawn to be running with its chance, which keeps the share of ends right."""
    stated = stated_running(cases)
    endings = None if corpus.times is None else Endings.learn(corpus, stated)
    chances = np.nan_to_num(stated) if endings is None else endings.running(corpus, stated, True)
    return corpus.with_running(np.random.default_rng(seed).random(len(cases)) < chances), endings


def _held_out_share(corpus: Corpus) -> float:
    return min(_HELD_OUT_SHARE, _HELD_OUT_SYMBOLS / len(corpus.codes))


def held_out_fold(corpus: Corpus, seed: int) -> Fold:
    n_held_out = max(1, round(_held_out_share(corpus) * len(corpus)))
    return Splitter.of_keys(range(len(corpus))).hold_out(n_held_out, np.random.default_rng(seed))
