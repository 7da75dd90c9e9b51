# Label features on one label, or on two neighbours, need no sampling. Summed over its two values,
# a feature scores log(1 + exp(input)), and that is one more token or edge score of the chain.

from libc.math cimport log1p

cdef extern from "odds.h" nogil:
    double row_log_odds_sum(const double* a, const double* b, index width)
    void row_chances(double* out, const double* a, const double* b, index width)

cdef double MODERATE = 300  # the exponentials of two such numbers have a finite product


cdef inline double softplus(double x) noexcept nogil:
    return max(x, 0) + log1p(exp(-fabs(x)))


cdef class SummedExpert(FeatureExpert):
    """Window t ends at token t. It is scored one row at a time: for every label at one of its
    offsets, given the label at any other offset. That label and the drive are the *context*.
    """

    cdef index earlier, later   # the places of the two offsets; the same if there is only one
    cdef bint moderate_weights, moderate
    cdef double* odds           # exp of the label weights, laid out as they are
    cdef double* context        # the input that does not depend on the row's label
    cdef double* context_odds
    cdef double* slope          # the gradient in the context
    cdef double* window_slope   # and in the drive

    def __init__(self, **arguments):
        FeatureExpert.__init__(self, **arguments)
        self.earlier, self.later = np.argmin(self.offsets), np.argmax(self.offsets)
        self.odds = self.allocate(self.start_of(self.n_offsets, 0))
        self.context, self.context_odds = self.allocate(self.width), self.allocate(self.width)
        self.slope, self.window_slope = self.allocate(self.width), self.allocate(self.width)
        self.refresh()

    cdef void refresh(self) noexcept nogil:
        cdef index size = self.start_of(self.n_offsets, 0)
        self.moderate_weights = row_max(&self.weights[0], size) < MODERATE
        if self.moderate_weights:
            row_exp(self.odds, &self.weights[0], 0, size)

    cdef void set_context(self, index window, index j, index other) noexcept nogil:
        cdef index width = self.width
        memcpy(self.context, self.drive + window * width, width * sizeof(double))
        if self.n_offsets == 2:
            row_add(self.context, self.context, &self.weights[self.start_of(1 - j, other)], 1, width)
        self.moderate = self.moderate_weights and row_max(self.context, width) < MODERATE
        if self.moderate:
            row_exp(self.context_odds, self.context, 0, width)

    cdef void add_row(self, index window, index j, index other, double* out) noexcept nogil:
        """out[y] += the window's score with y at offset j, and the label `other` beside it."""
        cdef index y, i, start
        self.set_context(window, j, other)
        for y in range(self.n_labels):
            start = self.start_of(j, y)
            if self.moderate:
                out[y] += row_log_odds_sum(self.context_odds, self.odds + start, self.width)
            else:
                for i in range(self.width):
                    out[y] += softplus(self.context[i] + self.weights[start + i])

    cdef void count_row(self, index window, index j, index other, const double* residuals,
                        double factor, double rounder) noexcept nogil:
        """The transpose of `add_row`. The slope of softplus is the feature's chance."""
        cdef index y, start, width = self.width
        cdef bint has_context = False
        cdef double share
        row_fill(self.slope, 0, width)
        for y in range(self.n_labels):
            share = factor * residuals[y]
            if ON_GRID(share, rounder) == 0:
                continue
            if not has_context:
                self.set_context(window, j, other)
                has_context = True
            start = self.start_of(j, y)
            if self.moderate:
                row_chances(self.row, self.context_odds, self.odds + start, width)
            else:
                row_add(self.row, self.context, &self.weights[start], 1, width)
                row_sigmoid(self.row, width)
            row_add_on_grid(self.total + start, self.row, share, rounder, width)
            row_add(self.slope, self.slope, self.row, share, width)
        if self.n_offsets == 2:
            row_add_on_grid(self.total + self.start_of(1 - j, other), self.slope, 1, rounder, width)

    cdef void add_tokens(self, double* scores) noexcept nogil:
        """A window of two labels holds only one at each end of the sequence."""
        cdef index t, last = self.length - 1, width = self.label_width
        if self.n_offsets == 1:
            for t in range(self.length):
                self.add_row(t, 0, 0, scores + t * width)
        else:
            self.add_row(0, self.later, self.n_labels, scores)
            self.add_row(last + 1, self.earlier, self.n_labels + 1, scores + last * width)

    cdef void count_tokens(self, const double* residuals, double factor,
                           double rounder) noexcept nogil:
        cdef index t, last = self.length - 1, width = self.label_width
        if self.n_offsets == 1:
            for t in range(self.length):
                self.count_row(t, 0, 0, residuals + t * width, factor, rounder)
                self.count_drive(t, self.slope, 1, rounder)
        else:
            self.count_row(0, self.later, self.n_labels, residuals, factor, rounder)
            self.count_drive(0, self.slope, 1, rounder)
            self.count_row(last + 1, self.earlier, self.n_labels + 1, residuals + last * width,
                           factor, rounder)
            self.count_drive(last + 1, self.slope, 1, rounder)

    cdef void add_edges(self, index t, double* scores) noexcept nogil:
        cdef index previous
        if self.n_offsets == 2:
            for previous in range(self.n_labels):
                self.add_row(t, self.later, previous, scores + previous * self.label_width)

    cdef void count_edges(self, index t, const double* pairs, double factor,
                          double rounder) noexcept nogil:
        cdef index previous
        if self.n_offsets == 2:
            row_fill(self.window_slope, 0, self.width)
            for previous in range(self.n_labels):
                self.count_row(t, self.later, previous, pairs + previous * self.label_width, factor,
                               rounder)
                row_add(self.window_slope, self.window_slope, self.slope, 1, self.width)
            self.count_drive(t, self.window_slope, 1, rounder)


