# Products with a matrix of edge scores that is never written out.
#
# The states fall into groups. A *shared* edge leads from every state of a group to one state, and
# a state's *own* edge adds to that score, or stands where there is none. All else is forbidden.
#
#   many labels: one group, a shared 0 into each label, and own edges for the pairs that were seen
#   BIOES:       the tags that close a span share a 0 into each tag that opens one
#   order 2:     the states that end in one label share its transitions, and own edges are triples
#
# With order 2 and many labels, most shared edges are *free*: they have no weight, and no own edge
# adds to them. Those form a small matrix, of groups by labels, which vectors multiply quickly.
#
# So a step of a recursion costs the groups' sums and the listed edges, and not states^2.
#
# Needs simd/rows.pxi.

# An own edge that lowers a score takes back what its group gave. If less than this share is left,
# too many digits are lost, and that state's sum is worked out term by term.
cdef double CANCELLED = 1e-4
cdef double DEEPEST = -15  # a cut below this would cost a shared weight's gradient its digits too

cdef enum:
    STEPS = 32  # of a sequence that are transposed at a time


cdef class Lists(Scratch):
    """A sparse matrix, as a list for each row. See `model.chain.lists.Lists`. Its values start at 1."""

    cdef const int32_t[::1] owners, bounds, others, entries, starts, stops
    cdef double* values

    def __init__(self, lists):
        self.owners, self.bounds = lists.owners, lists.bounds
        self.others, self.entries = lists.others, lists.entries
        self.starts, self.stops = lists.starts, lists.stops
        self.values = self.allocate(padded(len(lists.entries)))
        row_fill(self.values, 1, padded(len(lists.entries)))

    cdef void add_products(self, const double* row, double* out) noexcept nogil:
        """out[owner] += value * row[other], for each entry."""
        if not self.owners.shape[0]:
            return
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


cdef class EdgeList(Scratch):
    """Edge e leads from `previous[e]` to `current[e]`. See `model.chain.edges.EdgeList`."""

    cdef const int32_t[::1] previous, current, cells
    cdef Lists arriving, leaving    # their values are the `excess`
    cdef index n_edges, size
    cdef double* scores
    cdef double* factors            # exp(scores - shift)
    cdef double* excess             # the factor, less that of any shared edge under it
    cdef double* pairs              # the sum over a sequence of the edge's marginals
    cdef double* gradient           # until `settle`

    def __init__(self, edges):
        self.previous, self.current, self.cells = edges.previous, edges.current, edges.cells
        self.arriving, self.leaving = Lists(edges.arriving), Lists(edges.leaving)
        self.n_edges, self.size = len(edges.cells), padded(len(edges.cells))
        self.scores = self.allocate(5 * self.size)
        row_fill(self.scores, 0, 5 * self.size)
        self.factors, self.excess = self.scores + self.size, self.scores + 2 * self.size
        self.pairs, self.gradient = self.scores + 3 * self.size, self.scores + 4 * self.size

    cdef void read(self, const double* weights) noexcept nogil:
        cdef index e
        row_fill(self.scores, -INFINITY, self.size)
        for e in range(self.n_edges):
            self.scores[e] = weights[self.cells[e]] if self.cells[e] >= 0 else 0

    cdef void exponentiate(self, double shift) noexcept nogil:
        row_exp(self.factors, self.scores, shift, self.size)
        memcpy(self.excess, self.factors, self.size * sizeof(double))

    cdef void list_excess(self) noexcept nogil:
        cdef index k
        for k in range(self.n_edges):
            self.arriving.values[k] = self.excess[self.arriving.entries[k]]
            self.leaving.values[k] = self.excess[self.leaving.entries[k]]

    cdef void write_scores(self, Lists lists, index owner, double* out) noexcept nogil:
        """Put the scores of the edges on one list at their other ends."""
        cdef index k
        for k in range(lists.starts[owner], lists.stops[owner]):
            out[lists.others[k]] = self.scores[lists.entries[k]]

    cdef void add_dots(self, const double* before, const double* after, index size) noexcept nogil:
        """pairs[e] += before[previous[e]] . after[current[e]], for rows of `size`."""
        cdef index e
        for e in range(self.n_edges):
            self.pairs[e] += row_dot(before + self.previous[e] * size,
                                     after + self.current[e] * size, size)

    cdef void settle(self, double* total) noexcept nogil:
        """Move the gradient into the whole one, where its cells lie far apart."""
        cdef index e
        for e in range(self.n_edges):
            if self.cells[e] >= 0:
                total[self.cells[e]] += self.gradient[e]
        row_fill(self.gradient, 0, self.size)


