# Block Gibbs sampling in a product of a base model and experts. A sweep draws every expert's
# variables given the labels, and then the labels from the base with the experts' field added.
#
# Needs simd/rows.pxi, chain/model.pxi, experts.pxi and summed.pxi.

cdef index SETTLING = 3  # the rounds of mean field in which layers adjust to given labels


cdef class GibbsBatch(Scratch):
    """`experts` lists each upper layer after the one below it.

    The base answers in outputs, which have the `output_labels`. Several may share a label.
    """

    cdef readonly ModelBatch base
    cdef readonly list experts
    cdef void** members
    cdef index n_experts, n_labels, n_outputs
    cdef bint has_layers
    cdef int32_t[::1] labels
    cdef const int32_t[::1] output_labels
    cdef uint64_t random
    cdef double* plain       # the base's token scores, without the field
    cdef double* field       # (length, padded labels)
    cdef double* by_output   # the same field, for each output
    cdef double* uniforms
    cdef double* row

    def __init__(self, ModelBatch base not None, list experts, labels, index n_labels,
                 output_labels, index longest):
        self.base, self.experts, self.labels, self.n_labels = base, experts, labels, n_labels
        self.output_labels, self.n_outputs = output_labels, len(output_labels)
        self.n_experts = len(experts)
        self.members = <void**>self.allocate(len(experts))
        for number, expert in enumerate(experts):
            self.members[number] = <void*><Expert?>expert
            self.has_layers |= isinstance(expert, UpperExpert)
        self.plain = self.allocate(longest * base.width)
        self.field = self.by_output = self.allocate(longest * padded(n_labels))
        if self.n_outputs > n_labels:
            self.by_output = self.allocate(longest * base.width)
            row_fill(self.by_output, 0, longest * base.width)
        self.uniforms, self.row = self.allocate(2 * longest), self.allocate(self.n_outputs)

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
        cdef int32_t* labels = &self.labels[self.base.first]
        for t in range(2 * self.base.length):
            self.uniforms[t] = uniform(&self.random)
        if self.n_outputs > self.n_labels:
            self.spread_field()
        self.base.add_field(self.plain, self.by_output)
        if not self.base.draw_labels(clamped, self.uniforms, labels):
            return False
        for t in range(self.base.length):
            labels[t] = self.output_labels[labels[t]]
        return True

    cdef void spread_field(self) noexcept nogil:
        cdef index t, output
        cdef const double* field
        for t in range(self.base.length):
            field = self.field + t * padded(self.n_labels)
            for output in range(self.n_outputs):
                self.by_output[t * self.base.width + output] = field[self.output_labels[output]]

    cdef void settle(self) noexcept nogil:
        """Find the features' chances from the labels alone. Layers take turns, by mean field."""
        cdef index e, _
        for e in range(self.n_experts):
            (<Expert>self.members[e]).forget()
        self.infer()
        if self.has_layers:
            for _ in range(SETTLING):
                for e in range(self.n_experts):
                    (<Expert>self.members[e]).average()
                self.infer()

    cdef bint start_from_base(self, bint clamped) noexcept nogil:
        """Begin a chain with a draw from the base alone. False if no labelling is allowed."""
        row_fill(self.field, 0, self.base.length * padded(self.n_labels))
        if not self.draw_labels(clamped):
            return False
        self.settle()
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
        cdef index t, output
        if not self.base.independent:
            self.base.backward(self.base.posterior, False)
        for t in range(self.base.length):
            self.base.report_marginals(t, self.row)
            for output in range(self.n_outputs):
                out[t * self.n_labels + self.output_labels[output]] += self.row[output]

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
                 const double[::1] sample_weight, double rounder, bint trains_base):
        """Add the gradient of contrastive divergence.

        It is the counts after `n_steps` sweeps from the true labels, less those at the true labels.
        Layers are counted by mean field in both, so the two cancel where no label has changed. The
        noise in draws of their features would drown the gradient.
        """
        cdef index k, step, first
        cdef double weight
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
                memcpy(&self.labels[first], &self.base.targets[first],
                       self.base.length * sizeof(int32_t))
                self.settle()
                self.count(-weight, rounder)
                for step in range(n_steps):
                    self.sweep(False)
                if self.has_layers:
                    self.settle()
                self.count(weight, rounder)
                if trains_base:  # under the last field
                    self.base.sequence_loss(BOTH, weight, NULL)
