/* Choosing the layout and the order in which CG iterates, from the matrix's own structure. */
#ifndef PK_TUNING_H
#define PK_TUNING_H

#include "sparse/layouts/layout.h"

/* `product` is a layout of all of A in its own order, and may become the form's own: then it stays
 * the caller's to destroy. Returns NULL on failure. */
pk_form *pk_tune_for_cpu(pk_context *context, const pk_csr *A, pk_layout *product);
pk_form *pk_tune_for_gpu(pk_context *context, const pk_csr *A, pk_operator *product);
/* The order and the layout of an `earlier` form, for new values on its pattern. */
pk_form *pk_tune_like(pk_context *context, const pk_csr *A, pk_operator *product,
                      const pk_form *earlier);
void pk_form_destroy(pk_form *form, const pk_operator *borrowed);

/* A's product alone, in A's own order, with nothing borrowed. If it `may_halve`, A is square.
 * `earlier` is NULL, or the pk_layout_kind_of what this gave for the same pattern. */
pk_operator *pk_fixed_matrix(pk_context *context, const pk_csr *A, bool may_halve,
                             const pk_layout_kind *earlier);

#endif
