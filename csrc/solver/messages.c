#include "solver/messages.h"

#include <stdio.h>

static const char *const TYPES[] = {"float32", "float64", "complex64", "complex128"};

const char *pk_reason_name(pk_reason reason)
{
    static const char *const names[] = {
        [PK_CONVERGED] = "converged",         [PK_MAXITER] = "maxiter",
        [PK_STAGNATED] = "stagnated",         [PK_STOPPED] = "stopped",
        [PK_NOT_SYMMETRIC] = "not_symmetric", [PK_INDEFINITE] = "indefinite",
        [PK_INCONSISTENT] = "inconsistent",   [PK_BAD_PRECONDITIONER] = "bad_preconditioner",
        [PK_NOT_FINITE] = "not_finite",       [PK_BROKE_DOWN] = "breakdown"};
    return names[reason];
}

void pk_explain(pk_reason reason, double residual, pk_type type, char *out, size_t size)
{

    static const char *const plain[] = {
        [PK_CONVERGED] = "The recomputed residual is within the tolerance.",
        [PK_NOT_SYMMETRIC] = "A is not symmetric.",
        [PK_INDEFINITE] = "A is indefinite, with eigenvalues of both signs.",
        [PK_BAD_PRECONDITIONER] =
            "M is not symmetric and definite, as CG and MINRES need (an incomplete LU is not)."};
    char reached[64];
    (void)snprintf(reached, sizeof reached, "a relative residual of %.1e", residual);
    if (reason == PK_MAXITER)
        (void)snprintf(out, size, "The iterations ran out at %s.", reached);
    else if (reason == PK_STAGNATED)
        (void)snprintf(out, size, "Rounding in %s allows no better than %s.", TYPES[type], reached);
    else if (reason == PK_BROKE_DOWN)
        (void)snprintf(out, size, "The method broke down at %s.", reached);
    else if (reason == PK_STOPPED)
        (void)snprintf(out, size, "The callback stopped the solve at %s.", reached);
    else if (reason == PK_INCONSISTENT)
        (void)snprintf(out, size, "A is singular in %s and b is outside its range.", TYPES[type]);
    else if (reason == PK_NOT_FINITE)
        (void)snprintf(out, size, "The solve met NaN or overflowed %s.", TYPES[type]);
    else if (reason == PK_NOT_SYMMETRIC && pk_is_complex(type))
        (void)snprintf(out, size, "A is not Hermitian.");
    else
        (void)snprintf(out, size, "%s", plain[reason]);
}

void pk_explain_doubt(const pk_outcome *outcome, pk_type type, char *out, size_t size)
{
    if (outcome->is_inaccurate)
        (void)snprintf(out, size,
                       "The residual is within the tolerance, but x may still "
                       "have a relative error of %.1e.",
                       outcome->error);
    else if (!isnan(outcome->error))
        (void)snprintf(
            out, size,
            "x is as good as a direct solver's in %s, but A is %sso ill conditioned that "
            "its relative error may be %.1e.",
            TYPES[type], outcome->error >= 1 ? "singular, or " : "", outcome->error);
    else
        (void)snprintf(out, size,
                       "The residual is within the tolerance, but x may be far off: some rows of A "
                       "outweigh the rest, and the solve ended before the rest had settled.");
}
