# Strings as UTF-8 bytes in one block of memory, so that no Python object is made for any of them.

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from cpython.unicode cimport (
    PyUnicode_1BYTE_KIND, PyUnicode_AsUTF8AndSize, PyUnicode_DATA, PyUnicode_DecodeUTF8,
    PyUnicode_KIND, PyUnicode_READ,
)
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, qsort
from libc.string cimport memcmp, memcpy, memset

cimport cython

import numpy as np

ctypedef Py_ssize_t index

cdef object INT32 = np.dtype("i4"), INT64 = np.dtype("i8"), FLOAT64 = np.dtype("f8")

cdef extern from "simd/compiler.h" nogil:
    void PREFETCH(const void* address)

cdef enum:
    ABSENT = -1  # in place of a string's number
    LEAST_GROWTH = 4096  # bytes


cdef struct Text:  # bytes that something else owns
    const char* data
    index size


cdef struct Characters:  # those of a str, which last as long as it does
    void* data
    int kind
    index size


@cython.final
@cython.no_gc
cdef class Buffer:
    """Bytes that grow at the end. Growing moves them, and so outdates any pointer to them."""

    cdef char* data
    cdef index size, capacity
    cdef int64_t small[32]  # holds the first bytes, so that one sentence needs few allocations

    def __cinit__(self):
        self.data, self.capacity = <char*>self.small, sizeof(self.small)

    def __dealloc__(self):
        if self.data != <char*>self.small:
            PyMem_Free(self.data)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, False, flags)

    cdef inline char* extend(self, index n) except NULL:
        """Make room for n more bytes, and return where they go."""
        if self.size + n >= self.capacity:
            self.grow(max(self.size + n + 1, self.capacity * 3 // 2 + LEAST_GROWTH))
        self.size += n
        return self.data + self.size - n

    cdef inline int32_t* extend_int32(self, index n) except NULL:
        return <int32_t*>self.extend(n * sizeof(int32_t))

    cdef inline int write(self, Text text) except -1:
        copy_text(self.extend(text.size), text)
        return 0

    cdef int write_str(self, string) except -1:
        """Write any str, even one with half a surrogate pair, which UTF-8 proper cannot hold."""
        try:
            return self.write(encode(string))
        except UnicodeEncodeError:
            encoded = str.encode(string, "utf-8", "surrogatepass")
            return self.write(Text(encoded, len(encoded)))

    cdef inline int write_characters(self, Characters text, index start, index stop) except -1:
        """Write a slice of a str. In UTF-8, each byte after a character's first holds six bits."""
        cdef char* out = self.extend(4 * (stop - start))
        cdef uint32_t point
        cdef index place, k, n_further
        for place in range(start, stop):
            point = character_at(text, place)
            if point < 0x80:
                out[0] = <char>point
                out += 1
                continue
            n_further = 1 + (point >= 0x800) + (point >= 0x10000)
            out[0] = <char>(0xFF80 >> n_further | point >> 6 * n_further)
            for k in range(1, n_further + 1):
                out[k] = <char>(0x80 | (point >> 6 * (n_further - k)) & 0x3F)
            out += 1 + n_further
        self.size = out - self.data
        return 0

    cdef inline int write_int64(self, int64_t number) except -1:
        (<int64_t*>self.extend(sizeof(int64_t)))[0] = number
        return 0

    cdef inline int write_double(self, double number) except -1:
        (<double*>self.extend(sizeof(double)))[0] = number
        return 0

    cdef inline Text text(self) noexcept:
        return Text(self.data, self.size)

    cdef int grow(self, index capacity) except -1:
        cdef bint is_small = self.data == <char*>self.small
        cdef char* moved = <char*>PyMem_Realloc(NULL if is_small else self.data, capacity)
        if moved == NULL:
            raise MemoryError()
        if is_small:
            memcpy(moved, self.small, self.size)
        self.data, self.capacity = moved, capacity
        return 0


@cython.no_gc
cdef class Strings:
    """A list of strings. String k is text[bounds[k]:bounds[k + 1]]."""

    cdef Buffer text, bounds
    cdef index size

    def __cinit__(self):
        self.text, self.bounds = Buffer.__new__(Buffer), Buffer.__new__(Buffer)
        self.bounds.write_int64(0)

    def __len__(self):
        return self.size

    def names(self, numbers=None):
        """These strings, or all, as Python's."""
        cdef index k
        if numbers is None:
            numbers = range(self.size)
        names = []
        for k in numbers:
            if not 0 <= k < self.size:
                raise IndexError(k)
            names.append(decode(self.get(k)))
        return names

    @cython.final
    cdef inline Text get(self, index k) noexcept nogil:
        cdef const int64_t* bounds = <int64_t*>self.bounds.data
        return Text(self.text.data + bounds[k], bounds[k + 1] - bounds[k])

    @cython.final
    cdef inline index close(self) except -1:
        """Make a string of all that was written to `text` since the last, and return its number."""
        self.count(1)
        self.bounds.write_int64(self.text.size)
        return self.size - 1

    @cython.final
    cdef inline index append(self, Text string) except -1:
        self.text.write(string)
        return self.close()

    @cython.final
    cdef int append_each(self, Text before, Strings middles, Text after) except -1:
        """Append before + middle + after for each of some other strings."""
        cdef index k, n = middles.size
        self.count(n)
        cdef int64_t* ends = <int64_t*>self.bounds.extend(n * sizeof(int64_t))
        cdef char* out = self.text.extend(middles.text.size + n * (before.size + after.size))
        cdef const char* start = self.text.data
        for k in range(n):
            out = copy_text(copy_text(copy_text(out, before), middles.get(k)), after)
            ends[k] = out - start
        return 0

    @cython.final
    cdef inline int count(self, index n_new) except -1:
        if self.size + n_new >= INT32_MAX:
            raise OverflowError("there are more than 2,147,483,646 attributes")
        self.size += n_new
        return 0

    @cython.final
    cdef inline void clear(self) noexcept:
        self.size = self.text.size = 0
        self.bounds.size = sizeof(int64_t)


cdef inline char* copy_text(char* out, Text text) noexcept nogil:
    """Returns where the copy ends."""
    # Most strings are so short that a call of memcpy would cost more than the copy. Two copies of
    # a constant size, which may overlap, compile to two loads and two stores.
    cdef index k, n = text.size
    if n > 16:
        memcpy(out, text.data, n)
    elif n >= 8:
        memcpy(out, text.data, 8)
        memcpy(out + n - 8, text.data + n - 8, 8)
    elif n >= 4:
        memcpy(out, text.data, 4)
        memcpy(out + n - 4, text.data + n - 4, 4)
    elif n > 0:
        out[0], out[n // 2], out[n - 1] = text.data[0], text.data[n // 2], text.data[n - 1]
    return out + n


cdef inline Characters characters_of(str string) noexcept:
    return Characters(PyUnicode_DATA(string), PyUnicode_KIND(string), len(string))


cdef inline Py_UCS4 character_at(Characters text, index place) noexcept:
    return PyUnicode_READ(text.kind, text.data, place)


cdef inline Text encode(string) except *:
    """The bytes of a str, which last as long as it does."""
    cdef Text text
    text.data = PyUnicode_AsUTF8AndSize(string, &text.size)
    return text


cdef inline str decode(Text text):
    return PyUnicode_DecodeUTF8(text.data, text.size, "surrogatepass")
