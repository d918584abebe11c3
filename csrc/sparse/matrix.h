/* The caller's sparse matrix as an operator. The arrays are borrowed, and must outlive it. */
#ifndef PK_MATRIX_H
#define PK_MATRIX_H

#include "core/operator.h"
#include "sparse/csr.h"

/* `raw` has passed pk_csr_check, sorted. With `reused`, lay it out for fast products now.
 * `earlier` is NULL, or such an operator with the same pattern, whose tuned form is followed. */
pk_operator *pk_sparse_matrix(pk_context *context, const pk_raw_csr *raw, double magnitude,
                              bool reused, const pk_operator *earlier);

#endif
