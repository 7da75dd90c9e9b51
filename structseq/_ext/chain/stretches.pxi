# The probability that a stretch of tokens keeps to given labels, whatever the other tokens have.
#
# Read from its end, a chain is a Markov process with the steps
#   p(y_{t-1} = i | y_t = j)  proportional to  alpha[t-1, i] exp(edge_t[i, j])
# So the marginal of a stretch's last token is carried back to its first, and at each token the mass
# of the states that are not allowed is dropped. One forward-backward serves all of a sequence's.
#
# Needs simd/rows.pxi and batch.pxi.

cimport cython


@cython.boundscheck(True)
def stretches_of(const int64_t[:] firsts, const int64_t[:] stops, const int64_t[:] labels,
                 const int64_t[:] places, const int64_t[::1] offsets, index n_labels,
                 bint may_go_on):
    """Each span with its neighbours, as (firsts, offsets, codes, bounds). The spans are in order.

    Span k has the labels from `labels[places[k]]` on. Of n labels, code c allows label c, code
    c + n those that c does not continue, and code c + 2n those that do not continue c. Sequence s
    has the stretches bounds[s]:bounds[s + 1].
    """
    cdef index k = 0, sequence, t, n_spans = firsts.shape[0], n_codes = 0
    for t in range(n_spans):
        n_codes += stops[t] - firsts[t] + 2
    arrays = (np.empty(n_spans, np.int64), np.zeros(n_spans + 1, np.int64), np.empty(n_codes, np.int32),
              np.zeros(offsets.shape[0], np.int64))
    cdef int64_t[::1] starts = arrays[0], ends = arrays[1], bounds = arrays[3]
    cdef int32_t[::1] codes = arrays[2]
    n_codes = 0
    for sequence in range(offsets.shape[0] - 1):
        while k < n_spans and firsts[k] < offsets[sequence + 1]:
            if not offsets[sequence] <= firsts[k] < stops[k] <= offsets[sequence + 1]:
                raise ValueError("the spans are out of order, or one is not inside a sequence")
            starts[k] = max(firsts[k] - 1, offsets[sequence])
            for t in range(stops[k] - firsts[k]):
                codes[n_codes + firsts[k] - starts[k] + t] = <int32_t>labels[places[k] + t]
            n_codes += add_neighbours(&codes[n_codes], stops[k] - firsts[k], starts[k] < firsts[k],
                                      stops[k] < offsets[sequence + 1] and not may_go_on, n_labels)
            k += 1
            ends[k] = n_codes
        bounds[sequence + 1] = k
    return arrays[0], arrays[1], arrays[2][:n_codes], arrays[3]


cdef index add_neighbours(int32_t* codes, index length, bint before, bint after,
                          index n_labels) noexcept nogil:
    """Put codes around a span's labels, which leave room for one before. Returns their number."""
    if before:
        codes[0] = <int32_t>(n_labels + codes[1])
        length += 1
    if after:
        codes[length] = <int32_t>(2 * n_labels + codes[length - 1])
        length += 1
    return length


def stretch_probabilities(Batch chain, index start, index stop, const int64_t[::1] bounds,
                          const int64_t[::1] firsts, const int64_t[::1] offsets,
                          const int32_t[::1] codes, const double[:, ::1] allowed, double[::1] out):
    """Answer for the stretches of sequences start to stop; sequence s has bounds[s]:bounds[s + 1].

    Stretch k begins at token firsts[k], and has a row of `allowed` (1 or 0 for each state) for each
    of its tokens in codes[offsets[k]:offsets[k + 1]].
    """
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
                                    &codes[offsets[k]], allowed, chain.pairs)


def best_runs(Batch chain, index start, index stop, const unsigned char[::1] inside,
              const double[:, ::1] allowed, double[::1] scores, int32_t[::1] paths,
              int32_t[::1] stops, double[::1] probabilities):
    """`viterbi` and then `weigh_runs` for sequences start to stop, which are scored only once."""
    cdef index sequence, first
    with nogil:
        for sequence in range(start, stop):
            chain.load(sequence, True)
            scores[sequence], first = chain.max_forward(), chain.first
            if chain.length and fabs(scores[sequence]) < INFINITY:
                chain.trace_back(&paths[first], chain.length, NULL)
                weigh_runs(chain, &paths[first], &inside[0], allowed, &stops[first],
                           &probabilities[first])


cdef void weigh_runs(Batch chain, const int32_t* path, const unsigned char* inside,
                     const double[:, ::1] allowed, int32_t* stops,
                     double* probabilities) noexcept nogil:
    """At the first token of each span on a path, write its stop and its probability.

    Other tokens get a stop of 0. Each state is a label, which is `inside` a span or not.
    """
    cdef index first = 0, stop, start, n_codes, n = chain.n_states, length = chain.length
    cdef bint has_marginals = False
    cdef int32_t* codes = <int32_t*>chain.potential  # idle once `backward` has ended
    memset(stops, 0, length * sizeof(int32_t))
    for stop in range(1, length + 1):
        if stop < length and not allowed[2 * n + path[stop - 1], path[stop]]:
            continue
        if inside[path[first]]:
            if not has_marginals:
                chain.forward()
                chain.backward(chain.posterior, False)
                has_marginals = True
            start = max(first - 1, 0)
            memcpy(codes + first - start, path + first, (stop - first) * sizeof(int32_t))
            n_codes = add_neighbours(codes, stop - first, first > 0, stop < length, n)
            probabilities[first] = carry_back(chain, start, n_codes, codes, allowed, chain.pairs)
            stops[first] = <int32_t>stop
        first = stop


cdef double carry_back(Batch chain, index first, index length, const int32_t* codes,
                       const double[:, ::1] allowed, double* mass) noexcept nogil:
    cdef index step, j, width = chain.width
    cdef double* earlier = chain.reached  # idle once `forward` has ended, as `mass` is
    cdef const double* alpha
    cdef double total = 0
    memcpy(mass, chain.posterior + (first + length - 1) * width, width * sizeof(double))
    for step in range(length - 1, 0, -1):
        for j in range(chain.n_states):
            mass[j] *= allowed[codes[step], j]
        if chain.shared and not chain.in_log_space:  # all the states at once
            alpha = chain.alpha + (first + step - 1) * width
            chain.step_forward(first + step, alpha, earlier)
            for j in range(chain.n_states):
                mass[j] = mass[j] / earlier[j] if mass[j] > 0 else 0
            chain.step_backward(first + step, mass, earlier)
            row_multiply(mass, alpha, earlier, 1, width)
            continue
        row_fill(earlier, 0, width)
        for j in range(chain.n_states):
            if mass[j] > 0:
                row_fill(chain.row, 0, width)
                chain.step_back(first + step, j)
                row_add(earlier, earlier, chain.row, mass[j] / row_sum(chain.row, width), width)
        memcpy(mass, earlier, width * sizeof(double))
    for j in range(chain.n_states):
        total += allowed[codes[0], j] * mass[j]
    return min(total, 1.0)
