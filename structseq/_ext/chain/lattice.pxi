# Inference on one sequence's scores. The lattice has never heard of features or models.
#
# A path scores sum_t unary[t, y_t] + edge_t[y_{t-1}, y_t]. Rows of scores are padded with -inf,
# and rows of probabilities with 0.
#
# Needs simd/rows.pxi and sparse.pxi.

# Underflow drops at most 1e-308 of the mass at a step. While every state that can be reached
# receives more than this share, nothing that was dropped can come to matter.
cdef double SAFE = 1e-130
cdef double LOW = 1e-40, HIGH = 1e3  # a row of alpha is rescaled when its sum leaves this range


cdef double least_in(const double* square, index n, index width) noexcept nogil:
    cdef index i, j
    cdef double least = INFINITY
    for i in range(n):
        for j in range(n):
            least = min(least, square[i * width + j])
    return least


cdef class Lattice(Scratch):
    """The recursions. A subclass supplies `unary` and `write_edges`, and may take the pairs."""

    cdef index n_states, width, area, length
    cdef bint shared            # every position has the same edges
    cdef bint sums_pairs        # `take_pairs` may be given one sum for the whole sequence
    cdef bint always_log_space, in_log_space, has_transpose, has_read_sparse
    cdef const double* fixed_edges  # the shared edges, if they are at hand without `write_edges`
    cdef SparseEdges sparse         # if not None, it takes the place of `edges` and `factors`
    cdef double* unary          # (length, width)
    cdef double least_factor    # of the shared exp(edges - shift), or 0 if that is not known
    cdef double* alpha          # (length, width): a multiple of p(y_t | scores up to t), or its log
    cdef double* potential      # (length, width): exp(unary), scaled as alpha was
    cdef double* pairs          # (n_states, width)
    cdef double* transpose      # of the shared exp(edges)
    cdef double* row
    cdef double* reached        # two rows: what the latest two steps brought to each state
    cdef Ring edge_cache, factor_cache

    def __init__(self, index n_states, index longest, bint shared, bint log_space=False):
        self.n_states, self.width = n_states, padded(n_states)
        self.area = n_states * self.width
        self.shared = self.sums_pairs = shared
        self.always_log_space = log_space
        cdef index size = longest * self.width
        self.unary = self.allocate(3 * size + 2 * self.area + 3 * self.width)
        self.alpha = self.unary + size
        self.potential = self.alpha + size
        self.pairs = self.potential + size
        self.transpose = self.pairs + self.area
        self.row = self.transpose + self.area
        self.reached = self.row + self.width
        self.edge_cache = Ring(self.area, 1 if shared else longest)
        self.factor_cache = Ring(self.area + LANES, 1 if shared else longest)

    cdef void write_edges(self, index t, double* out) noexcept nogil:
        """Write the scores of the edges into position t, as [previous, current]."""

    cdef void take_pairs(self, index t, const double* pairs) noexcept nogil:
        """Receive p(y_{t-1}, y_t) from the backward pass; or, with sparse edges, their `pairs`."""

    cdef void begin(self, index length) noexcept nogil:
        self.length = length
        if not self.shared:
            self.forget_edges(length)

    cdef void forget_edges(self, index length) noexcept nogil:
        self.edge_cache.clear(length)
        self.factor_cache.clear(length)
        self.has_transpose = self.has_read_sparse = False
        self.least_factor = 0

    cdef unshare_edges(self, index longest):
        """From now on, each position has edges of its own."""
        self.shared = self.sums_pairs = False
        self.fixed_edges = NULL
        self.edge_cache = Ring(self.edge_cache.size, longest)
        self.factor_cache = Ring(self.factor_cache.size, longest)

    cdef inline const double* edges(self, index t) noexcept nogil:
        cdef double* entry
        if self.fixed_edges:
            return self.fixed_edges
        if self.edge_cache.claim(0 if self.shared else t, &entry):
            self.write_edges(t, entry)
        return entry

    cdef inline const double* factors(self, index t) noexcept nogil:
        """exp(edges - shift), followed by the shift."""
        cdef double* entry
        if self.factor_cache.claim(0 if self.shared else t, &entry):
            self.write_factors(self.edges(t), entry)
        return entry

    cdef void write_factors(self, const double* edges, double* out) noexcept nogil:
        out[self.area] = max(row_max(edges, self.area), -1e308)
        row_exp(out, edges, out[self.area], self.area)
        if self.shared:
            self.least_factor = least_in(out, self.n_states, self.width)

    cdef inline bint uses_sparse(self) noexcept nogil:
        """Whether there are sparse edges. If so, they now hold the latest scores."""
        if self.sparse is None:
            return False
        if not self.has_read_sparse:
            self.sparse.read(self.edges(1))
            self.has_read_sparse = True
        return True

    cdef double forward(self) noexcept nogil:
        """Fill alpha and return log Z, which is -inf if every path is forbidden."""
        cdef double log_z = 0
        self.in_log_space = self.always_log_space or not self.scaled_forward(&log_z)
        if self.in_log_space:
            return self.log_forward()
        return log_z

    cdef double log_forward(self) noexcept nogil:
        # The definition: alpha[t, j] = unary[t, j] + logsumexp_i(alpha[t-1, i] + edge_t[i, j]).
        # Each row is then normalised, so that precision does not decay along the sequence.
        cdef index t, j, width = self.width
        cdef double step, log_z = 0
        cdef double* alpha
        for t in range(self.length):
            alpha = self.alpha + t * width
            memcpy(alpha, self.unary + t * width, width * sizeof(double))
            if t > 0:
                for j in range(self.n_states):
                    self.arrivals(t, j)
                    alpha[j] += softmax(self.row, self.row, width)
            step = softmax(self.row, alpha, width)
            if step == -INFINITY:
                return step
            for j in range(self.n_states):
                alpha[j] -= step
            log_z += step
        return log_z

    cdef inline void edges_into(self, index t, index j) noexcept nogil:
        """row[i] = edge_t[i, j]"""
        if self.uses_sparse():
            self.sparse.scores_into(j, self.row)
            return
        cdef const double* edges = self.edges(t)
        cdef index i
        for i in range(self.n_states):
            self.row[i] = edges[i * self.width + j]
        for i in range(self.n_states, self.width):
            self.row[i] = -INFINITY

    cdef inline void arrivals(self, index t, index j) noexcept nogil:
        """row[i] = alpha[t-1, i] + edge_t[i, j], where alpha holds logs."""
        cdef const double* before = self.alpha + (t - 1) * self.width
        cdef index i
        self.edges_into(t, j)
        for i in range(self.n_states):
            self.row[i] += before[i]

    cdef inline void step_back(self, index t, index j) noexcept nogil:
        """After `forward`, make row[i] proportional to p(y_{t-1} = i | y_t = j)."""
        cdef const double* before = self.alpha + (t - 1) * self.width
        cdef const double* factors
        cdef index i
        if self.in_log_space:
            self.arrivals(t, j)
            softmax(self.row, self.row, self.width)
        elif self.uses_sparse():
            self.edges_into(t, j)
            row_exp(self.row, self.row, self.sparse.shift, self.width)
            row_multiply(self.row, self.row, before, 1, self.width)
        else:
            factors = self.factors(t) + j
            for i in range(self.n_states):
                self.row[i] = before[i] * factors[i * self.width]

    cdef bint scaled_forward(self, double* result) noexcept nogil:
        # alpha[t] = (alpha[t-1] @ exp(edge_t)) * exp(unary[t]). Now and then, and at the end, a row
        # is rescaled to sum to 1; the scales multiply to Z. Returns False as soon as that could
        # lose mass.
        cdef index t, width = self.width
        cdef double shift, total = 1, log_z = 0
        cdef double* alpha
        cdef double* potential
        cdef double* reached
        if self.uses_sparse() and self.sparse.is_deep:
            return False
        for t in range(self.length):
            shift = row_max(self.unary + t * width, width)
            row_subtract(self.potential + t * width, self.unary + t * width, shift, width)
            log_z += shift
        row_exp(self.potential, self.potential, 0, self.length * width)
        row_fill(self.reached, 1, width)
        for t in range(self.length):
            alpha, potential = self.alpha + t * width, self.potential + t * width
            reached = self.reached + (t & 1) * width
            if t > 0:
                log_z += self.step_forward(t, alpha - width, reached)
                if not total * self.least_factor >= SAFE:  # which every state receives at least
                    if row_least_allowed(reached, self.unary + t * width, width) < SAFE:
                        if not self.close_unreachable(t):
                            return False
            total = row_multiply(alpha, reached, potential, 1, width)
            if not LOW < total < HIGH or t == self.length - 1:
                if not total >= SAFE:
                    return False
                row_scale(alpha, alpha, 1 / total, width)
                row_scale(potential, potential, 1 / total, width)
                log_z, total = log_z + log(total), 1
        result[0] = log_z
        return True

    cdef inline double step_forward(self, index t, const double* before, double* out) noexcept nogil:
        """out = before @ exp(edge_t - shift). Returns the shift."""
        if self.uses_sparse():
            self.sparse.forward(before, out)
            return self.sparse.shift
        cdef const double* factors = self.factors(t)
        rows_mix(out, before, 1, factors, self.n_states, self.width, t & 1)
        return factors[self.area]

    cdef bint close_unreachable(self, index t) noexcept nogil:
        """Whether no allowed path leads to the states that received next to nothing."""
        cdef index i, j, width = self.width
        cdef const double* unary = self.unary + t * width
        cdef const double* before = self.reached + (t - 1) % 2 * width
        for j in range(self.n_states):
            if self.reached[t % 2 * width + j] < SAFE and unary[j] > -INFINITY:
                self.edges_into(t, j)
                for i in range(self.n_states):
                    if before[i] > 0 and unary[i - width] + self.row[i] > -INFINITY:
                        return False
                self.potential[t * width + j] = 0
        return True

    cdef void backward(self, double* marginals, bint with_pairs) noexcept nogil:
        """After `forward`, write p(y_t), and hand the pair marginals to `take_pairs`."""
        if self.length == 0:
            return
        if self.in_log_space:
            self.log_backward(marginals, with_pairs)
        else:
            self.scaled_backward(marginals, with_pairs)

    cdef void log_backward(self, double* marginals, bint with_pairs) noexcept nogil:
        # p(y_{t-1} = i, y_t = j) = p(y_t = j) softmax_i(alpha[t-1, i] + edge_t[i, j])
        cdef index t = self.length - 1, i, j, width = self.width
        cdef double* now
        softmax(marginals + t * width, self.alpha + t * width, width)
        row_fill(self.pairs, 0, self.area)
        for t in range(self.length - 1, 0, -1):
            now = marginals + t * width
            row_fill(now - width, 0, width)
            for j in range(self.n_states):
                self.arrivals(t, j)
                softmax(self.row, self.row, width)
                row_add(now - width, now - width, self.row, now[j], width)
                for i in range(self.n_states):
                    self.pairs[i * width + j] = self.row[i] * now[j]
            if with_pairs and self.sparse is not None:
                self.sparse.pick_pairs(self.pairs)
            if with_pairs:
                self.take_pairs(t, self.pairs)

    cdef void scaled_backward(self, double* marginals, bint with_pairs) noexcept nogil:
        # With ahead[t] = potential[t] * beta[t], which takes the place of potential[t]:
        #   beta[t-1] = exp(edge_t) @ ahead[t]
        #   p(y_{t-1} = i, y_t = j) = alpha[t-1, i] exp(edge_t[i, j]) ahead[t, j]
        cdef index t, i, width = self.width
        cdef bint summed = self.shared and (self.sums_pairs or not with_pairs)
        cdef double* beta = self.row
        cdef double* ahead
        cdef const double* factors
        row_fill(beta, 1, width)
        for t in range(self.length - 1, 0, -1):
            ahead = self.potential + t * width
            row_multiply(marginals + t * width, self.alpha + t * width, beta, 1, width)
            row_multiply(ahead, ahead, beta, 1, width)
            if summed:
                self.step_backward(t, ahead, beta)
                continue
            factors = self.factors(t)
            for i in range(self.n_states):
                beta[i] = row_multiply(self.pairs + i * width, factors + i * width, ahead,
                                       self.alpha[(t - 1) * width + i], width)
            if with_pairs:
                self.take_pairs(t, self.pairs)
        row_multiply(marginals, self.alpha, beta, 1, width)
        if summed and with_pairs and self.length > 1:
            self.sum_pairs()
            self.take_pairs(1, self.pairs)

    cdef inline void step_backward(self, index t, const double* ahead, double* out) noexcept nogil:
        """out = exp(edges - shift) @ ahead, for shared edges."""
        if self.uses_sparse():
            self.sparse.backward(ahead, out)
        else:
            rows_mix(out, ahead, 1, self.transposed_factors(), self.n_states, self.width, t & 1)

    cdef void sum_pairs(self) noexcept nogil:
        """Write sum_t p(y_{t-1}, y_t) in `pairs`: a matrix product, times exp(edges) once."""
        cdef const double* ahead = self.potential + self.width
        if self.uses_sparse():
            self.sparse.sum_pairs(self.alpha, ahead, self.length - 1)
        else:
            rows_outer(self.pairs, self.factors(1), self.alpha, ahead, self.n_states,
                       self.length - 1, self.width)

    cdef inline const double* transposed_factors(self) noexcept nogil:
        cdef index i, j, width = self.width
        cdef const double* factors
        if not self.has_transpose:
            factors = self.factors(1)
            row_fill(self.transpose, 0, self.area)
            for i in range(self.n_states):
                for j in range(self.n_states):
                    self.transpose[j * width + i] = factors[i * width + j]
            self.has_transpose = True
        return self.transpose

    cdef void sample_path(self, const double* uniforms, int32_t* path) noexcept nogil:
        """After `forward`, draw y_t from p(y_t | y_{t+1}), last position first."""
        cdef index t
        for t in range(self.length - 1, -1, -1):
            if t == self.length - 1:
                self.write_filtered(t, self.row)
            else:
                self.step_back(t + 1, path[t + 1])
            path[t] = draw(self.row, self.n_states, uniforms[t])

    cdef inline void write_filtered(self, index t, double* out) noexcept nogil:
        """After `forward`, out = p(y_t | the scores up to t)."""
        cdef const double* alpha = self.alpha + t * self.width
        if self.in_log_space:
            softmax(out, alpha, self.width)
        else:
            row_scale(out, alpha, 1 / row_sum(alpha, self.width), self.width)

    cdef double max_forward(self) noexcept nogil:
        """Viterbi's recursion, in alpha, with each row's maximum taken out. Returns the best."""
        cdef index t, width = self.width
        cdef double step, best = 0
        cdef double* alpha
        row_fill(self.row, 0, width)
        for t in range(self.length):
            alpha = self.alpha + t * width
            if t > 0:
                self.step_best(t, alpha - width, self.row)
            row_add(alpha, self.row, self.unary + t * width, 1, width)
            step = row_max(alpha, width)
            if step > -INFINITY:
                row_subtract(alpha, alpha, step, width)
            best += step
        return best

    cdef inline void step_best(self, index t, const double* before, double* out) noexcept nogil:
        """out[j] = max_i (before[i] + edge_t[i, j])"""
        if self.uses_sparse():
            self.sparse.best(before, out)
        else:
            rows_best(out, before, self.edges(t), self.n_states, self.width)

    cdef void trace_back(self, int32_t* path, index stop, double* regrets) noexcept nogil:
        """After `max_forward`, fill path[:stop] with the best way to reach path[stop:].

        regrets[t, i] is what the best such path loses if it must turn off to state i at t.
        """
        cdef index t, i, n = self.n_states
        for t in range(stop - 1, -1, -1):
            if t == self.length - 1:
                memcpy(self.row, self.alpha + t * self.width, n * sizeof(double))
            else:
                self.arrivals(t + 1, path[t + 1])
            path[t] = argmax(self.row, n)
            if regrets:
                for i in range(n):
                    regrets[t * n + i] = self.row[path[t]] - self.row[i]
                regrets[t * n + path[t]] = INFINITY

    cdef void max_backward(self, double* regrets, int32_t* before, int32_t* after) noexcept nogil:
        """After `max_forward`, fill three (length, n_states) arrays about the best path through
        each state at each position: what it loses against the best of all, and its neighbours."""
        # regrets[t-1, i] = min_j (regrets[t, j] + what it loses to reach j from i, and not the best)
        cdef index t = self.length - 1, i, j, here, n = self.n_states
        cdef double regret
        for j in range(n):
            regrets[t * n + j] = -self.alpha[t * self.width + j]
        for t in range(self.length - 1, 0, -1):
            for i in range(n):
                regrets[(t - 1) * n + i] = INFINITY
            for j in range(n):
                here = t * n + j
                if regrets[here] == INFINITY:
                    continue
                self.arrivals(t, j)
                before[here] = argmax(self.row, n)
                for i in range(n):
                    regret = regrets[here] + (self.row[before[here]] - self.row[i])
                    if regret < regrets[(t - 1) * n + i]:
                        regrets[(t - 1) * n + i], after[(t - 1) * n + i] = regret, j
