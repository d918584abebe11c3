/* The caller's own compressed rows: nothing to build, so a short solve starts at once. */
#include "sparse/layouts/layout.h"

typedef struct {
    pk_layout base;
    pk_csr csr;
} csr_layout;

static void multiply(const pk_layout *base, const pk_kernels *kernels, pk_stretch on)
{
    (on.on_panels ? kernels->panel_csr : kernels->csr)(on.rows, &((const csr_layout *)base)->csr,
                                                       on.x, on.y);
}

pk_layout *pk_layout_csr(pk_context *context, const pk_csr *A)
{
    csr_layout *layout = pk_layout_create(context, sizeof *layout, &(pk_csr_view){.csr = A}, "csr",
                                          pk_layout_destroy);
    if (!layout)
        return NULL;
    layout->csr = *A;
    layout->base.multiply = multiply;
    layout->base.op.bytes = pk_csr_bytes(A);
    return &layout->base;
}
