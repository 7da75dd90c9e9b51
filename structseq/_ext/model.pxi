# Scores from weights, and the loss with its gradient, in one pass over each sequence.
#
#   -log p(y | x) = log Z_free - log Z_clamped
#
# The clamped chain allows only the given labels, and its marginals are the observed counts. The
# free half is a second chain or, in a locally normalised model, a normaliser for each step.

cpdef enum Half:
    CLAMPED = 1
    FREE = 2
    BOTH = 3


cdef class ModelBatch(Batch):
    """A model whose states are its labels.

    `problem` holds the arguments (see `model.scoring.Problem`). The constant rows of the token
    table are the bias, the start scores and the end scores.
    """

    cdef Table token_table, edge_table
    cdef const double[::1] weights
    cdef const int32_t[::1] targets     # a row of `allowed` for each token
    cdef const double[:, ::1] allowed   # 0 or -inf for each label; row k allows label k alone
    cdef double[:, ::1] extra           # scores to add, from the token `extra_first` on
    cdef index extra_first
    cdef bint local, independent, has_targets, has_extra
    cdef double margin, factor, rounder
    cdef double* raw                    # (length, width): the token scores
    cdef double* expected               # (length, width)
    cdef double* total                  # the gradient
    cdef public object gradient         # kernels that run one after another can share it

    def __init__(self, problem):
        cdef Table edges = problem.tables["edges"]
        batch = problem.batch
        Batch.__init__(self, batch.offsets, batch.longest, problem.n_states,
                       edges.n_rows + edges.n_singles == 0)
        self.token_table, self.edge_table = problem.tables["tokens"], edges
        self.weights, self.local, self.margin = problem.weights, problem.local, problem.margin
        self.independent, self.has_targets = problem.independent, problem.targets is not None
        self.targets, self.allowed = problem.targets, problem.allowed
        self.raw = self.allocate(2 * batch.longest * self.width)
        self.expected = self.raw + <index>batch.longest * self.width

    def add_scores(self, double[:, ::1] extra, index first):
        """Add these to the token scores. `loss` replaces them by their gradient."""
        self.extra, self.extra_first, self.has_extra = extra, first, True

    cdef void write_edges(self, index t, double* out) noexcept nogil:
        self.edge_table.gather(&self.weights[0], self.first + t, 0, self.area, out)

    cdef void take_pairs(self, index t, const double* pairs) noexcept nogil:
        self.edge_table.scatter(self.total, self.first + t, 0, self.area, pairs, self.factor,
                                self.rounder)

    cdef void write_unary(self) noexcept nogil:
        self.score_tokens()
        self.observe(self.has_targets)

    cdef void score_tokens(self) noexcept nogil:
        cdef index t, j, width = self.width
        cdef const double* start = &self.weights[self.token_table.constant + width]
        cdef const double* allowed
        cdef double* raw
        for t in range(self.length):
            raw = self.raw + t * width
            if t + 1 < self.length:
                self.token_table.prefetch(&self.weights[0], self.first + t + 1, width)
            if self.total:
                self.token_table.prefetch(self.total, self.first + t, width)
            self.token_table.gather(&self.weights[0], self.first + t, 0, width, raw)
            if self.has_extra:
                row_add(raw, raw, &self.extra[self.first + t - self.extra_first, 0], 1, width)
            if t == 0:
                row_add(raw, raw, start, 1, width)
            if t == self.length - 1:
                row_add(raw, raw, start + width, 1, width)
            if self.margin:  # every wrong label is given a head start
                allowed = &self.allowed[self.targets[self.first + t], 0]
                for j in range(self.n_states):
                    raw[j] += self.margin if allowed[j] else 0

    cdef void observe(self, bint clamped) noexcept nogil:
        """Fill `unary` for the clamped chain or the free one."""
        cdef index t, i, width = self.width
        cdef double normaliser
        self.add_evidence(clamped)
        # log p(j | i) = raw[t, j] + edge_t[i, j] - L_t(i), and L_t(i) can be charged to i at t - 1.
        for t in range(self.length if self.local else 0):
            if t == 0:
                normaliser = self.step(0, 0)
            for i in range(self.n_states):
                if t:
                    normaliser = self.step(t, i) if self.unary[(t - 1) * width + i] > -INFINITY else 0
                self.unary[max(t - 1, 0) * width + i] -= (
                    normaliser if normaliser > -INFINITY else INFINITY
                )

    cdef void add_evidence(self, bint clamped) noexcept nogil:
        cdef index t, width = self.width
        if not clamped:
            memcpy(self.unary, self.raw, self.length * width * sizeof(double))
        for t in range(self.length if clamped else 0):
            row_add(self.unary + t * width, self.raw + t * width,
                    &self.allowed[self.targets[self.first + t], 0], 1, width)

    cdef inline double step(self, index t, index previous) noexcept nogil:
        """Put p(state at t | previous) in `row`, and return its log normaliser L_t(previous)."""
        cdef index width = self.width
        if t == 0:
            return softmax(self.row, self.raw, width)
        self.edge_table.gather(&self.weights[0], self.first + t, previous * width, width, self.row)
        row_add(self.row, self.row, self.raw + t * width, 1, width)
        return softmax(self.row, self.row, width)

    cdef double count_steps(self) noexcept nogil:
        """The free half of a local model: sum_t sum_i posterior[t - 1, i] L_t(i), and its counts."""
        cdef index t, i, width = self.width
        cdef double share, total = self.step(0, 0)
        cdef double* expected
        memcpy(self.expected, self.row, width * sizeof(double))
        for t in range(1, self.length):
            expected = self.expected + t * width
            row_fill(expected, 0, width)
            for i in range(self.n_states):
                share = self.posterior[(t - 1) * width + i]
                if share > 0:
                    total += share * self.step(t, i)
                    row_add(expected, expected, self.row, share, width)
                    self.edge_table.scatter(self.total, self.first + t, i * width, width, self.row,
                                            self.factor * share, self.rounder)
        return total

    cdef double count_emissions(self, Half halves) noexcept nogil:
        """Add the gradient of any emissions, and return their share of `count_steps`."""
        return 0

    def loss(self, index start, index stop, Half halves, const double[::1] sample_weight,
             double rounder, double[::1] losses, double[:, ::1] frozen=None):
        """Write each sequence's loss, or half of it, and add its gradient to `gradient`.

        The clamped half alone saves its posterior in `frozen`. The free half alone, of a local
        model, reads it there, or else takes it from the labels.
        """
        cdef index sequence
        cdef double* saved = &frozen[0, 0] if frozen is not None else NULL
        self.prepare_gradient(rounder)
        with nogil:
            self.forget_edges(1)
            for sequence in range(start, stop):
                self.select(sequence)
                self.score_tokens()
                losses[sequence] = 0 if self.length == 0 else self.sequence_loss(
                    halves, sample_weight[sequence],
                    saved + self.first * self.width if saved else NULL,
                )

    cdef object prepare_gradient(self, double rounder):
        if self.gradient is None:
            self.gradient = aligned_zeros(self.weights.shape[0])
        cdef double[::1] gradient = self.gradient
        self.total, self.rounder, self.maximising = &gradient[0], rounder, False
        return self.gradient

    cdef double sequence_loss(self, Half halves, double weight, double* frozen) noexcept nogil:
        cdef index t, size = self.length * self.width
        cdef double loss = 0, normalisers = 0
        if halves & CLAMPED:
            self.observe(True)
            loss -= self.forward()
            if loss == INFINITY:
                return loss
            self.factor = -weight
            self.backward(self.posterior, True)
            if frozen:
                memcpy(frozen, self.posterior, size * sizeof(double))
        elif frozen:
            memcpy(self.posterior, frozen, size * sizeof(double))
        elif self.local:
            row_fill(self.posterior, 0, size)
            for t in range(self.length):
                self.posterior[t * self.width + self.targets[self.first + t]] = 1

        self.factor = weight
        if halves == CLAMPED:
            row_fill(self.expected, 0, size)
        elif self.local:
            normalisers = self.count_steps()
        else:
            self.observe(False)
            loss += self.forward()
            self.backward(self.expected, True)
        normalisers += self.count_emissions(halves)

        if halves & CLAMPED:
            row_add(self.expected, self.expected, self.posterior, -1, size)
        self.count_tokens(self.expected)
        return loss + normalisers if halves == FREE else loss  # the clamped chain includes them

    cdef void count_tokens(self, const double* residuals) noexcept nogil:
        """The transpose of `score_tokens`."""
        cdef index t, width = self.width
        cdef double* start = self.total + self.token_table.constant + width
        cdef const double* row
        for t in range(self.length):
            row = residuals + t * width
            self.token_table.scatter(self.total, self.first + t, 0, width, row, self.factor,
                                     self.rounder)
            if self.has_extra:
                row_scale(&self.extra[self.first + t - self.extra_first, 0], row, self.factor, width)
            if t == 0:
                row_add_on_grid(start, row, self.factor, self.rounder, width)
            if t == self.length - 1:
                row_add_on_grid(start + width, row, self.factor, self.rounder, width)

    cdef void add_field(self, const double* plain, const double* field) noexcept nogil:
        """Add a score for each token and label, in place of the last field."""
        row_add(self.raw, plain, field, 1, self.length * self.width)

    cdef bint draw_labels(self, bint clamped, const double* uniforms, int32_t* path) noexcept nogil:
        """Draw from the globally normalised model, if it allows anything. Takes two numbers a token."""
        cdef index t, width = self.width
        self.add_evidence(clamped)
        if self.independent:
            for t in range(self.length):
                softmax(self.posterior + t * width, self.unary + t * width, width)
                path[t] = draw(self.posterior + t * width, self.n_states, uniforms[t])
            return True
        if self.forward() == -INFINITY:
            return False
        self.sample_path(uniforms, path)
        return True
