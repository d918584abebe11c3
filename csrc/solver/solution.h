/* x, and the candidates to take its place. x stays in the caller's order, and moves only when a
 * recomputed residual has been seen; so what is checked is what is returned. */
#ifndef PK_SOLUTION_H
#define PK_SOLUTION_H

#include "solver/iterate.h"

/* Norms for one x, whose residual is r. D is A's diagonal. */
typedef struct {
    double r, scaled_r; /* |r|, and |r / D| or NaN */
    double x;
} pk_norms;

typedef struct {
    const pk_request *request;
    pk_iteration it; /* whose x is the correction to this one */
    pk_norms at_zero, at_x;
    bool x_is_zero; /* and not yet written */
    double tolerance;
    bool is_polishing; /* x meets the tolerance, and gives way only to another that does */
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
