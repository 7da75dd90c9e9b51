# Attribute names, as UTF-8 bytes in a hash table: no Python object is made for any of them.

from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy

import numpy as np

ctypedef Py_ssize_t index

cdef extern from "rows.h":
    void PREFETCH(const void* address) nogil


cdef class Buffer:
    """Bytes that grow at the end."""

    cdef char* data
    cdef index size, capacity

    def __cinit__(self):
        self.grow(256)

    def __dealloc__(self):
        PyMem_Free(self.data)

    cdef inline char* extend(self, index n) except NULL:
        """Make room for n more bytes, and return where they go."""
        if self.size + n >= self.capacity:
            self.grow((self.size + n) * 3 // 2)
        self.size += n
        return self.data + self.size - n

    cdef int grow(self, index capacity) except -1:
        cdef char* moved = <char*>PyMem_Realloc(self.data, capacity)
        if moved == NULL:
            raise MemoryError()
        self.data, self.capacity = moved, capacity
        return 0

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, False, flags)


cdef struct Slot:
    uint32_t hash
    int32_t number  # plus one; 0 is an empty slot


cdef inline uint32_t hash_of(const char* name, index n) noexcept nogil:
    cdef uint64_t word, state = n, odd = 0x9E3779B97F4A7C15ULL
    cdef index k
    if n < 8:
        for k in range(n):
            state = state << 8 | <unsigned char>name[k]
    for k in range(0, n if n >= 8 else 0, 8):
        memcpy(&word, name + min(k, n - 8), 8)  # the last word overlaps the one before
        state = (state ^ word) * odd
        state ^= state >> 32
    state *= odd
    return <uint32_t>((state ^ state >> 32) * odd >> 32)


cdef const char* start_of(const unsigned char[::1] text) noexcept:
    if text.shape[0] == 0:
        return ""
    return <const char*>&text[0]


def name_hashes(const unsigned char[::1] text, const int64_t[::1] ends):
    """The hash of each name in a vocabulary's `arrays`."""
    cdef uint32_t[::1] hashes = np.empty(ends.shape[0], np.uint32)
    cdef const char* names = start_of(text)
    cdef index k, start = 0
    for k in range(ends.shape[0]):
        hashes[k] = hash_of(names + start, ends[k] - start)
        start = ends[k]
    return np.asarray(hashes)


cdef class Vocabulary:
    """Numbers names in order of first appearance. Name k is text[ends[k - 1]:ends[k]]."""

    cdef Buffer text, bounds
    cdef uint64_t[::1] table
    cdef Slot* slots
    cdef index mask, size

    def __init__(self, text=b"", ends=()):
        cdef const unsigned char[::1] data = bytes(text) + b"\0"
        cdef const int64_t[::1] stops = np.ascontiguousarray(ends, np.int64)
        cdef index k, start = 0
        self.text, self.bounds = Buffer(), Buffer()
        (<int64_t*>self.bounds.extend(8))[0] = 0
        self.resize(max(64, 1 << (2 * len(ends)).bit_length()))
        for k in range(stops.shape[0]):
            if not start <= stops[k] < data.shape[0] or k != self.number(
                <const char*>&data[start], stops[k] - start,
                hash_of(<const char*>&data[start], stops[k] - start), True,
            ):
                raise ValueError("the attribute names are damaged")
            start = stops[k]

    def __len__(self):
        return self.size

    def __reduce__(self):
        return Vocabulary, self.arrays()

    def arrays(self):
        """The arguments that rebuild it."""
        return np.frombuffer(self.text, np.uint8).copy(), np.frombuffer(self.bounds, np.int64)[1:].copy()

    def names(self, numbers=None):
        cdef const int64_t* bounds = <int64_t*>self.bounds.data
        cdef index k
        cdef list names = []
        for k in range(self.size) if numbers is None else numbers:
            if not 0 <= k < self.size:
                raise IndexError(k)
            names.append(PyUnicode_DecodeUTF8(self.text.data + bounds[k], bounds[k + 1] - bounds[k], NULL))
        return names

    def numbers(self, const unsigned char[::1] text, const int64_t[::1] ends, bint grow):
        """The number of each name in another's `arrays`. A new one is added if `grow`, or is -1."""
        cdef const uint32_t[::1] hashes = name_hashes(text, ends)
        cdef int32_t[::1] found = np.empty(ends.shape[0], np.int32)
        cdef const char* names = start_of(text)
        cdef index k, start = 0
        for k in range(ends.shape[0]):
            PREFETCH(self.slots + (hashes[min(k + 16, ends.shape[0] - 1)] & self.mask))
            found[k] = self.number(names + start, ends[k] - start, hashes[k], grow)
            start = ends[k]
        return np.asarray(found)

    @property
    def nbytes(self):
        return self.text.size + self.bounds.size + self.table.shape[0] * sizeof(Slot)

    cdef int resize(self, index capacity) except -1:
        cdef uint64_t[::1] table = np.zeros(capacity, np.uint64)
        cdef Slot* slots = <Slot*>&table[0]
        cdef index k, place
        for k in range(self.mask + 1 if self.size else 0):
            if self.slots[k].number:
                place = self.slots[k].hash & (capacity - 1)
                while slots[place].number:
                    place = (place + 1) & (capacity - 1)
                slots[place] = self.slots[k]
        self.table, self.slots, self.mask = table, slots, capacity - 1
        return 0

    cdef inline index number(self, const char* name, index n, uint32_t hash, bint grow) except -2:
        """The name's number. A new name is added if `grow`, and is otherwise -1."""
        cdef index place = hash & self.mask, k
        cdef const int64_t* bounds = <int64_t*>self.bounds.data
        while self.slots[place].number:
            k = self.slots[place].number - 1
            if (self.slots[place].hash == hash and bounds[k + 1] - bounds[k] == n
                    and memcmp(self.text.data + bounds[k], name, n) == 0):
                return k
            place = (place + 1) & self.mask
        if not grow:
            return -1
        memcpy(self.text.extend(n), name, n)
        (<int64_t*>self.bounds.extend(8))[0] = self.text.size
        self.size += 1
        self.slots[place] = Slot(hash, <int32_t>self.size)
        if 2 * self.size > self.mask:
            self.resize(2 * (self.mask + 1))
        return self.size - 1
