/* The small levels at the foot of a hierarchy. */
#ifndef PK_COARSEST_H
#define PK_COARSEST_H

#include "precond/amg/grid.h"

/* The inverse of scale A, in `type`, for a grid that one process holds whole. */
pk_operator *pk_amg_dense_inverse(pk_context *context, const pk_amg_grid *grid, pk_type type,
                                  double scale, double noise);

/* The whole grid, on every rank. Collective. */
pk_amg_grid pk_amg_gather_grid(pk_context *context, const pk_amg_grid *grid);

#endif
