/* A few steps of CG on a random vector, for the Lanczos estimate. */
#include "core/classic.h"
#include "core/lanczos.h"
#include "core/memory.h"
#include "core/vector.h"
#include "precond/amg/amg.h"

#include <math.h>

enum { STEPS = 10 };

typedef struct {
    const pk_operator *A;
    pk_cg_vectors v;
    pk_cg_scalars cg, result;
    pk_cg_step log[PK_CG_MAX_STEPS];
    int made;
} lanczos;

static void take_steps(pk_team *team, void *argument)
{
    lanczos *task = argument;
    team->cg = task->cg;
    team->cg.log = team->index == 0 ? task->log + task->made : NULL;
    if (task->made == 0)
        pk_classic_residual(team, task->A, NULL, &task->v);
    for (int step = task->made; step < STEPS && !team->cg.halt; step++)
        pk_classic_step(team, task->A, NULL, &task->v, false);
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

double pk_amg_largest_eigenvalue(pk_context *context, const pk_operator *A,
                                 const pk_operator *jacobi, pk_share rows)
{
    pk_space space = {context, A->type, A->rows};
    double epsilon = pk_epsilon(A->type);
    lanczos task = {
        .A = A,
        .v = {.r = random_vector(space, rows), .weights = jacobi->weights},
        .cg = {.target = epsilon * epsilon, .epsilon = epsilon, .largest = 1, .flat = 8 * epsilon}};
    void **zeroed[] = {&task.v.x, &task.v.p, &task.v.q};
    for (int k = 0; k < 3; k++)
        pk_vector_zero(space, *zeroed[k] = pk_vector_alloc(space));

    int threads = pk_threads_for(context, A->bytes + 12 * A->rows * pk_sizeof(A->type));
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

    /* The trace of jacobi A is n, so it is at least 1; 2 holds if the diagonal dominates. */
    double largest = pk_lanczos_spectrum(task.log, task.made).largest;
    return largest > 0 ? fmax(largest, 1) : 2;
}
