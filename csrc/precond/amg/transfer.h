/* From one level of smoothed aggregation to the next. Each rank aggregates its own nodes; the
 * prolongator and the coarse matrix are global. */
#ifndef PK_TRANSFER_H
#define PK_TRANSFER_H

#include "precond/problem.h"

/* A level during its set-up. */
typedef struct {
    pk_rows A;
    double *diagonal;
    int node_size, mode_count;
    double *modes; /* the near-nullspace: a row for each unknown */
} pk_amg_grid;

typedef struct {
    int32_t *of_node; /* NULL until they are made */
    int64_t nodes, count;
} pk_amg_aggregates;

typedef struct {
    pk_rows P, R;
    double *coarse_modes;
    pk_csr pattern;      /* of R A P, with no values, if it is kept */
    _Atomic int sharers; /* its owners, beyond the first */
} pk_amg_transfer;

/* modes.c: the problem's matrix as the finest level, with the options' near-nullspace, or else a
 * constant in each of a node's unknowns. And the node size that A's pattern suggests. Collective.
 */
pk_amg_grid pk_amg_finest_grid(pk_context *context, pk_problem *problem,
                               const pk_precond_options *options, int block_size);
int pk_amg_find_block_size(pk_context *context, const pk_problem *problem);

void pk_amg_grid_free(pk_amg_grid *grid);

/* It makes the aggregates, unless they are there. `largest` is about the largest eigenvalue of
 * D^-1 A. Collective: NULL on every rank if no coarser level is worth having, or after an error. */
pk_amg_transfer *pk_amg_transfer_create(pk_context *context, const pk_amg_grid *grid,
                                        pk_amg_aggregates *aggregates, double largest);
void pk_amg_transfer_destroy(pk_amg_transfer *transfer);

/* The grid of R A P. If the transfer `keeps_pattern`, any later A must have this one's pattern.
 * Collective. */
pk_amg_grid pk_amg_coarsen(pk_context *context, pk_amg_transfer *transfer, const pk_amg_grid *grid,
                           double noise, bool keeps_pattern);

#endif
