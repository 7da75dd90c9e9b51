"""A part of a CRFsuite file, read with a check on every offset. Numbers are little-endian."""

import numpy as np

from structseq._util.errors import InputError

WORD = np.dtype("<u4")


class Chunk:
    """It opens with a tag of four letters and its own size. Offsets count from the tag."""

    def __init__(self, file: bytes, start: int, tag: bytes, title: str) -> None:
        self.start, self.title = start, title
        size = int.from_bytes(file[start + 4 : start + 8], "little")
        self.require(file[start : start + 4] == tag and 12 <= size <= len(file) - start)
        self.data = file[start : start + size]

    def require(self, condition: bool | np.bool_) -> None:
        if not condition:
            raise InputError(f"its {self.title} are damaged")

    def array(self, offset: int, count: int, dtype: np.dtype = WORD) -> np.ndarray:
        """So many values in a row."""
        self.require(offset + count * dtype.itemsize <= len(self.data))
        return np.frombuffer(self.data, dtype, count, offset)

    def words_at(self, offsets: np.ndarray) -> np.ndarray:
        """The word at each offset, which need not be aligned."""
        everywhere = np.ndarray(len(self.data) - 3, WORD, self.data, strides=(1,))
        self.require(((offsets >= 0) & (offsets < len(everywhere))).all())
        return everywhere[offsets].astype(np.int64)


def new_chunk(tag: bytes, *parts: bytes) -> bytes:
    return b"".join([tag, words([8 + sum(map(len, parts))]), *parts])


def words(values: np.ndarray | list[int]) -> bytes:
    return np.asarray(values).astype(WORD).tobytes()


def run_offsets(starts: np.ndarray, counts: np.ndarray, step: int) -> np.ndarray:
    """The offsets of `counts[i]` entries from each `starts[i]`, which lie `step` apart."""
    before = np.cumsum(counts) - counts
    return np.repeat(starts - step * before, counts) + step * np.arange(counts.sum())
