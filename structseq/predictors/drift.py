"""Whether a process changes as time goes on."""

from itertools import pairwise

import numpy as np

from structseq.data.corpus import Corpus, background

_RECENT_SHARE = 0.5
_SHUFFLES = 4


def gain_from_recency(corpus: Corpus, periods: np.ndarray) -> float:
    """How much better, in nats a symbol, a bigram model predicts if it favours the latest period.

    `periods` has a number for each sequence. Each period is predicted from those before it: by
    all of them alike, and by an even mixture of that and the one just before. What that gains
    with the sequences shuffled among the periods is no sign of change, and is taken off.
    """
    rng = np.random.default_rng(0)
    by_chance = np.mean([_gain(corpus, rng.permutation(periods)) for _ in range(_SHUFFLES)])
    return _gain(corpus, periods) - float(by_chance)


def _gain(corpus: Corpus, periods: np.ndarray) -> float:
    keys = corpus.previous.astype(np.int64) * corpus.n_codes + corpus.codes
    _, pairs = np.unique(keys, return_inverse=True)
    periods = np.where(corpus.taught, np.repeat(periods, corpus.lengths), np.inf)

    def chances(source: np.ndarray, target: np.ndarray, prior: np.ndarray) -> np.ndarray:
        together = np.bincount(pairs[source], minlength=len(pairs))[pairs[target]]
        totals = np.bincount(corpus.previous[source], minlength=corpus.n_codes)
        return (together + prior) / (totals[corpus.previous[target]] + 1)

    gain = 0.0
    for last, period in pairwise(np.unique(periods[corpus.taught])):
        now = periods == period
        steady = chances(periods < period, now, background(corpus.n_codes)[corpus.codes[now]])
        recent = chances(periods == last, now, steady)
        gain += np.log1p(_RECENT_SHARE * (recent / steady - 1)).sum()
    return float(gain / len(pairs))
