/* y = A x from the lower half of a symmetric dense matrix, in place.
 *
 * A tile (I, J) adds to both y_I and y_J. With two bands of rows for each thread, the tiles are the
 * pairs of a round robin: in each round no two threads touch the same band. */
#include "core/memory.h"
#include "core/multivector.h"
#include "sparse/dense.h"

typedef struct {
    pk_operator op;
    pk_dense whole;
    const pk_operator *unhalved;
} dense_half;

static pk_range band(int64_t n, int bands, int k)
{
    return (pk_range){n * k / bands, n * (k + 1) / bands};
}

static void apply(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    const pk_dense *A = &((const dense_half *)op)->whole;
    const pk_kernels *kernels = pk_kernels_of(team, op->type);
    int bands = 2 * team->size, circle = bands - 1, me = team->index;
    for (int k = 2 * me; k < 2 * me + 2; k++)
        kernels->tile(band(A->rows, bands, k), band(A->rows, bands, k), A, x, y);
    for (int round = 0; round < circle; round++) {
        int one = (round + me) % circle, other = me == 0 ? circle : (round + circle - me) % circle;
        pk_team_barrier(team);
        kernels->tile(band(A->rows, bands, (int)pk_max(one, other)),
                      band(A->rows, bands, (int)pk_min(one, other)), A, x, y);
    }
}

/* With so many flops for each entry, halving the bytes would gain little. */
static const pk_operator *on_multivectors(const pk_operator *op, pk_context *context,
                                          pk_multi_forms *forms)
{
    return pk_on_multivectors(context, forms, ((const dense_half *)op)->unhalved);
}

static void destroy(pk_operator *op)
{
    pk_free(op);
}

pk_operator *pk_dense_half(pk_context *context, const pk_dense *A, const pk_operator *unhalved)
{
    dense_half *half = pk_alloc(context, 1, sizeof *half);
    if (!half)
        return NULL;
    half->whole = *A;
    half->unhalved = unhalved;
    half->op = (pk_operator){.type = A->type,
                             .rows = A->rows,
                             .cols = A->cols,
                             .bytes = A->rows * (A->rows + 1) / 2 * pk_sizeof(A->type),
                             .name = "dense half",
                             .apply = apply,
                             .on_multivectors = on_multivectors,
                             .destroy = destroy};
    return &half->op;
}
