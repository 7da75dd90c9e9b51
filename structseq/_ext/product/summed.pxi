# Label features need no sampling if a chain's edge tells all their labels: two, or three where the
# states remember the label before. Summed over its two values, a feature scores
# log(1 + exp(input)), and that is one more token or edge score of the chain.
#
# Needs simd/rows.pxi, chain/model.pxi and experts.pxi.

from libc.math cimport log1p

cdef extern from "product/odds.h" nogil:
    double row_log_odds_sum(const double* a, const double* b, index width)
    void row_chances(double* out, const double* a, const double* b, index width)

cdef double MODERATE = 300  # the exponentials of two such numbers have a finite product


cdef inline double softplus(double x) noexcept nogil:
    return max(x, 0) + log1p(exp(-fabs(x)))


cdef class SummedExpert(FeatureExpert):
    """Window t ends at token t. It is scored for one label after another at that place, given the
    `previous` label and the one `before` that. Those two and the drive are the *context*.
    """

    cdef const int32_t[::1] state_labels, labels_before
    cdef index n_states, state_width
    cdef index latest           # the place of the greatest offset
    cdef index start, end       # the labels of what lies outside the sequence
    cdef bint moderate_weights, moderate
    cdef double* odds           # exp of the label weights, laid out as they are
    cdef double* context        # the input that does not depend on the last label
    cdef double* context_odds
    cdef double* by_label       # a score, or its gradient, for each last label
    cdef double* slope          # the gradient in the context
    cdef double* window_slope   # and in the drive

    def __init__(self, **arguments):
        FeatureExpert.__init__(self, **arguments)
        self.latest, self.start, self.end = np.argmax(self.offsets), self.n_labels, self.n_labels + 1
        self.odds = self.allocate(self.start_of(self.n_offsets, 0))
        self.context, self.context_odds = self.allocate(self.width), self.allocate(self.width)
        self.by_label = self.allocate(self.end + 1)
        self.slope, self.window_slope = self.allocate(self.width), self.allocate(self.width)
        row_fill(self.window_slope, 0, self.width)
        self.refresh()

    cdef use_states(self, state_labels, labels_before):
        self.state_labels, self.labels_before = state_labels, labels_before
        self.n_states, self.state_width = len(state_labels), padded(len(state_labels))

    cdef void refresh(self) noexcept nogil:
        cdef index size = self.start_of(self.n_offsets, 0)
        self.moderate_weights = row_max(&self.weights[0], size) < MODERATE
        if self.moderate_weights:
            row_exp(self.odds, &self.weights[0], 0, size)

    cdef inline index start_in_context(self, index j, index before, index previous) noexcept nogil:
        return self.start_of(j, previous if self.offsets[j] == self.lead - 1 else before)

    cdef void set_context(self, index window, index before, index previous) noexcept nogil:
        cdef index j, width = self.width
        memcpy(self.context, self.drive + window * width, width * sizeof(double))
        if self.feedback:
            row_add(self.context, self.context, self.feedback + window * width, 1, width)
        for j in range(self.n_offsets):
            if j != self.latest:
                row_add(self.context, self.context,
                        &self.weights[self.start_in_context(j, before, previous)], 1, width)
        self.moderate = self.moderate_weights and row_max(self.context, width) < MODERATE
        if self.moderate:
            row_exp(self.context_odds, self.context, 0, width)

    cdef inline double score(self, index label) noexcept nogil:
        """That of the window whose context is set, if it ends in this label."""
        cdef index i, start = self.start_of(self.latest, label)
        cdef double total = 0
        if self.moderate:
            return row_log_odds_sum(self.context_odds, self.odds + start, self.width)
        for i in range(self.width):
            total += softplus(self.context[i] + self.weights[start + i])
        return total

    cdef void count_scores(self, index window, index before, index previous, double factor,
                           double rounder) noexcept nogil:
        """The transpose of `score`, for `by_label`. The slope of softplus is the feature's chance."""
        cdef index label, j, start, width = self.width
        cdef bint has_context = False
        cdef double share
        row_fill(self.slope, 0, width)
        for label in range(self.end + 1):
            share = factor * self.by_label[label]
            if ON_GRID(share, rounder) == 0:
                continue
            if not has_context:
                self.set_context(window, before, previous)
                has_context = True
            start = self.start_of(self.latest, label)
            if self.moderate:
                row_chances(self.row, self.context_odds, self.odds + start, width)
            else:
                row_add(self.row, self.context, &self.weights[start], 1, width)
                row_sigmoid(self.row, width)
            row_add_on_grid(self.total + start, self.row, share, rounder, width)
            row_add(self.slope, self.slope, self.row, share, width)
        for j in range(self.n_offsets):
            if j != self.latest:
                row_add_on_grid(self.total + self.start_in_context(j, before, previous), self.slope,
                                1, rounder, width)
        row_add(self.window_slope, self.window_slope, self.slope, 1, width)

    cdef void finish_window(self, index window, double rounder) noexcept nogil:
        """After `count_scores` has had each of its contexts."""
        self.count_drive(window, self.window_slope, 1, rounder)
        row_fill(self.window_slope, 0, self.width)

    cdef void add_row(self, index window, index before, index previous, double* out) noexcept nogil:
        """Add to each state the score of the window, if it ends in that state's label."""
        cdef index label, state
        self.set_context(window, before, previous)
        for label in range(self.n_labels):
            self.by_label[label] = self.score(label)
        for state in range(self.n_states):
            out[state] += self.by_label[self.state_labels[state]]

    cdef void count_row(self, index window, index before, index previous, const double* residuals,
                        double factor, double rounder) noexcept nogil:
        cdef index state
        memset(self.by_label, 0, (self.end + 1) * sizeof(double))
        for state in range(self.n_states):
            self.by_label[self.state_labels[state]] += residuals[state]
        self.count_scores(window, before, previous, factor, rounder)

    cdef inline (index, index) context_beyond(self, index window, index state) noexcept nogil:
        """`before` and `previous` in a window that overhangs the end, given the last state."""
        if window == self.length:
            return self.labels_before[state], self.state_labels[state]
        return self.state_labels[state], self.end

    cdef inline index n_token_windows(self) noexcept nogil:
        """The first windows hold one label of the sequence each. Edges take any others."""
        return 1 if self.overhang else self.length

    cdef void add_tokens(self, double* scores) noexcept nogil:
        cdef index window, state, before, previous
        cdef double* last = scores + (self.length - 1) * self.state_width
        for window in range(self.n_token_windows()):
            self.add_row(window, self.start, self.start, scores + window * self.state_width)
        for window in range(self.length, self.n_windows):
            for state in range(self.n_states):
                before, previous = self.context_beyond(window, state)
                self.set_context(window, before, previous)
                last[state] += self.score(self.end)

    cdef void count_tokens(self, const double* residuals, double factor,
                           double rounder) noexcept nogil:
        cdef index window, state, before, previous
        cdef const double* last = residuals + (self.length - 1) * self.state_width
        for window in range(self.n_token_windows()):
            self.count_row(window, self.start, self.start, residuals + window * self.state_width,
                           factor, rounder)
            self.finish_window(window, rounder)
        memset(self.by_label, 0, self.end * sizeof(double))
        for window in range(self.length, self.n_windows):
            for state in range(self.n_states):
                before, previous = self.context_beyond(window, state)
                self.by_label[self.end] = last[state]
                self.count_scores(window, before, previous, factor, rounder)
            self.finish_window(window, rounder)

    cdef void add_edges(self, index t, double* scores) noexcept nogil:
        cdef index state
        if self.overhang:
            for state in range(self.n_states):
                self.add_row(t, self.labels_before[state], self.state_labels[state],
                             scores + state * self.state_width)

    cdef void count_edges(self, index t, const double* pairs, double factor,
                          double rounder) noexcept nogil:
        cdef index state
        if self.overhang:
            for state in range(self.n_states):
                self.count_row(t, self.labels_before[state], self.state_labels[state],
                               pairs + state * self.state_width, factor, rounder)
            self.finish_window(t, rounder)


