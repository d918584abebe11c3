/* Ways to solve a problem. Each leaves what went wrong in the context, as an error. */
#ifndef CHECKS_H
#define CHECKS_H

#include "problem.h"
#include "solver/plan.h"

static inline void require(pk_context *context, bool holds, const char *otherwise)
{
    if (!holds)
        pk_fail(context, PK_INVALID, "%s", otherwise);
}

/* solves.c. `layout` is the one that must run, or NULL for any. */
pk_operator *operator_of(pk_context *context, const pk_raw_csr *A, bool reused);
void solve_with(pk_context *context, const problem *system, pk_operator *A, pk_operator *M,
                int columns, const char *layout);

/* For multiples of b. Returns the first column's outcome. */
pk_outcome solve(pk_context *context, const problem *system, pk_plan *plan, int columns);

void check_plain(pk_context *context, const problem *system);
void check_tuned(pk_context *context, const problem *system);
void check_columns(pk_context *context, const problem *system);
void check_dense(pk_context *context, const problem *system);
void check_batch(pk_context *context, const problem *system);

/* preconditioners.c */
void check_blocks(pk_context *context, const problem *system);
void check_ic(pk_context *context, const problem *system);
void check_multigrid(pk_context *context, const problem *system);
void check_cholesky(pk_context *context, const problem *system);
void check_auto(pk_context *context, const problem *system);

/* limits.c */
void check_limits(pk_context *context, const problem *system);

#endif
