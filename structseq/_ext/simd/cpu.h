/* The x86 instructions that say what a processor can do. On any other, every answer is 0. */
#include <stdint.h>

typedef struct { uint32_t eax, ebx, ecx, edx; } Registers;

#if defined(_MSC_VER) && defined(_M_X64)
#include <intrin.h>

static Registers cpuid(uint32_t leaf) {
    int r[4];
    __cpuidex(r, (int)leaf, 0);
    Registers found = {(uint32_t)r[0], (uint32_t)r[1], (uint32_t)r[2], (uint32_t)r[3]};
    return found;
}

static uint32_t saved_registers(void) { return (uint32_t)_xgetbv(0); }

#elif defined(__GNUC__) && defined(__x86_64__)

static Registers cpuid(uint32_t leaf) {
    Registers r;
    __asm__ volatile("cpuid" : "=a"(r.eax), "=b"(r.ebx), "=c"(r.ecx), "=d"(r.edx) : "a"(leaf), "c"(0));
    return r;
}

static uint32_t saved_registers(void) {
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

#else

static Registers cpuid(uint32_t leaf) {
    Registers none = {0, 0, 0, 0};
    return none;
}

static uint32_t saved_registers(void) { return 0; }

#endif
