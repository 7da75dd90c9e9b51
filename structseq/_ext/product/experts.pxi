# Experts: factors of p(y | x) that have hidden variables of their own.
#
# Given the labels, one expert's variables are independent of another's. Given those variables, an
# expert adds a field to the base model: a score for each token and label.
#
# Needs simd/rows.pxi, chain/table.pxi and chain/hidden.pxi.

from libc.math cimport copysign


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

    cdef void forget(self) noexcept nogil:
        """A new chain begins."""

    cdef void infer(self) noexcept nogil:
        """The labels, or the layer above, have changed."""

    cdef void draw(self, uint64_t* random) noexcept nogil:
        """Draw the hidden variables."""

    cdef void average(self) noexcept nogil:
        """In a layer of features, put each one's chance in place of a draw."""

    cdef void add_field(self, double* field) noexcept nogil:
        """Add the scores that the last draw gives the labels."""

    cdef void count(self, double factor, double rounder) noexcept nogil:
        """Add the expected counts, given the labels, to the gradient."""


cdef class Features(Expert):
    """Binary features, at every window that holds something of the row below them.

    Window w is at position w - lead. The weights begin with the biases, and `tables` read the
    observations.
    """

    cdef const int64_t[::1] bounds
    cdef const int32_t[::1] offsets, observation_offsets
    cdef const double[::1] weights
    cdef list tables
    cdef void** readers
    cdef index n, width, n_offsets, lead, overhang, most_windows
    cdef index first, length, n_windows
    cdef index origin        # the window that is at the sequence's first token
    cdef double* total       # the gradient
    cdef double* drive       # (windows, width): the bias, and the input from the observations
    cdef double* feedback    # (windows, width): the input from the layer above, if there is one
    cdef double* chances     # (windows, width): p(h = 1 | all else)
    cdef double* states      # (windows, width): the last draw, or average
    cdef double* row

    def __init__(self, batch, index longest_below, index n, offsets, observation_offsets,
                 list tables, weights):
        self.bounds, self.weights, self.tables = batch.offsets, weights, tables
        self.offsets, self.observation_offsets = offsets, observation_offsets
        self.n, self.width, self.n_offsets = n, padded(n), len(offsets)
        self.lead = self.origin = max(offsets)
        self.overhang = max(offsets) - min(offsets)
        self.most_windows = longest_below + self.overhang
        cdef index size = self.most_windows * self.width
        self.drive = self.allocate(size)
        self.chances = self.allocate(size)
        self.states = self.allocate(size)
        row_fill(self.states, 0, size)
        self.row = self.allocate(self.width)
        self.readers = <void**>self.allocate(len(tables))
        for number, table in enumerate(tables):
            self.readers[number] = <void*><Table?>table
        self.gradient = aligned_zeros(len(weights))
        cdef double[::1] gradient = self.gradient
        self.total = &gradient[0]

    cdef void observe(self, index first, index length, index length_below) noexcept nogil:
        """Fill `drive`."""
        cdef index window, j, t, width = self.width
        cdef double* drive
        self.first, self.length = first, length
        self.n_windows = length_below + self.overhang
        for window in range(self.n_windows):
            drive = self.drive + window * width
            memcpy(drive, &self.weights[0], width * sizeof(double))
            for j in range(self.observation_offsets.shape[0]):
                t = window - self.origin + self.observation_offsets[j]
                if 0 <= t < self.length:
                    (<Table>self.readers[j]).gather(&self.weights[0], self.first + t, 0, width,
                                                    self.row)
                    row_add(drive, drive, self.row, 1, width)

    cdef void count_drive(self, index window, const double* slope, double factor,
                          double rounder) noexcept nogil:
        """The transpose of `observe`, for one window."""
        cdef index j, t
        row_add_on_grid(self.total, slope, factor, rounder, self.width)
        for j in range(self.observation_offsets.shape[0]):
            t = window - self.origin + self.observation_offsets[j]
            if 0 <= t < self.length:
                (<Table>self.readers[j]).scatter(self.total, self.first + t, 0, self.width, slope,
                                                 factor, rounder)

    cdef void forget(self) noexcept nogil:
        if self.feedback:
            row_fill(self.feedback, 0, self.n_windows * self.width)

    cdef void activate(self) noexcept nogil:
        """`chances` holds the input from below. Add that from above, and take the sigmoid."""
        cdef index size = self.n_windows * self.width
        if self.feedback:
            row_add(self.chances, self.chances, self.feedback, 1, size)
        row_sigmoid(self.chances, size)

    cdef void draw(self, uint64_t* random) noexcept nogil:
        cdef index window, place
        for window in range(self.n_windows):
            for place in range(window * self.width, window * self.width + self.n):
                # 1 if the difference is negative. A comparison would be a branch on a coin toss.
                self.states[place] = 0.5 - copysign(0.5, uniform(random) - self.chances[place])

    cdef void average(self) noexcept nogil:
        memcpy(self.states, self.chances, self.n_windows * self.width * sizeof(double))


