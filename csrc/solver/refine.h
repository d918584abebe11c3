/* A solve in double precision, for a device that has only single: iterative refinement. */
#ifndef PK_REFINE_H
#define PK_REFINE_H

#include "solver/auto.h"

/* Should a device take the steps for this system, whose operators are on the host? */
bool pk_suits_mixed_precision(pk_context *context, const pk_backend *device, const pk_operator *A,
                              const pk_operator *M, const char *M_name, const char *method);

/* The first stage of one column. `inner` has the same system in single precision on the device.
 * What that cannot solve, or finds fault with, is left open for the host. */
void pk_refine(pk_context *context, pk_stage *host, pk_auto *inner, const pk_backend *device,
               const pk_request *request, pk_outcome *outcome);

#endif
