"""Tokens to sparse rows, with attributes named as python-crfsuite names them, and their counts."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport fabs, isfinite

from collections.abc import Mapping
from numbers import Real

from structseq._util.errors import InputError, InputTypeError

include "text/strings.pxi"
include "text/vocabulary.pxi"
include "text/spelling.pxi"
include "text/fields.pxi"
include "text/names.pxi"
include "text/context.pxi"
include "text/phrases.pxi"
include "text/patterns.pxi"
include "text/tokens.pxi"

cdef enum:
    MAX_DEPTH = 32
    MOST_WAITING = 8192  # names that are looked up together, while other threads have the GIL

MAX_VALUE = 1e100
cdef double LARGEST = MAX_VALUE

TOKEN_SHAPE = (
    "A token is a dict of features or a list of attribute names, and X is a list of sequences of "
    "tokens: [[{'word': 'Dogs'}, {'word': 'bark'}]]. For raw words, give the model "
    "features=WordFeatures()."
)


@cython.final
cdef class RowBuilder:
    """Collects the rows of tokens. Unknown names and zeros are kept only if `grow`."""

    cdef Vocabulary vocabulary
    cdef bint grow
    cdef Buffer indptr, ids
    cdef Buffer values          # of the ids up to the last whose value is not 1
    cdef Buffer prefix          # of the names in a nested dict or list
    cdef Strings waiting        # the names of the latest tokens
    cdef Buffer waiting_values  # as `values`, for those names
    cdef Buffer waiting_ends    # int64: where each of those tokens' names end

    def __init__(self, Vocabulary vocabulary not None, bint grow):
        self.vocabulary, self.grow = vocabulary, grow
        self.indptr, self.ids, self.values, self.prefix = Buffer(), Buffer(), Buffer(), Buffer()
        self.waiting, self.waiting_values, self.waiting_ends = Strings(), Buffer(), Buffer()
        self.indptr.write_int64(0)

    def add(self, tokens, index sequence):
        """Encode one sequence, and return its length."""
        cdef index position = 0
        for token in tokens:
            try:
                self.add_token(token)
            except (TypeError, ValueError, OverflowError) as error:
                kind = InputTypeError if isinstance(error, TypeError) else InputError
                raise kind(f"sequence {sequence}, position {position}: {error}") from None
            position += 1
            if self.waiting.size >= MOST_WAITING:
                self.flush()
                PyErr_CheckSignals()
        return position

    def add_names(self, Names names not None):
        """Encode a batch of sequences whose attributes come from an extraction."""
        cdef Buffer buffer = Buffer.__new__(Buffer)
        cdef int32_t* columns = buffer.extend_int32(names.strings.size)
        self.flush()
        with nogil:
            self.vocabulary.find(names.strings, columns)
        if self.grow:
            self.learn_names(names, columns)
        else:
            names.write_rows(buffer, self.ids, self.indptr)

    def rows(self):
        """(indptr, ids, values); values is None if all are 1. Nothing may be added afterwards."""
        self.flush()
        values = None
        if self.values.size:
            pad_with_ones(self.values, self.n_ids())
            values = np.frombuffer(self.values, FLOAT64)
        return np.frombuffer(self.indptr, INT64), np.frombuffer(self.ids, INT32), values

    cdef inline index n_ids(self) noexcept:
        return self.ids.size // sizeof(int32_t)

    cdef int learn_names(self, Names names, int32_t* columns) except -1:
        """Add the rows. The names that have no column get one, in the order of the tokens."""
        cdef index k, first = self.n_ids()
        names.write_rows(names.own_numbers(), self.ids, self.indptr)
        cdef int32_t* ids = <int32_t*>self.ids.data
        for k in range(first, self.n_ids()):
            if columns[ids[k]] == ABSENT:
                columns[ids[k]] = <int32_t>self.vocabulary.add(names.strings.get(ids[k]))
            ids[k] = columns[ids[k]]
        return 0

    cdef int add_token(self, token) except -1:
        if type(token) is dict:
            self.add_features(token, 0)
        elif is_collection(token) or isinstance(token, np.ndarray):
            self.add_collection(token)
        elif isinstance(token, Mapping):
            self.add_features(dict(token), 0)
        else:
            raise TypeError(f"the token is {token!r:.40}. {TOKEN_SHAPE}")
        return self.waiting_ends.write_int64(self.waiting.size)

    cdef int add_features(self, dict features, int depth) except -1:
        cdef Text name
        if depth > MAX_DEPTH:
            raise ValueError(f"features are nested more than {<int>MAX_DEPTH} deep")
        for key, value in features.items():
            name = text_of(key)
            if isinstance(value, (str, bytes)):
                self.start_name(name)
                self.waiting.text.extend(1)[0] = b":"
                self.waiting.append(text_of(value))
            elif value is True:
                self.emit(name, 1)
            elif value is False:
                self.emit(name, 0)
            elif isinstance(value, (float, int)):
                self.emit(name, value)
            else:
                self.add_other_feature(key, value, depth)
        return 0

    cdef int add_other_feature(self, key, value, int depth) except -1:
        """A feature whose value is not a string or one of Python's own numbers."""
        cdef index outer_size = self.prefix.size
        if isinstance(value, (Real, np.bool_)):
            return self.emit(text_of(key), float(value))
        self.prefix.write(text_of(key))
        self.prefix.extend(1)[0] = b":"
        if is_collection(value) or isinstance(value, np.ndarray) and value.ndim:
            self.add_collection(value)
        elif isinstance(value, Mapping):
            self.add_features(dict(value), depth + 1)
        else:
            raise TypeError(
                f"the feature {key!r:.40} is {value!r:.40}; it must be a string, a number, a "
                "bool, a dict, or a list of strings or of numbers"
            )
        self.prefix.size = outer_size
        return 0

    cdef int add_collection(self, items) except -1:
        """Names, or the entries of a vector, which are named by their place."""
        cdef index place = 0
        cdef bint unordered = False
        if type(items) is not list:
            unordered = isinstance(items, (set, frozenset))
            # A set is sorted, since its order changes from run to run.
            items = sorted(items, key=str) if unordered else list(items)
        for item in <list>items:
            if type(item) is str and not self.prefix.size:  # the usual case, in the fewest steps
                self.waiting.append(encode(item))
            elif isinstance(item, (str, bytes)):
                self.emit(text_of(item), 1)
            elif not unordered and isinstance(item, (float, Real, np.bool_)):
                name = str(place)
                self.emit(encode(name), float(item))
            else:
                raise TypeError(f"{item!r:.40} is not an attribute's name. {TOKEN_SHAPE}")
            place += 1
        return 0

    cdef inline int start_name(self, Text text) except -1:
        if self.prefix.size:
            self.waiting.text.write(self.prefix.text())
        return self.waiting.text.write(text)

    cdef inline int emit(self, Text text, double value) except -1:
        """Add the attribute whose name is the prefix followed by `text`."""
        if value == 0 and not self.grow:
            return 0
        self.start_name(text)
        cdef index number = self.waiting.close()
        if value != 1:
            if not fabs(value) <= LARGEST:  # true for NaN
                raise ValueError(describe_bad_value(decode(self.waiting.get(number)), value))
            pad_with_ones(self.waiting_values, number)
            self.waiting_values.write_double(value)
        return 0

    cdef int flush(self) except -1:
        """Look the waiting names up, and give their tokens rows of those that have a column."""
        cdef index t, k = 0, n_ids = self.n_ids()
        cdef index n_values = self.waiting_values.size // sizeof(double)
        cdef const double* values = <double*>self.waiting_values.data
        cdef const int64_t* ends = <int64_t*>self.waiting_ends.data
        # The columns are found at the end of `ids`, and then moved up over the absent ones.
        cdef int32_t* columns = self.ids.extend_int32(self.waiting.size)
        cdef int32_t* ids = <int32_t*>self.ids.data
        if self.grow:
            self.vocabulary.look_up(self.waiting, columns, True)
        elif self.waiting.size:
            with nogil:
                self.vocabulary.find(self.waiting, columns)
        for t in range(self.waiting_ends.size // sizeof(int64_t)):
            while k < ends[t]:
                if k < n_values and values[k] != 1 and columns[k] != ABSENT:
                    pad_with_ones(self.values, n_ids)
                    self.values.write_double(values[k])
                ids[n_ids] = columns[k]
                n_ids += ids[n_ids] != ABSENT  # an `if` here would often be guessed wrong
                k += 1
            self.indptr.write_int64(n_ids)
        self.ids.size = n_ids * sizeof(int32_t)
        self.waiting.clear()
        self.waiting_values.size = self.waiting_ends.size = 0
        return 0


def describe_bad_value(name, double value):
    limit = f"at most {MAX_VALUE:g} in size" if isfinite(value) else "finite"
    return f"the feature {name!r:.60} is {value}; values must be {limit}"


cdef inline int pad_with_ones(Buffer values, index length) except -1:
    """Values of 1 are not written until another value follows them."""
    while values.size < length * <index>sizeof(double):
        values.write_double(1)
    return 0


cdef inline bint is_collection(value) noexcept:
    return isinstance(value, (list, tuple, set, frozenset))


cdef inline Text text_of(name) except *:
    if isinstance(name, str):
        return encode(name)
    if isinstance(name, bytes):
        (<bytes>name).decode()  # names are text, so anything but UTF-8 is refused
        return Text(<bytes>name, len(<bytes>name))
    raise TypeError(f"a feature's name must be a string, not {name!r:.40}")


def column_totals(const int32_t[::1] ids, const double[::1] values, index n_columns):
    """For each attribute: its occurrences, and the sums of its absolute and squared values."""
    totals = np.zeros((1 if values is None else 3, n_columns))
    cdef double[:, ::1] out = totals
    cdef index k
    for k in range(ids.shape[0]):
        out[0, ids[k]] += 1
    if values is None:  # all are 1, so the three totals are the same
        return np.broadcast_to(totals, (3, n_columns))
    for k in range(ids.shape[0]):
        out[1, ids[k]] += fabs(values[k])
        out[2, ids[k]] += values[k] * values[k]
    return totals


cdef struct Pair:
    int32_t attribute, column


def seen_pairs(const int64_t[::1] indptr, const int32_t[::1] ids, const unsigned char[::1] wanted,
               const int64_t[::1] tokens, const int64_t[::1] columns):
    """The distinct rows of (attribute, column), for tokens that come sorted by their column."""
    cdef int64_t[::1] latest = np.full(wanted.shape[0], ABSENT, np.int64)  # each one's last column
    cdef Buffer found = Buffer()
    cdef index i, k
    cdef int32_t attribute
    for i in range(tokens.shape[0]):
        for k in range(indptr[tokens[i]], indptr[tokens[i] + 1]):
            attribute = ids[k]
            if wanted[attribute] and latest[attribute] != columns[i]:
                latest[attribute] = columns[i]
                (<Pair*>found.extend(sizeof(Pair)))[0] = Pair(attribute, <int32_t>columns[i])
    return np.frombuffer(found, INT32).reshape(-1, 2)
