# Passes over the weight vector, each fused and run on a part of it at a time, without the GIL.
#
# Needs rows.pxi.

cdef enum:
    CACHED = 1024  # entries that stay in the first-level cache while the history streams past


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
                  const double[::1] square, double[::1] gradient):
    """Return sum(linear * x + square * x^2), and add its gradient."""
    cdef index k
    cdef double value = 0
    with nogil:
        for k in range(start, stop):
            value += (linear[k] + square[k] * x[k]) * x[k]
            gradient[k] += linear[k] + 2 * square[k] * x[k]
    return value


def measure(index start, index stop, const double[::1] x, const double[::1] gradient,
            const double[::1] scales, const double[::1] l1):
    """The sums of squares of the weights and of their slopes, and how many weights are not 0."""
    cdef index k, n_active = 0
    cdef double slope, weight_squares = 0, slope_squares = 0
    cdef bint has_l1 = l1 is not None
    with nogil:
        for k in range(start, stop):
            slope = least_subgradient(x[k], gradient[k], l1[k]) if has_l1 else gradient[k]
            slope /= scales[k]
            slope_squares += slope * slope
            weight_squares += (x[k] * scales[k]) * (x[k] * scales[k])
            n_active += x[k] != 0
    return weight_squares, slope_squares, n_active


cdef class History:
    """The vectors of L-BFGS and OWL-QN. They only shape a direction, so float32 is enough.

    Rows 2i and 2i + 1 hold a step s and its change of gradient y. `slope` is the gradient or,
    under the penalty sum(l1 * |x|), the subgradient nearest to zero.
    """

    cdef float[:, ::1] rows
    cdef float[::1] slope, direction
    cdef const double[::1] l1
    cdef bint has_l1

    def __init__(self, index size, index memory, l1):
        self.rows = np.zeros((2 * memory, size), np.float32)
        self.slope, self.direction = np.zeros((2, size), np.float32)
        self.l1, self.has_l1 = l1, l1 is not None

    def record(self, index start, index stop, index pair, index n_pairs, const double[::1] x,
               const double[::1] gradient, const double[::1] old_x, const double[::1] old_gradient):
        """Store a pair. Returns each row's products with its y and the slope; last, the norms."""
        products = np.zeros((2 * n_pairs + 1, 2))
        cdef double[:, ::1] out = products
        cdef index k, i, low, n
        cdef float* s = &self.rows[2 * pair, 0]
        cdef float* y = &self.rows[2 * pair + 1, 0]
        cdef float* slope = &self.slope[0]
        cdef float point[CACHED]
        with nogil:
            for low from start <= low < stop by CACHED:
                n = min(<index>CACHED, stop - low)
                for k in range(low, low + n):
                    s[k] = <float>(x[k] - old_x[k])
                    y[k] = <float>(gradient[k] - old_gradient[k])
                    slope[k], point[k - low] = <float>gradient[k], <float>x[k]
                if self.has_l1:
                    for k in range(low, low + n):
                        slope[k] = <float>least_subgradient(x[k], gradient[k], self.l1[k])
                        y[k] = y[k] if s[k] != 0 else 0  # curvature counts only where x could move
                for i in range(2 * n_pairs):
                    out[i, 0] += floats_dot(&self.rows[i, low], y + low, n)
                    out[i, 1] += floats_dot(&self.rows[i, low], slope + low, n)
                out[2 * n_pairs, 0] += floats_dot(point, point, n)
                out[2 * n_pairs, 1] += floats_dot(slope + low, slope + low, n)
        return products

    def steer(self, index start, index stop, float of_slope, const float[::1] of_rows):
        """Make the direction from the slope and the rows."""
        cdef index k, i, low, high
        cdef float* direction = &self.direction[0]
        cdef const float* row
        cdef float factor
        with nogil:
            for low from start <= low < stop by CACHED:
                high = min(low + CACHED, stop)
                for k in range(low, high):
                    direction[k] = of_slope * self.slope[k]
                for i in range(of_rows.shape[0]):
                    row, factor = &self.rows[i, 0], of_rows[i]
                    for k in range(low, high):
                        direction[k] += factor * row[k]

    def move(self, index start, index stop, double step, const double[::1] x, double[::1] out):
        """Step from x. Returns the change that the slope predicts, and the L1 penalty."""
        cdef index k
        cdef double side, predicted = 0, penalty = 0
        with nogil:
            for k in range(start, stop):
                out[k] = x[k] + step * self.direction[k]
            if self.has_l1:
                for k in range(start, stop):
                    # Stay in the orthant: a weight stops at zero, and leaves it only downhill.
                    side = x[k] if x[k] != 0 else -self.slope[k]
                    out[k] = out[k] if out[k] * side > 0 else 0
            for k in range(start, stop):
                predicted += self.slope[k] * (out[k] - x[k])
                if self.has_l1:
                    penalty += self.l1[k] * fabs(out[k])
        return predicted, penalty


cdef inline double least_subgradient(double x, double gradient, double l1) noexcept nogil:
    cdef double low = gradient + (l1 if x > 0 else -l1), high = gradient + (-l1 if x < 0 else l1)
    return max(low, 0.0) + min(high, 0.0)
