/* A few steps of CG on a random vector, for the Lanczos estimate. */
#include "core/classic.h"
#include "core/memory.h"
#include "core/vector.h"
#include "precond/amg/cycle.h"

#include <math.h>

typedef struct {
    const pk_operator *A, *M;
    pk_cg_vectors v;
    pk_cg_scalars cg, result;
    pk_cg_step log[PK_CG_MAX_STEPS];
    int made, steps;
} lanczos;

static void take_steps(pk_team *team, void *argument)
{
    lanczos *task = argument;
    team->cg = task->cg;
    team->cg.log = team->index == 0 ? task->log + task->made : NULL;
    if (task->made == 0)
        pk_classic_residual(team, task->A, task->M, &task->v);
    for (int step = task->made; step < task->steps && !team->cg.halt; step++)
        pk_classic_step(team, task->A, task->M, &task->v, false);
    if (team->backend->queue)
        team->backend->queue->fetch_scalars(team);
    if (team->index == 0)
        task->result = team->cg;
}

/* Of length about 1. */
static void *random_vector(pk_space space, pk_share rows)
{
    int64_t size = pk_sizeof(space.type);
    double scale = 1 / sqrt((double)rows.total);
    void *x = pk_alloc(space.context, space.n, size);
    for (int64_t i = 0; x && i < space.n; i++)
        pk_set(space.type, x, i, (pk_number){scale * pk_noise(rows.first + i), 0});
    return pk_backend_adopt(space.context, x, space.n * size);
}

pk_spectrum pk_amg_spectrum(pk_context *context, const pk_operator *A, const pk_operator *M,
                            pk_share rows, int steps)
{
    pk_space space = {context, A->type, A->rows};
    double epsilon = pk_epsilon(A->type);
    lanczos task = {
        .A = A,
        .M = M->inverse_diagonal ? NULL : M,
        .steps = steps,
        .v = {.r = random_vector(space, rows), .inverse_diagonal = M->inverse_diagonal},
        .cg = {.target = epsilon * epsilon, .epsilon = epsilon, .largest = 1, .flat = 8 * epsilon}};
    void **zeroed[] = {&task.v.x, &task.v.p, &task.v.q};
    for (int k = 0; k < 3; k++)
        pk_vector_zero(space, *zeroed[k] = pk_vector_alloc(space));

    task.v.z = task.M ? pk_vector_alloc(space) : NULL;

    int threads = pk_threads_for(context, A->bytes + M->bytes + 12 * A->rows * pk_sizeof(A->type));
    for (bool goes_on = true; goes_on && pk_agree(context);) {
        pk_run(context, threads, take_steps, &task);
        task.cg = task.result;
        task.made += task.cg.steps;
        goes_on = task.cg.halt == PK_CG_JUMPED;
        task.cg.halt = PK_CG_RUNNING;
        task.cg.steps = 0;
    }
    for (int k = 0; k < 3; k++)
        pk_backend_free(context->backend, *zeroed[k]);
    pk_backend_free(context->backend, task.v.r);
    pk_backend_free(context->backend, task.v.z);
    return pk_lanczos_spectrum(task.log, task.made);
}