cdef class FreeEdges(Scratch):
    """Shared edges that score 0. See `model.chain.edges.FreeEdges`."""

    cdef const int32_t[::1] states, places
    cdef const double[:, ::1] scores, factors
    cdef index n_groups, width
    cdef double* row

    def __init__(self, edges):
        self.states, self.places, self.scores, self.factors = edges
        self.n_groups, self.width = edges.scores.shape
        self.row = self.allocate(self.width)

    cdef void forward(self, const double* by_group, double factor, double* out) noexcept nogil:
        cdef index k
        rows_mix(self.row, by_group, 1, &self.factors[0, 0], self.n_groups, self.width, False)
        for k in range(self.states.shape[0]):
            out[self.states[k]] += factor * self.row[k]

    cdef void backward(self, const double* ahead, double factor, double* by_group) noexcept nogil:
        cdef index k, group
        row_fill(self.row, 0, self.width)
        for k in range(self.states.shape[0]):
            self.row[k] = factor * ahead[self.states[k]]
        for group in range(self.n_groups):
            by_group[group] += row_dot(&self.factors[group, 0], self.row, self.width)

    cdef void best(self, const double* by_group, double* out) noexcept nogil:
        cdef index k
        rows_best(self.row, by_group, &self.scores[0, 0], self.n_groups, self.width)
        for k in range(self.states.shape[0]):
            out[self.states[k]] = max(out[self.states[k]], self.row[k])

    cdef void scores_into(self, index j, double* by_group) noexcept nogil:
        cdef index group
        if self.places[j] >= 0:
            for group in range(self.n_groups):
                by_group[group] = self.scores[group, self.places[j]]

    cdef void scores_from(self, index group, double* out) noexcept nogil:
        cdef index k
        for k in range(self.states.shape[0]):
            out[self.states[k]] = self.scores[group, k]


