"""Which vector instructions this processor and its operating system support."""

from libc.stdint cimport uint32_t

cdef extern from "simd/cpu.h":
    ctypedef struct Registers:
        uint32_t eax, ebx, ecx, edx

    Registers cpuid(uint32_t leaf)
    uint32_t saved_registers()  # XCR0: those that the operating system keeps for each thread

# Bits, as Intel's manual numbers them. They cover all that MSVC may emit under each /arch.
FMA, CAN_ASK_SYSTEM, AVX = 12, 27, 28  # leaf 1, ecx
BMI1, AVX2, BMI2 = 3, 5, 8  # leaf 7, ebx
AVX512_PARTS = 16, 17, 28, 30, 31  # leaf 7, ebx: F, DQ, CD, BW and VL
XMM, YMM = 1, 2  # saved registers
ZMM_PARTS = 5, 6, 7


def instruction_sets():
    """Their names, fastest first."""
    if not has_avx2():
        return ["portable"]
    if not has_avx512():
        return ["avx2", "portable"]
    return ["avx512", "avx2", "portable"]


def has_avx2():
    highest_leaf = cpuid(0).eax
    if highest_leaf < 7 or not has_bits(cpuid(1).ecx, FMA, CAN_ASK_SYSTEM, AVX):
        return False
    return has_bits(cpuid(7).ebx, BMI1, AVX2, BMI2) and has_bits(saved_registers(), XMM, YMM)


def has_avx512():
    """For a processor that has AVX2."""
    return has_bits(cpuid(7).ebx, *AVX512_PARTS) and has_bits(saved_registers(), *ZMM_PARTS)


def has_bits(register, *bits):
    return all(register >> bit & 1 for bit in bits)
