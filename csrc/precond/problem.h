/* A as a set-up wants it: real, in double, with a positive diagonal, in the iteration's order.
 * All calls but the last two are collective, and leave the problem usable unless `failed`. */
#ifndef PK_PROBLEM_H
#define PK_PROBLEM_H

#include "precond/precond.h"
#include "sparse/rows.h"

typedef struct {
    pk_rows A;
    double *diagonal;
    pk_type type; /* the caller's */
    int parts;    /* reals in each of the caller's unknowns */
    double sign;  /* A is the caller's times this */
    double noise; /* below this share of its terms, a sum may be the rounding of A's entries */
    const int32_t *position; /* of each of the caller's unknowns; NULL in the caller's order */
    int32_t *order;          /* its inverse, on the reals; or NULL */
} pk_problem;

pk_problem pk_problem_create(pk_context *context, const pk_operator *A,
                             const pk_precond_options *options);

/* The same, but a complex A stays complex. Such a problem cannot be reordered. */
pk_problem pk_problem_in_own_field(pk_context *context, const pk_operator *A,
                                   const pk_precond_options *options);

/* Only its type, parts and noise. Not collective. */
pk_problem pk_problem_without_entries(const pk_operator *A, const pk_precond_options *options);

/* Move each unknown to its `position`, which is borrowed; unless that is NULL, or splits a node. */
void pk_problem_reorder(pk_context *context, pk_problem *problem, const int32_t *position,
                        int64_t block_size);

/* The preconditioner, from an `inner` that approximates the inverse of scale times the problem's
 * matrix. It takes `inner` over, and frees the problem. NULL for NULL. */
pk_operator *pk_problem_finish(pk_context *context, pk_problem *problem, pk_operator *inner,
                               double scale);

/* Each row's place in the order that CG will iterate in; NULL if that is A's own. */
const int32_t *pk_tuned_position(pk_context *context, pk_operator *A);

#endif
