/* Queueing a kernel. It takes its struct, with an offset in place of each pointer, and then the
 * buffers that those point into. */
#include "gpu/opencl/device.h"

#include "gpu/kernels/opencl/buffers.h"

#include <string.h>

enum { MAX_POINTERS = 12, MAX_BYTES = 512 };

typedef struct {
    size_t bytes, count;
    size_t pointers[MAX_POINTERS]; /* where they are in the struct */
} layout;

static layout layout_of(pk_kernel_id kernel)
{
#define FIELD(name) offsetof(args, name),
#define NESTED(name, path) FIELD(path)
#define CASE(name)                                                                                 \
    case PK_KERNEL_##name: {                                                                       \
        typedef pk_##name##_args args;                                                             \
        _Static_assert(sizeof(args) <= MAX_BYTES, "room for a copy");                              \
        return (layout){sizeof(args),                                                              \
                        sizeof(size_t[]){PK_BUFFERS_##name(FIELD, NESTED)} / sizeof(size_t),       \
                        {PK_BUFFERS_##name(FIELD, NESTED)}};                                       \
    }
    switch (kernel) {
        PK_COMMON_KERNELS(CASE)
    default:
        return (layout){0};
    }
}

/* Groups keep one size whatever the work, since some drivers compile a kernel again for each. */
int pk_opencl_launch(pk_gpu *gpu, const pk_gpu_kernel *kernel, int64_t blocks, int64_t threads,
                     void *args)
{
    (void)threads;
    pk_opencl_device *device = (pk_opencl_device *)gpu;
    const layout layout = layout_of(kernel->id);
    char copy[MAX_BYTES];
    void *buffers[MAX_POINTERS];
    memcpy(copy, args, layout.bytes);
    for (size_t k = 0; k < layout.count; k++) {
        const void *address;
        memcpy((void *)&address, copy + layout.pointers[k], sizeof address);
        pk_opencl_place place = pk_opencl_place_of(device, address);
        if (address && !place.buffer)
            return CL_BAD_BUFFER;
        intptr_t offset = address ? (intptr_t)place.offset : -1;
        memcpy(copy + layout.pointers[k], &offset, sizeof offset);
        buffers[k] = address ? place.buffer : device->unused_buffer;
    }

    const size_t group = (size_t)kernel->threads, items = (size_t)blocks * group;
    pthread_mutex_lock(&device->mutex);
    int status = pk_cl.set_argument(kernel->function, 0, layout.bytes, copy);
    for (unsigned k = 0; k < layout.count && status == CL_OK; k++)
        status = pk_cl.set_argument(kernel->function, 1 + k, sizeof *buffers, (void *)&buffers[k]);
    if (status == CL_OK)
        status =
            pk_cl.launch(device->queue, kernel->function, 1, NULL, &items, &group, 0, NULL, NULL);
    pthread_mutex_unlock(&device->mutex);
    return status;
}
