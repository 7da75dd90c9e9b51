# Block Gibbs sampling in a product of a base model and experts with hidden variables.
#
# Given the labels, the experts' variables are independent of each other. Given those variables,
# the labels follow the base model with an extra field: a score for each token and label.


cdef inline double uniform(uint64_t* state) noexcept nogil:
    """SplitMix64."""
    state[0] += 0x9E3779B97F4A7C15ULL
    cdef uint64_t z = (state[0] ^ state[0] >> 30) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ z >> 27) * 0x94D049BB133111EBULL
    return <int64_t>((z ^ z >> 31) >> 11) * (1.0 / 9007199254740992.0)


cdef class Expert(Scratch):
    """It reads the current labels from an array that it shares with the sampler."""

    cdef readonly object gradient

    cdef void refresh(self) noexcept nogil:
        """The weights may have changed."""

    cdef void begin(self, index sequence) noexcept nogil:
        """Score the observations of a sequence."""

    cdef void infer(self) noexcept nogil:
        """The labels have changed."""

    cdef void add_field(self, double* field, uint64_t* random) noexcept nogil:
        """Draw the hidden variables, and add the scores that they give the labels."""

    cdef void count(self, double factor, double rounder) noexcept nogil:
        """Add the expected counts, given the labels, to the gradient."""


cdef class FeatureExpert(Expert):
    """A group of binary label features, at every window that holds a token.

    The constant rows of its first table are the bias, then for each offset a row for each label
    and two for what lies before and after the sequence. The others read the observations.
    """

    cdef const int64_t[::1] bounds
    cdef const int32_t[::1] labels, offsets, observation_offsets
    cdef const double[::1] weights
    cdef list tables
    cdef void** readers
    cdef index n, width, n_labels, label_width, first, length, lead, n_windows
    cdef int32_t* starts
    cdef double* total
    cdef double* drive       # (windows, width): the input that does not come from labels
    cdef double* chances     # (windows, width): p(h = 1 | labels)
    cdef double* by_feature  # (n, offsets, label_width): the label weights again
    cdef double* row

    def __init__(self, batch, labels, index n_labels, index n, offsets, observation_offsets,
                 list tables, weights):
        self.bounds, self.labels, self.weights, self.tables = batch.offsets, labels, weights, tables
        self.offsets, self.observation_offsets = offsets, observation_offsets
        self.n, self.width = n, padded(n)
        self.n_labels, self.label_width, self.lead = n_labels, padded(n_labels), max(offsets)
        cdef index size = (batch.longest + self.lead - min(offsets)) * self.width
        cdef index reach = len(offsets) * self.label_width
        self.drive, self.chances = self.allocate(size), self.allocate(size)
        self.by_feature, self.row = self.allocate(n * reach), self.allocate(self.width + reach)
        row_fill(self.by_feature, 0, n * reach)
        self.starts = <int32_t*>self.allocate(len(offsets))
        self.readers = <void**>self.allocate(len(tables))
        for number, table in enumerate(tables):
            self.readers[number] = <void*><Table?>table
        self.gradient = aligned_zeros(len(weights))
        cdef double[::1] gradient = self.gradient
        self.total = &gradient[0]

    cdef inline index start_of(self, index j, index label) noexcept nogil:
        return (1 + j * (self.n_labels + 2) + label) * self.width

    cdef void refresh(self) noexcept nogil:
        cdef index i, j, label, n_offsets = self.offsets.shape[0]
        for j in range(n_offsets):
            for label in range(self.n_labels):
                for i in range(self.n):
                    self.by_feature[(i * n_offsets + j) * self.label_width + label] = (
                        self.weights[self.start_of(j, label) + i]
                    )

    cdef void begin(self, index sequence) noexcept nogil:
        cdef index window, j, t, width = self.width, least = self.lead
        cdef double* drive
        for j in range(self.offsets.shape[0]):
            least = min(least, self.offsets[j])
        self.first = self.bounds[sequence]
        self.length = self.bounds[sequence + 1] - self.first
        self.n_windows = self.length + self.lead - least
        for window in range(self.n_windows):
            drive = self.drive + window * width
            memcpy(drive, &self.weights[0], width * sizeof(double))
            for j in range(self.observation_offsets.shape[0]):
                t = window - self.lead + self.observation_offsets[j]
                if 0 <= t < self.length:
                    (<Table>self.readers[j]).gather(&self.weights[0], self.first + t, 0, width,
                                                    self.row)
                    row_add(drive, drive, self.row, 1, width)

    cdef inline void read_labels(self, index window) noexcept nogil:
        cdef index j, t, label
        for j in range(self.offsets.shape[0]):
            t = window - self.lead + self.offsets[j]
            label = self.labels[self.first + t] if 0 <= t < self.length else self.n_labels + (t > 0)
            self.starts[j] = <int32_t>self.start_of(j, label)

    cdef void infer(self) noexcept nogil:
        cdef index window, width = self.width
        for window in range(self.n_windows):
            self.read_labels(window)
            rows_gather(self.chances + window * width, self.drive + window * width,
                        &self.weights[0], self.starts, NULL, self.offsets.shape[0], width)
        row_sigmoid(self.chances, self.n_windows * width)

    cdef void add_field(self, double* field, uint64_t* random) noexcept nogil:
        cdef index window, i, j, t, width = self.label_width
        cdef double* scores = self.row + self.width
        for window in range(self.n_windows):
            for i in range(self.n):
                self.row[i] = uniform(random) < self.chances[window * self.width + i]
            rows_mix(scores, self.row, 1, self.by_feature, self.n, self.offsets.shape[0] * width,
                     False)
            for j in range(self.offsets.shape[0]):
                t = window - self.lead + self.offsets[j]
                if 0 <= t < self.length:
                    row_add(field + t * width, field + t * width, scores + j * width, 1, width)

    cdef void count(self, double factor, double rounder) noexcept nogil:
        cdef index window, j, t, width = self.width
        cdef const double* chances
        for window in range(self.n_windows):
            chances = self.chances + window * width
            self.read_labels(window)
            row_add_on_grid(self.total, chances, factor, rounder, width)
            rows_scatter(chances, factor, rounder, self.total, self.starts, NULL,
                         self.offsets.shape[0], width)
            for j in range(self.observation_offsets.shape[0]):
                t = window - self.lead + self.observation_offsets[j]
                if 0 <= t < self.length:
                    (<Table>self.readers[j]).scatter(self.total, self.first + t, 0, width, chances,
                                                     factor, rounder)


