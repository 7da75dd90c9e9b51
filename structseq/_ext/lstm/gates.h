/* One step of an LSTM for one sequence, in float32. The loops are plain, for the compiler to
 * vectorise. A row of gates holds, as in Keras, `size` each of: enter, forget, candidate, leave. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "../simd/compiler.h"

INLINE int32_t bits_of_float(float x) { int32_t b; memcpy(&b, &x, sizeof b); return b; }
INLINE float float_of_bits(int32_t b) { float x; memcpy(&x, &b, sizeof x); return x; }

/* x, kept between -30 and 30. A comparison of floats may trap, and so would stop the loop from being
 * vectorised; but without their signs, floats have the order of their bits. NaN counts as large. */
INLINE float within_30(float x) {
    int32_t size = bits_of_float(x) & INT32_MAX, sign = bits_of_float(x) & INT32_MIN;
    int32_t most = bits_of_float(30);
    return float_of_bits(sign | (size < most ? size : most));
}

/* 1 / (1 + exp(-x)), with exp by the method of vec_exp. Past 30 it is 0 or 1, to within 1e-13. */
INLINE float sigmoid_of(float x) {
    const float magic = 12582912.0f + 127; /* leaves n + 127 in the lowest bits */
    float y = -within_30(x);
    float shifted = y * 1.44269504f + magic, n = shifted - magic, r = y - n * 0.693147181f;
    float high = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720));
    float series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * high)));
    return 1 / (1 + series * float_of_bits((bits_of_float(shifted) & 255) << 23));
}

INLINE float tanh_of(float x) { return 2 * sigmoid_of(2 * x) - 1; }

/* `gates` comes with the input's part of each gate's sum, and leaves with the gates' values. */
static inline void lstm_forward(float *__restrict gates, const float *recurrent, const float *bias,
                                const float *c_before, float *__restrict c, float *__restrict h,
                                ptrdiff_t size) {
    float *enter = gates, *forget = enter + size, *candidate = forget + size;
    float *leave = candidate + size;
    for (ptrdiff_t j = 0; j < 4 * size; j++) gates[j] += recurrent[j] + bias[j];
    for (ptrdiff_t j = 0; j < 2 * size; j++) gates[j] = sigmoid_of(gates[j]);
    for (ptrdiff_t j = 0; j < size; j++) candidate[j] = tanh_of(candidate[j]);
    for (ptrdiff_t j = 0; j < size; j++) leave[j] = sigmoid_of(leave[j]);
    for (ptrdiff_t j = 0; j < size; j++) {
        c[j] = forget[j] * c_before[j] + enter[j] * candidate[j];
        h[j] = leave[j] * tanh_of(c[j]);
    }
}

/* `d_c` comes with the gradient of c from later steps, and leaves with that of c_before.
 * `d_sums` gets the gradient of the gates' sums, by sigmoid' = s (1 - s) and tanh' = 1 - t^2. */
static inline void lstm_backward(const float *gates, const float *c_before, const float *c,
                                 const float *d_h, float *__restrict d_c,
                                 float *__restrict d_sums, ptrdiff_t size) {
    const float *enter = gates, *forget = enter + size, *candidate = forget + size;
    const float *leave = candidate + size;
    for (ptrdiff_t j = 0; j < size; j++) {
        float tanh_c = tanh_of(c[j]);
        d_c[j] += d_h[j] * leave[j] * (1 - tanh_c * tanh_c);
        d_sums[3 * size + j] = d_h[j] * tanh_c * leave[j] * (1 - leave[j]);
    }
    for (ptrdiff_t j = 0; j < size; j++) {
        d_sums[j] = d_c[j] * candidate[j] * enter[j] * (1 - enter[j]);
        d_sums[size + j] = d_c[j] * c_before[j] * forget[j] * (1 - forget[j]);
        d_sums[2 * size + j] = d_c[j] * enter[j] * (1 - candidate[j] * candidate[j]);
        d_c[j] *= forget[j];
    }
}
