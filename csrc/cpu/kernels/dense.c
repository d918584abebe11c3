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
    pk_number sum = {0, 0};
    for (int64_t j = 0; j < n; j++)
        sum = pk_minus_product(sum, row[j], x[j]);
    return pk_add_last(sum, b);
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

#if !PK_COMPLEX
enum { BAND = 4 }; /* rows at once, to share the loads and stores of x and y */

PK_SPECIALISED void mirror_rows(int count, int64_t i, pk_range cols, const pk_dense *A,
                                const pk_real *x, pk_real *y)
{
    const int64_t stride = A->cols;
    const pk_real *rows = (const pk_real *)A->values + i * stride;
    pk_simd sums[BAND] = {0};
    pk_real own[BAND];
    memcpy(own, x + i, (size_t)count * sizeof *own);
    int64_t j = cols.begin;
    for (; j + PK_LANES <= cols.end; j += PK_LANES) {
        pk_simd other = pk_load(x + j), mirrored = pk_load(y + j);
        for (int r = 0; r < count; r++) {
            __builtin_prefetch(rows + (r + BAND) * stride + j, 0, 2); /* the next rows start cold */
            pk_simd entries = pk_load(rows + r * stride + j);
            sums[r] += entries * other;
            mirrored += entries * own[r];
        }
        pk_store(y + j, mirrored);
    }
    for (int r = 0; r < count; r++) {
        pk_real sum = (pk_real)pk_add_lanes(sums[r]);
        for (int64_t last = j; last < cols.end; last++) {
            sum += rows[r * stride + last] * x[last];
            y[last] += rows[r * stride + last] * own[r];
        }
        y[i + r] += sum;
    }
}

void PK_VARIANT(tile)(pk_range rows, pk_range cols, const pk_dense *A, const void *x, void *y)
{
    bool on_diagonal = rows.begin == cols.begin && rows.end == cols.end;
    for (int64_t i = rows.begin; i < rows.end; i += BAND) {
        int64_t count = pk_min(BAND, rows.end - i);
        if (on_diagonal) {
            cols.end = i;
            for (int64_t r = i; r < i + count; r++)
                ((pk_real *)y)[r] = row_times(count, (const pk_real *)A->values + r * A->cols + i,
                                              (const pk_real *)x + i);
        }
        if (count == BAND)
            mirror_rows(BAND, i, cols, A, x, y);
        else
            for (int64_t r = i; r < i + count; r++)
                mirror_rows(1, r, cols, A, x, y);
    }
}
#endif