cdef class ChainExpert(Expert):
    """A hidden chain, whose targets are the current labels."""

    cdef HiddenBatch chain
    cdef int32_t* path
    cdef double* uniforms

    def __init__(self, problem):
        self.chain = HiddenBatch(problem)
        self.gradient = self.chain.prepare_gradient(0)
        self.path = <int32_t*>self.allocate(problem.batch.longest)
        self.uniforms = self.allocate(problem.batch.longest)

    cdef void refresh(self) noexcept nogil:
        self.chain.forget_edges(1)

    cdef void begin(self, index sequence) noexcept nogil:
        self.chain.select(sequence)
        self.chain.score_tokens()

    cdef void add_field(self, double* field, uint64_t* random) noexcept nogil:
        cdef index t, y, width = padded(self.chain.n_labels)
        cdef const double* emissions
        for t in range(self.chain.length):
            self.uniforms[t] = uniform(random)
        self.chain.observe(True)
        self.chain.forward()
        self.chain.sample_path(self.uniforms, self.path)
        for t in range(self.chain.length):
            emissions = self.chain.emissions(t) + self.path[t]
            for y in range(self.chain.n_labels):
                field[t * width + y] += emissions[y * self.chain.width]

    cdef void count(self, double factor, double rounder) noexcept nogil:
        self.chain.rounder = rounder
        self.chain.sequence_loss(CLAMPED, -factor, NULL)


