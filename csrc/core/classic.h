/* One step of Hestenes and Stiefel's recurrence, for the whole team, on the scalars in team->cg.
 * M is NULL if there is none, or if the vectors' inverse_diagonal stand for it. */
#ifndef PK_CLASSIC_H
#define PK_CLASSIC_H

#include "core/operator.h"

/* r -= alpha q; then r.r, and r.z if z is at hand. On zeroed scalars, this starts the recurrence.
 */
void pk_classic_residual(pk_team *team, const pk_operator *A, const pk_operator *M,
                         const pk_cg_vectors *v);

/* If it `has_direction`, p is made already. */
void pk_classic_step(pk_team *team, const pk_operator *A, const pk_operator *M,
                     const pk_cg_vectors *v, bool has_direction);

#endif
