/* Modes for a matrix that comes without any. All calls are collective. */
#ifndef PK_AMG_CANDIDATES_H
#define PK_AMG_CANDIDATES_H

#include "precond/amg/cycle.h"
#include "precond/amg/grid.h"

/* scaling.c: where the constants do not suit A, give each unknown a sign and a scale that suit it
 * better, and return true. They are rough, and must be relaxed. scale A has no diagonal over 1. */
bool pk_amg_guess_scaling(pk_context *context, pk_amg_grid *grid, double scale);

/* candidates.c. The level's operators, and the cycle, are those of scale A. */
void pk_amg_relax_modes(pk_context *context, pk_amg_grid *grid, const pk_amg_level *level,
                        double scale);

/* How many adaptive passes the modes need. Each pass uses the cycle that the last one gave. */
int pk_amg_passes_needed(pk_context *context, const pk_amg_grid *grid, const pk_amg_level *level,
                         const pk_operator *cycle, const int64_t *aggregate_of);

/* Bring out, in a multivector, the errors that the cycle is slow to remove. It starts as NULL. */
void pk_amg_adapt(pk_context *context, const pk_amg_grid *grid, const pk_operator *cycle,
                  double scale, double **slow_errors);

/* Beside the exact modes, in the place of any others. Not collective. */
void pk_amg_add_modes(pk_context *context, pk_amg_grid *grid, const double *slow_errors);

#endif
