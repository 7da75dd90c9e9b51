# Block Gibbs sampling in a product of a base model and experts. A sweep draws every expert's
# variables given the labels, and then the labels from the base with the experts' field added.

cdef index SETTLING = 3  # the least rounds of draws in which layers adjust to given labels


cdef class GibbsBatch(Scratch):
    """`experts` lists each upper layer after the one below it."""

    cdef readonly ModelBatch base
    cdef readonly list experts
    cdef void** members
    cdef index n_experts, n_labels
    cdef bint has_layers
    cdef int32_t[::1] labels
    cdef uint64_t random
    cdef double* plain       # the base's token scores, without the field
    cdef double* field
    cdef double* uniforms
    cdef double* row

    def __init__(self, ModelBatch base not None, list experts, labels, index n_labels, index longest):
        self.base, self.experts, self.labels, self.n_labels = base, experts, labels, n_labels
        self.n_experts = len(experts)
        self.members = <void**>self.allocate(len(experts))
        for number, expert in enumerate(experts):
            self.members[number] = <void*><Expert?>expert
            self.has_layers |= isinstance(expert, UpperExpert)
        self.plain = self.allocate(longest * base.width)
        self.field = self.allocate(longest * padded(n_labels))
        self.uniforms, self.row = self.allocate(2 * longest), self.allocate(n_labels)

    cdef refresh(self):
        cdef Expert expert
        self.base.forget_edges(1)
        if isinstance(self.base, SummedBatch):
            (<SummedBatch>self.base).refresh()
        for expert in self.experts:
            expert.refresh()

    cdef void begin(self, index sequence) noexcept nogil:
        cdef index e
        self.base.select(sequence)
        self.base.score_tokens()
        memcpy(self.plain, self.base.raw, self.base.length * self.base.width * sizeof(double))
        for e in range(self.n_experts):
            (<Expert>self.members[e]).begin(sequence)

    cdef void infer(self) noexcept nogil:
        cdef index e
        for e in range(self.n_experts):
            (<Expert>self.members[e]).infer()

    cdef void draw_experts(self) noexcept nogil:
        cdef index e
        for e in range(self.n_experts):
            (<Expert>self.members[e]).draw(&self.random)

    cdef bint draw_labels(self, bint clamped) noexcept nogil:
        """Draw them under the field. False if no labelling is allowed."""
        cdef index t
        for t in range(2 * self.base.length):
            self.uniforms[t] = uniform(&self.random)
        self.base.add_field(self.plain, self.field)
        return self.base.draw_labels(clamped, self.uniforms, &self.labels[self.base.first])

    cdef void settle(self, index n_rounds) noexcept nogil:
        """Begin a chain at the current labels. Layers depend on each other, so they take turns."""
        cdef index e, _
        for e in range(self.n_experts):
            (<Expert>self.members[e]).forget()
        self.infer()
        if self.has_layers:
            for _ in range(max(n_rounds, SETTLING)):
                self.draw_experts()
                self.infer()

    cdef void start_at(self, const int32_t* labels, index n_rounds) noexcept nogil:
        memcpy(&self.labels[self.base.first], labels, self.base.length * sizeof(int32_t))
        self.settle(n_rounds)

    cdef bint start_from_base(self, bint clamped) noexcept nogil:
        """Begin a chain with a draw from the base alone. False if no labelling is allowed."""
        row_fill(self.field, 0, self.base.length * padded(self.n_labels))
        if not self.draw_labels(clamped):
            return False
        self.settle(0)
        return True

    cdef void sweep(self, bint clamped) noexcept nogil:
        cdef index e
        self.draw_experts()
        row_fill(self.field, 0, self.base.length * padded(self.n_labels))
        for e in range(self.n_experts):
            (<Expert>self.members[e]).add_field(self.field)
        self.draw_labels(clamped)  # the field is finite, so what the base allows is still allowed
        self.infer()

    cdef void count(self, double factor, double rounder) noexcept nogil:
        cdef index e
        for e in range(self.n_experts):
            (<Expert>self.members[e]).count(factor, rounder)

    cdef void add_marginals(self, double* out) noexcept nogil:
        """After a sweep, add p(y_t | the experts' variables), which is less noisy than the draw."""
        cdef index t, y
        if not self.base.independent:
            self.base.backward(self.base.posterior, False)
        for t in range(self.base.length):
            self.base.report_marginals(t, self.row)
            for y in range(self.n_labels):
                out[t * self.n_labels + y] += self.row[y]

    def marginals(self, index start, index stop, uint64_t seed, index n_chains, index burn_in,
                  index n_sweeps, double[::1] log_z, double[:, ::1] out):
        """Add up the marginals over chains that begin with a draw from the base.

        Every sequence gets the same random numbers, so its result does not depend on its batch.
        """
        cdef index sequence, chain, sweep
        cdef bint clamped = self.base.has_targets
        self.refresh()
        with nogil:
            for sequence in range(start, stop):
                self.begin(sequence)
                if self.base.length == 0:
                    continue
                self.random = seed
                for chain in range(n_chains):
                    if not self.start_from_base(clamped):
                        log_z[sequence] = -INFINITY
                        break
                    for sweep in range(burn_in):
                        self.sweep(clamped)
                    for sweep in range(n_sweeps):
                        self.sweep(clamped)
                        self.add_marginals(&out[self.base.first, 0])

    def contrast(self, const int64_t[::1] sequences, uint64_t seed, index n_steps,
                 const double[::1] sample_weight, double rounder, bint trains_base,
                 int32_t[::1] chains=None):
        """Add the gradient of contrastive divergence.

        It is the counts after `n_steps` sweeps, less those at the true labels. The sweeps begin at
        the true labels too or, if they are given, where the persistent `chains` were left.
        """
        cdef index k, step, first
        cdef double weight
        cdef bint persistent = chains is not None
        if trains_base:
            self.base.prepare_gradient(rounder)
        self.refresh()
        with nogil:
            for k in range(sequences.shape[0]):
                self.begin(sequences[k])
                if self.base.length == 0:
                    continue
                first, weight = self.base.first, sample_weight[sequences[k]]
                self.random = seed + sequences[k]
                self.start_at(&self.base.targets[first], n_steps)
                self.count(-weight, rounder)
                if persistent:
                    self.start_at(&chains[first], 0)
                for step in range(n_steps):
                    self.sweep(False)
                self.count(weight, rounder)
                if persistent:
                    memcpy(&chains[first], &self.labels[first], self.base.length * sizeof(int32_t))
                if trains_base:  # under the last field
                    self.base.sequence_loss(BOTH, weight, NULL)
