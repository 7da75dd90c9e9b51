# The operations of rows.h, and the memory that they work on.

from cpython.bytearray cimport PyByteArray_AS_STRING, PyByteArray_FromStringAndSize
from libc.math cimport INFINITY, exp, fabs, log
from libc.stdint cimport int16_t, int32_t, int64_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy, memset

import numpy as np

ctypedef Py_ssize_t index

cdef extern from "simd/rows.h" nogil:
    const int LANES
    void PREFETCH(const void* address)
    double ON_GRID(double x, double rounder)
    void row_fill(double* out, double value, index width)
    void row_scale(double* out, const double* a, double factor, index width)
    void row_add(double* out, const double* a, const double* b, double factor, index width)
    double row_multiply(double* out, const double* a, const double* b, double factor, index width)
    double row_sum(const double* a, index width)
    double row_dot(const double* a, const double* b, index width)
    void row_subtract(double* out, const double* a, double amount, index width)
    double row_max(const double* a, index width)
    void row_maximum(double* out, const double* a, const double* b, index width)
    double row_least_allowed(const double* a, const double* scores, index width)
    double row_exp(double* out, const double* a, double shift, index width)
    void row_sigmoid(double* a, index width)
    void row_add_on_grid(double* out, const double* a, double factor, double rounder, index width)
    void rows_mix(double* out, const double* weights, index step, const double* rows,
                  index count, index width, bint backwards)
    void rows_outer(double* out, const double* factors, const double* a, const double* b,
                    index n_rows, index count, index width)
    void rows_best(double* out, const double* scores, const double* rows, index count, index width)
    void rows_gather(double* out, const double* base, const double* table, const int32_t* starts,
                     const double* values, index count, index width, int ahead)
    void rows_scatter(const double* row, double factor, double rounder, double* base,
                      double* table, const int32_t* starts, const double* values, index count,
                      index width, int ahead)


cpdef index padded(index n) noexcept nogil:
    """The width of a row that holds n numbers."""
    return (n + LANES - 1) // LANES * LANES


def aligned_zeros(index size):
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(size + 8)
    cdef double[::1] view = spare
    cdef index skip = (64 - <uintptr_t>&view[0] % 64) % 64 // 8
    return spare[skip:skip + size]


cdef inline double softmax(double* out, const double* scores, index width) noexcept nogil:
    """Write the probabilities, all 0 if every score is -inf, and return the log normaliser."""
    cdef double shift = row_max(scores, width), total
    if shift == -INFINITY:
        row_fill(out, 0, width)
        return shift
    total = row_exp(out, scores, shift, width)
    row_scale(out, out, 1 / total, width)
    return shift + log(total)


cdef inline index argmax(const double* scores, index n) noexcept nogil:
    cdef index i, best = 0
    cdef double most = scores[0]
    for i in range(1, n):
        if scores[i] > most:
            best, most = i, scores[i]
    return best


cdef inline index draw(const double* weights, index n, double uniform) noexcept nogil:
    """An index with probability in proportion to its weight; never one whose weight is 0."""
    cdef index i, chosen = 0
    cdef double remaining = 0
    for i in range(n):
        remaining += weights[i]
    remaining *= uniform
    for i in range(n):
        if weights[i] > 0:
            chosen = i
            remaining -= weights[i]
            if remaining < 0:
                break
    return chosen


cdef class Scratch:
    """An object whose working memory is freed with it. Only one thread may use it at a time."""

    cdef list blocks

    def __cinit__(self):
        self.blocks = []

    cdef double* allocate(self, index size) except NULL:
        # Far quicker to make than an array, which shows when a call tags one sentence.
        block = PyByteArray_FromStringAndSize(NULL, (size + 8) * sizeof(double))
        self.blocks.append(block)
        return <double*>((<uintptr_t>PyByteArray_AS_STRING(block) + 63) // 64 * 64)


cdef class Ring(Scratch):
    """A cache of one entry for each position. On a long sequence it keeps only the latest."""

    cdef double* entries
    cdef int64_t* holds
    cdef index size, capacity

    def __init__(self, index size, index longest):
        self.size = size
        self.capacity = max(1, min(longest, 2**20 // size))
        self.entries = self.allocate(self.capacity * size)
        self.holds = <int64_t*>self.allocate(self.capacity)
        self.clear(self.capacity)

    cdef void clear(self, index length) noexcept nogil:
        cdef index slot
        for slot in range(min(length, self.capacity)):
            self.holds[slot] = -1

    cdef inline bint claim(self, index t, double** entry) noexcept nogil:
        """Point at the entry of position t, and say whether it has yet to be filled."""
        cdef index slot = t if t < self.capacity else t % self.capacity
        cdef bint stale = self.holds[slot] != t
        self.holds[slot] = t
        entry[0] = self.entries + slot * self.size
        return stale
