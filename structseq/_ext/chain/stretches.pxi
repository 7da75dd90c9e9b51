# The probability that a stretch of tokens keeps to given labels, whatever the other tokens have.
#
# Read from its end, a chain is a Markov process with the steps
#   p(y_{t-1} = i | y_t = j)  proportional to  alpha[t-1, i] exp(edge_t[i, j])
# So the marginal of a stretch's last token is carried back to its first, and at each token the mass
# of the states that are not allowed is dropped. One forward-backward serves all of a sequence's.
#
# Needs simd/rows.pxi and batch.pxi.


def stretch_probabilities(Batch chain, index start, index stop, const int64_t[::1] bounds,
                          const int64_t[::1] firsts, const int64_t[::1] offsets,
                          const int32_t[::1] codes, const double[:, ::1] allowed, double[::1] out):
    """Answer for the stretches of sequences start to stop; sequence s has bounds[s]:bounds[s + 1].

    Stretch k begins at token firsts[k], and has a row of `allowed` (1 or 0 for each state) for each
    of its tokens in codes[offsets[k]:offsets[k + 1]].
    """
    cdef double[::1] scratch = aligned_zeros(chain.width)
    cdef index sequence, k
    with nogil:
        for sequence in range(start, stop):
            if bounds[sequence] == bounds[sequence + 1]:
                continue
            chain.load(sequence, False)
            chain.forward()
            chain.backward(chain.posterior, False)
            for k in range(bounds[sequence], bounds[sequence + 1]):
                out[k] = carry_back(chain, firsts[k] - chain.first, offsets[k + 1] - offsets[k],
                                    &codes[offsets[k]], allowed, &scratch[0])


cdef double carry_back(Batch chain, index first, index length, const int32_t* codes,
                       const double[:, ::1] allowed, double* mass) noexcept nogil:
    cdef index step, j, width = chain.width
    cdef double* earlier = chain.reached  # idle once `forward` has ended
    cdef double total = 0
    memcpy(mass, chain.posterior + (first + length - 1) * width, width * sizeof(double))
    for step in range(length - 1, 0, -1):
        row_fill(earlier, 0, width)
        for j in range(chain.n_states):
            if allowed[codes[step], j] and mass[j] > 0:
                step_back(chain, first + step, j)
                row_add(earlier, earlier, chain.row, mass[j], width)
        memcpy(mass, earlier, width * sizeof(double))
    for j in range(chain.n_states):
        total += allowed[codes[0], j] * mass[j]
    return total


cdef void step_back(Batch chain, index t, index j) noexcept nogil:
    """row[i] = p(y_{t-1} = i | y_t = j)"""
    cdef index i, width = chain.width
    cdef const double* factors
    cdef double total = 0
    if chain.in_log_space:
        chain.arrivals(t, j)
        softmax(chain.row, chain.row, width)
        return
    factors = chain.factors(t) + j
    row_fill(chain.row, 0, width)
    for i in range(chain.n_states):
        chain.row[i] = chain.alpha[(t - 1) * width + i] * factors[i * width]
        total += chain.row[i]
    row_scale(chain.row, chain.row, 1 / total, width)
