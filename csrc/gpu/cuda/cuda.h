/* The CUDA back end. All its work goes to the legacy default stream of a device's primary context,
 * so it is in order with what CuPy and PyTorch queue by default. */
#ifndef PK_CUDA_H
#define PK_CUDA_H

#include "core/backend.h"

typedef struct {
    int devices;
    int version; /* 1000 major + 10 minor */
} pk_cuda_system;

typedef struct {
    char name[128];
    int capability; /* 10 major + minor */
    int64_t memory;
} pk_cuda_properties;

/* Load the driver. A failure's message has the cure. */
pk_cuda_system pk_cuda_start(pk_context *context);

/* The device that holds this memory. */
int pk_cuda_device_of(pk_context *context, const void *pointer);

/* A back end that lasts as long as the process; the context's own does its set-up work. */
pk_backend *pk_cuda_open(pk_context *context, int ordinal, pk_cuda_properties *properties);

/* The rest work on the context's back end, which is from pk_cuda_open. */

/* Kernels of this type run only once gpu/kernels/module.cu has been compiled and loaded. */
void pk_cuda_load(pk_context *context, pk_type type, const void *cubin);

/* Make what `waiter` queues from now on follow what `stream` has queued so far. NULL is ours. */
void pk_cuda_order_streams(pk_context *context, void *waiter, void *stream);

void pk_cuda_wait_for_every_stream(pk_context *context);

#endif
