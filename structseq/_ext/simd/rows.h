/* Operations on rows of doubles. A row's width is a multiple of LANES, so no loop has a remainder.
 *
 * The compiler's flags choose the vector size: this one source serves every instruction set.
 */
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "lanes.h"

#define EACH(j, width) for (ptrdiff_t j = 0; j < (width); j += LANES)

INLINE vec splat(double x) { vec zero = {0}; return x - zero; }

INLINE double lanes_sum(vec v) {
    double x[LANES];
    AT(x) = v;
    UNROLLED for (int n = LANES / 2; n; n /= 2) UNROLLED for (int i = 0; i < n; i++) x[i] += x[i + n];
    return x[0];
}

INLINE double lanes_max(vec v) {
    double x[LANES];
    AT(x) = v;
    UNROLLED for (int i = 1; i < LANES; i++) x[0] = x[0] > x[i] ? x[0] : x[i];
    return x[0];
}

/* exp(x) = 2^n exp(r) with |r| <= log(2) / 2, by Taylor's series; 0 below -700. For x < 700. */
INLINE vec vec_exp(vec x) {
    const double magic = 6755399441055744.0 + 1023; /* leaves n + 1023 in the lowest bits */
    vec shifted = x * 1.4426950408889634 + magic, n = shifted - magic;
    vec r = x - n * 6.93147180369123816490e-01 - n * 1.90821492927058770002e-10;
    vec r2 = r * r, r4 = r2 * r2;
    vec low = (1 + r) + r2 * (1. / 2 + r * (1. / 6));
    vec middle = (1. / 24 + r * (1. / 120)) + r2 * (1. / 720 + r * (1. / 5040));
    vec high = (1. / 40320 + r * (1. / 362880)) + r2 * (1. / 3628800 + r * (1. / 39916800));
    vec series = low + r4 * (middle + r4 * (high + r4 * (1. / 479001600)));
    vec power = vec_of(bits_of(shifted) << 52); /* those bits become the exponent */
    return WHERE(x < -700.0, splat(0), series * power);
}

INLINE void row_fill(double *out, double value, ptrdiff_t width) {
    EACH(j, width) AT(out + j) = splat(value);
}

INLINE void row_scale(double *out, const double *a, double factor, ptrdiff_t width) {
    EACH(j, width) AT(out + j) = AT(a + j) * factor;
}

INLINE void row_subtract(double *out, const double *a, double amount, ptrdiff_t width) {
    EACH(j, width) AT(out + j) = AT(a + j) - amount;
}

/* out = a + factor * b */
INLINE void row_add(double *out, const double *a, const double *b, double factor, ptrdiff_t width) {
    EACH(j, width) AT(out + j) = AT(a + j) + AT(b + j) * factor;
}

/* out = factor * a * b; returns the sum of a * b */
INLINE double row_multiply(double *out, const double *a, const double *b, double factor,
                           ptrdiff_t width) {
    vec sum = {0};
    EACH(j, width) {
        vec product = AT(a + j) * AT(b + j);
        AT(out + j) = product * factor;
        sum += product;
    }
    return lanes_sum(sum);
}

INLINE double row_sum(const double *a, ptrdiff_t width) {
    vec sum = {0};
    EACH(j, width) sum += AT(a + j);
    return lanes_sum(sum);
}

INLINE double row_dot(const double *a, const double *b, ptrdiff_t width) {
    vec sum = {0};
    EACH(j, width) sum += AT(a + j) * AT(b + j);
    return lanes_sum(sum);
}

INLINE double row_max(const double *a, ptrdiff_t width) {
    vec most = splat(-INFINITY);
    EACH(j, width) most = LARGER(most, AT(a + j));
    return lanes_max(most);
}

INLINE void row_maximum(double *out, const double *a, const double *b, ptrdiff_t width) {
    EACH(j, width) AT(out + j) = LARGER(AT(a + j), AT(b + j));
}

/* The least a[j] among those whose score is not -inf, or 1. */
INLINE double row_least_allowed(const double *a, const double *scores, ptrdiff_t width) {
    vec most = splat(-1);
    EACH(j, width) most = LARGER(most, WHERE(AT(scores + j) > -INFINITY, -AT(a + j), splat(-1)));
    return -lanes_max(most);
}

/* out = exp(a - shift); returns its sum */
INLINE double row_exp(double *out, const double *a, double shift, ptrdiff_t width) {
    vec sum = {0};
    EACH(j, width) sum += AT(out + j) = vec_exp(AT(a + j) - shift);
    return lanes_sum(sum);
}

/* a = exp(a). Each exp is a long chain of steps, so two at a time keep the processor busy. */
INLINE void row_exp_in_place(double *a, ptrdiff_t width) {
    ptrdiff_t j = 0;
    for (; j + LANES < width; j += 2 * LANES) {
        vec first = vec_exp(AT(a + j)), second = vec_exp(AT(a + j + LANES));
        AT(a + j) = first;
        AT(a + j + LANES) = second;
    }
    if (j < width) AT(a + j) = vec_exp(AT(a + j));
}

