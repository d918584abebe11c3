/* Solves known systems with the C core alone. Usage: driver ISA BACKEND... */
#include "problem.h"

#include "core/memory.h"
#include "cpu/cpu.h"
#include "cpu/openmp.h"
#include "precond/jacobi.h"
#include "solver/solver.h"
#include "sparse/matrix.h"

#include <stdio.h>
#include <string.h>

enum { THREADS = 3, MAXITER = 40 };

static bool open_backend(pk_backend *backend, const char *name, const char *isa)
{
    if (strcmp(name, "threads") == 0)
        return pk_cpu_backend(backend, name, pk_threads_launch, isa);
    if (strcmp(name, "openmp") == 0)
        return pk_cpu_backend(backend, name, pk_openmp_launch, isa);
    return strcmp(name, "serial") == 0 && pk_cpu_backend(backend, name, NULL, isa);
}

/* Tuned: the fast layout, with Jacobi. Otherwise the caller's rows, with no preconditioner. */
static pk_outcome solve(pk_context *context, const problem *system, bool tuned, void *x)
{
    pk_outcome outcome = {.reason = PK_UNDECIDED};
    pk_csr_report report = pk_csr_check(context, &system->A);
    if (report.fault != PK_CSR_SOUND || !report.sorted)
        pk_fail(context, PK_INVALID, "a sound matrix was refused");
    pk_operator *A = pk_sparse_matrix(context, &system->A, report.magnitude, tuned, NULL);
    pk_operator *M = A && tuned ? pk_jacobi(context, A) : NULL;
    pk_solver *solver =
        pk_ok(context) ? pk_solver_create(context, &(pk_system){.A = A, .M = M, .reused = tuned})
                       : NULL;
    pk_request request = {.b = system->b,
                          .x = x,
                          .rtol = pk_is_single(system->A.type) ? 1e-6 : 1e-11,
                          .maxiter = MAXITER};
    if (solver)
        pk_solver_solve(context, solver, 1, &request, &outcome);
    pk_solver_destroy(solver);
    pk_operator_destroy(M);
    pk_operator_destroy(A);
    return outcome;
}

/* What went wrong, or NULL. */
static const char *fault(pk_context *context, const problem *system, bool tuned)
{
    static pk_number x[ROWS];
    memset(x, 0xff, sizeof x); /* NaN in every type */
    pk_outcome outcome = solve(context, system, tuned, x);
    if (!pk_ok(context))
        return context->message;
    if (outcome.reason != PK_CONVERGED)
        return "it did not converge";
    if (problem_error(system, x) > (pk_is_single(system->A.type) ? 1e-4 : 1e-9))
        return "the answer is wrong";
    if ((outcome.threads > 1) != (context->threads > 1))
        return "the team has the wrong size";
    return pk_live_allocations() ? "memory leaked" : NULL;
}

static bool passes(const pk_backend *backend, const char *isa)
{
    static const char *const types[] = {"float32", "float64", "complex64", "complex128"};
    static problem system;
    int solves = 0, failures = 0;
    for (pk_type type = 0; type < PK_TYPE_COUNT; type++) {
        for (pattern shape = BANDED; shape <= SCATTERED; shape++) {
            problem_fill(&system, type, shape);
            for (int tuned = 0; tuned < 2; tuned++, solves++) {
                pk_context context = {.backend = backend, .threads = backend->launch ? THREADS : 1};
                const char *why = fault(&context, &system, tuned);
                failures += why != NULL;
                if (why)
                    printf("FAILED %s, %s, %s: %s\n", types[type],
                           shape == BANDED ? "banded" : "scattered", tuned ? "tuned" : "plain",
                           why);
            }
        }
    }
    printf("%s, %s: %d of %d solves passed\n", backend->name, isa, solves - failures, solves);
    return failures == 0;
}

int main(int count, char **arguments)
{
    if (count < 3) {
        fputs("usage: driver ISA BACKEND...\n", stderr);
        return 2;
    }
    const char *isa = arguments[1];
    bool passed = true;
    pk_openmp_init();
    for (int k = 2; k < count; k++) {
        pk_backend backend;
        if (!open_backend(&backend, arguments[k], isa)) {
            fprintf(stderr, "no back end %s with instruction set %s\n", arguments[k], isa);
            return 2;
        }
        passed &= passes(&backend, isa);
    }
    return !passed;
}
