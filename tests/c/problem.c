/* Every number is a small multiple of 1/64, so b = A x is exact in single precision too. */
#include "problem.h"

#include <math.h>
#include <stdlib.h>

enum { LINKS = 5 };

static pk_number answer(pk_type type, int64_t i)
{
    return (pk_number){(double)(i % 17 - 7) / 8, pk_is_complex(type) ? (double)(i % 5) / 8 : 0};
}

/* But for the Laplacian, the diagonal dominates, so a few iterations suffice. */
static pk_number entry(pk_type type, pattern shape, int64_t i, int64_t j)
{
    if (shape.links == LAPLACIAN)
        return (pk_number){i == j ? 4 : -1, 0};
    double noise = shape.links == STENCIL ? 0.5 : fabs(pk_noise(i + j)); /* in 0..1 */
    if (i == j)
        return (pk_number){shape.size * (6 + floor(3 * noise)), 0};
    double im = pk_is_complex(type) ? 0.25 : 0;
    return (pk_number){-ceil(7 * noise) / 8, i < j ? im : -im};
}

static int ascending(const void *left, const void *right)
{
    return (int)(*(const int64_t *)left - *(const int64_t *)right);
}

/* Some may lie outside the matrix. */
static void neighbours(pattern shape, int64_t node, int64_t out[LINKS])
{
    const int64_t steps[LINKS] = {0, -1, 1, -200, 200};
    const int64_t flips[LINKS] = {0, 0x3, 0x155, 0x2aab, 0x9c0f};
    for (int k = 0; k < LINKS; k++)
        out[k] = shape.links == SCATTERED ? node ^ flips[k] : node + steps[k];
    qsort(out, LINKS, sizeof *out, ascending);
}

void *allocate(int64_t count, int64_t size)
{
    void *block = calloc((size_t)count, (size_t)size);
    if (!block)
        abort();
    return block;
}

problem problem_create(pk_type type, pattern shape)
{
    int64_t n = shape.nodes * shape.size, width = (int64_t)LINKS * shape.size, count = 0;
    int64_t *offsets = allocate(n + 1, sizeof *offsets);
    int32_t *columns = allocate(n * width, sizeof *columns);
    void *values = allocate(n * width, pk_sizeof(type)), *b = allocate(n, pk_sizeof(type));
    for (int64_t i = 0; i < n; i++) {
        int64_t nodes[LINKS];
        pk_number sum = {0, 0};
        neighbours(shape, i / shape.size, nodes);
        for (int k = 0; k < width; k++) {
            int64_t j = nodes[k / shape.size] * shape.size + k % shape.size;
            if (j < 0 || j >= n)
                continue;
            pk_number a = entry(type, shape, i, j), x = answer(type, j);
            sum.re += a.re * x.re - a.im * x.im;
            sum.im += a.re * x.im + a.im * x.re;
            columns[count] = (int32_t)j;
            pk_set(type, values, count++, a);
        }
        offsets[i + 1] = count;
        pk_set(type, b, i, sum);
    }
    return (problem){
        shape, {type, n, n, count, offsets, columns, values, sizeof *offsets, sizeof *columns}, b};
}

void problem_destroy(problem *system)
{
    free((void *)system->A.offsets);
    free((void *)system->A.columns);
    free((void *)system->A.values);
    free(system->b);
}

double problem_rtol(const problem *system)
{
    return pk_is_single(system->A.type) ? 1e-5 : 1e-8;
}

bool problem_is_solved(const problem *system, const void *x, double factor)
{
    bool is_ill_conditioned = system->shape.links == LAPLACIAN && !pk_is_single(system->A.type);
    double bound = (is_ill_conditioned ? 1e4 : 100) * problem_rtol(system);
    for (int64_t i = 0; i < system->A.rows; i++) {
        pk_number got = pk_get(system->A.type, x, i), wanted = answer(system->A.type, i);
        double distance = fabs(got.re / factor - wanted.re) + fabs(got.im / factor - wanted.im);
        if (!(distance <= bound))
            return false;
    }
    return true;
}
