#include "sparse/layouts/warps.h"

#include "core/memory.h"
#include "core/multivector.h"
#include "sparse/layouts/layout.h"

typedef struct {
    pk_operator op;
    const pk_backend *backend;
    pk_warp_slices slices;
} warps;

static void residual(const pk_operator *op, pk_team *team, const void *b, const void *x, void *y)
{
    pk_kernels_of(team, op->type)->warps(team, &((const warps *)op)->slices, false, b, x, y);
}

static void apply(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    residual(op, team, NULL, x, y);
}

static void apply_dot(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    pk_kernels_of(team, op->type)->warps(team, &((const warps *)op)->slices, true, NULL, x, y);
}

static void apply_to_multivectors(const pk_operator *op, pk_team *team, const void *x, void *y)
{
    const warps *self = pk_plain_of(op);
    pk_kernels_of(team, op->type)->multi_warps(team, &self->slices, x, y);
}

static const pk_operator *on_multivectors(const pk_operator *op, pk_context *context,
                                          pk_multi_forms *forms)
{
    return pk_view_on_multivectors(context, forms, op, apply_to_multivectors);
}

static void destroy(pk_operator *op)
{
    warps *self = (warps *)op;
    pk_backend_free(self->backend, self->slices.storage.slices);
    pk_backend_free(self->backend, self->slices.storage.records);
    pk_free(self);
}

pk_operator *pk_warps(pk_context *context, const pk_csr_view *A)
{
    warps *self = pk_alloc_zeros(context, 1, sizeof *self);
    if (!self)
        return NULL;
    self->backend = context->backend;
    self->slices = pk_upload_slices(context, A);
    self->op = (pk_operator){.type = A->csr->type,
                             .rows = A->csr->rows,
                             .cols = A->csr->cols,
                             .bytes = self->slices.bytes,
                             .name = "warps",
                             .apply = apply,
                             .apply_dot = apply_dot,
                             .residual = residual,
                             .on_multivectors = on_multivectors,
                             .destroy = destroy};
    return pk_operator_if_ok(context, &self->op);
}
