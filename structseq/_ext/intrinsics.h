/* What lanes.h promises, as C++ operators over a processor's intrinsics. */

struct vec {
    NATIVE v;
    vec() {}
    vec(NATIVE lanes) : v(lanes) {}
    inline vec(double x); /* in every lane */
};

#define OPERATOR(sign, function) \
    INLINE vec operator sign(vec a, vec b) { return function(a.v, b.v); }

#if defined(ON_NEON)
typedef uint64x2_t mask;
OPERATOR(+, vaddq_f64)
OPERATOR(-, vsubq_f64)
OPERATOR(*, vmulq_f64)
OPERATOR(/, vdivq_f64)
inline vec::vec(double x) : v(vdupq_n_f64(x)) {}
INLINE vec load(const double *source) { return vld1q_f64(source); }
INLINE void store(double *target, vec a) { vst1q_f64(target, a.v); }
#else
OPERATOR(+, INTRINSIC(add_pd))
OPERATOR(-, INTRINSIC(sub_pd))
OPERATOR(*, INTRINSIC(mul_pd))
OPERATOR(/, INTRINSIC(div_pd))
inline vec::vec(double x) : v(INTRINSIC(set1_pd)(x)) {}
INLINE vec load(const double *source) { return INTRINSIC(loadu_pd)(source); }
INLINE void store(double *target, vec a) { INTRINSIC(storeu_pd)(target, a.v); }
#endif

/* Comparisons, choices and shifts differ in every instruction set. */
#if defined(ON_NEON)
INLINE mask operator<(vec a, vec b) { return vcltq_f64(a.v, b.v); }
INLINE vec WHERE(mask test, vec yes, vec no) { return vbslq_f64(test, yes.v, no.v); }
#define shifted_left(a, n) vec(vreinterpretq_f64_u64(vshlq_n_u64(vreinterpretq_u64_f64((a).v), n)))
#elif LANES == 8
typedef __mmask8 mask;
INLINE mask operator<(vec a, vec b) { return _mm512_cmp_pd_mask(a.v, b.v, _CMP_LT_OQ); }
INLINE vec WHERE(mask test, vec yes, vec no) { return _mm512_mask_blend_pd(test, no.v, yes.v); }
#define shifted_left(a, n) vec(_mm512_castsi512_pd(_mm512_slli_epi64(_mm512_castpd_si512((a).v), n)))
#elif LANES == 4
typedef __m256d mask;
INLINE mask operator<(vec a, vec b) { return _mm256_cmp_pd(a.v, b.v, _CMP_LT_OQ); }
INLINE vec WHERE(mask test, vec yes, vec no) { return _mm256_blendv_pd(no.v, yes.v, test); }
#define shifted_left(a, n) vec(_mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256((a).v), n)))
#else
typedef __m128d mask;
INLINE mask operator<(vec a, vec b) { return _mm_cmplt_pd(a.v, b.v); }
INLINE vec WHERE(mask test, vec yes, vec no) {
    return _mm_or_pd(_mm_and_pd(test, yes.v), _mm_andnot_pd(test, no.v));
}
#define shifted_left(a, n) vec(_mm_castsi128_pd(_mm_slli_epi64(_mm_castpd_si128((a).v), n)))
#endif

INLINE mask operator>(vec a, vec b) { return b < a; }
INLINE vec operator-(vec a) { return -0.0 - a; }
INLINE vec operator+=(vec &a, vec b) { return a = a + b; }
INLINE vec LARGER(vec a, vec b) { return NATIVE_LARGER(a.v, b.v); }

/* A vec in memory. It need not be aligned, so it cannot simply be a reference to a vec. */
struct AT {
    double *address;
    explicit AT(const double *pointer) : address(const_cast<double *>(pointer)) {}
    operator vec() const { return load(address); }
    vec operator=(vec a) const { store(address, a); return a; }
    vec operator=(const AT &other) const { return *this = vec(other); }
    vec operator+=(vec a) const { return *this = load(address) + a; }
};
#define AT(pointer) (AT(pointer)) /* or `AT(x) = v;` would declare x */
