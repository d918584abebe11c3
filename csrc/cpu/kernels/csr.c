/* y = A x on compressed rows. */
#include "cpu/kernels/variant.h"

void PK_VARIANT(csr)(pk_range rows, const pk_csr *A, const void *x, void *y)
{
    const pk_scalar *values = A->values, *from = x;
    const int32_t *columns = A->columns;
    for (int64_t i = rows.begin; i < rows.end; i++) {
        pk_scalar even = 0, odd = 0;
        int64_t k = A->offsets[i], end = A->offsets[i + 1];
        for (; k + 2 <= end; k += 2) {
            even += pk_times(values[k], from[columns[k]]);
            odd += pk_times(values[k + 1], from[columns[k + 1]]);
        }
        if (k < end)
            even += pk_times(values[k], from[columns[k]]);
        ((pk_scalar *)y)[i] = even + odd;
    }
}

void PK_VARIANT(csr_residual)(pk_range rows, int count, const pk_csr *blocks, const void *const *x,
                              const void *b, void *r)
{
    for (int64_t i = rows.begin; i < rows.end; i++) {
        pk_number sum = pk_number_of(((const pk_scalar *)b)[i]);
        for (int block = 0; block < count; block++) {
            const pk_csr *A = &blocks[block];
            const pk_scalar *values = A->values, *from = x[block];
            for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
                sum = pk_minus_product(sum, values[k], from[A->columns[k]]);
        }
        ((pk_scalar *)r)[i] = pk_narrow(sum);
    }
}
