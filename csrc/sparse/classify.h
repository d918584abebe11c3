/* What kind of matrix A is, from its diagonal and two products. All calls are collective. */
#ifndef PK_CLASSIFY_H
#define PK_CLASSIFY_H

#include "core/operator.h"
#include "core/symmetry.h"

/* A row with nothing beside its diagonal entry fixes its unknown, as a boundary value's does. The
 * rest may be symmetric or definite where the whole is not, and is what counts. */
typedef struct {
    pk_symmetry symmetry;
    bool has_zero_diagonal;
    /* If the fixed rows were left out: 1 / a_ii on those and 0 on the rest, in the back end's
     * memory, for the caller to free. Else NULL. */
    void *fixed_rows;
} pk_class;

pk_class pk_classify(pk_context *context, const pk_operator *A);

/* The largest size in each row of a stored A, as a host vector of its type from pk_alloc. */
void *pk_row_sizes(pk_context *context, const pk_operator *A);

#endif
