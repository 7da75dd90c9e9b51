"""Strictly k-piecewise (SP-k) vectors: which subsequences of length k - 1 a prefix holds."""

from collections.abc import Iterable

import numpy as np

from structseq._util.checks import check_integer, check_memory
from structseq._util.errors import InputError
from structseq.data.symbols import Symbol

MAX_K = 64


def piecewise_vectors(
    sequence: Iterable[Symbol], alphabet: Iterable[Symbol], k: int = 2
) -> np.ndarray:
    """The SP-k vector after each symbol: zeros and ones, `(length, len(alphabet) ** (k - 1))`.

    Row t marks the subsequences of length k - 1 in the symbols up to and including t. Columns
    are in the order of `itertools.product(alphabet, repeat=k - 1)`. A symbol outside the
    alphabet marks nothing.

    >>> piecewise_vectors("ada", "abcd").tolist()
    [[1, 0, 0, 0], [1, 0, 0, 1], [1, 0, 0, 1]]
    """
    alphabet = list(alphabet)
    index = {symbol: code for code, symbol in enumerate(alphabet)}
    if not alphabet or len(index) < len(alphabet):
        raise InputError("alphabet must hold at least one symbol, and none of them twice")
    codes = np.array([[index.get(symbol, len(index)) for symbol in sequence]], dtype=np.intp)
    check_piecewise_size(len(index), k, bytes_per_column=2 * max(codes.size, 1))
    vectors, _ = read_piecewise(codes, empty_piecewise(1, len(index), k), np.uint8)
    return vectors[0]


def check_piecewise_size(n_symbols: int, k: int, bytes_per_column: int) -> None:
    """Refuse SP-k vectors that cannot fit in memory."""
    check_integer("k", k, low=2, high=MAX_K)
    check_memory(
        min(int(n_symbols) ** (int(k) - 1) * int(bytes_per_column), 2**80),
        f"SP-{k} vectors, with {n_symbols:,}^{k - 1} entries each,",
        "Use a smaller k or a smaller alphabet.",
    )


def empty_piecewise(n_rows: int, n_symbols: int, k: int) -> list[np.ndarray]:
    """The subsequences that `n_rows` empty sequences hold.

    `seen[n][row, u, a]` says that the row holds u, of length n, and then a. An extra last column
    takes the codes outside the alphabet.
    """
    return [np.zeros((n_rows, n_symbols**n, n_symbols + 1), bool) for n in range(k - 1)]


def read_piecewise(
    codes: np.ndarray, seen: list[np.ndarray], dtype: type
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The vector after each of `(rows, length)` further codes, and what has then been seen."""
    n_rows, length = codes.shape
    rows = np.arange(n_rows)
    seen = [each.copy() for each in seen]
    longest = seen[-1][:, :, :-1]
    vectors: np.ndarray = np.empty((n_rows, length, *longest.shape[1:]), dtype)
    for t, code in enumerate(np.minimum(codes, longest.shape[2]).T):
        # Longest first, so that a symbol does not extend a subsequence that it ends.
        for n in range(len(seen) - 1, 0, -1):
            seen[n][rows, :, code] = seen[n - 1][:, :, :-1].reshape(n_rows, -1)
        seen[0][rows, 0, code] = True
        vectors[:, t] = longest
    return vectors.reshape(n_rows, length, longest[0].size), seen
