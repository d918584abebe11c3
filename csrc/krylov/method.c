#include "krylov/method.h"

#include <string.h>

typedef struct {
    const pk_krylov_method *method;
    const pk_krylov *k;
    const pk_state *before;
    pk_state *after;
    int count, threads;
} run;

static const pk_krylov_method *const METHODS[] = {&pk_cg_method, &pk_minres_method,
                                                  &pk_bicgstab_method, &pk_gmres_method, NULL};

const pk_krylov_method *pk_method_at(int index)
{
    return METHODS[index];
}

const pk_krylov_method *pk_method_named(const char *name)
{
    const pk_krylov_method *const *method = METHODS;
    while (*method && strcmp((*method)->name, name) != 0)
        method++;
    return *method;
}

int64_t pk_step_bytes(const pk_context *context, const pk_krylov_method *method, const pk_krylov *k)
{
    return method->products * (k->A->bytes + (k->M ? k->M->bytes : 0)) +
           method->passes(context, k) * k->A->rows * pk_sizeof(k->A->type);
}

/* Every thread computes the same scalars from the same sums, so none shares them. */
static void take_steps(pk_team *team, void *argument)
{
    run *task = argument;
    size_t bytes = (size_t)task->k->width * sizeof(pk_state);
    pk_state states[PK_WIDTH];
    memcpy(states, task->before, bytes);
    for (int c = 0; team->index > 0 && c < task->k->width; c++)
        states[c].progress.log = NULL;
    task->method->steps(team, task->k, states, task->count);
    if (team->backend->queue && task->method->is_cg)
        team->backend->queue->fetch_state(team, states);
    if (team->index == 0) {
        memcpy(task->after, states, bytes);
        task->threads = team->size;
    }
}

int pk_take_steps(pk_context *context, const pk_krylov_method *method, const pk_krylov *k,
                  pk_state *states, int count)
{
    pk_state after[PK_WIDTH];
    run task = {method, k, states, after, count, 1};
    int threads = pk_calls_user(k) ? 1 : pk_threads_for(context, pk_step_bytes(context, method, k));
    pk_run(context, threads, take_steps, &task);
    memcpy(states, after, (size_t)k->width * sizeof *states);
    return task.threads;
}
