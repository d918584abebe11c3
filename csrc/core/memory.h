/* Host memory, for all but what lasts as long as a thread or a back end. */
#ifndef PK_MEMORY_H
#define PK_MEMORY_H

#include "core/context.h"

/* count * size bytes, aligned to a cache line and untouched, so that each thread can be the first
 * to touch its own rows. NULL after any error, its own or an earlier one. */
void *pk_alloc(pk_context *context, int64_t count, int64_t size);
void *pk_alloc_zeros(pk_context *context, int64_t count, int64_t size);
void *pk_alloc_copy(pk_context *context, const void *items, int64_t count, int64_t size);
void pk_free(void *block);

/* For tests: refuse the allocation that follows `countdown` more; none if it is negative.
 * Until then, new blocks are filled with rubbish. */
void pk_refuse_allocation(int64_t countdown);
int64_t pk_live_allocations(void);

#endif
