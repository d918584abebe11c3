/* Opening a device, loading its kernels, and waiting for it. */
#include "gpu/cuda/device.h"

#include <stdio.h>
#include <stdlib.h>

static bool read_properties(pk_context *context, int handle, pk_cuda_properties *properties,
                            int *multiprocessors)
{
    int major = 0, minor = 0;
    size_t memory = 0;
    int status = pk_cu.device_name(properties->name, sizeof properties->name, handle);
    status = status ? status : pk_cu.device_attribute(&major, CU_CAPABILITY_MAJOR, handle);
    status = status ? status : pk_cu.device_attribute(&minor, CU_CAPABILITY_MINOR, handle);
    status = status ? status : pk_cu.device_attribute(multiprocessors, CU_MULTIPROCESSORS, handle);
    status = status ? status : pk_cu.device_memory(&memory, handle);
    properties->capability = 10 * major + minor;
    properties->memory = (int64_t)memory;
    return pk_cuda_check(context, status, "describe the device");
}

pk_backend *pk_cuda_open(pk_context *context, int ordinal, pk_cuda_properties *properties)
{
    int handle, multiprocessors = 0;
    void *primary;
    if (!pk_cuda_check(context, pk_cu.device(&handle, ordinal), "find the device") ||
        !read_properties(context, handle, properties, &multiprocessors) ||
        !pk_cuda_check(context, pk_cu.retain_context(&primary, handle), "open the device"))
        return NULL;
    pk_cuda_device *device = calloc(1, sizeof *device);
    if (!device) {
        pk_fail(context, PK_NO_MEMORY, "could not allocate a back end");
        return NULL;
    }
    device->backend = (pk_backend){
        .name = "cuda",
        .host = context->backend,
        .kernels = {&pk_cuda_float32, &pk_cuda_float64, &pk_cuda_complex64, &pk_cuda_complex128},
        .alloc = pk_cuda_alloc,
        .free = pk_cuda_free,
        .upload = pk_cuda_upload,
        .download = pk_cuda_download,
        .queue = &pk_cuda_queue};
    device->context = primary;
    device->multiprocessors = multiprocessors;
    device->cached_limit = (size_t)properties->memory / 16;
    pthread_mutex_init(&device->mutex, NULL);
    return &device->backend;
}

int pk_cuda_device_of(pk_context *context, const void *pointer)
{
    int ordinal = 0;
    pk_cuda_check(context,
                  pk_cu.pointer_attribute(&ordinal, CU_POINTER_DEVICE, (cu_address)pointer),
                  "find the device of an array");
    return ordinal;
}

void pk_cuda_load(pk_context *context, pk_type type, const void *cubin)
{
    static const char *const names[] = {
#define PK_NAME(name) #name,
        PK_CUDA_KERNELS(PK_NAME)
#undef PK_NAME
    };
    pk_cuda_device *device = pk_device_of(context);
    void *module = NULL;
    if (!pk_cuda_enter(context))
        return;
    int status = pk_cu.load_module(&module, cubin);
    for (int k = 0; k < PK_KERNEL_COUNT && status == CU_OK; k++) {
        char symbol[64];
        void *function = NULL;
        int resident = 0;
        (void)snprintf(symbol, sizeof symbol, "pk_%s_%d", names[k], (int)type);
        status = pk_cu.find_kernel(&function, module, symbol);
        status = status ? status : pk_cu.occupancy(&resident, function, PK_BLOCK, 0);
        int64_t blocks = pk_min(PK_MAX_BLOCKS, pk_max(1, resident) * device->multiprocessors);
        device->kernels[type][k] = (pk_cuda_kernel){function, (int)blocks};
    }
    pk_cuda_check(context, status, "load the kernels");
    pk_cuda_leave(context);
}

void pk_cuda_order_streams(pk_context *context, void *waiter, void *stream)
{
    const char *action = "order two streams";
    void *event;
    if (!pk_cuda_enter(context))
        return;
    if (pk_cuda_check(context, pk_cu.create_event(&event, CU_EVENT_UNTIMED), action)) {
        if (pk_cuda_check(context, pk_cu.record_event(event, stream), action))
            pk_cuda_check(context, pk_cu.queue_wait(waiter, event, 0), action);
        pk_cuda_check(context, pk_cu.destroy_event(event), action);
    }
    pk_cuda_leave(context);
}

void pk_cuda_wait(pk_context *context, bool every_stream)
{
    if (!pk_cuda_enter(context))
        return;
    pk_cuda_check(context, every_stream ? pk_cu.wait_for_context() : pk_cu.wait_for_stream(NULL),
                  "finish its work");
    pk_cuda_leave(context);
}
