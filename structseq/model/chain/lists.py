"""The pattern of a sparse matrix, in the form by which the kernels multiply."""

from typing import NamedTuple

import numpy as np


class Lists(NamedTuple):
    """Row `owners[n]` has the `entries[bounds[n]:bounds[n + 1]]`, in the columns `others` there.

    The rows come by their length, so that the processor can foresee where its loops end. Row r
    alone is found from `starts[r]` to `stops[r]`.
    """

    owners: np.ndarray
    bounds: np.ndarray
    others: np.ndarray
    entries: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, columns: np.ndarray, n_rows: int) -> "Lists":
        """From the row and the column of each entry."""
        sizes = np.bincount(rows, minlength=n_rows)
        entries = np.lexsort((rows, sizes[rows]))
        bounds = np.append(np.flatnonzero(np.diff(rows[entries], prepend=-1)), len(entries))
        owners, starts = rows[entries[bounds[:-1]]], np.zeros(n_rows, np.int64)
        starts[owners] = bounds[:-1]
        fields = owners, bounds, columns[entries], entries, starts, starts + sizes
        return cls(*(field.astype(np.int32) for field in fields))
