/* Queueing kernels, and keeping sums and scalars on the device for as long as the host can wait. */
#include "gpu/cuda/device.h"

#include <stdlib.h>
#include <string.h>

/* The task's workspace, unless the task has failed. */
static pk_cuda_workspace *workspace_of(const pk_team *team)
{
    return pk_ok(team->context) ? team->queue_state : NULL;
}

static pk_cuda_workspace *create_workspace(pk_context *context)
{
    pk_cuda_workspace *work = calloc(1, sizeof *work);
    if (!work) {
        pk_fail(context, PK_NO_MEMORY, "could not allocate a workspace");
        return NULL;
    }
    work->scratch = pk_cuda_alloc(context, 1, sizeof(pk_cuda_scratch));
    work->pinned = pk_cuda_alloc_pinned(context, sizeof(pk_cuda_scratch));
    if (work->pinned) /* fetch_scalars copies more than the kernels have written */
        pk_cuda_upload(context, work->scratch, memset(work->pinned, 0, sizeof *work->pinned),
                       sizeof *work->pinned);
    if (pk_ok(context) && pk_cuda_check(context, pk_cu.create_event(&work->mark, CU_EVENT_UNTIMED),
                                        "create an event"))
        return work;
    pk_cuda_free(context->backend, work->scratch);
    pk_cuda_free_pinned(context->backend, work->pinned);
    free(work);
    return NULL;
}

static void enter(pk_team *team)
{
    pk_cuda_device *device = pk_device_of(team->context);
    if (!pk_ok(team->context) || !pk_cuda_enter(team->context))
        return;
    pthread_mutex_lock(&device->mutex);
    pk_cuda_workspace *work = device->idle_workspaces;
    device->idle_workspaces = work ? work->next_idle : NULL;
    pthread_mutex_unlock(&device->mutex);
    work = work ? work : create_workspace(team->context);
    if (!work) {
        pk_cuda_leave(team->context);
        return;
    }
    *work =
        (pk_cuda_workspace){.scratch = work->scratch, .pinned = work->pinned, .mark = work->mark};
    team->queue_state = work;
}

static void leave(pk_team *team)
{
    pk_cuda_device *device = pk_device_of(team->context);
    pk_cuda_workspace *work = team->queue_state;
    if (!work)
        return;
    pthread_mutex_lock(&device->mutex);
    work->next_idle = device->idle_workspaces;
    device->idle_workspaces = work;
    pthread_mutex_unlock(&device->mutex);
    pk_cuda_leave(team->context);
}

int pk_cuda_launch_grid(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t blocks,
                        int64_t size, void *args)
{
    void *function = pk_device_of(team->context)->kernels[type][kernel].function;
    if (!workspace_of(team))
        return 0;
    if (!function)
        return pk_fail(team->context, PK_UNAVAILABLE, "the kernels for this type are not loaded");
    size = pk_min(PK_BLOCK, pk_max(1, pk_ceil_div(size, PK_WARP)) * PK_WARP);
    int status =
        pk_cu.launch(function, (unsigned)blocks, 1, 1, (unsigned)size, 1, 1, 0, NULL, &args, NULL);
    return pk_cuda_check(team->context, status, "launch a kernel") ? (int)blocks : 0;
}

int pk_cuda_launch(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t threads, void *args)
{
    int64_t resident = pk_device_of(team->context)->kernels[type][kernel].blocks;
    int64_t blocks = pk_min(resident, pk_max(1, pk_ceil_div(threads, PK_BLOCK)));
    return pk_cuda_launch_grid(team, type, kernel, blocks, threads, args);
}

void pk_cuda_launch_summing(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t threads,
                            void *args, pk_partials **partials)
{
    pk_cuda_workspace *work = workspace_of(team);
    if (!work)
        return;
    work->type = type;
    work->latest_on_panels = false;
    work->latest_partials ^= 1;
    *partials = &work->scratch->partials[work->latest_partials];
    work->latest_blocks = pk_cuda_launch(team, type, kernel, threads, args);
}

void pk_cuda_launch_summing_lanes(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t threads,
                                  void *args, pk_lane_partials **partials)
{
    pk_cuda_workspace *work = workspace_of(team);
    if (!work)
        return;
    work->latest_on_panels = true;
    *partials = &work->scratch->lane_partials;
    work->latest_blocks = pk_cuda_launch(team, type, kernel, threads, args);
}

