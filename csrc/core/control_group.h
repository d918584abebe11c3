/* The limits that Linux's control groups set, as in a container or a batch job. */
#ifndef PK_CONTROL_GROUP_H
#define PK_CONTROL_GROUP_H

#define PK_OWN_GROUPS "/proc/self/cgroup"
#define PK_GROUP_ROOT "/sys/fs/cgroup"

/* The least over the groups that the file `membership` lists, and those above them in the hierarchy
 * at `root`; or infinity. The first is in bytes, and the second in CPUs' worth of time. */
double pk_group_memory_limit(const char *membership, const char *root);
double pk_group_cpu_quota(const char *membership, const char *root);

/* The first whole numbers in a file. What it lacks, as if it says "max", stays as it was. */
void pk_read_numbers(const char *folder, const char *name, double *numbers, int count);

#endif