cdef class SummedBatch(ModelBatch):
    """A chain of labels, with the scores of some `SummedExpert`s added to its own."""

    cdef readonly list experts
    cdef void** members
    cdef index n_experts

    def __init__(self, problem, list experts):
        cdef SummedExpert expert
        ModelBatch.__init__(self, problem)
        self.experts, self.n_experts = experts, len(experts)
        self.members = <void**>self.allocate(len(experts))
        for number, expert in enumerate(experts):
            self.members[number] = <void*>expert
            if expert.n_offsets == 2:
                self.independent, self.sparse = False, None
                self.fixed_edges = NULL  # in a tuple it would be a void*, which C++ refuses
                if expert.tables and self.shared:
                    self.unshare_edges(problem.batch.longest)

    cdef unshare_edges(self, index longest):
        self.shared = self.sums_pairs = False
        self.edge_cache = Ring(self.edge_cache.size, longest)
        self.factor_cache = Ring(self.factor_cache.size, longest)

    def refresh(self):
        """The experts' weights may have changed."""
        cdef SummedExpert expert
        for expert in self.experts:
            expert.refresh()

    cdef void score_tokens(self) noexcept nogil:
        cdef index e
        ModelBatch.score_tokens(self)
        if self.length:
            for e in range(self.n_experts):
                (<SummedExpert>self.members[e]).observe(self.first, self.length, self.length)
                (<SummedExpert>self.members[e]).add_tokens(self.raw)

    cdef void count_tokens(self, const double* residuals) noexcept nogil:
        cdef index e
        ModelBatch.count_tokens(self, residuals)
        for e in range(self.n_experts):
            (<SummedExpert>self.members[e]).count_tokens(residuals, self.factor, self.rounder)

    cdef void write_edges(self, index t, double* out) noexcept nogil:
        cdef index e
        ModelBatch.write_edges(self, t, out)
        for e in range(self.n_experts):
            (<SummedExpert>self.members[e]).add_edges(t, out)

    cdef void take_pairs(self, index t, const double* pairs) noexcept nogil:
        cdef index e
        ModelBatch.take_pairs(self, t, pairs)
        for e in range(self.n_experts):
            (<SummedExpert>self.members[e]).count_edges(t, pairs, self.factor, self.rounder)
