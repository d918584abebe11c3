/* How small an eigenvalue of D^-1 A may be, as far as A's entries give evidence. D is the diagonal.
 *
 * An error e along its vector leaves a scaled residual of only eigenvalue times e, so an iteration
 * that stops above that never meets it. */
#ifndef PK_HIDDEN_H
#define PK_HIDDEN_H

#include "core/operator.h"

typedef struct {
    double isolated; /* of rows that a contrast or weak links cut off; 1 if there are none */
    double smooth;   /* of the smoothest vector, which only a guess can hide from the iteration */
    bool is_indefinite;  /* by the signs of its diagonal and of the sum of its entries */
    bool has_lost_links; /* a group hangs by links that its diagonal's rounding has swallowed */
} pk_hidden;

/* If it `is_singular`, rows that hang from nothing are the nullspace's. Collective. */
pk_hidden pk_hidden_eigenvalues(pk_context *context, const pk_operator *A, bool is_singular);

#endif
