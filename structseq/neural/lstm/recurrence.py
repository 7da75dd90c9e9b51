"""An LSTM's way through time and back, on NumPy arrays of float32 whose first axis is time.

The gates at time t are functions of the sums x[t] W + h[t - 1] U + b. Only the products with U
must wait for the step before. Each of the others is one large product over all times.

Threads share out the rows of a batch. BLAS's own would wait for each other at every step, which
takes ten times as long on a busy machine.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from structseq._ext import kernels
from structseq._util.parallel import map_threads, one_blas_thread

Result = TypeVar("Result")

_LEAST_ROWS = 32  # for a thread: with fewer, it spends its time on reading U


class Operands(NamedTuple):
    """What an LSTM is a function of, or the gradient of each."""

    x: np.ndarray  # (time, rows, inputs)
    h_0: np.ndarray  # (rows, size)
    c_0: np.ndarray
    kernel: np.ndarray  # W, as (inputs, 4 * size)
    recurrent_kernel: np.ndarray  # U, as (size, 4 * size)
    bias: np.ndarray


class Trace(NamedTuple):
    """What the way forward leaves. The states begin with the initial ones."""

    h: np.ndarray  # (time + 1, rows, size)
    c: np.ndarray
    gates: np.ndarray  # (time, rows, 4 * size)


def forward(given: Operands, n_threads: int) -> Trace:
    """The states and the gates at every time."""
    length = len(given.x)
    h = np.empty((length + 1, *given.h_0.shape), np.float32)
    c = np.empty_like(h)
    h[0], c[0] = given.h_0, given.c_0
    gates = np.empty((length, len(given.h_0), len(given.bias)), np.float32)

    def run(rows: slice) -> None:
        gates[:, rows] = _times(given.x[:, rows], given.kernel)
        for t in range(length):
            recurrent = h[t, rows] @ given.recurrent_kernel
            kernels.lstm_step(
                gates[t, rows], recurrent, given.bias, c[t, rows], c[t + 1, rows], h[t + 1, rows]
            )

    _by_rows(run, len(given.h_0), n_threads)
    return Trace(h, c, gates)


def backward(
    given: Operands, trace: Trace, d_h: np.ndarray, d_last_c: np.ndarray, n_threads: int
) -> Operands:
    """The gradients, from those of the outputs `trace.h[1:]` and `trace.c[-1]`."""
    transposed = np.ascontiguousarray(given.recurrent_kernel.T)
    d_x, d_h_later, d_c = np.empty_like(given.x), np.zeros_like(given.h_0), d_last_c.copy()

    def run(rows: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """These rows' part of the weights' gradients."""
        h, c, gates = (array[:, rows] for array in trace)
        d_sums = np.empty(gates.shape, np.float32)
        for t in reversed(range(len(gates))):
            d_h_now = d_h[t, rows] + d_h_later[rows]
            kernels.lstm_step_back(gates[t], c[t], c[t + 1], d_h_now, d_c[rows], d_sums[t])
            d_h_later[rows] = d_sums[t] @ transposed
        d_x[:, rows] = _times(d_sums, given.kernel.T)
        d_flat = _flat(d_sums)
        return _flat(given.x[:, rows]).T @ d_flat, _flat(h[:-1]).T @ d_flat, d_flat.sum(axis=0)

    parts = _by_rows(run, len(given.h_0), n_threads)
    d_weights = (np.sum(of_one_weight, axis=0) for of_one_weight in zip(*parts, strict=True))
    return Operands(d_x, d_h_later, d_c, *d_weights)


def _by_rows(run: Callable[[slice], Result], n_rows: int, n_threads: int) -> list[Result]:
    n_blocks = max(1, min(n_threads, n_rows // _LEAST_ROWS))
    bounds = [n_rows * number // n_blocks for number in range(n_blocks + 1)]
    with one_blas_thread():
        return map_threads(run, [slice(*ends) for ends in pairwise(bounds)], n_blocks)


def _times(array: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`array @ matrix` as one product, where NumPy would make one for each time."""
    return (_flat(array) @ matrix).reshape(*array.shape[:2], -1)


def _flat(array: np.ndarray) -> np.ndarray:
    """With time and rows as one axis."""
    return array.reshape(-1, array.shape[-1])
