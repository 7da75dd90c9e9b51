"""A long list of sequences that takes almost no memory."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from structseq._util.spill import Spill

_BATCH_TOKENS = 2**14


class PackedSequences(Sequence[Any]):
    """All but the latest few wait in a temporary file. Reading them in order is quick.

    Attributes:
        convert: If set, it is applied to each sequence that is read.
    """

    def __init__(self) -> None:
        self.convert: Callable[[Any], Any] | None = None
        self._batches: Spill[list[Any]] | None = None
        self._starts = [0]  # of each batch, and then of the latest sequences
        self._latest: list[Any] = []
        self._n_latest_tokens = 0
        self._open: tuple[int, list[Any]] = (-1, [])  # the batch that was last looked into

    def append(self, sequence: list[Any]) -> None:
        self._latest.append(sequence)
        self._n_latest_tokens += len(sequence) + 1
        if self._n_latest_tokens >= _BATCH_TOKENS:
            if self._batches is None:
                self._batches = Spill()
            self._batches.append(self._latest)
            self._starts.append(len(self))
            self._latest, self._n_latest_tokens = [], 0

    def __len__(self) -> int:
        return self._starts[-1] + len(self._latest)

    def __iter__(self) -> Iterator[Any]:
        for number in range(len(self._starts)):
            batch = self._batch(number)
            yield from batch if self.convert is None else map(self.convert, batch)

    def __getitem__(self, place: Any) -> Any:
        place = range(len(self))[place]
        if isinstance(place, range):
            return [self[each] for each in place]
        number = bisect_right(self._starts, place) - 1
        if number != self._open[0]:
            self._open = number, self._batch(number)
        sequence = self._open[1][place - self._starts[number]]
        return sequence if self.convert is None else self.convert(sequence)

    def _batch(self, number: int) -> list[Any]:
        if self._batches is None or number == len(self._starts) - 1:
            return self._latest
        return self._batches[number]
