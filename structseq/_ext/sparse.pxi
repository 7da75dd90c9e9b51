# Products with a matrix of edge scores of which only a few are listed.
#
# The other edges into a state all score 0 if that state is *open*, and are all forbidden if not.
# So exp(edges) is a matrix with equal rows plus a sparse one, and a step of a recursion costs one
# sum and the listed edges.

# A listed edge that scores below 0 takes back what the sum gave. If less than this share is left,
# too many digits are lost, and the caller must use the whole matrix.
cdef double CANCELLED = 1e-4


cdef class SparseEdges(Scratch):
    """Edge e leads from `previous[e]` to `current[e]`. See `model.edges.ListedEdges`."""

    cdef const int32_t[::1] previous, current
    cdef const double[::1] is_open  # 1 or 0 for each state
    cdef const double* scores       # the whole matrix, (n_states, width)
    cdef index n_states, width, n_edges
    cdef double shift               # the highest score
    cdef double* listed             # the score of each edge
    cdef double* factors            # exp(listed - shift)
    cdef double* unlisted           # exp(0 - shift) for each open state, and 0 for the others
    cdef double* excess             # factors, less the unlisted factor of the same state
    cdef double* pair_sums          # what `backward` has added up for each edge
    cdef double* remaining          # a row
    cdef index* unsettled           # states

    def __init__(self, edges, index n_states):
        self.previous, self.current, self.is_open = edges.previous, edges.current, edges.is_open
        self.n_states, self.width, self.n_edges = n_states, padded(n_states), len(edges.previous)
        cdef index size = padded(self.n_edges)
        self.listed, self.factors = self.allocate(size), self.allocate(size)
        self.excess, self.pair_sums = self.allocate(size), self.allocate(size)
        self.unlisted, self.remaining = self.allocate(self.width), self.allocate(self.width)
        self.unsettled = <index*>self.allocate(n_states)

    cdef inline index cell(self, index e) noexcept nogil:
        return self.previous[e] * self.width + self.current[e]

    cdef void read(self, const double* scores) noexcept nogil:
        cdef index e, j, size = padded(self.n_edges)
        self.scores = scores
        row_fill(self.listed, -INFINITY, size)
        for e in range(self.n_edges):
            self.listed[e] = scores[self.cell(e)]
        self.shift = max(row_max(self.listed, size), 0.0)
        row_exp(self.factors, self.listed, self.shift, size)
        row_fill(self.unlisted, 0, self.width)
        for j in range(self.n_states):
            self.unlisted[j] = self.is_open[j]
        row_scale(self.unlisted, self.unlisted, exp(-self.shift), self.width)
        for e in range(self.n_edges):
            self.excess[e] = self.factors[e] - self.unlisted[self.current[e]]

    cdef bint forward(self, const double* alpha, double total, double* out) noexcept nogil:
        """out = alpha @ exp(edges - shift), where alpha sums to `total`. False if it cancels."""
        cdef const int32_t* previous = &self.previous[0]
        cdef const int32_t* current = &self.current[0]
        cdef index e, j
        row_scale(out, self.unlisted, total, self.width)
        for e in range(self.n_edges):
            out[current[e]] += self.excess[e] * alpha[previous[e]]
        for j in range(self.n_states):
            if out[j] < CANCELLED * total * self.unlisted[j]:
                return False
        return True

    cdef bint backward(self, const double* ahead, const double* alpha, double* out) noexcept nogil:
        """out = exp(edges - shift) @ ahead. False if it cancels.

        It also adds alpha[i] * ahead[j] to the `pair_sums` of each edge from i to j.
        """
        cdef const int32_t* previous = &self.previous[0]
        cdef const int32_t* current = &self.current[0]
        cdef double value, common = row_multiply(out, self.unlisted, ahead, 1, self.width)
        cdef index e, i
        row_fill(out, common, self.width)
        for e in range(self.n_edges):
            i, value = previous[e], ahead[current[e]]
            out[i] += self.excess[e] * value
            self.pair_sums[e] += alpha[i] * value
        for i in range(self.n_states):
            if out[i] < CANCELLED * common:
                return False
        return True

    cdef void clear_pairs(self) noexcept nogil:
        row_fill(self.pair_sums, 0, padded(self.n_edges))

    cdef void write_pairs(self, double* pairs) noexcept nogil:
        """Write the summed marginals of the listed edges into a matrix, and leave its other cells."""
        cdef index e
        for e in range(self.n_edges):
            pairs[self.cell(e)] = self.pair_sums[e] * self.factors[e]

    cdef void best(self, const double* alpha, double* out) noexcept nogil:
        """out[j] = max_i (alpha[i] + edges[i, j])"""
        cdef index e, j
        row_fill(out, -INFINITY, self.width)
        for e in range(self.n_edges):
            j = self.current[e]
            out[j] = max(out[j], alpha[self.previous[e]] + self.listed[e])
        self.best_unlisted(alpha, out)

    cdef void best_unlisted(self, const double* alpha, double* out) noexcept nogil:
        # Take the sources from the best down. An unlisted edge brings at most its source's alpha,
        # so an open state is settled once it has as much as the source in hand.
        cdef index k, j, source, n_before, n_unsettled = 0
        for j in range(self.n_states):
            if self.is_open[j]:
                self.unsettled[n_unsettled] = j
                n_unsettled += 1
        memcpy(self.remaining, alpha, self.width * sizeof(double))
        while n_unsettled:
            source = argmax(self.remaining, self.n_states)
            if not self.remaining[source] > -INFINITY:
                return
            self.remaining[source] = -INFINITY
            n_before, n_unsettled = n_unsettled, 0
            for k in range(n_before):
                j = self.unsettled[k]
                out[j] = max(out[j], alpha[source] + self.scores[source * self.width + j])
                if out[j] < alpha[source]:
                    self.unsettled[n_unsettled] = j
                    n_unsettled += 1
