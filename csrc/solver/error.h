/* An estimate of |x - exact|. With z = M r it is |z| / mu, where mu is the least eigenvalue of M A
 * that the iteration has seen. Those that it cannot have seen call for a smaller residual. */
#ifndef PK_ERROR_H
#define PK_ERROR_H

#include "solver/solution.h"

enum {
    PK_ERROR_MARGIN = 3
}; /* since Ritz values and Rayleigh quotients lie above the eigenvalues */

/* All absolute. */
typedef struct {
    double estimate;      /* NaN if there is none */
    double amplification; /* the error for each unit of scaled residual */
    double scaled;        /* the residual that it was made from */
    double needed;        /* the scaled residual at which the error is small enough */
    double negligible;    /* and one that cannot matter, wherever it lies */
    bool is_small;
    bool is_final; /* no iteration would lessen it */

} pk_error;

/* CG's steps show how far a residual may be magnified, and so does a complete factor. */
static inline bool pk_needs_inverse_norm(const pk_workspace *work)
{
    return !work->method->is_cg && !work->system.M_is_complete;
}

/* For the x whose residual is in q. If x has just taken a correction that started from its true
 * residual, `left` is the scaled residual that this left of that; else it is infinite. */
pk_error pk_estimate_error(pk_solution *x, double left);

double pk_allowed_error(const pk_solution *x);
bool pk_seems_ill_conditioned(const pk_solution *x); /* by A's entries */

/* Recompute q beyond the working precision, if rounding may be much of it. */
void pk_sharpen_residual(const pk_solution *x);

/* Has the iteration left whole regions of x as zeros or noise? */
bool pk_has_unresolved_regions(pk_context *context, const pk_operator *A,
                               const pk_request *request);

#endif
