/* Ways to solve a problem. Each leaves what went wrong in the context, as an error. */
#ifndef CHECKS_H
#define CHECKS_H

#include "core/operator.h"
#include "problem.h"

static inline void require(pk_context *context, bool holds, const char *otherwise)
{
    if (!holds)
        pk_fail(context, PK_INVALID, "%s", otherwise);
}

/* solves.c. `layout` is the one that must run, or NULL for any. */
pk_operator *operator_of(pk_context *context, const pk_raw_csr *A, bool reused);
void solve(pk_context *context, const problem *system, pk_operator *A, pk_operator *M, int columns,
           const char *layout);

void check_plain(pk_context *context, const problem *system);
void check_tuned(pk_context *context, const problem *system);
void check_columns(pk_context *context, const problem *system);
void check_dense(pk_context *context, const problem *system);
void check_batch(pk_context *context, const problem *system);

/* preconditioners.c, for double precision */
void check_factors(pk_context *context, const problem *system);
void check_multigrid(pk_context *context, const problem *system);

#endif
