# Token scores that several states share.
#
# Needs simd/rows.pxi and sparse.pxi.


cdef inline void add_to_ends(double* rows, index length, const double* start, const double* end,
                             index width) noexcept nogil:
    cdef double* last = rows + (length - 1) * width
    row_add(rows, rows, start, 1, width)
    row_add(last, last, end, 1, width)


cdef class TokenTie:
    """A state's token score is a sum of columns, which the lists name from both sides.

    The rows of `closed` hold -inf for the states that cannot occur, cannot start and cannot end.
    """

    cdef Lists by_state, by_column
    cdef const double[:, ::1] closed
    cdef index state_width, column_width

    def __init__(self, by_state, by_column, closed, index column_width):
        self.by_state, self.by_column, self.closed = Lists(by_state), Lists(by_column), closed
        self.state_width, self.column_width = closed.shape[1], column_width

    cdef void apply(self, const double* columns, index length, double* states) noexcept nogil:
        cdef index t, width = self.state_width
        for t in range(length):
            memcpy(states + t * width, &self.closed[0, 0], width * sizeof(double))
            self.by_state.add_products(columns + t * self.column_width, states + t * width)
        add_to_ends(states, length, &self.closed[1, 0], &self.closed[2, 0], width)

    cdef void apply_transpose(self, const double* states, index length,
                              double* columns) noexcept nogil:
        cdef index t, width = self.column_width
        row_fill(columns, 0, length * width)
        for t in range(length):
            self.by_column.add_products(states + t * self.state_width, columns + t * width)
