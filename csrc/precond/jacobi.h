#ifndef PK_JACOBI_H
#define PK_JACOBI_H

#include "core/operator.h"

/* M = sign / |re(a_ii)|, where the sign is that of most of the diagonal, so that M is definite
 * whatever A is. A zero a_ii counts as the mean size of the others. Collective. */
pk_operator *pk_jacobi(pk_context *context, const pk_operator *A);

#endif
