/* Smoothed aggregation (Vanek, Mandel and Brezina): the steps from one level to the next. */
#ifndef PK_AMG_H
#define PK_AMG_H

#include "precond/amg/grid.h"
#include "sparse/builder.h"

/* diagonal.c, for an unsymmetric A: make the grid's diagonal a D that the smoother can use. No
 * eigenvalue of D^-1 A is then larger than PK_SAFE_LARGEST. */
enum { PK_SAFE_LARGEST = 2 };
void pk_amg_enlarge_diagonal(pk_context *context, pk_amg_grid *grid);

/* couplings.c: a matrix on the nodes, whose entries are the more negative the more two nodes pull
 * on each other. It may borrow from the grid. `B` has a row for the ghosts too. */
pk_rows pk_amg_couplings(pk_context *context, const pk_amg_grid *grid, const double *B);

/* aggregate.c: each own node's aggregate by its global number, or -1 for a node that the smoother
 * alone deals with. Given a `route` of the nodes, an aggregate may span ranks. Collective. */
typedef struct {
    int64_t *of_node; /* NULL until they are made */
    int64_t nodes;
    pk_share own;
} pk_amg_aggregates;

pk_amg_aggregates pk_amg_aggregate(pk_context *context, const pk_amg_grid *grid,
                                   const pk_csr *couplings, const pk_route *route);

/* tentative.c: Q = B T^T on each aggregate, for all of A's columns. With one mode, Q = B. */
typedef struct {
    const double *B;
    int32_t *aggregate_of; /* each node: this rank's aggregates come first, and then `remote` */
    int64_t *remote, remote_count;
    int64_t aggregates;  /* of both sorts */
    double *T;           /* kept x count for each */
    pk_amg_modes coarse; /* B in terms of Q, on this rank's aggregates */
} pk_amg_tentative;

pk_amg_tentative pk_amg_tentative_create(pk_context *context, const pk_amg_grid *grid,
                                         const double *B, const pk_amg_aggregates *aggregates,
                                         const pk_route *route); /* collective */
void pk_amg_tentative_free(pk_amg_tentative *Q);

/* prolongator.c: P = (I - damping D^-1 A) Q. To keep P sparse, a row's weak couplings are moved to
 * its own aggregate, which leaves B reproduced. */
typedef struct {
    const pk_amg_grid *grid;
    const pk_csr *couplings;
    const pk_amg_tentative *Q;
    double damping;
    int64_t most_links; /* a node with more couplings keeps its rows of Q */
} pk_amg_smoothing;

pk_csr pk_amg_prolongator(pk_context *context, const pk_amg_smoothing *smoothing);

/* galerkin.c: R A P. Each `group` of R's rows has one pattern, and P's columns come in such groups.
 * A diagonal entry that has cancelled to below `noise` times its terms, as in a singular A, is
 * replaced by their size. `diagonal` is that of A's first `owned` rows. */
typedef struct {
    pk_csr R, A, P;
    int group;
    const double *diagonal;
    int64_t owned;
    double noise;
} pk_amg_factors;

/* It leaves the remaining rows empty, once it has over `most_entries`. */
pk_csr pk_amg_galerkin(pk_context *context, const pk_amg_factors *factors, int64_t most_entries);

/* Only the values, into the result for factors of the same patterns. */
void pk_amg_galerkin_again(pk_context *context, const pk_amg_factors *factors, const pk_csr *out);

#endif
