# Scores from weights, and the loss with its gradient, in one pass over each sequence.
#
#   -log p(y | x) = log Z_free - log Z_clamped
#
# The clamped chain allows only the given labels, and its marginals are the observed counts. The
# free half is a second chain or, in a locally normalised model, a normaliser for each step.
#
# Needs simd/rows.pxi, sparse.pxi, batch.pxi, table.pxi and tie.pxi.

cpdef enum Half:
    CLAMPED = 1
    FREE = 2
    BOTH = 3


cdef inline double normalised(double score, double normaliser) noexcept nogil:
    if normaliser == -INFINITY:  # no step is allowed from here, so no path may come here
        return -INFINITY
    return score - normaliser


cdef class ModelBatch(Batch):
    """A model whose states tell their labels.

    `problem` holds the arguments (see `model.chain.scoring.Problem`). The constant rows of the token
    table are the bias, the start scores and the end scores. Its columns are the states, unless
    there is a `tie`.
    """

    cdef Table token_table, edge_table
    cdef TokenTie tie
    cdef const double[::1] weights
    cdef const int32_t[::1] targets     # a row of `allowed` for each token
    cdef const double[:, ::1] allowed   # 0 or -inf for each label; row k allows label k alone
    cdef double[:, ::1] extra           # scores to add, from the token `extra_first` on
    cdef index extra_first
    cdef bint local, independent, has_targets, has_extra
    cdef double margin, factor, rounder
    cdef double* raw                    # (length, width): the token scores
    cdef double* expected               # (length, width)
    cdef double* by_column              # with a tie: the token scores before it, or their gradient
    cdef double* total                  # the gradient
    cdef public object gradient         # kernels that run one after another can share it

    def __init__(self, problem):
        cdef Table edges = problem.tables["edges"]
        batch = problem.batch
        Batch.__init__(self, batch.offsets, batch.longest, problem.n_states,
                       edges.n_rows + edges.n_singles == 0)
        self.token_table, self.edge_table = problem.tables["tokens"], edges
        self.weights, self.local = problem.weights, problem.local
        self.margin = problem.margin
        self.independent = problem.independent
        self.has_targets = problem.targets is not None and problem.clamps
        self.targets, self.allowed = problem.targets, problem.allowed
        self.raw = self.allocate(2 * batch.longest * self.width)
        self.expected = self.raw + <index>batch.longest * self.width
        self.tie = problem.tie
        if self.tie is not None:
            self.by_column = self.allocate(batch.longest * self.token_table.width)
        if self.shared:
            self.fixed_edges = &self.weights[edges.constant]
            if problem.listed is not None:
                self.sparse = SparseEdges(problem.listed, self.n_states)

    def add_scores(self, double[:, ::1] extra, index first):
        """Add these to the token scores. `loss` replaces them by their gradient."""
        self.extra, self.extra_first, self.has_extra = extra, first, True

    cdef void write_edges(self, index t, double* out) noexcept nogil:
        self.edge_table.gather(&self.weights[0], self.first + t, 0, self.area, out)

    cdef void take_pairs(self, index t, const double* pairs) noexcept nogil:
        if self.sparse is None:
            self.edge_table.scatter(self.total, self.first + t, 0, self.area, pairs, self.factor,
                                    self.rounder)
        else:
            self.sparse.add_gradient(self.factor, self.rounder)

    cdef void settle_listed(self) noexcept nogil:
        if self.sparse is not None:
            self.sparse.shared.settle(self.total + self.edge_table.constant)
            self.sparse.own.settle(self.total + self.edge_table.constant)

    cdef void write_unary(self) noexcept nogil:
        self.score_tokens()
        self.observe(self.has_targets)

    cdef void score_tokens(self) noexcept nogil:
        """Fill `raw`."""
        if self.length == 0:
            return
        if self.tie is None:
            self.score_columns(self.raw)
        else:
            self.score_columns(self.by_column)
            self.tie.apply(self.by_column, self.length, self.raw)
        if self.margin:
            self.add_margin()

    cdef void score_columns(self, double* out) noexcept nogil:
        cdef index width = self.token_table.width
        cdef const double* bias = &self.weights[self.token_table.constant]
        self.token_table.gather_tokens(&self.weights[0], self.first, self.length, out)
        if self.has_extra:
            row_add(out, out, &self.extra[self.first - self.extra_first, 0], 1, self.length * width)
        add_to_ends(out, self.length, bias + width, bias + 2 * width, width)

    cdef void add_margin(self) noexcept nogil:
        """Give every wrong label a head start."""
        cdef index t, j
        cdef const double* mask
        cdef double* raw
        cdef double margin = self.margin
        for t in range(self.length):
            raw, mask = self.raw + t * self.width, self.mask_at(t)
            for j in range(self.n_states):
                raw[j] += 0 if mask[j] == 0 else margin

    cdef inline const double* mask_at(self, index t) noexcept nogil:
        """0 for each label that is allowed at t, and -inf for any other."""
        return &self.allowed[self.targets[self.first + t], 0]

    cdef void observe(self, bint clamped) noexcept nogil:
        """Fill `unary` for the clamped chain or the free one."""
        self.add_evidence(clamped)
        if self.local and self.length > 0:
            self.charge_normalisers()

    cdef void charge_normalisers(self) noexcept nogil:
        # log p(j | i) = raw[t, j] + edge_t[i, j] - L_t(i), and L_t(i) can be charged to i at t - 1.
        # The first step has no state before it, so all the states at 0 pay for it.
        cdef index t, i
        cdef double* before
        cdef double first_normaliser = self.step(0, 0)
        for i in range(self.n_states):
            self.unary[i] = normalised(self.unary[i], first_normaliser)
        for t in range(1, self.length):
            before = self.unary + (t - 1) * self.width
            for i in range(self.n_states):
                if before[i] > -INFINITY:
                    before[i] = normalised(before[i], self.step(t, i))

    cdef void add_evidence(self, bint clamped) noexcept nogil:
        cdef index t, width = self.width
        if clamped:
            for t in range(self.length):
                row_add(self.unary + t * width, self.raw + t * width, self.mask_at(t), 1, width)
        else:
            memcpy(self.unary, self.raw, self.length * width * sizeof(double))

    cdef double step(self, index t, index previous) noexcept nogil:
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
        cdef bint has_frozen = frozen is not None
        cdef double* saved = NULL
        self.prepare_gradient(rounder)
        with nogil:
            self.forget_edges(1)
            for sequence in range(start, stop):
                self.select(sequence)
                self.score_tokens()
                if has_frozen:
                    saved = &frozen[0, 0] + self.first * self.width
                if self.length == 0:
                    losses[sequence] = 0
                else:
                    losses[sequence] = self.add_sequence(halves, sample_weight[sequence], saved)
            self.settle_listed()

    cdef object prepare_gradient(self, double rounder):
        if self.gradient is None:
            self.gradient = aligned_zeros(self.weights.shape[0])
        cdef double[::1] gradient = self.gradient
        self.total, self.rounder, self.maximising = &gradient[0], rounder, False
        return self.gradient

    cdef double sequence_loss(self, Half halves, double weight, double* frozen) noexcept nogil:
        """The loss of the sequence that has just been scored. Its gradient is added to `total`."""
        cdef double loss = self.add_sequence(halves, weight, frozen)
        self.settle_listed()
        return loss

    cdef double add_sequence(self, Half halves, double weight, double* frozen) noexcept nogil:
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
        if halves == FREE:  # otherwise the clamped chain has included them
            loss += normalisers
        return loss

    cdef void count_tokens(self, const double* residuals) noexcept nogil:
        """The transpose of `score_tokens`."""
        if self.tie is None:
            self.count_columns(residuals)
        else:
            self.tie.apply_transpose(residuals, self.length, self.by_column)
            self.count_columns(self.by_column)

    cdef void count_columns(self, const double* residuals) noexcept nogil:
        """The transpose of `score_columns`."""
        cdef index width = self.token_table.width
        cdef const double* last = residuals + (self.length - 1) * width
        cdef double* bias = self.total + self.token_table.constant
        self.token_table.scatter_tokens(self.total, self.first, self.length, residuals, self.factor,
                                        self.rounder)
        if self.has_extra:
            row_scale(&self.extra[self.first - self.extra_first, 0], residuals, self.factor,
                      self.length * width)
        row_add_on_grid(bias + width, residuals, self.factor, self.rounder, width)
        row_add_on_grid(bias + 2 * width, last, self.factor, self.rounder, width)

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
