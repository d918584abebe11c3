/* Preconditioners by name, through the plan that Python calls. */
#include "checks.h"

#include "precond/precond.h"

#include <string.h>

static pk_plan *create_plan(pk_context *context, pk_operator *A, pk_plan_options options)
{
    return A ? pk_plan_create(context, &(pk_system){.A = A, .reused = true}, &options) : NULL;
}

static bool ran(pk_outcome outcome, const char *name)
{
    int last = outcome.stage_count - 1;
    return last >= 0 && strcmp(outcome.stages[last].preconditioner, name) == 0;
}

static int64_t iterations_with(pk_context *context, const problem *system, pk_operator *A,
                               const char *name)
{
    pk_plan *plan = create_plan(context, A, (pk_plan_options){.M = name});
    pk_outcome outcome = solve(context, system, plan, 1);
    require(context, ran(outcome, name), "another preconditioner ran");
    solve(context, system, plan, 2);
    pk_plan_destroy(plan);
    return outcome.iterations;
}

static void require_gain(pk_context *context, const problem *system, const char *name)
{
    pk_operator *A = operator_of(context, &system->A, true);
    int64_t with_jacobi = iterations_with(context, system, A, "jacobi");
    require(context, 3 * iterations_with(context, system, A, name) <= 2 * with_jacobi,
            "it gains little on Jacobi");
    pk_operator_destroy(A);
}

void check_ic(pk_context *context, const problem *system)
{
    require_gain(context, system, "ic");
}

void check_multigrid(pk_context *context, const problem *system)
{
    require_gain(context, system, "amg");
}

void check_cholesky(pk_context *context, const problem *system)
{
    pk_operator *A = operator_of(context, &system->A, true);
    require(context, iterations_with(context, system, A, "cholesky") <= 2, "it is not direct");
    pk_operator_destroy(A);
}

void check_blocks(pk_context *context, const problem *system)
{
    pk_operator *A = operator_of(context, &system->A, true);
    pk_precond_options options = {.block_size = system->shape.size};
    pk_precond M = A ? pk_precond_build(context, &pk_jacobi_kind, A, &options) : (pk_precond){0};
    solve_with(context, system, A, M.op, 1, NULL);
    pk_precond_free(&M);
    pk_operator_destroy(A);
}

/* Jacobi is slow on a Laplacian, so the plan takes another M; and one for new values starts from
 * there. */
void check_auto(pk_context *context, const problem *system)
{
    pk_operator *A = operator_of(context, &system->A, true);
    pk_plan_options options = {.M = "auto", .precond.expects_updates = true};
    pk_plan *plan = create_plan(context, A, options);
    pk_outcome first = solve(context, system, plan, 1);
    require(context, first.stage_count > 0 && !ran(first, "jacobi"), "it stayed with Jacobi");
    require(context, first.iterations < 40, "it took many iterations");

    options.earlier = plan;
    pk_plan *refreshed = create_plan(context, A, options);
    pk_plan_destroy(plan);
    pk_outcome later = solve(context, system, refreshed, 1);
    require(context, later.stage_count == 1 && !ran(later, "jacobi"), "it began with Jacobi again");
    require(context, later.iterations < 20, "the refreshed stage is slow");
    pk_plan_destroy(refreshed);
    pk_operator_destroy(A);
}
