/* y = P M P^T x: a preconditioner in the caller's order, inside an iteration in another. */
#include "core/memory.h"
#include "core/multivector.h"
#include "solver/workspace.h"

typedef struct {
    pk_operator op;
    const pk_operator *M;
    const int32_t *order;
    const pk_backend *backend;
    void *between;
} permuted;

static void apply(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    const permuted *self = (const permuted *)op;
    const pk_kernels *kernels = pk_kernels_of(team, op->type);
    pk_range rows = pk_team_share(team, op->rows);
    kernels->scatter(team, rows, self->order, x, y);
    pk_team_barrier(team);
    self->M->apply(self->M, team, y, self->between);
    pk_team_barrier(team);
    kernels->gather(team, rows, self->order, self->between, y);
}

static const pk_operator *on_multivectors(const pk_operator *op, pk_context *context,
                                          pk_multi_forms *forms)
{
    const permuted *self = (const permuted *)op;
    const pk_operator *M = pk_on_multivectors(context, forms, self->M);
    int64_t bytes = op->rows * (int64_t)sizeof(int32_t);
    int32_t *rows = pk_alloc(context, bytes, 1);
    if (rows)
        context->backend->download(context, rows, self->order, bytes);
    void *order =
        pk_backend_adopt(context, pk_multi_entries(context, rows, op->rows), PK_WIDTH * bytes);
    pk_free(rows);
    order = pk_forms_keep_block(context, forms, order);
    return pk_forms_keep(context, forms, pk_permuted(context, M, order));
}

static void destroy(pk_operator *op)
{
    permuted *self = (permuted *)op;
    pk_backend_free(self->backend, self->between);
    pk_free(self);
}

pk_operator *pk_permuted(pk_context *context, const pk_operator *M, const int32_t *order)
{
    permuted *self = pk_alloc(context, 1, sizeof *self);
    if (!self)
        return NULL;
    *self = (permuted){.M = M, .order = order, .backend = context->backend};
    self->between = pk_vector_alloc((pk_space){context, M->type, M->rows});
    self->op = (pk_operator){.type = M->type,
                             .rows = M->rows,
                             .cols = M->cols,
                             .bytes = M->bytes + M->rows * (4 * pk_sizeof(M->type) + 8),
                             .name = M->name,
                             .calls_user = M->calls_user,
                             .definite = M->definite,
                             .apply = apply,
                             .on_multivectors = on_multivectors,
                             .destroy = destroy};
    return &self->op;
}
