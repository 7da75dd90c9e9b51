"""Chains of hidden states that emit the labels. `HiddenTagger` describes their arguments."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from structseq._util.checks import check_integer
from structseq._util.errors import InputError
from structseq.model.chain.model import ChainModel
from structseq.taggers.features import Features
from structseq.taggers.hidden import HiddenTagger
from structseq.training.corpus.survey import TrainingSet
from structseq.training.held_out import split
from structseq.training.trainer import Trained

_LEAST_STATES = 8  # when their number is left to us
_MOST_STATES = 10_000  # in a list of choices


@dataclass(eq=False, repr=False)
class _OneChain(HiddenTagger):
    n_states: int | str | Sequence[int] = "auto"

    @property
    def n_states_(self) -> int:
        """The number of states, as given or as chosen."""
        return self._exact_chain().space.n_states

    @property
    def _has_choice(self) -> bool:
        return isinstance(self.n_states, list | tuple | range)

    def _chains(self, n_labels: int) -> tuple[int, ...]:
        return (self._chosen("n_states") or max(n_labels, _LEAST_STATES),)

    def _train(
        self, data: TrainingSet, features: Features, seed: int
    ) -> tuple[Any, Trained[ChainModel]]:
        if not self._has_choice:
            return super()._train(data, features, seed)
        kept, held_out = split(data, seed)

        def held_out_loss(tagger: _OneChain) -> float:
            model, _ = tagger._train(kept, features, seed)
            posterior = model.posterior(held_out.rows, None, self.n_jobs)
            return held_out.losses(posterior.marginals()).sum()

        rivals = [replace(self, n_states=n_states) for n_states in self.n_states]  # type: ignore[union-attr]
        return min(rivals, key=held_out_loss)._train(data, features, seed)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not self._has_choice:
            self._chosen("n_states")
            return
        if not self.n_states:
            raise InputError("n_states is empty. Give numbers to choose from, such as [2, 4, 8].")
        for n_states in self.n_states:  # type: ignore[union-attr]
            check_integer("each of n_states", n_states, high=_MOST_STATES)


class IOHMM(_OneChain):
    """Input-output hidden Markov model.

    p(y | x) = sum_h prod_t softmax_{h_t}(w[h_t] . x_t + A[h_{t-1}, h_t] + v[h_{t-1}, h_t] . x_t)
                            softmax_{y_t}(theta[y_t, h_t] . x_t)

    Args:
        n_states: "auto" is one for each label, and at least 8. From a list such as [2, 4, 8],
            the best on held-out sequences is taken, and `n_states_` tells which.
    """

    _normalisation = "local"


class HRF(_OneChain):
    """Hidden random field: the scores of an IOHMM, normalised once for the whole sequence.

    p(y | x) is proportional to
        sum_h exp(sum_t w[h_t] . x_t + A[h_{t-1}, h_t] + v[h_{t-1}, h_t] . x_t
                        + theta[y_t, h_t] . x_t)

    Args:
        n_states: "auto" is one for each label, and at least 8. From a list such as [2, 4, 8],
            the best on held-out sequences is taken, and `n_states_` tells which.
    """
