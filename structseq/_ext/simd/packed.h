/* Runs of PACKED numbers, each held as a 16-bit integer times one float for the whole run.
 *
 * The loops have fixed lengths and separate partial sums, so the compiler can vectorise them
 * without reordering anything.
 */
#include <stdint.h>
#include <string.h>

#define PACKED 1024 /* a few runs of floats stay in the first-level cache */
#define SUMS 32

/* Round `values` to what `out` holds, and return its unit. What is not finite becomes all 0. */
static inline float pack(int16_t *out, float *values) {
    int32_t highest = 0, bits; /* without their signs, floats are in the order of their bits */
    for (int k = 0; k < PACKED; k++) {
        memcpy(&bits, values + k, sizeof bits);
        bits &= INT32_MAX;
        highest = bits > highest ? bits : highest;
    }
    float largest;
    memcpy(&largest, &highest, sizeof largest);
    if (!(largest > 1e-30f && largest < 1e38f)) {
        memset(out, 0, PACKED * sizeof *out);
        memset(values, 0, PACKED * sizeof *values);
        return 0;
    }
    float unit = largest / 32767, inverse = 32767 / largest;
    for (int k = 0; k < PACKED; k++) {
        int32_t whole = (int32_t)(values[k] * inverse + 32768.5f) - 32768;
        out[k] = (int16_t)whole;
        values[k] = (float)whole * unit;
    }
    return unit;
}

static inline double total_of(const float *sums) {
    double total = 0;
    for (int i = 0; i < 8; i++) total += (sums[i] + sums[i + 8]) + (sums[i + 16] + sums[i + 24]);
    return total;
}

/* out[0] += unit * row . a, and out[1] += unit * row . b */
static inline void packed_dots(double *out, const int16_t *row, float unit, const float *a,
                               const float *b) {
    float with_a[SUMS] = {0}, with_b[SUMS] = {0};
    for (int k = 0; k < PACKED; k += SUMS)
        for (int i = 0; i < SUMS; i++) {
            with_a[i] += (float)row[k + i] * a[k + i];
            with_b[i] += (float)row[k + i] * b[k + i];
        }
    out[0] += unit * total_of(with_a);
    out[1] += unit * total_of(with_b);
}

/* out += factor * row */
static inline void packed_add(float *out, const int16_t *row, float factor) {
    for (int k = 0; k < PACKED; k++) out[k] += factor * (float)row[k];
}

static inline double floats_dot(const float *a, const float *b) {
    float sums[SUMS] = {0};
    for (int k = 0; k < PACKED; k += SUMS)
        for (int i = 0; i < SUMS; i++) sums[i] += a[k + i] * b[k + i];
    return total_of(sums);
}
