/* y = A x on the lower blocks of a symmetric matrix; see core/formats.h.
 *
 * y_I = the sum over J <= I of A_IJ x_J, and y_J += A_IJ^T x_I for J < I. A thread writes only in
 * its window, so it also visits the later rows that reach back into it. */
#include "cpu/kernels/variant.h"

#if !PK_COMPLEX
/* One row of a block. The lanes past the block's size hold what follows in memory, and are
 * never stored. */
typedef pk_real quad __attribute__((vector_size(4 * sizeof(pk_real))));
typedef pk_real pair __attribute__((vector_size(2 * sizeof(pk_real))));

PK_SPECIALISED void add_transposed(int size, const pk_real *block, const pk_real *x, pk_real *y)
{
    quad sum = {0}, row;
    for (int r = 0; r < size; r++) {
        memcpy(&row, block + r * size, sizeof row);
        sum += row * x[r];
    }
    pair first;
    memcpy(&first, y, sizeof first);
    first += (pair){sum[0], sum[1]};
    memcpy(y, &first, sizeof first);
    if (size == 3)
        y[2] += sum[2];
}

PK_SPECIALISED void multiply_node(int size, pk_blocks A, int64_t node, int64_t first_node,
                                  const pk_real *restrict x, pk_real *restrict y)
{
    const pk_real *block = (const pk_real *)A.values + A.offsets[node] * size * size;
    pk_real own[3] = {0};
    quad sums[3] = {0}, row, other;
    for (int r = 0; r < size; r++)
        own[r] = x[node * size + r];
    for (int64_t k = A.offsets[node]; k < A.offsets[node + 1] - 1; k++, block += size * size) {
        int64_t column = A.columns[k];
        pk_read_ahead(block);
        memcpy(&other, x + column * size, sizeof other);
        for (int r = 0; r < size; r++) {
            memcpy(&row, block + r * size, sizeof row);
            sums[r] += row * other;
        }
        if (column >= first_node)
            add_transposed(size, block, own, y + column * size);
    }
    for (int r = 0; r < size; r++) {
        pk_real sum = 0;
        for (int c = 0; c < size; c++)
            sum += sums[r][c] + block[r * size + c] * own[c];
        y[node * size + r] = sum;
    }
}

PK_SPECIALISED void multiply(int size, pk_range rows, pk_range window, pk_blocks A,
                             const pk_real *x, pk_real *y)
{
    pk_range nodes = {rows.begin / size, rows.end / size};
    pk_range mine = {window.begin / size, window.end / size};
    for (int64_t node = nodes.begin; node < pk_min(nodes.end, mine.end); node++)
        multiply_node(size, A, node, mine.begin, x, y);
    for (int64_t node = pk_max(nodes.begin, mine.end); node < nodes.end; node++)
        for (int64_t k = A.offsets[node]; k < A.offsets[node + 1]; k++)
            if (A.columns[k] >= mine.begin && A.columns[k] < mine.end)
                add_transposed(size, (const pk_real *)A.values + k * size * size, x + node * size,
                               y + (int64_t)A.columns[k] * size);
}

void PK_VARIANT(blocks)(pk_range rows, pk_range window, const pk_blocks *A, const void *x, void *y)
{
    if (A->size == 3)
        multiply(3, rows, window, *A, x, y);
    else
        multiply(2, rows, window, *A, x, y);
}
#endif
