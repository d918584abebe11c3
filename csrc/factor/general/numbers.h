/* Real or complex arithmetic in double, for the steps that are not kernels. */
#ifndef PK_GENERAL_NUMBERS_H
#define PK_GENERAL_NUMBERS_H

#include "core/types.h"

#include <math.h>

static inline double pk_size_of(pk_number a)
{
    return fabs(a.re) + fabs(a.im);
}

static inline pk_number pk_scaled(pk_number a, double scale)
{
    return (pk_number){a.re * scale, a.im * scale};
}

static inline pk_number pk_product(pk_number a, pk_number b)
{
    return (pk_number){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static inline pk_number pk_reciprocal(pk_number a)
{
    if (a.im == 0)
        return (pk_number){1 / a.re, 0};
    double size = hypot(a.re, a.im);
    return (pk_number){a.re / size / size, -a.im / size / size};
}

/* y -= a x, on rows that have the real parts of their columns, and then any imaginary ones. */
PK_SPECIALISED void pk_subtract_multiple(int parts, int columns, const double *a,
                                         const double *restrict x, double *restrict y)
{
    for (int c = 0; c < parts * columns; c++)
        y[c] -= a[0] * x[c];
    for (int c = 0; parts == 2 && c < columns; c++) {
        y[c] += a[1] * x[columns + c];
        y[columns + c] -= a[1] * x[c];
    }
}

#endif
