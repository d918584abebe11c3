/* Opening a device, loading its kernels, and waiting for it. */
#include "gpu/cuda/internal.h"

/* Bytes a second, for the cost model. */
static const double RATE = 1500e9;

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
    pk_cuda_device *device =
        pk_gpu_create(context, sizeof *device, "cuda", &pk_cuda_steps, properties->memory);
    if (!device)
        return NULL;
    device->context = primary;
    device->multiprocessors = multiprocessors;
    device->gpu.backend.rate = RATE;
    device->gpu.backend.solves_batches = true;
    return &device->gpu.backend;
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
    pk_cuda_device *device = pk_cuda_device_in(context);
    void *module = NULL;
    if (!pk_cuda_enter(context))
        return;
    int status = pk_cu.load_module(&module, cubin);
    for (pk_kernel_id k = 0; k < PK_KERNEL_COUNT && status == CU_OK; k++) {
        char symbol[64];
        void *function = NULL;
        int resident = 0;
        pk_gpu_symbol(k, type, symbol);
        status = pk_cu.find_kernel(&function, module, symbol);
        status = status ? status : pk_cu.occupancy(&resident, function, PK_BLOCK, 0);
        int64_t blocks = pk_min(PK_MAX_BLOCKS, pk_max(1, resident) * device->multiprocessors);
        device->gpu.kernels[type][k] = (pk_gpu_kernel){function, k, PK_BLOCK, (int)blocks};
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

void pk_cuda_wait_for_every_stream(pk_context *context)
{
    if (!pk_cuda_enter(context))
        return;
    pk_cuda_check(context, pk_cu.wait_for_context(), "finish its work");
    pk_cuda_leave(context);
}
