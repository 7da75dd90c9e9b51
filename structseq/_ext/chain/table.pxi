# The linear map from weights to one token's row of scores, and its transpose.
#
# An attribute with many weights has a whole padded row in the buffer, which is added with vector
# instructions. The weights of the others are listed for each token, so no loop is short.
#
# Needs simd/rows.pxi.

cdef enum:
    MOST_WAITING = 256  # attributes whose single weights are listed together
    AT_ONCE = 4         # single weights that are copied, whether the attribute has so many or not
    # How far ahead of its use memory is asked for. The lists have so many spare entries.
    ROWS_AHEAD = 16
    SINGLES_AHEAD = 160
    TOKENS_AHEAD = 96


cdef struct Waiting:
    index place  # in `ids`
    uint32_t row  # the token's first cell
    int32_t first, stop  # its entries


cdef class Placement:
    """Where one term of a model is in the buffer of weights, as rows of `width`.

    Attribute a has its row at places[a] or, if that is -1 - n, the n singles from entries[a] on,
    each with a slot in the buffer and a column in the row. The row at `constant` always counts.
    """

    cdef readonly index constant, width
    cdef readonly bint has_attributes
    cdef const int32_t[::1] places, entries, slots, columns

    def __init__(self, index constant, index width, bint has_attributes, places, entries, slots,
                 columns):
        self.constant, self.width, self.has_attributes = constant, width, has_attributes
        self.places, self.entries = places, entries
        self.slots, self.columns = np.pad(slots, (0, AT_ONCE)), np.pad(columns, (0, AT_ONCE))


