/* From one level of smoothed aggregation to the next. All are global, whatever the ranks. */
#ifndef PK_TRANSFER_H
#define PK_TRANSFER_H

#include "precond/amg/amg.h"

typedef struct {
    pk_rows P, R;
    pk_amg_modes coarse_modes;
    bool is_sparing;     /* P is not smoothed everywhere, since R A P would fill in */
    pk_csr pattern;      /* of R A P, with no values, if it is kept */
    _Atomic int sharers; /* its owners, beyond the first */
} pk_amg_transfer;

typedef struct {
    double largest; /* about the largest eigenvalue of D^-1 A */
    double noise;
    bool is_general;    /* A is unsymmetric, so R is not P^T */
    bool is_sparing;    /* at once, without a trial */
    bool keeps_pattern; /* any later A must then have this one's */

    /* R A P may have so many entries on all ranks: with a smoothed P, and with any. */
    double most_if_smoothed, most;
} pk_amg_coarsening;

/* It makes the aggregates, unless they are there, and the grid of R A P. Collective: NULL on every
 * rank if no coarser level is worth having, or after an error. */
pk_amg_transfer *pk_amg_transfer_create(pk_context *context, const pk_amg_grid *grid,
                                        pk_amg_aggregates *aggregates, const pk_amg_coarsening *how,
                                        pk_amg_grid *coarse);
void pk_amg_transfer_destroy(pk_amg_transfer *transfer);

/* The grid of R A P for new values, from a transfer that keeps its pattern. Collective. */
pk_amg_grid pk_amg_coarsen_again(pk_context *context, const pk_amg_transfer *transfer,
                                 const pk_amg_grid *grid, double noise);

#endif
