/* Hints that each compiler spells in its own way. None of them changes a result. */
#ifndef STRUCTSEQ_COMPILER_H
#define STRUCTSEQ_COMPILER_H

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 12")
#define PREFETCH(address) __builtin_prefetch(address)

#elif defined(_MSC_VER) && defined(_M_X64)
#include <xmmintrin.h>
#define INLINE static __forceinline
#define UNROLLED
#define PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)

#else
#define INLINE static inline
#define UNROLLED
#define PREFETCH(address) ((void)(address))
#endif

#endif
