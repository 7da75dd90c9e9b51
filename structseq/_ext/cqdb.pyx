"""The hashing in CRFsuite's string tables. `storage/crfsuite/names.py` describes those."""

from libc.stdint cimport int64_t, uint32_t

import numpy as np

ctypedef Py_ssize_t index

cdef int[6] MIX_ROTATIONS = [4, 6, 8, 16, 19, 4]
cdef int[7] FINAL_ROTATIONS = [14, 11, 25, 16, 4, 14, 24]


def hashes(list names):
    """The hash of each name, which is bytes, with the NUL that ends it."""
    result = np.empty(len(names), np.uint32)
    cdef uint32_t[::1] out = result
    cdef bytes name
    cdef index k
    for k, name in enumerate(names):
        out[k] = lookup3(name, len(name) + 1)
    return result


def buckets(const uint32_t[::1] hashes, const int64_t[::1] starts, const int64_t[::1] sizes):
    """For each hash, the first free bucket from `hash >> 8` on, in the table `hash % 256`."""
    result = np.empty(hashes.shape[0], np.int64)
    cdef int64_t[::1] out = result
    cdef unsigned char[::1] taken = np.zeros(np.sum(sizes), np.uint8)
    cdef index k, table, place
    for k in range(hashes.shape[0]):
        table = hashes[k] % 256
        place = (hashes[k] >> 8) % sizes[table]
        while taken[starts[table] + place]:
            place = (place + 1) % sizes[table]
        out[k] = starts[table] + place
        taken[out[k]] = True
    return result


cdef uint32_t lookup3(const unsigned char* text, index n) noexcept:
    """Bob Jenkins's hash of 2006: three words take in 12 bytes at a time, and stir each other."""
    cdef uint32_t[3] word
    cdef index k, start
    cdef int step, a, b, c
    word[0] = word[1] = word[2] = 0xDEADBEEFU + <uint32_t>n
    for start in range(0, n, 12):
        for k in range(min(12, n - start)):
            word[k // 4] += <uint32_t>text[start + k] << (8 * (k % 4))
        if start + 12 < n:
            for step in range(6):
                a, b, c = step % 3, (step + 1) % 3, (step + 2) % 3
                word[a] = (word[a] - word[c]) ^ rotated(word[c], MIX_ROTATIONS[step])
                word[c] += word[b]
    for step in range(7):
        b, c = (step + 1) % 3, (step + 2) % 3
        word[c] = (word[c] ^ word[b]) - rotated(word[b], FINAL_ROTATIONS[step])
    return word[2]


cdef inline uint32_t rotated(uint32_t word, int by) noexcept:
    return word << by | word >> (32 - by)