cdef class CollapsedExpert(SummedExpert):
    """Features of one label, with a layer above. They are drawn for that layer, but summed out
    when the labels are drawn: a draw of them would hold each label to what it was.
    """

    cdef void add_field(self, double* field) noexcept nogil:
        cdef index t, label
        for t in range(self.length):
            self.set_context(t, self.start, self.start)
            for label in range(self.n_labels):
                field[t * self.label_width + label] += self.score(label)


cdef class SummedBatch(ModelBatch):
    """A chain whose states tell their labels, with the scores of some `SummedExpert`s added.

    `labels_before` has the label that each state remembers, or else that of the sequence's start.
    """

    cdef readonly list experts
    cdef void** members
    cdef index n_experts

    def __init__(self, problem, list experts, state_labels, labels_before):
        cdef SummedExpert expert
        ModelBatch.__init__(self, problem)
        self.experts, self.n_experts = experts, len(experts)
        self.members = <void**>self.allocate(len(experts))
        for number, expert in enumerate(experts):
            self.members[number] = <void*>expert
            expert.use_states(state_labels, labels_before)
            if expert.overhang:
                self.independent, self.sparse = False, None
                self.fixed_edges = NULL  # in a tuple it would be a void*, which C++ refuses
                if expert.tables and self.shared:
                    self.unshare_edges(problem.batch.longest)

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
