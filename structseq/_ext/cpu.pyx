"""Which vector instructions this processor and its operating system support."""

cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__x86_64__)
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define HAS_AVX512 (HAS_AVX2 && __builtin_cpu_supports("avx512f"))
    #else
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    """
    bint HAS_AVX2, HAS_AVX512


def instruction_sets():
    """Their names, fastest first."""
    return ["avx512"] * bool(HAS_AVX512) + ["avx2"] * bool(HAS_AVX2) + ["portable"]
