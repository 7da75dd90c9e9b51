# Hidden states that emit the labels, with scores G_t[y, h]. Reducing G over the labels that are
# allowed at t, by logsumexp or by max, leaves a chain on the states.
#
# Needs simd/rows.pxi, table.pxi and model.pxi.


cdef class HiddenBatch(ModelBatch):
    cdef Table emission_table
    cdef index n_labels, block
    cdef Ring emission_cache, step_cache
    cdef double* shares             # (n_labels, width)
    cdef double* counts             # (n_labels, width): one token's gradient
    cdef double* reduced            # a row, then a number for each label
    cdef const double* field        # (length, padded labels), or NULL
    cdef public bint reports_states

    def __init__(self, problem):
        ModelBatch.__init__(self, problem)
        self.emission_table, self.n_labels = problem.tables["emissions"], problem.n_labels
        self.block = self.n_labels * self.width
        self.emission_cache = Ring(2 * self.block + self.width, problem.batch.longest)
        if self.local:
            self.step_cache = Ring(self.area + self.width, problem.batch.longest)
        self.shares = self.allocate(self.block + self.width + self.n_labels)
        self.reduced = self.shares + self.block
        self.counts = self.allocate(self.block)

    cdef void score_tokens(self) noexcept nogil:
        ModelBatch.score_tokens(self)
        self.emission_cache.clear(self.length)
        if self.local:
            self.step_cache.clear(self.length)

    cdef double step(self, index t, index previous) noexcept nogil:
        """Any state may come before, so the steps from all of them are worked out at once."""
        cdef index i, width = self.width
        cdef double* entry
        cdef double* row
        if t == 0:
            return ModelBatch.step(self, t, previous)
        if self.step_cache.claim(t, &entry):
            for i in range(self.n_states):
                row = entry + i * width
                row_add(row, self.edges(t) + i * width, self.raw + t * width, 1, width)
                entry[self.area + i] = softmax(row, row, width)
        memcpy(self.row, entry + previous * width, width * sizeof(double))
        return entry[self.area + previous]

    cdef const double* emissions(self, index t) noexcept nogil:
        """G_t, then its softmax over the labels, then that softmax's log normaliser."""
        cdef double* entry
        cdef index y, h
        if self.emission_cache.claim(t, &entry):
            self.emission_table.gather(&self.weights[0], self.first + t, 0, self.block, entry)
            if self.field:
                for y in range(self.n_labels):
                    for h in range(self.n_states):
                        entry[y * self.width + h] += self.field[t * padded(self.n_labels) + y]
            self.softmax_labels(entry, NULL, entry + self.block, entry + 2 * self.block)
        return entry

    cdef void max_labels(self, const double* scores, const double* allowed,
                         double* out) noexcept nogil:
        cdef index y
        row_fill(out, -INFINITY, self.width)
        for y in range(self.n_labels):
            if allowed == NULL or allowed[y] == 0:
                row_maximum(out, out, scores + y * self.width, self.width)

    cdef void softmax_labels(self, const double* scores, const double* allowed, double* shares,
                             double* normaliser) noexcept nogil:
        cdef index y, h, width = self.width
        cdef double* total = self.row
        self.max_labels(scores, allowed, normaliser)
        for y in range(self.n_labels):
            if allowed == NULL or allowed[y] == 0:
                row_add(shares + y * width, scores + y * width, normaliser, -1, width)
            else:
                row_fill(shares + y * width, -INFINITY, width)
        row_exp(shares, shares, 0, self.block)
        row_fill(total, 0, width)
        for y in range(self.n_labels):
            row_add(total, total, shares + y * width, 1, width)
        for h in range(self.n_states):
            normaliser[h] += log(total[h])
            total[h] = 1 / total[h]
        for y in range(self.n_labels):
            row_multiply(shares + y * width, shares + y * width, total, 1, width)

    cdef inline const double* allowed_at(self, index t, bint clamped) noexcept nogil:
        return self.mask_at(t) if clamped else NULL

    cdef inline index label_at(self, index t) noexcept nogil:
        """The one label that is allowed at t, or a larger number if there are several."""
        return self.targets[self.first + t]

    cdef const double* condition(self, index t) noexcept nogil:
        """Put p(y | h, y is allowed) in `shares`, and return logsumexp over the allowed y."""
        cdef const double* scores = self.emissions(t)
        cdef index label = self.label_at(t)
        if label >= self.n_labels:
            self.softmax_labels(scores, self.allowed_at(t, True), self.shares, self.reduced)
            return self.reduced
        row_fill(self.shares, 0, self.block)
        row_fill(self.shares + label * self.width, 1, self.width)
        return scores + label * self.width

    cdef void add_evidence(self, bint clamped) noexcept nogil:
        cdef index t, width = self.width
        cdef const double* normaliser
        cdef const double* evidence
        cdef double* unary
        for t in range(self.length):
            unary, normaliser = self.unary + t * width, self.emissions(t) + 2 * self.block
            if self.maximising:
                self.max_labels(self.emissions(t), self.allowed_at(t, clamped), self.reduced)
                evidence = self.reduced
            elif clamped and self.label_at(t) < self.n_labels:
                evidence = self.emissions(t) + self.label_at(t) * width
            elif clamped:
                evidence = self.condition(t)
            else:
                evidence = normaliser
            row_add(unary, self.raw + t * width, evidence, 1, width)
            if self.local:
                row_add(unary, unary, normaliser, -1, width)

    cdef double count_emissions(self, Half halves) noexcept nogil:
        # gradient[y, h] = free(h) p(y | h) - clamped(h) p(y | h, y is allowed). A local model
        # pays a state's normaliser as often as the clamped chain visits it.
        cdef index t, y, width = self.width
        cdef double normalisers = 0
        cdef const double* free = self.posterior if self.local else self.expected
        cdef const double* softmax
        for t in range(self.length):
            softmax = self.emissions(t) + self.block
            for y in range(self.n_labels):
                row_multiply(self.counts + y * width, softmax + y * width, free + t * width,
                             1 if halves & FREE else 0, width)
            if halves & CLAMPED:
                self.subtract_clamped(t)
            self.emission_table.scatter(self.total, self.first + t, 0, self.block, self.counts,
                                        self.factor, self.rounder)
            if self.local:
                normalisers += row_multiply(self.row, softmax + self.block, free + t * width, 1,
                                            width)
        return normalisers

    cdef void subtract_clamped(self, index t) noexcept nogil:
        cdef index y, width = self.width
        cdef const double* clamped = self.posterior + t * width
        cdef double* counts
        if self.label_at(t) < self.n_labels:
            counts = self.counts + self.label_at(t) * width
            row_add(counts, counts, clamped, -1, width)
            return
        self.condition(t)
        for y in range(self.n_labels):
            row_multiply(self.shares + y * width, self.shares + y * width, clamped, 1, width)
        row_add(self.counts, self.counts, self.shares, -1, self.block)

    cdef void report_marginals(self, index t, double* out) noexcept nogil:
        # p(y_t) = sum_h p(h_t) p(y_t | h_t)
        cdef index y, width = self.width
        cdef const double* shares = self.emissions(t) + self.block
        if self.reports_states:
            ModelBatch.report_marginals(self, t, out)
            return
        if self.has_targets:
            self.condition(t)
            shares = self.shares
        for y in range(self.n_labels):
            out[y] = row_multiply(self.row, shares + y * width, self.posterior + t * width, 1, width)

    cdef void report_path(self, int32_t* path) noexcept nogil:
        cdef index t, y
        cdef const double* scores
        cdef const double* allowed
        if self.reports_states:
            return
        for t in range(self.length):
            scores, allowed = self.emissions(t) + path[t], self.allowed_at(t, self.has_targets)
            for y in range(self.n_labels):
                self.shares[y] = scores[y * self.width]
                if allowed:
                    self.shares[y] += allowed[y]
            path[t] = argmax(self.shares, self.n_labels)

    cdef void add_field(self, const double* plain, const double* field) noexcept nogil:
        self.field = field
        self.emission_cache.clear(self.length)

    cdef bint draw_labels(self, bint clamped, const double* uniforms, int32_t* path) noexcept nogil:
        cdef index t, y
        cdef const double* shares
        cdef double* chances = self.reduced + self.width
        if not ModelBatch.draw_labels(self, clamped, uniforms, path):
            return False
        for t in range(self.length):
            shares = self.emissions(t) + self.block
            if clamped:
                self.condition(t)
                shares = self.shares
            for y in range(self.n_labels):
                chances[y] = shares[y * self.width + path[t]]
            path[t] = draw(chances, self.n_labels, uniforms[self.length + t])
        return True
