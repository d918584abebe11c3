/* Queueing kernels, and keeping sums and states on the device for as long as the host can wait. */
#include "gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

/* Sums and states alternate between two places: a kernel reads the last and writes the next. */
typedef struct {
    pk_partials partials[2];
    pk_column_partials column_partials;
    pk_state states[2];
    pk_step log[PK_MAX_STEPS];
} scratch;

/* What one task needs on the device. Tasks of other threads, and nested ones, have their own. */
typedef struct pk_gpu_workspace {
    struct pk_gpu_workspace *next_idle;
    scratch *scratch, *pinned;
    void *mark; /* an event */

    int latest_partials, latest_blocks;
    bool latest_on_multivectors; /* so its sums are in column_partials */
    int latest_state;
    bool state_on_device; /* and so newer than the host's */
    pk_type type;
    pk_prologue pending; /* a rule, if it has partials */
} workspace;

/* The task's workspace, unless the task has failed. */
static workspace *workspace_of(const pk_team *team)
{
    return pk_ok(team->context) ? team->queue_state : NULL;
}

static workspace *create_workspace(pk_context *context)
{
    workspace *work = calloc(1, sizeof *work);
    if (!work) {
        pk_fail(context, PK_NO_MEMORY, "could not allocate a workspace");
        return NULL;
    }
    work->scratch = pk_gpu_alloc(context, 1, sizeof(scratch));
    work->pinned = pk_gpu_alloc_pinned(context, sizeof(scratch));
    if (work->pinned) /* fetch_state copies more than the kernels have written */
        pk_gpu_upload(context, work->scratch, memset(work->pinned, 0, sizeof *work->pinned),
                      sizeof *work->pinned);
    if (pk_ok(context))
        return work;
    pk_gpu_free(context->backend, work->scratch);
    pk_gpu_free_pinned(context->backend, work->pinned);
    free(work);
    return NULL;
}

static void enter(pk_team *team)
{
    pk_gpu *gpu = pk_gpu_of(team->context);
    if (!pk_ok(team->context) || !gpu->driver->enter(team->context))
        return;
    pthread_mutex_lock(&gpu->mutex);
    workspace *work = gpu->idle_workspaces;
    gpu->idle_workspaces = work ? work->next_idle : NULL;
    pthread_mutex_unlock(&gpu->mutex);
    work = work ? work : create_workspace(team->context);
    if (!work) {
        gpu->driver->leave(team->context);
        return;
    }
    *work = (workspace){.scratch = work->scratch, .pinned = work->pinned, .mark = work->mark};
    team->queue_state = work;
}

static void leave(pk_team *team)
{
    pk_gpu *gpu = pk_gpu_of(team->context);
    workspace *work = team->queue_state;
    if (!work)
        return;
    pthread_mutex_lock(&gpu->mutex);
    work->next_idle = gpu->idle_workspaces;
    gpu->idle_workspaces = work;
    pthread_mutex_unlock(&gpu->mutex);
    gpu->driver->leave(team->context);
}

int pk_gpu_launch_grid(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t blocks,
                       int64_t size, void *args)
{
    pk_gpu *gpu = pk_gpu_of(team->context);
    const pk_gpu_kernel *loaded = &gpu->kernels[type][kernel];
    if (!workspace_of(team))
        return 0;
    if (!loaded->function)
        return pk_fail(team->context, PK_UNAVAILABLE, "the kernels for this type are not loaded");
    int status = gpu->driver->launch(gpu, loaded, blocks, size, args);
    return gpu->driver->check(team->context, status, "launch a kernel") ? (int)blocks : 0;
}

int pk_gpu_launch(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t threads, void *args)
{
    const pk_gpu_kernel *loaded = &pk_gpu_of(team->context)->kernels[type][kernel];
    int64_t needed = pk_max(1, pk_ceil_div(threads, pk_max(1, loaded->threads)));
    return pk_gpu_launch_grid(team, type, kernel, pk_min(loaded->blocks, needed), threads, args);
}

void pk_gpu_launch_summing(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t threads,
                           void *args, pk_partials **partials)
{
    workspace *work = workspace_of(team);
    if (!work)
        return;
    work->type = type;
    work->latest_on_multivectors = false;
    work->latest_partials ^= 1;
    *partials = &work->scratch->partials[work->latest_partials];
    work->latest_blocks = pk_gpu_launch(team, type, kernel, threads, args);
}

