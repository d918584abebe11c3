#include "precond/amg/coarsest.h"

#include "core/memory.h"
#include "precond/blocks.h"
#include "precond/compose.h"
#include "sparse/dense.h"

#include <math.h>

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
