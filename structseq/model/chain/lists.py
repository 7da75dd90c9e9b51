"""The pattern of a sparse matrix, in the form by which the kernels multiply."""

from typing import NamedTuple

import numpy as np


class Lists(NamedTuple):
    """Row `owners[n]` has the `entries[bounds[n]:bounds[n + 1]]`, in the columns `others` there.

    The rows come by their length, so that the processor can foresee where its loops end.
    """

    owners: np.ndarray
    bounds: np.ndarray
    others: np.ndarray
    entries: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, columns: np.ndarray) -> "Lists":
        """From the row and the column of each entry, as int32."""
        entries = np.lexsort((rows, np.bincount(rows)[rows]))
        starts = np.flatnonzero(np.diff(rows[entries], prepend=-1))
        return cls(
            owners=rows[entries[starts]],
            bounds=np.append(starts, len(entries)).astype(np.int32),
            others=columns[entries],
            entries=entries.astype(np.int32),
        )