cdef class GibbsBatch(Scratch):
    cdef readonly ModelBatch base
    cdef readonly list experts
    cdef void** members
    cdef index n_experts, n_labels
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
        self.plain = self.allocate(longest * base.width)
        self.field = self.allocate(longest * padded(n_labels))
        self.uniforms, self.row = self.allocate(2 * longest), self.allocate(n_labels)

    cdef void refresh(self) noexcept nogil:
        cdef index e
        self.base.forget_edges(1)
        for e in range(self.n_experts):
            (<Expert>self.members[e]).refresh()

    cdef void begin(self, index sequence) noexcept nogil:
        cdef index e
        self.base.select(sequence)
        self.base.score_tokens()
        memcpy(self.plain, self.base.raw, self.base.length * self.base.width * sizeof(double))
        for e in range(self.n_experts):
            (<Expert>self.members[e]).begin(sequence)

    cdef bint sweep(self, bint with_experts, bint clamped) noexcept nogil:
        """Draw the experts' variables, then the labels. False if no labelling is allowed."""
        cdef index e, t
        row_fill(self.field, 0, self.base.length * padded(self.n_labels))
        for e in range(self.n_experts if with_experts else 0):
            (<Expert>self.members[e]).add_field(self.field, &self.random)
        for t in range(2 * self.base.length):
            self.uniforms[t] = uniform(&self.random)
        self.base.add_field(self.plain, self.field)
        if not self.base.draw_labels(clamped, self.uniforms, &self.labels[self.base.first]):
            return False
        self.infer()
        return True

    cdef void infer(self) noexcept nogil:
        cdef index e
        for e in range(self.n_experts):
            (<Expert>self.members[e]).infer()

    cdef void count(self, double factor, double rounder) noexcept nogil:
        cdef index e
        for e in range(self.n_experts):
            (<Expert>self.members[e]).count(factor, rounder)

    def marginals(self, index start, index stop, uint64_t seed, index n_chains, index burn_in,
                  index n_sweeps, double[::1] log_z, double[:, ::1] out):
        """Add up p(y_t | the experts' variables) over chains that begin with a draw from the base.

        Every sequence gets the same random numbers, so its result does not depend on its batch.
        """
        cdef index sequence, chain, sweep, t, y
        with nogil:
            self.refresh()
            for sequence in range(start, stop):
                self.begin(sequence)
                self.random = seed
                for chain in range(n_chains if self.base.length else 0):
                    for sweep in range(-burn_in - 1, n_sweeps):
                        if not self.sweep(sweep >= -burn_in, self.base.has_targets):
                            log_z[sequence] = -INFINITY
                            break
                        if sweep < 0:
                            continue
                        if not self.base.independent:
                            self.base.backward(self.base.posterior, False)
                        for t in range(self.base.length):
                            self.base.report_marginals(t, self.row)
                            for y in range(self.n_labels):
                                out[self.base.first + t, y] += self.row[y]

    def contrast(self, const int64_t[::1] sequences, uint64_t seed, index n_steps,
                 const double[::1] sample_weight, double rounder, bint trains_base):
        """Add the gradient of contrastive divergence.

        It is the counts after `n_steps` sweeps from the true labels, less those at the start.
        """
        cdef index k, step
        cdef double weight
        if trains_base:
            self.base.prepare_gradient(rounder)
        with nogil:
            self.refresh()
            for k in range(sequences.shape[0]):
                self.begin(sequences[k])
                if self.base.length == 0:
                    continue
                self.random, weight = seed + sequences[k], sample_weight[sequences[k]]
                memcpy(&self.labels[self.base.first], &self.base.targets[self.base.first],
                       self.base.length * sizeof(int32_t))
                self.infer()
                self.count(-weight, rounder)
                for step in range(n_steps):
                    self.sweep(True, False)
                self.count(weight, rounder)
                if trains_base:  # under the last field
                    self.base.sequence_loss(BOTH, weight, NULL)
