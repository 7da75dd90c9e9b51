/* Sums over binary features whose odds are a product, exp(input) = a * b. With the exponentials
 * taken beforehand, a feature costs a multiplication and not an exp and a log. Needs rows.h. */

/* sum_j log(1 + a[j] * b[j]), as the log of a product. Each step moves the product's binary
 * exponent into a count, so that it cannot overflow while every a[j] * b[j] is below 1e307. */
static inline double row_log_odds_sum(const double *a, const double *b, ptrdiff_t width) {
    const uint64_t fraction = (1ULL << 52) - 1, bias = 1023;
    vec product = splat(1);
    bits exponents = bits_of(splat(0));
    EACH(j, width) {
        bits next = bits_of(product * (1 + AT(a + j) * AT(b + j)));
        exponents += (next >> 52) - bias;
        product = vec_of((next & fraction) | (bias << 52));
    }
    double fractions[LANES], whole = 1;
    uint64_t counts[LANES], count = 0;
    memcpy(fractions, &product, sizeof product);
    memcpy(counts, &exponents, sizeof exponents);
    UNROLLED for (int i = 0; i < LANES; i++) {
        whole *= fractions[i];
        count += counts[i];
    }
    return log(whole) + (double)count * 0.6931471805599453;
}

/* out = a * b / (1 + a * b): each feature's chance of being on */
static inline void row_chances(double *out, const double *a, const double *b, ptrdiff_t width) {
    EACH(j, width) {
        vec odds = AT(a + j) * AT(b + j);
        AT(out + j) = odds / (1 + odds);
    }
}
