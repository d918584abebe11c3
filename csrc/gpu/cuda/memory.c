/* Device memory. The driver's allocator is slow and waits for the device, so freed blocks are kept
 * for a request of the same size. With one stream, that is safe while kernels are still queued. */
#include "gpu/cuda/device.h"

#include <stdio.h>
#include <string.h>

static void *as_pointer(cu_address address)
{
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/* With the mutex held. */
static cu_address take_cached(pk_cuda_device *device, int k)
{
    cu_address address = device->cached[k].address;
    device->cached_bytes -= device->cached[k].bytes;
    memmove(&device->cached[k], &device->cached[k + 1],
            (size_t)(--device->cached_count - k) * sizeof *device->cached);
    return address;
}

/* With the mutex held. */
static void trim_cache(pk_context *context, int count, size_t bytes)
{
    pk_cuda_device *device = pk_device_of(context);
    while (device->cached_count > count || device->cached_bytes > bytes)
        pk_cuda_check(context, pk_cu.free(take_cached(device, 0)), "free memory");
}

void *pk_cuda_alloc(pk_context *context, int64_t count, int64_t size)
{
    pk_cuda_device *device = pk_device_of(context);
    size_t bytes = (size_t)pk_max(16, count * size);
    cu_address address = 0;
    if (!pk_ok(context) || !pk_cuda_enter(context))
        return NULL;
    pthread_mutex_lock(&device->mutex);
    for (int k = device->cached_count - 1; k >= 0 && !address; k--)
        if (device->cached[k].bytes == bytes)
            address = take_cached(device, k);
    int status = address ? CU_OK : pk_cu.alloc(&address, bytes);
    if (status == CU_OUT_OF_MEMORY) {
        trim_cache(context, 0, 0);
        status = pk_cu.alloc(&address, bytes);
    }
    pthread_mutex_unlock(&device->mutex);
    if (status != CU_OK) {
        char action[64];
        (void)snprintf(action, sizeof action, "allocate %zu bytes on the GPU", bytes);
        pk_cuda_check(context, status, action);
    }
    pk_cuda_leave(context);
    return status == CU_OK ? as_pointer(address) : NULL;
}

/* A failure here has nobody to tell; a broken device fails the next call too. */
void pk_cuda_free(const pk_backend *backend, void *block)
{
    pk_context context = {.backend = backend};
    pk_cuda_device *device = pk_device_of(&context);
    cu_address address = (cu_address)block, base;
    size_t bytes = 0;
    if (!block || !pk_cuda_enter(&context))
        return;
    if (pk_cu.extent(&base, &bytes, address) != CU_OK || bytes > device->cached_limit) {
        pk_cuda_check(&context, pk_cu.free(address), "free memory");
    } else {
        pthread_mutex_lock(&device->mutex);
        trim_cache(&context, PK_CACHED_BLOCKS - 1, device->cached_limit - bytes);
        device->cached[device->cached_count].address = address;
        device->cached[device->cached_count++].bytes = bytes;
        device->cached_bytes += bytes;
        pthread_mutex_unlock(&device->mutex);
    }
    pk_cuda_leave(&context);
}

void pk_cuda_trim(pk_context *context)
{
    pk_cuda_device *device = pk_device_of(context);
    if (!pk_cuda_enter(context))
        return;
    pthread_mutex_lock(&device->mutex);
    trim_cache(context, 0, 0);
    pthread_mutex_unlock(&device->mutex);
    pk_cuda_leave(context);
}

void pk_cuda_upload(pk_context *context, void *to, const void *from_host, int64_t bytes)
{
    if (bytes == 0 || !pk_ok(context) || !pk_cuda_enter(context))
        return;
    pk_cuda_check(context, pk_cu.upload((cu_address)to, from_host, (size_t)bytes),
                  "copy to the GPU");
    pk_cuda_leave(context);
}

void pk_cuda_download(pk_context *context, void *to_host, const void *from, int64_t bytes)
{
    if (bytes == 0 || !pk_ok(context) || !pk_cuda_enter(context))
        return;
    pk_cuda_check(context, pk_cu.download(to_host, (cu_address)from, (size_t)bytes),
                  "copy from the GPU");
    pk_cuda_leave(context);
}

void *pk_cuda_alloc_pinned(pk_context *context, int64_t bytes)
{
    void *block = NULL;
    if (!pk_ok(context) || !pk_cuda_enter(context))
        return NULL;
    if (!pk_cuda_check(context, pk_cu.alloc_pinned(&block, (size_t)pk_max(16, bytes), 0),
                       "pin host memory"))
        block = NULL;
    pk_cuda_leave(context);
    return block;
}

void pk_cuda_free_pinned(const pk_backend *backend, void *block)
{
    pk_context context = {.backend = backend};
    if (!block || !pk_cuda_enter(&context))
        return;
    pk_cuda_check(&context, pk_cu.wait_for_stream(NULL), "finish its copies");
    pk_cuda_check(&context, pk_cu.free_pinned(block), "free pinned memory");
    pk_cuda_leave(&context);
}
