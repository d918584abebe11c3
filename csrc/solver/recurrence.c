/* The recurrence of Hestenes and Stiefel. Every thread of the team runs it. */
#include "solver/state.h"

typedef struct {
    const pk_solve *solve;
    int steps;
    pk_cg_scalars result;
    int threads;
} advance;

/* r -= alpha q; then r.r, and r.z if z is at hand */
static void update_residual(pk_team *team, const pk_solver *solver, pk_range rows)
{
    pk_kernels_of(team, solver->A->type)->cg_residual(team, rows, &solver->v);
    pk_team_apply_rule(team, solver->M ? PK_CG_RR : PK_CG_RR_RZ, 2);
}

/* 10 passes over vectors: 5 for the direction, 2 for the product, 3 for the residual. */
static void classic_step(pk_team *team, const pk_solver *solver, pk_range rows, bool has_direction)
{
    const pk_cg_vectors *v = &solver->v;
    const pk_operator *M = solver->M;
    if (M && !has_direction) {
        /* z = M r; beta = r.z / (the last r.z) */
        pk_operator_apply_dot(M, team, !M->definite, v->r, v->z);
        pk_team_apply_rule(team, M->definite ? PK_CG_RZ : PK_CG_RZ_ZZ, 2);
        if (team->cg.halt)
            return;
    }
    if (!has_direction) {
        /* x += alpha p, for the last step; p = z + beta p */
        pk_kernels_of(team, solver->A->type)->cg_direction(team, rows, v);
        pk_team_barrier(team);
    }
    /* q = A p; alpha = r.z / p.q */
    pk_operator_apply_dot(solver->A, team, false, v->p, v->q);
    pk_team_apply_rule(team, PK_CG_PQ, 1);
    if (!team->cg.halt)
        update_residual(team, solver, rows);
}

static void take_steps(pk_team *team, void *argument)
{
    advance *task = argument;
    const pk_solve *solve = task->solve;
    const pk_solver *solver = solve->solver;
    pk_range rows = pk_team_share(team, solver->A->rows);
    team->cg = solve->cg;
    if (team->index > 0)
        team->cg.log = NULL;

    if (solve->fresh)
        update_residual(team, solver, rows);
    for (int step = 0; step < task->steps && !team->cg.halt; step++)
        classic_step(team, solver, rows, step == 0 && solve->cg.has_direction);

    if (team->backend->finish)
        team->backend->finish(team);
    if (team->index == 0) {
        task->result = team->cg;
        task->threads = team->size;
    }
}

int64_t pk_recurrence_bytes(const pk_solve *solve)
{
    const pk_solver *solver = solve->solver;
    int64_t passes = 10 + (solver->v.weights || solver->M ? 2 : 0);
    return solver->A->bytes + (solver->M ? solver->M->bytes : 0) +
           passes * solve->space.n * pk_sizeof(solve->space.type);
}

void pk_recurrence_advance(pk_solve *solve, int steps)
{
    const pk_solver *solver = solve->solver;
    bool foreign = solver->A->foreign || (solver->M && solver->M->foreign);
    int threads = foreign ? 1 : pk_threads_for(solve->context, pk_recurrence_bytes(solve));
    advance task = {.solve = solve, .steps = steps};
    solve->cg.log = solve->log;
    solve->cg.steps = 0;
    pk_run(solve->context, threads, take_steps, &task);
    solve->cg = task.result;
    solve->threads = task.threads;
    solve->fresh = false;
}

void pk_recurrence_settle(pk_solve *solve)
{
    const pk_cg_vectors *v = &solve->solver->v;
    if (solve->cg.x_owes != 0)
        pk_vector_axpy(solve->space, (pk_number){solve->cg.x_owes, 0}, v->p, v->x);
    solve->cg.x_owes = 0;
}
