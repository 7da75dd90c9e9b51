# Token scores that several states share.


cdef inline void add_to_ends(double* rows, index length, const double* start, const double* end,
                             index width) noexcept nogil:
    cdef double* last = rows + (length - 1) * width
    row_add(rows, rows, start, 1, width)
    row_add(last, last, end, 1, width)


cdef class TokenTie:
    """A state's token score is a sum of columns: `states[k]` takes the column `columns[k]`.

    The rows of `closed` hold -inf for the states that cannot occur, cannot start and cannot end.
    """

    cdef const int32_t[::1] states, columns
    cdef const double[:, ::1] closed
    cdef index state_width, column_width

    def __init__(self, states, columns, closed, index column_width):
        self.states, self.columns, self.closed = states, columns, closed
        self.state_width, self.column_width = closed.shape[1], column_width

    cdef void apply(self, const double* by_column, index length, double* by_state) noexcept nogil:
        cdef index t, k, width = self.state_width
        cdef const double* source
        cdef double* out
        for t in range(length):
            source, out = by_column + t * self.column_width, by_state + t * width
            memcpy(out, &self.closed[0, 0], width * sizeof(double))
            for k in range(self.states.shape[0]):
                out[self.states[k]] += source[self.columns[k]]
        add_to_ends(by_state, length, &self.closed[1, 0], &self.closed[2, 0], width)

    cdef void apply_transpose(self, const double* by_state, index length,
                              double* by_column) noexcept nogil:
        cdef index t, k
        cdef const double* source
        cdef double* out
        row_fill(by_column, 0, length * self.column_width)
        for t in range(length):
            source, out = by_state + t * self.state_width, by_column + t * self.column_width
            for k in range(self.states.shape[0]):
                out[self.columns[k]] += source[self.states[k]]
