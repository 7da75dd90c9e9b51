# The linear map from weights to one token's row of scores, and its transpose.
#
# An attribute with many weights has a whole padded row in the buffer, which is added with vector
# instructions. The weights of the others are listed for each token, so no loop is short.


cdef class Placement:
    """Where one term of a model is in the buffer of weights, as rows of `width`.

    Attribute a has its row at places[a] or, if that is -1, the weights entries[a]:entries[a + 1],
    each with a slot in the buffer and a column in the row. The row at `constant` always counts.
    """

    cdef readonly index constant, width
    cdef readonly bint has_attributes
    cdef const int32_t[::1] places, entries, slots, columns

    def __init__(self, index constant, index width, places, entries, slots, columns):
        self.constant, self.width, self.has_attributes = constant, width, len(slots) > 0
        self.places, self.entries, self.slots, self.columns = places, entries, slots, columns


cdef class Table(Scratch):
    """One term of a model, bound to the tokens of a batch. It is never changed, so threads share it.

    Token t has the attributes ids[indptr[t]:indptr[t + 1]], with values / units or else 1.
    """

    cdef index constant, n_tokens
    cdef bint valued
    cdef int64_t* row_bounds
    cdef int64_t* single_bounds
    cdef int32_t* row_starts
    cdef int32_t* single_slots
    cdef int32_t* single_columns
    cdef double* row_values
    cdef double* single_values
    cdef readonly index n_rows, n_singles

    def __init__(self, Placement term not None, index n_tokens, const int64_t[::1] indptr=None,
                 const int32_t[::1] ids=None, const double[::1] values=None,
                 const double[::1] units=None):
        cdef const int32_t[::1] places = term.places, entries = term.entries
        cdef index t, k, entry, a, n_rows = 0, n_singles = 0
        cdef index n_ids = 0 if indptr is None else indptr[n_tokens]
        cdef bint has_values = values is not None, scaled = units is not None
        cdef bint valued = has_values or scaled
        cdef double value = 1
        self.constant, self.n_tokens, self.valued = term.constant, n_tokens, valued
        self.row_bounds = <int64_t*>self.allocate(2 * (n_tokens + 1))
        self.single_bounds = self.row_bounds + n_tokens + 1
        memset(self.row_bounds, 0, 2 * (n_tokens + 1) * sizeof(int64_t))
        with nogil:
            for k in range(n_ids):
                a = ids[k]
                n_rows += places[a] >= 0
                n_singles += (places[a] < 0) * (entries[a + 1] - entries[a])
        self.n_rows, self.n_singles = n_rows, n_singles
        self.row_starts = <int32_t*>self.allocate(n_rows // 2 + 1)
        self.single_slots = <int32_t*>self.allocate(n_singles)
        self.single_columns = self.single_slots + n_singles
        if valued:
            self.row_values, self.single_values = self.allocate(n_rows), self.allocate(n_singles)
        n_rows = n_singles = 0
        with nogil:
            for t in range(n_tokens if self.n_rows + self.n_singles else 0):
                for k in range(indptr[t], indptr[t + 1]):
                    a = ids[k]
                    if valued:
                        value = values[k] if has_values else 1
                        if scaled:
                            value /= units[a]
                    if places[a] >= 0:
                        self.row_starts[n_rows] = places[a]
                        if valued:
                            self.row_values[n_rows] = value
                        n_rows += 1
                        continue
                    for entry in range(entries[a], entries[a + 1]):
                        self.single_slots[n_singles] = term.slots[entry]
                        self.single_columns[n_singles] = term.columns[entry]
                        if valued:
                            self.single_values[n_singles] = value
                        n_singles += 1
                self.row_bounds[t + 1], self.single_bounds[t + 1] = n_rows, n_singles

    def __reduce__(self):
        """Its arrays are not copied, so a table can be read in place from a mapped file."""
        arrays = [aligned_part(block) for block in self.blocks]
        return restore_table, (self.constant, self.n_tokens, self.n_rows, self.n_singles, arrays)

    cdef inline void gather(self, const double* weights, index token, index first, index width,
                            double* out) noexcept nogil:
        """Write the token's scores in `width` columns from `first`."""
        cdef index k = self.row_bounds[token], column
        rows_gather(out, weights + self.constant + first, weights + first, &self.row_starts[k],
                    &self.row_values[k] if self.valued else NULL,
                    self.row_bounds[token + 1] - k, width)
        for k in range(self.single_bounds[token], self.single_bounds[token + 1]):
            column = self.single_columns[k] - first
            if <size_t>column < <size_t>width:
                out[column] += weights[self.single_slots[k]] * self.single_value(k)

    cdef inline void scatter(self, double* gradient, index token, index first, index width,
                             const double* row, double factor, double rounder) noexcept nogil:
        """The transpose of `gather`, applied to factor * row and added on the grid."""
        cdef index k = self.row_bounds[token], column
        row_add_on_grid(gradient + self.constant + first, row, factor, rounder, width)
        rows_scatter(row, factor, rounder, gradient + first, &self.row_starts[k],
                     &self.row_values[k] if self.valued else NULL,
                     self.row_bounds[token + 1] - k, width)
        for k in range(self.single_bounds[token], self.single_bounds[token + 1]):
            column = self.single_columns[k] - first
            if <size_t>column < <size_t>width:
                gradient[self.single_slots[k]] += ON_GRID(
                    row[column] * factor * self.single_value(k), rounder
                )

    cdef inline void prefetch(self, const double* buffer, index token, index width) noexcept nogil:
        """Ask early for a token's weights, or gradients: those of rare attributes are not cached."""
        cdef index k, j
        for k in range(self.row_bounds[token], self.row_bounds[token + 1]):
            for j in range(0, width, 8):
                PREFETCH(buffer + self.row_starts[k] + j)
        for k in range(self.single_bounds[token], self.single_bounds[token + 1]):
            PREFETCH(buffer + self.single_slots[k])

    cdef inline double single_value(self, index k) noexcept nogil:
        return self.single_values[k] if self.valued else 1.0


def restore_table(index constant, index n_tokens, index n_rows, index n_singles, list arrays):
    """A table on the arrays of another, in the order in which it allocated them."""
    cdef Table table = Table.__new__(Table)
    table.blocks = [np.require(array, requirements="A") for array in arrays]
    table.constant, table.n_tokens, table.valued = constant, n_tokens, len(arrays) > 3
    table.n_rows, table.n_singles = n_rows, n_singles
    table.row_bounds = <int64_t*>address_of(table.blocks[0])
    table.single_bounds = table.row_bounds + n_tokens + 1
    table.row_starts = <int32_t*>address_of(table.blocks[1])
    table.single_slots = <int32_t*>address_of(table.blocks[2])
    table.single_columns = table.single_slots + n_singles
    if table.valued:
        table.row_values = <double*>address_of(table.blocks[3])
        table.single_values = <double*>address_of(table.blocks[4])
    return table


cdef uintptr_t address_of(array) except? 0:
    return array.ctypes.data


cdef object aligned_part(block):
    """What `allocate` handed out of a block. A restored table's blocks are that already."""
    if not isinstance(block, bytearray):
        return block
    cdef index skipped = -<uintptr_t>PyByteArray_AS_STRING(block) % 64
    return np.frombuffer(block, np.int64, len(block) // 8 - 8, skipped)
