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
    UNROLLED for (int i = 1; i < LANES; i++) v = LARGER(v, splat(x[i])); /* scalars would branch */
    AT(x) = v;
    return x[0];
}

/* x = exp(x) for a few vectors, taken side by side, since each is a long chain of steps.
 *
 * exp(x) = 2^n exp(r) with |r| <= log(2) / 2. The polynomial is Taylor's, economised by Chebyshev's
 * to an error of 2e-17 there. The result is 0 below -700. For x < 700. */
#define MOST_EXPS 4
INLINE void vecs_exp(vec *x, int count) {
    static const double series[] = {
        2.5105215165649368e-08, 2.7620086491464514e-07, 2.75572554044176e-06, 2.4801521299750923e-05,
        1.9841269874817515e-04, 1.388888891721154e-03,  8.333333333326136e-03, 4.166666666662413e-02,
        1.666666666666667e-01,  5.000000000000001e-01,  1,                     1};
    const double magic = 6755399441055744.0 + 1023; /* leaves n + 1023 in the lowest bits */
    vec r[MOST_EXPS], power[MOST_EXPS];
    UNROLLED for (int v = 0; v < count; v++) {
        vec shifted = x[v] * 1.4426950408889634 + magic;
        power[v] = vec_of(bits_of(shifted) << 52); /* those bits become the exponent */
        r[v] = x[v] - (shifted - magic) * 0.6931471805599453;
    }
    vec sum[MOST_EXPS];
    UNROLLED for (int v = 0; v < count; v++) sum[v] = splat(series[0]);
    UNROLLED for (int k = 1; k < 12; k++)
        UNROLLED for (int v = 0; v < count; v++) sum[v] = sum[v] * r[v] + series[k];
    UNROLLED for (int v = 0; v < count; v++) x[v] = WHERE(x[v] < -700.0, splat(0), sum[v] * power[v]);
}

INLINE vec vec_exp(vec x) {
    vecs_exp(&x, 1);
    return x;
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
    vec sum = {0}, x[MOST_EXPS];
    ptrdiff_t j = 0;
    for (; j + MOST_EXPS * LANES <= width; j += MOST_EXPS * LANES) {
        UNROLLED for (int v = 0; v < MOST_EXPS; v++) x[v] = AT(a + j + v * LANES) - shift;
        vecs_exp(x, MOST_EXPS);
        UNROLLED for (int v = 0; v < MOST_EXPS; v++) sum += AT(out + j + v * LANES) = x[v];
    }
    for (; j < width; j += LANES) sum += AT(out + j) = vec_exp(AT(a + j) - shift);
    return lanes_sum(sum);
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

/* out[i, j] = factors[i, j] * sum_t a[t, i] * b[t, j], for the first `n_rows` values of i. Narrow
 * rows are made two at a time, which halves the loads of b. */
static inline void rows_outer(double *out, const double *factors, const double *a, const double *b,
                              ptrdiff_t n_rows, ptrdiff_t count, ptrdiff_t width) {
    BY_COLUMNS(for (ptrdiff_t i = 0; i < n_rows; i += n <= 6 ? 2 : 1) {
        ptrdiff_t twin = i + 1 < n_rows ? i + 1 : i;
        vec held[n]; vec other[n];
        HELD held[v] = other[v] = splat(0);
        for (ptrdiff_t t = 0; t < count * width; t += width) HELD {
            held[v] += a[t + i] * OF(b + t);
            if (n <= 6) other[v] += a[t + twin] * OF(b + t);
        }
        HELD OF(out + i * width) = held[v] * OF(factors + i * width);
        if (n <= 6) HELD OF(out + twin * width) = other[v] * OF(factors + twin * width);
    })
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
 * ahead. So a row may ask for the one `ahead` of it, if `starts` has so many more entries. */
#define ASK_AHEAD(i)                                                                              \
    if (ahead) HELD if (v * LANES % 8 == 0) PREFETCH(table + starts[(i) + ahead] + column + v * LANES)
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
                               ptrdiff_t width, int ahead) {
    if (values) {
        GATHER(values[i])
    } else {
        GATHER(1.0)
    }
}

/* The transpose of rows_gather, on the grid. There may be no `base`. */
static inline void rows_scatter(const double *row, double factor, double rounder, double *base,
                                double *table, const int32_t *starts, const double *values,
                                ptrdiff_t count, ptrdiff_t width, int ahead) {
    BY_COLUMNS(vec held[n]; HELD held[v] = ON_GRID(OF(row) * factor, rounder);
               if (base) HELD OF(base) += held[v];
               if (!values) for (ptrdiff_t i = 0; i < count; i++) {
                   double *target = table + starts[i];
                   ASK_AHEAD(i);
                   HELD OF(target) += held[v];
               })
    if (values) for (ptrdiff_t i = 0; i < count; i++) {
        PREFETCH(table + starts[i + ahead]);
        row_add_on_grid(table + starts[i], row, factor * values[i], rounder, width);
    }
}
