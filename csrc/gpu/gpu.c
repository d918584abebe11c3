/* Making a back end of a device, whichever driver reaches it. */
#include "gpu/gpu.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *pk_gpu_create(pk_context *context, size_t size, const char *name, const pk_gpu_driver *driver,
                    int64_t memory)
{
    pk_gpu *gpu = calloc(1, size);
    if (!gpu) {
        pk_fail(context, PK_NO_MEMORY, "could not allocate a back end");
        return NULL;
    }
    gpu->backend = (pk_backend){
        .name = name,
        .host = context->backend,
        .kernels = {&pk_gpu_float32, &pk_gpu_float64, &pk_gpu_complex64, &pk_gpu_complex128},
        .alloc = pk_gpu_alloc,
        .free = pk_gpu_free,
        .upload = pk_gpu_upload,
        .download = pk_gpu_download,
        .queue = &pk_gpu_queue};
    gpu->driver = driver;
    gpu->cached_limit = (size_t)memory / 16;
    pthread_mutex_init(&gpu->mutex, NULL);
    return gpu;
}

void pk_gpu_symbol(pk_kernel_id kernel, pk_type type, char symbol[64])
{
    static const char *const names[] = {
#define PK_NAME(name) #name,
        PK_GPU_KERNELS(PK_NAME)
#undef PK_NAME
    };
    (void)snprintf(symbol, 64, "pk_%s_%d", names[kernel], (int)type);
}

void pk_gpu_wait(pk_context *context)
{
    pk_gpu *gpu = pk_gpu_of(context);
    if (!gpu->driver->enter(context))
        return;
    gpu->driver->check(context, gpu->driver->wait(gpu), "finish its work");
    gpu->driver->leave(context);
}

bool pk_gpu_is_unforked(pk_context *context, const char *driver, long started_in)
{
    return !started_in || started_in == getpid() ||
           pk_fail(context, PK_UNAVAILABLE,
                   "%s was started before this process was forked, and does not survive a fork. "
                   "Start workers with multiprocessing's \"spawn\" or \"forkserver\" method",
                   driver);
}

const char *pk_gpu_find_calls(void *library, const pk_gpu_call *calls, size_t count)
{
    for (size_t k = 0; k < count; k++) {
        void *function = dlsym(library, calls[k].symbol);
        if (!function)
            return calls[k].symbol;
        memcpy(calls[k].field, &function, sizeof function);
    }
    return NULL;
}
