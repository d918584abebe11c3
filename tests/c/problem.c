/* Every number is a small multiple of 1/64, so b = A x is exact in single precision too. */
#include "problem.h"

#include <math.h>
#include <stdlib.h>

static pk_number answer(pk_type type, int64_t i)
{
    return (pk_number){(double)(i % 17 - 8) / 8, pk_is_complex(type) ? (double)(i % 5) / 8 : 0};
}

/* The diagonal dominates, so A is definite and a few iterations suffice. */
static pk_number entry(pk_type type, int64_t i, int64_t j)
{
    if (i == j)
        return (pk_number){(double)(6 + i % 3), 0};
    double im = pk_is_complex(type) ? 0.25 : 0;
    return (pk_number){-(double)(1 + (i + j) % 7) / 8, i < j ? im : -im};
}

static int ascending(const void *left, const void *right)
{
    return (int)(*(const int64_t *)left - *(const int64_t *)right);
}

/* Some may lie outside the matrix. */
static void neighbours(pattern shape, int64_t i, int64_t out[ROW_LIMIT])
{
    const int64_t steps[ROW_LIMIT] = {0, -1, 1, -200, 200};
    const int64_t flips[ROW_LIMIT] = {0, 0x3, 0x155, 0x2aab, 0x9c0f};
    for (int k = 0; k < ROW_LIMIT; k++)
        out[k] = shape == BANDED ? i + steps[k] : i ^ flips[k];
    qsort(out, ROW_LIMIT, sizeof *out, ascending);
}

void problem_fill(problem *system, pk_type type, pattern shape)
{
    int64_t count = 0;
    system->offsets[0] = 0;
    for (int64_t i = 0; i < ROWS; i++) {
        int64_t columns[ROW_LIMIT];
        pk_number sum = {0, 0};
        neighbours(shape, i, columns);
        for (int k = 0; k < ROW_LIMIT; k++) {
            int64_t j = columns[k];
            if (j < 0 || j >= ROWS)
                continue;
            pk_number a = entry(type, i, j), x = answer(type, j);
            sum.re += a.re * x.re - a.im * x.im;
            sum.im += a.re * x.im + a.im * x.re;
            system->columns[count] = (int32_t)j;
            pk_set(type, system->values, count++, a);
        }
        system->offsets[i + 1] = count;
        pk_set(type, system->b, i, sum);
    }
    system->A = (pk_raw_csr){.type = type,
                             .rows = ROWS,
                             .cols = ROWS,
                             .capacity = count,
                             .offsets = system->offsets,
                             .columns = system->columns,
                             .values = system->values,
                             .offset_size = sizeof *system->offsets,
                             .column_size = sizeof *system->columns};
}

double problem_error(const problem *system, const void *x)
{
    double worst = 0;
    for (int64_t i = 0; i < ROWS; i++) {
        pk_number got = pk_get(system->A.type, x, i), wanted = answer(system->A.type, i);
        double distance = fabs(got.re - wanted.re) + fabs(got.im - wanted.im);
        if (!isfinite(distance))
            return INFINITY;
        worst = fmax(worst, distance);
    }
    return worst;
}
