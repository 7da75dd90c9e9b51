"""A teacher's marginals, as a distribution over whole labellings."""

import numpy as np

from structseq.data.sequences import Ragged

CLOSED = -20.0  # the score of a forbidden step; it is finite, since true labels may have slips

_FLOOR = 1e-6  # of a probability
_ROUNDS = 25
_BLOCK_TOKENS = 2**12


def potentials_of(marginals: np.ndarray, edges: np.ndarray, batch: Ragged) -> np.ndarray:
    """The token scores of the chain that has these edge scores and these marginals q.

    Tokens are not independent: `B-X` and `I-X` are often in doubt together. Sinkhorn's iteration
    scales each matrix exp(edges) to a[t, i] exp(edges)[i, j] b[t + 1, j], so that its rows sum to
    q[t] and its columns to q[t + 1]. The Markov chain with those pairs has the potentials a b / q.
    """
    steps, potentials = np.exp(edges), np.empty(marginals.shape, np.float32)
    for start, stop in batch.blocks(_BLOCK_TOKENS):
        tokens = slice(batch.offsets[start], batch.offsets[stop])
        part = Ragged(batch.offsets[start : stop + 1] - batch.offsets[start])
        q = marginals[tokens].astype(np.float64) + _FLOOR
        q /= q.sum(axis=1, keepdims=True)
        a, b = q.copy(), q.copy()
        for _ in range(_ROUNDS):
            a[:-1] = q[:-1] / (b[1:] @ steps.T)
            b[1:] = q[1:] / (a[:-1] @ steps)
        a[part.lasts], b[part.firsts] = q[part.lasts], q[part.firsts]
        potentials[tokens] = np.log(a * b / q)
    return potentials
