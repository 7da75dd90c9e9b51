# Products with a matrix of edge scores of which only a few are listed.
#
# The other edges into a state all score 0 if that state is *open*, and are all forbidden if not.
# So exp(edges) is a matrix with equal rows plus a sparse one, and a step of a recursion costs one
# sum and the listed edges.
#
# Needs simd/rows.pxi.

# A listed edge that scores below 0 takes back what the sum gave. If less than this share is left,
# too many digits are lost, and the caller must use the whole matrix.
cdef double CANCELLED = 1e-4

cdef enum:
    STEPS = 32  # of a sequence that are transposed at a time


cdef class Lists(Scratch):
    """A sparse matrix, as a list for each row. See `model.chain.lists.Lists`. Its values start at 1."""

    cdef const int32_t[::1] owners, bounds, others, entries
    cdef double* values

    def __init__(self, lists):
        self.owners, self.bounds = lists.owners, lists.bounds
        self.others, self.entries = lists.others, lists.entries
        self.values = self.allocate(padded(len(lists.entries)))
        row_fill(self.values, 1, padded(len(lists.entries)))

    cdef void add_products(self, const double* row, double* out) noexcept nogil:
        """out[owner] += value * row[other], for each entry."""
        cdef const int32_t* others = &self.others[0]
        cdef const double* values = self.values
        cdef index n, k, stop
        cdef double even, odd  # two sums, since each addition must wait for the one before
        for n in range(self.owners.shape[0]):
            k, stop = self.bounds[n], self.bounds[n + 1]
            even = odd = 0
            while k + 1 < stop:
                even += values[k] * row[others[k]]
                odd += values[k + 1] * row[others[k + 1]]
                k += 2
            if k < stop:
                even += values[k] * row[others[k]]
            out[self.owners[n]] += even + odd


cdef class SparseEdges(Scratch):
    """Edge e leads from `previous[e]` to `current[e]`. See `model.chain.edges.ListedEdges`."""

    cdef const int32_t[::1] previous, current
    cdef const double[::1] is_open  # 1 or 0 for each state
    cdef Lists arriving, leaving    # their values are `excess_of` each edge
    cdef const double* scores       # the whole matrix, (n_states, width)
    cdef index n_states, width, n_edges
    cdef double shift               # the highest score
    cdef double* listed             # the score of each edge
    cdef double* factors            # exp(listed - shift)
    cdef double* unlisted           # exp(0 - shift) for each open state, and 0 for the others
    cdef double* pairs              # for each edge, the sum over a sequence of its marginals
    cdef double* by_state           # (2, n_states, STEPS): a few rows of alpha and ahead, transposed
    cdef double* remaining          # a row
    cdef index* unsettled           # states

    def __init__(self, edges, index n_states):
        self.previous, self.current, self.is_open = edges.previous, edges.current, edges.is_open
        self.arriving, self.leaving = Lists(edges.arriving), Lists(edges.leaving)
        self.n_states, self.width, self.n_edges = n_states, padded(n_states), len(edges.previous)
        cdef index size = padded(self.n_edges)
        self.listed, self.factors = self.allocate(size), self.allocate(size)
        self.pairs, self.by_state = self.allocate(size), self.allocate(2 * n_states * STEPS)
        self.unlisted, self.remaining = self.allocate(self.width), self.allocate(self.width)
        self.unsettled = <index*>self.allocate(n_states)

    cdef inline index cell(self, index e) noexcept nogil:
        return self.previous[e] * self.width + self.current[e]

    cdef void read(self, const double* scores) noexcept nogil:
        cdef index e, k, j, size = padded(self.n_edges)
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
        for k in range(self.n_edges):
            self.arriving.values[k] = self.excess_of(self.arriving.entries[k])
            self.leaving.values[k] = self.excess_of(self.leaving.entries[k])

    cdef inline double excess_of(self, index e) noexcept nogil:
        """Its factor, less the one that it would have if it were not listed."""
        return self.factors[e] - self.unlisted[self.current[e]]

    cdef bint forward(self, const double* alpha, double total, double* out) noexcept nogil:
        """out = alpha @ exp(edges - shift), where alpha sums to `total`. False if it cancels."""
        cdef index j
        row_scale(out, self.unlisted, total, self.width)
        self.arriving.add_products(alpha, out)
        for j in range(self.n_states):
            if out[j] < CANCELLED * total * self.unlisted[j]:
                return False
        return True

    cdef bint backward(self, const double* ahead, double* out) noexcept nogil:
        """out = exp(edges - shift) @ ahead. False if it cancels."""
        cdef double common = row_multiply(out, self.unlisted, ahead, 1, self.width)
        cdef index i
        row_fill(out, common, self.width)
        self.leaving.add_products(ahead, out)
        for i in range(self.n_states):
            if out[i] < CANCELLED * common:
                return False
        return True

    cdef void sum_pairs(self, const double* alpha, const double* ahead,
                        index n_steps) noexcept nogil:
        """pairs[e] = factors[e] * sum_t alpha[t, previous[e]] * ahead[t, current[e]]

        Once a state's steps lie side by side, each sum is a product of whole vectors.
        """
        cdef double* before = self.by_state
        cdef double* after = self.by_state + self.n_states * STEPS
        cdef index e, first, count, size
        row_fill(self.pairs, 0, padded(self.n_edges))
        for first from 0 <= first < n_steps by STEPS:
            count = min(<index>STEPS, n_steps - first)
            size = padded(count)
            self.transpose(alpha + first * self.width, count, before)
            self.transpose(ahead + first * self.width, count, after)
            for e in range(self.n_edges):
                self.pairs[e] += row_dot(before + self.previous[e] * size,
                                         after + self.current[e] * size, size)
        row_multiply(self.pairs, self.pairs, self.factors, 1, padded(self.n_edges))

    cdef void transpose(self, const double* rows, index count, double* out) noexcept nogil:
        cdef index t, j, size = padded(count)
        for j in range(self.n_states):
            row_fill(out + (j + 1) * size - LANES, 0, LANES)
            for t in range(count):
                out[j * size + t] = rows[t * self.width + j]

    cdef void pick_pairs(self, const double* matrix) noexcept nogil:
        """Take `pairs` from the whole matrix."""
        cdef index e
        row_fill(self.pairs, 0, padded(self.n_edges))
        for e in range(self.n_edges):
            self.pairs[e] = matrix[self.cell(e)]

    cdef void best(self, const double* alpha, double* out) noexcept nogil:
        """out[j] = max_i (alpha[i] + edges[i, j])"""
        cdef index n, k
        cdef double most, score
        row_fill(out, -INFINITY, self.width)
        for n in range(self.arriving.owners.shape[0]):
            most = -INFINITY
            for k in range(self.arriving.bounds[n], self.arriving.bounds[n + 1]):
                score = self.listed[self.arriving.entries[k]]
                most = max(most, alpha[self.arriving.others[k]] + score)
            out[self.arriving.owners[n]] = most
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
