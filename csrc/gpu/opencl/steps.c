/* A pk_gpu_driver for OpenCL, which has no current device and needs no pinned memory. */
#include "gpu/opencl/device.h"

#include <stdlib.h>

static void *queue_of(pk_gpu *gpu)
{
    return ((pk_opencl_device *)gpu)->queue;
}

static void leave(pk_context *context)
{
    (void)context;
}

static int alloc_pinned(void **block, size_t bytes)
{
    *block = malloc(bytes);
    return *block ? CL_OK : CL_NO_HOST_MEMORY;
}

static int free_pinned(void *block)
{
    free(block);
    return CL_OK;
}

static int copy(pk_gpu *gpu, bool blocking, void *to, const void *from, size_t bytes)
{
    const bool up = pk_opencl_is_on_device(to);
    pk_opencl_place at = pk_opencl_place_of((pk_opencl_device *)gpu, up ? to : from);
    if (up)
        return pk_cl.write(queue_of(gpu), at.buffer, blocking, at.offset, bytes, from, 0, NULL,
                           NULL);
    return pk_cl.read(queue_of(gpu), at.buffer, blocking, at.offset, bytes, to, 0, NULL, NULL);
}

static int copy_now(pk_gpu *gpu, void *to, const void *from, size_t bytes)
{
    return copy(gpu, true, to, from, bytes);
}

static int queue_copy(pk_gpu *gpu, void *to, const void *from, size_t bytes)
{
    return copy(gpu, false, to, from, bytes);
}

static int finish(pk_gpu *gpu)
{
    return pk_cl.finish(queue_of(gpu));
}

/* The flush starts the device on what is queued, while the host queues more. */
static int mark(pk_gpu *gpu, void **event)
{
    if (*event)
        pk_cl.release_event(*event);
    *event = NULL;
    int status = pk_cl.queue_marker(queue_of(gpu), 0, NULL, event);
    return status ? status : pk_cl.flush(queue_of(gpu));
}

static int await_mark(pk_gpu *gpu, void *event)
{
    int status = pk_cl.flush(queue_of(gpu));
    return status ? status : pk_cl.wait_for_events(1, &event);
}

const pk_gpu_driver pk_opencl_steps = {
    .check = pk_opencl_check,
    .enter = pk_opencl_enter,
    .leave = leave,
    .out_of_memory = CL_NO_DEVICE_MEMORY,
    .alloc = pk_opencl_alloc,
    .free = pk_opencl_free,
    .measure = pk_opencl_measure,
    .alloc_pinned = alloc_pinned,
    .free_pinned = free_pinned,
    .upload = copy_now,
    .download = copy_now,
    .queue_copy = queue_copy,
    .launch = pk_opencl_launch,
    .wait = finish,
    .mark = mark,
    .await_mark = await_mark,
};
