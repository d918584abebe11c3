/* Buffers, and the addresses that stand for them. */
#include "gpu/opencl/device.h"

#include <stdlib.h>

enum { OFFSET_BITS = 40, SLOT_BITS = 22 };
static const uint64_t ON_DEVICE = (uint64_t)1 << (SLOT_BITS + OFFSET_BITS);

static int slot_of(const void *address)
{
    return (int)(((uintptr_t)address & ~ON_DEVICE) >> OFFSET_BITS);
}

bool pk_opencl_is_on_device(const void *address)
{
    return (uintptr_t)address & ON_DEVICE;
}

/* The driver refuses the NULL buffer that any other address gives. */
pk_opencl_place pk_opencl_place_of(pk_opencl_device *device, const void *address)
{
    pk_opencl_place place = {.offset = (uintptr_t)address % ((uint64_t)1 << OFFSET_BITS)};
    pthread_mutex_lock(&device->mutex);
    if (pk_opencl_is_on_device(address) && slot_of(address) < device->slot_count)
        place.buffer = device->slots[slot_of(address)].buffer;
    pthread_mutex_unlock(&device->mutex);
    return place;
}

/* With the mutex held. The free slots are a list that ends at slot_count. Returns -1 for none. */
static int take_slot(pk_opencl_device *device)
{
    if (device->first_free == device->slot_count) {
        int count = (int)pk_max(64, 2 * (int64_t)device->slot_count);
        pk_opencl_slot *slots =
            count <= 1 << SLOT_BITS ? realloc(device->slots, (size_t)count * sizeof *slots) : NULL;
        if (!slots)
            return -1;
        for (int k = device->slot_count; k < count; k++)
            slots[k] = (pk_opencl_slot){.next_free = k + 1};
        device->slots = slots;
        device->slot_count = count;
    }
    int slot = device->first_free;
    device->first_free = device->slots[slot].next_free;
    return slot;
}

int pk_opencl_alloc(pk_gpu *gpu, void **block, size_t bytes)
{
    pk_opencl_device *device = (pk_opencl_device *)gpu;
    int status = CL_OK;
    if ((uint64_t)bytes >> OFFSET_BITS)
        return CL_BAD_BUFFER_SIZE;
    void *buffer = pk_cl.create_buffer(device->context, CL_READ_WRITE, bytes, NULL, &status);
    if (status != CL_OK)
        return status;
    pthread_mutex_lock(&device->mutex);
    int slot = take_slot(device);
    if (slot >= 0)
        device->slots[slot] = (pk_opencl_slot){.buffer = buffer, .bytes = bytes};
    pthread_mutex_unlock(&device->mutex);
    if (slot < 0) {
        pk_cl.release_buffer(buffer);
        return CL_NO_HOST_MEMORY;
    }
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    *block = (void *)(uintptr_t)(ON_DEVICE | (uint64_t)slot << OFFSET_BITS);
    return CL_OK;
}

/* The driver keeps the buffer until the kernels that use it have run. */
int pk_opencl_free(pk_gpu *gpu, void *block)
{
    pk_opencl_device *device = (pk_opencl_device *)gpu;
    pthread_mutex_lock(&device->mutex);
    void *buffer = device->slots[slot_of(block)].buffer;
    device->slots[slot_of(block)] = (pk_opencl_slot){.next_free = device->first_free};
    device->first_free = slot_of(block);
    pthread_mutex_unlock(&device->mutex);
    return pk_cl.release_buffer(buffer);
}

int pk_opencl_measure(pk_gpu *gpu, void *block, size_t *bytes)
{
    pk_opencl_device *device = (pk_opencl_device *)gpu;
    pthread_mutex_lock(&device->mutex);
    *bytes = device->slots[slot_of(block)].bytes;
    pthread_mutex_unlock(&device->mutex);
    return CL_OK;
}
