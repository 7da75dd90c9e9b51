"""Chains of hidden states that emit the labels. `HiddenTagger` describes their arguments."""

from dataclasses import dataclass

from structseq.taggers.hidden import HiddenTagger

_LEAST_STATES = 8  # when their number is left to us


@dataclass(eq=False, repr=False)
class _OneChain(HiddenTagger):
    n_states: int | str = "auto"

    def _chains(self, n_labels: int) -> tuple[int, ...]:
        return (self._chosen("n_states") or max(n_labels, _LEAST_STATES),)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._chosen("n_states")


class IOHMM(_OneChain):
    """Input-output hidden Markov model.

    p(y | x) = sum_h prod_t softmax_{h_t}(w[h_t] . x_t + A[h_{t-1}, h_t] + v[h_{t-1}, h_t] . x_t)
                            softmax_{y_t}(theta[y_t, h_t] . x_t)

    Args:
        n_states: "auto" is one for each label, and at least 8.
    """

    _normalisation = "local"


class HRF(_OneChain):
    """Hidden random field: the scores of an IOHMM, normalised once for the whole sequence.

    p(y | x) is proportional to
        sum_h exp(sum_t w[h_t] . x_t + A[h_{t-1}, h_t] + v[h_{t-1}, h_t] . x_t
                        + theta[y_t, h_t] . x_t)

    Args:
        n_states: "auto" is one for each label, and at least 8.
    """
