/* The two recurrences, which share their state. Every thread of the team runs them.
 *
 * The classic one is in core/classic.c. The merged one, for a diagonal M, has one pass over
 * memory and one sum a step (Kronbichler, Sashko and Munch, arXiv:2205.08909). */
#include "core/classic.h"
#include "solver/multivector.h"

enum { FEWEST_MERGED_ROWS = 4096 }; /* below, all is in the cache and fewer flops win */

typedef struct {
    const pk_solve *solve;
    int steps;
    pk_cg_scalars result;
    int threads;
} advance;

static void apply_deferred(pk_team *team, const pk_workspace *solver, pk_range rows)
{
    pk_kernels_of(team, solver->A->type)->cg_apply_deferred(team, rows, &solver->v);
    team->cg.deferred_p = team->cg.deferred_z = team->cg.deferred_q = 0;
}

/* 7 passes over vectors: r, p and q are read and written, and x every second step. */
static void merged_step(pk_team *team, const pk_workspace *solver, pk_range rows)
{
    const pk_kernels *kernels = pk_kernels_of(team, solver->A->type);
    /* r -= alpha q, for the last step; p = z + beta p; q = A p; then every sum at once */
    pk_fusion fusion = {kernels->cg_update, kernels->cg_measure, &solver->v};
    solver->A->sweep(solver->A, team, &fusion, solver->v.p, solver->v.q);
    if (!pk_team_sum(team, PK_MERGED_SUMS)) {
        team->cg.halt = PK_CG_FAILED;
    } else if (!pk_cg_take_merged(&team->cg, team->sum)) {
        /* End the step as a classic one, once x has its deferred update by the old z. */
        team->cg.deferred_p = -team->cg.deferred_z;
        team->cg.deferred_q = 0;
        apply_deferred(team, solver, rows);
        team->cg.deferred_p = team->cg.deferred_q = team->cg.alpha;
        pk_classic_residual(team, solver->A, solver->M, &solver->v);
    }
}

/* The same answer on every rank. The merged sums hold squares of A's entries, in A's precision. */
static bool merges(const pk_solve *solve)
{
    const pk_workspace *solver = solve->solver;
    bool single = pk_is_single(solve->space.type);
    bool in_range = solver->magnitude > (single ? 0x1p-20 : 0x1p-300) &&
                    solver->magnitude < (single ? 0x1p40 : 0x1p300);
    return solver->A->sweep && !solver->M && in_range &&
           (solve->context->ranks.add || solve->space.n >= FEWEST_MERGED_ROWS);
}

static void take_steps(pk_team *team, void *argument)
{
    advance *task = argument;
    const pk_solve *solve = task->solve;
    const pk_workspace *solver = solve->solver;
    pk_range rows = pk_team_share(team, solver->A->rows);
    team->cg = solve->cg;
    if (team->index > 0)
        team->cg.log = NULL;

    if (solve->fresh)
        pk_classic_residual(team, solver->A, solver->M, &solver->v);
    for (int step = 0; step < task->steps && !team->cg.halt; step++) {
        bool has_direction = step == 0 && solve->cg.has_direction;
        if (merges(solve) && !has_direction)
            merged_step(team, solver, rows);
        else
            pk_classic_step(team, solver->A, solver->M, &solver->v, has_direction);
    }

    if (team->backend->queue)
        team->backend->queue->fetch_scalars(team);
    if (team->index == 0) {
        task->result = team->cg;
        task->threads = team->size;
    }
}

int64_t pk_recurrence_bytes(const pk_solve *solve)
{
    const pk_workspace *solver = solve->solver;
    int64_t passes = merges(solve) ? 7 + !!solver->v.inverse_diagonal
                                   : 10 + 2 * (solver->v.inverse_diagonal || solver->M);
    return solver->A->bytes + (solver->M ? solver->M->bytes : 0) +
           passes * solve->space.n * pk_sizeof(solve->space.type);
}

void pk_recurrence_advance(pk_solve *solve, int steps)
{
    const pk_workspace *solver = solve->solver;
    bool calls_user = pk_either_calls_user(solver->A, solver->M);
    int threads = calls_user ? 1 : pk_threads_for(solve->context, pk_recurrence_bytes(solve));
    advance task = {.solve = solve, .steps = steps};
    solve->cg.log = solve->log;
    solve->cg.steps = 0;
    pk_run(solve->context, threads, take_steps, &task);
    solve->cg = task.result;
    solve->threads = task.threads;
    solve->fresh = false;
}

static void apply_deferred_on_rows(pk_team *team, void *argument)
{
    const pk_solve *solve = argument;
    team->cg = solve->cg;
    apply_deferred(team, solve->solver, pk_team_share(team, solve->space.n));
}

void pk_recurrence_apply_deferred(pk_solve *solve)
{
    const pk_cg_vectors *v = &solve->solver->v;
    pk_cg_scalars *cg = &solve->cg;
    pk_multi_take(solve);
    if (cg->deferred_z != 0 || cg->deferred_q != 0)
        pk_run(solve->context, solve->threads, apply_deferred_on_rows, solve);
    else if (cg->deferred_p != 0)
        pk_vector_axpy(solve->space, (pk_number){cg->deferred_p, 0}, v->p, v->x);
    cg->deferred_p = cg->deferred_z = cg->deferred_q = 0;
}
