"""Linear interpolation of predictors."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from structseq._util.errors import InputError, InputTypeError
from structseq._util.files import PathLike
from structseq._util.seeds import Seed
from structseq.data.corpus import Parts
from structseq.data.symbols import Symbol
from structseq.predictors.base import Predictor
from structseq.predictors.boosted import BoostedPredictor
from structseq.predictors.events import ResumablePredictor
from structseq.predictors.fitted import FittedPredictor
from structseq.predictors.hmm import HMMPredictor
from structseq.predictors.lstm import LSTMPredictor
from structseq.predictors.models.base import Learnt
from structseq.predictors.models.mixture import MixtureModel
from structseq.predictors.ngram import NGramPredictor

_MOST_ITERATIONS = 2000
_TOLERANCE = 1e-6


class MixturePredictor(ResumablePredictor):
    """A weighted mean of several predictors: p(a | h) = sum_i w_i p_i(a | h).

    All of them hold out the same sequences, and the weights maximise the likelihood of those.
    As every step is a distribution, so is the product of steps over whole sequences.

    Args:
        predictors: structseq's predictors, which are copied and fitted. By default an
            `NGramPredictor`, an `HMMPredictor` and two `LSTMPredictor`s, "sp2" and "combined". If
            the events have attributes: an `NGramPredictor`, a `BoostedPredictor` and "sp2".
        alphabet: Symbols to know besides those of the training data and the predictors' own.
        random_state: Picks the held-out sequences. It is added to each predictor's own seed. Two
            of one class never get the same seed, so that equal predictors learn differently.

    Attributes:
        symbols_: The known symbols, then UNKNOWN and END.
        predictors_: The fitted predictors.
        weights_: Their weights, which sum to 1.
        held_out_losses_: Each one's held-out loss, in nats a symbol.
    """

    def __init__(
        self,
        predictors: Sequence[Predictor] | None = None,
        *,
        alphabet: Iterable[Symbol] | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.predictors = predictors
        self.alphabet = alphabet
        self.random_state = random_state

    def _members(self, has_attributes: bool = False) -> Sequence[Predictor]:
        if self.predictors is None:
            if has_attributes:
                return [NGramPredictor(), BoostedPredictor(), LSTMPredictor()]
            return [NGramPredictor(), HMMPredictor(), LSTMPredictor(), LSTMPredictor("combined")]
        example = "such as [NGramPredictor(), HMMPredictor()]"
        if not isinstance(self.predictors, list | tuple) or not all(
            isinstance(each, Predictor) for each in self.predictors
        ):
            raise InputTypeError(
                f"predictors must be a list, {example}, not {self.predictors!r:.80}"
            )
        if not self.predictors:
            raise InputError(f"predictors must hold at least one predictor, {example}")
        return self.predictors

    def _check_parameters(self) -> None:
        super()._check_parameters()
        for member in self._members():
            member._check_parameters()

    def _declared_symbols(self) -> list[Any]:
        theirs = [symbol for member in self._members() for symbol in member._declared_symbols()]
        return super()._declared_symbols() + theirs

    def _check_size(self, parts: Parts) -> None:
        for member in self._members(bool(parts.whole.scales)):
            member._check_size(parts)

    def _learn(self, parts: Parts, seed: int, checkpoint: PathLike | None) -> Learnt:
        members = [clone(member) for member in self._members(bool(parts.whole.scales))]
        learnt = []
        used: set[tuple[type, int]] = set()
        for member in members:
            own_seed = seed + member._seed(checkpoint)
            while (type(member), own_seed) in used:
                own_seed += 1
            used.add((type(member), own_seed))
            learnt.append(member._learn(parts, own_seed, checkpoint))
        scores = [each.held_out for each in learnt]
        weights = _best_weights(np.array(scores)[:, parts.held_out.taught])
        model = MixtureModel(tuple(each.model for each in learnt), weights)
        facts = {
            "weights_": model.weights,
            "held_out_losses_": np.array([parts.held_out.loss(each) for each in scores]),
            "members": list(zip(members, learnt, strict=True)),
        }
        return Learnt(model, model.mix_logs(scores), facts)

    def _adopt(self, fitted: FittedPredictor, facts: dict[str, Any]) -> None:
        """Each member becomes a trained predictor too, over the same symbols."""
        facts = dict(facts)
        members = facts.pop("members")
        for member, learnt in members:
            attributes = fitted.attributes if member._uses_attributes() else ()
            own = replace(
                fitted, attributes=attributes, model=learnt.model, held_out_peaks=np.empty(0)
            )
            own = own if member._uses_attributes() else replace(own, forecasts=None)
            member._adopt(own, learnt.facts)
        super()._adopt(fitted, facts | {"predictors_": [member for member, _ in members]})


def _best_weights(logs: np.ndarray) -> np.ndarray:
    """EM on (predictors, positions), with one more count for each so that no weight is zero."""
    likelihoods = np.exp(logs - logs.max(axis=0))
    weights = np.full(len(logs), 1 / len(logs))
    for _ in range(_MOST_ITERATIONS):
        counts = 1 + weights * (likelihoods @ (1 / (weights @ likelihoods)))
        weights, earlier = counts / counts.sum(), weights
        if np.abs(weights - earlier).max() < _TOLERANCE:
            break
    return weights
