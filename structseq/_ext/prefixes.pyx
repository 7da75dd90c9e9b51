"""The predictors' steps from a prefix to the next, which NumPy could take only one call at a time.

Each checks the sizes of its arrays, since those may come from a damaged file.
"""

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

cdef enum:
    N_RECENT = 5
    HIGHEST = 31

RECENT_SYMBOLS, HIGHEST_COUNT = N_RECENT, HIGHEST


def extend_summaries(
    const uint8_t[:, ::1] before,
    const int32_t[::1] symbols,
    const uint8_t[:, ::1] levels,
    const uint8_t[::1] is_category,
    Py_ssize_t n_counted,
    uint8_t[:, ::1] after,
):
    """Write each summary as it is after one more event, or blank after a negative symbol.

    Rows are done in order, so `after` may be `before` shifted by a row. `Summaries` has the layout.
    """
    cdef Py_ssize_t n = is_category.shape[0], row, k, unchanged
    cdef Py_ssize_t repeats = 1 + N_RECENT, counts = repeats + 2, events = counts + n_counted
    cdef const uint8_t* old
    cdef uint8_t* new
    cdef int32_t symbol
    cdef uint8_t level
    cdef Py_ssize_t width = events + 3 * n
    for k in range(n):
        width += is_category[k] > 0
    fit(before.shape[1] == after.shape[1] == width and levels.shape[1] == n)
    fit(before.shape[0] == after.shape[0] == levels.shape[0] == symbols.shape[0])
    with nogil:
        for row in range(symbols.shape[0]):
            old, new, symbol = &before[row, 0], &after[row, 0], symbols[row]
            if symbol < 0:
                memset(new, 0, after.shape[1])
                continue
            new[0], new[1] = counted_up(old[0]), symbol
            memcpy(new + 2, old + 1, N_RECENT - 1)
            new[repeats] = counted_up(old[repeats]) if symbol == old[1] else 0
            new[repeats + 1] = old[repeats + 1] if symbol == old[1] else old[1]
            memcpy(new + counts, old + counts, n_counted)
            if 0 < symbol <= n_counted:
                new[counts + symbol - 1] = counted_up(old[counts + symbol - 1])
            unchanged = events + 3 * n
            for k in range(n):
                level = levels[row, k]
                new[events + k], new[events + n + k] = level, old[events + k]
                new[events + 2 * n + k] = old[events + 2 * n + k] if old[0] else level
                if is_category[k]:
                    new[unchanged] = counted_up(old[unchanged]) if 0 < level == old[events + k] else 0
                    unchanged += 1


def interpolate_order(
    double[:, ::1] p,
    int64_t[::1] keys,
    const int64_t[:] older_codes,
    const int64_t[::1] contexts,
    const int64_t[::1] grams,
    const double[::1] shares,
    const double[::1] left_over,
):
    """One more order of an n-gram model: p = p * left_over[context] + shares[context's grams].

    Keys are as in `NGramTable`. Each becomes that of the context with its older code too, or -1
    if it is not among `contexts`.
    """
    cdef Py_ssize_t n_codes = p.shape[1], row, context, gram, code
    fit(p.shape[0] == keys.shape[0] == older_codes.shape[0])
    fit(contexts.shape[0] == left_over.shape[0] and grams.shape[0] == shares.shape[0])
    with nogil:
        for row in range(keys.shape[0]):
            context = first_from(contexts, keys[row])
            if context == contexts.shape[0] or contexts[context] != keys[row]:
                keys[row] = -1
                continue
            keys[row] = context * n_codes + older_codes[row]
            for code in range(n_codes):
                p[row, code] *= left_over[context]
            for gram in range(first_from(grams, context * n_codes), grams.shape[0]):
                code = grams[gram] - context * n_codes
                if not 0 <= code < n_codes:
                    break
                p[row, code] += shares[gram]


cdef inline Py_ssize_t first_from(const int64_t[::1] keys, int64_t key) noexcept nogil:
    cdef Py_ssize_t low = 0, high = keys.shape[0], middle
    while low < high:
        middle = (low + high) // 2
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    return low


cdef inline int fit(bint condition) except -1:
    if not condition:
        raise ValueError("the model is damaged: its arrays do not fit together")
    return 0


cdef inline uint8_t counted_up(uint8_t count) noexcept nogil:
    return count + (count < HIGHEST)
