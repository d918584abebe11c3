/* The caller's own compressed rows: nothing to build, so a short solve starts at once. */
#include "sparse/layouts/layout.h"

typedef struct {
    pk_layout base;
    pk_csr csr;
} csr_layout;

static void multiply(const pk_layout *base, const pk_kernels *kernels, pk_stretch on)
{
    (on.on_multivectors ? kernels->multi_csr
                        : kernels->csr)(on.rows, &((const csr_layout *)base)->csr, on.x, on.y);
}

static pk_layout *build(const pk_layout_kind *kind, pk_context *context, const pk_csr_view *A)
{
    csr_layout *layout = pk_layout_create(context, kind, sizeof *layout, A);
    if (!layout)
        return NULL;
    layout->csr = *A->csr;
    layout->base.op.bytes = pk_csr_bytes(A->csr);
    return &layout->base;
}

const pk_layout_kind pk_csr_layout = {
    .name = "csr",
    .node_size = 1,
    .build = build,
    .multiply = multiply,
    .destroy = pk_layout_destroy,
};
