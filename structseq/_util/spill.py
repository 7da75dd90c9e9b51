"""A list that lives in a temporary file."""

import mmap
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from structseq._util.files import needing_room

Item = TypeVar("Item")

_ALIGNMENT = 64


class _Extent(NamedTuple):
    start: int  # in the file
    size: int
    parts: list[slice]  # of the extent: the pickle, and then the bytes of each array


class Spill(Generic[Item]):
    """Items are pickled as they are added. Their arrays are read in place, and cannot be changed.

    The file has no name, so the system removes it however the process ends.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile(prefix="structseq-", buffering=0)  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        self._extents: list[_Extent] = []
        self.size = 0  # in bytes

    def __iter__(self) -> Iterator[Item]:
        return map(self._load, self._extents)

    def __getitem__(self, number: int) -> Item:
        return self._load(self._extents[number])

    def append(self, item: Item) -> None:
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(item, protocol=5, buffer_callback=arrays.append)
        start, size, parts = _rounded_up(self.size, mmap.ALLOCATIONGRANULARITY), 0, []
        for data in memoryview(pickled), *(array.raw() for array in arrays):
            offset = _rounded_up(size, _ALIGNMENT) if len(data) else size
            self._write(data, start + offset)
            size = offset + len(data)
            parts.append(slice(offset, size))
        self._extents.append(_Extent(start, size, parts))
        self.size = start + size

    def _write(self, data: memoryview, position: int) -> None:
        remedy = "set TMPDIR to a folder on a larger disk"
        with needing_room(f"the corpus in {tempfile.gettempdir()}", remedy):
            self._file.seek(position)
            while data:
                data = data[self._file.write(data) :]

    def _load(self, extent: _Extent) -> Item:
        """The mapping ends when the last of the item's arrays is dropped."""
        file = self._file.fileno()
        view = memoryview(
            mmap.mmap(file, extent.size, access=mmap.ACCESS_READ, offset=extent.start)
        )
        pickled, *arrays = (view[part] for part in extent.parts)
        return pickle.loads(pickled, buffers=arrays)


def _rounded_up(number: int, step: int) -> int:
    return -(-number // step) * step
