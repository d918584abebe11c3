/* The back ends that run on the host. They differ only in how they start threads. */
#ifndef PK_CPU_H
#define PK_CPU_H

#include "core/backend.h"

/* The instruction sets that this build has and this CPU runs, the default first. NULL ends it. */
const char *pk_cpu_isa(int position);

/* Teams with no runtime but POSIX threads. */
pk_launcher pk_threads_launch;

/* From now on their workers get the CPUs that the calling thread has now, even if an OpenMP runtime
 * later pins it to one. */
void pk_threads_keep_cpus(void);

/* Fill in a back end. False if `isa` is not among those above. */
bool pk_cpu_backend(pk_backend *backend, const char *name, pk_launcher *launch, const char *isa);

#endif
