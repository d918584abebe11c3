/* The CUDA driver, opened at run time so that the library links no part of CUDA. */
#ifndef PK_CUDA_DRIVER_H
#define PK_CUDA_DRIVER_H

#include <stddef.h>

typedef unsigned long long cu_address;

enum {
    CU_OK = 0,
    CU_OUT_OF_MEMORY = 2,
    CU_NO_DEVICE = 100,
    CU_MULTIPROCESSORS = 16,
    CU_CAPABILITY_MAJOR = 75,
    CU_CAPABILITY_MINOR = 76,
    CU_POINTER_DEVICE = 9,
    CU_EVENT_UNTIMED = 2,
};

/* Our name, the driver's symbol, and its parameters. Each returns a status. */
#define PK_CUDA_CALLS(X)                                                                           \
    X(init, cuInit, (unsigned))                                                                    \
    X(version, cuDriverGetVersion, (int *))                                                        \
    X(error_text, cuGetErrorString, (int, const char **))                                          \
    X(device_count, cuDeviceGetCount, (int *))                                                     \
    X(device, cuDeviceGet, (int *, int))                                                           \
    X(device_name, cuDeviceGetName, (char *, int, int))                                            \
    X(device_attribute, cuDeviceGetAttribute, (int *, int, int))                                   \
    X(device_memory, cuDeviceTotalMem_v2, (size_t *, int))                                         \
    X(retain_context, cuDevicePrimaryCtxRetain, (void **, int))                                    \
    X(push_context, cuCtxPushCurrent_v2, (void *))                                                 \
    X(pop_context, cuCtxPopCurrent_v2, (void **))                                                  \
    X(wait_for_context, cuCtxSynchronize, (void))                                                  \
    X(load_module, cuModuleLoadData, (void **, const void *))                                      \
    X(find_kernel, cuModuleGetFunction, (void **, void *, const char *))                           \
    X(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *, void *, int, size_t))        \
    X(launch, cuLaunchKernel,                                                                      \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,       \
       void **, void **))                                                                          \
    X(alloc, cuMemAlloc_v2, (cu_address *, size_t))                                                \
    X(free, cuMemFree_v2, (cu_address))                                                            \
    X(extent, cuMemGetAddressRange_v2, (cu_address *, size_t *, cu_address))                       \
    X(alloc_pinned, cuMemHostAlloc, (void **, size_t, unsigned))                                   \
    X(free_pinned, cuMemFreeHost, (void *))                                                        \
    X(pointer_attribute, cuPointerGetAttribute, (void *, int, cu_address))                         \
    X(upload, cuMemcpyHtoD_v2, (cu_address, const void *, size_t))                                 \
    X(download, cuMemcpyDtoH_v2, (void *, cu_address, size_t))                                     \
    X(queue_copy, cuMemcpyAsync, (cu_address, cu_address, size_t, void *))                         \
    X(wait_for_stream, cuStreamSynchronize, (void *))                                              \
    X(queue_wait, cuStreamWaitEvent, (void *, void *, unsigned))                                   \
    X(create_event, cuEventCreate, (void **, unsigned))                                            \
    X(destroy_event, cuEventDestroy_v2, (void *))                                                  \
    X(record_event, cuEventRecord, (void *, void *))                                               \
    X(wait_for_event, cuEventSynchronize, (void *))

typedef struct {
#define PK_FIELD(name, symbol, parameters) int(*name) parameters; // NOLINT: not an expression
    PK_CUDA_CALLS(PK_FIELD)
#undef PK_FIELD
} pk_cuda_driver;

#endif