cdef class FeatureExpert(Features):
    """A group of features of the labels.

    After the biases, each offset has a row of weights for each label, and two more for what lies
    before and after the sequence.

    A sweep changes few of the labels and features. So `inputs` and `field` are kept from one sweep
    to the next, and only what has changed is added to them.
    """

    cdef const int32_t[::1] labels
    cdef index n_labels, label_width, reach
    cdef int32_t* starts     # of the rows of weights that one window reads
    cdef double* by_feature  # (n, offsets, label_width): the label weights again
    cdef bint has_inputs
    cdef double* inputs      # (windows, width): `drive`, and the weights of the labels `seen`
    cdef int32_t* seen
    cdef double* field       # (length, label_width): the weights of the features `shown`
    cdef double* shown       # (windows, width)
    cdef int32_t* flipped    # the rows in `by_feature` of one window's changed features
    cdef double* signs       # and their changes
    cdef int32_t* run_ends   # for each offset, the end of the run of consecutive ones that holds it

    def __init__(self, batch, labels, index n_labels, index n, offsets, observation_offsets,
                 list tables, weights):
        Features.__init__(self, batch, batch.longest, n, offsets, observation_offsets, tables,
                          weights)
        self.labels, self.n_labels, self.label_width = labels, n_labels, padded(n_labels)
        self.reach = self.n_offsets * self.label_width
        self.by_feature = self.allocate(n * self.reach)
        row_fill(self.by_feature, 0, n * self.reach)
        self.run_ends = <int32_t*>self.allocate(self.n_offsets)
        for j in reversed(range(self.n_offsets)):
            goes_on = j + 1 < self.n_offsets and offsets[j + 1] == offsets[j] + 1
            self.run_ends[j] = self.run_ends[j + 1] if goes_on else j + 1
        self.starts = <int32_t*>self.allocate(self.n_offsets)
        self.inputs = self.allocate(self.most_windows * self.width)
        self.shown = self.allocate(self.most_windows * self.width)
        self.seen = <int32_t*>self.allocate(batch.longest)
        self.field = self.allocate(batch.longest * self.label_width)
        self.flipped, self.signs = <int32_t*>self.allocate(n), self.allocate(n)

    cdef inline index start_of(self, index j, index label) noexcept nogil:
        return (1 + j * (self.n_labels + 2) + label) * self.width

    cdef void refresh(self) noexcept nogil:
        cdef index i, j, label
        for j in range(self.n_offsets):
            for label in range(self.n_labels):
                for i in range(self.n):
                    self.by_feature[i * self.reach + j * self.label_width + label] = (
                        self.weights[self.start_of(j, label) + i]
                    )

    cdef void begin(self, index sequence) noexcept nogil:
        cdef index length = self.bounds[sequence + 1] - self.bounds[sequence]
        self.observe(self.bounds[sequence], length, length)

    cdef inline void read_labels(self, index window) noexcept nogil:
        cdef index j, t, label
        for j in range(self.n_offsets):
            t = window - self.lead + self.offsets[j]
            if t < 0:
                label = self.n_labels
            elif t >= self.length:
                label = self.n_labels + 1
            else:
                label = self.labels[self.first + t]
            self.starts[j] = <int32_t>self.start_of(j, label)

    cdef void forget(self) noexcept nogil:
        Features.forget(self)
        self.has_inputs = False
        row_fill(self.shown, 0, self.n_windows * self.width)
        row_fill(self.field, 0, self.length * self.label_width)

    cdef void infer(self) noexcept nogil:
        if self.has_inputs:
            self.update_inputs()
        else:
            self.write_inputs()
        memcpy(self.seen, &self.labels[self.first], self.length * sizeof(int32_t))
        memcpy(self.chances, self.inputs, self.n_windows * self.width * sizeof(double))
        self.activate()

    cdef void write_inputs(self) noexcept nogil:
        cdef index window, width = self.width
        for window in range(self.n_windows):
            self.read_labels(window)
            rows_gather(self.inputs + window * width, self.drive + window * width,
                        &self.weights[0], self.starts, NULL, self.n_offsets, width, 0)
        self.has_inputs = True

    cdef void update_inputs(self) noexcept nogil:
        cdef index t, j, old, new, width = self.width
        cdef double* inputs
        for t in range(self.length):
            old, new = self.seen[t], self.labels[self.first + t]
            if old == new:
                continue
            for j in range(self.n_offsets):
                inputs = self.inputs + (t + self.lead - self.offsets[j]) * width
                row_add(self.row, &self.weights[self.start_of(j, new)],
                        &self.weights[self.start_of(j, old)], -1, width)
                row_add(inputs, inputs, self.row, 1, width)

    cdef void add_field(self, double* field) noexcept nogil:
        cdef index window, n_flipped
        for window in range(self.n_windows):
            n_flipped = self.list_flipped(window)
            if n_flipped:
                self.add_flipped(window, n_flipped)
        memcpy(self.shown, self.states, self.n_windows * self.width * sizeof(double))
        row_add(field, field, self.field, 1, self.length * self.label_width)

    cdef inline void add_flipped(self, index window, index n_flipped) noexcept nogil:
        """Consecutive offsets reach consecutive tokens, so each run of them is one long row."""
        cdef index j = 0, t, start, stop, width = self.label_width
        cdef double* scores
        while j < self.n_offsets:
            t = window - self.lead + self.offsets[j]
            start, stop = max(t, 0), min(t + self.run_ends[j] - j, self.length)
            if start < stop:
                scores = self.field + start * width
                rows_gather(scores, scores, self.by_feature + (j + start - t) * width,
                            self.flipped, self.signs, n_flipped, (stop - start) * width, 0)
            j = self.run_ends[j]

    cdef inline index list_flipped(self, index window) noexcept nogil:
        """Fill `flipped` and `signs`, and return their length. Every state must be 0 or 1."""
        cdef index i, n_flipped = 0, place = window * self.width
        cdef double change
        for i in range(self.n):
            change = self.states[place + i] - self.shown[place + i]
            self.flipped[n_flipped], self.signs[n_flipped] = <int32_t>(i * self.reach), change
            n_flipped += <index>(change * change)
        return n_flipped

    cdef void count(self, double factor, double rounder) noexcept nogil:
        cdef index window
        cdef const double* chances
        for window in range(self.n_windows):
            chances = self.chances + window * self.width
            self.read_labels(window)
            rows_scatter(chances, factor, rounder, NULL, self.total, self.starts, NULL,
                         self.n_offsets, self.width, 0)
            self.count_drive(window, chances, factor, rounder)


