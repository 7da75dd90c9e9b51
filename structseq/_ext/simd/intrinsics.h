/* What lanes.h promises, as C++ operators over a processor's intrinsics. */
#define STRUCTSEQ_INTRINSICS_H

#if LANES == 8
#define INTEGERS __m512i
#define WHOLE(name) _mm512_##name##si512
#define SPLAT_INTEGER _mm512_set1_epi64
#define AS_DOUBLES _mm512_castsi512_pd
#elif LANES == 4
#define INTEGERS __m256i
#define WHOLE(name) _mm256_##name##si256
#define SPLAT_INTEGER _mm256_set1_epi64x
#define AS_DOUBLES _mm256_castsi256_pd
#elif !defined(ON_NEON)
#define INTEGERS __m128i
#define WHOLE(name) _mm_##name##si128
#define SPLAT_INTEGER _mm_set1_epi64x
#define AS_DOUBLES _mm_castsi128_pd
#else
#define INTEGERS uint64x2_t
#define SPLAT_INTEGER vdupq_n_u64
#define AS_DOUBLES vreinterpretq_f64_u64
#endif

/* A number that stands beside one of these is put in every lane. */
struct vec {
    NATIVE v;
    vec() {}
    vec(NATIVE lanes) : v(lanes) {}
    inline vec(double x);
};

struct bits {
    INTEGERS v;
    bits(INTEGERS lanes) : v(lanes) {}
    bits(uint64_t x) : v(SPLAT_INTEGER(x)) {}
};

#define OPERATOR(type, sign, function) \
    INLINE type operator sign(type a, type b) { return function(a.v, b.v); }

#if defined(ON_NEON)
OPERATOR(vec, +, vaddq_f64)
OPERATOR(vec, -, vsubq_f64)
OPERATOR(vec, *, vmulq_f64)
OPERATOR(vec, /, vdivq_f64)
OPERATOR(bits, +, vaddq_u64)
OPERATOR(bits, -, vsubq_u64)
OPERATOR(bits, &, vandq_u64)
OPERATOR(bits, |, vorrq_u64)
inline vec::vec(double x) : v(vdupq_n_f64(x)) {}
INLINE vec load(const double *source) { return vld1q_f64(source); }
INLINE void store(double *target, vec a) { vst1q_f64(target, a.v); }
INLINE bits bits_of(vec a) { return vreinterpretq_u64_f64(a.v); }
INLINE bits operator<<(bits a, int n) { return vshlq_u64(a.v, vdupq_n_s64(n)); }
INLINE bits operator>>(bits a, int n) { return vshlq_u64(a.v, vdupq_n_s64(-n)); }
#else
OPERATOR(vec, +, INTRINSIC(add_pd))
OPERATOR(vec, -, INTRINSIC(sub_pd))
OPERATOR(vec, *, INTRINSIC(mul_pd))
OPERATOR(vec, /, INTRINSIC(div_pd))
OPERATOR(bits, +, INTRINSIC(add_epi64))
OPERATOR(bits, -, INTRINSIC(sub_epi64))
OPERATOR(bits, &, WHOLE(and_))
OPERATOR(bits, |, WHOLE(or_))
inline vec::vec(double x) : v(INTRINSIC(set1_pd)(x)) {}
INLINE vec load(const double *source) { return INTRINSIC(loadu_pd)(source); }
INLINE void store(double *target, vec a) { INTRINSIC(storeu_pd)(target, a.v); }
INLINE bits bits_of(vec a) { return WHOLE(castpd_)(a.v); }
INLINE bits operator<<(bits a, int n) { return INTRINSIC(slli_epi64)(a.v, n); }
INLINE bits operator>>(bits a, int n) { return INTRINSIC(srli_epi64)(a.v, n); }
#endif

/* Comparisons and choices differ in every instruction set. */
#if defined(ON_NEON)
typedef uint64x2_t mask;
INLINE mask operator<(vec a, vec b) { return vcltq_f64(a.v, b.v); }
INLINE vec WHERE(mask test, vec yes, vec no) { return vbslq_f64(test, yes.v, no.v); }
#elif LANES == 8
typedef __mmask8 mask;
INLINE mask operator<(vec a, vec b) { return _mm512_cmp_pd_mask(a.v, b.v, _CMP_LT_OQ); }
INLINE vec WHERE(mask test, vec yes, vec no) { return _mm512_mask_blend_pd(test, no.v, yes.v); }
#elif LANES == 4
typedef __m256d mask;
INLINE mask operator<(vec a, vec b) { return _mm256_cmp_pd(a.v, b.v, _CMP_LT_OQ); }
INLINE vec WHERE(mask test, vec yes, vec no) { return _mm256_blendv_pd(no.v, yes.v, test); }
#else
typedef __m128d mask;
INLINE mask operator<(vec a, vec b) { return _mm_cmplt_pd(a.v, b.v); }
INLINE vec WHERE(mask test, vec yes, vec no) {
    return _mm_or_pd(_mm_and_pd(test, yes.v), _mm_andnot_pd(test, no.v));
}
#endif

INLINE mask operator>(vec a, vec b) { return b < a; }
INLINE vec operator-(vec a) { return -0.0 - a; }
INLINE vec operator+=(vec &a, vec b) { return a = a + b; }
INLINE bits operator+=(bits &a, bits b) { return a = a + b; }
INLINE vec vec_of(bits a) { return AS_DOUBLES(a.v); }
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
