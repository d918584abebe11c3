#include "precond/amg/coarsest.h"

#include "core/memory.h"
#include "precond/blocks.h"
#include "precond/compose.h"
#include "sparse/dense.h"

#include <math.h>

/* Takes both over. */
static pk_operator *chain(pk_context *context, pk_operator *first, pk_operator *second)
{
    pk_operator *both = pk_chain(context, first, second);
    pk_operator_destroy(first);
    pk_operator_destroy(second);
    return both;
}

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
    return chain(context, first, second);
}

pk_amg_grid pk_amg_gather_grid(pk_context *context, const pk_amg_grid *grid)
{
    int64_t count;
    pk_amg_grid whole = {.node_size = grid->node_size, .mode_count = grid->mode_count};
    whole.A = pk_rows_gather(context, &grid->A, grid->A.own);
    whole.modes = pk_gather(context, grid->modes, grid->A.csr.rows * grid->mode_count,
                            sizeof *grid->modes, &count);
    whole.diagonal = pk_csr_new_diagonal(context, &whole.A.csr);
    return whole;
}

/* Row i of it picks the entry of global number first + i, out of the columns that `own` shares. */
static pk_operator *selection(pk_context *context, pk_type type, int64_t first, int64_t rows,
                              pk_share own)
{
    int64_t *ghosts = pk_alloc(context, own.total - own.count, sizeof *ghosts);
    int64_t *offsets = pk_alloc_zeros(context, rows + 1, sizeof *offsets);
    int32_t *columns = pk_alloc(context, rows, sizeof *columns);
    double *ones = pk_alloc(context, rows, sizeof *ones);
    pk_rows S =
        pk_rows_owning((pk_csr){PK_FLOAT64, rows, own.total, offsets, columns, ones}, own, ghosts);
    for (int64_t k = 0; ghosts && k < own.total - own.count; k++)
        ghosts[k] = k < own.first ? k : k + own.count;
    for (int64_t i = 0; ones && i < rows; i++) {
        offsets[i + 1] = i + 1;
        columns[i] = pk_local_column(&S, first + i);
        ones[i] = 1;
    }
    pk_operator *op = pk_rows_operator(context, &S, type, 1, false, NULL);
    pk_rows_free(&S);
    return op;
}

pk_operator *pk_amg_on_every_rank(pk_context *context, pk_operator *whole, pk_share own,
                                  pk_type type)
{
    pk_operator *gather = selection(context, type, 0, own.total, own);
    pk_membership membership = pk_leave_ranks(context);
    pk_operator *keep =
        selection(context, type, own.first, own.count, (pk_share){0, own.total, own.total});
    pk_rejoin_ranks(context, membership);
    return chain(context, chain(context, gather, whole), keep);
}
