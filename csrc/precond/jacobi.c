#include "precond/jacobi.h"

#include "core/memory.h"

#include <math.h>

typedef struct {
    pk_operator op;
    const pk_backend *backend;
    void *weights;
} jacobi;

typedef struct {
    pk_type type;
    int64_t n;
    void *diagonal;
} inversion;

static void invert(pk_team *team, void *argument)
{
    const inversion *task = argument;
    pk_type type = task->type;
    pk_range rows = pk_team_share(team, task->n);
    double smallest = pk_is_single(type) ? FLT_MIN : DBL_MIN, total = 0, count = 0, signs = 0;
    for (int64_t i = rows.begin; i < rows.end; i++) {
        double entry = pk_get(type, task->diagonal, i).re;
        total += fabs(entry) * 0x1p-64; /* no overflow */
        count += fabs(entry) >= smallest;
        signs += (entry > 0) - (entry < 0);
    }
    team->partial[0] = total;
    team->partial[1] = count;
    team->partial[2] = signs;
    pk_team_sum(team, 3);
    double mean = team->sum[0] > 0 && team->sum[1] > 0 ? team->sum[0] / team->sum[1] * 0x1p64 : 1;
    double sign = team->sum[2] < 0 ? -1 : 1;
    for (int64_t i = rows.begin; i < rows.end; i++) {
        double size = fabs(pk_get(type, task->diagonal, i).re);
        double weight = sign / (size >= smallest ? size : mean);
        pk_set(type, task->diagonal, i, (pk_number){weight, weight});
    }
}

static void apply(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    pk_kernels_of(team, op->type)
        ->map(team, pk_team_share(team, op->rows), PK_SCALE, pk_vector_operand(x),
              pk_vector_operand(op->weights), y);
}

static void destroy(pk_operator *op)
{
    jacobi *M = (jacobi *)op;
    pk_backend_free(M->backend, M->weights);
    pk_free(M);
}

pk_operator *pk_jacobi(pk_context *context, const pk_operator *A)
{
    int64_t size = pk_sizeof(A->type);
    jacobi *M = pk_alloc_zeros(context, 1, sizeof *M);
    void *weights = pk_alloc(context, A->rows, size);
    if (weights)
        A->diagonal(A, context, weights);
    if (pk_agree(context))
        pk_run_on_host(context, pk_threads_for(context, 2 * A->rows * size), invert,
                       &(inversion){A->type, A->rows, weights});
    weights = pk_backend_adopt(context, weights, A->rows * size);
    if (!M || !pk_ok(context)) {
        pk_backend_free(context->backend, weights);
        pk_free(M);
        return NULL;
    }
    M->backend = context->backend;
    M->weights = weights;
    M->op = (pk_operator){.type = A->type,
                          .rows = A->rows,
                          .cols = A->rows,
                          .bytes = A->rows * size,
                          .name = "jacobi",
                          .definite = true,
                          .weights = weights,
                          .apply = apply,
                          .destroy = destroy};
    return &M->op;
}
