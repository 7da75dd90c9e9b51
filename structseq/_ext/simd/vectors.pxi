# Passes over the weight vector, each fused and run on a part of it at a time, without the GIL.
#
# Needs rows.pxi.

cdef extern from "simd/packed.h" nogil:
    enum: PACKED
    float pack(int16_t* out, float* values)
    void packed_dots(double* out, const int16_t* row, float unit, const float* a, const float* b)
    void packed_add(float* out, const int16_t* row, float factor)
    double floats_dot(const float* a, const float* b)


def spread(index start, index stop, const double[::1] x, const double[::1] gains,
           const int32_t[::1] slots, double[::1] buffer):
    """Put the optimiser's variables where the kernel reads its weights."""
    cdef index k
    with nogil:
        for k in range(start, stop):
            buffer[slots[k]] = gains[k] * x[k]


def collect(index start, index stop, const double[::1] gains, const int32_t[::1] slots,
            list gradients, double[::1] out):
    """The transpose of `spread`, over the sum of the threads' gradients, which it clears."""
    cdef index k, number, last = len(gradients) - 1
    cdef double[::1] gradient
    cdef double total
    for number, gradient in enumerate(gradients):
        with nogil:
            for k in range(start, stop):
                total = gradient[slots[k]] + (out[k] if number else 0)
                out[k] = total * gains[k] if number == last else total
                gradient[slots[k]] = 0


def add_quadratic(index start, index stop, const double[::1] x, const double[::1] linear,
                  double c2, const double[::1] scales, double[::1] gradient):
    """Return sum(linear * x + c2 * (scales * x)^2), and add its gradient."""
    cdef index k, low, n
    cdef double shrinkage, value = 0
    cdef double terms[PACKED]
    with nogil:
        for low from start <= low < stop by PACKED:
            n = min(<index>PACKED, stop - low)
            for k in range(low, low + n):
                shrinkage = c2 * scales[k] * scales[k] * x[k]
                terms[k - low] = (linear[k] + shrinkage) * x[k]
                gradient[k] += linear[k] + 2 * shrinkage
            value += sum_of(terms, n)
    return value


cdef inline double sum_of(double* terms, index n) noexcept nogil:
    """With vector instructions, which the compiler may not use for a running sum."""
    cdef index k
    for k in range(n, padded(n)):
        terms[k] = 0
    return row_sum(terms, padded(n))


def exact_sum(const double[::1] terms):
    """The sum, and what rounding took from it, by Knuth's two-sum."""
    cdef index k
    cdef double total = 0, lost = 0, term, before, taken
    for k in range(terms.shape[0]):
        before, term = total, terms[k]
        total = before + term
        taken = total - before
        lost += (before - (total - taken)) + (term - taken)
    return [total, lost] if fabs(total) < INFINITY else [total]


def measure(index start, index stop, const double[::1] x, const double[::1] gradient,
            const double[::1] scales, const double[::1] l1):
    """The sums of squares of the weights and of their slopes, and how many weights are not 0."""
    cdef index k, low, n, n_active = 0
    cdef double weight_squares = 0, slope_squares = 0
    cdef double weights[PACKED]
    cdef double slopes[PACKED]
    cdef bint has_l1 = l1 is not None
    with nogil:
        for low from start <= low < stop by PACKED:
            n = min(<index>PACKED, stop - low)
            memcpy(slopes, &gradient[low], n * sizeof(double))
            if has_l1:
                for k in range(n):
                    slopes[k] = least_subgradient(x[low + k], slopes[k], l1[low + k])
            for k in range(n):
                slopes[k] = (slopes[k] / scales[low + k]) ** 2
                weights[k] = (x[low + k] * scales[low + k]) ** 2
                n_active += x[low + k] != 0
            weight_squares += sum_of(weights, n)
            slope_squares += sum_of(slopes, n)
    return weight_squares, slope_squares, n_active


