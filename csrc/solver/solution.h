/* x, and the candidates to take its place. x stays in the caller's order, and moves only when a
 * recomputed residual has been seen; so what is checked is what is returned. */
#ifndef PK_SOLUTION_H
#define PK_SOLUTION_H

#include "solver/iterate.h"

/* Norms for one x, whose residual is r. D is A's diagonal. */
typedef struct {
    double r, scaled_r; /* |r|, and |r / D|; or |r| again, if no scales are known */
    double x;
    bool is_accepted; /* by pk_check */
} pk_norms;

typedef struct {
    const pk_request *request;
    pk_iteration it; /* whose x is the correction to this one */
    pk_norms at_zero, at_x;
    bool x_is_zero; /* and not yet written */
    double tolerance;
    int64_t maxiter;
    bool is_polishing;         /* so the scaled residual is what counts */
    double step, longest_step; /* of the corrections that were checked, if it promises an answer */
    double amplification;      /* |d| / |r / D|, if the corrections d are not a method's; else 0 */
    double least_ritz;         /* of M A; infinite at first */
    int64_t trusted_from;      /* the iteration whose Ritz values are the first to count */
} pk_solution;

/* All overwrite the scratch vector. */
void pk_project(const pk_iteration *it, void *x); /* out of the nullspace */
double pk_scaled_norm(const pk_iteration *it, const void *x);
pk_norms pk_measure(const pk_solution *self, const void *x); /* leaves b - A x in q */
void *pk_form_candidate(pk_solution *self, const void *correction);

/* Move x to the latest iterate, if that is accepted; `at_restart` is as in core/stopping.h. */
pk_norms pk_check(pk_solution *self, double at_restart);
void pk_keep_best(pk_solution *self); /* of x, the latest iterate and the one kept */
void pk_reset_x(pk_solution *self);

#endif
