/* Teams from the OpenMP runtime. Nothing else needs that runtime, so this links apart. */
#ifndef PK_OPENMP_H
#define PK_OPENMP_H

#include "core/backend.h"

/* Call once, before the others. */
void pk_openmp_init(void);

pk_launcher pk_openmp_launch;

/* The threads to use when the library's own setting is `setting`: that, unless the runtime has
 * been given another limit since, as threadpoolctl does. `force` discards that limit.
 * For 0, the runtime's own. */
int pk_openmp_threads(int setting, bool force);

#endif
