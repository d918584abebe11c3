#include "precond/amg/coarsest.h"

#include "core/memory.h"
#include "precond/blocks.h"
#include "precond/compose.h"
#include "sparse/dense.h"

#include <math.h>
#include <string.h>

/* W / unit, or its transpose */
static pk_operator *dense_factor(pk_context *context, const double *W, int64_t n, pk_type type,
                                 double unit, bool transposed)
{
    void *values = pk_alloc(context, n * n, pk_sizeof(type));
    for (int64_t i = 0; values && i < n; i++)
        for (int64_t j = 0; j < n; j++)
            pk_set(type, values, transposed ? j * n + i : i * n + j,
                   (pk_number){W[i * n + j] / unit, 0});
    return pk_dense_matrix_adopting(context, &(pk_dense){type, n, n, values});
}

/* As W^T W, which stays definite when it is rounded. */
pk_operator *pk_amg_dense_inverse(pk_context *context, const pk_amg_grid *grid, pk_type type,
                                  double scale, double noise)
{
    int64_t n = grid->A.csr.rows;
    double *W = pk_alloc(context, n * n, sizeof *W);
    pk_invert_blocks(context, &grid->A.csr, (int)n, noise, false, W);
    pk_operator *first = dense_factor(context, W, n, type, sqrt(scale), false);
    pk_operator *second = dense_factor(context, W, n, type, sqrt(scale), true);
    pk_free(W);
    return pk_chain(context, first, second);
}

/* W = [S A, S], where S gives each row a largest entry of 1 */
static void augment(const pk_csr *A, double *W)
{
    const double *values = A->values;
    int64_t n = A->rows;
    for (int64_t i = 0; i < n; i++) {
        double most = 0, *row = W + 2 * n * i;
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
            most = fmax(most, fabs(values[k]));
        row[n + i] = most >= DBL_MIN ? 1 / most : 1;
        for (int64_t k = A->offsets[i]; k < A->offsets[i + 1]; k++)
            row[A->columns[k]] = row[n + i] * values[k];
    }
}

/* Gauss and Jordan's elimination, with partial pivoting, until the right half of W is A^-1. A pivot
 * below `noise`, as in a singular A, is replaced by 1. */
static void eliminate(int64_t n, double *W, double noise)
{
    for (int64_t k = 0, width = 2 * n; k < n; k++) {
        double *row = W + width * k, *best = row;
        for (double *other = row; other < W + width * n; other += width)
            best = fabs(other[k]) > fabs(best[k]) ? other : best;
        double inverse = fabs(best[k]) > noise ? 1 / best[k] : 1;
        for (int64_t j = k; j < width; j++) {
            double entry = best[j];
            best[j] = row[j];
            row[j] = inverse * entry;
        }
        for (double *other = W; other < W + width * n; other += width) {
            double factor = other == row ? 0 : other[k];
            for (int64_t j = k + 1; factor != 0 && j < width; j++)
                other[j] -= factor * row[j];
        }
    }
}

pk_operator *pk_amg_general_inverse(pk_context *context, const pk_amg_grid *grid, pk_type type,
                                    double scale, double noise)
{
    int64_t n = grid->A.csr.rows;
    double *W = pk_alloc_zeros(context, 2 * n * n, sizeof *W);
    if (!W)
        return NULL;
    augment(&grid->A.csr, W);
    eliminate(n, W, noise);
    for (int64_t i = 0; i < n; i++)
        memcpy(W + n * i, W + 2 * n * i + n, (size_t)n * sizeof *W);
    pk_operator *inverse = dense_factor(context, W, n, type, scale, false);
    pk_free(W);
    return inverse;
}

/* List the rows piece by piece. Returns the sum of the pieces' squared sizes; or infinity, as soon
 * as one is too large or reaches another rank. */
static double find_pieces(const pk_csr *A, int most_rows, int32_t *order, int32_t *places,
                          int32_t *starts)
{
    double entries = 0;
    int32_t tail = *starts = 0;
    memset(places, -1, (size_t)A->rows * sizeof *places);
    for (int32_t root = 0; root < A->rows; root++) {
        if (places[root] >= 0)
            continue;
        order[places[root] = tail++] = root;
        for (int32_t head = *starts; head < tail; head++)
            for (int64_t k = A->offsets[order[head]]; k < A->offsets[order[head] + 1]; k++) {
                int32_t j = A->columns[k];
                if (j >= A->rows || tail - *starts > most_rows)
                    return INFINITY;
                if (places[j] < 0)
                    order[places[j] = tail++] = j;
            }
        entries += (double)(tail - *starts) * (tail - *starts);
        *++starts = tail;
    }
    return entries;
}

/* As W^T W too, where W has a triangle for each piece. */
pk_operator *pk_amg_inverse_of_pieces(pk_context *context, const pk_amg_grid *grid, pk_type type,
                                      double scale, double noise, int most_rows,
                                      double most_entries)
{
    const pk_csr *A = &grid->A.csr;
    int32_t *order = pk_alloc(context, 3 * A->rows + 1, sizeof *order);
    int32_t *places = order ? order + A->rows : NULL, *starts = order ? places + A->rows : NULL;
    double entries = order ? find_pieces(A, most_rows, order, places, starts) : INFINITY;
    pk_operator *inverse = NULL;
    if (pk_sum_over_ranks(context, fmin(entries, 2 * most_entries + 1)) <= most_entries &&
        !context->failed) {
        pk_csr blocks = pk_csr_permute(context, &(pk_csr_view){A, order, places});
        pk_csr triangles = pk_invert_uneven_blocks(context, &blocks, starts, noise);
        pk_csr_free(&blocks);
        pk_rows W = pk_rows_owning(
            pk_csr_permute(context, &(pk_csr_view){&triangles, places, order}), grid->A.own, NULL);
        pk_csr_free(&triangles);
        pk_rows transpose = pk_rows_transpose(context, &W, grid->A.own);
        pk_operator *first = pk_rows_operator(context, &W, type, 1 / sqrt(scale), false, NULL);
        inverse =
            pk_chain(context, first,
                     pk_rows_operator(context, &transpose, type, 1 / sqrt(scale), false, NULL));
        pk_rows_free(&W);
        pk_rows_free(&transpose);
    }
    pk_free(order);
    return inverse;
}

pk_amg_grid pk_amg_gather_grid(pk_context *context, const pk_amg_grid *grid)
{
    int64_t count;
    pk_amg_grid whole = {
        .node_size = grid->node_size, .is_finest = grid->is_finest, .modes = grid->modes};
    whole.A = pk_rows_gather(context, &grid->A, grid->A.own);
    whole.modes.values = pk_gather(context, grid->modes.values,
                                   grid->A.csr.rows * grid->modes.count, sizeof(double), &count);
    whole.diagonal = pk_csr_new_diagonal(context, &whole.A.csr);
    return whole;
}