cdef class History:
    """The vectors of L-BFGS and OWL-QN. They only shape a direction, so 16 bits are enough.

    Rows 2i and 2i + 1 hold a step s and its change of gradient y, in runs of PACKED; any part that
    it is given starts at a whole run. `slope` is the gradient or, under the penalty sum(l1 * |x|),
    the subgradient nearest to zero.
    """

    cdef int16_t[:, :, ::1] rows    # (runs, rows, PACKED)
    cdef float[:, ::1] units        # (runs, rows)
    cdef float[::1] slope, gradient
    cdef const double[::1] l1
    cdef bint has_l1

    def __init__(self, index size, index memory, l1):
        n_runs = size // PACKED + 1
        self.rows = np.zeros((n_runs, 2 * memory, PACKED), np.int16)
        self.units = np.zeros((n_runs, 2 * memory), np.float32)
        self.slope = self.gradient = np.zeros(n_runs * PACKED, np.float32)
        self.l1, self.has_l1 = l1, l1 is not None
        if self.has_l1:
            self.gradient = np.zeros(n_runs * PACKED, np.float32)

    def record(self, index start, index stop, index pair, index n_pairs, const double[::1] x,
               const double[::1] gradient, const double[::1] old_x):
        """Store a pair. Returns each row's products with its y and the slope; last, the norms."""
        products = np.zeros((2 * n_pairs + 1, 2))
        cdef double[:, ::1] out = products
        cdef index k, i, low, n, run
        cdef float s[PACKED]
        cdef float y[PACKED]
        cdef float point[PACKED]
        cdef float* slope
        cdef float* kept
        with nogil:
            for low from start <= low < stop by PACKED:
                run, n = low // PACKED, min(<index>PACKED, stop - low)
                slope, kept = &self.slope[low], &self.gradient[low]
                for k in range(n):
                    s[k], point[k] = <float>(x[low + k] - old_x[low + k]), <float>x[low + k]
                for k in range(n):
                    y[k], kept[k] = <float>(gradient[low + k] - kept[k]), <float>gradient[low + k]
                for k in range(n, PACKED):
                    s[k] = y[k] = point[k] = 0
                if self.has_l1:
                    for k in range(n):
                        slope[k] = <float>least_subgradient(x[low + k], gradient[low + k],
                                                            self.l1[low + k])
                    for k in range(n):
                        y[k] = y[k] if s[k] != 0 else 0  # curvature counts only where x could move
                self.units[run, 2 * pair] = pack(&self.rows[run, 2 * pair, 0], s)
                self.units[run, 2 * pair + 1] = pack(&self.rows[run, 2 * pair + 1, 0], y)
                for i in range(2 * n_pairs):
                    packed_dots(&out[i, 0], &self.rows[run, i, 0], self.units[run, i], y, slope)
                out[2 * n_pairs, 0] += floats_dot(point, point)
                out[2 * n_pairs, 1] += floats_dot(slope, slope)
        return products

    def move(self, index start, index stop, float of_slope, const float[::1] of_rows, double step,
             const double[::1] x, double[::1] out):
        """Step from x, along these multiples of the slope and the rows.

        Returns the change that the slope predicts, and the L1 penalty.
        """
        cdef index k, i, low, n, run
        cdef double side, predicted = 0, penalty = 0
        cdef float direction[PACKED]
        cdef double terms[PACKED]
        cdef const float* slope
        cdef const double* here
        cdef double* there
        with nogil:
            for low from start <= low < stop by PACKED:
                run, n = low // PACKED, min(<index>PACKED, stop - low)
                slope, here, there = &self.slope[low], &x[low], &out[low]
                for k in range(PACKED):
                    direction[k] = of_slope * slope[k]
                for i in range(of_rows.shape[0]):
                    packed_add(direction, &self.rows[run, i, 0], of_rows[i] * self.units[run, i])
                for k in range(n):
                    there[k] = here[k] + step * direction[k]
                if self.has_l1:
                    for k in range(n):
                        # Stay in the orthant: a weight stops at zero, and leaves it only downhill.
                        side = here[k] if here[k] != 0 else -slope[k]
                        there[k] = there[k] if there[k] * side > 0 else 0
                    for k in range(n):
                        terms[k] = self.l1[low + k] * fabs(there[k])
                    penalty += sum_of(terms, n)
                for k in range(n):
                    terms[k] = slope[k] * (there[k] - here[k])
                predicted += sum_of(terms, n)
        return predicted, penalty


cdef inline double least_subgradient(double x, double gradient, double l1) noexcept nogil:
    cdef double low = gradient + (l1 if x > 0 else -l1), high = gradient + (-l1 if x < 0 else l1)
    return max(low, 0.0) + min(high, 0.0)
