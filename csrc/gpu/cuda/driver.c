/* Loading the driver, and checking its answers. */
#define _POSIX_C_SOURCE 200809L
#include "gpu/cuda/internal.h"

#include <dlfcn.h>
#include <unistd.h>

enum { OLDEST_DRIVER = 12000 };

pk_cuda_driver pk_cu;
static _Atomic pid_t started_in;

bool pk_cuda_check(pk_context *context, int status, const char *action)
{
    const char *text = NULL;
    if (status == CU_OK)
        return true;
    if (pk_cu.error_text(status, &text) != CU_OK)
        text = "unknown error";
    return pk_fail(context, status == CU_OUT_OF_MEMORY ? PK_NO_MEMORY : PK_UNAVAILABLE,
                   "CUDA failed to %s: %s (error %d)", action, text, status);
}

/* Returns the first symbol that is missing. */
static const char *find_calls(void *library)
{
    const pk_gpu_call calls[] = {
#define PK_ENTRY(name, symbol, parameters) {&pk_cu.name, #symbol},
        PK_CUDA_CALLS(PK_ENTRY)
#undef PK_ENTRY
    };
    return pk_gpu_find_calls(library, calls, sizeof calls / sizeof *calls);
}

static bool load_driver(pk_context *context, pk_cuda_system *system)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return pk_fail(
            context, PK_UNAVAILABLE,
            "no NVIDIA driver was found (%s). Install the driver, run on a node that has "
            "a GPU, or start the container with --gpus all",
            dlerror());
    const char *missing = find_calls(library);
    if (missing)
        return pk_fail(context, PK_UNAVAILABLE,
                       "the NVIDIA driver is too old: it lacks %s. Update it to 525 or later",
                       missing);
    if (!pk_cuda_check(context, pk_cu.version(&system->version), "report the driver's version"))
        return false;
    return system->version >= OLDEST_DRIVER ||
           pk_fail(context, PK_UNAVAILABLE,
                   "the NVIDIA driver is too old: it supports CUDA %d.%d, and 12.0 is needed. "
                   "Update it to 525 or later",
                   system->version / 1000, system->version % 1000 / 10);
}

pk_cuda_system pk_cuda_start(pk_context *context)
{
    pk_cuda_system system = {0};
    if (!pk_gpu_is_unforked(context, "CUDA", started_in) || !load_driver(context, &system))
        return system;
    int status = pk_cu.init(0);
    if (status == CU_OK) {
        started_in = getpid();
        status = pk_cu.device_count(&system.devices);
    }
    if (status == CU_NO_DEVICE || (status == CU_OK && system.devices == 0))
        pk_fail(context, PK_UNAVAILABLE,
                "the NVIDIA driver sees no GPU. Check nvidia-smi and CUDA_VISIBLE_DEVICES, and "
                "under Slurm ask for one with --gpus");
    pk_cuda_check(context, status, "start; see whether nvidia-smi runs");
    return system;
}

bool pk_cuda_enter(pk_context *context)
{
    return pk_gpu_is_unforked(context, "CUDA", started_in) &&
           pk_cuda_check(context, pk_cu.push_context(pk_cuda_device_in(context)->context),
                         "select the device");
}

void pk_cuda_leave(pk_context *context)
{
    void *popped;
    pk_cuda_check(context, pk_cu.pop_context(&popped), "deselect the device");
}
