/* y = A x on the lower diagonals of a symmetric matrix; see core/formats.h.
 *
 * y_i = d_i x_i + the sum over k of (l_k,i x_(i - o_k) + l_k,(i + o_k) x_(i + o_k)) */
#include "cpu/kernels/variant.h"

#if !PK_COMPLEX
enum { PARTS = 4, GROUP = PARTS * PK_LANES };

/* sums += values x, for a group of rows that may reach outside the matrix. */
static void add_clipped(int64_t n, const pk_real *values, const pk_real *x, int64_t first,
                        int64_t count, pk_real *sums)
{
    for (int64_t j = pk_max(first, 0); j < pk_min(first + count, n); j++)
        sums[j - first] += values[j - first] * x[j];
}

static void multiply_edge(pk_range rows, const pk_diagonals *A, const pk_real *x, pk_real *y)
{
    const pk_real *values = A->values;
    int64_t i = rows.begin, count = rows.end - i;
    for (int64_t j = i; j < rows.end; j++)
        y[j] = values[j] * x[j];
    for (int k = 1; k < A->count; k++) {
        const pk_real *lower = values + k * A->stride + i;
        add_clipped(A->n, lower, x, i - A->offsets[k], count, y + i);
        if (i + A->offsets[k] < A->n)
            add_clipped(A->n, lower + A->offsets[k], x, i + A->offsets[k], count, y + i);
    }
}

/* There are more streams than the hardware follows. */
static inline void read_ahead(const pk_real *values)
{
    for (size_t byte = 0; byte < GROUP * sizeof *values; byte += 64)
        __builtin_prefetch((const char *)values + 1536 + byte);
}

static inline void multiply_group(const pk_diagonals *A, const pk_real *values, const pk_real *x,
                                  pk_real *y)
{
    pk_simd below[PARTS], above[PARTS] = {0};
    read_ahead(values);
    for (int part = 0; part < PARTS; part++)
        below[part] = pk_load(values + part * PK_LANES) * pk_load(x + part * PK_LANES);
    for (int k = 1; k < A->count; k++) {
        int64_t offset = A->offsets[k];
        values += A->stride;
        read_ahead(values + offset);
        for (int part = 0; part < PARTS; part++) {
            int64_t at = part * PK_LANES;
            below[part] += pk_load(values + at) * pk_load(x + at - offset);
            above[part] += pk_load(values + at + offset) * pk_load(x + at + offset);
        }
    }
    for (int part = 0; part < PARTS; part++)
        pk_store(y + part * PK_LANES, below[part] + above[part]);
}

void PK_VARIANT(diagonals)(pk_range rows, const pk_diagonals *A, const void *x, void *y)
{
    int64_t reach = A->offsets[A->count - 1];
    int64_t i = pk_min(pk_max(rows.begin, reach), rows.end);
    multiply_edge((pk_range){rows.begin, i}, A, x, y);
    for (; i + GROUP <= pk_min(rows.end, A->n - reach); i += GROUP)
        multiply_group(A, (const pk_real *)A->values + i, (const pk_real *)x + i, (pk_real *)y + i);
    multiply_edge((pk_range){i, rows.end}, A, x, y);
}
#endif
