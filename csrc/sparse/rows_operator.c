/* From a rank's rows during set-up to an operator on the back end. */
#include "core/memory.h"
#include "core/vector.h"
#include "sparse/builder.h"
#include "sparse/distributed.h"
#include "sparse/rows.h"

pk_operator *pk_rows_operator(pk_context *context, const pk_rows *A, pk_type type, double scale,
                              bool may_halve, const pk_layout_kind **layout)
{
    pk_rows scaled = *A;
    void *values = NULL;
    if (pk_ok(context) && (type != A->csr.type || scale != 1)) {
        values =
            pk_convert(context, A->csr.type, A->csr.values, pk_csr_entries(&A->csr), scale, type);
        scaled.csr.type = type;
        scaled.csr.values = values;
    }
    pk_halo halo;
    bool spread = pk_has_ranks(context);
    pk_csr block = spread ? pk_halo_split(context, &scaled, &halo) : scaled.csr;
    pk_operator *product =
        pk_ok(context) ? pk_fixed_matrix(context, &block, may_halve, layout ? *layout : NULL)
                       : NULL;
    pk_free(values);
    if (layout && product)
        *layout = pk_layout_kind_of(product);
    if (!spread)
        return product;
    pk_csr_free(&block);
    pk_operator *whole = pk_distributed_matrix(context, product, &halo);
    pk_operator_destroy(product);
    return whole;
}
