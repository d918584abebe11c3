/* A level of smoothed aggregation during its set-up.
 *
 * Its matrix is real, in double, with a positive diagonal. A node is `node_size` consecutive
 * unknowns. Columns past the last row are other ranks' unknowns. */
#ifndef PK_AMG_GRID_H
#define PK_AMG_GRID_H

#include "precond/problem.h"

/* B, the vectors that A nearly annihilates. The coarse level has `kept` unknowns for an aggregate.
 * They reproduce the first `exact` vectors, and as much as they can of the rest. */
typedef struct {
    int count, exact, kept;
    double *values;    /* a row of `count` for each unknown */
    bool give_scaling; /* the exact ones tell each unknown's scale, and a lone one its sign too */
} pk_amg_modes;

typedef struct {
    pk_rows A;
    double *diagonal;
    int node_size;
    bool is_finest;
    pk_amg_modes modes;
} pk_amg_grid;

/* The problem's matrix as the finest level, with the options' near-nullspace, or else a constant in
 * each of a node's unknowns. And the node size that A's pattern suggests. Collective. */
pk_amg_grid pk_amg_finest_grid(pk_context *context, pk_problem *problem,
                               const pk_precond_options *options, int block_size);
int pk_amg_find_block_size(pk_context *context, const pk_problem *problem);

/* How the values of the ghost nodes come to this rank. Collective, and for several ranks only. */
pk_route pk_amg_route_of_nodes(pk_context *context, const pk_amg_grid *grid);

static inline pk_share pk_amg_nodes(const pk_amg_grid *grid)
{
    pk_share own = grid->A.own;
    int size = grid->node_size;
    return (pk_share){own.first / size, own.count / size, own.total / size};
}

void pk_amg_grid_free(pk_amg_grid *grid);

#endif
