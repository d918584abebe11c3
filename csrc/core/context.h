/* Where one call runs, and how it failed.
 *
 * Errors are sticky: after the first, kernels and allocations do nothing, so a sequence of calls
 * needs one check at its end. Across ranks a local error must not change the control flow, or the
 * others would wait for ever. It travels with the next sum and sets `failed` on every rank at
 * once; collective code branches on `failed` alone. */
#ifndef PK_CONTEXT_H
#define PK_CONTEXT_H

#include "core/types.h"

typedef enum {
    PK_OK,
    PK_NO_MEMORY,
    PK_INVALID,     /* malformed input */
    PK_UNAVAILABLE, /* the back end or its driver refused */
    PK_CALLER,      /* a hook failed, and its owner knows why */
    PK_OTHER_RANK,
} pk_status;

/* A function of the caller's. Only the calling thread runs it. Nonzero means failure. */
typedef struct {
    int (*call)(void *state);
    void *state;
} pk_hook;

/* The other ranks: add(state, values, count) sums the values over all of them, in place. */
typedef struct {
    int (*add)(void *state, double *values, int count);
    void *state;
} pk_ranks;

typedef struct pk_backend pk_backend;

typedef struct {
    const pk_backend *backend;
    int threads;       /* at most */
    pk_ranks ranks;    /* zero for one process */
    pk_hook interrupt; /* polled in long work */

    _Atomic(pk_status) status;
    _Atomic bool failed;
    char message[512];
    _Atomic unsigned large_blocks; /* allocated so far */
} pk_context;

/* Record an error, unless one is there already. Returns false, for `return pk_fail(...)`. */
bool pk_fail(pk_context *context, pk_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* No error on this rank. */
static inline bool pk_ok(const pk_context *context)
{
    return context->status == PK_OK;
}

/* Let the caller interrupt. Returns pk_ok. */
bool pk_poll(pk_context *context);

/* Sum `values` over the ranks, and share any error. `values` has room for count + 1. */
void pk_add_ranks(pk_context *context, double *values, int count);

/* No error on any rank. Collective. */
bool pk_agree(pk_context *context);

#endif
