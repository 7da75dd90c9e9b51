# The queries on a ragged batch. Each answers for sequences start to stop, without the GIL.
#
# Needs simd/rows.pxi and lattice.pxi.


cdef class Batch(Lattice):
    """A lattice that loads the sequences of a batch one after another."""

    cdef const int64_t[::1] offsets
    cdef index first            # the place in the batch of the loaded sequence's first token
    cdef double* posterior      # (length, width)
    cdef bint maximising        # the query is for the best path

    def __init__(self, offsets, index longest, index n_states, bint shared, bint log_space=False):
        Lattice.__init__(self, n_states, longest, shared, log_space)
        self.offsets = offsets
        self.posterior = self.allocate(longest * self.width)

    cdef void write_unary(self) noexcept nogil:
        """Fill `unary` for the loaded sequence."""

    cdef void report_marginals(self, index t, double* out) noexcept nogil:
        memcpy(out, self.posterior + t * self.width, self.n_states * sizeof(double))

    cdef void report_path(self, int32_t* path) noexcept nogil:
        """Turn a path of states into what the caller wants, if that differs."""

    cdef void select(self, index sequence) noexcept nogil:
        self.first = self.offsets[sequence]
        self.begin(self.offsets[sequence + 1] - self.first)

    cdef void load(self, index sequence, bint maximising) noexcept nogil:
        self.maximising = maximising
        self.select(sequence)
        self.write_unary()

    def marginals(self, index start, index stop, double[::1] log_z, double[:, ::1] out=None,
                  bint with_pairs=False):
        """Write log Z and, if `out` is given, the marginals."""
        cdef index sequence, t
        cdef bint wanted = out is not None
        with nogil:
            for sequence in range(start, stop):
                self.load(sequence, False)
                log_z[sequence] = self.forward()
                if wanted and log_z[sequence] > -INFINITY:
                    self.backward(self.posterior, with_pairs)
                    for t in range(self.length):
                        self.report_marginals(t, &out[self.first + t, 0])

    def filtered(self, index start, index stop, double[::1] log_z, double[:, ::1] out):
        """Write log Z, and p(y_t | the scores up to t)."""
        cdef index sequence, t
        with nogil:
            for sequence in range(start, stop):
                self.load(sequence, False)
                log_z[sequence] = self.forward()
                if log_z[sequence] > -INFINITY:
                    for t in range(self.length):
                        self.write_filtered(t, self.row)
                        memcpy(&out[self.first + t, 0], self.row, self.n_states * sizeof(double))

    def viterbi(self, index start, index stop, double[::1] scores, int32_t[::1] paths):
        cdef index sequence
        with nogil:
            for sequence in range(start, stop):
                self.load(sequence, True)
                scores[sequence] = self.max_forward()
                if self.length:
                    self.trace_back(&paths[self.first], self.length, NULL)
                    self.report_path(&paths[self.first])

    def sample(self, index start, index stop, double[::1] log_z, const double[:, ::1] uniforms,
               int32_t[:, ::1] paths):
        cdef index sequence, k
        with nogil:
            for sequence in range(start, stop):
                self.load(sequence, False)
                log_z[sequence] = self.forward()
                if self.length and log_z[sequence] > -INFINITY:
                    for k in range(paths.shape[0]):
                        self.sample_path(&uniforms[k, self.first], &paths[k, self.first])

    def start_search(self, index sequence):
        """Prepare for `complete`. Returns the best path's score, and log Z."""
        self.load(sequence, False)
        cdef double log_z = self.forward()
        return self.max_forward(), log_z

    def detours(self, index sequence, double[:, ::1] regrets, int32_t[:, ::1] before,
                int32_t[:, ::1] after):
        """Fill the arrays of `max_backward`, for a sequence that has a token and a path."""
        with nogil:
            self.load(sequence, True)
            self.max_forward()
            self.max_backward(&regrets[0, 0], &before[0, 0], &after[0, 0])

    def complete(self, int32_t[::1] path, index stop):
        """Fill path[:stop] in the best way, and return the regrets of turning off it."""
        regrets = np.empty((stop, self.n_states))
        cdef double[:, ::1] view = regrets
        if stop:
            self.trace_back(&path[0], stop, &view[0, 0])
        return regrets


cdef class ArrayBatch(Batch):
    """Scores that are given as arrays. `edge_scores` holds one matrix, or one for each token."""

    cdef const double[:, ::1] unary_scores
    cdef const double[:, :, ::1] edge_scores
    cdef double[:, :, ::1] pair_totals

    def __init__(self, offsets, index longest, const double[:, ::1] unary,
                 const double[:, :, ::1] edges, bint log_space):
        Batch.__init__(self, offsets, longest, unary.shape[1], edges.shape[0] == 1, log_space)
        self.unary_scores, self.edge_scores = unary, edges

    def add_pairs_to(self, double[:, :, ::1] totals):
        """Say where pair marginals are added up: in one matrix, or in one for each token."""
        self.pair_totals = totals
        self.sums_pairs = totals.shape[0] == 1

    cdef void pad(self, double* out, const double* rows, index n_rows) noexcept nogil:
        cdef index i, n = self.n_states
        row_fill(out, -INFINITY, n_rows * self.width)
        for i in range(n_rows):
            memcpy(out + i * self.width, rows + i * n, n * sizeof(double))

    cdef void write_unary(self) noexcept nogil:
        if self.length:
            self.pad(self.unary, &self.unary_scores[self.first, 0], self.length)

    cdef void write_edges(self, index t, double* out) noexcept nogil:
        self.pad(out, &self.edge_scores[0 if self.shared else self.first + t, 0, 0], self.n_states)

    cdef void take_pairs(self, index t, const double* pairs) noexcept nogil:
        cdef index i, j, n = self.n_states
        cdef double* total = &self.pair_totals[0 if self.sums_pairs else self.first + t, 0, 0]
        for i in range(n):
            for j in range(n):
                total[i * n + j] += pairs[i * self.width + j]
