#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include "core/memory_limit.h"

#include "core/control_group.h"

#include <math.h>
#include <sys/resource.h>
#include <unistd.h>

static double resident_limit(void)
{
    double machine = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return fmin(machine, pk_group_memory_limit(PK_OWN_GROUPS, PK_GROUP_ROOT));
}

static double own_limit(int resource)
{
    struct rlimit limit;
    bool is_set = getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return is_set ? (double)limit.rlim_cur : INFINITY;
}

double pk_memory_limit(void)
{
    return fmin(resident_limit(), fmin(own_limit(RLIMIT_AS), own_limit(RLIMIT_DATA)));
}

double pk_memory_room(void)
{
    enum { MAPPED, RESIDENT, DATA = 5, FIELDS };
    double pages[FIELDS] = {0}, page = (double)sysconf(_SC_PAGESIZE);
    pk_read_numbers("/proc/self", "statm", pages, FIELDS);
    double room = fmin(own_limit(RLIMIT_AS) - pages[MAPPED] * page,
                       own_limit(RLIMIT_DATA) - pages[DATA] * page);
    return fmax(0, fmin(room, resident_limit() - pages[RESIDENT] * page));
}
