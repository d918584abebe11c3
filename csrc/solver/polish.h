/* From an x that meets the plain test, or that rounding keeps from it, to one that can be trusted.
 * A reason is PK_UNDECIDED to go on. */
#ifndef PK_POLISH_H
#define PK_POLISH_H

#include "solver/error.h"

typedef struct {
    pk_solution solution;
    pk_reason reason;
    int64_t restarts;
    double goal; /* the |r| at which the solve is expected to end */

    int checks, breakdowns;
    double scaled_target;   /* of the recurrence */
    double least_target;    /* a plain one below this needs a restart */
    bool is_below_rounding; /* it is solving for the rounding in x's residual */
    bool is_restarted;      /* it began from x's true residual */
    double last_step;       /* of the last such correction */
    pk_error error;
    int64_t estimated_at; /* iterations; -1 before the first estimate */
    bool is_doubtful;
} pk_solve;

bool pk_judges_error(const pk_solution *x);

/* Whether an x from a complete factor meets every test. `error` is |M r|. */
bool pk_passes_at_once(const pk_solution *x, double error);

pk_reason pk_polish(pk_solve *solve, bool may_resume); /* q holds x's residual */
pk_reason pk_polish_at_target(pk_solve *solve);

/* Whether the method has failed on a null vector of A that the caller did not name. x then stays.
 */
bool pk_has_met_null_vector(pk_solve *solve, pk_reason reason);

/* Whether x meets the plain test, or may be excused from it. */
bool pk_is_near(const pk_solution *x, pk_reason reason);

/* Whether x is an answer, though the solve has ended for this reason. It may be a doubtful one. */
bool pk_is_answer(pk_solve *solve, pk_reason reason);

#endif
