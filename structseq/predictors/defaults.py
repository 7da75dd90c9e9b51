"""The predictors that `structseq train` uses when nobody has chosen one."""

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import chain

from structseq.data.cases import Case
from structseq.predictors.base import Predictor
from structseq.predictors.boosted import BoostedPredictor
from structseq.predictors.lstm import LSTMPredictor
from structseq.predictors.mixture import MixturePredictor
from structseq.predictors.ngram import NGramPredictor

_MOST_BOOSTED_CELLS = 4e7  # events times activities: about 1 GB, and a second for each tree
_NETWORK_SIZE = 64  # a larger one memorises the cases
_EVENTS_READ = 1_200_000  # by the network, over all its epochs: about a minute of a core
_LEAST_EPOCHS, _MOST_EPOCHS = 3, 30


def predictor_for_symbols() -> Predictor:
    """An LSTM if that is installed, or else an n-gram model."""
    return LSTMPredictor() if find_spec("tensorflow") else NGramPredictor()


def predictor_for_log(cases: Sequence[Case]) -> Predictor:
    """A mixture of an n-gram model, trees if the log is not too large, and an LSTM if installed."""
    members: list[Predictor] = [NGramPredictor()]
    n_events, n_activities = sum(map(len, cases)), len(set(chain.from_iterable(cases)))
    if (n_events + n_activities) * n_activities <= _MOST_BOOSTED_CELLS:
        members.append(BoostedPredictor())
    if find_spec("tensorflow"):
        epochs = min(max(_EVENTS_READ // n_events, _LEAST_EPOCHS), _MOST_EPOCHS)
        members.append(LSTMPredictor(size=_NETWORK_SIZE, epochs=epochs))
    return MixturePredictor(members)
