/* What the files of the CUDA back end share. */
#ifndef PK_CUDA_INTERNAL_H
#define PK_CUDA_INTERNAL_H

#include "gpu/cuda/cuda.h"
#include "gpu/cuda/driver.h"
#include "gpu/gpu.h"

typedef struct {
    pk_gpu gpu;
    void *context;
    int multiprocessors;
} pk_cuda_device;

/* driver.c */
extern pk_cuda_driver pk_cu;
bool pk_cuda_check(pk_context *context, int status, const char *action);
bool pk_cuda_enter(pk_context *context); /* make its device current; if true, leave again */
void pk_cuda_leave(pk_context *context);

/* steps.c */
extern const pk_gpu_driver pk_cuda_steps;

static inline pk_cuda_device *pk_cuda_device_in(const pk_context *context)
{
    return (pk_cuda_device *)context->backend;
}

#endif
