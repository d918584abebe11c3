/* A pk_gpu_driver for CUDA. The device is the current one, so no step needs its pk_gpu. */
#include "gpu/cuda/internal.h"

#define ANY_GPU pk_gpu *gpu __attribute__((unused)) // NOLINT(bugprone-macro-parentheses)

static int alloc(ANY_GPU, void **block, size_t bytes)
{
    cu_address address = 0;
    int status = pk_cu.alloc(&address, bytes);
    *block = (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
    return status;
}

static int release(ANY_GPU, void *block)
{
    return pk_cu.free((cu_address)block);
}

static int measure(ANY_GPU, void *block, size_t *bytes)
{
    return pk_cu.extent(&(cu_address){0}, bytes, (cu_address)block);
}

static int alloc_pinned(void **block, size_t bytes)
{
    return pk_cu.alloc_pinned(block, bytes, 0);
}

static int free_pinned(void *block)
{
    return pk_cu.free_pinned(block);
}

static int upload(ANY_GPU, void *to, const void *from_host, size_t bytes)
{
    return pk_cu.upload((cu_address)to, from_host, bytes);
}

static int download(ANY_GPU, void *to_host, const void *from, size_t bytes)
{
    return pk_cu.download(to_host, (cu_address)from, bytes);
}

static int queue_copy(ANY_GPU, void *to, const void *from, size_t bytes)
{
    return pk_cu.queue_copy((cu_address)to, (cu_address)from, bytes, NULL);
}

static int launch(ANY_GPU, const pk_gpu_kernel *kernel, int64_t blocks, int64_t threads, void *args)
{
    int64_t size = pk_min(kernel->threads, pk_max(1, pk_ceil_div(threads, PK_WARP)) * PK_WARP);
    return pk_cu.launch(kernel->function, (unsigned)blocks, 1, 1, (unsigned)size, 1, 1, 0, NULL,
                        &args, NULL);
}

static int wait_for_stream(ANY_GPU)
{
    return pk_cu.wait_for_stream(NULL);
}

static int mark(ANY_GPU, void **event)
{
    int status = *event ? CU_OK : pk_cu.create_event(event, CU_EVENT_UNTIMED);
    return status ? status : pk_cu.record_event(*event, NULL);
}

static int await_mark(ANY_GPU, void *event)
{
    return pk_cu.wait_for_event(event);
}

const pk_gpu_driver pk_cuda_steps = {
    .check = pk_cuda_check,
    .enter = pk_cuda_enter,
    .leave = pk_cuda_leave,
    .out_of_memory = CU_OUT_OF_MEMORY,
    .alloc = alloc,
    .free = release,
    .measure = measure,
    .alloc_pinned = alloc_pinned,
    .free_pinned = free_pinned,
    .upload = upload,
    .download = download,
    .queue_copy = queue_copy,
    .launch = launch,
    .wait = wait_for_stream,
    .mark = mark,
    .await_mark = await_mark,
};
