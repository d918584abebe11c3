/* Queueing kernels, and keeping sums and scalars on the device for as long as the host can wait. */
#include "cuda/device.h"

#include <stdlib.h>
#include <string.h>

/* The task's lane, unless the task has failed. */
static pk_cuda_lane *lane_of(const pk_team *team)
{
    return pk_ok(team->context) ? team->lane : NULL;
}

static pk_cuda_lane *create_lane(pk_context *context)
{
    pk_cuda_lane *lane = calloc(1, sizeof *lane);
    if (!lane) {
        pk_fail(context, PK_NO_MEMORY, "could not allocate a lane");
        return NULL;
    }
    lane->scratch = pk_cuda_alloc(context, 1, sizeof(pk_cuda_scratch));
    lane->pinned = pk_cuda_alloc_pinned(context, sizeof(pk_cuda_scratch));
    if (lane->pinned) /* fetch_scalars copies more than the kernels have written */
        pk_cuda_upload(context, lane->scratch, memset(lane->pinned, 0, sizeof *lane->pinned),
                       sizeof *lane->pinned);
    if (pk_ok(context) && pk_cuda_check(context, pk_cu.create_event(&lane->mark, CU_EVENT_UNTIMED),
                                        "create an event"))
        return lane;
    pk_cuda_free(context->backend, lane->scratch);
    pk_cuda_free_pinned(context->backend, lane->pinned);
    free(lane);
    return NULL;
}

static void enter(pk_team *team)
{
    pk_cuda_device *device = pk_device_of(team->context);
    if (!pk_ok(team->context) || !pk_cuda_enter(team->context))
        return;
    pthread_mutex_lock(&device->mutex);
    pk_cuda_lane *lane = device->idle_lanes;
    device->idle_lanes = lane ? lane->next_idle : NULL;
    pthread_mutex_unlock(&device->mutex);
    lane = lane ? lane : create_lane(team->context);
    if (!lane) {
        pk_cuda_leave(team->context);
        return;
    }
    *lane = (pk_cuda_lane){.scratch = lane->scratch, .pinned = lane->pinned, .mark = lane->mark};
    team->lane = lane;
}

static void leave(pk_team *team)
{
    pk_cuda_device *device = pk_device_of(team->context);
    pk_cuda_lane *lane = team->lane;
    if (!lane)
        return;
    pthread_mutex_lock(&device->mutex);
    lane->next_idle = device->idle_lanes;
    device->idle_lanes = lane;
    pthread_mutex_unlock(&device->mutex);
    pk_cuda_leave(team->context);
}

int pk_cuda_launch_grid(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t blocks,
                        int64_t size, void *args)
{
    void *function = pk_device_of(team->context)->kernels[type][kernel].function;
    if (!lane_of(team))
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
    pk_cuda_lane *lane = lane_of(team);
    if (!lane)
        return;
    lane->type = type;
    lane->latest_on_panels = false;
    lane->latest_partials ^= 1;
    *partials = &lane->scratch->partials[lane->latest_partials];
    lane->latest_blocks = pk_cuda_launch(team, type, kernel, threads, args);
}

void pk_cuda_launch_summing_lanes(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t threads,
                                  void *args, pk_lane_partials **partials)
{
    pk_cuda_lane *lane = lane_of(team);
    if (!lane)
        return;
    lane->latest_on_panels = true;
    *partials = &lane->scratch->lane_partials;
    lane->latest_blocks = pk_cuda_launch(team, type, kernel, threads, args);
}

const pk_cg_scalars *pk_cuda_scalars(const pk_team *team)
{
    const pk_cuda_lane *lane = lane_of(team);
    return lane && lane->scalars_on_device ? &lane->scratch->scalars[lane->latest_scalars] : NULL;
}

pk_prologue pk_cuda_prologue(pk_team *team)
{
    pk_cuda_lane *lane = lane_of(team);
    if (!lane)
        return (pk_prologue){0};
    pk_prologue prologue = lane->pending;
    prologue.from = pk_cuda_scalars(team);
    prologue.given = team->cg;
    prologue.given.log = lane->scratch->log;
    lane->latest_scalars ^= 1;
    prologue.to = &lane->scratch->scalars[lane->latest_scalars];
    lane->scalars_on_device |= prologue.partials != NULL;
    lane->pending.partials = NULL;
    return prologue;
}

static void apply_pending_rule(pk_team *team, pk_cuda_lane *lane)
{
    if (lane->pending.partials)
        pk_cuda_launch(team, lane->type, PK_KERNEL_rule, lane->pending.blocks,
                       &(pk_rule_args){.prologue = pk_cuda_prologue(team)});
}

/* Across ranks the sums must come to the host anyway, so the scalars stay there. */
static bool defer_rule(pk_team *team, int rule)
{
    pk_cuda_lane *lane = lane_of(team);
    if (!lane || team->context->ranks.add)
        return false;
    apply_pending_rule(team, lane);
    lane->pending = (pk_prologue){.partials = &lane->scratch->partials[lane->latest_partials],
                                  .blocks = lane->latest_blocks,
                                  .rule = rule};
    return true;
}

static void copy(pk_team *team, void *to, const void *from, int64_t bytes)
{
    if (lane_of(team) && bytes > 0)
        pk_cuda_check(team->context,
                      pk_cu.queue_copy((cu_address)to, (cu_address)from, (size_t)bytes, NULL),
                      "queue a copy");
}

static bool wait_for_device(pk_team *team)
{
    return lane_of(team) &&
           pk_cuda_check(team->context, pk_cu.wait_for_stream(NULL), "run its kernels");
}

static void collect(pk_team *team)
{
    pk_cuda_lane *lane = lane_of(team);
    if (!lane)
        return;
    int count = lane->latest_on_panels ? 2 * PK_PANEL : 2;
    const void *sums = lane->latest_on_panels ? (void *)&lane->scratch->lane_partials
                                              : &lane->scratch->partials[lane->latest_partials];
    double *fetched = (double *)&lane->pinned->lane_partials;
    copy(team, fetched, sums, (int64_t)sizeof *fetched * lane->latest_blocks * count);
    if (!wait_for_device(team))
        return;
    for (int k = 0; k < lane->latest_blocks * count; k++)
        team->partial[k % count] += fetched[k];
}

static void fetch_scalars(pk_team *team)
{
    pk_cuda_lane *lane = lane_of(team);
    if (lane)
        apply_pending_rule(team, lane);
    if (lane && lane->scalars_on_device) {
        pk_cuda_scratch *pinned = lane->pinned;
        pk_cg_step *log = team->cg.log;
        copy(team, pinned->scalars, lane->scratch->scalars,
             sizeof pinned->scalars + sizeof pinned->log);
        if (wait_for_device(team)) {
            team->cg = pinned->scalars[lane->latest_scalars];
            team->cg.log = memcpy(log, pinned->log, (size_t)team->cg.steps * sizeof *log);
        }
    }
}

static void mark(pk_team *team)
{
    const pk_cuda_lane *lane = lane_of(team);
    if (lane)
        pk_cuda_check(team->context, pk_cu.record_event(lane->mark, NULL), "record an event");
}

static void await_mark(pk_team *team)
{
    const pk_cuda_lane *lane = lane_of(team);
    if (lane)
        pk_cuda_check(team->context, pk_cu.wait_for_event(lane->mark), "run its kernels");
}

const pk_queue pk_cuda_queue = {enter,         leave, collect, defer_rule,
                                fetch_scalars, copy,  mark,    await_mark};
