/* The scalar and SIMD types of one variant. Every file in this folder is compiled once for each
 * PK_TYPE_ID (a pk_type) and PK_ISA. */
#ifndef PK_SCALAR_H
#define PK_SCALAR_H

#include "core/kernels.h"

#include <math.h>
#include <string.h>

#define PK_PASTE_(name, isa, type) pk_##name##_##isa##_##type
#define PK_PASTE(name, isa, type) PK_PASTE_(name, isa, type)
#define PK_VARIANT(name) PK_PASTE(name, PK_ISA, PK_TYPE_ID)

#define PK_COMPLEX (PK_TYPE_ID >= 2)
#define PK_SINGLE (PK_TYPE_ID % 2 == 0)

#if PK_SINGLE
typedef float pk_real;
typedef uint32_t pk_bits;
#else
typedef double pk_real;
typedef uint64_t pk_bits;
#endif

#if PK_COMPLEX && PK_SINGLE
typedef float _Complex pk_scalar;
#elif PK_COMPLEX
typedef double _Complex pk_scalar;
#else
typedef pk_real pk_scalar;
#endif

#if defined(__AVX512F__)
#define PK_SIMD_BYTES 64
#elif defined(__AVX2__)
#define PK_SIMD_BYTES 32
#else
#define PK_SIMD_BYTES 16
#endif

#define PK_LANE_COUNT (PK_SIMD_BYTES / (PK_SINGLE ? 4 : 8))

enum {
    PK_REALS = PK_COMPLEX ? 2 : 1, /* in a scalar */
    PK_LANES = PK_LANE_COUNT,
    PK_CHAINS = 4, /* sums kept at once, to hide the latency of an addition */
};

typedef pk_real pk_simd __attribute__((vector_size(PK_SIMD_BYTES)));

static inline pk_simd pk_load(const pk_real *from)
{
    pk_simd lanes;
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
}

static inline void pk_store(pk_real *to, pk_simd lanes)
{
    memcpy(to, &lanes, sizeof lanes);
}

/* The hardware does not fetch a matrix far enough ahead while it also serves reads of x. */
static inline void pk_read_ahead(const void *here)
{
    __builtin_prefetch((const char *)here + 3072);
}

/* The first `count` lanes; the others read as zero, and are not written. */
PK_SPECIALISED pk_simd pk_load_some(const pk_real *from, int64_t count)
{
    if (count == PK_LANES)
        return pk_load(from);
    pk_real lanes[PK_LANES] = {0};
    for (int lane = 0; lane < count; lane++)
        lanes[lane] = from[lane];
    return pk_load(lanes);
}

PK_SPECIALISED void pk_store_some(pk_real *to, int64_t count, pk_simd lanes)
{
    if (count == PK_LANES)
        pk_store(to, lanes);
    else
        for (int lane = 0; lane < count; lane++)
            to[lane] = lanes[lane];
}

static inline double pk_add_lanes(pk_simd lanes)
{
    double sum = 0;
    for (int lane = 0; lane < PK_LANES; lane++)
        sum += lanes[lane];
    return sum;
}

/* A sum of products in double, whatever the type: squares of floats overflow a float. */
typedef double pk_wide __attribute__((vector_size(PK_SIMD_BYTES)));
typedef struct {
    pk_wide part[PK_SINGLE ? 2 : 1];
} pk_sum;

static inline pk_wide pk_widen(pk_simd lanes, int part)
{
    if (!PK_SINGLE)
        return (pk_wide)lanes;
    enum { COUNT = PK_SIMD_BYTES / sizeof(double) };
    pk_wide wide = {0};
    for (int lane = 0; lane < COUNT; lane++)
        wide[lane] = lanes[part * COUNT + lane];
    return wide;
}

static inline void pk_sum_add(pk_sum *sum, pk_simd a, pk_simd b)
{
    for (int part = 0; part < (PK_SINGLE ? 2 : 1); part++)
        sum->part[part] += pk_widen(a, part) * pk_widen(b, part);
}

