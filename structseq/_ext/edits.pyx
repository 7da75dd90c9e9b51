"""Edit distances between sequences of codes.

An edit inserts, deletes or replaces a code, or swaps two neighbours, and no code is edited twice.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t


def edit_distance(const int32_t[::1] first, const int32_t[::1] second):
    cdef int32_t[::1] rows = np.empty(3 * (second.shape[0] + 1), np.int32)
    if not first.shape[0] or not second.shape[0]:
        return first.shape[0] + second.shape[0]
    return distance(&first[0], first.shape[0], &second[0], second.shape[0], &rows[0])


def similarities(const int32_t[:, ::1] codes, const int64_t[::1] lengths):
    """1 - edits / the longer length, for each pair of some sequences.

    `codes` has a row for the start of each. Past its end, sequences are compared by length alone.
    """
    cdef Py_ssize_t n = codes.shape[0], width = codes.shape[1], i, j, a, b, edits
    cdef int32_t[::1] rows = np.empty(3 * (width + 1), np.int32)
    result = np.ones((n, n))
    cdef double[:, ::1] shares = result
    with nogil:
        for i in range(n if width else 0):
            for j in range(i):
                a, b = min(lengths[i], width), min(lengths[j], width)
                edits = distance(&codes[i, 0], a, &codes[j, 0], b, &rows[0])
                edits += max(lengths[i] - a, lengths[j] - b) - min(lengths[i] - a, lengths[j] - b)
                shares[i, j] = shares[j, i] = 1 - edits / <double>max(lengths[i], lengths[j], 1)
    return result


cdef int32_t distance(
    const int32_t* first, Py_ssize_t n, const int32_t* second, Py_ssize_t m, int32_t* rows
) noexcept nogil:
    # row[j] is the distance from first[:i] to second[:j]; the rows above it are for lower i.
    cdef int32_t* row = rows
    cdef int32_t* above = rows + m + 1
    cdef int32_t* two_above = rows + 2 * (m + 1)
    cdef Py_ssize_t i, j
    cdef int32_t least
    for j in range(m + 1):
        row[j] = j
    for i in range(1, n + 1):
        two_above, above, row = above, row, two_above
        row[0] = i
        for j in range(1, m + 1):
            least = min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (first[i - 1] != second[j - 1]))
            if i > 1 and j > 1 and first[i - 1] == second[j - 2] and first[i - 2] == second[j - 1]:
                least = min(least, two_above[j - 2] + 1)
            row[j] = least
    return row[m]
