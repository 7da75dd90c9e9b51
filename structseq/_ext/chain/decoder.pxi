# The best labels of one short sequence after another, without making a kernel for each.
#
# Needs model.pxi and stretches.pxi.


cdef class Decoder(ModelBatch):
    """`problem` has one sequence without attributes, as long as the longest that will come."""

    cdef Placement tokens, edges_term
    cdef tuple labels  # of each state
    cdef int32_t* path
    cdef int32_t* stops
    cdef double* probabilities

    def __init__(self, problem, Placement tokens, Placement edges, tuple labels):
        ModelBatch.__init__(self, problem)
        self.tokens, self.edges_term, self.labels = tokens, edges, labels
        self.path = <int32_t*>self.allocate(problem.batch.longest)
        self.stops = <int32_t*>self.allocate(problem.batch.longest)
        self.probabilities = self.allocate(problem.batch.longest)
        if edges.has_attributes:
            self.unshare_edges(problem.batch.longest)

    def best_labels(self, const int64_t[::1] indptr, const int32_t[::1] ids,
                    const double[::1] values):
        """Those of the tokens with these attributes, or None if no labelling has a finite score."""
        cdef index t
        if not self.decode(indptr, ids, values):
            return None
        return [self.labels[self.path[t]] for t in range(self.length)]

    def best_runs(self, const int64_t[::1] indptr, const int32_t[::1] ids, const double[::1] values,
                  const unsigned char[::1] inside, const double[:, ::1] allowed):
        """The spans among those labels, as (first, stop, first label, probability)."""
        cdef index t
        if not self.decode(indptr, ids, values):
            return None
        weigh_runs(self, self.path, &inside[0], allowed, self.stops, self.probabilities)
        return [
            (t, self.stops[t], self.path[t], self.probabilities[t])
            for t in range(self.length)
            if self.stops[t]
        ]

    cdef bint decode(self, const int64_t[::1] indptr, const int32_t[::1] ids,
                     const double[::1] values) except -1:
        """Fill `path`, and say whether its score is finite."""
        cdef index length = indptr.shape[0] - 1
        self.token_table = table_of(self.tokens, length, indptr, ids, values)
        if not self.shared:
            self.edge_table = table_of(self.edges_term, length, indptr, ids, values)
        self.first, self.maximising = 0, True
        self.begin(length)
        self.write_unary()
        if not fabs(self.max_forward()) < INFINITY:
            return False
        self.trace_back(self.path, length, NULL)
        return True


cdef Table table_of(Placement term, index n_tokens, const int64_t[::1] indptr,
                    const int32_t[::1] ids, const double[::1] values):
    cdef Table table = Table.__new__(Table)
    if not term.has_attributes:
        indptr = None
    table.fill(term, n_tokens, indptr, ids, values, None)
    return table
