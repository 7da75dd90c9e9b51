# The marginals of the labels at neighbouring tokens.
#
# Needs model.pxi.


cdef class PairBatch(ModelBatch):
    """A model whose backward pass adds up the pairs of states, by their labels."""

    cdef const int64_t[::1] labels  # of each state
    cdef double[:, :, ::1] out

    def pair_marginals(self, index start, index stop, double[::1] log_z,
                       const int64_t[::1] labels, double[:, :, ::1] out):
        """Write log Z, and add p(y_{t-1}, y_t) to out[t]."""
        cdef index sequence
        self.labels, self.out, self.sums_pairs = labels, out, False
        self.always_log_space = self.sparse is not None  # or only the listed pairs are computed
        with nogil:
            for sequence in range(start, stop):
                self.load(sequence, False)
                log_z[sequence] = self.forward()
                if log_z[sequence] > -INFINITY:
                    self.backward(self.posterior, True)

    cdef void take_pairs(self, index t, const double* pairs) noexcept nogil:
        cdef index i, j
        for i in range(self.n_states):
            for j in range(self.n_states):
                self.out[self.first + t, self.labels[i], self.labels[j]] += pairs[i * self.width + j]
