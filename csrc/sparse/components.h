/* The connected parts of a matrix's graph on which it annihilates the constants. */
#ifndef PK_COMPONENTS_H
#define PK_COMPONENTS_H

#include "core/operator.h"

typedef struct {
    pk_operator *projector; /* subtracts each such part's mean; it has `multiply` alone */
    int64_t count;          /* on all ranks */
    double error;           /* this rank's largest |sum a_ij| / sum |a_ij| in their rows */
} pk_null_components;

/* A part counts if that ratio is at most `limit` in each of its rows. Collective. */
pk_null_components pk_find_null_components(pk_context *context, const pk_operator *A, double limit);

#endif