void pk_gpu_launch_summing_columns(pk_team *team, pk_type type, pk_kernel_id kernel,
                                   int64_t threads, void *args, pk_column_partials **partials)
{
    workspace *work = workspace_of(team);
    if (!work)
        return;
    work->latest_on_multivectors = true;
    *partials = &work->scratch->column_partials;
    work->latest_blocks = pk_gpu_launch(team, type, kernel, threads, args);
}

const pk_state *pk_gpu_state(const pk_team *team)
{
    const workspace *work = workspace_of(team);
    return work && work->state_on_device ? &work->scratch->states[work->latest_state] : NULL;
}

pk_prologue pk_gpu_prologue(pk_team *team, const pk_state *state)
{
    workspace *work = workspace_of(team);
    if (!work)
        return (pk_prologue){0};
    pk_prologue prologue = work->pending;
    prologue.from = pk_gpu_state(team);
    prologue.given = *state;
    prologue.given.progress.log = work->scratch->log;
    work->latest_state ^= 1;
    prologue.to = &work->scratch->states[work->latest_state];
    work->state_on_device |= prologue.partials != NULL;
    work->pending.partials = NULL;
    return prologue;
}

static void apply_pending_rule(pk_team *team, workspace *work, const pk_state *state)
{
    if (work->pending.partials)
        pk_gpu_launch(team, work->type, PK_KERNEL_rule, work->pending.blocks,
                      &(pk_rule_args){.prologue = pk_gpu_prologue(team, state)});
}

/* Across ranks the sums must come to the host anyway, so the state stays there. */
static bool defer_rule(pk_team *team, const pk_state *state, int rule)
{
    workspace *work = workspace_of(team);
    if (!work || team->context->ranks.add)
        return false;
    apply_pending_rule(team, work, state);
    work->pending = (pk_prologue){.partials = &work->scratch->partials[work->latest_partials],
                                  .blocks = work->latest_blocks,
                                  .rule = rule};
    return true;
}

static void copy(pk_team *team, void *to, const void *from, int64_t bytes)
{
    pk_gpu *gpu = pk_gpu_of(team->context);
    if (workspace_of(team) && bytes > 0)
        gpu->driver->check(team->context, gpu->driver->queue_copy(gpu, to, from, (size_t)bytes),
                           "queue a copy");
}

static bool wait_for_device(pk_team *team)
{
    pk_gpu *gpu = pk_gpu_of(team->context);
    return workspace_of(team) &&
           gpu->driver->check(team->context, gpu->driver->wait(gpu), "run its kernels");
}

static void collect(pk_team *team)
{
    workspace *work = workspace_of(team);
    if (!work)
        return;
    int count = work->latest_on_multivectors ? 2 * PK_WIDTH : 2;
    const void *sums = work->latest_on_multivectors
                           ? (void *)&work->scratch->column_partials
                           : &work->scratch->partials[work->latest_partials];
    double *fetched = (double *)&work->pinned->column_partials;
    copy(team, fetched, sums, (int64_t)sizeof *fetched * work->latest_blocks * count);
    if (!wait_for_device(team))
        return;
    for (int k = 0; k < work->latest_blocks * count; k++)
        team->partial[k % count] += fetched[k];
}

static void fetch_state(pk_team *team, pk_state *state)
{
    workspace *work = workspace_of(team);
    if (work)
        apply_pending_rule(team, work, state);
    if (work && work->state_on_device) {
        scratch *pinned = work->pinned;
        pk_step *log = state->progress.log;
        copy(team, pinned->states, work->scratch->states,
             sizeof pinned->states + sizeof pinned->log);
        if (wait_for_device(team)) {
            *state = pinned->states[work->latest_state];
            state->progress.log =
                memcpy(log, pinned->log, (size_t)state->progress.steps * sizeof *log);
        }
    }
}

static void mark(pk_team *team)
{
    pk_gpu *gpu = pk_gpu_of(team->context);
    workspace *work = workspace_of(team);
    if (work)
        gpu->driver->check(team->context, gpu->driver->mark(gpu, &work->mark), "record an event");
}

static void await_mark(pk_team *team)
{
    pk_gpu *gpu = pk_gpu_of(team->context);
    const workspace *work = workspace_of(team);
    if (work)
        gpu->driver->check(team->context, gpu->driver->await_mark(gpu, work->mark),
                           "run its kernels");
}

const pk_queue pk_gpu_queue = {enter,       leave, collect, defer_rule,
                               fetch_state, copy,  mark,    await_mark};
