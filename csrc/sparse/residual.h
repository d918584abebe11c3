#ifndef PK_RESIDUAL_H
#define PK_RESIDUAL_H

#include "core/operator.h"

/* r = b - A x as if summed in twice the precision of a double, from A's entries on the host. The
 * vectors are the back end's, and r may be NULL. Returns the componentwise backward error, the
 * largest |r| / (|A| |x| + |b|). Collective. */
double pk_exact_residual(pk_context *context, const pk_operator *A, const void *b, const void *x,
                         void *r);

#endif
