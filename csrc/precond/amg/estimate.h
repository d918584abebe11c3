/* Multigrid's costs, as pk_precond_kind asks for them. */
#ifndef PK_AMG_ESTIMATE_H
#define PK_AMG_ESTIMATE_H

#include "precond/precond.h"

pk_cost pk_amg_estimate(pk_context *context, const pk_operator *A, const pk_cost_query *query,
                        pk_precond_cache **cache);
pk_cost pk_amg_renewal(const pk_model *model, const pk_precond_cache *cache);

#endif
