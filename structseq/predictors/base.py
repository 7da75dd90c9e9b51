"""What every predictor does to learn: from sequences to a corpus, and from that to a model."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np

from structseq._util.checks import check_memory
from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike
from structseq._util.seeds import Seed, check_seed, draw_seed
from structseq.data.cases import is_symbol_type
from structseq.data.corpus import Corpus, Parts
from structseq.data.splitting import Splitter
from structseq.data.symbols import END, UNKNOWN, Symbol
from structseq.estimator import Estimator
from structseq.predictors.attributes import (
    learn_attributes,
    with_levels,
)
from structseq.predictors.fitted import FittedPredictor, Predicting, Sequences, as_cases
from structseq.predictors.models.base import CodeModel, Learnt
from structseq.schema import Schema

AnyModel = TypeVar("AnyModel", bound=CodeModel)

_HELD_OUT_SHARE = 0.1
_HELD_OUT_SYMBOLS = 40_000  # more would add little to an estimate


class Predictor(Predicting, Estimator):
    """A distribution over sequences: p(x) = p(x_1) p(x_2 | x_1) ... p(END | x_1 ... x_n).

    A sequence is a list of strings or integers, or a `Case` of an event log. A pandas frame with
    pm4py's column names stands for its cases, in the order of their first rows.
    """

    alphabet: Iterable[Symbol] | None
    random_state: Seed
    _fitted: FittedPredictor

    @property
    def symbols_(self) -> list[Symbol]:
        """The known symbols, then UNKNOWN and END."""
        return list(self._fitted_model().symbols_)

    def fit(self, sequences: Sequences, y: None = None) -> Self:
        """Learn from sequences of strings or integers. `y` is there for scikit-learn only."""
        return self._fit(sequences, y, checkpoint=None)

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
        corpus = Corpus.encode(cases, [*symbols, UNKNOWN, END])
        attributes = learn_attributes(cases, corpus) if self._uses_attributes() else []
        seed = self._seed(checkpoint)
        parts = self._split(with_levels(corpus, cases, attributes), seed)
        self._check_size(parts)
        learnt = self._learn(parts, seed, checkpoint)
        fitted = FittedPredictor(
            symbols=symbols,
            attributes=tuple(attributes),
            model=learnt.model,
            held_out_peaks=np.maximum.reduceat(-learnt.held_out, parts.held_out.starts),
            schema=cases[0].schema,
        )
        self._adopt(fitted, learnt.facts)
        return self

    def _adopt(self, fitted: FittedPredictor, facts: dict[str, Any]) -> None:
        """The one assignment of a fit, so that one that fails changes nothing."""
        self.__dict__.update(facts, _fitted=fitted)

    def _split(self, corpus: Corpus, seed: int) -> Parts:
        """Hold out a random tenth of the sequences, or the last tenth of a lone sequence."""
        n_positions = len(corpus.codes)
        share = min(_HELD_OUT_SHARE, _HELD_OUT_SYMBOLS / n_positions)
        if len(corpus) == 1:
            cut = int(n_positions * (1 - share))
            head_and_end = np.append(np.arange(cut), n_positions - 1)
            return Parts(corpus, corpus.at(head_and_end), held_out=corpus.at(slice(cut, None)))
        splitter = Splitter.of_keys(range(len(corpus)))
        fold = splitter.hold_out(max(1, round(share * len(corpus))), np.random.default_rng(seed))
        return Parts(corpus, *(corpus.take(np.array(numbers)) for numbers in fold))

    def _seed(self, checkpoint: PathLike | None) -> int:
        if checkpoint and self.random_state is None:
            return 0  # a fit can go on from a checkpoint only if it makes the same choices again
        return draw_seed(self.random_state)

    def _fitted_model(self) -> FittedPredictor:
        self._require("_fitted")
        return self._fitted

    def _model(self, kind: type[AnyModel]) -> AnyModel:
        model = self._fitted_model().model
        assert isinstance(model, kind)
        return model

    def _keep_schema(self, schema: Schema | None) -> None:
        self._fitted = replace(self._fitted_model(), schema=schema)

    def _get_state(self) -> dict[str, Any]:
        state = super()._get_state()
        if "_fitted" in vars(self):
            state["fitted"] = self._fitted
        return state

    def _set_state(self, state: dict[str, Any]) -> None:
        if "fitted" in state:
            self._fitted = state.pop("fitted")
        super()._set_state(state)
