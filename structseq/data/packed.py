"""A long list of sequences that takes almost no memory."""

import marshal
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from structseq._util.spill import Spill

_BATCH_BYTES = 2**19


class PackedSequences(Sequence[Any]):
    """Sequences of plain values, as a reader gives. All but the latest are in a temporary file.

    Each is packed by itself, so that its objects are gone before the garbage collector sees them.

    Attributes:
        convert: If set, it is applied to each sequence that is read.
    """

    def __init__(self) -> None:
        self.convert: Callable[[Any], Any] | None = None
        self._batches: Spill[list[bytes]] | None = None
        self._starts = [0]  # of each batch, and then of the latest sequences
        self._latest: list[bytes] = []
        self._n_latest_bytes = 0
        self._open: tuple[int, list[bytes]] = (-1, [])  # the batch that was last looked into

    def append(self, sequence: list[Any]) -> None:
        self._add(marshal.dumps(sequence))

    def extend(self, other: "PackedSequences") -> None:
        for packed in other._packed():
            self._add(packed)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (zlib.compress(marshal.dumps(list(self._packed())), 1),)

    def __len__(self) -> int:
        return self._starts[-1] + len(self._latest)

    def __iter__(self) -> Iterator[Any]:
        return map(self._unpack, self._packed())

    def __getitem__(self, place: Any) -> Any:
        place = range(len(self))[place]
        if isinstance(place, range):
            return [self[each] for each in place]
        number = bisect_right(self._starts, place) - 1
        if number != self._open[0]:
            self._open = number, self._batch(number)
        return self._unpack(self._open[1][place - self._starts[number]])

    def _add(self, packed: bytes) -> None:
        self._latest.append(packed)
        self._n_latest_bytes += len(packed)
        if self._n_latest_bytes >= _BATCH_BYTES:
            if self._batches is None:
                self._batches = Spill()
            self._batches.append(self._latest)
            self._starts.append(len(self))
            self._latest, self._n_latest_bytes = [], 0

    def _packed(self) -> Iterator[bytes]:
        for number in range(len(self._starts)):
            yield from self._batch(number)

    def _batch(self, number: int) -> list[bytes]:
        if self._batches is None or number == len(self._starts) - 1:
            return self._latest
        return self._batches[number]

    def _unpack(self, packed: bytes) -> Any:
        sequence = marshal.loads(packed)
        return sequence if self.convert is None else self.convert(sequence)


def _restore(compressed: bytes) -> PackedSequences:
    sequences = PackedSequences()
    for packed in marshal.loads(zlib.decompress(compressed)):
        sequences._add(packed)
    return sequences
