/* What the files of the OpenCL back end share. */
#ifndef PK_OPENCL_DEVICE_H
#define PK_OPENCL_DEVICE_H

#include "gpu/gpu.h"
#include "gpu/opencl/driver.h"
#include "gpu/opencl/opencl.h"

typedef struct {
    void *buffer; /* NULL if the slot is free */
    size_t bytes;
    int next_free;
} pk_opencl_slot;

typedef struct {
    pk_gpu gpu;
    void *id, *context, *queue;
    void *unused_buffer; /* stands for a NULL pointer, which not every driver takes */
    int group_size;      /* at most */
    int groups;          /* that fill the device */

    pthread_mutex_t mutex; /* for the slots, and for a kernel's arguments until it is queued */
    pk_opencl_slot *slots;
    int slot_count, first_free;
} pk_opencl_device;

static inline pk_opencl_device *pk_opencl_device_in(const pk_context *context)
{
    return (pk_opencl_device *)context->backend;
}

/* driver.c */
bool pk_opencl_check(pk_context *context, int status, const char *action);
bool pk_opencl_enter(pk_context *context);

/* addresses.c. OpenCL's buffers have no addresses, and the solver does arithmetic on them. So we
 * make them up: a bit that no host address has, the buffer's slot, and an offset. */
typedef struct {
    void *buffer;
    size_t offset;
} pk_opencl_place;

bool pk_opencl_is_on_device(const void *address);
pk_opencl_place pk_opencl_place_of(pk_opencl_device *device, const void *address);
int pk_opencl_alloc(pk_gpu *gpu, void **block, size_t bytes);
int pk_opencl_free(pk_gpu *gpu, void *block);
int pk_opencl_measure(pk_gpu *gpu, void *block, size_t *bytes);

/* launch.c */
int pk_opencl_launch(pk_gpu *gpu, const pk_gpu_kernel *kernel, int64_t blocks, int64_t threads,
                     void *args);

/* steps.c */
extern const pk_gpu_driver pk_opencl_steps;

#endif
