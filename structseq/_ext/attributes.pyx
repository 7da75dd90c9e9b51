"""Tokens to sparse rows, with attributes named as python-crfsuite names them, and their counts."""

from cpython.buffer cimport PyBuffer_FillInfo
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, isfinite

from collections.abc import Mapping
from numbers import Real

include "vocabulary.pxi"

cdef enum:
    MAX_DEPTH = 32
    WAITING = 256  # names that are looked up together, so that their cache misses overlap

MAX_VALUE = 1e100
cdef double LARGEST = MAX_VALUE
cdef object INT32 = np.dtype("i4"), INT64 = np.dtype("i8"), FLOAT64 = np.dtype("f8")

TOKEN_SHAPE = (
    "A token is a dict of features or a list of attribute names, and X is a list of sequences of "
    "tokens: [[{'word': 'Dogs'}, {'word': 'bark'}]]. For raw words, give the model "
    "features=WordFeatures()."
)


cdef struct Pending:
    index start, length  # in `names`; a length of -1 ends a token
    double value
    uint32_t hash


cdef class RowBuilder:
    """Collects the rows of tokens. Unknown names and zeros are kept only if `grow`."""

    cdef Vocabulary vocabulary
    cdef bint grow, valued
    cdef Buffer indptr, ids, values, names, prefix
    cdef Pending pending[WAITING]
    cdef index n_pending

    def __init__(self, Vocabulary vocabulary not None, bint grow):
        self.vocabulary, self.grow = vocabulary, grow
        self.indptr, self.ids, self.values = Buffer(), Buffer(), Buffer()
        self.names, self.prefix = Buffer(), Buffer()
        (<int64_t*>self.indptr.extend(8))[0] = 0

    def add(self, tokens, index sequence):
        """Encode one sequence, and return its length."""
        cdef index position = 0
        for token in tokens:
            try:
                self.add_token(token)
            except (TypeError, ValueError, OverflowError) as error:
                kind = TypeError if isinstance(error, TypeError) else ValueError
                raise kind(f"sequence {sequence}, position {position}: {error}") from None
            position += 1
            PyErr_CheckSignals()
        return position

    def rows(self):
        """(indptr, ids, values); values is None if all are 1."""
        self.flush()
        values = np.frombuffer(self.values, FLOAT64) if self.valued else None
        return np.frombuffer(self.indptr, INT64), np.frombuffer(self.ids, INT32), values

    cdef int add_token(self, token) except -1:
        if type(token) is dict or not is_collection(token) and isinstance(token, Mapping):
            self.add_features(token, 0)
        elif is_collection(token) or isinstance(token, np.ndarray):
            self.add_collection(token, 0)
        else:
            raise TypeError(f"the token is {token!r:.40}. {TOKEN_SHAPE}")
        return self.push(0, -1, 0)

    cdef int add_features(self, features, int depth) except -1:
        cdef index mark = self.prefix.size, n
        cdef const char* text
        if depth > MAX_DEPTH:
            raise ValueError(f"features are nested more than {<int>MAX_DEPTH} deep")
        for key, value in (<dict>features if type(features) is dict else dict(features)).items():
            text = bytes_of(key, &n)
            if isinstance(value, (int, float)):  # bool is an int
                self.emit(text, n, value)
                continue
            memcpy(self.prefix.extend(n), text, n)
            self.prefix.extend(1)[0] = b":"
            if isinstance(value, (str, bytes)):
                self.emit_name(value)
            elif is_collection(value) or isinstance(value, np.ndarray) and value.ndim:
                self.add_collection(value, depth)
            elif isinstance(value, Mapping):
                self.add_features(value, depth + 1)
            elif isinstance(value, (Real, np.bool_)):
                self.prefix.size = mark
                self.emit(text, n, float(value))
            else:
                raise TypeError(
                    f"the feature {key!r:.40} is {value!r:.40}; it must be a string, a number, a "
                    "bool, a dict, or a list of strings or of numbers"
                )
            self.prefix.size = mark
        return 0

    cdef int add_collection(self, items, int depth) except -1:
        """Names, or the entries of a vector, which are named by their place."""
        cdef index place = 0, n
        cdef const char* text
        cdef bint unordered = isinstance(items, (set, frozenset))
        if type(items) is not list:  # sorted, since a set's order changes from run to run
            items = sorted(items, key=str) if unordered else list(items)
        for item in <list>items:
            if isinstance(item, (str, bytes)):
                self.emit_name(item)
            elif not unordered and isinstance(item, (float, Real, np.bool_)):
                name = str(place)
                text = bytes_of(name, &n)
                self.emit(text, n, float(item))
            else:
                raise TypeError(f"{item!r:.40} is not an attribute's name. {TOKEN_SHAPE}")
            place += 1
        return 0

    cdef inline int emit_name(self, name) except -1:
        cdef index n
        cdef const char* text = bytes_of(name, &n)
        return self.emit(text, n, 1)

    cdef inline int emit(self, const char* text, index n, double value) except -1:
        """Queue the attribute whose name is the prefix followed by `text`."""
        cdef index start = self.names.size, length = self.prefix.size + n
        if value == 0 and not self.grow:
            return 0
        cdef char* name = self.names.extend(length)
        if self.prefix.size:
            memcpy(name, self.prefix.data, self.prefix.size)
        memcpy(name + self.prefix.size, text, n)
        if not fabs(value) <= LARGEST:
            raise ValueError(describe_bad_value(PyUnicode_DecodeUTF8(name, length, "replace"), value))
        return self.push(start, length, value)

    cdef inline int push(self, index start, index length, double value) except -1:
        cdef Pending* entry = &self.pending[self.n_pending]
        entry.start, entry.length, entry.value = start, length, value
        self.n_pending += 1
        return self.flush() if self.n_pending == WAITING else 0

    cdef int flush(self) except -1:
        cdef Vocabulary vocabulary = self.vocabulary
        cdef const char* names = self.names.data
        cdef Pending* entry
        cdef index k, number
        for k in range(self.n_pending):
            entry = &self.pending[k]
            entry.hash = hash_of(names + entry.start, max(entry.length, 0))
            PREFETCH(vocabulary.slots + (entry.hash & vocabulary.mask))
        for k in range(self.n_pending):
            number = vocabulary.slots[self.pending[k].hash & vocabulary.mask].number
            PREFETCH(<int64_t*>vocabulary.bounds.data + number)
        for k in range(self.n_pending):
            entry = &self.pending[k]
            if entry.length < 0:
                (<int64_t*>self.indptr.extend(8))[0] = self.ids.size // 4
                continue
            number = vocabulary.number(names + entry.start, entry.length, entry.hash, self.grow)
            if number >= 0:
                self.store(number, entry.value)
        self.n_pending = self.names.size = 0
        return 0

    cdef inline int store(self, index number, double value) except -1:
        cdef index k
        if value != 1 and not self.valued:
            self.valued = True
            for k in range(self.ids.size // 4):
                (<double*>self.values.extend(8))[0] = 1
        (<int32_t*>self.ids.extend(4))[0] = <int32_t>number
        if self.valued:
            (<double*>self.values.extend(8))[0] = value
        return 0


def describe_bad_value(name, double value):
    limit = f"at most {MAX_VALUE:g} in size" if isfinite(value) else "finite"
    return f"the feature {name!r:.60} is {value}; values must be {limit}"


cdef inline bint is_collection(value) noexcept:
    return isinstance(value, (list, tuple, set, frozenset))


cdef inline const char* bytes_of(name, index* n) except NULL:
    if isinstance(name, str):
        return PyUnicode_AsUTF8AndSize(name, n)
    if isinstance(name, bytes):
        (<bytes>name).decode()  # names are text, so anything but UTF-8 is refused
        n[0] = len(<bytes>name)
        return <bytes>name
    raise TypeError(f"a feature's name must be a string, not {name!r:.40}")


def column_totals(const int32_t[::1] ids, const double[::1] values, index n_columns):
    """For each attribute: its occurrences, and the sums of its absolute and squared values."""
    totals = np.zeros((1 if values is None else 3, n_columns))
    cdef double[:, ::1] out = totals
    cdef index k
    for k in range(ids.shape[0]):
        out[0, ids[k]] += 1
    for k in range(0 if values is None else ids.shape[0]):
        out[1, ids[k]] += fabs(values[k])
        out[2, ids[k]] += values[k] * values[k]
    return np.broadcast_to(totals, (3, n_columns))


def seen_pairs(const int64_t[::1] indptr, const int32_t[::1] ids, const unsigned char[::1] wanted,
               const int64_t[::1] tokens, const int64_t[::1] columns):
    """Rows of (attribute, column, count), for tokens that come sorted by their column."""
    cdef int32_t[:, ::1] latest = np.full((wanted.shape[0], 2), -1, np.int32)  # column, row
    cdef Buffer found = Buffer()
    cdef int32_t* row
    cdef index i, k, a
    for i in range(tokens.shape[0]):
        for k in range(indptr[tokens[i]], indptr[tokens[i] + 1]):
            a = ids[k]
            if not wanted[a]:
                continue
            if latest[a, 0] != columns[i]:
                latest[a, 0], latest[a, 1] = columns[i], found.size // 12
                row = <int32_t*>found.extend(12)
                row[0], row[1], row[2] = a, columns[i], 0
            (<int32_t*>found.data)[3 * <index>latest[a, 1] + 2] += 1
    return np.frombuffer(found, np.int32).reshape(-1, 3)
