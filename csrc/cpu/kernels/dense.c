/* y = A x on a dense matrix. */
#include "cpu/kernels/variant.h"

static pk_scalar row_times(int64_t n, const pk_scalar *row, const pk_scalar *x)
{
    enum { CHAINS = 4 * PK_LANES / PK_REALS };
    pk_scalar sums[CHAINS] = {0}, total = 0;
    int64_t j = 0;
    for (; j + CHAINS <= n; j += CHAINS)
        for (int k = 0; k < CHAINS; k++)
            sums[k] += pk_times(row[j + k], x[j + k]);
    for (; j < n; j++)
        total += pk_times(row[j], x[j]);
    for (int k = 0; k < CHAINS; k++)
        total += sums[k];
    return total;
}

static pk_scalar row_residual(int64_t n, const pk_scalar *row, const pk_scalar *x, pk_scalar b)
{
    pk_number sum = pk_number_of(b);
    for (int64_t j = 0; j < n; j++)
        sum = pk_minus_product(sum, row[j], x[j]);
    return pk_narrow(sum);
}

void PK_VARIANT(dense)(pk_team *team, pk_range rows, const pk_dense *A, const void *b,
                       const void *x, void *y)
{
    (void)team;
    for (int64_t i = rows.begin; i < rows.end; i++) {
        const pk_scalar *row = (const pk_scalar *)A->values + i * A->cols;
        ((pk_scalar *)y)[i] = b ? row_residual(A->cols, row, x, ((const pk_scalar *)b)[i])
                                : row_times(A->cols, row, x);
    }
}
