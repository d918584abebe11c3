/* When a solve stops, restarts or has stagnated: the rules of solver/converge.c and of a GPU's
 * batch.
 *
 * The recurrence runs until its own residual reaches a target. Then |b - A x| is recomputed, and
 * only that is judged. Residuals and tolerances here are absolute norms. */
#ifndef PK_STOPPING_H
#define PK_STOPPING_H

#ifndef PK_ON_GPU /* where state.h comes first, and the mathematics is built in */
#include "core/state.h"

#include <math.h>
#endif

typedef enum {
    PK_VERDICT_NONE, /* start the recurrence from this residual */
    PK_VERDICT_CONVERGED,
    PK_VERDICT_MAXITER,
    PK_VERDICT_STAGNATED,
    PK_VERDICT_NOT_FINITE
} pk_verdict;

/* Times rtol, for the scaled residual of a call that only asked for SciPy's test. */
enum { PK_SCALED_LENIENCE = 10 };

PK_INLINE long long pk_default_maxiter(long long n)
{
    return 10 * n;
}

PK_INLINE double pk_tolerance(double b_norm, double rtol, double atol)
{
    return b_norm > 0 ? fmax(rtol * b_norm, atol) : 0;
}

/* 1 for x = 0, even if |b| is infinite. */
PK_INLINE double pk_relative_residual(double residual, double b_norm)
{
    return b_norm == 0 ? 0 : residual == b_norm ? 1 : residual / b_norm;
}

/* The tolerance, unless rounding hides it. Even then, ask for one digit. */
PK_INLINE double pk_first_target(double tolerance, double residual, double b_norm, double epsilon)
{
    double rounding = epsilon * fmax(b_norm, residual);
    return fmax(tolerance, fmin(rounding, residual / 10));
}

/* The recurrence has drifted from the truth once, so leave a margin, and check after one digit. */
PK_INLINE double pk_restart_target(double tolerance, double residual)
{
    return fmax(tolerance / 2, residual / 10);
}

/* A restart that reaches its target must halve the residual that it began with, `at_restart`.
 * That is 0 if there is no such restart to judge. */
PK_INLINE pk_verdict pk_judge_residual(double residual, double tolerance, double at_restart,
                                       int out_of_iterations)
{
    if (!pk_is_finite(residual))
        return PK_VERDICT_NOT_FINITE;
    if (residual <= tolerance)
        return PK_VERDICT_CONVERGED;
    if (at_restart > 0 && residual > at_restart / 2)
        return PK_VERDICT_STAGNATED;
    return out_of_iterations ? PK_VERDICT_MAXITER : PK_VERDICT_NONE;
}

/* Whether x moves to the iterate with this residual. */
PK_INLINE int pk_accepts_residual(double residual, double at_restart)
{
    return at_restart > 0 ? residual < at_restart : pk_is_finite(residual);
}

#endif
