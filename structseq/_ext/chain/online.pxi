# Training a sequence at a time. Each step changes only the weights of that sequence's attributes.
#
# Needs simd/rows.pxi, lattice.pxi, table.pxi and tie.pxi.

from libc.math cimport sqrt


cpdef enum StepRule:
    PERCEPTRON
    PASSIVE_AGGRESSIVE
    AROW

cdef enum:
    MAX_PARTS = 3  # columns whose scores add up to a state's


cdef class Learner(Lattice):
    """A chain whose weights change between sequences. See `training.chain.learning.Problem`.

    The buffers hold whole rows, and so some cells that are no weight. Their rate is 0.
    """

    cdef Table token_table, edge_table
    cdef const int64_t[::1] offsets
    cdef const double[::1] sample_weight
    cdef const int32_t[::1] targets
    cdef const double[:, ::1] allowed           # 0 or -inf for each state
    cdef const double[:, ::1] closed            # likewise: a row for each state, any, first, last
    cdef const int32_t[:, ::1] token_columns    # (states, MAX_PARTS), or -1
    cdef const int32_t[:, ::1] edge_columns     # [previous, current]
    cdef double[::1] weights, rates, change
    cdef index first, token_width, edge_width
    cdef bint tied                              # the states are not the tables' own columns
    cdef bint targets_are_states                # so the labels allow just one path
    cdef double margin
    cdef double* raw                            # (length, width): the token scores
    cdef double* by_column                      # the same before the tie, if there is one
    cdef double* in_columns                     # scores or counts, in a table's own columns

    def __init__(self, problem):
        self.token_table, self.edge_table = problem.tables
        shared = self.edge_table.n_rows + self.edge_table.n_singles == 0
        Lattice.__init__(self, problem.n_states, problem.batch.longest, shared)
        self.offsets, self.sample_weight = problem.batch.offsets, problem.sample_weight
        self.targets, self.allowed, self.closed = problem.targets, problem.allowed, problem.closed
        self.token_columns, self.edge_columns = problem.token_columns, problem.edge_columns
        self.token_width, self.edge_width = problem.widths
        self.weights, self.rates = problem.weights, problem.rates
        self.change = aligned_zeros(len(problem.weights))
        self.tied, self.margin = problem.tied, problem.margin
        self.targets_are_states = not self.tied and len(problem.allowed) == self.n_states
        self.raw = self.allocate(problem.batch.longest * self.width)
        self.by_column = self.allocate(problem.batch.longest * self.token_width if self.tied else 0)
        self.in_columns = self.allocate(max(self.token_width, self.edge_width))

    cdef void load(self, index sequence) noexcept nogil:
        """Score a sequence's tokens with the weights as they now are."""
        cdef index t, n = self.n_states, width = self.width
        cdef const double* start = &self.weights[self.token_table.constant + self.token_width]
        cdef double* scores = self.by_column if self.tied else self.raw
        self.first = self.offsets[sequence]
        self.length = self.offsets[sequence + 1] - self.first
        if self.length == 0:
            return
        self.forget_edges(self.length)
        self.token_table.gather_tokens(&self.weights[0], self.first, self.length, scores)
        add_to_ends(scores, self.length, start, start + self.token_width, self.token_width)
        for t in range(self.length):
            if self.tied:
                self.add_parts(scores + t * self.token_width, self.raw + t * width)
            row_add(self.raw + t * width, self.raw + t * width, &self.closed[n, 0], 1, width)
        add_to_ends(self.raw, self.length, &self.closed[n + 1, 0], &self.closed[n + 2, 0], width)

    cdef void add_parts(self, const double* by_column, double* by_state) noexcept nogil:
        cdef index state, part
        row_fill(by_state, 0, self.width)
        for state in range(self.n_states):
            for part in range(MAX_PARTS):
                if self.token_columns[state, part] >= 0:
                    by_state[state] += by_column[self.token_columns[state, part]]

    cdef void look_ahead(self, const int64_t* coming) noexcept nogil:
        """Ask early for the attributes of the next sequence, and the bounds of the one after.

        The order is random, so the processor cannot foresee either.
        """
        cdef index k, start = self.offsets[coming[0]], stop = self.offsets[coming[0] + 1]
        cdef const int64_t* rows = self.token_table.row_bounds
        cdef const int64_t* singles = self.token_table.single_bounds
        # One request for each cache line, which holds 16 of these entries or 8 of the bounds.
        for k in range(rows[start], rows[stop], 16):
            PREFETCH(self.token_table.row_starts + k)
        for k in range(singles[start], singles[stop], 16):
            PREFETCH(self.token_table.single_slots + k)
            PREFETCH(self.token_table.single_cells + k)
        for k in range(self.offsets[coming[1]], self.offsets[coming[1] + 1] + 8, 8):
            PREFETCH(rows + k)
            PREFETCH(singles + k)

    cdef void write_edges(self, index t, double* out) noexcept nogil:
        cdef index i, j
        cdef double* scores = self.in_columns if self.tied else out
        self.edge_table.gather(&self.weights[0], self.first + t, 0, self.edge_width, scores)
        if self.tied:
            row_fill(out, 0, self.area)
            for i in range(self.n_states):
                for j in range(self.n_states):
                    out[i * self.width + j] = scores[self.edge_columns[i, j]]
        row_add(out, out, &self.closed[0, 0], 1, self.area)

    cdef inline const double* mask(self, index t) noexcept nogil:
        return &self.allowed[self.targets[self.first + t], 0]

    cdef void clamp(self) noexcept nogil:
        """Fill `unary` so that only the given labels are allowed."""
        cdef index t, width = self.width
        for t in range(self.length):
            row_add(self.unary + t * width, self.raw + t * width, self.mask(t), 1, width)

    cdef void release(self) noexcept nogil:
        """Fill `unary` so that any label is allowed, and the wrong ones lead by the margin."""
        cdef index t, state
        memcpy(self.unary, self.raw, self.length * self.width * sizeof(double))
        for t in range(self.length):
            if self.margin:
                for state in range(self.n_states):
                    if self.mask(t)[state] == -INFINITY:
                        self.unary[t * self.width + state] += self.margin


