/* How much memory this process may have: the least of the machine's, its control groups' and its
 * own limits. All are in bytes. */
#ifndef PK_MEMORY_LIMIT_H
#define PK_MEMORY_LIMIT_H

#include <stdbool.h>

enum { PK_LITTLE_MEMORY = 32 << 20 }; /* not worth a look at the limits */

double pk_memory_limit(void);

/* The same, less what the process has already. */
double pk_memory_room(void);

static inline bool pk_memory_has_room(double bytes)
{
    return bytes < PK_LITTLE_MEMORY || bytes <= pk_memory_room();
}

#endif
