# The two inner loops of `training.chain.curvature`.
#
# Needs simd/rows.pxi.


def weights_used(term, index first_row, rows, const int64_t[::1] tokens, const int64_t[::1] columns):
    """The weights that some uses count. Use u is the column columns[u] at the token tokens[u].

    Attribute a of `rows` has the term's row first_row + a. For each weight, it returns its use, its
    place among the term's values, and the attribute's value.
    """
    cdef const int32_t[::1] bounds = term.indptr, filled = term.columns, ids = rows.ids
    cdef const int64_t[::1] indptr = rows.indptr
    cdef const double[::1] values = rows.values
    cdef bint has_values = rows.values is not None
    cdef index u, k, place, stop, n = 0
    for u in range(tokens.shape[0]):
        n += indptr[tokens[u] + 1] - indptr[tokens[u]]
    found = np.empty(n, np.int32), np.empty(n, np.int32), np.empty(n)
    cdef int32_t[::1] uses = found[0], places = found[1]
    cdef double[::1] sizes = found[2]
    n = 0
    with nogil:
        for u in range(tokens.shape[0]):
            for k in range(indptr[tokens[u]], indptr[tokens[u] + 1]):
                stop = bounds[first_row + ids[k] + 1]
                place = first_at_least(filled, bounds[first_row + ids[k]], stop, columns[u])
                if place < stop and filled[place] == columns[u]:
                    uses[n], places[n], sizes[n] = u, place, values[k] if has_values else 1
                    n += 1
    return [each[:n] for each in found]


cdef inline index first_at_least(const int32_t[::1] rising, index low, index high,
                                 index wanted) noexcept nogil:
    cdef index middle
    while low < high:
        middle = (low + high) // 2
        if rising[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


def add_outer_products(index start, index stop, const int64_t[::1] indptr, const int32_t[::1] ids,
                       const double[::1] values, double[:, ::1] out):
    """For each sparse row d, whose ids rise, out[i, j] += d[i] d[j] where j >= i.

    Only the rows of `out` from start to stop are written.
    """
    cdef index row, a, b
    with nogil:
        for row in range(indptr.shape[0] - 1):
            for a in range(indptr[row], indptr[row + 1]):
                if start <= ids[a] < stop:
                    for b in range(a, indptr[row + 1]):
                        out[ids[a], ids[b]] += values[a] * values[b]
