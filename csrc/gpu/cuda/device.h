/* What the files of the CUDA back end share. */
#ifndef PK_CUDA_DEVICE_H
#define PK_CUDA_DEVICE_H

#include "core/kernels.h"
#include "gpu/cuda/cuda.h"
#include "gpu/cuda/driver.h"
#include "gpu/kernels/arguments.h"

#include <pthread.h>

typedef enum {
#define PK_ENUMERATE(name) PK_KERNEL_##name,
    PK_CUDA_KERNELS(PK_ENUMERATE)
#undef PK_ENUMERATE
        PK_KERNEL_COUNT
} pk_kernel_id;

typedef struct {
    void *function;
    int blocks; /* that the device runs at once */
} pk_cuda_kernel;

/* Sums and scalars alternate between two places, since a kernel reads the last and writes the next.
 */
typedef struct {
    pk_partials partials[2];
    pk_lane_partials lane_partials;
    pk_cg_scalars scalars[2];
    pk_cg_step log[PK_CG_MAX_STEPS];
} pk_cuda_scratch;

/* What one task needs on the device. Tasks of other threads, and nested ones, have their own. */
typedef struct pk_cuda_workspace {
    struct pk_cuda_workspace *next_idle;
    pk_cuda_scratch *scratch, *pinned;
    void *mark; /* an event */

    int latest_partials, latest_blocks;
    bool latest_on_panels; /* so its sums are in lane_partials */
    int latest_scalars;
    bool scalars_on_device; /* and so newer than the team's */
    pk_type type;
    pk_prologue pending; /* a rule, if it has partials */
} pk_cuda_workspace;

enum { PK_CACHED_BLOCKS = 64 };

typedef struct {
    pk_backend backend;
    void *context;
    int multiprocessors;
    pk_cuda_kernel kernels[PK_TYPE_COUNT][PK_KERNEL_COUNT];

    pthread_mutex_t mutex; /* for what follows */
    pk_cuda_workspace *idle_workspaces;
    struct {
        cu_address address;
        size_t bytes;
    } cached[PK_CACHED_BLOCKS]; /* freed blocks, the oldest first */
    int cached_count;
    size_t cached_bytes, cached_limit;
} pk_cuda_device;

/* driver.c */
extern pk_cuda_driver pk_cu;
bool pk_cuda_check(pk_context *context, int status, const char *action);
bool pk_cuda_enter(pk_context *context); /* make its device current; if true, leave again */
void pk_cuda_leave(pk_context *context);

/* memory.c */
void *pk_cuda_alloc(pk_context *context, int64_t count, int64_t size);
void pk_cuda_free(const pk_backend *backend, void *block);
void pk_cuda_upload(pk_context *context, void *to, const void *from_host, int64_t bytes);
void pk_cuda_download(pk_context *context, void *to_host, const void *from, int64_t bytes);

/* queue.c */
extern const pk_queue pk_cuda_queue;
/* Queue a kernel with enough threads, up to a device full. Returns its blocks; 0 on failure. */
int pk_cuda_launch(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t threads, void *args);
/* The same with a given grid. */
int pk_cuda_launch_grid(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t blocks,
                        int64_t size, void *args);
/* The same for one that leaves sums; `partials` is that field of `args`. */
void pk_cuda_launch_summing(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t threads,
                            void *args, pk_partials **partials);
void pk_cuda_launch_summing_lanes(pk_team *team, pk_type type, pk_kernel_id kernel, int64_t threads,
                                  void *args, pk_lane_partials **partials);
pk_prologue pk_cuda_prologue(pk_team *team);               /* for the next kernel, a CG step */
const pk_cg_scalars *pk_cuda_scalars(const pk_team *team); /* NULL unless on the device */

/* table.h */
extern const pk_kernels pk_cuda_float32, pk_cuda_float64, pk_cuda_complex64, pk_cuda_complex128;

static inline pk_cuda_device *pk_device_of(const pk_context *context)
{
    return (pk_cuda_device *)context->backend;
}

#endif
