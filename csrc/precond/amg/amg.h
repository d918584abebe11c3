/* Smoothed aggregation (Vanek, Mandel and Brezina), one level at a time.
 *
 * Matrices are real, in double, with a positive diagonal. A node is `size` consecutive unknowns.
 * Columns past the last row are other ranks' unknowns. */
#ifndef PK_AMG_H
#define PK_AMG_H

#include "core/operator.h"
#include "sparse/builder.h"

/* couplings.c: a matrix on the nodes, with the norm of each block, negated off the diagonal. For
 * nodes of one unknown, A itself serves. */
pk_csr pk_amg_couplings(pk_context *context, const pk_csr *A, int size);

/* aggregate.c: each node's aggregate, or -1 for one that the smoother alone deals with. Returns how
 * many aggregates there are. A coupling is strong from `threshold` times its nodes' strongest. */
int64_t pk_amg_aggregate(pk_context *context, const pk_csr *couplings, double threshold,
                         int32_t *aggregate_of);

/* The vectors that the coarse level must reproduce. */
typedef struct {
    int size, count;             /* unknowns in a node; vectors */
    const double *vectors;       /* B: a row of `count` for each column of A */
    const int32_t *aggregate_of; /* each node of A's columns */
    int64_t aggregates;
} pk_amg_modes;

/* tentative.c: B = Q R on each aggregate, of the first `nodes` nodes. R is the coarse level's B.
 * A vector that depends on the others there gives Q a zero column. */
void pk_amg_factor_modes(const pk_amg_modes *modes, int64_t nodes, double *R, double *R_inverse);

/* prolongator.c: P = (I - damping D^-1 A) Q, with A's weak couplings moved to the row's own
 * aggregate, so that P stays sparse and still reproduces B. */
pk_csr pk_amg_prolongator(pk_context *context, const pk_csr *A, const pk_csr *couplings,
                          const pk_amg_modes *modes, const double *R_inverse, double threshold,
                          double damping);

/* galerkin.c: R A P. Each `group` of R's rows has one pattern. A diagonal entry that has cancelled
 * to below `noise` times its terms, as in a singular A, is replaced by their size. `diagonal` is
 * that of A's first `owned` rows. */
typedef struct {
    pk_csr R, A, P;
    int group;
    const double *diagonal;
    int64_t owned;
    double noise;
} pk_amg_factors;

pk_csr pk_amg_galerkin(pk_context *context, const pk_amg_factors *factors);

/* Only the values, into the result for factors of the same patterns. */
void pk_amg_galerkin_again(pk_context *context, const pk_amg_factors *factors, const pk_csr *out);

/* cycle.c: smooth, correct by P coarse R, and smooth again. It shares its parts. */
typedef struct {
    const pk_operator *A, *jacobi;
    double largest; /* at least every eigenvalue of jacobi A */
    int degree;
    const pk_operator *R, *coarse, *P; /* or NULL, to smooth only */
    bool on_panels;                    /* all but jacobi */
} pk_amg_level;

pk_operator *pk_amg_cycle(pk_context *context, const pk_amg_level *level);
void pk_amg_level_release(const pk_amg_level *level); /* give up one share of each part */

/* spectrum.c: about the largest eigenvalue of jacobi A, from below. Collective. */
double pk_amg_largest_eigenvalue(pk_context *context, const pk_operator *A,
                                 const pk_operator *jacobi, pk_share rows);

#endif
