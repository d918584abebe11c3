/* The scaled test, for an x that meets the plain one. Reasons are PK_UNDECIDED to go on. */
#ifndef PK_SCALED_H
#define PK_SCALED_H

#include "solver/solution.h"

typedef struct {
    pk_solution solution;
    pk_reason reason;
    int64_t restarts;
    double goal;          /* the |r| at which the solve is expected to end */
    double scaled_target; /* of the recurrence */
    double least_target;  /* a plain one below this needs a restart */
} pk_solve;

bool pk_needs_polishing(const pk_solution *solution);
pk_reason pk_polish(pk_solve *solve, bool may_resume); /* q holds x's residual */
pk_reason pk_polish_at_target(pk_solve *solve);
bool pk_is_doubtful(const pk_solution *solution);

#endif