const pk_cg_scalars *pk_cuda_scalars(const pk_team *team)
{
    const pk_cuda_workspace *work = workspace_of(team);
    return work && work->scalars_on_device ? &work->scratch->scalars[work->latest_scalars] : NULL;
}

pk_prologue pk_cuda_prologue(pk_team *team)
{
    pk_cuda_workspace *work = workspace_of(team);
    if (!work)
        return (pk_prologue){0};
    pk_prologue prologue = work->pending;
    prologue.from = pk_cuda_scalars(team);
    prologue.given = team->cg;
    prologue.given.log = work->scratch->log;
    work->latest_scalars ^= 1;
    prologue.to = &work->scratch->scalars[work->latest_scalars];
    work->scalars_on_device |= prologue.partials != NULL;
    work->pending.partials = NULL;
    return prologue;
}

static void apply_pending_rule(pk_team *team, pk_cuda_workspace *work)
{
    if (work->pending.partials)
        pk_cuda_launch(team, work->type, PK_KERNEL_rule, work->pending.blocks,
                       &(pk_rule_args){.prologue = pk_cuda_prologue(team)});
}

/* Across ranks the sums must come to the host anyway, so the scalars stay there. */
static bool defer_rule(pk_team *team, int rule)
{
    pk_cuda_workspace *work = workspace_of(team);
    if (!work || team->context->ranks.add)
        return false;
    apply_pending_rule(team, work);
    work->pending = (pk_prologue){.partials = &work->scratch->partials[work->latest_partials],
                                  .blocks = work->latest_blocks,
                                  .rule = rule};
    return true;
}

static void copy(pk_team *team, void *to, const void *from, int64_t bytes)
{
    if (workspace_of(team) && bytes > 0)
        pk_cuda_check(team->context,
                      pk_cu.queue_copy((cu_address)to, (cu_address)from, (size_t)bytes, NULL),
                      "queue a copy");
}

static bool wait_for_device(pk_team *team)
{
    return workspace_of(team) &&
           pk_cuda_check(team->context, pk_cu.wait_for_stream(NULL), "run its kernels");
}

static void collect(pk_team *team)
{
    pk_cuda_workspace *work = workspace_of(team);
    if (!work)
        return;
    int count = work->latest_on_panels ? 2 * PK_PANEL : 2;
    const void *sums = work->latest_on_panels ? (void *)&work->scratch->lane_partials
                                              : &work->scratch->partials[work->latest_partials];
    double *fetched = (double *)&work->pinned->lane_partials;
    copy(team, fetched, sums, (int64_t)sizeof *fetched * work->latest_blocks * count);
    if (!wait_for_device(team))
        return;
    for (int k = 0; k < work->latest_blocks * count; k++)
        team->partial[k % count] += fetched[k];
}

static void fetch_scalars(pk_team *team)
{
    pk_cuda_workspace *work = workspace_of(team);
    if (work)
        apply_pending_rule(team, work);
    if (work && work->scalars_on_device) {
        pk_cuda_scratch *pinned = work->pinned;
        pk_cg_step *log = team->cg.log;
        copy(team, pinned->scalars, work->scratch->scalars,
             sizeof pinned->scalars + sizeof pinned->log);
        if (wait_for_device(team)) {
            team->cg = pinned->scalars[work->latest_scalars];
            team->cg.log = memcpy(log, pinned->log, (size_t)team->cg.steps * sizeof *log);
        }
    }
}

static void mark(pk_team *team)
{
    const pk_cuda_workspace *work = workspace_of(team);
    if (work)
        pk_cuda_check(team->context, pk_cu.record_event(work->mark, NULL), "record an event");
}

static void await_mark(pk_team *team)
{
    const pk_cuda_workspace *work = workspace_of(team);
    if (work)
        pk_cuda_check(team->context, pk_cu.wait_for_event(work->mark), "run its kernels");
}

const pk_queue pk_cuda_queue = {enter,         leave, collect, defer_rule,
                                fetch_scalars, copy,  mark,    await_mark};
