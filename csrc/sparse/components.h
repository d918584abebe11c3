/* The connected parts of a matrix's graph on which it annihilates the constants. */
#ifndef PK_COMPONENTS_H
#define PK_COMPONENTS_H

#include "core/operator.h"

typedef struct {
    pk_operator *projector; /* subtracts each such part's mean; it has `multiply` alone */
    int64_t count;          /* on all ranks */
    double error;           /* this rank's largest |sum a_ij| / sum |a_ij| in their rows */
    double doubt; /* the largest in any part that is neither null nor held, or 0; on all ranks */
    int64_t doubtful_row; /* where that is */
} pk_null_components;

/* For that ratio. */
typedef struct {
    double epsilon; /* of each operation that made the entries */
    double noise;   /* the most that may be put down to inexact entries */
    double tie;     /* above this, a row surely holds its part in place */
} pk_null_limits;

/* A part counts if rounding, or noise that A shows, explains the sum of each of its rows.
 * Collective. */
pk_null_components pk_find_null_components(pk_context *context, const pk_operator *A,
                                           pk_null_limits limits);

#endif
