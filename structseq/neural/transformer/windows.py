"""Cutting sequences of subwords into windows that an encoder can read, and batching those."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil
from typing import NamedTuple


class Window(NamedTuple):
    """The encoder reads subwords `start:stop`, and its vectors for `keep_from:keep_to` are used."""

    start: int
    stop: int
    keep_from: int
    keep_to: int

    @property
    def size(self) -> int:
        return self.stop - self.start


def cut_windows(start: int, stop: int, limit: int) -> list[Window]:
    """Windows of at most `limit` subwords, whose kept parts cover `start:stop` exactly once.

    Neighbours share a quarter of the limit, and each keeps its own half of that. So a kept subword
    has an eighth of the limit as context on both sides, wherever the sequence has that much.
    """
    length = stop - start
    if length == 0:
        return []
    if length <= limit:
        return [Window(start, stop, start, stop)]
    margin = limit // 8
    inner = length - 2 * margin
    n_windows = ceil(inner / (limit - 2 * margin))
    seams = [start + margin + inner * number // n_windows for number in range(1, n_windows)]
    return [
        Window(max(left - margin, start), min(right + margin, stop), left, right)
        for left, right in pairwise([start, *seams, stop])
    ]


def batches_by_length(windows: Sequence[Window], budget: int) -> Iterator[list[Window]]:
    """Groups of similar size, each within `budget` subwords once padded, or else a lone window.

    The longest come first, so that a lack of memory shows at once.
    """
    ordered = sorted(windows, key=lambda window: -window.size)
    first = 0
    while first < len(ordered):
        count = max(1, budget // ordered[first].size)
        yield ordered[first : first + count]
        first += count
