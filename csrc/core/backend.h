/* A back end: its memory, its way to run a team, and its kernels. */
#ifndef PK_BACKEND_H
#define PK_BACKEND_H

#include "core/context.h"
#include "core/state.h"

typedef struct pk_team pk_team;
typedef struct pk_kernels pk_kernels;

/* Call work(argument, index, size) on `size` threads, the caller being thread 0, and wait for all.
 * The size is `threads`, or less if no more can be had. */
typedef void pk_work(void *argument, int index, int size);
typedef void pk_launcher(int threads, pk_work *work, void *argument);

/* For a back end that queues its kernels. */
typedef struct {
    void (*enter)(pk_team *); /* around each task */
    void (*leave)(pk_team *);
    void (*collect)(pk_team *); /* wait, and bring the last kernel's sums to the team */
    /* Or leave them for the next kernel, to update a method's state by one of its rules. */
    bool (*defer_rule)(pk_team *, const pk_state *, int rule);
    void (*fetch_state)(pk_team *, pk_state *); /* wait, and bring that state back */
    void (*copy)(pk_team *, void *to, const void *from,
                 int64_t bytes); /* to or from pinned memory */
    void (*mark)(pk_team *);
    void (*await_mark)(pk_team *); /* wait for what was queued before the mark */
} pk_queue;

struct pk_backend {
    const char *name;
    const pk_backend *host; /* runs set-up; the back end itself, if that is a CPU */
    pk_launcher *launch;    /* NULL: teams of one */
    const pk_kernels *kernels[PK_TYPE_COUNT];

    void *(*alloc)(pk_context *, int64_t count, int64_t size);
    void (*free)(const pk_backend *, void *block);
    void (*upload)(pk_context *, void *to, const void *from_host, int64_t bytes);
    void (*download)(pk_context *, void *to_host, const void *from, int64_t bytes);

    const pk_queue *queue; /* NULL if a kernel has run by the time it returns */

    /* Of a device. */
    double rate;         /* the bytes that it moves in a second, roughly */
    bool lacks_double;   /* so its kernels for those types never run */
    bool solves_batches; /* with its `batch` kernel; else the host does */
};

/* Where vectors and operators of this type live. */
static inline const pk_backend *pk_backend_for(const pk_backend *backend, pk_type type)
{
    return backend->lacks_double && !pk_is_single(type) ? backend->host : backend;
}

static inline pk_type pk_widest_real(const pk_context *context)
{
    return context->backend->lacks_double ? PK_FLOAT32 : PK_FLOAT64;
}

static inline bool pk_on_host(const pk_context *context)
{
    return context->backend->host == context->backend;
}

static inline void *pk_backend_alloc(pk_context *context, int64_t count, int64_t size)
{
    return context->backend->alloc(context, count, size);
}

/* Before the first use of a type that the caller did not ask for. */
static inline void pk_backend_load(pk_context *context, pk_type type)
{
    if (!pk_on_host(context) && context->load_kernels && pk_ok(context))
        context->load_kernels(context, type);
}

/* Move a block from pk_alloc into the back end's memory. */
void *pk_backend_adopt(pk_context *context, void *host_block, int64_t bytes);

/* A copy in the back end's memory. */
void *pk_backend_copy(pk_context *context, const void *host, int64_t bytes);

static inline void pk_backend_free(const pk_backend *backend, void *block)
{
    backend->free(backend, block);
}

#endif
