/* The type `vec`: LANES doubles, with arithmetic lane by lane. The compiler's flags choose LANES.
 *
 *   AT(pointer)           the vec at any address, to read or to assign to
 *   WHERE(test, yes, no)  a choice in each lane, by a comparison of vecs
 *   LARGER(a, b)          the larger in each lane
 *   bits_of, vec_of       to and from the type `bits`: the same lanes as unsigned integers
 *
 * GCC and Clang have such types built in. MSVC has not, so it compiles the kernels as C++, and the
 * same operators are written over its intrinsics. STRUCTSEQ_INTRINSICS makes any compiler do that.
 */
#include <stdint.h>
#include <string.h>

#include "compiler.h"

#if defined(STRUCTSEQ_SCALAR)
#define LANES 1
#elif defined(__AVX512F__)
#define LANES 8
#include <immintrin.h>
#define NATIVE __m512d
#define INTRINSIC(name) _mm512_##name
#elif defined(__AVX2__)
#define LANES 4
#include <immintrin.h>
#define NATIVE __m256d
#define INTRINSIC(name) _mm256_##name
#elif defined(__x86_64__) || defined(_M_X64)
#define LANES 2
#include <emmintrin.h>
#define NATIVE __m128d
#define INTRINSIC(name) _mm_##name
#elif defined(__aarch64__) || defined(_M_ARM64)
#define LANES 2
#include <arm_neon.h>
#define NATIVE float64x2_t
#define ON_NEON
#elif defined(__GNUC__)
#define LANES 2 /* the compiler makes of it what it can */
#else
#define LANES 1
#endif

/* A compiler does not turn a comparison and a choice into this one instruction by itself. */
#if defined(ON_NEON)
#define NATIVE_LARGER vmaxq_f64
#elif defined(NATIVE)
#define NATIVE_LARGER INTRINSIC(max_pd)
#endif

#if LANES == 1
typedef double vec;
typedef uint64_t bits;
#define AT(pointer) (*(double *)(pointer))
#define WHERE(test, yes, no) ((test) ? (yes) : (no))
#define LARGER(a, b) WHERE((a) > (b), a, b)

#elif defined(__GNUC__) && !defined(STRUCTSEQ_INTRINSICS)
typedef double vec __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef uint64_t bits __attribute__((vector_size(8 * LANES)));
#define AT(pointer) (*(vec *)(pointer))
#define WHERE(test, yes, no) ((vec)(((bits)(test) & (bits)(yes)) | (~(bits)(test) & (bits)(no))))
#if defined(NATIVE)
#define LARGER(a, b) ((vec)NATIVE_LARGER((NATIVE)(a), (NATIVE)(b)))
#else
#define LARGER(a, b) WHERE((a) > (b), a, b)
#endif

#else
#include "intrinsics.h"
#endif

#if !defined(STRUCTSEQ_INTRINSICS_H)
INLINE bits bits_of(vec v) { bits b; memcpy(&b, &v, sizeof b); return b; }
INLINE vec vec_of(bits b) { vec v; memcpy(&v, &b, sizeof v); return v; }
#endif
