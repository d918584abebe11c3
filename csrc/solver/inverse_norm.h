/* How much A^-1 magnifies a scaled residual, for methods whose steps do not show it. */
#ifndef PK_INVERSE_NORM_H
#define PK_INVERSE_NORM_H

#include "solver/workspace.h"

/* An estimate of |A^-1 D|, where D holds the rows' scales. It is infinite if A is singular as far
 * as this method and M can tell. `made` is the iterations that a solve has taken. */
double pk_estimate_inverse_norm(pk_context *context, pk_workspace *work, int64_t made);

#endif
