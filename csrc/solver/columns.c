/* A solve of one column or of several: together while that pays, and then each alone. */
#include "solver/multivector.h"

static int count_undecided(const pk_solve *solves, int count)
{
    int undecided = 0;
    for (int k = 0; k < count; k++)
        undecided += solves[k].reason == PK_UNDECIDED;
    return undecided;
}

static void advance_together(pk_solve *solves, int count)
{
    int steps = PK_CG_MAX_STEPS;
    for (pk_solve *solve = solves; solve < solves + count; solve++)
        if (solve->reason == PK_UNDECIDED)
            steps = (int)pk_min(steps, pk_driver_next_steps(solve));
    pk_multi_advance(solves->multivector, solves, count, steps);
    for (pk_solve *solve = solves; solve < solves + count; solve++) {
        if (solve->reason == PK_UNDECIDED && (solve->cg.steps > 0 || solve->cg.halt))
            solve->reason = pk_driver_decide(solve);
        if (solve->reason == PK_UNDECIDED && !solve->in_multivector)
            pk_multi_put(solve);
    }
}

/* Once one column leaves the stage, all do. */
static bool any_is_slow(const pk_solve *solves, int count)
{
    for (int k = 0; k < count; k++)
        if (solves[k].reason == PK_SLOW)
            return true;
    return false;
}

static void finish_alone(pk_solve *solve, bool gives_up)
{
    if (solve->reason != PK_UNDECIDED || solve->context->failed)
        return;
    pk_multi_take(solve);
    if (gives_up)
        solve->reason = pk_driver_end(solve, PK_SLOW);
    while (solve->reason == PK_UNDECIDED && !solve->context->failed)
        solve->reason = pk_driver_advance(solve);
}

void pk_workspace_solve(pk_context *context, pk_workspace *solver, int count,
                        const pk_request *requests, pk_outcome *outcomes)
{
    pk_solve solves[PK_WIDTH];
    for (int k = 0; k < count; k++)
        solves[k] = (pk_solve){.solver = solver,
                               .request = &requests[k],
                               .context = context,
                               .space = {context, solver->A->type, solver->A->rows},
                               .reason = PK_UNDECIDED,
                               .lane = k,
                               .threads = 1};
    bool may_share = count > 1 && !requests->stage.single;
    if (may_share && !solver->tuned)
        pk_workspace_tune(context, solver, false, false);
    pk_multivector *multivector =
        may_share && !context->failed ? pk_multi_prepare(solves, count) : NULL;

    for (int k = 0; k < count && !context->failed; k++) {
        solves[k].multivector = multivector;
        solves[k].reason = pk_driver_begin(&solves[k]);
        if (!multivector)
            finish_alone(&solves[k], any_is_slow(solves, k));
        else if (solves[k].reason == PK_UNDECIDED)
            pk_multi_put(&solves[k]);
    }
    while (multivector && !context->failed && !any_is_slow(solves, count) &&
           count_undecided(solves, count) >= solver->fewest_columns)
        advance_together(solves, count);
    for (int k = 0; k < count; k++) {
        finish_alone(&solves[k], any_is_slow(solves, count));
        outcomes[k] = pk_driver_outcome(&solves[k]);
        if (requests->stage.single)
            pk_mixed_describe(&solves[k], &outcomes[k]);
    }
}
