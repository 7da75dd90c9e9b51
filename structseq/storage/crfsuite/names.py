"""CRFsuite's string tables, which it calls CQDB. They number the labels and the attributes.

"CQDB", size, flags, a byte-order mark, the number of names, the offset of the links
256 hash tables, each an offset and a number of buckets
for each name: its number, its size, and its bytes with a NUL
the buckets, each a hash and the offset of its name; half of them are empty
the links: the offset of each name, by its number
"""

import numpy as np

from structseq._ext.cqdb import buckets, hashes
from structseq.storage.crfsuite.chunk import WORD, Chunk, new_chunk, run_offsets, words

_TAG = b"CQDB"
_BYTE_ORDER = 0x62445371
_N_TABLES = 256
_TABLES_START = 24
_NAMES_START = _TABLES_START + 8 * _N_TABLES


def read_names(file: bytes, start: int, count: int, title: str) -> list[str]:
    """Bytes that are not UTF-8 come as escapes. No text could match them in CRFsuite either."""
    chunk = Chunk(file, start, _TAG, title)
    _, byte_order, n_names, links_start = chunk.array(8, 4).tolist()
    chunk.require(byte_order == _BYTE_ORDER and n_names == count)
    links = chunk.array(links_start, count).astype(np.int64)
    chunk.require((chunk.words_at(links) == np.arange(count)).all())
    sizes = chunk.words_at(links + 4)
    ends = links + 8 + sizes - 1  # at the NUL
    chunk.require((sizes > 0).all() and sizes.sum() <= len(chunk.data))
    chunk.require((ends < len(chunk.data)).all())
    chunk.require(not np.frombuffer(chunk.data, np.uint8)[ends].any())
    names = [chunk.data[i:j] for i, j in zip((links + 8).tolist(), ends.tolist(), strict=True)]
    _check_hashes(chunk, links, hashes(names))
    texts = [name.decode(errors="backslashreplace") for name in names]
    chunk.require(len(set(texts)) == count)
    return texts


def write_names(texts: list[str]) -> bytes:
    names = list(map(str.encode, texts))
    sizes = np.fromiter(map(len, names), np.int64, len(names)) + 1
    places = np.cumsum(sizes + 8) - sizes - 8
    gap = bytes(1 + 8)  # a name's NUL, and room for the next one's number and size
    entries = np.frombuffer(gap.join([b"", *names, b""]), np.uint8)[1:-8].copy()
    heads = np.column_stack([np.arange(len(names)), sizes]).astype(WORD)
    entries[places[:, None] + np.arange(8)] = heads.view(np.uint8)
    links = _NAMES_START + places

    of_names = hashes(names)
    n_buckets = 2 * np.bincount(of_names % _N_TABLES, minlength=_N_TABLES).astype(np.int64)
    first_buckets = np.cumsum(n_buckets) - n_buckets
    filled = np.zeros((2 * len(names), 2), WORD)
    filled[buckets(of_names, first_buckets, n_buckets)] = np.column_stack([of_names, links])
    buckets_start = _NAMES_START + len(entries)
    tables = np.where(n_buckets > 0, buckets_start + 8 * first_buckets, 0)
    links_start = buckets_start + filled.nbytes if names else 0
    return new_chunk(
        _TAG,
        words([0, _BYTE_ORDER, len(names), links_start]),
        words(np.column_stack([tables, n_buckets])),
        entries.tobytes(),
        filled.tobytes(),
        words(links),
    )


def _check_hashes(chunk: Chunk, links: np.ndarray, expected: np.ndarray) -> None:
    """The tables are not needed to read the names, but they serve as a checksum of each."""
    starts, counts = chunk.array(_TABLES_START, 2 * _N_TABLES).astype(np.int64).reshape(-1, 2).T
    chunk.require(8 * counts.sum() <= len(chunk.data))
    offsets = run_offsets(starts, counts, 8)
    found, targets = chunk.words_at(offsets), chunk.words_at(offsets + 4)
    in_use = np.argsort(targets)[np.count_nonzero(targets == 0) :]
    order = np.argsort(links)
    chunk.require(np.array_equal(targets[in_use], links[order]))
    chunk.require(np.array_equal(found[in_use], expected[order]))
