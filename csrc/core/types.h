/* The four scalar types, as data. Kernels see them as C types, through cpu/kernels/scalar.h. */
#ifndef PK_TYPES_H
#define PK_TYPES_H

#include "pykernels.h"

#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Constant arguments of such a function select its loop at compile time. */
#define PK_SPECIALISED static inline __attribute__((always_inline))

#define PK_TYPE_COUNT 4

/* A scalar of any type, widened. */
typedef struct {
    double re, im;
} pk_number;

/* begin <= i < end */
typedef struct {
    int64_t begin, end;
} pk_range;

static inline bool pk_is_complex(pk_type type)
{
    return type == PK_COMPLEX64 || type == PK_COMPLEX128;
}

static inline bool pk_is_single(pk_type type)
{
    return type == PK_FLOAT32 || type == PK_COMPLEX64;
}

static inline pk_type pk_real_type(pk_type type)
{
    return pk_is_single(type) ? PK_FLOAT32 : PK_FLOAT64;
}

static inline int64_t pk_sizeof(pk_type type)
{
    return (pk_is_single(type) ? 4 : 8) * (pk_is_complex(type) ? 2 : 1);
}

/* The reals in a scalar. */
static inline int pk_parts(pk_type type)
{
    return pk_is_complex(type) ? 2 : 1;
}

static inline double pk_epsilon(pk_type type)
{
    return pk_is_single(type) ? FLT_EPSILON : DBL_EPSILON;
}

/* &array[i] */
static inline void *pk_at(pk_type type, const void *array, int64_t i)
{
    return (char *)array + i * pk_sizeof(type);
}

/* array[i], for set-up code, where one source for all types matters more than speed. */
static inline pk_number pk_get(pk_type type, const void *array, int64_t i)
{
    const float *narrow = array;
    const double *wide = array;
    switch (type) {
    case PK_FLOAT32:
        return (pk_number){narrow[i], 0};
    case PK_FLOAT64:
        return (pk_number){wide[i], 0};
    case PK_COMPLEX64:
        return (pk_number){narrow[2 * i], narrow[2 * i + 1]};
    default:
        return (pk_number){wide[2 * i], wide[2 * i + 1]};
    }
}

/* array[i] = value */
static inline void pk_set(pk_type type, void *array, int64_t i, pk_number value)
{
    float *narrow = array;
    double *wide = array;
    switch (type) {
    case PK_FLOAT32:
        narrow[i] = (float)value.re;
        break;
    case PK_FLOAT64:
        wide[i] = value.re;
        break;
    case PK_COMPLEX64:
        narrow[2 * i] = (float)value.re;
        narrow[2 * i + 1] = (float)value.im;
        break;
    default:
        wide[2 * i] = value.re;
        wide[2 * i + 1] = value.im;
    }
}

/* to[i] = from[j], bit for bit. */
static inline void pk_move(pk_type type, void *to, int64_t i, const void *from, int64_t j)
{
    if (pk_sizeof(type) == 8)
        __builtin_memcpy((char *)to + 8 * i, (const char *)from + 8 * j, 8);
    else if (pk_sizeof(type) == 4)
        __builtin_memcpy((char *)to + 4 * i, (const char *)from + 4 * j, 4);
    else
        __builtin_memcpy((char *)to + 16 * i, (const char *)from + 16 * j, 16);
}

/* Every bit of it depends on every bit of the key. */
static inline uint64_t pk_hash(int64_t key)
{
    uint64_t bits = ((uint64_t)key + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
    return bits ^ bits >> 32;
}

/* A fixed sequence that looks random, between -1 and 1. */
static inline double pk_noise(int64_t i)
{
    return (double)(int32_t)(pk_hash(i) >> 32) * 0x1p-31;
}

static inline int64_t pk_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t pk_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* a / b, rounded up */
static inline int64_t pk_ceil_div(int64_t a, int64_t b)
{
    return (a + b - 1) / b;
}

#endif