cdef class MistakeLearner(Learner):
    """Decode and, after a mistake, move the weights along d = counts(truth) - counts(guess).

    Every rule is w += step * rates * d. With gap = -w . d, norm = sum(rates * d^2), and h wrong
    labels in a sequence of weight s:

        perceptron           step = s
        passive-aggressive   step = min(s * limit, (gap + sqrt(h)) / (norm + damping / s))
        AROW                 step = (gap + h) / (norm + damping / s);  1 / rates += s * d^2 / damping

    `lags` sums each change times the number of its step, so that the mean of all the weights so
    far is w - lags / n_steps, although no step visits them all (Daume 2006).
    """

    cdef StepRule rule
    cdef double limit, damping
    cdef bint counts_errors, averages
    cdef double[::1] lags
    cdef int32_t* guess
    cdef int32_t* truth
    cdef int32_t* touched       # the slots at which `change` may not be 0; some are there twice
    cdef double* differences    # d at the first n_touched of them, once `collect` has run
    cdef index n_touched
    cdef public int64_t n_steps

    def __init__(self, problem, StepRule rule, double limit, double damping, bint counts_errors,
                 double[::1] lags):
        Learner.__init__(self, problem)
        self.rule, self.limit, self.damping = rule, limit, damping
        self.counts_errors = counts_errors
        self.lags, self.averages = lags, lags is not None
        # `allocate` counts in doubles, each of which has room for two integers.
        self.guess = <int32_t*>self.allocate(problem.batch.longest)
        self.truth = self.guess + <index>problem.batch.longest
        cdef index sequence, start, stop, n_terms, most = 0
        for sequence in range(self.offsets.shape[0] - 1):
            start, stop = self.offsets[sequence], self.offsets[sequence + 1]
            # A token counts its attributes and the bias, and a sequence the start and the end.
            n_terms = (n_attributes(self.token_table, start, stop) + stop - start + 2) * MAX_PARTS
            n_terms += n_attributes(self.edge_table, start, stop) + stop - start
            most = max(most, 2 * n_terms)  # of the truth and of the guess
        self.touched = <int32_t*>self.allocate(most // 2)
        self.differences = self.allocate(most)

    def learn(self, const int64_t[::1] order):
        """Take a step on each of these sequences, and return the sum of their losses."""
        cdef index k
        cdef double loss = 0
        with nogil:
            for k in range(order.shape[0]):
                if self.sample_weight[order[k]] > 0:
                    self.load(order[k])
                    if k + 2 < order.shape[0]:
                        self.look_ahead(&order[k + 1])
                    if self.length:
                        loss += self.step(self.sample_weight[order[k]])
                        self.n_steps += 1
        return loss

    cdef double step(self, double weight) noexcept nogil:
        cdef index t, k, n_wrong = 0
        cdef double gap = 0, norm = 0, loss
        self.release()
        self.max_forward()
        self.trace_back(self.guess, self.length, NULL)
        for t in range(self.length):
            if self.mask(t)[self.guess[t]] == -INFINITY:
                n_wrong += 1
                gap += self.margin
        if n_wrong == 0:
            return 0

        if self.targets_are_states:
            memcpy(self.truth, &self.targets[self.first], self.length * sizeof(int32_t))
        else:  # the best of the paths that the labels allow
            self.clamp()
            self.max_forward()
            self.trace_back(self.truth, self.length, NULL)
        self.count_differences()
        self.collect()
        if self.rule == PERCEPTRON:
            self.move(weight, weight)
            return weight * n_wrong / self.length

        for k in range(self.n_touched):
            gap -= self.weights[self.touched[k]] * self.differences[k]
            norm += self.rates[self.touched[k]] * self.differences[k] * self.differences[k]
        if self.rule == AROW:
            loss = gap + n_wrong
        else:
            loss = gap + (sqrt(n_wrong) if self.counts_errors else 1)
        if norm > 0:  # or else no weight tells the two paths apart
            self.move(min(weight * self.limit, loss / (norm + self.damping / weight)), weight)
        return weight * loss

    cdef void count_differences(self) noexcept nogil:
        """Add d to `change`. Wherever the two paths agree, their counts cancel."""
        cdef index t
        cdef const int32_t* truth = self.truth
        cdef const int32_t* guess = self.guess
        self.n_touched = 0
        for t in range(self.length):
            if truth[t] != guess[t]:
                self.count_state(t, truth[t], 1)
                self.count_state(t, guess[t], -1)
            if t > 0 and (truth[t] != guess[t] or truth[t - 1] != guess[t - 1]):
                self.count(self.edge_table, t, self.edge_columns[truth[t - 1], truth[t]], 1)
                self.count(self.edge_table, t, self.edge_columns[guess[t - 1], guess[t]], -1)

    cdef void count_state(self, index t, index state, double sign) noexcept nogil:
        cdef index part, column, start = self.token_table.constant + self.token_width
        for part in range(MAX_PARTS):
            column = self.token_columns[state, part]
            if column >= 0:
                self.count(self.token_table, t, column, sign)
                if t == 0:
                    self.touch(start + column, sign)
                if t == self.length - 1:
                    self.touch(start + self.token_width + column, sign)

    cdef void count(self, Table table, index t, index column, double sign) noexcept nogil:
        cdef index k, token = self.first + t
        self.touch(table.constant + column, sign)
        for k in range(table.row_bounds[token], table.row_bounds[token + 1]):
            self.touch(table.row_starts[k] + column,
                       sign * table.row_values[k] if table.valued else sign)
        for k in range(table.single_bounds[token], table.single_bounds[token + 1]):
            if table.single_cells[k] == table.cell(token, column):
                self.touch(table.single_slots[k], sign * table.single_value(k))

    cdef inline void touch(self, index slot, double amount) noexcept nogil:
        self.change[slot] += amount
        self.touched[self.n_touched] = <int32_t>slot
        self.n_touched += 1

    cdef void collect(self) noexcept nogil:
        """Move d from `change` to `differences`, and keep only the slots of weights, once each."""
        cdef index k, slot, n_kept = 0
        for k in range(self.n_touched):
            slot = self.touched[k]
            self.touched[n_kept], self.differences[n_kept] = <int32_t>slot, self.change[slot]
            # An `if` here would often be guessed wrong. A slot that comes again finds 0.
            n_kept += (self.change[slot] != 0) & (self.rates[slot] > 0)
            self.change[slot] = 0
        self.n_touched = n_kept

    cdef void move(self, double step, double weight) noexcept nogil:
        cdef index k, slot
        cdef double d, amount
        for k in range(self.n_touched):
            slot, d = self.touched[k], self.differences[k]
            amount = step * self.rates[slot] * d
            self.weights[slot] += amount
            if self.averages:
                self.lags[slot] += self.n_steps * amount
            if self.rule == AROW:
                self.rates[slot] = 1 / (1 / self.rates[slot] + weight * d * d / self.damping)


cdef inline index n_attributes(Table table, index start, index stop) noexcept:
    """At least as many as these tokens have."""
    return (table.row_bounds[stop] - table.row_bounds[start]
            + table.single_bounds[stop] - table.single_bounds[start])


cdef class GradientLearner(Learner):
    """Stochastic gradient descent on -log p(y | x) + c2 * sum(w^2).

    Each weight's steps shrink with the sum of its squared gradients (AdaGrad: Duchi, Hazan and
    Singer 2011), so a rare or new attribute learns fast. A weight pays for its penalty in equal
    parts, one at each occurrence of its attribute, so no step visits the others. With
    decays = 2 * c2 / occurrences, and step = eta / sqrt(1 + squares):

        w = (w - step * gradient) / (1 + step * decays)
    """

    cdef double[::1] squares, decays
    cdef double* expected   # (length, width): the marginals of the free chain
    cdef double* observed   # and of the clamped one
    cdef double factor      # on the pair marginals that `backward` hands to `take_pairs`

    def __init__(self, problem, double[::1] squares not None, double[::1] decays not None):
        Learner.__init__(self, problem)
        self.squares, self.decays = squares, decays
        self.expected = self.allocate(problem.batch.longest * self.width)
        self.observed = self.allocate(problem.batch.longest * self.width)

    def learn(self, const int64_t[::1] order, double eta):
        """Take a step on each of these sequences, and return the sum of their losses."""
        cdef index k, t
        cdef double weight, loss = 0
        with nogil:
            for k in range(order.shape[0]):
                weight = self.sample_weight[order[k]]
                self.load(order[k])
                if self.length and weight > 0:
                    loss += weight * self.add_gradient(weight)
                # The rows that every sequence uses: the bias, the start, the end and the edges.
                self.descend(self.token_table.constant, 3 * self.token_width, eta)
                self.descend(self.edge_table.constant, self.edge_width, eta)
                for t in range(self.length):
                    self.descend_token(self.token_table, t, self.token_width, eta)
                    self.descend_token(self.edge_table, t, self.edge_width, eta)
        return loss

    cdef double add_gradient(self, double weight) noexcept nogil:
        """Add the loaded sequence's gradient to `change`, and return its loss."""
        cdef index t, width = self.width
        self.release()
        cdef double loss = self.forward()
        self.factor = weight
        self.backward(self.expected, True)
        self.factor = -weight
        if self.targets_are_states:
            loss -= self.subtract_path(&self.targets[self.first])
        else:
            self.clamp()
            loss -= self.forward()
            self.backward(self.observed, True)
            row_add(self.expected, self.expected, self.observed, -1, self.length * width)
        for t in range(self.length):
            self.count_token(t, self.expected + t * width, weight)
        return loss

    cdef double subtract_path(self, const int32_t* path) noexcept nogil:
        """What the clamped chain comes to if it has one path. Returns that path's score."""
        cdef index t, pair
        cdef double score = 0
        row_fill(self.pairs, 0, self.area)
        for t in range(self.length):
            score += self.raw[t * self.width + path[t]]
            self.expected[t * self.width + path[t]] -= 1
            if t > 0:
                pair = path[t - 1] * self.width + path[t]
                score += self.edges(t)[pair]
                self.pairs[pair] += 1
                if not self.shared or t == self.length - 1:
                    self.take_pairs(t, self.pairs)
                    self.pairs[pair] = 0
        return score

    cdef void take_pairs(self, index t, const double* pairs) noexcept nogil:
        cdef index i, j
        if self.tied:
            row_fill(self.in_columns, 0, self.edge_width)
            for i in range(self.n_states):
                for j in range(self.n_states):
                    self.in_columns[self.edge_columns[i, j]] += pairs[i * self.width + j]
            pairs = self.in_columns
        self.edge_table.scatter(&self.change[0], self.first + t, 0, self.edge_width, pairs,
                                self.factor, 0)

    cdef void count_token(self, index t, const double* residuals, double weight) noexcept nogil:
        """The transpose of a token's scoring in `load`."""
        cdef index state, part, column, width = self.token_width
        cdef double* start = &self.change[self.token_table.constant + width]
        if self.tied:
            row_fill(self.in_columns, 0, width)
            for state in range(self.n_states):
                for part in range(MAX_PARTS):
                    column = self.token_columns[state, part]
                    if column >= 0:
                        self.in_columns[column] += residuals[state]
            residuals = self.in_columns
        self.token_table.scatter(&self.change[0], self.first + t, 0, width, residuals, weight, 0)
        if t == 0:
            row_add(start, start, residuals, weight, width)
        if t == self.length - 1:
            row_add(start + width, start + width, residuals, weight, width)

    cdef void descend_token(self, Table table, index t, index width, double eta) noexcept nogil:
        cdef index k, token = self.first + t
        for k in range(table.row_bounds[token], table.row_bounds[token + 1]):
            self.descend(table.row_starts[k], width, eta)
        for k in range(table.single_bounds[token], table.single_bounds[token + 1]):
            self.descend(table.single_slots[k], 1, eta)

    cdef inline void descend(self, index start, index count, double eta) noexcept nogil:
        """Spend the gradient in some slots, and pay one part of their penalty."""
        cdef index k
        cdef double* weights = &self.weights[start]
        cdef double* change = &self.change[start]
        cdef double* squares = &self.squares[start]
        cdef const double* rates = &self.rates[start]
        cdef const double* decays = &self.decays[start]
        cdef double gradient, root
        for k in range(count):
            gradient, change[k] = rates[k] * change[k], 0
            squares[k] += gradient * gradient
            root = sqrt(1 + squares[k])
            weights[k] = (root * weights[k] - eta * gradient) / (root + eta * decays[k])