static inline double pk_sum_total(const pk_sum *sums, int count)
{
    pk_wide lanes = {0};
    for (int k = 0; k < count; k++)
        for (int part = 0; part < (PK_SINGLE ? 2 : 1); part++)
            lanes += sums[k].part[part];
    double total = 0;
    for (size_t lane = 0; lane < sizeof lanes / sizeof total; lane++)
        total += lanes[lane];
    return total;
}

/* The reals of a range of scalars. Steps with real coefficients treat both parts alike. */
static inline pk_range pk_reals(pk_range rows)
{
    return (pk_range){PK_REALS * rows.begin, PK_REALS * rows.end};
}

static inline pk_scalar pk_narrow(pk_number value)
{
    pk_real parts[2] = {(pk_real)value.re, (pk_real)value.im};
    pk_scalar scalar;
    memcpy(&scalar, parts, sizeof scalar);
    return scalar;
}

static inline pk_number pk_number_of(pk_scalar scalar)
{
    pk_real parts[2] = {0};
    memcpy(parts, &scalar, sizeof scalar);
    return (pk_number){parts[0], parts[1]};
}

/* sum - a b, in double */
static inline pk_number pk_minus_product(pk_number sum, pk_scalar a, pk_scalar b)
{
    pk_number u = pk_number_of(a), v = pk_number_of(b);
    if (!PK_COMPLEX)
        return (pk_number){sum.re - u.re * v.re, 0};
    return (pk_number){sum.re - (u.re * v.re - u.im * v.im), sum.im - (u.re * v.im + u.im * v.re)};
}

/* sum + b. Added first, b could be lost among large terms that cancel. */
static inline pk_scalar pk_add_last(pk_number sum, pk_scalar b)
{
    pk_number last = pk_number_of(b);
    return pk_narrow((pk_number){sum.re + last.re, sum.im + last.im});
}

#if PK_COMPLEX
/* C's own product calls a library routine, to rescue infinities. */
static inline pk_scalar pk_times(pk_scalar a, pk_scalar b)
{
    pk_scalar product;
    __real__ product = __real__ a * __real__ b - __imag__ a * __imag__ b;
    __imag__ product = __real__ a * __imag__ b + __imag__ a * __real__ b;
    return product;
}
#else
static inline pk_scalar pk_times(pk_scalar a, pk_scalar b)
{
    return a * b;
}
#endif

static inline pk_scalar pk_conjugate_if(bool conjugates, pk_scalar a)
{
    return pk_narrow((pk_number){__real__ a, conjugates ? -__imag__ a : __imag__ a});
}

/* For a complex type. */
static inline pk_scalar pk_times_i(pk_scalar a)
{
    return pk_narrow((pk_number){-__imag__ a, __real__ a});
}

/* |re| + |im|, by which pivots are compared. */
static inline pk_real pk_size(pk_scalar a)
{
    pk_number z = pk_number_of(a);
    return (pk_real)(PK_COMPLEX ? fabs(z.re) + fabs(z.im) : fabs(z.re));
}

/* Smaller entries of a factor become zero: their products would be subnormal, which is slow. */
#define PK_NEGLIGIBLE ((pk_real)(PK_SINGLE ? 0x1p-60 : 0x1p-500))

static inline pk_scalar pk_unless_negligible(pk_scalar a)
{
    return pk_size(a) < PK_NEGLIGIBLE ? 0 : a;
}

/* sum += (re + i im) x, where sum and x are arrays of PK_REALS parts, of any vector type. */
#if PK_COMPLEX
#define PK_ADD_PRODUCT(sum, re, im, x)                                                             \
    ((sum)[0] += (re) * (x)[0], (sum)[0] -= (im) * (x)[1], (sum)[1] += (re) * (x)[1],              \
     (sum)[1] += (im) * (x)[0])
#else
#define PK_ADD_PRODUCT(sum, re, im, x) ((sum)[0] += (re) * (x)[0])
#endif

#endif