cdef class Table(Scratch):
    """One term of a model, bound to the tokens of a batch. It is never changed, so threads share it.

    Token t has the attributes ids[indptr[t]:indptr[t + 1]], with values / units or else 1.
    Its whole rows are those from row_bounds[t] on, and its single weights from single_bounds[t].
    """

    cdef index constant, width, n_tokens
    cdef bint valued
    cdef int64_t* row_bounds
    cdef int64_t* single_bounds
    cdef int32_t* row_starts
    cdef int32_t* single_slots
    cdef uint32_t* single_cells     # token * width + column, modulo 2^32
    cdef double* row_values
    cdef double* single_values
    cdef readonly index n_rows, n_singles

    def __init__(self, Placement term not None, index n_tokens, const int64_t[::1] indptr=None,
                 const int32_t[::1] ids=None, const double[::1] values=None,
                 const double[::1] units=None):
        self.fill(term, n_tokens, indptr, ids, values, units)

    cdef fill(self, Placement term, index n_tokens, const int64_t[::1] indptr,
              const int32_t[::1] ids, const double[::1] values, const double[::1] units):
        self.constant, self.width, self.n_tokens = term.constant, term.width, n_tokens
        self.valued = values is not None or units is not None
        self.row_bounds = <int64_t*>self.allocate(2 * (n_tokens + 1))
        self.single_bounds = self.row_bounds + n_tokens + 1
        memset(self.row_bounds, 0, 2 * (n_tokens + 1) * sizeof(int64_t))
        if indptr is None:
            return
        with nogil:
            self.count_weights(term, ids, indptr[n_tokens])
        self.row_starts = <int32_t*>self.allocate((self.n_rows + ROWS_AHEAD) // 2 + 1)
        self.single_slots = <int32_t*>self.allocate(self.n_singles + (SINGLES_AHEAD + AT_ONCE) // 2)
        self.single_cells = <uint32_t*>self.single_slots + self.n_singles + SINGLES_AHEAD
        if self.valued:
            self.row_values = self.allocate(self.n_rows + 1)
            self.single_values = self.allocate(self.n_singles)
        with nogil:
            self.list_weights(term, indptr, ids, values, units)
        memset(self.row_starts + self.n_rows, 0, ROWS_AHEAD * sizeof(int32_t))
        memset(self.single_slots + self.n_singles, 0, SINGLES_AHEAD * sizeof(int32_t))

    def __reduce__(self):
        """Its arrays are not copied, so a table can be read in place from a mapped file."""
        arrays = [aligned_part(block) for block in self.blocks]
        sizes = self.width, self.n_tokens, self.n_rows, self.n_singles
        return restore_table, (self.constant, *sizes, arrays)

    cdef void count_weights(self, Placement term, const int32_t[::1] ids,
                            index n_ids) noexcept nogil:
        cdef index k, n_rows = 0, n_singles = 0
        cdef int32_t place
        for k in range(n_ids):
            place = term.places[ids[k]]
            n_rows += place >= 0
            n_singles -= min(place + 1, 0)
        self.n_rows, self.n_singles = n_rows, n_singles

    cdef void list_weights(self, Placement term, const int64_t[::1] indptr, const int32_t[::1] ids,
                           const double[::1] values, const double[::1] units) noexcept nogil:
        # Whether an attribute has a row would often be guessed wrong. So each is written both as a
        # row and as one that waits, and only the right count moves on.
        cdef const int32_t* places = &term.places[0]
        cdef int32_t* row_starts = self.row_starts
        cdef bint valued = self.valued
        cdef Waiting waiting[MOST_WAITING]
        cdef index t, k, place, n_waiting = 0, n_rows = 0, n_singles = 0, n_listed = 0
        cdef uint32_t row
        for t in range(self.n_tokens):
            row = self.cell(t, 0)
            for k in range(indptr[t], indptr[t + 1]):
                place = places[ids[k]]
                row_starts[n_rows] = <int32_t>place
                waiting[n_waiting].place, waiting[n_waiting].row = k, row
                if valued:
                    self.row_values[n_rows] = value_of(k, ids, values, units)
                n_rows += place >= 0
                n_waiting += place < -1
                n_singles -= min(place + 1, 0)
                if n_waiting == MOST_WAITING:
                    self.list_singles(term, waiting, n_waiting, n_listed, ids, values, units)
                    n_waiting, n_listed = 0, n_singles
            self.row_bounds[t + 1], self.single_bounds[t + 1] = n_rows, n_singles
        self.list_singles(term, waiting, n_waiting, n_listed, ids, values, units)

    cdef void list_singles(self, Placement term, Waiting* waiting, index n_waiting, index n_listed,
                           const int32_t[::1] ids, const double[::1] values,
                           const double[::1] units) noexcept nogil:
        """List the weights of these attributes. The first loop's cache misses overlap."""
        cdef const int32_t* slots = &term.slots[0]
        cdef const int32_t* columns = &term.columns[0]
        cdef uint32_t cells[AT_ONCE]
        cdef index i, j, attribute, done
        cdef Waiting each
        for i in range(n_waiting):
            attribute = ids[waiting[i].place]
            waiting[i].first, waiting[i].stop = term.entries[attribute], term.entries[attribute + 1]
            PREFETCH(slots + waiting[i].first)
            PREFETCH(columns + waiting[i].first)
        for i in range(n_waiting):
            each = waiting[i]
            for done from 0 <= done < each.stop - each.first by AT_ONCE:
                for j in range(AT_ONCE):
                    cells[j] = each.row + columns[each.first + done + j]
                memcpy(self.single_cells + n_listed + done, cells, sizeof(cells))
                memcpy(self.single_slots + n_listed + done, slots + each.first + done, sizeof(cells))
            if self.valued:
                for j in range(each.stop - each.first):
                    self.single_values[n_listed + j] = value_of(each.place, ids, values, units)
            n_listed += each.stop - each.first

    cdef inline uint32_t cell(self, index token, index column) noexcept nogil:
        return <uint32_t>(token * self.width + column)

    cdef void gather_tokens(self, const double* weights, index first, index length,
                            double* out) noexcept nogil:
        """Write a row of scores for each of `length` tokens.

        One loop takes all their single weights, so the processor can fetch many at once.
        """
        cdef const int32_t* slots = self.single_slots
        cdef const uint32_t* cells = self.single_cells
        cdef uint32_t origin = self.cell(first, 0)
        cdef const double* values = self.single_values
        cdef index t, k
        for t in range(length):
            PREFETCH(self.row_bounds + min(first + t + TOKENS_AHEAD, self.n_tokens))
            PREFETCH(self.single_bounds + min(first + t + TOKENS_AHEAD, self.n_tokens))
            self.gather_rows(weights, first + t, 0, self.width, out + t * self.width)
        for k in range(self.single_bounds[first], self.single_bounds[first + length]):
            PREFETCH(weights + slots[k + SINGLES_AHEAD])
            out[cells[k] - origin] += weights[slots[k]] * (values[k] if values else 1.0)

    cdef void scatter_tokens(self, double* gradient, index first, index length, const double* rows,
                             double factor, double rounder) noexcept nogil:
        """The transpose of `gather_tokens`, applied to factor * rows and added on the grid."""
        cdef const int32_t* slots = self.single_slots
        cdef const uint32_t* cells = self.single_cells
        cdef uint32_t origin = self.cell(first, 0)
        cdef const double* values = self.single_values
        cdef index t, k
        for t in range(length):
            self.scatter_rows(gradient, first + t, 0, self.width, rows + t * self.width, factor,
                              rounder)
        for k in range(self.single_bounds[first], self.single_bounds[first + length]):
            PREFETCH(gradient + slots[k + SINGLES_AHEAD])
            gradient[slots[k]] += ON_GRID(
                rows[cells[k] - origin] * factor * (values[k] if values else 1.0), rounder
            )

    cdef inline void gather(self, const double* weights, index token, index first, index width,
                            double* out) noexcept nogil:
        """Write one token's scores in `width` columns from `first`."""
        cdef uint32_t column, origin = self.cell(token, first)
        cdef index k
        if not self.n_rows + self.n_singles:  # spares a look at the bounds, far from the cache
            memcpy(out, weights + self.constant + first, width * sizeof(double))
            return
        self.gather_rows(weights, token, first, width, out)
        for k in range(self.single_bounds[token], self.single_bounds[token + 1]):
            column = self.single_cells[k] - origin  # an earlier column wraps round, and is large
            if column < width:
                out[column] += weights[self.single_slots[k]] * self.single_value(k)

    cdef inline void scatter(self, double* gradient, index token, index first, index width,
                             const double* row, double factor, double rounder) noexcept nogil:
        """The transpose of `gather`, applied to factor * row and added on the grid."""
        cdef uint32_t column, origin = self.cell(token, first)
        cdef index k
        if not self.n_rows + self.n_singles:
            row_add_on_grid(gradient + self.constant + first, row, factor, rounder, width)
            return
        self.scatter_rows(gradient, token, first, width, row, factor, rounder)
        for k in range(self.single_bounds[token], self.single_bounds[token + 1]):
            column = self.single_cells[k] - origin
            if column < width:
                gradient[self.single_slots[k]] += ON_GRID(
                    row[column] * factor * self.single_value(k), rounder
                )

    cdef inline void gather_rows(self, const double* weights, index token, index first,
                                 index width, double* out) noexcept nogil:
        cdef index k = self.row_bounds[token]
        rows_gather(out, weights + self.constant + first, weights + first, self.row_starts + k,
                    self.row_values + k if self.valued else NULL,
                    self.row_bounds[token + 1] - k, width, ROWS_AHEAD)

    cdef inline void scatter_rows(self, double* gradient, index token, index first, index width,
                                  const double* row, double factor, double rounder) noexcept nogil:
        cdef index k = self.row_bounds[token]
        rows_scatter(row, factor, rounder, gradient + self.constant + first, gradient + first,
                     self.row_starts + k, self.row_values + k if self.valued else NULL,
                     self.row_bounds[token + 1] - k, width, ROWS_AHEAD)

    cdef inline double single_value(self, index k) noexcept nogil:
        return self.single_values[k] if self.valued else 1.0


cdef inline double value_of(index k, const int32_t[::1] ids, const double[::1] values,
                            const double[::1] units) noexcept nogil:
    cdef double value = 1 if values is None else values[k]
    return value if units is None else value / units[ids[k]]


def restore_table(index constant, index width, index n_tokens, index n_rows, index n_singles,
                  list arrays):
    """A table on the arrays of another, in the order in which it allocated them."""
    cdef Table table = Table.__new__(Table)
    table.blocks = [np.require(array, requirements="A") for array in arrays]
    table.constant, table.n_tokens, table.valued = constant, n_tokens, len(arrays) > 3
    table.width, table.n_rows, table.n_singles = width, n_rows, n_singles
    table.row_bounds = <int64_t*>address_of(table.blocks[0])
    table.single_bounds = table.row_bounds + n_tokens + 1
    if len(arrays) == 1:  # the term reads no attribute
        return table
    table.row_starts = <int32_t*>address_of(table.blocks[1])
    table.single_slots = <int32_t*>address_of(table.blocks[2])
    table.single_cells = <uint32_t*>table.single_slots + n_singles + SINGLES_AHEAD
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
