/* CG's step in one pass over memory and one sum, for one column and a diagonal M. */
#ifndef PK_CG_FUSED_H
#define PK_CG_FUSED_H

#include "krylov/method.h"

#include "krylov/cg_scalars.h"

/* The same on every rank. */
bool pk_cg_fuses(const pk_context *context, const pk_krylov *k);

/* Returns false if it has got only as far as alpha, and the plain step is to go on from there. */
bool pk_cg_fused_step(pk_team *team, const pk_operator *A, const pk_cg *cg);

#endif