cdef class UpperExpert(Features):
    """A group of features of the features `below`, which count as off outside their windows.

    After the biases, each offset has a row of weights for each feature below. The layers are drawn
    from the lowest up, each given the newest draws of its two neighbours.
    """

    cdef Features below
    cdef double* by_feature  # (offsets, n, below.width): the weights again

    def __init__(self, batch, Features below not None, index n, offsets, observation_offsets,
                 list tables, weights):
        Features.__init__(self, batch, below.most_windows, n, offsets, observation_offsets, tables,
                          weights)
        self.below = below
        self.origin += below.origin
        below.feedback = below.allocate(below.most_windows * below.width)
        self.by_feature = self.allocate(self.n_offsets * n * below.width)
        row_fill(self.by_feature, 0, self.n_offsets * n * below.width)

    cdef inline index start_of(self, index j, index feature) noexcept nogil:
        return (1 + j * self.below.n + feature) * self.width

    cdef inline index window_over(self, index under, index j) noexcept nogil:
        """The window that reads the window `under`, of the layer below, at offset j."""
        return under + self.lead - self.offsets[j]

    cdef void refresh(self) noexcept nogil:
        cdef index i, j, feature
        for j in range(self.n_offsets):
            for feature in range(self.below.n):
                for i in range(self.n):
                    self.by_feature[(j * self.n + i) * self.below.width + feature] = (
                        self.weights[self.start_of(j, feature) + i]
                    )

    cdef void begin(self, index sequence) noexcept nogil:
        self.observe(self.below.first, self.below.length, self.below.n_windows)

    cdef void draw(self, uint64_t* random) noexcept nogil:
        self.look_down()
        Features.draw(self, random)
        self.feed_back()

    cdef void average(self) noexcept nogil:
        self.look_down()
        Features.average(self)
        self.feed_back()

    cdef void look_down(self) noexcept nogil:
        """Fill `chances`, given the states below."""
        cdef index under, j, width = self.width
        cdef double* inputs
        memcpy(self.chances, self.drive, self.n_windows * width * sizeof(double))
        for under in range(self.below.n_windows):
            for j in range(self.n_offsets):
                rows_mix(self.row, self.below.states + under * self.below.width, 1,
                         &self.weights[self.start_of(j, 0)], self.below.n, width, False)
                inputs = self.chances + self.window_over(under, j) * width
                row_add(inputs, inputs, self.row, 1, width)
        self.activate()

    cdef void feed_back(self) noexcept nogil:
        """Replace the input that the features below get from these."""
        cdef index under, j, width = self.below.width
        cdef double* inputs
        row_fill(self.below.feedback, 0, self.below.n_windows * width)
        for under in range(self.below.n_windows):
            inputs = self.below.feedback + under * width
            for j in range(self.n_offsets):
                rows_mix(self.below.row, self.states + self.window_over(under, j) * self.width, 1,
                         self.by_feature + j * self.n * width, self.n, width, False)
                row_add(inputs, inputs, self.below.row, 1, width)

    cdef void count(self, double factor, double rounder) noexcept nogil:
        """By mean field, two features are on together with the product of their chances."""
        cdef index under, window, j, feature, width = self.width
        cdef const double* lower
        for window in range(self.n_windows):
            self.count_drive(window, self.chances + window * width, factor, rounder)
        for under in range(self.below.n_windows):
            lower = self.below.chances + under * self.below.width
            for j in range(self.n_offsets):
                window = self.window_over(under, j)
                for feature in range(self.below.n):
                    row_add_on_grid(self.total + self.start_of(j, feature),
                                    self.chances + window * width, factor * lower[feature],
                                    rounder, width)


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

    cdef void draw(self, uint64_t* random) noexcept nogil:
        cdef index t
        for t in range(self.chain.length):
            self.uniforms[t] = uniform(random)
        self.chain.observe(True)
        self.chain.forward()
        self.chain.sample_path(self.uniforms, self.path)

    cdef void add_field(self, double* field) noexcept nogil:
        cdef index t, y, width = padded(self.chain.n_labels)
        cdef const double* emissions
        for t in range(self.chain.length):
            emissions = self.chain.emissions(t) + self.path[t]
            for y in range(self.chain.n_labels):
                field[t * width + y] += emissions[y * self.chain.width]

    cdef void count(self, double factor, double rounder) noexcept nogil:
        self.chain.rounder = rounder
        self.chain.sequence_loss(CLAMPED, -factor, NULL)