INLINE void row_sigmoid(double *a, ptrdiff_t width) {
    EACH(j, width) AT(a + j) = 1 / (1 + vec_exp(-LARGER(AT(a + j), splat(-690))));
}

/* x to the nearest point of a grid, whose step is the last bit of `rounder`. Sums of such numbers
 * are exact, and so do not depend on their order, or on how the work fell to the threads. */
#define ON_GRID(x, rounder) (((x) + (rounder)) - (rounder))

INLINE void row_add_on_grid(double *out, const double *a, double factor, double rounder,
                            ptrdiff_t width) {
    EACH(j, width) AT(out + j) += ON_GRID(AT(a + j) * factor, rounder);
}

/* The operations below go over many rows, and hold up to eight vectors of columns in registers.
 * BODY runs with `column` the first of them and `n`, a constant, their number. */
#define SPAN (8 * LANES)
#define BY_COLUMNS(BODY) COLUMNS_FROM(0, SPAN, BODY)
#define COLUMNS_FROM(first, stride, BODY)                                                         \
    for (ptrdiff_t column = (first); 0 <= column && column < width; column += (stride))           \
        switch ((width - column) / LANES) {                                                       \
            case 1: { enum { n = 1 }; BODY } break;                                               \
            case 2: { enum { n = 2 }; BODY } break;                                               \
            case 3: { enum { n = 3 }; BODY } break;                                               \
            case 4: { enum { n = 4 }; BODY } break;                                               \
            case 5: { enum { n = 5 }; BODY } break;                                               \
            case 6: { enum { n = 6 }; BODY } break;                                               \
            case 7: { enum { n = 7 }; BODY } break;                                               \
            default: { enum { n = 8 }; BODY }                                                     \
        }
#define HELD UNROLLED for (int v = 0; v < n; v++)
#define OF(row) AT((row) + column + v * LANES)

/* out = sum_i weights[i * step] * rows[i]. Narrow rows are summed in two halves, since each
 * addition must wait for the one before. Going through the columns `backwards` at every other call
 * changes no result, but starts on the part of a large matrix that is still in the cache. */
static inline void rows_mix(double *out, const double *weights, ptrdiff_t step, const double *rows,
                            ptrdiff_t count, ptrdiff_t width, int backwards) {
#define TERM(i) (weights[(i) * step] * OF(rows + (i) * width))
    COLUMNS_FROM(backwards ? (width - 1) / SPAN * SPAN : 0, backwards ? -SPAN : SPAN,
               vec held[n]; vec odd[n]; ptrdiff_t i = 0;
               HELD held[v] = odd[v] = splat(0);
               for (; n <= 4 && i + 1 < count; i += 2)
                   HELD { held[v] += TERM(i); odd[v] += TERM(i + 1); }
               for (; i < count; i++) HELD held[v] += TERM(i);
               HELD OF(out) = held[v] + odd[v];)
}

/* out = max_i (scores[i] + rows[i]) */
static inline void rows_best(double *out, const double *scores, const double *rows,
                             ptrdiff_t count, ptrdiff_t width) {
    BY_COLUMNS(vec held[n]; HELD held[v] = splat(-INFINITY);
               for (ptrdiff_t i = 0; i < count; i++)
                   HELD held[v] = LARGER(held[v], scores[i] + OF(rows + i * width));
               HELD OF(out) = held[v];)
}

/* A table is larger than the cache, and a token has too few rows for the processor to see far
 * ahead. So each row asks for a later one: `starts` must have AHEAD more entries than are used. */
#define AHEAD 16
#define ASK_AHEAD(i) \
    HELD if (v * LANES % 8 == 0) PREFETCH(table + starts[(i) + AHEAD] + column + v * LANES)
#define GATHER(FACTOR)                                                                            \
    BY_COLUMNS(vec held[n]; HELD held[v] = OF(base);                                              \
               for (ptrdiff_t i = 0; i < count; i++) {                                            \
                   ASK_AHEAD(i);                                                                  \
                   HELD held[v] += FACTOR * OF(table + starts[i]);                                \
               }                                                                                  \
               HELD OF(out) = held[v];)

/* out = base + sum_i values[i] * (the row at table + starts[i]). No values means all 1. */
static inline void rows_gather(double *out, const double *base, const double *table,
                               const int32_t *starts, const double *values, ptrdiff_t count,
                               ptrdiff_t width) {
    if (values) {
        GATHER(values[i])
    } else {
        GATHER(1.0)
    }
}

/* The transpose of rows_gather, on the grid. */
static inline void rows_scatter(const double *row, double factor, double rounder, double *table,
                                const int32_t *starts, const double *values, ptrdiff_t count,
                                ptrdiff_t width) {
    if (values) {
        for (ptrdiff_t i = 0; i < count; i++) {
            PREFETCH(table + starts[i + AHEAD]);
            row_add_on_grid(table + starts[i], row, factor * values[i], rounder, width);
        }
    } else if (count) {
        BY_COLUMNS(vec held[n]; HELD held[v] = ON_GRID(OF(row) * factor, rounder);
                   for (ptrdiff_t i = 0; i < count; i++) {
                       double *target = table + starts[i];
                       ASK_AHEAD(i);
                       HELD OF(target) += held[v];
                   })
    }
}

