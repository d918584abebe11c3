#include "cpu/cpu.h"

#include "core/kernels.h"
#include "core/memory.h"

#include <string.h>

#define TABLES(prefix, isa)                                                                        \
    prefix pk_kernels_##isa##_0, prefix pk_kernels_##isa##_1, prefix pk_kernels_##isa##_2,         \
        prefix pk_kernels_##isa##_3

typedef struct {
    const char *name;
    bool (*runs)(void);
    const pk_kernels *kernels[PK_TYPE_COUNT];
} instruction_set;

static bool always(void)
{
    return true;
}

extern const pk_kernels TABLES(, generic);

#if defined(__x86_64__)
#include <cpuid.h>

extern const pk_kernels TABLES(, avx2), TABLES(, avx512);

/* The CPU has these features of CPUID leaf 7, and the system saves these register states. */
static bool has(unsigned features, unsigned states)
{
    const unsigned basics = bit_OSXSAVE | bit_AVX | bit_FMA;
    unsigned a = 0, b = 0, c = 0, d = 0;
    if (!__get_cpuid(1, &a, &b, &c, &d) || (c & basics) != basics)
        return false;
    __asm__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    return (a & states) == states && __get_cpuid_count(7, 0, &a, &b, &c, &d) &&
           (b & features) == features;
}

static bool has_avx2(void)
{
    return has(bit_AVX2, 0x06);
}

static bool has_avx512(void)
{
    return has(bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | bit_AVX512VL, 0xe6);
}
#elif defined(__aarch64__)
extern const pk_kernels TABLES(, neon);
#endif

static const instruction_set instruction_sets[] = {
#if defined(__x86_64__)
    {"avx2", has_avx2, {TABLES(&, avx2)}},
    {"avx512", has_avx512, {TABLES(&, avx512)}},
#elif defined(__aarch64__)
    {"neon", always, {TABLES(&, neon)}},
#endif
    {"generic", always, {TABLES(&, generic)}},
    {0},
};

const char *pk_cpu_isa(int position)
{
    const instruction_set *set = instruction_sets;
    while (set->name && !(set->runs() && position-- == 0))
        set++;
    return set->name;
}

static void release(const pk_backend *backend, void *block)
{
    (void)backend;
    pk_free(block);
}

static void copy(pk_context *context, void *to, const void *from, int64_t bytes)
{
    if (pk_ok(context))
        memcpy(to, from, (size_t)bytes);
}

bool pk_cpu_backend(pk_backend *backend, const char *name, pk_launcher *launch, const char *isa)
{
    const instruction_set *set = instruction_sets;
    while (set->name && strcmp(set->name, isa) != 0)
        set++;
    if (!set->name || !set->runs())
        return false;
    *backend = (pk_backend){.name = name,
                            .host = backend,
                            .launch = launch,
                            .alloc = pk_alloc,
                            .free = release,
                            .upload = copy,
                            .download = copy};
    memcpy(backend->kernels, set->kernels, sizeof set->kernels);
    return true;
}
