#define _DEFAULT_SOURCE /* madvise */
#include "core/memory.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LINE = 64, HUGE_PAGE = 2 << 20, STAGGER = 9 * LINE + 8192 };

/* Stands just before each block. */
typedef struct {
    header head;
    memcpy(&head, (char *)block - sizeof head, sizeof head);
#ifdef MADV_HUGEPAGE
    if (head.huge_bytes) /* or malloc would keep the pages, in holes that fit nothing later */
        (void)madvise(align_up(head.raw, HUGE_PAGE), head.huge_bytes, MADV_DONTNEED);
#endif
    free(head.raw);
    live_allocations--;
}

void pk_refuse_allocation(int64_t countdown)
{
    refusal_countdown = countdown;
}

int64_t pk_live_allocations(void)
{
    return live_allocations;
}
