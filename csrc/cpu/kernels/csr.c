/* Products with compressed rows. */
#include "cpu/kernels/variant.h"

static inline pk_scalar row_times(const pk_csr *A, int64_t i, const pk_scalar *x)
{
    const pk_scalar *values = A->values;
    pk_scalar even = 0, odd = 0;
    int64_t k = A->offsets[i], end = A->offsets[i + 1];
    pk_read_ahead(&values[k]);
    for (; k + 2 <= end; k += 2) {
        even += pk_times(values[k], x[A->columns[k]]);
        odd += pk_times(values[k + 1], x[A->columns[k + 1]]);
    }
    if (k < end)
        even += pk_times(values[k], x[A->columns[k]]);
    return even + odd;
}

static inline pk_number minus_row(pk_number sum, const pk_csr *A, int64_t i, const pk_scalar *x)
{
    for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
        sum = pk_minus_product(sum, ((const pk_scalar *)A->values)[k], x[A->columns[k]]);
    return sum;
}

void PK_VARIANT(csr)(pk_range rows, const pk_csr *A, const void *x, void *y)
{
    const pk_csr copy = *A; /* which no store to y can change */
    for (int64_t i = rows.begin; i < rows.end; i++)
        ((pk_scalar *)y)[i] = row_times(&copy, i, x);
}

void PK_VARIANT(csr_residual)(pk_range rows, const pk_csr *A, const void *b, const void *x, void *r)
{
    for (int64_t i = rows.begin; i < rows.end; i++)
        ((pk_scalar *)r)[i] =
            pk_add_last(minus_row((pk_number){0, 0}, A, i, x), ((const pk_scalar *)b)[i]);
}

void PK_VARIANT(border)(pk_team *team, pk_range range, const pk_border *border, const void *b,
                        const void *x, void *y)
{
    (void)team;
    for (int64_t k = range.begin; k < range.end; k++) {
        pk_scalar *out = (pk_scalar *)y + border->rows[k];
        if (b) {
            pk_number sum = minus_row((pk_number){0, 0}, &border->inner, k, x);
            sum = minus_row(sum, &border->outer, k, border->ghosts);
            *out = pk_add_last(sum, ((const pk_scalar *)b)[border->rows[k]]);
        } else {
            *out += row_times(&border->outer, k, border->ghosts);
        }
    }
}