cdef class SparseEdges(Scratch):
    """See `model.chain.edges.ListedEdges`. The last group has the states that share no edge."""

    cdef EdgeList shared, own
    cdef FreeEdges free                 # or None
    cdef Lists members                  # of each group
    cdef const int32_t[::1] groups      # of each state
    cdef const int32_t[::1] under       # for each own edge, the shared one that it adds to, or -1
    cdef index n_states, width, n_groups
    cdef double shift                   # the highest score
    cdef bint is_deep                   # an own edge cuts a shared weight by more than DEEPEST
    cdef double* by_group
    cdef double* by_state               # a few steps of alpha, its groups' sums and ahead, transposed
    cdef double* given                  # a row
    cdef double* line                   # another
    cdef index* leaders                 # a state of each group
    cdef index* unsettled               # shared edges
    cdef index* covered                 # for each, the last round in which it was under a leader's
    cdef index n_rounds

    def __init__(self, edges, index n_states):
        self.shared, self.own = EdgeList(edges.shared), EdgeList(edges.own)
        self.free = None if edges.free is None else FreeEdges(edges.free)
        self.members, self.groups, self.under = Lists(edges.members), edges.groups, edges.under
        self.n_states, self.width = n_states, padded(n_states)
        self.n_groups = len(edges.members.starts)
        self.by_group = self.allocate(padded(self.n_groups))
        self.by_state = self.allocate((2 * n_states + self.n_groups) * STEPS)
        self.given, self.line = self.allocate(self.width), self.allocate(self.width)
        self.leaders = <index*>self.allocate(self.n_groups)
        self.unsettled = <index*>self.allocate(self.shared.size)
        self.covered = <index*>self.allocate(self.shared.size)
        memset(self.covered, 0, self.shared.size * sizeof(index))

    cdef void read(self, const double* weights) noexcept nogil:
        cdef index e, under
        cdef double* scores = self.own.scores
        cdef double* excess = self.own.excess
        self.shared.read(weights)
        self.own.read(weights)
        self.is_deep = False
        for e in range(self.own.n_edges):
            under = self.under[e]
            if under >= 0 and self.shared.cells[under] >= 0:
                self.is_deep |= self.own.scores[e] < DEEPEST
                scores[e] += self.shared.scores[under]
        self.shift = max(row_max(self.shared.scores, self.shared.size),
                         row_max(self.own.scores, self.own.size),
                         -1e308 if self.free is None else 0)
        self.shared.exponentiate(self.shift)
        self.own.exponentiate(self.shift)
        for e in range(self.own.n_edges):
            if self.under[e] >= 0:
                excess[e] -= self.shared.factors[self.under[e]]
        self.shared.list_excess()
        self.own.list_excess()

    cdef void scores_into(self, index j, double* out) noexcept nogil:
        """out[i] = edges[i, j]"""
        cdef index i
        row_fill(self.by_group, -INFINITY, padded(self.n_groups))
        if self.free is not None:
            self.free.scores_into(j, self.by_group)
        self.shared.write_scores(self.shared.arriving, j, self.by_group)
        row_fill(out + self.width - LANES, -INFINITY, LANES)
        for i in range(self.n_states):
            out[i] = self.by_group[self.groups[i]]
        self.own.write_scores(self.own.arriving, j, out)

    cdef void scores_from(self, index i, double* out) noexcept nogil:
        """out[j] = edges[i, j]"""
        row_fill(out, -INFINITY, self.width)
        if self.free is not None:
            self.free.scores_from(self.groups[i], out)
        self.shared.write_scores(self.shared.leaving, self.groups[i], out)
        self.own.write_scores(self.own.leaving, i, out)

    cdef inline double line_dot(self, const double* row) noexcept nogil:
        """exp(line - shift) . row"""
        row_exp(self.line, self.line, self.shift, self.width)
        return row_dot(self.line, row, self.width)

    cdef void forward(self, const double* alpha, double* out) noexcept nogil:
        """out = alpha @ exp(edges - shift)"""
        cdef index j
        row_fill(self.by_group, 0, padded(self.n_groups))
        self.members.add_products(alpha, self.by_group)
        row_fill(out, 0, self.width)
        self.shared.arriving.add_products(self.by_group, out)
        if self.free is not None:
            self.free.forward(self.by_group, exp(-self.shift), out)
        row_scale(self.given, out, CANCELLED, self.width)
        self.own.arriving.add_products(alpha, out)
        if self.falls_short(out):
            for j in range(self.n_states):
                if out[j] < self.given[j]:
                    self.scores_into(j, self.line)
                    out[j] = self.line_dot(alpha)

    cdef void backward(self, const double* ahead, double* out) noexcept nogil:
        """out = exp(edges - shift) @ ahead"""
        cdef index i
        row_fill(self.by_group, 0, padded(self.n_groups))
        self.shared.leaving.add_products(ahead, self.by_group)
        if self.free is not None:
            self.free.backward(ahead, exp(-self.shift), self.by_group)
        row_fill(out + self.width - LANES, 0, LANES)
        for i in range(self.n_states):
            out[i] = self.by_group[self.groups[i]]
        row_scale(self.given, out, CANCELLED, self.width)
        self.own.leaving.add_products(ahead, out)
        if self.falls_short(out):
            for i in range(self.n_states):
                if out[i] < self.given[i]:
                    self.scores_from(i, self.line)
                    out[i] = self.line_dot(ahead)

    cdef inline bint falls_short(self, const double* sums) noexcept nogil:
        """Whether any is below its entry in `given`."""
        row_add(self.line, self.given, sums, -1, self.width)
        return row_max(self.line, self.width) > 0

    cdef void sum_pairs(self, const double* alpha, const double* ahead,
                        index n_steps) noexcept nogil:
        """pairs[e] = factors[e] * sum_t alpha[t, previous[e]] * ahead[t, current[e]]

        Once a state's steps lie side by side, each sum is a product of whole vectors.
        """
        cdef double* before = self.by_state
        cdef double* after = before + self.n_states * STEPS
        cdef double* sums = after + self.n_states * STEPS
        cdef double* of_shared = self.shared.pairs
        cdef index e, i, first, count, size
        self.clear_pairs()
        for first from 0 <= first < n_steps by STEPS:
            count = min(<index>STEPS, n_steps - first)
            size = padded(count)
            self.transpose(alpha + first * self.width, count, before)
            self.transpose(ahead + first * self.width, count, after)
            row_fill(sums, 0, self.n_groups * size)
            for i in range(self.n_states):
                row_add(sums + self.groups[i] * size, sums + self.groups[i] * size,
                        before + i * size, 1, size)
            self.shared.add_dots(sums, after, size)
            self.own.add_dots(before, after, size)
        row_multiply(self.shared.pairs, self.shared.pairs, self.shared.factors, 1, self.shared.size)
        for e in range(self.own.n_edges):
            if self.under[e] >= 0:
                of_shared[self.under[e]] += self.own.excess[e] * self.own.pairs[e]
        row_multiply(self.own.pairs, self.own.pairs, self.own.factors, 1, self.own.size)

    cdef void transpose(self, const double* rows, index count, double* out) noexcept nogil:
        cdef index t, j, size = padded(count)
        for j in range(self.n_states):
            row_fill(out + (j + 1) * size - LANES, 0, LANES)
            for t in range(count):
                out[j * size + t] = rows[t * self.width + j]

    cdef void clear_pairs(self) noexcept nogil:
        row_fill(self.shared.pairs, 0, self.shared.size)
        row_fill(self.own.pairs, 0, self.own.size)

    cdef void pick_pairs(self, const double* matrix) noexcept nogil:
        """Take `pairs` from the whole matrix."""
        cdef index e, k, group, width = self.width
        cdef double* of_shared = self.shared.pairs
        self.clear_pairs()
        for e in range(self.own.n_edges):
            self.own.pairs[e] = matrix[self.own.previous[e] * width + self.own.current[e]]
        for e in range(self.shared.n_edges):
            group = self.shared.previous[e]
            for k in range(self.members.starts[group], self.members.stops[group]):
                of_shared[e] += matrix[self.members.others[k] * width + self.shared.current[e]]

    cdef void add_gradient(self, double factor, double rounder) noexcept nogil:
        row_add_on_grid(self.shared.gradient, self.shared.pairs, factor, rounder, self.shared.size)
        row_add_on_grid(self.own.gradient, self.own.pairs, factor, rounder, self.own.size)

    cdef void best(self, const double* alpha, double* out) noexcept nogil:
        """out[j] = max_i (alpha[i] + edges[i, j])"""
        cdef index e, j
        row_fill(out, -INFINITY, self.width)
        for e in range(self.own.n_edges):
            j = self.own.current[e]
            out[j] = max(out[j], alpha[self.own.previous[e]] + self.own.scores[e])
        self.best_shared(alpha, out)

    cdef void best_shared(self, const double* alpha, double* out) noexcept nogil:
        # Take each group's states from the best down. A shared edge is settled by the first that
        # has no own edge in its place, or once the leader could bring no more than there is.
        cdef index k, e, j, n_before, n_unsettled = self.shared.n_edges
        cdef double score
        for e in range(n_unsettled):
            self.unsettled[e] = e
        memcpy(self.line, alpha, self.width * sizeof(double))
        self.take_leaders()
        if self.free is not None:
            self.free.best(self.by_group, out)
        while n_unsettled:
            n_before, n_unsettled = n_unsettled, 0
            for k in range(n_before):
                e = self.unsettled[k]
                j = self.shared.current[e]
                score = self.by_group[self.shared.previous[e]] + self.shared.scores[e]
                if self.covered[e] != self.n_rounds:
                    out[j] = max(out[j], score)
                elif score > out[j]:
                    self.unsettled[n_unsettled] = e
                    n_unsettled += 1
            if n_unsettled:
                self.take_leaders()

    cdef void take_leaders(self) noexcept nogil:
        """Move each group's highest entry of `line` to `by_group`, and mark its own edges."""
        cdef index i, k, group, under
        self.n_rounds += 1
        row_fill(self.by_group, -INFINITY, padded(self.n_groups))
        for i in range(self.n_states):
            group = self.groups[i]
            if self.line[i] > self.by_group[group]:
                self.by_group[group], self.leaders[group] = self.line[i], i
        for group in range(self.n_groups):
            if self.by_group[group] > -INFINITY:
                i = self.leaders[group]
                self.line[i] = -INFINITY
                for k in range(self.own.leaving.starts[i], self.own.leaving.stops[i]):
                    under = self.under[self.own.leaving.entries[k]]
                    if under >= 0:
                        self.covered[under] = self.n_rounds
